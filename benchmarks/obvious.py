"""The obvious build: what a capable team would write in an afternoon. It is the baseline, so keep it fair.

A plain Faust agent, msgpack and pydantic, one Redis read and one write, an in-process catalogue,
pyversity's MMR, then a cap loop. It applies the rules of benchmarks/rules.yaml.

    python -m benchmarks.obvious BROKERS REDIS_URL TOPIC_PREFIX ITEMS EVENTS DATA_FOLDER
"""

import sys
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

import aiokafka.util
import faust
import msgpack
import numpy as np
import pyversity
import redis
import redis.asyncio
from pydantic import BaseModel

from tests.workload import read

# Faust's driver imports this name, which aiokafka 0.15 removed. It calls it only for a fixed API version.
aiokafka.util.parse_kafka_version = None

SIZE = 10
STRENGTH = 0.3
CREATOR_CAP = 2
SEEN_PENALTY = 0.8
SEEN_HALF_LIFE = 7 * 86400
# A short history, which spares this build any cost for the 10,000 items that feedrank keeps.
SEEN_KEPT = 220
HISTORY_SECONDS = 90 * 86400
SESSION_SECONDS = 86400
# MMR picks spares, for the cap loop to use when it skips an item.
MMR_PICKS = 2 * SIZE


class Candidate(BaseModel):
    id: str
    score: float


class Request(BaseModel):
    request_id: str
    user_id: str
    session_id: str
    time: datetime
    candidates: list[Candidate]


class Catalogue:
    def __init__(self, path: Path) -> None:
        items = read(path)
        self.rows = {item["id"]: row for row, item in enumerate(items)}
        self.creators = {item["id"]: item.get("creator") for item in items}
        self.embeddings = np.array([item["embedding"] for item in items], dtype=np.float32)


def rerank(
    request: Request, catalogue: Catalogue, seen: dict[str, float], shown: set[str]
) -> list[Candidate]:
    candidates = [candidate for candidate in request.candidates if candidate.id not in shown]
    relevance = np.array([candidate.score for candidate in candidates])
    relevance /= relevance.max()
    now = request.time.timestamp()
    for index, candidate in enumerate(candidates):
        if candidate.id in seen:
            relevance[index] *= 1 - SEEN_PENALTY * 2 ** (-max(0, now - seen[candidate.id]) / SEEN_HALF_LIFE)
    embeddings = catalogue.embeddings[[catalogue.rows[candidate.id] for candidate in candidates]]
    picks = pyversity.diversify(embeddings, relevance, MMR_PICKS, strategy="mmr", diversity=STRENGTH)
    return cap_creators([candidates[index] for index in picks.indices], catalogue)


def cap_creators(picks: list[Candidate], catalogue: Catalogue) -> list[Candidate]:
    slate: list[Candidate] = []
    counts: Counter[str] = Counter()
    for candidate in picks:
        creator = catalogue.creators[candidate.id]
        if creator is not None:
            if counts[creator] == CREATOR_CAP:
                continue
            counts[creator] += 1
        slate.append(candidate)
        if len(slate) == SIZE:
            break
    return slate


async def answer(request: Request, catalogue: Catalogue, store: redis.asyncio.Redis) -> bytes:
    session = f"session:{request.user_id}:{request.session_id}"
    reading = store.pipeline(transaction=False).zrange(f"seen:{request.user_id}", 0, -1, withscores=True)
    seen, shown = await reading.smembers(session).execute()
    slate = rerank(request, catalogue, dict(seen), shown)
    writing = store.pipeline(transaction=False).sadd(session, *(candidate.id for candidate in slate))
    await writing.expire(session, SESSION_SECONDS).execute()
    items = [{"id": item.id, "position": place, "score": item.score} for place, item in enumerate(slate, 1)]
    return msgpack.packb({"request_id": request.request_id, "user_id": request.user_id, "items": items})


def load_history(redis_url: str, events: Path) -> None:
    clicks = defaultdict(dict)
    for event in read(events):
        if event["type"] == "click":
            clicks[event["user_id"]][event["item_id"]] = datetime.fromisoformat(event["time"]).timestamp()
    with redis.Redis.from_url(redis_url) as store:
        for user, times in clicks.items():
            store.zadd(f"seen:{user}", times)
            store.zremrangebyrank(f"seen:{user}", 0, -SEEN_KEPT - 1)
            store.zremrangebyscore(f"seen:{user}", 0, max(times.values()) - HISTORY_SECONDS)


def main(brokers: str, redis_url: str, prefix: str, items: str, events: str, folder: str) -> None:
    load_history(redis_url, Path(events))
    catalogue = Catalogue(Path(items))
    store = redis.asyncio.Redis.from_url(redis_url, decode_responses=True)
    app = faust.App(
        prefix, broker=f"kafka://{brokers}", value_serializer="raw", web_enabled=False, datadir=folder
    )
    slates = app.topic(f"{prefix}.slates")

    @app.agent(app.topic(f"{prefix}.candidates"))
    async def serve(stream: faust.Stream) -> None:
        async for key, value in stream.items():
            request = Request.model_validate(msgpack.unpackb(value))
            await slates.send(key=key, value=await answer(request, catalogue, store))

    faust.Worker(app, loglevel="warning", quiet=True).execute_from_commandline()


if __name__ == "__main__":
    main(*sys.argv[1:])
