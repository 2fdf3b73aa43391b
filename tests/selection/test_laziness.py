"""Batches, bounds and unmeasured lengths save work, and must not change a pick."""

import numba
import numpy as np
import pytest

from feedrank import diversify
from feedrank.selection.linalg import rounded
from feedrank.selection.pool import BATCH, Vectors
from tests.selection.reference import assert_greedy, problem_of

METHODS = ["mmr", "dpp", "msd", "ssd", "facility", "threshold"]
COUNT = 2 * BATCH + 45


def clustered(rng, dimensions):
    centres = rng.normal(size=(9, dimensions))
    vectors = centres[rng.integers(9, size=COUNT)] + rng.normal(size=(COUNT, dimensions))
    return (vectors * rng.uniform(0.1, 9, (COUNT, 1))).astype(np.float32)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("strength", "window"), [(0.3, None), (0.95, None), (1, None), (0.95, 7)])
def test_many_batches_give_the_references_picks(method, strength, window):
    rng = np.random.default_rng(2)
    embeddings, relevance = clustered(rng, 37), rng.random(COUNT)
    picks = diversify(embeddings, relevance, 18, method, strength, window=window)
    assert_greedy(method, problem_of(embeddings, relevance, strength), picks, window)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rank", [0, 7, 40, COUNT - 1])
def test_an_unusable_vector_borrows_however_late_it_is_met(method, rank):
    rng = np.random.default_rng(rank)
    embeddings, relevance = clustered(rng, 20), rng.random(COUNT)
    embeddings[np.argsort(-relevance)[rank], 3] = np.nan
    picks = diversify(embeddings, relevance, 14, method, 0.3)
    assert_greedy(method, problem_of(embeddings, relevance, 0.3), picks)


@pytest.mark.parametrize("method", METHODS)
def test_of_equal_vectors_in_different_batches_the_first_is_picked(method):
    embeddings = np.tile(clustered(np.random.default_rng(3), 21)[:53], (11, 1))
    assert diversify(embeddings, np.ones(len(embeddings)), 9, method, 0.5).max() < 53


@numba.njit
def least_products(vectors, target):
    rough = rounded.new_rounded(vectors.dimensions, len(vectors.scales))
    rounded.aim(rough, target)
    rounded.multiply(rough, vectors, rough.everyone)
    return np.array([rounded.least_product(rough, index, index) for index in rough.everyone])


@pytest.mark.parametrize("dimensions", [1, 5, 64, 333, 4096])
def test_rounded_vectors_bound_their_products_closely(dimensions):
    rng = np.random.default_rng(dimensions)
    target = rng.choice([-3, 3], dimensions).astype(np.float32)
    # Each dimension of the third rounds the wrong way, and the fourth has the largest sum there can be.
    worst = np.append(127, np.sign(target[1:]) * 0.501)
    rows = [*rng.normal(size=(2, dimensions)), worst, target, *rng.standard_cauchy((50, dimensions))]
    matrix = np.array(rows, np.float32) * np.float32(10) ** rng.integers(-20, 20, (len(rows), 1), np.int8)
    scales = 1 / np.linalg.norm(matrix.astype(float), axis=1)
    least = least_products(
        Vectors(matrix.ravel(), np.arange(len(rows)) * dimensions, scales, dimensions), target
    )
    shortfall = (matrix.astype(float) @ target * scales - least) / np.linalg.norm(target)
    assert shortfall.min() >= 0 and shortfall[:2].max() < 0.03
