"""Which experiments and variants a user is in."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from feedrank.messages.values import as_flag, fold
from feedrank.rules.model.layers import Experiment

_UNREADABLE = ("experiments",)


def _lot(name: str, owner: str) -> float:
    """A user's place in an experiment, from 0 to 1. Running trials depend on this very hash."""
    return int.from_bytes(hashlib.blake2b(f"{name}\0{owner}".encode(), digest_size=8).digest()) / 2**64


def _controls(experiments: Sequence[Experiment]) -> Iterator[tuple[str, float, float]]:
    """Each control's name and share of all users, and the share that was left for it to draw from."""
    left = math.prod(max(0.0, 1 - each.total_share) for each in experiments if not each.is_control)
    for control in (each for each in experiments if each.is_control):
        share = min(control.total_share, left)
        yield control.name, share, left
        left -= share


def shares_of(experiments: Sequence[Experiment]) -> dict[str, float]:
    """The share of all users under each label. A control gets less than it asks for if too few are left."""
    shares = {each.name: each.total_share for each in experiments if not each.variants}
    shares |= {each.label_of(variant): variant.share for each in experiments for variant in each.variants}
    return shares | {name: share for name, share, _ in _controls(experiments)}


class _Split:
    """Shares the users of one experiment among its variants.

    Each variant has an equal part of the lots as its home, and fills that from the bottom, so raising its
    share moves nobody. One that outgrows its home borrows the top of the others', which they need last.
    """

    def __init__(self, experiment: Experiment) -> None:
        variants = sorted(experiment.variants, key=lambda variant: fold(variant.name))
        self._name, self._labels = experiment.name, [experiment.label_of(variant) for variant in variants]
        self._fills = [variant.share * len(variants) for variant in variants]  # in homes
        self._borrowed = list(accumulate(max(0.0, fill - 1) for fill in self._fills))
        self._lent_from, owed, lenders = 1.0, self._borrowed[-1], sorted(f for f in self._fills if f < 1)
        while lenders:  # evenly, except that no home lends what its own variant fills
            self._lent_from = 1 - owed / len(lenders)
            if self._lent_from >= lenders[-1]:
                break
            owed -= 1 - lenders.pop()

    def variant_of(self, owner: str) -> str | None:
        home, height = divmod(_lot(self._name, owner) * len(self._labels), 1)
        home = min(int(home), len(self._labels) - 1)
        if height < self._fills[home]:
            return self._labels[home]
        if height < self._lent_from:
            return None
        claim = _lot(f"{self._name}\0borrower", owner) * self._borrowed[-1]
        return next(
            (label for label, upto in zip(self._labels, self._borrowed, strict=True) if claim < upto), None
        )


class Assigner:
    def __init__(self, experiments: Sequence[Experiment]) -> None:
        self._experiments = {fold(each.name): each for each in experiments}
        self._trials = [each for each in experiments if not each.is_control]
        self._splits = {each.name: _Split(each) for each in experiments if each.variants}
        # A control draws from the users who are in nothing else, so it takes a larger share of those.
        self._controls = {name: share / left for name, share, left in _controls(experiments) if share}

    def assign(self, owner: str | None, asked: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """(the labels, in the order of the file; `experiments` if `asked` names what does not exist)"""
        if not self._experiments:
            return (), ()
        chosen, is_understood = self._read(asked)
        wants_control = (
            any(each.is_control and chosen.get(each.name) for each in self._experiments.values())
            if asked
            else False
        )
        if owner is not None and not wants_control:
            for trial in self._trials:
                if trial.name not in chosen:
                    chosen[trial.name] = self._drawn(trial, owner)
            for name, threshold in self._controls.items():
                if name not in chosen and not any(chosen.values()) and _lot(name, owner) < threshold:
                    chosen[name] = name
        labels = tuple(filter(None, (chosen.get(each.name) for each in self._experiments.values())))
        return labels, () if is_understood else _UNREADABLE

    def _drawn(self, trial: Experiment, owner: str) -> str | None:
        if trial.variants:
            return self._splits[trial.name].variant_of(owner)
        return trial.name if _lot(trial.name, owner) < trial.total_share else None

    def _read(self, asked: Mapping[str, Any]) -> tuple[dict[str, str | None], bool]:
        """(each named experiment's label, or None for out of it; whether every name is known)"""
        chosen: dict[str, str | None] = {}
        is_understood = True
        for name, wanted in asked.items():
            experiment = self._experiments.get(fold(str(name)))
            if experiment is None:
                is_understood = False
            elif wanted is not None:
                chosen[experiment.name] = label = _label_for(experiment, wanted)
                is_understood &= label is not None or as_flag(wanted) is False
        return chosen, is_understood


def _label_for(experiment: Experiment, wanted: object) -> str | None:
    name = fold(str(wanted))
    if not experiment.variants:
        return experiment.name if as_flag(wanted) or name == fold(experiment.name) else None
    return next((experiment.label_of(each) for each in experiment.variants if fold(each.name) == name), None)
