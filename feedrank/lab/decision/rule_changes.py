"""How two rules files differ, in words. Comments, order of keys and spelling make no difference."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from feedrank.messages.values import fold
from feedrank.rules import Rules
from feedrank.rules.model.base import Model
from feedrank.rules.model.layers import Layer
from feedrank.rules.problems import KeyPath

_LONGEST_VALUE = 100
_APART = ("rules", "surfaces", "experiments", "lists", "version", "name")


class _Typed(NamedTuple):
    """A checked value, which says whether it changes, with its text, which says it as the operator would."""

    value: Any
    text: Any
    inherits: bool = False  # whether a key that is left out has the value of the layer below

    def at(self, key: str, attribute: str) -> _Typed:
        text = self.text.get(key) if isinstance(self.text, dict) else None
        is_inherited = self.inherits and attribute not in self.value.model_fields_set
        return _Typed(... if is_inherited else getattr(self.value, attribute), text, self.inherits)

    def __str__(self) -> str:
        if self.value is ...:
            return "inherited"
        if self.value is None or self.value == ():
            return "none"
        if self.text is not None:
            words = _flow(self.text)
            return words if len(words) <= _LONGEST_VALUE else f"{words[:_LONGEST_VALUE]}..."
        is_plain = isinstance(self.value, str | int) or (isinstance(self.value, float) and self.value <= 1)
        return str(self.value).lower() if is_plain else "the default"


def rule_changes(old: Rules, new: Rules) -> list[str]:
    before, after = _layers(old), _layers(new)
    sentences = []
    for key in before | after:
        if key not in after:
            sentences.append(f"Removes {before[key][0]}.")
        elif key not in before:
            name, layer, share = after[key]
            sentences.append(
                f"Adds {name}{share and f' for {share} of users'}: {layer if layer.text else 'no changes'}."
            )
        else:
            (name, was, old_share), (_, now, share) = before[key], after[key]
            changes = [f"its share goes from {old_share} to {share}"] * (old_share != share)
            changes += [*_key_changes(was, now, ""), *_entry_changes(was, now)]
            sentences += [f"In {name}, {each}." if name else f"{_as_sentence(each)}." for each in changes]
    return sentences


def changed_variants(old: Rules, new: Rules) -> set[str]:
    """The labels of those that are new, or have another share or other settings."""
    before, after = _layers(old), _layers(new)
    return {
        label
        for label, _, _ in new.variants
        if (was := before.get(("variant", label))) is None
        or (was[1].value, was[2]) != (after["variant", label][1].value, after["variant", label][2])
    }


def _as_sentence(words: str) -> str:
    """A key keeps its spelling."""
    return words[0].upper() + words[1:] if words.startswith(("the ", "adds ", "removes ")) else words


def _layers(rules: Rules) -> dict[tuple[str, str], tuple[str, _Typed, str]]:
    """Each with its name and its share."""

    def typed(path: KeyPath, layer: Layer) -> _Typed:
        return _Typed(layer, rules.document.typed(path), bool(path))

    shares = {each.name: each.share for each in rules.experiments}
    shares |= {each.label_of(one): one.share for each in rules.experiments for one in each.variants}
    layers = {("base", ""): ("", typed(*rules.layers[0]), "")}
    for name, (path, layer) in zip(rules.surfaces, rules.layers[1:], strict=False):
        layers["surface", fold(name)] = f"the surface {name}", typed(path, layer), ""
    for label, path, layer in rules.variants:
        layers["variant", label] = (
            f"the experiment {label}",
            typed(path, layer),
            f"{100 * (shares[label] or 0):g}%",
        )
    return layers


def _key_changes(old: _Typed, new: _Typed, prefix: str) -> Iterator[str]:
    for key, attribute in type(new.value).keys().items():
        was, now = old.at(key, attribute), new.at(key, attribute)
        if key in _APART:
            continue
        if isinstance(was.value, Model) and isinstance(now.value, Model):
            yield from _key_changes(was, now, f"{prefix}{key}.")
        elif was.value != now.value and was.text is not None and was.text == now.text:
            yield f"{prefix}{key} reads a list or a time zone that has changed"
        elif was.value != now.value:
            yield f"{prefix}{key} goes from {was} to {now}"


def _entry_changes(old: _Typed, new: _Typed) -> Iterator[str]:
    before, after = _entries(old), _entries(new)
    for name in before | after:
        was, now = before.get(name), after.get(name)
        if was and now and type(was.value) is type(now.value):
            yield from (f"the rule {now.value.name}: {each}" for each in _key_changes(was, now, ""))
            continue
        if was:
            yield f"removes the rule {was.value.name}: {was}"
        if now:
            yield f"adds the rule {now.value.name}: {now}"
    if [name for name in before if name in after] != [name for name in after if name in before]:
        yield "the rules change order, and so priority"


def _entries(layer: _Typed) -> dict[str, _Typed]:
    texts = layer.at("rules", "rules").text or ()
    return {
        entry.name.casefold(): _Typed(entry, {key: each for key, each in text.items() if key != "name"})
        for entry, text in zip(layer.value.rules, texts, strict=True)
    }


def _flow(text: Any) -> str:
    if isinstance(text, dict):
        return "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in text.items()) + "}"
    if isinstance(text, list):
        return f"[{', '.join(map(_flow, text))}]"
    return "null" if text is None else str(text)
