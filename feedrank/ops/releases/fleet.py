"""The workers of one namespace, and the release that is proposed for them."""

from typing import NamedTuple

from feedrank.formats.files import OnRefusal
from feedrank.ops.progress import Progress
from feedrank.ops.releases.lineage import Doubt, doubt_about
from feedrank.ops.releases.publishing import Draft, Publisher
from feedrank.ops.review.guards import Verdict, judge
from feedrank.ops.review.review import Data
from feedrank.state.format_version import FormatCheck, format_key
from feedrank.state.keys import Keys
from feedrank.state.releases import Release, Releases
from feedrank.state.store import Store
from feedrank.state.worker_registry import WorkerRegistry


class Clearance(NamedTuple):
    verdict: Verdict
    stale: Doubt | None  # a copy from before someone's change would silently undo it, so no yes will do


def unused(store: Store, namespace: str) -> str | None:
    """In words, if it is. A typo in the namespace or the address would publish to nobody."""
    is_used = store.read([format_key(namespace)]) != [None]
    return None if is_used else f"nothing has ever used the namespace {namespace} in this Redis"


class Fleet:
    """Like its publisher, it replaces the release that was live when it was made, or none."""

    def __init__(self, store: Store, namespace: str, releases: Releases | None = None) -> None:
        self.store, self.namespace, self.keys = store, namespace, Keys(namespace)
        self.publisher = Publisher(releases or Releases(store, self.keys))
        self.registry = WorkerRegistry(store, self.keys)

    def already_serves(self, draft: Draft) -> bool:
        """A rollback is published even so, since the next one counts back from it."""
        return self.publisher.is_live(draft) and not draft.restores

    def clear(
        self,
        draft: Draft,
        author: str,
        data: Data,
        on_refusal: OnRefusal,
        progress: Progress,
        knows_live: bool,
    ) -> Clearance:
        """Every guard. `knows_live` is whether the author has said which release it replaces."""
        verdict, stale = judge(draft.rules, self.publisher, data, on_refusal, progress, probes=False), None
        if draft.origin and not knows_live:
            history = self.publisher.history()
            doubt = doubt_about(self.publisher.next_release(draft, author)[0], history)
            if doubt and doubt.is_same_file:
                undoing = f"undoes what release {history[0].number} changed"
                verdict.questions.append(f"the file {doubt.likeness}, and {undoing}")
            else:
                stale = doubt
        if problem := unused(self.store, self.namespace):
            verdict.faults.append(problem)
            verdict.questions.append(problem)
        return Clearance(verdict, stale)

    def publish(self, draft: Draft, author: str, note: str) -> Release:
        """Raises NotPublished if someone else was quicker."""
        FormatCheck(self.store, self.namespace).check()
        return self.publisher.publish(draft, author, note)
