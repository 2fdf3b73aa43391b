"""The packaged sample, with two stand-in workers in this process."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import cycle

from feedrank import sample
from feedrank.console.sources.environment import Environment, Files
from feedrank.formats.files import OnRefusal
from feedrank.formats.mapping import NO_MAPPING, mapping_of_files
from feedrank.ops.loading import load_items
from feedrank.ops.progress import Progress, silently
from feedrank.ops.releases.following import RulesFollower
from feedrank.ops.releases.publishing import Draft
from feedrank.rules.loader import read_text
from feedrank.service import Service

_WORKERS = ("demo-worker-1", "demo-worker-2")
_SECONDS_BETWEEN_REQUESTS = 0.5


@contextmanager
def demo_environment(on_refusal: OnRefusal, progress: Progress) -> Iterator[Environment]:
    files = Files(None, sample.REQUESTS, sample.ITEMS, sample.EVENTS)
    mapping_of_files.set(NO_MAPPING)  # FEEDRANK_MAPPING describes the user's own files
    environment = Environment("Demo", files, None, on_refusal, progress, is_demo=True)
    environment.fleet().publish(Draft.of(read_text(sample.RULES)), "demo", "The sample's rules")
    services, stop = [], threading.Event()
    with ExitStack() as stack:
        for name in _WORKERS:
            follower = RulesFollower(environment.store, None, name=name)
            services.append(service := Service(environment.store, follower.first_rules()))
            service.warm_up()
            stack.enter_context(follower.following(service))
        load_items(services[0], sample.ITEMS, on_refusal, silently)
        threading.Thread(target=_serve, args=(environment, services, stop), name="demo", daemon=True).start()
        stack.callback(stop.set)
        yield environment


def _serve(environment: Environment, services: list[Service], stop: threading.Event) -> None:
    """Goals are counted as slates are served, so while the rules have one the sample plays in a loop."""
    requests = cycle(environment.traffic.requests().values())
    for service in cycle(services):
        if stop.wait(_SECONDS_BETWEEN_REQUESTS):
            return
        if any(rule.type == "pace" for rule in service.rules.all_rules()):
            now = time.time()
            request = replace(next(requests), user_id=None, session_id=None, owner=None, visitor=None)
            service.rerank([replace(request, request_id=str(now), now=now, history_time=now)])
            service.tend_goals(0)
