"""A stand-in for the xApp framework of srsRAN's oran-sc-ric, with its signatures and its threads.

Each line of standard input is a message from RMR: {"indication": ...}, or {"controls": "fail" | "ack" | "ignore"} for
how the gNB answers from then on. Each call that would reach the RIC is a line of standard output.
"""

import json
import os
import queue
import sys
import threading
from types import SimpleNamespace

rmr = SimpleNamespace(RMR_MS_MSG_STATE="message state", message_summary=dict)
_received = queue.SimpleQueue()


def _tell(**call):
    os.write(1, json.dumps(call).encode() + b"\n")


class e2sm_kpm_module:
    def __init__(self, parent):
        self.parent = parent

    def subscribe_report_service_style_4(
        self, e2_node_id, reportingPeriod, matchingUeConds, metric_names, granulPeriod, indication_callback
    ):
        if e2_node_id == "unknown":
            raise KeyError("SubscriptionId")
        self.parent.callback = indication_callback
        _tell(subscribe=e2_node_id, period=reportingPeriod, metrics=metric_names)

    def extract_meas_data(self, indication_msg):
        ues = indication_msg.get("ueMeasData")
        return {"ueMeasData": {int(ue): data for ue, data in ues.items()}} if ues else indication_msg


class e2sm_rc_module:
    def __init__(self, parent):
        self.parent = parent

    def control_slice_level_prb_quota(
        self, e2_node_id, ue_id, min_prb_ratio, max_prb_ratio, dedicated_prb_ratio, ack_request=1
    ):
        payload = json.dumps({"ue": ue_id, "ratios": [dedicated_prb_ratio, min_prb_ratio, max_prb_ratio]})
        self.parent.rmr_send(e2_node_id, payload.encode(), 12040, retries=1)


class e2sm_ccc_module:
    def _build_ric_control_request(self, control_header, control_msg, ack_request):
        return b'{"header": %s, "message": %s}' % (control_header, control_msg)


class xAppBase:
    def __init__(self, config=None, http_server_port=8090, rmr_port=4560, rmr_flags=0x00):
        self.e2sm_kpm, self.e2sm_rc, self.e2sm_ccc = e2sm_kpm_module(self), e2sm_rc_module(self), e2sm_ccc_module()
        self.running, self.xapp_thread, self._closed, self._controls = False, None, False, "ack"
        threading.Thread(target=self._read_input, daemon=True).start()

    @classmethod
    def start_function(cls, fun):
        def started(self, *args, **kwargs):
            self.running = True
            self.xapp_thread = threading.Thread(target=fun, args=(self, *args), kwargs=kwargs)
            self.xapp_thread.start()
            self._run()

        return started

    def rmr_send(self, e2_node_id, payload, mtype, retries=1):
        assert mtype == 12040
        assert not self._closed
        if self._controls != "ignore":
            _received.put({"message type": 12042 if self._controls == "fail" else 12041})
        _tell(control=json.loads(payload), node=e2_node_id)

    def stop(self):
        self._closed, self.running = True, False
        _tell(unsubscribe=True)
        if self.xapp_thread:
            self.xapp_thread.join()
        sys.exit(0)

    def _read_input(self):
        for line in open(0, closefd=False):  # noqa: SIM115
            _received.put({"message type": 12050, **json.loads(line)})
        os._exit(1)

    def _run(self):
        while self.running:
            try:
                summary = rmr.message_summary({"message state": 0, **_received.get(timeout=0.02)})
            except queue.Empty:
                continue
            self._controls = summary.get("controls", self._controls)
            if "indication" in summary:
                self.callback("node", 1, {}, summary["indication"])
