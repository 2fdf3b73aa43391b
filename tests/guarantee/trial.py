"""Serves cases and judges the slates. `python -m tests.guarantee.trial 5000` prints the figures."""

import statistics
import sys
import time
from collections import Counter
from contextlib import suppress

from feedrank import Reranker
from tests.guarantee import meaning, solver
from tests.guarantee.cases import make_case


def serve(case, **blocks):
    """(the slate as candidate indices, the answer, CPU seconds)"""
    reranker = Reranker(case.file(**blocks))
    request = {"request_id": "r", "candidates": case.candidates, "record": False}
    reranker.rerank(request | {"candidates": []})  # compiles the plan
    started = time.process_time()
    answer = reranker.rerank(request)
    return [item["source_rank"] - 1 for item in answer["items"]], answer, time.process_time() - started


def judge(seeds, optimise_every=10):
    """(counts of each outcome, CPU seconds of each case, shares of the best total score)"""
    counts, seconds, shares = Counter(), [], []
    for seed in seeds:
        case = make_case(seed)
        slate, answer, spent = serve(case)
        seconds.append(spent)
        missed, named = meaning.unmet_rules(case, slate), [entry["rule"] for entry in answer["unmet"]]
        counts["hard rule broken"] += meaning.breaks_a_hard_rule(case, slate)
        counts["unmet is wrong"] += sorted(missed) != sorted(name for name in named if name != "size")
        counts["budget ended"] += any("budget" in entry["reason"] for entry in answer["unmet"])
        if len(slate) == case.size and not missed:
            counts["found"] += 1
            if seed % optimise_every == 0 and not meaning.buried(case):
                with suppress(solver.Undecided):
                    total = sum(case.candidates[index]["score"] for index in slate)
                    shares.append(total / solver.best_total_score(case))
            continue
        try:
            counts["missed" if solver.full_slate_exists(case) else "none exists"] += 1
            counts["priority not followed"] += not solver.follows_priority(case, slate)
        except solver.Undecided:
            counts["solver undecided"] += 1
    return counts, seconds, shares


if __name__ == "__main__":
    judge(range(-20, 0))  # loads the kernels
    counts, seconds, shares = judge(range(int(sys.argv[1])))
    for outcome, count in sorted(counts.items()):
        print(f"{outcome}: {count}")
    cuts = statistics.quantiles(seconds, n=100)
    print(f"CPU ms: median {cuts[49] * 1e3:.2f}, p99 {cuts[98] * 1e3:.1f}, most {max(seconds) * 1e3:.1f}")
    print(f"share of the best total score ({len(shares)} cases): mean {statistics.mean(shares):.4f}", end="")
    print(f", least {min(shares):.4f}")
