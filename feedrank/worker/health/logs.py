"""The log of a worker process: one JSON object a line, on stderr."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

QUIET_SECONDS = 10


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(_NoClientRepeats())
    # Faust and aiokafka narrate every rebalance, so only their errors show.
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("feedrank").setLevel(logging.INFO)
    logging.captureWarnings(True)


class JsonFormatter(logging.Formatter):
    """Writes only ASCII. An exception's text may quote a message, so only its type and place are given."""

    def format(self, record: logging.LogRecord) -> str:
        entry: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["exception"] = type(error).__name__
            entry["traceback"] = _places(traceback.extract_tb(error.__traceback__))
        if getattr(record, "threads", False):
            frames = sys._current_frames().values()
            entry["threads"] = [_places(traceback.extract_stack(frame)) for frame in frames]
        return json.dumps(entry)


def _places(stack: traceback.StackSummary) -> list[str]:
    return [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in stack]


class _NoClientRepeats(logging.Filter):
    """While a broker is away, aiokafka reports each of its dozens of attempts a second."""

    def __init__(self) -> None:
        super().__init__()
        self._shown_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        source = record.pathname, record.lineno
        if record.created - self._shown_at.get(source, 0) < QUIET_SECONDS:
            return False
        self._shown_at[source] = record.created
        return True
