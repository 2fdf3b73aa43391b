"""The option `--at`."""

import time
from datetime import UTC

from feedrank.cli.views.terminal import fail
lazy from feedrank.messages import BadInput
lazy from feedrank.messages.times import read_message_time
lazy from feedrank.rules import Rules
lazy from feedrank.rules.model.dates import read_period
lazy from feedrank.rules.model.scalars import is_number
lazy from feedrank.rules.problems import Mistake


def read_moment(typed: str, rules: Rules) -> float:
    """A time without an offset is in the rules' time zone, or else in UTC."""
    if typed.casefold() == "now":
        return time.time()
    try:
        # A short number is more likely 20270105 than a moment in 1970.
        is_unix = is_number(typed) and len(typed) > len("20270105")
        return read_message_time(typed if is_unix else read_period(typed, rules.timezone or UTC).start) or 0
    except Mistake as mistake:
        fail(f"--at: {mistake.cause}: {mistake.fix}", status=2)
    except BadInput as refusal:
        fail(f"--at: {refusal}", status=2)
