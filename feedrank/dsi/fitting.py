"""Gradient descent on the linear layer's rows, and on the encoder if it is given."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from feedrank.dsi.errors import DsiError
from feedrank.dsi.loss import diversity_loss
from feedrank.dsi.settings import TrainingSettings
from feedrank.ops.progress import Progress, silently

# Queries and starting rows are unit vectors, whose products alone would make a nearly flat softmax.
LOGIT_SCALE = 60.0
ENCODER_LEARNING_RATE = 2e-5


class Examples(NamedTuple):
    vectors: Tensor
    targets: Tensor  # each one's row

    def at(self, chosen: Tensor) -> Examples:
        return Examples(self.vectors[chosen], self.targets[chosen])

    def followed_by(self, others: Examples) -> Examples:
        return Examples(torch.cat((self.vectors, others.vectors)), torch.cat((self.targets, others.targets)))


class FineTuning(NamedTuple):
    parameters: Iterable[Tensor]
    encode: Callable[[Tensor], Tensor]  # the vectors of the examples at these places, with gradients


def logits_of(queries: Tensor, rows: Tensor) -> Tensor:
    return LOGIT_SCALE * queries @ rows.T


def starting_rows(embeddings: Tensor, settings: TrainingSettings) -> Tensor:
    """The documents' own vectors, unless the settings ask for a random start."""
    if not settings.random_start:
        return embeddings
    noise = torch.randn(embeddings.shape, generator=torch.Generator().manual_seed(settings.seed))
    return normalize(noise, dim=1).to(embeddings.device)


def fit_rows(
    start: Tensor,
    examples: Examples,
    settings: TrainingSettings,
    progress: Progress = silently,
    trained: Tensor | None = None,
    fine_tuning: FineTuning | None = None,
) -> Tensor:
    """The rows after training from `start`. Rows whose numbers are not in `trained` compete, but stay."""
    torch.manual_seed(settings.seed)
    learnt = (start if trained is None else start[trained]).clone().requires_grad_()
    groups = [{"params": [learnt], "lr": settings.learning_rate}]
    if fine_tuning:
        groups.append({"params": fine_tuning.parameters, "lr": ENCODER_LEARNING_RATE})
    optimizer = torch.optim.Adam(groups, fused=True)
    count = len(examples.targets)
    epochs = settings.epochs_for(count, trains_encoder=fine_tuning is not None)
    steps = epochs * settings.steps_per_epoch(count)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    batches = _batches(count, epochs, settings.batch_size)

    def all_rows() -> Tensor:
        return learnt if trained is None else start.index_copy(0, trained, learnt)

    for _, batch in zip(progress(range(steps), "training"), batches, strict=True):
        rows = all_rows()
        logits = logits_of(fine_tuning.encode(batch) if fine_tuning else examples.vectors[batch], rows)
        optimizer.zero_grad()
        diversity_loss(logits, examples.targets[batch], rows, settings.alpha, settings.top_k).backward()
        optimizer.step()
        schedule.step()
    if not learnt.isfinite().all():
        raise DsiError("training gave numbers that are not finite: check the encoder and the learning rate")
    return all_rows().detach()


def _batches(count: int, epochs: int, batch_size: int) -> Iterator[Tensor]:
    for _ in range(epochs):
        yield from torch.randperm(count).split(batch_size)
