"""Judges a run from what is in Kafka and Redis: `python -m tests.chaos.verifier BROKERS REDIS_URL`."""

import sys
from collections import defaultdict
from contextlib import suppress

import msgpack
import redis

from tests.chaos import audit, goals
from tests.chaos.evidence import gather


def violations(evidence, store):
    """For each promise, what broke it."""
    first, last, differing, barred = {}, {}, [], _barred(evidence)
    for value in evidence.answers:
        request_id = msgpack.unpackb(value)["request_id"]
        last[request_id] = value
        if first.setdefault(request_id, value) != value and not _is_repeat(value, first[request_id], barred):
            differing.append(request_id)
    answers = {request_id: msgpack.unpackb(value) for request_id, value in first.items()}
    slates = {request_id: answer for request_id, answer in answers.items() if "error" not in answer}
    asked, refusable = (
        {each["request_id"] for each in evidence.requests},
        _readable_ids(evidence.bad.values()),
    )
    return {
        "requests lost": sorted(asked - slates.keys()),
        "refusals lost": sorted(refusable - (answers.keys() - slates.keys())),
        "answers nobody asked for": sorted(answers.keys() - asked - refusable),
        "duplicates that differ": differing,
        "pages that repeat or skip": list(_wrong_pages(evidence.requests, slates)),
        "mutes or takedowns lost": list(_wrong_closings(evidence, last, barred)),
        "dead letters lost or wrong": _wrong_dead_letters(evidence),
        "users miscounted": list(audit.miscounted_users(evidence, slates, store)),
        "items miscounted": list(audit.miscounted_items(evidence, store)),
        "item updates lost": list(audit.items_with_lost_updates(evidence, store)),
        "goals or budgets broken": goals.broken_promises(evidence.requests, slates, store),
    }


def _barred(evidence):
    """By user, the ids that are withdrawn or muted by the end. A mutable item has its creator's name."""
    withdrawn = {update["id"] for update in evidence.items if "deleted" in update}
    barred = defaultdict(withdrawn.copy)
    for event in evidence.events:
        if event["type"] == "mute":
            barred[event["user_id"]].add(event["creator"])
    return barred


def _is_repeat(value, first_value, barred):
    """It may lack items that are barred, and must be the same in all else."""
    repeat, first = msgpack.unpackb(value), msgpack.unpackb(first_value)
    may_lack = barred[first.get("user_id")] - set(_ids(repeat))
    return repeat == first | {"items": [item for item in first["items"] if item["id"] not in may_lack]}


def _readable_ids(values):
    ids = set()
    for value in values:
        with suppress(ValueError, KeyError, TypeError):
            ids.add(msgpack.unpackb(value)["request_id"])
    return ids


def _wrong_pages(requests, slates):
    """A session's pages are its candidates in order, in pieces of the size that their rules version has."""
    shown, sizes = defaultdict(int), {}
    for request in requests:
        if "session_id" in request and (slate := slates.get(request["request_id"])):
            size, start = (
                sizes.setdefault(slate["rules_version"], len(slate["items"])),
                shown[request["session_id"]],
            )
            shown[request["session_id"]] += size
            if not size or _ids(slate) != request["candidates"][start : start + size]:
                yield request["request_id"]


def _wrong_closings(evidence, last_answers, barred):
    for request in evidence.requests:
        if not request.keys() & {"session_id", "surface"} and (
            value := last_answers.get(request["request_id"])
        ):
            allowed = set(request["candidates"]) - barred[request.get("user_id")]
            if set(_ids(msgpack.unpackb(value))) != allowed:
                yield request["request_id"]


def _wrong_dead_letters(evidence):
    wrong = set(evidence.bad) ^ {origin for origin, _, _ in evidence.dead_letters}
    for origin, value, was_cut in evidence.dead_letters:
        sent = evidence.bad.get(origin, b"")
        if value != (sent[: len(value)] if was_cut else sent):
            wrong.add(origin)
    return sorted(wrong)


def _ids(slate):
    return [item["id"] for item in slate["items"]]


def main(brokers, redis_url):
    evidence = gather(brokers)
    found = violations(evidence, redis.Redis.from_url(redis_url))
    answers = list(map(msgpack.unpackb, evidence.answers))
    figures = {
        "requests": len(evidence.requests),
        "events": len(evidence.events),
        "item updates": len(evidence.items),
        "bad messages": len(evidence.bad),
        "duplicate answers": len(answers) - len({answer["request_id"] for answer in answers}),
        "rules versions": len({answer["rules_version"] for answer in answers if "error" not in answer}),
    }
    figures |= goals.figures(
        evidence.requests, {each["request_id"]: each for each in answers if "error" not in each}
    )
    for name, figure in figures.items():
        print(f"{name}: {figure:,}")
    for name, culprits in found.items():
        print(f"{name}: {len(culprits):,}", *culprits[:5])
    return int(any(found.values()) or not evidence.requests)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
