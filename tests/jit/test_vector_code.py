"""The intrinsics against NumPy. They read memory unchecked, so NaN lies around whatever they may read."""

import numba
import numpy as np
import pytest

from feedrank.jit import dots, scans
from feedrank.jit.arrays import falling_order

RNG = np.random.default_rng(5)
DIMENSIONS = [0, 1, 15, 16, 17, 48, 131]


@pytest.fixture(scope="module", params=[4, 16], ids=["AVX2's tiles", "AVX-512's tiles"])
def compiled(request):
    """Either shape of tile runs on any CPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dots, "totals_in_registers", lambda context: request.param)

        @numba.njit
        def floats(values, starts, chosen, rows, length):
            table = np.full((len(chosen) + 1, 4), -7, np.float32)
            squares = np.full(len(chosen) + 1, -7, np.float32)
            dots.dot_table(values, starts, chosen, table, rows, length)
            dots.squared_lengths(values, starts, chosen, squares, length)
            return table, squares

        @numba.njit
        def integers(values, starts, chosen, right):
            out = np.full(len(chosen) + 1, -7, np.int32)
            dots.rounded_dots(values, starts, chosen, out, right)
            return out

        yield floats, integers


@numba.njit
def alone_and_in_fours(left, rows):
    return [dots.dot32(left, rows[row]) for row in range(4)], dots.four_dots(left, rows)


def fenced(count, dimensions):
    rows = np.full((count, dimensions + 3), np.nan, np.float32)
    rows[:, :dimensions] = RNG.normal(size=(count, dimensions))
    return rows


@pytest.mark.parametrize("dimensions", DIMENSIONS)
def test_a_product_is_right_and_the_same_however_it_is_taken(compiled, dimensions):
    vectors, rows = fenced(30, dimensions), fenced(4, dimensions)
    starts = np.arange(30) * vectors.shape[1]
    for count in range(20):
        chosen = RNG.integers(30, size=count).astype(np.uint32)
        table, squares = compiled[0](vectors.ravel(), starts, chosen, rows, dimensions)
        lefts = vectors[chosen, :dimensions]
        np.testing.assert_allclose(table[:-1], lefts.astype(float) @ rows[:, :dimensions].T, atol=1e-5)
        np.testing.assert_allclose(squares[:-1], (lefts.astype(float) ** 2).sum(axis=1), rtol=1e-6)
        assert (table[-1] == -7).all() and squares[-1] == -7
        for left, products in zip(lefts, table, strict=False):
            alone, in_fours = alone_and_in_fours(left, rows)
            assert alone == list(in_fours) == list(products)


@pytest.mark.parametrize("width", [0, 32, 96])
def test_products_of_whole_numbers_are_exact(compiled, width):
    vectors = RNG.integers(-127, 128, (30, width)).astype(np.int8)
    right = RNG.integers(-32767, 32768, width).astype(np.int16)
    for count in range(20):
        chosen = RNG.integers(30, size=count).astype(np.uint32)
        found = compiled[1](vectors.ravel(), np.arange(30) * width, chosen, right)
        assert list(found) == [*vectors[chosen].astype(int) @ right.astype(int), -7]


def test_an_array_with_gaps_does_not_compile():
    with pytest.raises(numba.TypingError):
        alone_and_in_fours(np.ones(8, np.float32)[::2], np.ones((4, 4), np.float32))


@numba.njit
def searched(values, floor):
    highest, found = np.empty(scans.LANES, np.uint32), []
    scans.highest_in_lanes(values, highest)
    for start in range(0, len(values), scans.BLOCK):
        bits = scans.reaching(values, start, floor)
        while bits:
            found.append(start + scans.lowest_bit(bits))
            bits &= bits - 1
    return highest, found


@pytest.mark.parametrize("blocks", [1, 2, 9])
def test_scans_find_the_first_highest_and_all_that_reach_a_floor(blocks):
    for _ in range(30):
        values = RNG.choice([-np.inf, -1, 0, 0.5, 2], blocks * scans.BLOCK, p=RNG.dirichlet([0.3] * 5))
        highest, found = searched(values, 0.5)
        rows = values.reshape(-1, scans.LANES).argmax(axis=0)
        assert list(highest) == list(rows * scans.LANES + np.arange(scans.LANES))
        assert found == list(np.flatnonzero(values >= 0.5))


@pytest.mark.parametrize("count", [0, 1, 63, 64, 65, 129, 200, 1000])
def test_falling_order_is_a_stable_sort_with_nan_last(count):
    order_of, random = numba.njit(lambda values: falling_order(values)), np.random.default_rng(count)
    whole = random.integers(-20, 20, count)
    for values in (whole, random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, *random.random(50)], count)):
        assert order_of(values).tolist() == np.argsort(-values, kind="stable").tolist()
