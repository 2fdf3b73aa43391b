"""`type: dedupe`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from feedrank.rules.model.draft import HARD, Constraint, CopyCheck, Limit, PlanDraft
from feedrank.rules.model.rule_types.rule import Rule
from feedrank.rules.model.scalars import Flag, Fraction, Reader, choice
from feedrank.rules.model.where import Where
from feedrank.rules.problems import Finding

PASTS = ("session", "dismissed", "seen")
LEAST_SIMILARITY = 0.5
_PAST = choice((*PASTS, "slate"))


def _read_against(value: object) -> tuple[str, ...]:
    named = set(map(_PAST.read, value if isinstance(value, list) else [value]))
    return tuple(past for past in PASTS if past in named)


class Dedupe(Rule):
    """Lets in only one of any two items that are nearly the same."""

    type: Annotated[Literal["dedupe"], choice(("dedupe",))] = Field(description="Keeps copies out.")
    where: Where = Field(default=(), description="The items to compare. Default: all.")
    similarity: Fraction = Field(
        default=0.97, description="From this cosine on, items are copies. Default: 0.97."
    )
    against: Annotated[
        tuple[str, ...],
        Reader(_read_against, {"anyOf": [_PAST.schema, {"type": "array", "items": _PAST.schema}]}),
    ] = Field(default=(), description="Also keeps out copies of items that were: session, dismissed or seen.")
    soft: Flag = Field(default=False, description="true lets it give way rather than shorten the slate.")

    @property
    def looks_beyond_candidates(self) -> bool:
        return bool(self.against)

    def mistakes(self) -> Iterator[Finding]:
        yield from super().mistakes()
        if self.similarity < LEAST_SIMILARITY:
            cause = f"at a similarity under {LEAST_SIMILARITY}, unlike items count as copies"
            yield Finding(("similarity",), cause, "write about 0.97, or use diversity to spread the slate")

    def compile(self, draft: PlanDraft) -> None:
        constraint = draft.add_constraint(Constraint(self.name, "quota")) if self.soft else HARD
        draft.copy_checks.append(CopyCheck(len(draft.limits), self.similarity, self.against))
        draft.limits += (
            Limit(
                self.name,
                self.where,
                range(draft.size),
                most,
                constraint=constraint,
                can_shorten=not self.soft,
                has_found_members=True,
            )
            for most in (1, 0)
        )
