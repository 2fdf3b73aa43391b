"""The figures of `explain`, as sentences."""

from collections.abc import Iterator

from feedrank.ops.explain.explanation import Entry, Explanation

_TERMS = {
    "freshness": "It is new",
    "served": "It was on an earlier slate of this user",
    "seen": "This user has seen it",
    "creator": "This user was shown its creator lately",
    "similar": "It resembles what this user saw lately",
}
_NOTICEABLE = 0.005


def reasons_for(explanation: Explanation, account: Entry) -> Iterator[str]:
    """What lies behind the summary of an account from `account_of`."""
    details, position = account["explain"], account["position"]
    rank = explanation.slate.items[position - 1].source_rank if position else details.get("source_rank")
    if rank:
        yield f"The ranker put it at number {rank:,} of {len(explanation.request.candidates.keys):,}."
    yield from (f"{pin}." for pin in account.get("pins", ()))
    if "if_sent" in account:
        yield f"It is {'' if account['in_catalogue'] else 'not '}in the catalogue."
        yield f"If the ranker sent it with its best score, the answer would be: it {account['if_sent']}."
    for term, cause in _TERMS.items():
        if abs(details.get(term, 1) - 1) >= _NOTICEABLE:
            yield f"{cause}, which {_effect(details[term])}."
    yield from (f"The rule {name} {_effect(factor)}." for name, factor in details.get("boosts", {}).items())
    for name, lift in details.get("lifts", {}).items():
        yield f"The goal {name} adds {lift:.3g} to its relevance."
    if abs(diversity := details.get("diversity", 0)) >= _NOTICEABLE:
        verb = "adds" if diversity > 0 else "takes away"
        yield f"Diversity {verb} {abs(diversity):.2f}, for how it compares with the items above."
    if position and not details["rule"]:
        yield f"In all it scores {details['gain']:.3f}, the most of any item that the rules allow here."
    if "gain" in details and not position:
        place = details["position"]
        rival = explanation.slate.items[place - 1].explain or {}
        own, other = details["gain"], rival["gain"]
        yield f"In all it scores {own:.3f} for position {place}, and the item there scores {other:.3f}."


def _effect(factor: float) -> str:
    if factor >= 2:
        return f"multiplies its relevance by {factor:.3g}"
    return f"{'raises' if factor > 1 else 'lowers'} its relevance by {abs(factor - 1):.0%}"
