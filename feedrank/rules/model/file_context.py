"""What reading one value needs to know of the rest of its file."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import NamedTuple

from pydantic import ValidationInfo

from feedrank.rules.problems import Mistake, quoted, suggestion


class FileContext(NamedTuple):
    zone: tzinfo | None = None
    lists: Mapping[str, tuple[str, ...]] = {}

    def list_named(self, name: str) -> tuple[str, ...]:
        if name not in self.lists:
            fix = (
                suggestion(name, self.lists) if self.lists else f"add lists: {{{name}: {{file: {name}.csv}}}}"
            )
            raise Mistake(f"there is no list {quoted(name)}", fix)
        return self.lists[name]


def file_context(info: ValidationInfo) -> FileContext:
    return info.context if isinstance(info.context, FileContext) else FileContext()
