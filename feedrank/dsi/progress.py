"""How slow steps tell their caller where they are."""

from collections.abc import Callable, Iterable

type Progress = Callable[[range, str], Iterable[int]]  # wraps the steps of the job that the text names


def silently(steps: range, _job: str) -> range:
    return steps
