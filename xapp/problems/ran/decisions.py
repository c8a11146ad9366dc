"""One decision as on the wire, with its reasons and what its report showed."""

from xapp.problems.ran.batch import MAX, MIN, Cell, Decisions, Ratios, Reports
from xapp.problems.ran.controls import ignored_control
from xapp.problems.ran.indication import NAMES
from xapp.problems.ran.kpis import cut_off_ues, kpis_of
from xapp.problems.ran.load import DATA_PRBS, LONGEST_MS, QUEUE_MS, SliceLoad
from xapp.problems.ran.messages import Quota, RanDecision, RanKpis, UeQuota
from xapp.problems.ran.projection import whole, whole_ratios
from xapp.problems.ran.targets import bps_per_prb

UNMEASURED = "no listed UE has a throughput (DRB.UEThpDl), so the ratios in force stay"


def messages_of(decisions: Decisions, cells: Reports) -> list[RanDecision]:
    """The message for each cell's decision. As in `read_cells`, each stage takes all the cells."""
    ratios, caps = whole_ratios(decisions), decisions.ue_caps.tolist()
    quotas = [_quotas(ratios[row], cell) for row, cell in enumerate(cells)]
    kpis = [kpis_of(cell) for cell in cells]
    messages = [_message(quotas[row], caps[row], kpis[row], cell) for row, cell in enumerate(cells)]
    if decisions.past or decisions.notes:
        _add_from_codec(messages, decisions)
    return messages


def _quotas(ratios: Ratios, cell: Cell) -> list[Quota]:
    links, quotas = cell.links, []
    uplink = len(links) > 1
    for index, slice_ in enumerate(cell.report.slices):
        why = _why(links[0].slices[index], len(slice_.ues))
        if uplink and (load := links[1].slices[index]).active:
            why = f"downlink: {why}; uplink: {_why(load, len(slice_.ues))}"
        quotas.append(
            Quota(
                sst=slice_.sst,
                sd=slice_.sd,
                name=slice_.name,
                ues=slice_.ues,
                dedicated_prb_ratio=0,
                min_prb_ratio=ratios[index][MIN],
                max_prb_ratio=ratios[index][MAX],
                dl_bps_per_prb=_rounded_down(bps_per_prb(cell, 0, index)),
                ul_bps_per_prb=_rounded_down(bps_per_prb(cell, 1, index)) if uplink else slice_.ul_bps_per_prb,
                why=why,
            )
        )
    return quotas


def _message(quotas: list[Quota], caps: list[float], kpis: RanKpis | None, cell: Cell) -> RanDecision:
    report, ue_quotas = cell.report, None
    ignored, notes = [], [*cell.measurements.notes]
    for index, label in enumerate(report.labels):
        if finding := ignored_control(cell, index):
            ignored.append(label)
            notes.append(f"slice {label} {finding}: the gNB may have ignored the control")
        if cut_off := cut_off_ues(cell, index):
            notes.append(
                f"UE {cut_off[0]} is capped under two PRBs, which carry nothing, so it may be waiting for data"
            )
    if report.steer == "ue":
        ues = [ue for slice_ in report.slices for ue in slice_.ues]
        ue_quotas = [UeQuota(ue, whole(cap)) for ue, cap in zip(ues, caps, strict=False)]
    return RanDecision(
        quotas=quotas,
        ul_quotas=quotas if len(cell.links) > 1 else None,
        ue_quotas=ue_quotas,
        kpis=kpis,
        ignored=ignored,
        notes=notes + _missing(cell),
        left_out=cell.measurements.left_out,
    )


def _add_from_codec(messages: list[RanDecision], decisions: Decisions) -> None:
    """Add each slice's past, and the codec's notes. Those go first, since the last says why nothing was measured."""
    for message, past in zip(messages, decisions.past, strict=False):
        for quota, own in zip(message.quotas, past, strict=True):
            quota.past = own
    for message, notes in zip(messages, decisions.notes, strict=False):
        message.notes[:0] = notes


def _rounded_down(value: float | None) -> float | None:
    return value and value // 1.0


def _why(load: SliceLoad, listed: int) -> str:
    """The measured facts that a slice's quota rests on."""
    if not load.present:
        return "none of its UEs was reported" if listed else "it has no UEs"
    if not load.measured:
        return "its UEs' throughput was not measured"
    if not load.active:
        return "no UE got data"
    ues = f"of {load.active} UE{'s' * (load.active > 1)}"
    if load.backlogged:
        why = f"{load.backlogged} {ues} queue{'s' * (load.backlogged == 1)}"
        if load.target_share > 1e-6:
            whose = "its" if load.backlogged == 1 else "their"
            why += f", at {round(100 * load.backlog_share / load.target_share)}% of {whose} need"
        if QUEUE_MS <= load.longest_delay_ms < LONGEST_MS:
            why += f", for up to {round(load.longest_delay_ms)} ms"
    else:
        why = f"no UE queues, and it uses {round(load.share * DATA_PRBS)}% of the PRBs"
    return f"{why}; {load.late} {ues} late, as estimated from the mean delay" if load.late else why


def _missing(cell: Cell) -> list[str]:
    """What the indication lacks, in words."""
    report, notes = cell.report, []
    if len(report.slices) == 1:
        notes.append("there is one slice, so nothing to share: list the cell's other slices")
    if not cell.measured:
        busy = any(bps == 0 and prbs >= 1 for bps, prbs, *_ in cell.measurements.samples[0])
        hint = ". It is 0 beside busy PRBs: set metrics.layers.enable_rlc in the gNB" if busy else ""
        return [*notes, UNMEASURED + hint]
    for direction, samples in enumerate(cell.measurements.samples):
        if samples[0][0] > 0.0 and samples[0][1] + samples[0][2] >= 0.0:  # As usual, the first UE has all three.
            continue
        names, telling = NAMES[direction], [sample for sample in samples if sample[0] > 0] or samples
        fields = range(1 if telling is samples else 3 if names is NAMES[0] else 2)
        if absent := [names[field] for field in fields if not any(sample[field] >= 0 for sample in telling)]:
            notes.append(f"no UE has {' or '.join(absent)}, so light and starved UEs are harder to tell apart")
    if report.gnb == "srsran" and report.indication and (blocks := report.indication.ue_meas_data):
        first = next(iter(blocks.values()))
        if first and NAMES[0].percent in (data := first.meas_data or ()) and NAMES[0].used not in data:
            notes.append('RRU.PrbTotDl without RRU.PrbUsedDl suggests OAI, whose delays are in µs: set "gnb" to "oai"')
    return notes
