#!/usr/bin/env python3
"""Joins srsRAN's oran-sc-ric to slicing-xapp: KPM indications go to /kpm, and its quotas go back as E2 controls.

Copy it into the RIC's xApps/python. It needs Python 3.8 and the RIC's own `lib`, and only logs until it gets --apply.
"""

import argparse
import contextlib
import http.client
import json
import logging
import os
import queue
import re
import signal
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

DL_MEASUREMENTS = ["DRB.UEThpDl", "RRU.PrbUsedDl", "DRB.RlcSduDelayDl"]
UL_MEASUREMENTS = ["DRB.UEThpUl", "RRU.PrbUsedUl", "DRB.RlcDelayUl"]
# Report style 4 wants a condition, and every UE meets this one.
EVERY_UE = [
    {"testCondInfo": {"testType": ("ul-rSRP", "true"), "testExpr": "lessthan", "testValue": ("valueInt", 1000)}}
]
CONTROL_REQUEST, CONTROL_ACK, CONTROL_FAILURE = 12040, 12041, 12042
RATIOS = ("dedicated_prb_ratio", "min_prb_ratio", "max_prb_ratio")
SLA_NUMBERS = (
    *("dl_bps", "ul_bps", "dl_delay_ms", "ul_delay_ms"),
    *("reliability", "weight", "floor_prb_ratio", "ceiling_prb_ratio"),
)
CARRIED = ("dl_bps_per_prb", "ul_bps_per_prb", "past")
UNLIMITED = (0, 0, 100)
MAX_ANSWER_BYTES = 1 << 20
ACK_WAIT_S = 0.5

log = logging.getLogger("slicing_bridge")


class Fault(Exception):
    """Something that the operator can put right."""


def require(condition, message):
    if not condition:
        raise Fault(message)


def whole(value, low, high):
    return type(value) is int and low <= value <= high


def spelled(value, pattern):
    return isinstance(value, str) and re.fullmatch(pattern, value)


def ratios_of(part, where):
    """Dedicated, minimum and maximum."""
    ratios = tuple(part.get(name, default) for name, default in zip(RATIOS, UNLIMITED))
    require(
        all(whole(ratio, 0, 100) for ratio in ratios) and ratios[0] <= ratios[1] <= ratios[2] and ratios[2] > 0,
        f"{where}: expected whole percents with dedicated <= min <= max and max above 0, got {ratios}",
    )
    return ratios


def snssai_of(part):
    return part["sst"], (part.get("sd") or "").lower()


class Cell:
    """A slices file. Its ratios are those of the gNB's configuration, which the bridge restores."""

    SETTINGS = ("prbs", "gnb", "policy", "floor_prb_ratio", "max_step")

    def __init__(self, text):
        try:
            given = json.loads(text)
        except ValueError as error:
            raise Fault(f"not valid JSON: {error}") from None
        self._check_keys(given, "the file", (*self.SETTINGS, "plmn", "nr_cell_id", "slices"))
        self.settings = {key: given[key] for key in self.SETTINGS if key in given}
        self.plmn, self.nr_cell_id = given.get("plmn", "00101"), given.get("nr_cell_id", "00066C000")
        self.slices = given.get("slices")
        require(whole(given.get("prbs"), 1, 1100), "prbs: expected the cell's number of PRBs")
        require(spelled(self.plmn, "[0-9]{5,6}"), 'plmn: expected five or six digits in quotes, like "00101"')
        require(spelled(self.nr_cell_id, "[0-9a-fA-F]{9}"), "nr_cell_id: expected nine hex digits in quotes")
        require(isinstance(self.slices, list) and self.slices, "slices: expected a list of slices")
        self.ratios = {}
        for place, part in enumerate(self.slices):
            self._add(part, f"slices[{place}]")
        require(sum(ratios[1] for ratios in self.ratios.values()) <= 100, "the minimums add up to more than 100")
        ues = [ue for part in self.slices for ue in part.get("ues", [])]
        require(len(set(ues)) == len(ues), "a UE is listed twice")
        self.has_uplink = any("ul_bps" in part or "ul_delay_ms" in part for part in self.slices)

    def _add(self, part, where):
        self._check_keys(part, where, ("sst", "sd", "name", "ues", *SLA_NUMBERS, *RATIOS))
        require(whole(part.get("sst"), 0, 255), f"{where}.sst: expected 0 to 255")
        require(spelled(part.get("sd", "000000"), "[0-9a-fA-F]{6}"), f"{where}.sd: expected six hex digits in quotes")
        ues = part.get("ues", [])
        require(isinstance(ues, list) and all(whole(ue, 0, 2**32 - 1) for ue in ues), f"{where}.ues: expected UE ids")
        for name in SLA_NUMBERS:
            value = part.get(name, 0)
            require(type(value) in (int, float) and 0 <= value <= 1e10, f"{where}.{name}: expected a number, 0 or more")
        require(snssai_of(part) not in self.ratios, f"{where}: an earlier slice has the same sst and sd")
        self.ratios[snssai_of(part)] = ratios_of(part, where)

    @staticmethod
    def _check_keys(given, where, known):
        require(isinstance(given, dict), f"{where}: expected an object")
        for key in given:
            require(key in known, f"{where}: unknown key {key!r}. Expected one of: {', '.join(known)}")


