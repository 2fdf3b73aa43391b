"""A query as 64-bit keys: one for the whole, and one for each run of a few characters.

A model's file holds these keys, so any change here needs a new format version.
"""

import re
from hashlib import blake2b

import numpy as np

from feedrank.intents.kernels import run_keys
from feedrank.jit import Array
from feedrank.messages.values import fold

MOST_CHARACTERS = 128

# Marks within a word stay, so that c++, c# and .net are not c and net.
_PUNCTUATION = re.compile(r'[,;:!?"()\[\]¿¡、。]|\.(?!\w)')
# Chinese and Japanese have no spaces, so each of their characters is taken for a word.
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


def key_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


_LENGTHS = (3, 5)
_MULTIPLIERS = np.array(
    [[key_of(f"{n} {at}") | 1 for at in range(max(_LENGTHS))] for n in range(max(_LENGTHS) + 1)]
).view(np.uint64)


def normalised(query: str) -> str:
    """The query's start, without letter case, punctuation and extra spaces."""
    text = _PUNCTUATION.sub(" ", fold(query[: 2 * MOST_CHARACTERS]))
    if not text.isascii():
        text = _UNSPACED.sub(r" \g<0> ", text)
    return " ".join(text.split())[:MOST_CHARACTERS]


def ngram_keys(text: str) -> Array:
    """For each run of 3 and of 5 characters. A plural or a typo leaves most of a word's runs as they were."""
    return run_keys(np.frombuffer(f" {text} ".encode("utf-32-le"), "<u4"), _MULTIPLIERS, _LENGTHS)
