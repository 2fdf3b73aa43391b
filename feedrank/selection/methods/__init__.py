"""The diversity methods. Each module here is one method, and has its name.

A module has a `SPEC`, and these compiled functions:

- `start(pool) -> state`: allocate.
- `reset(state, pool, gains)`: set the gains for no picks. A window undoes picks by a reset and a replay.
- `pick(state, pool, gains, index)`: count a pick, leaving `gains` an upper bound for every candidate.
- `refresh(state, pool, gains, batch, floor)`: make `gains.spread` exact for a batch of candidates, in which
  one may come twice. An upper bound will do for a candidate whose gain it puts under `floor`.

Importing a method loads numba. Importing this package does not, so that checking rules stays quick.
"""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, Literal, NamedTuple

METHODS = tuple(module.name for module in iter_modules(__path__))


class MethodSpec(NamedTuple):
    reads_vectors: bool = False
    reads_every_vector: bool = False  # not only those of the picks and of the batches that it refreshes
    reads_topics: bool = False
    rescores: bool = False  # whether `pick` changes `gains`. It need not if gains only fall
    takes_negative_relevance: bool = True
    keys: tuple[str, ...] = ()  # of the `diversity` block, besides those that every method takes
    is_tuned_by_default: bool = True
    # What `max_loss` buys with it: "least distance", the same by "thresholds", or the sum of its "own terms".
    aims_at: Literal["least distance", "thresholds", "own terms"] = "own terms"
    # Its worst case in multiplications.
    work: Callable[[int, int, int], int] = lambda candidates, dimensions, size: candidates * dimensions * size
    # For explanations: the part of a gain that comes from relevance. The rest is shown as diversity.
    relevance_term: Callable[[Any, float], Any] = lambda relevance, strength: (1 - strength) * relevance


def module_of(method: str) -> Any:
    return import_module(f"{__name__}.{method}")


def spec_of(method: str) -> MethodSpec:
    spec: MethodSpec = module_of(method).SPEC
    return spec
