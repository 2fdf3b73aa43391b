"""Turns a failure into the refusal of one message, so that the rest of its batch goes on."""

import logging
from collections.abc import Callable, Sequence

from feedrank.messages import BadInput
from feedrank.state.format_version import OtherFormat
from feedrank.state.store import StoreUnavailable

log = logging.getLogger(__name__)


def results_of[Message, Result](
    call: Callable[[list[Message]], Sequence[Result | BadInput]], messages: list[Message | BadInput]
) -> list[Result | BadInput]:
    """What the service made of each message. One that could not be decoded stays an error."""
    results = iter(_isolating(call, [each for each in messages if not isinstance(each, BadInput)]))
    return [each if isinstance(each, BadInput) else next(results) for each in messages]


def _isolating[Message, Result](
    call: Callable[[list[Message]], Sequence[Result | BadInput]], messages: list[Message]
) -> Sequence[Result | BadInput]:
    """A message that trips a bug would crash every worker in turn, so find it by halving and set it aside."""
    try:
        return call(messages) if messages else []
    except StoreUnavailable, OtherFormat:
        raise
    except Exception as error:
        if len(messages) == 1:
            return [as_bad_input(error)]
    half = len(messages) // 2
    return [*_isolating(call, messages[:half]), *_isolating(call, messages[half:])]


def decoded[*Source, Message](read: Callable[[*Source], Message], *source: *Source) -> Message | BadInput:
    try:
        return read(*source)
    except Exception as error:
        return as_bad_input(error)


def as_bad_input(error: Exception) -> BadInput:
    if isinstance(error, BadInput):
        return error
    log.error("a message was set aside after an internal error", exc_info=error)
    return BadInput("internal", f"internal error ({type(error).__name__}); the log has the details")
