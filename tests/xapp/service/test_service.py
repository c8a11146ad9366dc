"""The service with no transport, fed with parsed requests."""

import asyncio

import msgspec

from benchmarks.support.variants import blended
from tests.support.processes import options_for
from xapp.policy.shipped import shipped_files
from xapp.service.a1.policy_type import FIRST_TYPE_ID, SliceSlaPolicy
from xapp.service.batches import Origin
from xapp.service.service import Service
from xapp.wire import Request

E2 = Origin("e2", trusted=True)
IMPOSSIBLE = {
    "scope": {"sliceId": {"sst": 1, "sd": "000001", "plmnId": {"mcc": "001", "mnc": "01"}}},
    "sliceSlaObjectives": {"guaDlThptPerSlice": 1e9},
}


def test_without_http_there_are_still_a1_statuses_and_shadows(tmp_path):
    async def run():
        service = Service(options_for(tmp_path))
        async with service.running(), asyncio.timeout(60):
            await service.a1.put(FIRST_TYPE_ID, "gold", msgspec.convert(IMPOSSIBLE, SliceSlaPolicy), None)
            await service.policies.push("backhaul", blended(shipped_files()["backhaul"].read_bytes(), 0.5), "shadow")
            while service.a1.entry(FIRST_TYPE_ID, "gold").verdict.status.enforce_reason != "OTHER_REASON":
                for name in ("cell", "backhaul"):
                    assert service.engine.decide(service.engine.rollout(name).live.example, E2).source == "policy"
                await asyncio.sleep(0.05)
            assert service.shadows.stats("backhaul").mean_difference > 0
            report = service.engine.rollout("cell").live.example.report
            refusal = service.engine.decide(Request("aoi", "n", 7, report=report), E2)
            assert (refusal.node, refusal.seq, refusal.error.status) == ("n", 7, 422)

    asyncio.run(run())
