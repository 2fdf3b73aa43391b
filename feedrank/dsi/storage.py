"""An index as one safetensors file. It holds its encoder, so a change on the hub cannot spoil it."""

from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel

from feedrank.dsi.data import Document
from feedrank.dsi.encoder import frozen_encoder
from feedrank.dsi.errors import DsiError
from feedrank.dsi.fitting import Examples
from feedrank.dsi.index import Index
from feedrank.dsi.settings import TrainingSettings
from feedrank.formats.writing import replacing

FORMAT_VERSION = 2  # in format 1, `epochs` is always a number
VERSION_KEY = "feedrank_dsi_format"
_ENCODER = "encoder."


class _Description(msgspec.Struct):
    """All that is not numbers. It is stored as a tensor of bytes, since a header's size is limited."""

    documents: list[Document]
    settings: TrainingSettings
    encoder_config: str
    tokenizer: str


def save_index(index: Index, path: Path) -> None:
    model, tokenizer = index.encoder.model, index.encoder.tokenizer
    config = model.config.to_json_string(use_diff=False)
    description = _Description(index.documents, index.settings, config, tokenizer.to_str())
    tensors = {
        "description": torch.frombuffer(bytearray(msgspec.msgpack.encode(description)), dtype=torch.uint8),
        "rows": index.rows,
        "embeddings": index.embeddings,
        "remembered.vectors": index.remembered.vectors,
        "remembered.targets": index.remembered.targets,
        **{_ENCODER + name: weights for name, weights in model.state_dict().items()},
    }
    # Copied, since safetensors refuses tensors that share memory.
    copies = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
    with replacing(path) as draft:
        draft.write_bytes(save(copies, {VERSION_KEY: str(FORMAT_VERSION)}))


def load_index(path: Path, device: torch.device) -> Index:
    try:
        with safe_open(path, "pt") as file:
            _check_version(path, (file.metadata() or {}).get(VERSION_KEY))
            names = file.keys()
            return _assembled({name: file.get_tensor(name).to(device) for name in names}, device)
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise DsiError(f"{path} is damaged, or is not an index: {error}") from None


def _check_version(path: Path, version: str | None) -> None:
    if version is None:
        raise DsiError(f"{path} is not an index from `feedrank dsi train`")
    if int(version) > FORMAT_VERSION:
        raise DsiError(f"{path} has format {version}, and this feedrank reads {FORMAT_VERSION}: upgrade it")


def _assembled(tensors: dict[str, Any], device: torch.device) -> Index:
    description = msgspec.msgpack.decode(tensors["description"].cpu().numpy().data, type=_Description)
    config = AutoConfig.for_model(**msgspec.json.decode(description.encoder_config))
    model = AutoModel.from_config(config, trust_remote_code=False)
    model.load_state_dict({k.removeprefix(_ENCODER): v for k, v in tensors.items() if k.startswith(_ENCODER)})
    return Index(
        frozen_encoder(model, Tokenizer.from_str(description.tokenizer), device),
        description.documents,
        tensors["rows"],
        tensors["embeddings"],
        Examples(tensors["remembered.vectors"], tensors["remembered.targets"]),
        description.settings,
    )
