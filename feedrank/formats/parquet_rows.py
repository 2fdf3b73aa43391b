"""The rows of Parquet, also as Spark writes it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from feedrank.formats.lines import Row
from feedrank.messages.errors import MAX_DIMENSIONS

_VECTOR_PARTS = ["type", "size", "indices", "values"]  # of a vector from Spark ML; type 0 is sparse
_ROWS_AT_ONCE = 256


def parquet_rows(path: Path, candidates: str | None) -> Iterator[Row]:
    """The column of `candidates` is given as columns, which is several times quicker than a map for each."""
    with parquet.ParquetFile(
        path, coerce_int96_timestamp_unit="us", buffer_size=2**20, pre_buffer=False
    ) as file:
        # Spark's INT96 times are in UTC, though the file does not say so.
        in_utc = {each.path.partition(".")[0] for each in file.schema if each.physical_type == "INT96"}
        columns = [each.with_type(_readable(each.type, each.name in in_utc)) for each in file.schema_arrow]
        with_vectors, number = [each.name for each in columns if _has_vector(each.type)], 0
        for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            for fields in _rows_of(batch.cast(pa.schema(columns), safe=False), candidates, with_vectors):
                yield Row(path, number := number + 1, fields)


def _rows_of(batch: Any, candidates: str | None, with_vectors: list[str]) -> Iterator[dict[str, Any]]:
    listed = batch[candidates] if candidates in batch.schema.names else None
    if listed is None or not (
        pa.types.is_large_list(listed.type) and pa.types.is_struct(listed.type.value_type)
    ):
        listed, rows = None, _plain(batch)
    else:
        rows = _plain(batch.drop_columns([candidates])) or [{} for _ in listed]
    for at, fields in enumerate(rows):
        if listed is not None and (own := listed[at].values) is not None:
            fields[candidates] = {
                each.name: _plain(values) for each, values in zip(own.type, own.flatten(), strict=True)
            }
        yield fields | {name: _with_plain_vectors(fields.get(name)) for name in with_vectors}


def _plain(values: Any) -> list[Any]:
    is_number = isinstance(values, pa.IntegerArray | pa.FloatingPointArray) and not values.null_count
    plain: list[Any] = values.to_numpy().tolist() if is_number else values.to_pylist(maps_as_pydicts="lossy")
    return plain


def _readable(type: Any, is_in_utc: bool) -> Any:
    """Python's times end at microseconds."""
    if pa.types.is_timestamp(type):
        return pa.timestamp("us", "UTC" if type.tz or is_in_utc else None)
    if pa.types.is_duration(type):
        return pa.duration("us")
    if pa.types.is_struct(type):
        return pa.struct([each.with_type(_readable(each.type, is_in_utc)) for each in type])
    if pa.types.is_map(type):
        return pa.map_(type.key_field, type.item_field.with_type(_readable(type.item_type, is_in_utc)))
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        return pa.large_list(type.value_field.with_type(_readable(type.value_type, is_in_utc)))
    return type


def _has_vector(type: Any) -> bool:
    inner = [type.field(at) for at in range(type.num_fields)]
    return [each.name for each in inner] == _VECTOR_PARTS or any(_has_vector(each.type) for each in inner)


def _with_plain_vectors(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_plain_vectors, value))
    if not isinstance(value, dict):
        return value
    if list(value) != _VECTOR_PARTS:
        return {name: _with_plain_vectors(each) for name, each in value.items()}
    if value["type"] != 0:
        return value["values"]
    given = dict(zip(value["indices"], value["values"], strict=True))
    return [given.get(at, 0.0) for at in range(min(value["size"], MAX_DIMENSIONS + 1))]  # longer is refused
