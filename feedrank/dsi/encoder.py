"""A transformer that turns a text into a unit vector: the mean of its tokens' last states."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import normalize
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, AutoTokenizer

from feedrank.dsi.errors import DsiError
from feedrank.ops.progress import Progress, silently

MAX_TOKENS = 256
_TEXTS_AT_ONCE = 32


@dataclass
class Encoder:
    model: Any
    tokenizer: Tokenizer

    def encode(self, texts: Sequence[str], progress: Progress = silently) -> Tensor:
        """One row for each text, on the model's device."""
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))  # like lengths need little padding
        parts = [
            self._pooled([texts[at] for at in order[start : start + _TEXTS_AT_ONCE]])
            for start in progress(range(0, len(texts), _TEXTS_AT_ONCE), "encoding")
        ]
        return torch.cat(parts)[torch.tensor(order).argsort()]

    def _pooled(self, texts: list[str]) -> Tensor:
        encodings = self.tokenizer.encode_batch(texts)
        tokens = torch.tensor([each.ids for each in encodings], device=self.model.device)
        mask = torch.tensor([each.attention_mask for each in encodings], device=self.model.device)
        if self.model.training:
            # Recomputed in the backward pass: keeping a whole batch's states would take many gigabytes.
            return checkpoint(self._mean_state, tokens, mask, use_reentrant=False)
        return self._mean_state(tokens, mask)

    def _mean_state(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        return normalize((states * mask[..., None]).sum(dim=1), dim=1)

    def set_learning(self, is_learning: bool) -> None:
        """Gradients and dropout, together."""
        self.model.requires_grad_(is_learning).train(is_learning)


def frozen_encoder(model: Any, tokenizer: Tokenizer, device: torch.device) -> Encoder:
    encoder = Encoder(model.to(device), tokenizer)
    encoder.set_learning(False)
    return encoder


def pretrained_encoder(name: str, device: torch.device) -> Encoder:
    """`name` is a Hugging Face model or a folder. Only safetensors weights are read, and no code is run."""
    try:
        model = AutoModel.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        wrapper = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError, SafetensorError) as error:
        raise DsiError(f"the encoder {name} cannot be loaded: {error}") from None
    if model.config.is_encoder_decoder or wrapper.pad_token is None or not wrapper.is_fast:
        raise DsiError(f"{name} is not a text encoder of BERT's kind, with a padding token and no decoder")
    tokenizer = wrapper.backend_tokenizer
    positions = getattr(model.config, "max_position_embeddings", MAX_TOKENS)
    tokenizer.enable_truncation(min(MAX_TOKENS, wrapper.model_max_length, positions))
    tokenizer.enable_padding(pad_id=wrapper.pad_token_id, pad_token=wrapper.pad_token)
    return frozen_encoder(model, tokenizer, device)


def device_named(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise DsiError(f"the device {name} cannot be used: {str(error).splitlines()[0]}") from None
    return torch.device(name)
