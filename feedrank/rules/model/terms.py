"""What `where`, `when`, `factor` and `formula` become, whether they were typed as maps or as expressions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from dataclasses import field as attribute

from feedrank.messages.values import FLAGS, canonical, fold
from feedrank.rules.model.operators import OPERATORS, Operator
from feedrank.rules.problems import KeyPath

ID_FIELDS = ("id", "creator")
FLAG_FIELDS = ("followed", "seen")
# No file can name these fields.
IMPRESSIONS_FIELD = "\0impressions"  # exploration's own
COUNT_FIELD = "\0count "  # then a type of event; as a key of the request, also a space and an item's id

# The other flags are also words and codes: `lang: no` says that "en" is no match, not that it is unreadable.
_PLAIN_FLAGS = frozenset(("true", "false", "yes"))


@dataclass(frozen=True)
class Condition:
    """One test of one field.

    `any_of` and `none_of` use `values`, the text as typed; comparisons use `bound`, which is in seconds for
    `age` and Unix seconds for a date. If `context` names a key of the request, its value replaces those.
    """

    field: str
    op: str  # a key of OPERATORS
    values: tuple[str, ...] = ()
    bound: float | None = None
    context: str | None = None
    bound_excess: int = 0  # what a whole number lost when it became `bound`
    compares_times: bool = False  # so a number in the field is a Unix time, in any unit
    is_from_now: bool = False  # the bound is in seconds after the request's time
    is_strict: bool = False  # as in an expression, where a missing field makes the outcome unknown
    is_of_request: bool = False  # within a `where`: `field` is a key of the request
    list_name: str | None = attribute(default=None, compare=False)  # where `values` came from
    path: KeyPath = attribute(default=(), compare=False)  # of the keys under which it was typed

    def __hash__(self) -> int:
        # Conditions key caches on the serving path, and a tuple of 100,000 ids is hashed afresh each time.
        return hash((self.field, self.op, len(self.values), self.values[:8], self.bound, self.context))

    @property
    def operator(self) -> Operator:
        return OPERATORS[self.op]

    @property
    def is_flag_test(self) -> bool:
        """Whether a value that is neither true nor false makes the outcome unknown."""
        words = set(map(fold, self.values)) if len(self.values) <= len(FLAGS) else set()
        return self.field not in ID_FIELDS and words <= FLAGS.keys() and not words.isdisjoint(_PLAIN_FLAGS)

    def distinct_values(self) -> frozenset[object]:
        """Each value once, however it is spelt."""
        return frozenset(self.values if self.field in ID_FIELDS else map(canonical, self.values))


@dataclass(frozen=True)
class Operation:
    """A step of a formula. Its result is a number, where true is 1 and false is 0, or it is unknown."""

    op: str  # one of OPERATIONS in compile/steps.py
    operands: tuple[Term, ...] = ()
    constant: float = 0.0


type Term = Condition | Operation
type Terms = tuple[Term, ...]  # all must hold


def constant(number: float) -> Operation:
    return Operation("constant", constant=float(number))


def negation(term: Term) -> Operation:
    return Operation("not", (term,))


def all_of(terms: Iterable[Term]) -> Term:
    return _joined("and", tuple(terms), True)


def any_of(terms: Iterable[Term]) -> Term:
    return _joined("or", tuple(terms), False)


def _joined(op: str, terms: Terms, if_none: bool) -> Term:
    return Operation(op, terms) if len(terms) > 1 else terms[0] if terms else constant(if_none)


def conjuncts(term: Term) -> Terms:
    if isinstance(term, Operation) and term.op == "and":
        return tuple(each for operand in term.operands for each in conjuncts(operand))
    return (term,)


def parts_of(terms: Iterable[Term]) -> Iterator[Term]:
    """The terms, and all within them."""
    for term in terms:
        yield term
        if isinstance(term, Operation):
            yield from parts_of(term.operands)


def conditions_in(terms: Iterable[Term]) -> Iterator[Condition]:
    return (each for each in parts_of(terms) if isinstance(each, Condition))
