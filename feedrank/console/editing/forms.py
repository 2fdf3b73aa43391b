"""The forms for common tasks: what each asks, and the rule that its answers make."""

import re
from collections.abc import Callable
from datetime import UTC
from typing import Any, NamedTuple

import msgspec

from feedrank.console.editing.yaml_text import appended
from feedrank.console.errors import Refused
from feedrank.messages.times import time_text
from feedrank.rules import Rules
from feedrank.rules.model.dates import read_period
from feedrank.selection.methods import METHODS

type Answers = dict[str, Any]  # text, or for `items` a list of ids


class Question(msgspec.Struct, omit_defaults=True):
    name: str
    label: str
    kind: str = "text"  # also items, date, choice, field, and value: one of the field that `of` names
    default: str = ""
    hint: str = ""
    required: bool = False
    of: str = ""
    choices: tuple[str, ...] = ()


class Form(NamedTuple):
    title: str
    purpose: str
    questions: tuple[Question, ...]
    entry: Callable[[Answers], dict[str, Any]]
    key: str = "rules"


def _which(required: bool) -> tuple[Question, Question]:
    return (
        Question("field", "Items whose", "field", "creator", required=required),
        Question(
            "value",
            "is",
            "value",
            hint="" if required else "Empty for all items",
            required=required,
            of="field",
        ),
    )


def _where(answers: Answers) -> dict[str, Any]:
    return {"where": {answers["field"]: answers["value"]}} if answers.keys() >= {"field", "value"} else {}


def _given(answers: Answers, *keys: str) -> dict[str, Any]:
    return {key: answers[key] for key in keys if key in answers}


def _pin(answers: Answers) -> dict[str, Any]:
    items = answers["items"]
    which = {"item": items[0]} if len(items) == 1 else {"items": items}
    return {"type": "pin", **which, "position": answers["position"]}


def _experiment(answers: Answers) -> dict[str, Any]:
    diversity, share = _given(answers, "method", "strength"), f"{answers['share'].rstrip('% ')}%"
    if not (changes := ({"diversity": diversity} if diversity else {}) | _given(answers, "size")):
        raise Refused("Choose something to try: a method, a strength or a size.")
    return {
        "variants": [{"name": "control", "share": share}, {"name": "test", "share": share, "set": changes}]
    }


_ITEMS = Question("items", "Items", "items", required=True)
_NAME = Question("name", "Name", hint="Empty to have one made up")
_USUAL = (
    Question("when_key", "Only for requests whose", "key", "surface"),
    Question("when_value", "is", "value", hint="Empty for all requests", of="when_key"),
    Question("from", "First day", "date"),
    Question("until", "Last day", "date"),
    _NAME,
)
FORMS = {
    "takedown": Form(
        "Take down",
        "Keeps items out of every feed, whatever other rules say.",
        (_ITEMS, *_USUAL),
        lambda answers: {"type": "exclude", "where": {"id": answers["items"]}},
    ),
    "pin": Form(
        "Pin",
        "Puts items at a fixed position of the first page.",
        (_ITEMS, Question("position", "Position", default="1", hint="1 is the top", required=True), *_USUAL),
        _pin,
    ),
    "cap": Form(
        "Cap",
        "Limits how many items of one creator or kind a feed shows. Of two caps, the stricter holds.",
        (
            Question("max", "At most", default="1", hint="A number, or a share like 30%", required=True),
            Question("per", "for each", "field", "creator", hint="Empty to count them all together"),
            *_which(required=False),
            *_USUAL,
        ),
        lambda answers: {"type": "quota", **_where(answers), **_given(answers, "per", "max")},
    ),
    "boost": Form(
        "Boost",
        "Multiplies the relevance of some items, so that they rank higher.",
        (
            *_which(required=True),
            Question("factor", "Factor", default="2", hint="2 doubles it, 0.5 halves it", required=True),
            *_USUAL,
        ),
        lambda answers: {"type": "boost", **_where(answers), "factor": answers["factor"]},
    ),
    "bury": Form(
        "Bury",
        "Puts some items below all the others, without removing them.",
        (*_which(required=True), *_USUAL),
        lambda answers: {"type": "bury", **_where(answers)},
    ),
    "pace": Form(
        "Pace",
        "Sets the least or the most showings that some items get across all users, in each period.",
        (
            *_which(required=False),
            Question("min", "At least", hint="Showings, or a share like 20%"),
            Question("max", "At most", hint="Showings, or a share"),
            Question("over", "in each", default="1d", hint="Like 1h, 1d or 1w", required=True),
            Question("per", "for each", "field", hint="Empty to count them all together"),
            *_USUAL,
        ),
        lambda answers: {"type": "pace", **_where(answers), **_given(answers, "per", "min", "max", "over")},
    ),
    "experiment": Form(
        "Experiment",
        "Tries other settings on some of the users, beside a control group of the same size.",
        (
            Question(
                "share", "Percent of users", default="10", hint="In each of the two groups", required=True
            ),
            Question("method", "Diversity method", "choice", choices=METHODS),
            Question("strength", "Diversity strength", hint="From 0 to 1"),
            Question("size", "Items in a feed"),
            _NAME,
        ),
        _experiment,
        "experiments",
    ),
}


def filled_in(text: str, rules: Rules, task: str, typed: Answers) -> tuple[str, str]:
    """(the text with the new rule, that rule's name). `rules` are those of the text. Raises Refused."""
    if (form := FORMS.get(task)) is None:
        raise Refused(f"There is no form {task}.")
    answers = _read(form, typed)
    name = answers.get("name") or _free_name(task, answers, rules)
    entry = {"name": name, **form.entry(answers)}
    if answers.keys() >= {"when_key", "when_value"}:
        entry["when"] = {answers["when_key"]: answers["when_value"]}
    for key, day in _given(answers, "from", "until").items():
        # Without a timezone the day is written out in UTC, since adding one would change other rules.
        period = read_period(day, UTC)
        entry[key] = day if rules.timezone else time_text(period.start if key == "from" else period.end)
    return appended(text, form.key, entry, as_block=form.key == "experiments"), name


def _read(form: Form, typed: Answers) -> Answers:
    answers: Answers = {}
    for question in form.questions:
        value = typed.get(question.name) or ([] if question.kind == "items" else "")
        if isinstance(value, list) != (question.kind == "items"):
            raise Refused(f"“{question.label}” has the wrong kind of answer.")
        if value := value if isinstance(value, list) else value.strip():
            answers[question.name] = value
        elif question.required:
            raise Refused(f"“{question.label}” needs an answer.")
        if question.of and value and question.of not in answers:  # or the rule would hold for everything
            raise Refused(f"Say what “{value}” is a value of.")
    return answers


def _free_name(task: str, answers: Answers, rules: Rules) -> str:
    subject = [*answers.get("items", ()), *_given(answers, "value", "per", "method").values()][:1]
    stem = "-".join(re.findall(r"\w+", " ".join([task, *subject]).lower()))[:40]
    taken = {each.name.casefold() for each in rules.all_rules()} | {
        each.name.casefold() for each in rules.experiments
    }
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name.casefold() not in taken)
