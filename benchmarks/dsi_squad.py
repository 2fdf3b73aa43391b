"""SQuAD as a retrieval task: find the paragraph that a question was written about."""

import argparse
import hashlib
import json
import random
from collections import Counter
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from safetensors.torch import load_file, save_file
from torch import Tensor

from feedrank.cli.views.progress import show_progress
from feedrank.dsi.data import Document, Pair
from feedrank.dsi.encoder import device_named, pretrained_encoder
from feedrank.dsi.settings import DEFAULT_ENCODER
from feedrank.lab.report.tables import figure

SEEDS = (0, 1, 2)


class Squad(NamedTuple):
    paragraphs: list[str]
    articles: list[str]  # each paragraph's
    questions: list[Pair]

    def documents(self) -> list[Document]:
        return [Document(row, text, {}) for row, text in enumerate(self.paragraphs)]


def read_squad(folder: Path) -> Squad:
    squad = Squad([], [], [])
    for file in sorted(folder.glob("*.json")):
        for article in json.loads(file.read_bytes())["data"]:
            for paragraph in article["paragraphs"]:
                squad.questions.extend(Pair(qa["question"], len(squad.paragraphs)) for qa in paragraph["qas"])
                squad.paragraphs.append(paragraph["context"])
                squad.articles.append(article["title"])
    return squad


def hold_out(questions: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    """(the rest, one question for each paragraph). A question that is asked twice is never held out."""
    asked = Counter(question.query.strip().lower() for question in questions)
    single = [question for question in questions if asked[question.query.strip().lower()] == 1]
    random.Random(0).shuffle(single)
    held = set({question.row: question for question in single}.values())
    return [question for question in questions if question not in held], sorted(held, key=lambda q: q.row)


def pairs_within(documents: list[Document], pairs: list[Pair]) -> list[Pair]:
    """The pairs of some of the paragraphs, with rows counted within those."""
    rows = {document.id: row for row, document in enumerate(documents)}
    return [Pair(query, rows[row]) for query, row in pairs if row in rows]


class Vectors:
    """Stands in for the frozen encoder: every text is encoded once, and kept in a folder."""

    def __init__(self, squad: Squad, cache: Path) -> None:
        texts = sorted({*squad.paragraphs, *(question.query for question in squad.questions)})
        file = cache / f"{hashlib.sha256(json.dumps([DEFAULT_ENCODER, texts]).encode()).hexdigest()[:16]}"
        if not file.exists():
            vectors = pretrained_encoder(DEFAULT_ENCODER, device_named("cpu")).encode(texts, show_progress)
            cache.mkdir(parents=True, exist_ok=True)
            save_file({"vectors": vectors}, file)
        self._vectors = load_file(file)["vectors"]
        self._places = {text: place for place, text in enumerate(texts)}

    def encode(self, texts: list[str], _progress: object = None) -> Tensor:
        return self._vectors[[self._places[text] for text in texts]]


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=_squad_folder, help="holds SQuAD 1.1's dev set, as .json files")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "feedrank" / "dsi")
    return parser


def _squad_folder(name: str) -> Path:
    if not any(Path(name).glob("*.json")):
        raise argparse.ArgumentTypeError(f"{name} is not a folder with a .json file")
    return Path(name)


def spread(values: list[float]) -> str:
    """The mean and the standard deviation."""
    if len(values) < 2:
        return figure(values[0] if values else None)
    return f"{fmean(values):.4f} ± {stdev(values):.4f}"
