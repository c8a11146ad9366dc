"""An xApp and a node on real SCTP, which print what passed between them.

They share one process and have no simulated cell, since user-mode Linux is slow to start each of those.
"""

import asyncio
import json
import os
import socket
import time
from pathlib import Path

from simulator.gnb.agent import Agent
from tests.support.e2_node import CONTENDED, MEASURED, STATIC, cell_toml
from xapp.e2 import e2ap
from xapp.e2.address import Address
from xapp.service.options import Options
from xapp.service.service import Service
from xapp.transports.e2.direct import accepting_nodes

SCTP_RECVRCVINFO = 32
IDLE_UES = 900


def run_node(address, nodes):
    agent = Agent(1, 52, MEASURED, {(sst, "000001" if sst == 1 else None): pair for sst, pair in STATIC.items()})
    ues = CONTENDED | dict.fromkeys(range(100, 100 + IDLE_UES), (0, 0, None))
    agent.ues = {str(ue): dict(zip(MEASURED, values, strict=True)) for ue, values in ues.items()}
    protocols, sizes = set(), []
    with address.socket() as link:
        link.setsockopt(socket.IPPROTO_SCTP, SCTP_RECVRCVINFO, 1)
        link.settimeout(120)
        link.connect(address.target)

        def serve(until):
            while not until():
                pdu, [(_, _, info)], _, _ = link.recvmsg(e2ap.MAX_PDU_BYTES, 100)
                protocols.add(int.from_bytes(info[8:12]))
                if answer := agent.answer(e2ap.decode(pdu)):
                    link.send(e2ap.encode(answer))

        link.send(e2ap.encode(agent.set_up()))
        serve(lambda: len(agent.subscriptions) == 2)
        sizes = [link.send(e2ap.encode(indication)) for indication in agent.indications(0, 400)]
        serve(lambda: agent.controls)
        [node] = nodes.values()
        knows_cores = node.link.host_cores == os.cpu_count()
        deadline_s = time.monotonic() + 30
        while not node.link.has_delivered:
            assert time.monotonic() < deadline_s, "what the node has read must count as delivered"
            time.sleep(0.01)
    ratios = list(agent.ratios.values())
    return {"protocols": sorted(protocols), "largest": max(sizes), "ratios": ratios, "knows_cores": knows_cores}


async def main():
    Path("cells.toml").write_text(cell_toml("lab", 1, "apply = true"))
    options = Options("127.0.0.1", 0, Path("data"), None, None, 1.0, False, False, True, 0, cells=Path("cells.toml"))
    service, address = Service(options), Address.parse("sctp://127.0.0.1:36499")
    async with service.running(), accepting_nodes(service.cells, address):
        result = await asyncio.to_thread(run_node, address, service.cells.nodes)
        Path("result.json").write_text(json.dumps(result))


asyncio.run(main())
