import json
import sys
from pathlib import Path

from tests.support.sctp_kernel import run_with_sctp


def test_a_report_over_real_sctp_brings_a_control_that_caps_the_slice_that_takes_too_much(tmp_path):
    printed = run_with_sctp([sys.executable, str(Path(__file__).with_name("sctp_loop.py"))], tmp_path)
    assert (tmp_path / "result.json").exists(), printed
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["protocols"] == [70]
    assert result["knows_cores"], "a node on loopback has the cores of this host"
    assert result["largest"] > 65_536, "the report must take more than one packet"
    (_, video_max), _, (_, bulk_max) = result["ratios"]
    assert bulk_max < video_max
