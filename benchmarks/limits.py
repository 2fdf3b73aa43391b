"""Under a memory cap, the time to refuse input past each limit, and to serve input just within it.

Each case has a process of its own, so that its peak is its own. Needs Linux.
"""

import re
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.features import quota, rules
from benchmarks.report import print_heading, print_table
from feedrank.messages import BadInput, decode_request, pack
from feedrank.rules import RulesError, parse_rules, rules_from_mapping
from feedrank.service import Service
from feedrank.state.memory import MemoryStore

CAP_MB = 1000


class Case(NamedTuple):
    make: Callable[[], bytes | str]  # a request, or the text of a rules file
    rules: dict = {}  # noqa: RUF012 (never changed)
    is_refused: bool = True


def request(count: int, fields: Callable[[int], dict] = lambda n: {}, **more: object) -> bytes:
    candidates = [{"id": n, "score": 1 / (1 + n), **fields(n)} for n in range(count)]
    return pack({"request_id": "r", "candidates": candidates, **more})


def embedded(dimensions: int) -> Callable[[int], dict]:
    random = np.random.default_rng(0)
    return lambda n: {"embedding": random.standard_normal(dimensions, np.float32).tobytes()}


def own_topics(each: int) -> Callable[[int], dict]:
    return lambda n: {"topics": list(range(n * each, (n + 1) * each))}


def alias_bomb() -> str:
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    return f"version: 1\na0: &a0 [x]\n{levels}"


START = b"\x82\xaarequest_id\xa1r\xaacandidates"
FACILITY = {"diversity": "facility"}
CASES = {
    "a message of 100 MB": Case(lambda: request(1, lambda n: {"payload": bytes(10**8)})),
    "8 million empty candidates": Case(
        lambda: START + b"\xdd" + (8 * 10**6).to_bytes(4) + b"\x80" * 8 * 10**6
    ),
    "2.5 million, in JSON": Case(lambda: b'{"request_id":"r","candidates":[' + b"{}," * 2_500_000 + b"{}]}"),
    "a list that claims 4 billion": Case(lambda: START + b"\xdd\xff\xff\xff\xff"),
    "nesting a million deep": Case(lambda: START + b"\x91" * 10**6 + b"\x80"),
    "size a billion": Case(lambda: request(500, size=10**9)),
    "an embedding of 2 million dimensions": Case(
        lambda: request(1, embedded(2 * 10**6)), {"diversity": "mmr"}
    ),
    "facility on 10,000 of 192 dimensions": Case(lambda: request(10_000, embedded(192)), FACILITY),
    "TF-IDF over a million topics": Case(
        lambda: request(10_000, own_topics(100)), {"diversity": {"similarity": "topics"}}
    ),
    "six caps on a million topics": Case(
        lambda: request(10_000, own_topics(100)), rules(*(quota(per="topics", max=n + 1) for n in range(6)))
    ),
    "a rules file of 100 MB": Case(lambda: "version: 1\nrules:\n" + "  - {name: a}\n" * 7_000_000),
    "rules whose aliases expand to terabytes": Case(alias_bomb),
    "10,000 candidates of 192 dimensions, size 500, dpp": Case(
        lambda: request(10_000, embedded(192), size=500), {"diversity": "dpp"}, False
    ),
    "the same, explained": Case(
        lambda: request(10_000, embedded(192), size=500, explain=True), {"diversity": "dpp"}, False
    ),
    "facility on 10,000 of 64 dimensions": Case(lambda: request(10_000, embedded(64)), FACILITY, False),
    "a cap on a million topics": Case(
        lambda: request(10_000, own_topics(100)), rules(quota(per="topics", max=1)), False
    ),
}


def status_mb(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def outcome_of(service: Service, given: bytes | str) -> object:
    try:
        if isinstance(given, str):
            return parse_rules(given)
        return service.rerank([decode_request(given, "json" if given[:1] == b"{" else "msgpack", 0)])[0]
    except (BadInput, RulesError) as refusal:
        return refusal


def row(name: str) -> list[str]:
    case = CASES[name]
    service, given = Service(MemoryStore(), rules_from_mapping({"version": 1} | case.rules)), case.make()
    service.warm_up()
    resource.setrlimit(
        resource.RLIMIT_AS, (int((status_mb("VmSize") + CAP_MB) * 1e6), resource.RLIM_INFINITY)
    )
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, started = status_mb("VmRSS"), time.perf_counter()
    outcome = outcome_of(service, given)
    milliseconds, grown = (time.perf_counter() - started) * 1e3, status_mb("VmHWM") - before
    is_refused = isinstance(outcome, Exception)
    if is_refused != case.is_refused or getattr(outcome, "cause", "") == "internal":
        raise RuntimeError(f"{name}: {outcome!s:.200}")
    return [name, f"{milliseconds:,.1f}", f"{grown:,.0f}", f"{outcome!s:.60}" if is_refused else "served"]


def main() -> None:
    print_heading(f"At the limits, with {CAP_MB:,} MB of address space to spare")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(["input", "ms", "MB more", "answer"], list(pool.map(row, CASES)))


if __name__ == "__main__":
    main()
