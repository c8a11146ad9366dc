"""What is wrong with a cell, and how to put it right."""

import shlex
from collections.abc import Iterator, Sequence
from math import inf

from xapp.problems.ran.decisions import UNMEASURED
from xapp.service.cells.config import CellConfig
from xapp.service.cells.controls import Controls
from xapp.service.cells.node import Node
from xapp.service.cells.subscriptions import Subscriptions
from xapp.service.cells.views import Fault

WINDOW = 10
IGNORED_REPORTS = 4
"""Of the last `WINDOW` reports, this many must contradict a slice's ratios. One may only show a control that acted
late."""

ENABLE_RLC = "Set metrics.layers.enable_rlc to true in the gNB's configuration, and restart the gNB."
_FROZEN = Fault(
    "frozen",
    "the DU did not answer a control, and has reported nothing since",
    "srsRAN 25.10 freezes at its first CCC control if it has one worker thread, as on a host of up to four cores. "
    "Restart it. Unless the file sets control, the xApp then caps its UEs by E2SM-RC. CCC needs five cores or more.",
)


class Symptoms:
    """What a cell's last reports showed."""

    def __init__(self) -> None:
        self.undecided: str | None = None
        self.unsliced: Sequence[str] = ()
        self.steered = False
        """Whether the ratios in force were ours."""
        self._contradicted: dict[str, int] = {}
        """By slice, a bit for each report."""

    @property
    def ignored(self) -> list[str]:
        return [name for name, reports in self._contradicted.items() if reports.bit_count() >= IGNORED_REPORTS]

    def add(self, undecided: str | None, unsliced: Sequence[str], ignored: Sequence[str], steered: bool) -> None:
        self.undecided, self.unsliced = undecided, unsliced
        if steered != self.steered:
            self.steered, self._contradicted = steered, {}
        if ignored or self._contradicted:
            shifted = {name: bits << 1 & (1 << WINDOW) - 1 for name, bits in self._contradicted.items()}
            shifted |= {name: shifted.get(name, 0) | 1 for name in ignored}
            self._contradicted = {name: bits for name, bits in shifted.items() if bits}


def is_silent(config: CellConfig, subscriptions: Subscriptions, now_s: float) -> bool:
    """Whether a subscription was admitted, and no UE has been reported for too long."""
    return now_s > max(subscriptions.heard_s, subscriptions.admitted_s) + config.patience_s


def seems_frozen(config: CellConfig, subscriptions: Subscriptions, controls: Controls, now_s: float) -> bool:
    """Whether the DU has said nothing since its first CCC control. A dead link looks the same."""
    return (
        controls.ccc_is_ignored
        and subscriptions.has_ues is not False
        and now_s > max(subscriptions.heard_s, subscriptions.started_s) + config.patience_s
    )


def diagnose(
    config: CellConfig,
    node: Node,
    subscriptions: Subscriptions,
    controls: Controls,
    symptoms: Symptoms,
    control: str | None,
    now_s: float,
) -> list[Fault]:
    """Return the faults of a connected cell, the gravest first."""
    silent = is_silent(config, subscriptions, now_s)
    if controls.frozen and seems_frozen(config, subscriptions, controls, now_s):
        faults = [_FROZEN]
    else:
        faults = [*_of_reporting(config, subscriptions, silent, now_s), *_of_answers(controls)]
    faults += _of_control(config, node, controls, control)
    if not silent:
        faults += _of_steering(config, symptoms)
    if subscriptions.prbs not in (None, config.prbs):
        what = f"the gNB counts {subscriptions.prbs} PRBs, but the file says {config.prbs}. The gNB's count is used"
        faults.append(Fault("wrong_prbs", what, f"Set prbs = {subscriptions.prbs}."))
    return faults


