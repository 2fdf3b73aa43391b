"""A feed that is small enough to work out by hand."""

RULES = """# The menu
version: 1
size: 4  # a phone shows four
rules:
  # Asked for by legal
  - {name: no-nsfw, type: exclude, where: {nsfw: true}}
"""
CAP = "  - {name: cap, type: quota, per: creator, max: 2}\n"
TAKEDOWN = "  - {name: takedown, type: exclude, where: {id: [soup]}}\n"
PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
ITEMS = [
    {"id": "soup", "creator": "ann", "title": "Tomato soup", "course": "starter", "image": PIXEL},
    {"id": "stew", "creator": "ann", "title": "Winter stew", "course": "main"},
    {"id": "pie", "creator": "ann", "title": "Apple pie", "course": "dessert"},
    {"id": "shots", "creator": "bo", "title": "Party shots", "nsfw": True},
    {"id": "bread", "creator": "bo", "title": "Rye bread", "course": "starter"},
    {"id": "salad", "creator": "cy", "title": "Green salad", "course": "starter"},
    {"id": "cake", "creator": "cy", "title": "Carrot cake", "course": "dessert"},
    {"id": "tea", "creator": "di", "title": "Mint tea"},  # never a candidate
]
RANKED = [{"id": item["id"], "score": (9 - rank) / 10} for rank, item in enumerate(ITEMS[:-1])]
UNCAPPED, CAPPED = ["soup", "stew", "pie", "bread"], ["soup", "stew", "bread", "salad"]
REQUESTS = [
    {
        "request_id": f"r{number}",
        "user_id": f"u{number}",
        "time": f"2026-03-0{number}T12:00:00Z",
        "surface": "home",
        "context": {"country": "NO"},
        "candidates": RANKED,
    }
    for number in (1, 2, 3)
]
EVENTS = [{"type": "mute", "user_id": "u1", "creator": "ann", "time": "2026-02-01T00:00:00Z"}]
