import json

from feedrank.messages import decode_request, pack

NOW = 1_798_884_000  # 2027-01-02T10:00:00Z


def candidates(**fields_by_id):
    """In falling order of score."""
    return [{"id": id, "score": 100 - at, **fields} for at, (id, fields) in enumerate(fields_by_id.items())]


def request(candidates, request_id="r1", **fields):
    return decode_request(
        pack({"request_id": request_id, "candidates": candidates, **fields}), "msgpack", NOW
    )


def write_lines(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path
