"""An item's vector, from the catalogue's bytes or a candidate's list."""

import numpy as np

from feedrank.jit import Array
from feedrank.messages import BadInput
from feedrank.messages.item import vector_of


def usable_vector(value: object) -> Array | None:
    """None where the engine, too, would serve the item as one without a vector."""
    if not isinstance(value, bytes | list):
        return None
    try:
        vector = np.frombuffer(value, "<f4") if isinstance(value, bytes) else vector_of(value)
    except BadInput, ValueError:
        return None
    return vector if vector.any() and np.isfinite(vector).all() else None
