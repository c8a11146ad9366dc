"""The CPU time to decode a KPM indication, from its E2AP PDU to what the problem `ran` takes.

Given the files of KPM's ASN.1, it also times asn1tools, which must be installed, on the KPM message alone.
"""

import sys
import time
import timeit
from collections.abc import Callable
from itertools import count

import numpy as np

from benchmarks.harness import print_table
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp.e2 import e2ap, kpm
from xapp.problems.ran.indication import NAMES, Block, Indication

SIZES = ((4, 3), (12, 3), (12, 5), (64, 3), (640, 5))
"""UEs, and measurements of each."""
ROUNDS = 15

_new_ids = count(1000)


def indication(ids: list[int], measurements: int, rng: np.random.Generator) -> bytes:
    """A PDU of style 4 with values of srsRAN's kinds. A quarter of the UEs are idle."""
    blocks: dict[str, Block | None] = {}
    for ue in ids:
        kbps, delay = int(rng.integers(1, 30_000)), float(np.float32(rng.uniform(10, 900)))
        values = (float(kbps), int(rng.integers(1, 52)), delay, kbps, 0) if ue % 4 else (0.0, 0, None, 0, 0)
        blocks[str(ue)] = Block(
            {name: [value] for name, value in zip(NAMES[0][:measurements], values, strict=False)}, 1000
        )
    message = kpm.write_indication(Indication(ue_meas_data=blocks))
    return e2ap.encode(e2ap.Indication(e2ap.RequestId(1, 1), 2, 1, kpm.indication_header(0), message))


def decode(pdu: bytes) -> object:
    return kpm.read_indication(e2ap.decode(pdu).message)


def each_us(function: Callable[[bytes], object], inputs: list[bytes]) -> float:
    return timeit.timeit(lambda: [*map(function, inputs)], timer=time.process_time, number=1) / len(inputs) * 1e6


def main(*asn1_files: str) -> None:
    rng, rows, ratios, theirs = np.random.default_rng(0), [], [], None
    if asn1_files:
        import asn1tools

        theirs = asn1tools.compile_files(list(asn1_files), "per").types["E2SM-KPM-IndicationMessage"].decode
    for ues, measurements in scaled(SIZES, SIZES[:1]):
        pdus = [indication(list(range(ues)), measurements, rng) for _ in range(2 + 200 // ues)]
        messages, times = [e2ap.decode(pdu).message for pdu in pdus], []
        peer = theirs if len(pdus[0]) < 16_384 else None  # It cannot read a longer one, which comes in fragments.
        for _ in range(scaled(ROUNDS, 1)):
            strangers = indication([next(_new_ids) for _ in range(ues)], measurements, rng)
            decode(pdus[0])
            times.append(
                [each_us(decode, pdus), each_us(decode, [strangers]), each_us(peer, messages[:4]) if peer else 0]
            )
        usual, first, other = np.median(times, axis=0)
        rows.append([ues, measurements, len(pdus[0]), usual, first])
        if peer:
            ratios.append([ues, measurements, other, other / usual, other / first])
    record("e2_decoding", ["UEs", "Measurements", "Bytes", "CPU, µs", "With every UE new, µs"], rows)
    if ratios:
        print_table("asn1tools", ["UEs", "Measurements", "CPU, µs", "Times ours", "With every UE new"], ratios)


if __name__ == "__main__":
    main(*sys.argv[1:])
