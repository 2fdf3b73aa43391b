"""A request that may have a schema or the mapping's field names, and the format of its answer."""

from feedrank.formats.record_reader import RecordReader
from feedrank.formats.records import PLAIN_ANSWERS, AnswerFormat, Record
from feedrank.formats.registry.errors import RegistryError
from feedrank.messages import BadInput, Id, Request, decode_request
from feedrank.service.refusals import as_bad_input


def read_request(
    record: Record, reader: RecordReader, sent_at: float
) -> tuple[AnswerFormat, Request | BadInput]:
    """Raises only `RegistryError`. The answer's schema is settled now, before a slate is recorded."""
    format = None
    try:
        format = reader.answer_format(record.value, record.headers)
        return format, decode_request(*reader.message(record.value, record.headers, "requests"), sent_at)
    except RegistryError:
        raise
    except Exception as error:
        refusal = as_bad_input(error)
    if refusal.request_id is None:
        refusal.request_id = _readable_id(record, reader)
    # Where no schema can be had for the answer, JSON is the likeliest to be understood.
    name = reader.format_name(record.value, record.headers)
    return format or PLAIN_ANSWERS["json"]._replace(name=name), refusal


def _readable_id(record: Record, reader: RecordReader) -> Id | None:
    try:
        return decode_request(*reader.remnant(record.value, record.headers, "requests"), 0).request_id
    except RegistryError:
        raise
    except Exception as error:
        return error.request_id if isinstance(error, BadInput) else None
