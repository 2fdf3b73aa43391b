"""A shop's catalogue and click log, in which "apple" means two things."""

import json

from typer.testing import CliRunner

from feedrank.cli import app

WORDS = {
    "technology": ["laptop", "keyboard", "monitor", "phone charger", "c++", "手机"],
    "food": ["banana", "cherry", "tomato", "olive oil", "bread", "面包"],
    "music": ["guitar", "piano", "violin", "drum kit", "c#", "吉他"],
    "garden": ["shovel", "lawn mower", "flower pot", "hose", "fence", "花盆"],
}
ITEMS = [{"id": f"{topic}{n}", "topics": [topic]} for topic in WORDS for n in range(12)]
# The ranker prefers what nobody who searches "apple" wants.
CANDIDATES = [{"id": item["id"], "score": 0.5 + rank / 100} for rank, item in enumerate(ITEMS)]
RULES = {"version": 1, "diversity": {"method": "proportional", "strength": 1}}


def clicks(query, **counts):
    return [
        {"query": query, "item_id": f"{topic}{n % 12}"}
        for topic, count in counts.items()
        for n in range(count)
    ]


CLICKS = clicks("apple", technology=70, food=30) + [
    line for topic, words in WORDS.items() for word in words for line in clicks(word, **{topic: 20})
]


def write_lines(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def run(*arguments, status=0):
    result = CliRunner().invoke(app, ["intents", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def trained(folder, lines=CLICKS, items=ITEMS):
    """The path of the model."""
    log, catalogue = write_lines(folder / "clicks.jsonl", lines), write_lines(folder / "items.jsonl", items)
    run("train", log, "--items", catalogue, "--out", folder / "model")
    return folder / "model"
