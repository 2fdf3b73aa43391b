"""The types of event. Decoding, history, counts, rule tests, `record` and `user show` go by this table."""

from typing import Literal, NamedTuple


class EventType(NamedTuple):
    subjects: tuple[str, ...]  # the fields that can say what it is about
    counts_as: Literal["impression", "click"] | None = None  # either makes its item seen
    code: int = 0  # its kind in stored history, from FIRST_CODE to 255. It never changes once released
    choice: Literal["follow", "mute", "dismiss"] | None = None
    undoes: bool = False  # the choice
    takes_until: bool = False


FIRST_CODE = 32
_ITEM = ("item_id",)

EVENT_TYPES = {
    "impression": EventType(_ITEM, "impression", 32),
    "skip": EventType(_ITEM, "impression", 33),
    "click": EventType(_ITEM, "click", 34),
    "like": EventType(_ITEM, "click", 35),
    "share": EventType(_ITEM, "click", 36),
    "save": EventType(_ITEM, "click", 37),
    "watch": EventType(_ITEM, "click", 38),
    "purchase": EventType(_ITEM, "click", 39),
    "dismiss": EventType(_ITEM, choice="dismiss"),
    "undismiss": EventType(_ITEM, choice="dismiss", undoes=True),
    "follow": EventType(("creator",), choice="follow"),
    "unfollow": EventType(("creator",), choice="follow", undoes=True),
    "mute": EventType(("creator", "topic"), choice="mute", takes_until=True),
    "unmute": EventType(("creator", "topic"), choice="mute", undoes=True),
    "forget": EventType(()),
}
EVENT_NAMES = {effect.code: name for name, effect in EVENT_TYPES.items() if effect.code}
