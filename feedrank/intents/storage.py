"""A model as a NumPy archive of plain arrays. Nothing in it is unpickled, and each array has a checksum."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import msgspec
import numpy as np

from feedrank.formats.writing import replacing
from feedrank.intents.errors import IntentsError
from feedrank.intents.model import Calibration, Classifier, IntentModel, TopicTable
from feedrank.jit import Array

FORMAT_VERSION = 1
VERSION_NAME = "feedrank_intents_format"
_LARGEST = 1e18  # so that no sum overflows


def save_model(model: IntentModel, items: TopicTable, path: Path) -> None:
    """The items' topics are kept for `evaluate`, and serving never reads them. Raises UnwritableFile."""
    arrays: dict[str, Any] = {
        VERSION_NAME: np.array([FORMAT_VERSION]),
        "topics": np.frombuffer(msgspec.json.encode(model.topics), np.uint8),
        "prior": model.prior,
        "calibration": np.array(model.calibration),
    }
    for name, part in (("queries", model.queries), ("classifier", model.classifier), ("items", items)):
        arrays |= {f"{name}.{field}": array for field, array in part._asdict().items()}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_model(path: Path) -> IntentModel:
    """Raises IntentsError."""
    with _opened(path) as archive:
        return archive.model()


def load_with_items(path: Path) -> tuple[IntentModel, TopicTable]:
    """Raises IntentsError."""
    with _opened(path) as archive:
        model = archive.model()
        return model, archive.table("items", len(model.topics))


class _Archive:
    """Raises ValueError for whatever would make a query fail later."""

    def __init__(self, file: ZipFile) -> None:
        self._file = file

    def array(
        self, name: str, dtype: type, *shape: int | None, within: tuple[float, float] | None = None
    ) -> Array:
        """A length of None is any above 0."""
        # Read whole, since the checksum is only compared at the end.
        array: Array = np.lib.format.read_array(
            io.BytesIO(self._file.read(f"{name}.npy")), allow_pickle=False
        )
        fits = array.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not array.size or not fits:
            raise ValueError(f"{name} has the wrong type or shape")
        if within and not within[0] <= array.min() <= array.max() <= within[1]:
            raise ValueError(f"{name} has a value out of range")
        return array

    def model(self) -> IntentModel:
        topics = msgspec.json.decode(self.array("topics", np.uint8, None).tobytes(), type=list[str])
        count, positive = len(topics), (1 / _LARGEST, _LARGEST)
        return IntentModel(
            topics,
            self.array("prior", np.float64, count, within=positive),
            self.table("queries", count),
            self._classifier(count),
            Calibration(
                *self.array("calibration", np.float64, len(Calibration._fields), within=positive).tolist()
            ),
        )

    def table(self, name: str, count: int) -> TopicTable:
        keys = self.array(f"{name}.keys", np.int64, None)
        topics = self.array(f"{name}.topics", np.uint16, None, within=(0, count - 1))
        starts = self.array(f"{name}.starts", np.int64, len(keys) + 1, within=(0, len(topics)))
        amounts = self.array(f"{name}.amounts", np.float32, len(topics), within=(0, _LARGEST))
        return TopicTable(keys, starts, topics, amounts)

    def _classifier(self, count: int) -> Classifier:
        keys, finite = self.array("classifier.keys", np.int64, None), (-_LARGEST, _LARGEST)
        topics = self.array("classifier.topics", np.uint16, len(keys), None, within=(0, count - 1))
        weights = self.array("classifier.weights", np.float32, *topics.shape, within=finite)
        return Classifier(
            keys, topics, weights, self.array("classifier.biases", np.float64, count, within=finite)
        )


@contextmanager
def _opened(path: Path) -> Iterator[_Archive]:
    try:
        with ZipFile(path) as file:
            archive = _Archive(file)
            (version,) = archive.array(VERSION_NAME, np.int64, 1)
            if version != FORMAT_VERSION:
                formats = f"has format {version}, and this feedrank reads {FORMAT_VERSION}"
                raise IntentsError(f"{path} {formats}: train it again, or upgrade feedrank")
            yield archive
    except OSError as error:
        raise IntentsError(f"{path} cannot be read: {error.strerror or error}") from error
    # A damaged directory of the archive can claim encryption, compression or a later version of zip.
    except (BadZipFile, KeyError, ValueError, EOFError, RuntimeError, MemoryError, zlib.error) as error:
        raise IntentsError(f"{path} is damaged, or is not from `feedrank intents train`: {error}") from None
