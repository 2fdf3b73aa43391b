"""The tests that a condition can make. Reading, checking, the schema and the kernel all go by this table."""

from typing import NamedTuple


class Operator(NamedTuple):
    """Each value of a field is looked up among the condition's `values`, or compared with its `bound`."""

    looks_up: bool = False
    if_below: bool = False  # these three say where a value matches, beside the bound
    if_equal: bool = False
    if_above: bool = False
    negates: bool = False  # the test holds if the field is there and none of its values matches
    holds_without_value: bool = False
    at_end_of_day: str | None = None  # for a bound that is a whole day: the operator to use on that day's end
    loads: bool = False  # it is no test, and gives an expression the value itself
    words: str = ""  # for the schema
    other_spellings: tuple[str, ...] = ()  # refused, with a hint

    @property
    def compares(self) -> bool:
        return self.if_below or self.if_above

    @property
    def reads_values(self) -> bool:
        return self.looks_up or self.compares or self.loads


OPERATORS = {
    "any_of": Operator(looks_up=True),
    "none_of": Operator(looks_up=True, negates=True, holds_without_value=True),
    "lt": Operator(if_below=True, words="Below", other_spellings=("<", "before")),
    "lte": Operator(
        if_below=True, if_equal=True, at_end_of_day="lt", words="At most", other_spellings=("<=", "le", "max")
    ),
    "gt": Operator(if_above=True, at_end_of_day="gte", words="Above", other_spellings=(">", "after")),
    "gte": Operator(if_above=True, if_equal=True, words="At least", other_spellings=(">=", "ge", "min")),
    "exists": Operator(negates=True),
    "missing": Operator(holds_without_value=True),
    # The field is read as 1 if it has one of the phrases, and otherwise as 0.
    "contains": Operator(if_above=True),
    "lacks": Operator(if_above=True, negates=True, holds_without_value=True),
    "number": Operator(loads=True),
    "version": Operator(loads=True),
    "key": Operator(loads=True, looks_up=True),  # a number that is equal for equal values
}
COMPARISONS = {name: operator for name, operator in OPERATORS.items() if operator.words}
WORD_TESTS = ("contains", "lacks")
