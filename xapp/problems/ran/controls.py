"""Whether the gNB obeys its controls. It acknowledges some that it never applies, such as one with a wrong SD."""

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.load import DATA_PRBS, FULL_SHARE


def ignored_control(cell: Cell, index: int) -> str | None:
    """How a slice's PRB use contradicts the ratios or the caps in force, if it does."""
    report = cell.report
    slice_, prb = report.slices[index], 100 / report.prbs
    if not (slice_.min_prb_ratio or report.steer == "ue") and slice_.max_prb_ratio in (None, 100):
        return None
    for direction, link in enumerate(cell.links):
        load, samples = link.slices[index], cell.measurements.samples[direction]
        may_be_under = slice_.min_prb_ratio and load.backlogged
        if not (report.steer == "ue" or may_be_under or _is_above(load.share, slice_.max_prb_ratio, prb)):
            continue  # Counts never exceed the estimated share, so they cannot be above the maximum.
        # A count is rounded down, so the truth lies up to one PRB above it for each UE.
        counts = {ue.index: prbs * prb for ue in link.ues[index] if (prbs := samples[ue.index][1]) >= 0.0}
        if report.steer == "ue":
            for ue, share in counts.items():
                if _is_above(share, report.caps_in_force.get(ue), prb):
                    return f"has UE {report.listed_ues[ue]} above its cap, at {share:.0f}% of the PRBs"
            continue
        share = sum(counts.values(), 0.0)
        if _is_above(share, slice_.max_prb_ratio, prb):
            return f"is above its maximum, at {share:.0f}% of the PRBs"
        under = counts and share + len(counts) * prb < 0.8 * DATA_PRBS * (slice_.min_prb_ratio or 0) - 2
        # Only a downlink delay proves a queue. A queue that is inferred from PRB use cannot also judge that use.
        suspect = under and link is cell.links[0] and link.share >= FULL_SHARE
        if suspect and any(ue.backlogged and samples[ue.index][2] >= 0 for ue in link.ues[index]):
            return f"queues well under its minimum, at {share:.0f}% of the PRBs"
    return None


def _is_above(share: float, max_ratio: int | None, prb: float) -> bool:
    return max_ratio is not None and share > 1.1 * max_ratio + prb + 2
