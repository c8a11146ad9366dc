"""What the streams' consumers ask of Redis."""

import hashlib
from typing import Any

import hiredis
import msgspec
from redis.exceptions import NoScriptError

from xapp.service.engine import MAX_BATCH
from xapp.wire import REPORTS_STREAM, ProblemDetails

GROUP = "xapp"
BLOCK_MS = 250
CLAIM_AFTER_MS = 500
MAX_REPLIES = 10_000
REPLY_LIFE_S = 60
MAX_DEAD = 1000
MAX_DEAD_BYTES = 4096

# Answers each entry or moves it to the dead stream, then acknowledges and deletes it.
# KEYS: the stream read, the dead stream, each entry's reply stream (the dead one for none).
# ARGV: the oldest reply worth keeping, then each entry's id, reply and error.
REPLY_AND_ACK = f"""
local ids, kept, dead = {{}}, {{}}, 0
for i = 3, #KEYS do
  local key, id, json, fault = KEYS[i], ARGV[3 * i - 7], ARGV[3 * i - 6], ARGV[3 * i - 5]
  ids[i - 2] = id
  if key ~= KEYS[2] then
    local added = redis.pcall('XADD', key, 'MAXLEN', '~', '{MAX_REPLIES}', '*', 'json', json)
    if type(added) == 'table' then
      fault = added.err
    elseif not kept[key] then
      kept[key] = true
      redis.call('XTRIM', key, 'MINID', '~', ARGV[1])
      redis.call('EXPIRE', key, '{REPLY_LIFE_S}')
    end
  end
  if fault ~= '' then
    dead = dead + 1
    redis.pcall('XADD', KEYS[2], 'MAXLEN', '{MAX_DEAD}', '*', 'stream', KEYS[1], 'id', id, 'json', json, 'error', fault)
  end
end
redis.call('XACK', KEYS[1], '{GROUP}', unpack(ids))
redis.call('XDEL', KEYS[1], unpack(ids))
return dead
"""
REPLY_AND_ACK_SHA = hashlib.sha1(REPLY_AND_ACK.encode(), usedforsecurity=False).hexdigest()

# Takes the newest reports, out of turn. FORCE makes them pending, so that they are claimed if this replica dies, and
# the idle time leaves alone those that another has just read.
_NEWEST = f"""
local newest, ids = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', {MAX_BATCH}), {{}}
if #newest == 0 then return {{}} end
for i = #newest, 1, -1 do ids[#ids + 1] = newest[i][1] end
ids[#ids + 1] = 'FORCE'
return redis.call('XCLAIM', KEYS[1], '{GROUP}', ARGV[1], {CLAIM_AFTER_MS}, unpack(ids))
"""


def dead_letter(entry: bytes, body: bytes, fault: ProblemDetails) -> tuple[bytes, bytes, bytes]:
    """Return REPLY_AND_ACK's arguments for an entry that goes to the dead stream."""
    return entry, body[:MAX_DEAD_BYTES], msgspec.json.encode(fault)


def was_flushed(error: Exception) -> bool:
    """The group or the script is gone."""
    return isinstance(error, NoScriptError) or str(error).startswith(("NOGROUP", "UNBLOCKED"))


def read_commands(consumer: str) -> dict[str, bytes]:
    """The ways to read reports, packed. Each ends with TIME, which runs when the read returns, so that a report's age
    is by Redis's clock alone."""
    group = ("XREADGROUP", "GROUP", GROUP, consumer, "COUNT", MAX_BATCH)
    streams = ("STREAMS", REPORTS_STREAM, ">")
    ways: dict[str, list[Any]] = {
        "wait": [(*group, "BLOCK", BLOCK_MS, *streams)],
        "ahead": [(*group, *streams)],
        "newest": [(*group, *streams), ("EVAL", _NEWEST, 1, REPORTS_STREAM, consumer)],
    }
    return {way: b"".join(map(hiredis.pack_command, [*commands, ("TIME",)])) for way, commands in ways.items()}
