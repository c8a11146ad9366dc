"""A1 policies that are large or many, and their notifications."""

import json
from collections import Counter
from typing import Any

from benchmarks.probes.bench import Bench
from tests.support.processes import eventually
from tests.support.receiver import Receiver
from xapp.service.a1.policy_type import TYPE_ID
from xapp.transports.http.a1 import PREFIX

A1 = f"{PREFIX}/{TYPE_ID}/policies"


def _policy(number: int = 0, kbps: int = 1, objective: str = "guaDlThptPerSlice") -> dict[str, Any]:
    slice_id = {"sst": 9, "sd": f"{number:06}", "plmnId": {"mcc": "001", "mnc": "01"}}
    return {"scope": {"sliceId": slice_id}, "sliceSlaObjectives": {objective: kbps}}


def policies(bench: Bench, count: int) -> str:
    return bench.put_all({f"{A1}/{count}-{number}": _policy(number) for number in range(count)})


def notification(bench: Bench, length: int = 0, seconds: float = 0) -> str:
    """To a URL of this length, which answers after so long."""

    def sent() -> Counter[str]:
        return Counter({r: bench.xapp.metric("xapp_a1_notifications_total", result=r) for r in ("delivered", "failed")})

    before, policy = sent(), _policy(objective="maxNumberOfUes")
    with Receiver(lambda _: None if receiver.closing.wait(seconds) else (204, None)) as receiver:
        answer = bench.send(f"{A1}/told?notificationDestination={f'{receiver.url}/'.ljust(length, 'x')}", policy, "PUT")
        if answer.startswith("201"):
            [answer] = eventually(lambda: sent() - before, 20)
    bench.xapp.admin.delete(f"{A1}/told")
    return answer


def policy_bytes(bench: Bench, size: int) -> str:
    return bench.put(f"{A1}/large", json.dumps(_policy()).ljust(size))


def policy_id(bench: Bench, length: int) -> str:
    return bench.put(f"{A1}/{'é' * length}", _policy())


def objective(bench: Bench, kbps: int) -> str:
    return bench.put(f"{A1}/high", _policy(kbps=kbps))