def read_cell(path):
    try:
        return Cell(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, Fault) as error:
        raise Fault(f"{path}: {getattr(error, 'strerror', None) or error}") from None


class Controls:
    """What the gNB has been told. A key is ("ue", id), or a resource type, a PLMN, a cell, an sst and an sd."""

    def __init__(self, ric, node):
        self._ric, self._node = ric, node
        self._told = {}
        self._configured = {}
        self._sent = 0
        self._failures_seen = self._answers_seen = 0
        self._failures = self._answers = 0  # Only the RIC's thread writes these.

    def hear(self, message_type):
        self._failures += message_type == CONTROL_FAILURE
        self._answers += message_type in (CONTROL_ACK, CONTROL_FAILURE)

    def trouble(self):
        """What went wrong since the last call, if anything. The RIC does not say which control failed, so all of them
        will be sent again."""
        failures, answers, sent = self._failures, self._answers, self._sent
        failed, unanswered = failures - self._failures_seen, sent and answers == self._answers_seen
        self._failures_seen, self._answers_seen, self._sent = failures, answers, 0
        if failed:
            self._told = dict.fromkeys(self._told)
            log.error("the gNB refused %d control(s)", failed)
        return "refused" if failed else "unanswered" if unanswered else None

    def command(self, wanted, configured, attached=None):
        """Send the ratios that changed. What is no longer wanted goes back to its configured ratios. A control for a UE
        that is not among the `attached` would fail, and so waits."""
        self._configured.update(configured)
        keys = [key for key in [*self._told, *wanted] if attached is None or key[0] != "ue" or str(key[1]) in attached]
        target = {key: wanted.get(key, self._configured[key]) for key in keys}
        # Minimums that fall go first, so that they never add up to more than the cell.
        for key in sorted(target, key=lambda key: target[key][1] - (self._told.get(key) or self._configured[key])[1]):
            if self._told.get(key) != target[key]:
                self._send(key, target[key])
            if key not in wanted and self._told[key] == target[key]:
                del self._told[key]

    def restore(self):
        """True if there was anything to restore."""
        if not self._told:
            return False
        log.info("restoring the configured quotas")
        self.command({}, {})
        return True

    def _send(self, key, ratios):
        self._told[key] = None
        try:
            if key[0] == "ue":
                # A minimum would only pad the UE's grants.
                self._ric.e2sm_rc.control_slice_level_prb_quota(self._node, key[1], 0, ratios[2], 0, ack_request=1)
            else:
                # control_o_rrm_policy_ratio cannot name a slice: it always sends SST 1 with no SD, for the downlink.
                header, message = (json.dumps(part).encode() for part in rrm_policy_ratio(*key, ratios))
                request = self._ric.e2sm_ccc._build_ric_control_request(header, message, 1)
                self._ric.rmr_send(self._node, request, CONTROL_REQUEST, retries=1)
        except Exception:  # The other controls must still go, above all on the way out.
            log.exception("the RIC failed to send the control for %s", key)
        else:
            self._told[key] = ratios
            self._sent += 1


