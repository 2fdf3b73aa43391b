"""Every method's formula in plain NumPy, with nothing kept from one position to the next."""

from typing import NamedTuple

import numpy as np


class Problem(NamedTuple):
    vectors: np.ndarray  # of length 1, or zero for none
    relevance: np.ndarray
    topics: np.ndarray
    intents: np.ndarray
    strength: float
    mmr: float = 0.0


def problem_of(embeddings, relevance, strength, topics=None, intents=None, mmr=0.0):
    vectors = np.array(embeddings, np.float64)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        vectors = np.where(np.isfinite(lengths) & (lengths > 0), vectors / lengths, 0)
    shares = None if intents is None else np.array(intents) / np.sum(intents)
    return Problem(vectors, np.array(relevance, np.float64), topics, shares, strength, mmr)


def _embedded(p, indices):
    return [index for index in indices if p.vectors[index].any()]


def _closest(p, picks):
    return np.max(p.vectors @ p.vectors[picks].T, axis=1, initial=0)


def _too_close(p, picks):
    closest = _closest(p, picks)
    return np.where(closest > 1 - p.strength, -(1 + closest) / 2, 0)


def _squared_residuals(p, picks):
    basis = p.vectors[_embedded(p, picks)].T
    along = basis @ np.linalg.lstsq(basis, p.vectors.T, rcond=1e-6)[0] if basis.size else 0
    squared = ((p.vectors.T - along) ** 2).sum(axis=0)
    return np.where(squared > 4e-6, squared, 0)


def _mean_distance(p, picks):
    picks = _embedded(p, picks)
    return (1 - p.vectors @ p.vectors[picks].T).mean(axis=1) if picks else np.zeros(len(p.vectors))


def _facility(p, picks):
    improvements = np.maximum(0, p.vectors @ p.vectors.T - _closest(p, picks)).sum(axis=1)
    return np.sqrt(improvements / max(1, p.vectors.any(axis=1).sum()))


def _xquad(p, picks):
    serves = np.minimum(1, p.relevance[:, None] * p.topics)
    return serves @ (p.intents * np.prod(1 - serves[picks], axis=0))


def _seats(topics, intents, picks, taken):
    shares = topics * (intents > 0)
    shares = shares / np.maximum(1e-300, shares.sum(axis=1, keepdims=True))
    claims = shares @ (intents / (2 * shares[picks].sum(axis=0) + 1))
    return claims / (np.delete(claims, taken).max() or np.inf)


def divergence(topics, intents, picks):
    """Steck's KL from the intents to the picks' mix of topics, with his smoothing of 0.01."""
    rows, wanted = topics[picks], intents >= 1e-12
    mix = (rows / np.maximum(1e-300, rows.sum(axis=1, keepdims=True))).sum(axis=0) / max(1, len(picks))
    return np.sum(intents[wanted] * np.log(intents[wanted] / (0.99 * mix + 0.01 * intents)[wanted]))


def _calibration(p, picks):
    after = [divergence(p.topics, p.intents, [*picks, index]) for index in range(len(p.relevance))]
    return divergence(p.topics, p.intents, picks) - np.array(after)


def _coverage(p, picks):
    has, counts = p.topics > 0, (p.topics[picks] > 0).sum(axis=0)
    return (
        (has & (counts == 0)).any(axis=1) + (has / (1 + counts)).sum(axis=1) / np.maximum(1, has.sum(axis=1))
    ) / 2


def _clusters(p, count=5):
    embedded, seeds = _embedded(p, range(len(p.vectors))), []
    while len(seeds) < count and embedded:
        nearness = np.max(p.vectors @ p.vectors[seeds].T, axis=1, initial=-1)
        seed = min(embedded, key=lambda index: (nearness[index], -p.relevance[index]))
        if nearness[seed] > 1 - 1e-6:
            break
        seeds.append(seed)
    centres, members = p.vectors[seeds], np.zeros((len(p.vectors), len(seeds)))
    for _ in range(5 if seeds else 0):
        directions = centres / np.maximum(1e-300, np.linalg.norm(centres, axis=1, keepdims=True))
        members = (
            np.eye(len(seeds))[(p.vectors @ directions.T).argmax(axis=1)] * p.vectors.any(axis=1)[:, None]
        )
        centres = members.T @ p.vectors
    return members, p.relevance @ members


def _terms(method, p, picks, taken):
    """(the part of the gain that a candidate owns, the part that comes from vectors)"""
    s, r, nothing = p.strength, p.relevance, np.zeros(len(p.relevance))
    if method == "dpp":
        squared = _squared_residuals(p, picks)
        return (1 - s) * np.log(r**2), np.where(squared > 0, s * np.log(np.maximum(squared, 1e-300)), -1e5)
    from_topics = {
        "xquad": lambda: _xquad(p, picks),
        "proportional": lambda: _seats(p.topics, p.intents, picks, taken),
        "calibrated": lambda: _calibration(p, picks),
        "coverage": lambda: _coverage(p, picks),
    }
    if method in from_topics:
        return (1 - s) * r + s * from_topics[method](), -p.mmr * _closest(p, picks)
    from_vectors = {
        "mmr": lambda: -_closest(p, picks),
        "msd": lambda: _mean_distance(p, picks),
        "ssd": lambda: np.sqrt(_squared_residuals(p, picks)),
        "facility": lambda: _facility(p, picks),
        "clusters": lambda: _seats(*_clusters(p), picks, taken),
        "threshold": lambda: _too_close(p, picks),
    }
    return (r, nothing) if method == "none" else ((1 - s) * r, s * from_vectors[method]())


def gains(method, p, taken, window=None):
    """Every candidate's gain after the picks `taken`."""
    own, spread = _terms(method, p, taken[1 - window :] if window else taken, taken)
    donors = [index for index in _embedded(p, range(len(own))) if index not in taken]
    result = np.full(len(own), -np.inf)
    for index in (index for index in range(len(own)) if index not in taken):
        nearest = min(donors, key=lambda other: abs(p.relevance[other] - p.relevance[index]), default=None)
        is_own = index in donors
        result[index] = own[index] + (spread[index] if is_own else 0 if nearest is None else spread[nearest])
    return result


def assert_greedy(method, p, picks, window=None, allowed=lambda taken: slice(None)):
    """Each pick has the best gain of those allowed, up to rounding."""
    for position, pick in enumerate(picks):
        taken = list(picks[:position])
        found = gains(method, p, taken, window)
        assert found[pick] >= found[allowed(taken)].max() - 2e-6, f"position {position + 1}"
