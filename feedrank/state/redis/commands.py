"""The commands that the store sends. Each replies with a list: a value for each key or commit."""

import struct
from collections.abc import Sequence
from hashlib import sha1

from feedrank.state.store import STAMP_BYTES, Commit, Increments

type Command = tuple[bytes | int, ...]

# The first line makes Redis refuse the whole script when it is out of memory, never half of it.
# A log grows by SET, since APPEND would reserve twice the memory.
_COMMIT = f"""#!lua
local function stamp_of(name) return redis.call('GETRANGE', name, '0', '{STAMP_BYTES - 1}') end
local made, key, argument = {{}}, 1, 1
while key <= #KEYS do
    local stamps, writes, logs = struct.unpack('<I4I4B', ARGV[argument])
    local unchanged = true
    for stamp = 1, stamps do
        unchanged = unchanged and stamp_of(KEYS[key + stamp - 1]) == ARGV[argument + stamp]
    end
    key, argument = key + stamps, argument + 1 + stamps
    for write = 0, unchanged and writes - 1 or -1 do
        local name = KEYS[key + write]
        local value, lifetime = ARGV[argument + 2 * write], ARGV[argument + 2 * write + 1]
        if value == '' then redis.call('DEL', name)
        elseif lifetime == '0' then redis.call('SET', name, value)
        else redis.call('SET', name, value, 'EX', lifetime) end
    end
    key, argument = key + writes, argument + 2 * writes
    if unchanged and logs == 1 then
        local stamp, length, value, addition, lifetime = unpack(ARGV, argument, argument + 4)
        local found = stamp_of(KEYS[key])
        if found ~= '' then
            value = found == stamp and value .. redis.call('GETRANGE', KEYS[key], length, '-1')
                or redis.call('GET', KEYS[key]) .. addition
        end
        redis.call('SET', KEYS[key], value, 'EX', lifetime)
    end
    made[#made + 1] = unchanged and 1 or 0
    key, argument = key + logs, argument + 5 * logs
end
return made
""".encode()
_COUNTS = struct.Struct("<IIB")

_APPEND = b"""#!lua
if ARGV[3] == '1' or not redis.call('GET', KEYS[1]) then
    local now = redis.call('TIME')
    redis.call('SET', KEYS[1], now[1] .. string.format('%06d', now[2]))
end
redis.call('INCR', KEYS[1])
redis.call('SET', KEYS[1] .. ':' .. redis.call('GET', KEYS[1]), ARGV[1], 'EX', ARGV[2])
return {1}
"""

_LIFETIMES = b"""#!lua flags=no-writes
local left = {}
for number, key in ipairs(KEYS) do left[number] = redis.call('TTL', key) end
return left
"""

# Counters are the fields of a hash. Lua's stack takes some thousands of values at once. Each caller's last
# reply is kept for a while, so that a command which is sent again after a broken connection adds only once.
_ADD = b"""#!lua
local replies, no_note, call = {}, string.rep('\\0', 24), ARGV[#ARGV]
for number = 1, #KEYS / 2 do
    local key, amounts, reply = KEYS[2 * number - 1], ARGV[2 * number - 1], {}
    local last = redis.call('GET', KEYS[2 * number]) or ''
    if last:sub(1, #call) == call then amounts, reply = '', {last:sub(#call + 1)} end
    for first = 1, #amounts, 64000 do
        local names, fields = {}, {}
        for at = first, math.min(#amounts, first + 63999), 64 do
            names[#names + 1] = amounts:sub(at, at + 7)
        end
        for place, old in ipairs(redis.call('HMGET', key, unpack(names))) do
            local a, b, c, ceiling, note = struct.unpack('<ddddc24', amounts, first + 64 * place - 56)
            local sum_a, sum_b, sum_c, old_note, _ = 0, 0, 0, no_note
            if old then sum_a, sum_b, sum_c, _, old_note = struct.unpack('<ddddc24', old, 9) end
            c = c <= 0 and math.max(c, -sum_c) or math.max(0, math.min(c, ceiling - sum_c))
            note = note == no_note and old_note or note
            local sums = struct.pack('<dddd', sum_a + a, sum_b + b, sum_c + c, c)
            reply[#reply + 1] = names[place] .. sums .. note
            if a ~= 0 or b ~= 0 or c ~= 0 or note ~= old_note then
                fields[#fields + 1] = names[place]
                fields[#fields + 1] = reply[#reply]
            end
        end
        if #fields > 0 then redis.call('HSET', key, unpack(fields)) end
    end
    redis.call('EXPIRE', key, ARGV[2 * number])
    replies[number] = table.concat(reply)
    redis.call('SET', KEYS[2 * number], call .. replies[number], 'EX', 30)
end
return replies
"""

_COUNTERS = b"""#!lua flags=no-writes
local replies = {}
for number, key in ipairs(KEYS) do replies[number] = table.concat(redis.call('HVALS', key)) end
return replies
"""

_SOURCES: dict[bytes | int, bytes] = {
    sha1(source, usedforsecurity=False).hexdigest().encode(): source
    for source in (_COMMIT, _APPEND, _LIFETIMES, _ADD, _COUNTERS)
}
_COMMIT_SHA, _APPEND_SHA, _LIFETIMES_SHA, _ADD_SHA, _COUNTERS_SHA = _SOURCES


def read_command(keys: Sequence[bytes]) -> Command:
    return (b"MGET", *keys)


def lifetimes_command(keys: Sequence[bytes]) -> Command:
    return (b"EVALSHA", _LIFETIMES_SHA, len(keys), *keys)


def commit_command(commits: Sequence[Commit]) -> Command:
    keys: list[bytes] = []
    arguments: list[bytes | int] = []
    for stamps, writes, log in commits:
        keys += stamps
        arguments += _COUNTS.pack(len(stamps), len(writes), log is not None), *stamps.values()
        for key, value, lifetime in writes:
            keys.append(key)
            arguments += value, lifetime
        if log is not None:
            keys.append(log.key)
            arguments += log[1:]
    return (b"EVALSHA", _COMMIT_SHA, len(keys), *keys, *arguments)


def append_command(log: bytes, entry: bytes, lifetime: int, renumber: bool) -> Command:
    """`renumber` starts from the clock again, as if the log were missing."""
    # The second key never exists. It makes a cluster hold the script back while the slot is moving.
    return (b"EVALSHA", _APPEND_SHA, 2, log, log + b":0", entry, lifetime, int(renumber))


def add_command(caller: bytes, call: bytes, increments: Sequence[Increments]) -> Command:
    keys = [key for each in increments for key in (each.key, each.key + b":" + caller)]
    return (b"EVALSHA", _ADD_SHA, len(keys), *keys, *(part for each in increments for part in each[1:]), call)


def counters_command(keys: Sequence[bytes]) -> Command:
    return (b"EVALSHA", _COUNTERS_SHA, len(keys), *keys)


def with_script_source(command: Command) -> Command:
    """For a server that does not know the script yet. It does afterwards."""
    return (b"EVAL", _SOURCES[command[1]], *command[2:])
