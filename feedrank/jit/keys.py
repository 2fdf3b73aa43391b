"""64-bit keys, and sets of them by open addressing. A key is never 0, which marks an empty slot."""

import numpy as np

from feedrank.jit import Array, allocating, inline, kernel


@inline
def mix(seed: int, value: int) -> int:
    """Combine two numbers into a key, with SplitMix64's finaliser. Stored data depends on the result."""
    bits = (np.uint64(seed) ^ np.uint64(value)) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return int(np.int64(bits | np.uint64(bits == np.uint64(0))))


@inline
def slot_of(slots: Array, key: int) -> int:
    """The slot that holds `key`, or the empty one where it belongs."""
    mask = (len(slots) - 1) & 0x7FFFFFFF  # so the compiler knows that no index is negative
    slot = key & mask
    while (slots[slot] != key) & (slots[slot] != 0):
        slot = (slot + 1) & mask
    return slot


@inline
def contains(slots: Array, key: int) -> bool:
    return bool(slots[slot_of(slots, key)] != 0)


@kernel
def empty_slots(capacity: int) -> Array:
    """Room for `capacity` keys. Small sets are sparser, since a collision costs more than zeroing."""
    wanted = max(2 * capacity, min(8 * capacity, 4096))
    size = 4
    while size < wanted:
        size *= 2
    return np.zeros(size, np.int64)


@kernel
def key_set(keys: Array) -> Array:
    slots = empty_slots(len(keys))
    for key in keys:
        slots[slot_of(slots, key)] = key
    return slots


@allocating
def number_keys(keys: Array) -> tuple[Array, int]:
    """Number the distinct keys from 0, in order of first appearance: (each key's number, how many)."""
    slots = empty_slots(len(keys))
    slot_numbers = np.empty(len(slots), np.int32)
    numbers = np.empty(len(keys), np.int32)
    distinct = 0
    for index in range(len(keys)):
        slot = slot_of(slots, keys[index])
        if slots[slot] == 0:
            slots[slot] = keys[index]
            slot_numbers[slot] = distinct
            distinct += 1
        numbers[index] = slot_numbers[slot]
    return numbers, distinct
