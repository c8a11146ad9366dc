"""A stand-in for the O-RAN SC RIC on loopback, written from its sources, with one simulated gNB behind it.

One HTTP port serves the subscription manager, the E2 manager and the application manager. One RMR port is the E2
termination and the A1 mediator.
"""

import itertools
import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from simulator.gnb.agent import KPM
from tests.support.processes import free_port
from xapp.e2 import e2ap, rmr

NODE = "gnbd_001_001_00019b_0"
OTHER_XAPP = "10.0.2.99:4560"
POLICY = {
    "scope": {"sliceId": {"sst": 2, "plmnId": {"mcc": "001", "mnc": "01"}}},
    "sliceSlaObjectives": {"guaDlThptPerSlice": 100},
}


def a1_request(operation, policy, name="gold", policy_type="20100"):
    payload = json.dumps(policy) if policy else ""
    body = {"operation": operation, "policy_type_id": policy_type, "policy_instance_id": name, "payload": payload}
    return rmr.Message(rmr.A1_POLICY_REQUEST, json.dumps(body).encode(), subscription=int(policy_type))


class Ric:
    """`gnb` is the node's E2 agent. `early` sends an indication and the notification before the 201.

    `refusal` is the fields of a refusal. With `kubernetes`, it routes as the routing manager does: only
    to a registered xApp, and by subscription.
    """

    def __init__(self, gnb):
        self.gnb, self.lock = gnb, threading.RLock()
        self.http_port, self.rmr_port = free_port(), free_port()
        self.kubernetes, self.early, self.refusal, self.connected = False, False, None, True
        self.events, self.registered, self.a1_messages = [], None, []
        self._serial = itertools.count(1)
        self.start()

    def options(self):
        """Those of `xapp serve` that lead here."""
        ports = dict.fromkeys(("submgr-admin", "e2mgr", "appmgr"), self.http_port) | {"a1mediator": self.rmr_port}
        services = [f"--ric-service={name}=127.0.0.1:{port}" for name, port in ports.items()]
        return "--ric", f"http://127.0.0.1:{self.http_port}", *services

    def start(self):
        self.set_up_again()
        self._sockets = [socket.create_server(("127.0.0.1", self.rmr_port))]
        self._http = ThreadingHTTPServer(("127.0.0.1", self.http_port), _Handler)
        self._http.ric = self
        _start(self._http.serve_forever, 0.01)
        _start(self._accept, self._sockets[0])

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def set_up_again(self):
        """Lose every subscription, as after a new E2 Setup."""
        with self.lock:
            self._functions, self._set_up_ns = self.gnb.set_up().functions, time.time_ns()
            self.records = {}
            """By the subscription manager's id, the RIC request id, which has the instance 0 if it was refused."""

    def indicate(self):
        """Send an indication for each subscription."""
        with self.lock:
            indications = self.gnb.indications(0, 1000)
        for each in indications:
            self.send(rmr.Message(rmr.INDICATION, e2ap.encode(each), NODE.encode(), each.request_id.instance))

    def send(self, message):
        """Send to the xApp's RMR port, `xapp_port`."""
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.xapp_port)) as connection:
            connection.sendall(rmr.encode(message, b"127.0.0.1:%d" % self.rmr_port))

    def answer(self, method, path, body):
        """Return the status and the body of the answer to a REST call, and what to do after it."""
        match method, *path.split("/")[1:]:
            case "GET", "v1", "nodeb", "states":
                status = "CONNECTED" if self.connected else "DISCONNECTED"
                return 200, [{"inventoryName": NODE, "connectionStatus": status}, {"inventoryName": "enb_1"}], None
            case "GET", "v1", "nodeb", name if name == NODE:
                return 200, self._node(), None
            case "POST", "ric", "v1", "subscriptions":
                return self._subscribe(body) if self.connected else (503, None, None)
            case "GET", "ric", "v1", "subscriptions":
                rows = [(9999, OTHER_XAPP), *((each.instance, self._endpoint) for each in self.gnb.subscriptions)]
                return 200, [{"SubscriptionId": n, "Meid": NODE, "ClientEndpoint": [to]} for n, to in rows], None
            case "GET", "ric", "v1", "get_xapp_rest_restsubscriptions", _:
                found = {name: [each.instance] for name, each in self.records.items() if each.instance}
                return 200, {name: {"InstanceIds": ids} for name, ids in (found | {"other": [9999]}).items()}, None
            case "DELETE", "ric", "v1", "subscriptions", name:
                self.events.append(f"delete {name}")
                if request_id := self.records.pop(name, None):
                    self.gnb.answer(e2ap.SubscriptionDeleteRequest(request_id, KPM))
                return 204, None, None
            case "POST", "ric", "v1", "register":
                self.registered = body
                return 201, {}, None
            case "POST", "ric", "v1", "deregister":
                self.registered = None
                return 204, None, None
        return 404, None, None

    def _node(self):
        functions = [
            {"ranFunctionId": f.id, "ranFunctionDefinition": f.definition.hex().upper(), "ranFunctionOid": f.oid}
            for f in self._functions
        ]
        return {
            "associatedE2tInstanceAddress": f"127.0.0.1:{self.rmr_port}",
            "statusUpdateTimeStamp": str(self._set_up_ns - 3600 * 10**9),  # The RIC has a clock of its own.
            "gnb": {"ranFunctions": functions},
        }

    def _subscribe(self, body):
        client, [detail] = body["ClientEndpoint"], body["SubscriptionDetails"]
        refusal = self.refusal
        if self.kubernetes and not self.registered:
            refusal = {"ErrorSource": "SUBMGR", "TimeoutType": "RTMGR-Timeout", "ErrorCause": "status 400"}
        self.xapp_port, number = client["RMRPort"], next(self._serial)
        name, instance = f"ksuid{number}", 0 if refusal else 100 + number
        self._endpoint = f"{client['Host']}:{client['RMRPort']}"
        self.records[name] = request_id = e2ap.RequestId(detail["XappEventInstanceId"], instance)
        if not refusal:
            actions = [
                e2ap.Action(each["ActionID"], bytes(each["ActionDefinition"]), each["ActionType"])
                for each in detail["ActionToBeSetupList"]
            ]
            trigger = bytes(detail["EventTriggers"])
            assert self.gnb.answer(
                e2ap.SubscriptionRequest(request_id, body["RANFunctionID"], trigger, actions)
            ).admitted
        self.events.append("refuse" if refusal else "subscribe")
        outcome = {"XappEventInstanceId": detail["XappEventInstanceId"], "E2EventInstanceId": instance}

        def notify():
            url = f"http://127.0.0.1:{client['HTTPPort']}/ric/v1/subscriptions/response"
            notification = {"SubscriptionId": name, "SubscriptionInstances": [outcome | (refusal or {})]}
            with suppress(httpx.TransportError):
                httpx.post(url, json=notification, trust_env=False, verify=False, timeout=60).raise_for_status()

        if self.early:
            if len(self.records) == 1:
                self.indicate()
            notify()
        return 201, {"SubscriptionId": name, "SubscriptionInstances": None}, None if self.early else notify

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                self._sockets.append(connection := listener.accept()[0])
                _start(self._read, connection)

    def _read(self, connection):
        decoder = rmr.Decoder()
        with suppress(OSError):
            while data := connection.recv(65536):
                for message in decoder.feed(data):
                    if message.type == rmr.CONTROL_REQUEST and message.meid == NODE.encode():
                        self._control(e2ap.decode(message.payload))
                    else:
                        self.a1_messages.append((message.type, json.loads(message.payload)))

    def _control(self, request):
        with self.lock:
            answer, instance = self.gnb.answer(request), request.request_id.instance
            self.events.append("control")
            # On Kubernetes, any other answer goes to whichever xApp registered last.
            routed = not self.kubernetes or instance in {each.instance for each in self.gnb.subscriptions}
        if routed:
            kind = rmr.CONTROL_ACKNOWLEDGE if type(answer) is e2ap.ControlAcknowledge else rmr.CONTROL_FAILURE
            self.send(rmr.Message(kind, e2ap.encode(answer), NODE.encode(), instance))


def _start(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        with self.server.ric.lock:
            status, reply, afterwards = self.server.ric.answer(self.command, self.path, body and json.loads(body))
        content = b"" if reply is None else json.dumps(reply).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
        if afterwards:
            afterwards()

    do_GET = do_POST = do_DELETE = _serve

    def log_message(self, *_):
        pass
