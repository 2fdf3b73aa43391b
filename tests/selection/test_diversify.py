import numpy as np
import pytest

from feedrank import diversify
from feedrank.selection.methods import METHODS

RNG = np.random.default_rng(1)
EMBEDDINGS, RELEVANCE = RNG.normal(size=(30, 8)).astype(np.float32), RNG.random(30)
TOPICS = (RNG.random((30, 4)) < 0.4) * 1.0


@pytest.mark.parametrize("method", METHODS)
def test_the_callers_arrays_are_not_changed(method):
    embeddings, relevance, topics = EMBEDDINGS.copy(), RELEVANCE.copy(), TOPICS.copy()
    diversify(embeddings, relevance, 10, method, 0.6, topics=topics)
    assert (embeddings == EMBEDDINGS).all() and (relevance == RELEVANCE).all() and (topics == TOPICS).all()
    assert embeddings.flags.writeable


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form", [np.ndarray.tolist, np.asfortranarray, read_only, lambda array: np.repeat(array, 2, axis=0)[::2]]
)
def test_any_form_of_array_gives_the_same_picks(form):
    assert list(diversify(form(EMBEDDINGS), form(RELEVANCE), 10)) == list(
        diversify(EMBEDDINGS, RELEVANCE, 10)
    )


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_length_of_vectors_does_not_matter(scale):
    assert list(diversify(EMBEDDINGS * scale, RELEVANCE, 10)) == list(diversify(EMBEDDINGS, RELEVANCE, 10))


def test_few_or_no_candidates_give_a_short_answer():
    assert sorted(diversify(EMBEDDINGS[:3], RELEVANCE[:3], 10**12)) == [0, 1, 2]
    assert len(diversify([], [], 5)) == len(diversify(EMBEDDINGS, RELEVANCE, 0)) == 0
    assert len(diversify(EMBEDDINGS[:2], [np.nan, np.inf], 2)) == 0


def test_relevance_that_is_not_finite_is_never_picked():
    assert list(diversify(np.eye(4, dtype=np.float32), [np.nan, 0.2, np.inf, 0.7], 4)) == [3, 1]


def test_negative_relevance_is_taken_as_given_but_dpp_refuses_it():
    assert list(diversify(np.eye(3, dtype=np.float32), [-3, -1, -2], 3)) == [1, 2, 0]
    with pytest.raises(ValueError, match="dpp needs relevance of 0 or more"):
        diversify(np.eye(3, dtype=np.float32), [-3, 1, 2], 3, "dpp")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"method": "mrr"}, "unknown method 'mrr'"),
        ({"strength": 1.5}, "strength must be from 0 to 1"),
        ({"strength": np.nan}, "strength must be from 0 to 1"),
        ({"k": -1}, "k must be 0 or more"),
        ({"window": 1}, "window must be 2 or more"),
        ({"relevance": RELEVANCE[:5]}, "a row of embeddings for each relevance"),
        ({"method": "xquad"}, "needs `topics`"),
        ({"method": "xquad", "topics": TOPICS, "intents": [1]}, "`intents` needs a weight"),
    ],
)
def test_wrong_arguments_are_named(changes, cause):
    with pytest.raises(ValueError, match=cause):
        diversify(**{"embeddings": EMBEDDINGS, "relevance": RELEVANCE, "k": 5} | changes)


@pytest.mark.parametrize("window", [11, 10**30])
def test_a_window_longer_than_the_slate_is_no_window(window):
    assert list(diversify(EMBEDDINGS, RELEVANCE, 10, window=window)) == list(
        diversify(EMBEDDINGS, RELEVANCE, 10)
    )


def test_a_wrong_or_empty_call_does_not_wait_for_the_compiler(monkeypatch):
    monkeypatch.setattr("feedrank.selection.diversify._picker", None)
    assert len(diversify([], [], 5)) == len(diversify(EMBEDDINGS, RELEVANCE, 0)) == 0
    with pytest.raises(ValueError, match="a row of embeddings for each relevance"):
        diversify(EMBEDDINGS, RELEVANCE[:5], 5)
