"""The log of a worker process: one JSON object a line, on stderr."""

import json
import logging
import sys
import time
import traceback
from datetime import UTC, datetime

QUIET_SECONDS = 10


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    # Faust narrates every start and stop, so only its errors show.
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


class Reminder:
    """For a trouble that lasts: logs it at once, and then no more than every ten seconds."""

    def __init__(self, log: logging.Logger, level: int = logging.WARNING) -> None:
        self._log, self._level, self._due_at = log, level, 0.0

    def warn(self, text: str, *values: object) -> None:
        if time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + QUIET_SECONDS
            self._log.log(self._level, text, *values)

    def reset(self) -> None:
        self._due_at = 0.0