class Others:
    """The names of the connected nodes that serve no cell."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.measuring = [node.name for node in nodes if node.measures_ues]
        self.unmeasuring = {node.name.lower(): node.name for node in nodes if not node.measures_ues}


def not_connected(config: CellConfig, others: Others, has_replicas: bool) -> Fault:
    anonymous = None if others.measuring else next(iter(others.unmeasuring.values()), None)
    if name := others.unmeasuring.get(config.e2_node.lower()) if config.e2_node else anonymous:
        what = f"the E2 node {name} does not offer each UE's throughput by KPM"
        fix = "Set e2.enable_du_e2 and e2.e2sm_kpm_enabled to true in the gNB's configuration, and name its DU."
        return Fault("no_kpm", what, fix)
    what = f"the E2 node {config.e2_node} is not connected" if config.e2_node else "no E2 node serves the cell"
    what += " at this replica" * has_replicas
    if others.measuring:
        return Fault("not_connected", what, f"Set e2_node to one that is connected: {_some(others.measuring)}.")
    fix = "Give the gNB the address of --e2, or the RIC's, and start it. srsRAN 25.10 connects only as it starts."
    return Fault("not_connected", what, fix + " If another replica holds the link, ask that one." * has_replicas)


def _of_reporting(config: CellConfig, subscriptions: Subscriptions, silent: bool, now_s: float) -> Iterator[Fault]:
    if refusal := next((each.refusal for each in subscriptions.of_ues if each.refusal), None):
        fix = 'See the gNB\'s log. If it is OAI, set gnb = "oai". The xApp goes on trying.'
        yield Fault("subscription_refused", f"the KPM subscription is refused: {refusal}", fix)
    elif subscriptions.admitted_s == inf:
        if now_s > subscriptions.started_s + config.patience_s:
            fix = "See the logs of the gNB and of any RIC. The xApp goes on trying."
            yield Fault("subscription_unanswered", "the KPM subscription gets no answer", fix)
    elif silent and subscriptions.heard_s > -inf and subscriptions.has_ues is not False:
        fix = (
            "See whether the gNB runs. If it reports less often than asked, raise period_ms. srsRAN sends no report "
            "of over about 99 UEs. The xApp subscribes again."
        )
        yield Fault("silent", "the gNB has stopped reporting", fix)
    elif silent and subscriptions.has_ues is not False:
        fix = ENABLE_RLC if subscriptions.has_ues else f"Attach a UE, if there is none. {ENABLE_RLC}"
        yield Fault("silent", "the KPM subscription is admitted, but reports no UE", fix)


def _of_control(config: CellConfig, node: Node, controls: Controls, control: str | None) -> Iterator[Fault]:
    enable = "Set e2.e2sm_ccc_enabled to true in srsRAN 25.10 or later"
    if config.gnb == "oai":
        return
    if node.ccc is not None and control != "ccc" and config.control is None:
        why = "froze this DU before" if controls.froze_before else "would freeze srsRAN 25.10 on this host's few cores"
        so = "E2SM-RC caps its UEs, which protects a delay less well" if control else "the cell can only be watched"
        fix = 'Run the gNB on five cores or more, and set control = "ccc". Or accept E2SM-RC with control = "rc".'
        yield Fault("ccc_withheld", f"a CCC control {why}, so {so}", fix)
    elif control is None and config.control == "rc":
        fix = "Set e2.e2sm_rc_enabled to true in the gNB's configuration."
        yield Fault("no_rc", "the node has no E2SM-RC, so the cell can only be watched", fix)
    elif control is None:
        yield Fault("no_ccc", "the node has no E2SM-CCC, so the cell can only be watched", f"{enable}.")
    elif control == "rc" and config.control is None:
        what = "the node has no E2SM-CCC, so E2SM-RC caps its UEs, which protects a delay less well"
        yield Fault("no_ccc", what, f'{enable}, or accept this with control = "rc".')
    elif control == "ccc" and len(node.cells) > 1 and config.nr_cell_id is None:
        what = f"the node has {len(node.cells)} cells, and the first is steered"
        yield Fault("several_cells", what, f"Set nr_cell_id to one of {_some([cell for _, cell in node.cells])}.")


def _of_answers(controls: Controls) -> Iterator[Fault]:
    match controls.failure:
        case ("refused", cause):
            fix = "Make plmn and nr_cell_id those of the gNB's cell."
            yield Fault("control_refused", f"the gNB refuses controls: {cause}", fix)
        case ("unanswered", _):
            fix = "See the gNB's log. Behind a RIC, its routes must bring acknowledgements to the xApp."
            yield Fault("control_unanswered", "controls get no answer, so they do not count as in force", fix)


def _of_steering(config: CellConfig, symptoms: Symptoms) -> Iterator[Fault]:
    if why := symptoms.undecided:
        if not why.startswith(UNMEASURED):
            fix = "Set policy to one of problem ran. The xApp's log may say more."
            yield Fault("undecided", f"there is no decision: {why}", fix)
        elif not symptoms.unsliced:
            yield Fault("undecided", f"there is no decision: {why}", ENABLE_RLC)
    if (ignored := symptoms.ignored) and symptoms.steered:
        what = f"the gNB acknowledges controls, but the PRB use of {_some(ignored)} contradicts them"
        fix = "Make each slice's sst and sd those in the gNB's configuration. It ignores a slice that it does not have."
        yield Fault("control_ignored", what, fix)
    elif ignored:
        what = f"the PRB use of {_some(ignored)} contradicts the static ratios in the file"
        yield Fault("wrong_static_ratios", what, "Make them those in the gNB's configuration, and check the UEs.")
    if ues := symptoms.unsliced:
        what = f"UE {ues[0]} is in no slice" if len(ues) == 1 else f"UEs {_some(ues)} are in no slice"
        fix = (
            f"Run `xapp cell assign {shlex.quote(config.name)} {ues[0]} SLICE`, or give one slice other_ues = true. "
            "A UE gets a new id each time that it attaches, and assignments end when the gNB connects again."
        )
        yield Fault("ues_in_no_slice", what, fix)


def still_steered(has_replicas: bool) -> Fault:
    """The fault of a cell that has no link here, and a note of ratios to restore."""
    what = "the gNB may still have the ratios that it was last sent"
    fix = "Restart the gNB. If it connects again by itself, the xApp restores the static ratios at once."
    return Fault("ratios_left", what + ", unless another replica steers it" * has_replicas, fix)


def unrestored(names: Sequence[str]) -> Fault:
    """The fault of connected nodes that have lost their cells."""
    what = f"{_some(names)} may still have the ratios last sent, but no cell is served by it, so it gets no control"
    return Fault("ratios_left", what, "Restart the gNB, or give it a cell in the file until it is restored.")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
