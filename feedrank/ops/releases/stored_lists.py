"""A release's lists, as they are kept in the store. Only the column that the rules read is."""

import hashlib
from collections.abc import Mapping
from compression import zstd

import msgspec

from feedrank.rules import Rules, parse_rules
from feedrank.rules.lists import ListFile
from feedrank.rules.problems import Mistake
from feedrank.state.releases import Release


def packed_lists(rules: Rules) -> tuple[dict[str, str], dict[str, bytes]]:
    """(each list's digest, by its name; what to store, by digest)"""
    packed = {listed.name: msgspec.msgpack.encode(values) for listed, values in rules.list_files.items()}
    digests = {name: hashlib.sha256(data).hexdigest()[:32] for name, data in packed.items()}
    return digests, {digests[name]: zstd.compress(data) for name, data in packed.items()}


def rules_of(release: Release, stored: Mapping[str, bytes]) -> Rules:
    """Raises RulesError."""

    def read(listed: ListFile) -> tuple[str, ...]:
        if (packed := stored.get(release.lists.get(listed.name, ""))) is None:
            raise Mistake(f"the values of {listed.file} are gone from Redis", "publish the rules again")
        return msgspec.msgpack.decode(zstd.decompress(packed), type=tuple[str, ...])

    return parse_rules(release.text, f"release {release.number}", read)
