"""How an index is trained. The command reads its defaults here, so this must not import PyTorch."""

import math
from dataclasses import dataclass

from feedrank.dsi.errors import DsiError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_CANDIDATES = 100
USUAL_EPOCHS = 10
# A row moves about one learning rate a step, so the diversity term needs steps, however few the examples.
FEWEST_STEPS = 420


@dataclass(frozen=True)
class TrainingSettings:
    alpha: float = 1.0
    top_k: int = 10
    seed: int = 0
    epochs: int | None = None  # None leaves it to `epochs_for`
    batch_size: int = 256
    learning_rate: float = 0.0005
    fine_tune: bool = False
    random_start: bool = False

    def __post_init__(self) -> None:
        for name, is_valid, allowed in (
            ("alpha", 0 < self.alpha <= 1, "above 0 and at most 1"),
            ("top_k", self.top_k >= 2, "2 or more"),
            ("seed", 0 <= self.seed < 2**63, "from 0 to 2^63 - 1"),
            ("epochs", self.epochs is None or self.epochs >= 0, "0 or more"),
            ("batch_size", self.batch_size >= 1, "1 or more"),
            ("learning_rate", 0 < self.learning_rate <= 1, "above 0 and at most 1"),
        ):
            if not is_valid:
                raise DsiError(f"{name.replace('_', '-')} must be {allowed}, not {getattr(self, name)}")

    def steps_per_epoch(self, examples: int) -> int:
        return math.ceil(examples / self.batch_size)

    def epochs_for(self, examples: int, trains_encoder: bool) -> int:
        """Training the encoder adds no epochs, since each one encodes every text again."""
        if self.epochs is not None:
            return self.epochs
        if trains_encoder:
            return USUAL_EPOCHS
        return max(USUAL_EPOCHS, math.ceil(FEWEST_STEPS / self.steps_per_epoch(examples)))
