"""Intents from queries: held-out log loss against the topic prior, and the time that a query takes.

python -m benchmarks.intents [FOLDER]. travel-feed has no searches, so its titles stand in for queries.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.report import print_heading, print_table
from feedrank.intents.clicks import Clicks, TopicNames
from feedrank.intents.evaluation import KnownItems, Scores, evaluate
from feedrank.intents.storage import load_with_items, save_model
from feedrank.intents.text import normalised
from feedrank.intents.training import train
from feedrank.intents.watching import WatchedModel
from feedrank.ops.progress import silently
from tests.workload import DIRECTORY, read

TARGET_MICROSECONDS = 100
type Query = Callable[[str, random.Random], str]


def whole(title: str, _: random.Random) -> str:
    return title


def misspelt(title: str, draw: random.Random) -> str:
    """Its longest word loses a letter, or has two swapped."""
    word = max(title.split(), key=len)
    at = draw.randrange(max(1, len(word) - 1))
    return title.replace(
        word, word[:at] + word[at + 1 : at + 2] + draw.choice(("", word[at])) + word[at + 2 :]
    )


def two_words(title: str, draw: random.Random) -> str:
    """Neighbours, of those with four letters or more. They often miss the topic, as short queries do."""
    words = [word for word in normalised(title).split() if len(word) > 3] or [title]
    at = draw.randrange(max(1, len(words) - 1))
    return " ".join(words[at : at + 2])


def clicks_of(items: list[dict], query: Query) -> Clicks:
    draw = random.Random(0)
    return Clicks(Counter((normalised(query(item["title"], draw)), item["id"]) for item in items))


def row(name: str, scores: Scores) -> list[str]:
    losses = (f"{loss:.3f}" for loss in (scores.log_loss, scores.prior_log_loss))
    return [
        name,
        f"{scores.clicks:,}",
        *losses,
        f"{scores.top_topic_expected:.1%}",
        f"{scores.top_topic_clicked:.1%}",
    ]


def microseconds(model: WatchedModel, queries: list[str]) -> list[str]:
    times = []
    for query in queries:
        started = time.perf_counter()
        model(query)
        times.append(time.perf_counter() - started)
    return [f"{each * 1e6:.0f}" for each in np.quantile(times, (0.5, 0.99))]


def main(folder: Path, path: Path) -> None:
    items = sorted(
        (i for i in read(folder / "items.jsonl.gz") if i.get("topics")), key=lambda i: i["published_at"]
    )
    names, cut = TopicNames(), len(items) * 4 // 5
    topics, rows, costs = {item["id"]: names.shares(item["topics"]) for item in items}, [], []
    for query, label in ((whole, "titles"), (two_words, "two words")):
        started = time.process_time()
        save_model(*train(clicks_of(items[:cut], query), topics, silently), path)
        trained = time.process_time()
        watched = WatchedModel(path)
        sizes = [
            f"{trained - started:.0f}",
            f"{path.stat().st_size / 1e6:.0f}",
            f"{(time.process_time() - trained) * 1e3:.0f}",
        ]
        model, stored = load_with_items(path)
        known = KnownItems(model, stored, {})
        held_out = [item for item in items[cut:] if known.has_topics(item["id"])]
        scores = evaluate(model, clicks_of(held_out, query), known, silently)
        if query is whole:
            typos = evaluate(model, clicks_of(held_out, misspelt), known, silently)
            rows += [row(label, scores["all"]), row(f"{label}, with a typo", typos["all"])]
        else:
            rows += [row(f"{label}, {group}", each) for group, each in scores.items()]
        asked = [query(item["title"], random.Random(0)) for item in held_out]
        long = microseconds(watched, [f"{text} " * 1000 for text in asked[:500]])[0]
        costs.append([label, *microseconds(watched, asked), long, *sizes])
    print_heading(
        f"Intents: {len(model.topics)} topics, trained on the earliest {cut:,} of {len(items):,} titles"
    )
    print_table(["queries", "clicks", "log loss", "the prior's", "top topic, expected", "clicked"], rows)
    print(f"A query should take under {TARGET_MICROSECONDS} µs.")
    print_table(
        ["queries", "median µs", "p99 µs", "µs if very long", "training, s", "MB", "loading, ms"], costs
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=DIRECTORY, help="holds travel-feed's items")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().folder, Path(scratch) / "model")
