"""The natural logarithm as plain arithmetic. A loop over it is vectorised, which a call to libm prevents."""

import math

import numpy as np

from feedrank.jit import inline

_MANTISSA_BITS = 52
_ROOT_OF_A_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)
_SHIFT = 64


@inline
def log(value: float) -> float:
    """Of a positive, finite number, to within a few units in the last place."""
    is_tiny = value < 2.0**-1000
    bits = np.float64(value * 2.0**_SHIFT if is_tiny else value).view(np.int64)
    exponent = (bits - _ROOT_OF_A_HALF) >> _MANTISSA_BITS
    near_one = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    # log x = 2 artanh t, whose series is short for |t| < 0.172.
    t = (near_one - 1) / (near_one + 1)
    t2 = t * t
    t4 = t2 * t2
    even = 1 + t4 * (1 / 5 + t4 * (1 / 9 + t4 * (1 / 13 + t4 * (1 / 17))))
    odd = 1 / 3 + t4 * (1 / 7 + t4 * (1 / 11 + t4 * (1 / 15 + t4 * (1 / 19))))
    return float(2 * t * (even + t2 * odd) + (exponent - _SHIFT * is_tiny) * _LOG_2)
