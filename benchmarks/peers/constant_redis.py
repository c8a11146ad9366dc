"""The floor through Redis: a constant reply to each report, with no group and no acknowledgement."""

import sys

import hiredis
import redis

REPLY = b'{"policy":"none","version":"none","node":"n","seq":1,"source":"policy","decision":{}}'

connection = redis.ConnectionPool.from_url(sys.argv[1], protocol=2, socket_timeout=None).make_connection()
commands: list[tuple] = []
read_to = b"0"
while True:
    commands.append(("XREAD", "BLOCK", 0, "STREAMS", "xapp:reports", read_to))
    connection.send_packed_command([b"".join(map(hiredis.pack_command, commands))], check_health=False)
    [(_, entries)] = [connection.read_response() for _ in commands][-1]
    read_to = entries[-1][0]
    commands = [("XADD", b"xapp:decisions:" + fields[3], "*", "json", REPLY) for _, fields in entries]
