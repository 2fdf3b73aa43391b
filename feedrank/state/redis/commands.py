"""The three commands that the store sends. Each replies with a list: a value for each key or commit."""

from collections.abc import Sequence
from hashlib import sha1

from feedrank.state.store import STAMP_BYTES, Commit

type Command = tuple[bytes | int, ...]

# The first line makes Redis refuse the whole script when it is out of memory, never half of it.
_COMMIT = f"""#!lua
local made, key, argument = {{}}, 1, 1
while key <= #KEYS do
    local writes = tonumber(ARGV[argument + 1])
    local unchanged = redis.call('GETRANGE', KEYS[key], '0', '{STAMP_BYTES - 1}') == ARGV[argument]
    for write = 1, unchanged and writes or 0 do
        local name = KEYS[key + write - 1]
        local value, lifetime = ARGV[argument + 2 * write], ARGV[argument + 2 * write + 1]
        if value == '' then redis.call('DEL', name)
        elseif lifetime == '0' then redis.call('SET', name, value)
        else redis.call('SET', name, value, 'EX', lifetime) end
    end
    made[#made + 1] = unchanged and 1 or 0
    key, argument = key + writes, argument + 2 + 2 * writes
end
return made
""".encode()

_APPEND = b"""#!lua
if ARGV[3] == '1' or not redis.call('GET', KEYS[1]) then
    local now = redis.call('TIME')
    redis.call('SET', KEYS[1], now[1] .. string.format('%06d', now[2]))
end
redis.call('INCR', KEYS[1])
redis.call('SET', KEYS[1] .. ':' .. redis.call('GET', KEYS[1]), ARGV[1], 'EX', ARGV[2])
return {1}
"""

_SOURCES: dict[bytes | int, bytes] = {
    sha1(source, usedforsecurity=False).hexdigest().encode(): source for source in (_COMMIT, _APPEND)
}
_COMMIT_SHA, _APPEND_SHA = _SOURCES


def read_command(keys: Sequence[bytes]) -> Command:
    return (b"MGET", *keys)


def commit_command(commits: Sequence[Commit]) -> Command:
    keys: list[bytes] = []
    arguments: list[bytes | int] = []
    for stamp, writes in commits:
        arguments += stamp, len(writes)
        for key, value, lifetime in writes:
            keys.append(key)
            arguments += value, lifetime
    return (b"EVALSHA", _COMMIT_SHA, len(keys), *keys, *arguments)


def append_command(log: bytes, entry: bytes, lifetime: int, renumber: bool) -> Command:
    """`renumber` starts from the clock again, as if the log were missing."""
    # The second key never exists. It makes a cluster hold the script back while the slot is moving.
    return (b"EVALSHA", _APPEND_SHA, 2, log, log + b":0", entry, lifetime, int(renumber))


def with_script_source(command: Command) -> Command:
    """For a server that does not know the script yet. It does afterwards."""
    return (b"EVAL", _SOURCES[command[1]], *command[2:])
