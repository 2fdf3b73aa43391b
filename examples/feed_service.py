"""A small feed service in front of a worker: rank, rerank within 50 ms, and report what the user saw.

    make services                                       # this and the next two each keep a terminal
    feedrank worker --create-topics
    python examples/feed_service.py
    curl 'localhost:8000/feed?user=ann&session=1'       # again for the next page
    curl localhost:8000/events -d '{"type": "mute", "user_id": "ann", "creator": "creator-0"}'

It reaches Kafka by FEEDRANK_BROKERS and the other variables of docs/client.md. A real one would know its
users from their login.
"""

import argparse
import logging
import uuid
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web

from feedrank.client import Client, NoAnswer, Refused

CLIENT = web.AppKey("client", Client)
TIMEOUT = web.AppKey("timeout", float)

STORIES = [
    {
        "id": f"story-{n}",
        "title": f"Story {n}",
        "creator": f"creator-{n // 5}",
        "embedding": [1, n % 7, n % 3],
    }
    for n in range(60)
]


def rank(user: str) -> list[dict[str, Any]]:
    """Your ranker goes here. This one gives a creator five stories in a row, which the rules will not."""
    return [
        {"id": story["id"], "score": 1 / (1 + place), "payload": {"title": story["title"]}}
        for place, story in enumerate(STORIES)
    ]


async def feed(request: web.Request) -> web.Response:
    if not (user := request.query.get("user")):
        raise web.HTTPBadRequest(text="say whose feed: /feed?user=ann\n")
    question = {
        "request_id": uuid.uuid4().hex,
        "user_id": user,
        "session_id": request.query.get("session"),
        "candidates": rank(user),
    }
    slate = await request.app[CLIENT].rerank(question, timeout=request.app[TIMEOUT])
    stories = [{"id": item["id"], **item["payload"]} for item in slate["items"]]
    return web.json_response({"stories": stories, "fallback": slate.get("fallback", False)})


async def event(request: web.Request) -> web.Response:
    """The app reports impressions here too. With their `session_id`, a fallback page is not repeated."""
    try:
        await request.app[CLIENT].send_events([await request.json()])
    except (Refused, ValueError, TypeError) as error:
        raise web.HTTPBadRequest(text=f"{error}\n") from None
    except NoAnswer:
        raise web.HTTPServiceUnavailable(text="send it again later\n") from None
    return web.Response(status=204)


async def connected(app: web.Application) -> AsyncIterator[None]:
    async with Client() as app[CLIENT]:
        if app[CLIENT].is_connected:
            await app[CLIENT].send_items(STORIES)
        yield


def application(timeout: float) -> web.Application:
    app = web.Application()
    app[TIMEOUT] = timeout
    app.cleanup_ctx.append(connected)
    app.add_routes([web.get("/feed", feed), web.post("/events", event)])
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A small feed service in front of a feedrank worker.")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--timeout", type=float, default=0.05, help="seconds to wait for a slate")
    options = parser.parse_args()
    logging.basicConfig()
    web.run_app(application(options.timeout), host="127.0.0.1", port=options.port)