def rrm_policy_ratio(resource_type, plmn, nr_cell_id, sst, sd, ratios):
    """The header and the message of an E2SM-CCC control for one slice."""
    plmn_id = {"mcc": plmn[:3], "mnc": plmn[3:]}
    dedicated, least, most = ratios
    values = {
        "ranConfigurationStructure": {
            "resourceType": resource_type,
            "rRMPolicyMemberList": [{"plmnId": plmn_id, "snssai": {"sst": sst, "sd": sd} if sd else {"sst": sst}}],
            "rRMPolicyMaxRatio": most,
            "rRMPolicyMinRatio": least,
            # srsRAN refuses 0 here, and never applies the value. A minimum of 0 must stay 0: 1 would cap a lone UE.
            "rRMPolicyDedicatedRatio": max(dedicated, 1),
        }
    }
    structure = {
        "ranConfigurationStructureName": "O-RRMPolicyRatio",
        "oldValuesOfAttributes": values,  # Required, and not read by srsRAN.
        "newValuesOfAttributes": values,
    }
    cell = {
        "cellGlobalId": {"plmnIdentity": plmn_id, "nRCellIdentity": nr_cell_id},
        "listOfConfigurationStructures": [structure],
    }
    return {"controlHeaderFormat": {"ricStyleType": 2}}, {"controlMessageFormat": {"listOfCellsControlled": [cell]}}


def post_kpm(url, body, timeout_s):
    """`http.client` follows no redirect and uses no proxy, so the token goes nowhere else."""
    headers = {"content-type": "application/json"}
    if os.environ.get("XAPP_KPI_TOKEN"):
        headers["authorization"] = "Bearer " + os.environ["XAPP_KPI_TOKEN"].strip()
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    try:
        with contextlib.closing(kind(url.hostname, url.port, timeout=timeout_s)) as connection:
            connection.request("POST", url.path.rstrip("/") + "/kpm", json.dumps(body).encode(), headers)
            reply = connection.getresponse()
            content = reply.read(MAX_ANSWER_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise Fault(f"no answer from {url.hostname}: {error}") from None
    require(reply.status == 200, f"the xApp answers {reply.status}: {content[:1000].decode(errors='replace')!r}")
    try:
        return json.loads(content)
    except ValueError:
        raise Fault("the answer is not JSON") from None


class Bridge:
    """The RIC's thread only hands indications over. All else happens in `run`, so a slow xApp never stalls the RIC."""

    def __init__(self, options, cell, ric, recording):
        self.controls = Controls(ric, options.e2_node_id)
        self._options, self._cell, self._ric, self._recording = options, cell, ric, recording
        self._inbox = queue.SimpleQueue()  # Unlike Queue, safe in a signal handler.
        self._in_force = self._before = None  # The answers that were last applied.
        self._said = {}
        self._seq = 0

    def indicated(self, node, subscription, header, message):
        self._inbox.put((time.time(), self._ric.e2sm_kpm.extract_meas_data(message)))

    def stop(self, *_):
        self._inbox.put(None)

    def run(self):
        options = self._options
        answered_s = time.monotonic()
        try:
            measurements = DL_MEASUREMENTS + UL_MEASUREMENTS * self._cell.has_uplink
            self._ric.e2sm_kpm.subscribe_report_service_style_4(
                options.e2_node_id, options.period_ms, EVERY_UE, measurements, options.period_ms, self.indicated
            )
            while True:
                with contextlib.suppress(queue.Empty):
                    if (item := self._inbox.get(timeout=options.patience / 10)) is None:
                        return
                    if self._handle(*item):
                        answered_s = time.monotonic()
                lost = time.monotonic() - answered_s > options.patience
                self._say(
                    "lost", lost and f"no quotas for {options.patience:g} s, from the gNB's silence or the xApp's"
                )
                if lost and not self._let_go():
                    self.controls.trouble()
        finally:
            if self._let_go():
                time.sleep(ACK_WAIT_S)
                self.controls.trouble()

    def _let_go(self):
        self._in_force = self._before = None
        return self.controls.restore()

    def _handle(self, time_s, indication):
        """True if it was answered."""
        try:
            self._cell = read_cell(self._options.slices)
            self._say("slices", None)
        except Fault as fault:
            self._say("slices", f"{fault}. The last good slices stay in use.")
        # Keys become strings, and what JSON cannot hold becomes null.
        indication = json.loads(json.dumps(indication, default=lambda _: None), parse_constant=lambda _: None)
        answer = None
        latest = self._inbox.empty()  # Quotas for an indication that has been overtaken would be stale.
        trouble = self.controls.trouble() if latest else None
        if trouble == "refused":
            self._in_force = self._before
        elif trouble:
            self._say("acks", "controls get no acknowledgement. The RIC routes those to RMR port 4560 alone.")
        request = self._request(indication, ours=trouble != "refused")
        try:
            if latest:
                answer = self._decide(request)
                self._say("answer", None)
        except Fault as fault:
            self._say("answer", str(fault))
        applied = bool(answer and self._options.apply)
        self._record({"time_s": round(time_s, 3), "request": request, "answer": answer, "applied": applied})
        return answer is not None

    def _request(self, indication, ours):
        last = self._in_force or {}
        quotas = {snssai_of(quota): quota for quota in last.get("quotas") or ()}
        slices = []
        for part in self._cell.slices:
            quota = quotas.get(snssai_of(part), part)
            carried = {name: quota[name] for name in CARRIED if name in quota}
            slices.append({**part, **dict(zip(RATIOS, ratios_of(quota, "quotas"))), **carried})
        self._seq += 1
        return {
            **self._cell.settings,
            "node": self._options.e2_node_id,
            "seq": self._seq,
            "steer": self._options.steer,
            "indication": indication,
            "slices": slices,
            "ue_quotas": last.get("ue_quotas") or [],
            "previous": {"version": last["version"], "source": last["source"]} if last and ours else None,
        }

    def _decide(self, request):
        options = self._options
        answer = post_kpm(options.url, request, options.timeout)
        try:
            wanted, configured = self._wanted(answer)
            decider = f"{answer['policy']} {answer['version']} ({answer['source']})"
        except (KeyError, TypeError, AttributeError) as error:
            raise Fault(f"the answer is not of the form of /kpm: {error!r}") from None
        notes = {key: answer[key] for key in ("reason", "notes", "left_out") if key in answer}
        self._say("notes", notes and f"the xApp says: {json.dumps(notes)}")
        shown = ", ".join(f"{label(key)} {least}-{most}%" for key, (_, least, most) in wanted.items())
        log.info("%s %s: %s", decider, "sets" if options.apply else "would set", shown or "nothing")
        if options.apply:
            self.controls.command(wanted, configured, request["indication"].get("ueMeasData") or {})
            self._before, self._in_force = self._in_force, answer
        return answer

    def _wanted(self, answer):
        """The answer's ratios and the configured ones, by the keys of Controls. Only a sound answer gets through."""
        cell, wanted, configured = self._cell, {}, {}
        for resource_type, quotas in (("PRB_DL", answer["quotas"]), ("PRB_UL", answer.get("ul_quotas") or [])):
            ratios = {snssai_of(quota): ratios_of(quota, "the answer") for quota in quotas}
            require(ratios.keys() <= cell.ratios.keys(), "the answer has a slice that was not asked about")
            require(sum(each[1] for each in ratios.values()) <= 100, "the answer's minimums add up to more than 100")
            for snssai in ratios:
                key = (resource_type, cell.plmn, cell.nr_cell_id, *snssai)
                wanted[key], configured[key] = ratios[snssai], cell.ratios[snssai]
        if self._options.steer == "slice":
            return wanted, configured
        wanted = {("ue", quota["ue"]): ratios_of(quota, "the answer") for quota in answer.get("ue_quotas") or []}
        listed = {("ue", ue) for part in cell.slices for ue in part.get("ues", [])}
        require(wanted.keys() <= listed, "the answer has a UE that was not asked about")
        return wanted, dict.fromkeys(wanted, UNLIMITED)

    def _record(self, line):
        if self._recording:
            try:
                self._recording.write(json.dumps(line).encode() + b"\n")
            except OSError as error:
                self._say("recording", f"cannot record: {error.strerror}")

    def _say(self, topic, warning):
        """Once, not for every indication."""
        if warning and warning != self._said.get(topic):
            log.warning("%s", warning)
        self._said[topic] = warning


def label(key):
    return f"UE {key[1]}" if key[0] == "ue" else f"{key[0]} {key[3]}-{key[4]}".rstrip("-")


def open_recording(path):
    """To append, each line in one write. A run that was killed may have left its last line open."""
    try:
        file = path.open("a+b", buffering=0)
        if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.write(b"\n")
    except OSError as error:
        raise Fault(f"{path}: {error.strerror}") from None
    return file


def http_url(text):
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError
    return url


def seconds(text):
    if not 0 < float(text) <= 86400:
        raise ValueError
    return float(text)


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--slices", type=Path, default="slices.json", help="the cell and its slices, read again for each indication")
    add("--url", type=http_url, default="http://slicing-xapp:8080", help="the xApp")
    add("--apply", action="store_true", help="send the quotas to the gNB")
    add("--steer", choices=("slice", "ue"), default="slice", help="slices' quotas by E2SM-CCC, or UEs' by E2SM-RC")
    add("--record", type=Path, help="append each indication to this .jsonl file, for xapp-sim replay")
    add("--period-ms", type=int, default=1000, help="between two indications")
    add("--timeout", type=seconds, default=1.0, help="seconds to wait for one answer")
    add("--patience", type=seconds, help="seconds with no quotas before the configured ones return; None: 5 periods")
    # These three are spelled as in the RIC's own xApps.
    add("--e2_node_id", default="gnbd_001_001_00019b_0", help="the DU")
    add("--http_server_port", type=int, default=8090, help="where the RIC answers the subscription")
    add("--rmr_port", type=int, default=4560, help="the RIC sends failures of controls to 4560 alone")
    options = parser.parse_args()
    if options.period_ms < 1:
        parser.error("--period-ms must be at least 1")
    options.patience = options.patience or 5 * options.period_ms / 1000
    return options


def main():
    options = read_options()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    token = os.environ.get("XAPP_KPI_TOKEN", "").strip()
    require(re.fullmatch("[!-~]*", token), "XAPP_KPI_TOKEN must be printable ASCII, with no spaces")
    cell = read_cell(options.slices)
    recording = options.record and open_recording(options.record)
    try:
        from lib import xAppBase as framework
    except ImportError as error:
        raise Fault(f"{error}. Run this file from the RIC's xApps/python, in its python_xapp_runner.") from None

    class Ric(framework.xAppBase):
        failed = True

        @framework.xAppBase.start_function
        def start(self):
            try:
                bridge.run()
                self.failed = False
            finally:
                self.running = False

    ric = Ric(None, options.http_server_port, options.rmr_port)
    bridge = Bridge(options, cell, ric, recording)
    summarise = framework.rmr.message_summary

    def overhear(message):
        # The framework only prints that a control failed, and has no callback for it.
        summary = summarise(message)
        if summary[framework.rmr.RMR_MS_MSG_STATE] == 0:
            bridge.controls.hear(summary["message type"])
        return summary

    framework.rmr.message_summary = overhear
    # The framework's own handler would close RMR before the quotas could be restored.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, bridge.stop)
    if options.apply and options.steer == "slice" and not hasattr(ric, "e2sm_ccc"):
        log.error("this RIC has no E2SM-CCC. Update it, or use --steer ue.")
    else:
        ric.start()
    with contextlib.suppress(SystemExit):
        ric.stop()
    return int(ric.failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Fault as fault:
        sys.exit(str(fault))
