"""The xApp over REST."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import msgspec

from xapp import tokens
from xapp.client.base import BaseClient, NoAnswer, Refused, documents, encode, read_answer, read_result
from xapp.client.connection import Connection
from xapp.wire import (
    MAX_BATCH_BYTES,
    MAX_KPI_BYTES,
    Kpi,
    ProblemDetails,
    Refusal,
    Request,
    Result,
    Stage,
    details_of,
)

DEFAULT_URL = "http://127.0.0.1:8080"
CHANGE_TIMEOUT_S = 120.0

_JSON = {"content-type": "application/json"}


class _Responses(msgspec.Struct):
    responses: list[msgspec.Raw]


class _Policies(msgspec.Struct):
    policies: list[dict[str, Any]]
    unavailable: list[str] = []


_read_responses = msgspec.json.Decoder(_Responses).decode
_read_object = msgspec.json.Decoder(dict[str, Any]).decode
_read_policies = msgspec.json.Decoder(_Policies).decode


def _read_policy(reply: bytes) -> dict[str, Any]:
    if "live" not in (policy := msgspec.json.decode(reply, type=dict[str, Any])):
        raise msgspec.ValidationError("not a policy")
    return policy


class Client(BaseClient):
    """A client of the xApp's REST API.

    Without a `token` it takes XAPP_TOKEN or XAPP_TOKEN_FILE, or for a loopback URL the one in the data folder. KPIs go
    with XAPP_KPI_TOKEN or XAPP_KPI_TOKEN_FILE where one is set.
    """

    def __init__(self, url: str = DEFAULT_URL, token: str | None = None, timeout_s: float = 5.0) -> None:
        self._connection = Connection(url)
        self._given_token = token and tokens.checked(token, "token")
        self.timeout_s = timeout_s

    def send(self, request: Request) -> Result:
        try:
            return self._read(read_answer, self.call("POST", "/decide", encode(request), self.kpi_token))
        except Refused as error:
            return Refusal(node=request.node, seq=request.seq, error=details_of(error))

    def decide_batch(self, requests: Sequence[Request]) -> list[Result]:
        results = []
        for body in documents("requests", requests, MAX_BATCH_BYTES):
            reply = self._read(_read_responses, self.call("POST", "/decide/batch", body, self.kpi_token))
            results += [read_result(item) for item in reply.responses]
        return results

    def send_kpis(self, kpis: Sequence[Kpi]) -> None:
        for body in documents("kpis", kpis, MAX_KPI_BYTES):
            self.call("POST", "/kpis", body, self.kpi_token)

    def policies(self) -> list[dict[str, Any]]:
        """Return a summary of each policy."""
        return self._read(_read_policies, self.call("GET", "/policies")).policies

    def unavailable(self) -> list[str]:
        """Return the reason for each stored policy that does not serve, through damage or a missing plug-in."""
        return self._read(_read_policies, self.call("GET", "/policies")).unavailable

    def policy(self, name: str) -> dict[str, Any]:
        """Return a policy's versions, metadata, layouts and history."""
        return self._read(_read_policy, self.call("GET", self.path_of(name)))

    def download(self, name: str) -> bytes:
        """Return the live version's file."""
        return self.call("GET", self.path_of(name, "/onnx"), token=self._token)

    def push(self, name: str, content: bytes, stage: Stage = "live", percent: float | None = None) -> dict[str, Any]:
        """Upload a policy file, and return the policy once the file serves. Its `version` is the file's."""
        return self._change("PUT", self.path_of(name, stage=stage, percent=percent), content)

    def promote(self, name: str, version: str | None = None) -> dict[str, Any]:
        """Make the shadow or canary live, and return the policy. With `version`, act only on that one."""
        return self._change("POST", self.path_of(name, "/promote", version=version))

    def rollback(self, name: str, version: str | None = None) -> dict[str, Any]:
        """Drop the shadow or canary, or else restore the previous version, and return the policy."""
        return self._change("POST", self.path_of(name, "/rollback", version=version))

    def delete(self, name: str, version: str | None = None) -> None:
        """Remove a policy and all its versions."""
        self._change("DELETE", self.path_of(name, version=version))

    def cells(self) -> dict[str, Any]:
        """Return the `cells`, the `other_nodes` that serve none, and the `faults` of no one cell."""
        return self._read(_read_object, self.call("GET", "/cells"))

    def cell(self, name: str) -> dict[str, Any]:
        """Return a cell's link, slices, UEs and faults."""
        return self._read(_read_object, self.call("GET", self.cell_path(name)))

    def apply(self, name: str) -> dict[str, Any]:
        """Start to send a cell its decisions, and return the cell."""
        return self._change_cell("POST", self.cell_path(name, "apply"))

    def watch(self, name: str) -> dict[str, Any]:
        """Stop sending a cell its decisions, restore its static ratios, and return the cell."""
        return self._change_cell("POST", self.cell_path(name, "watch"))

    def assign(self, name: str, ue: str | int, slice_name: str) -> dict[str, Any]:
        """Put a cell's UE in a slice, and return the cell."""
        return self._change_cell("PUT", self.cell_path(name, "ues", str(ue)), encode({"slice": slice_name}))

    def history(self, name: str, route: str, **query: object) -> bytes:
        """Return the body of a cell's `report`, `series`, `history` or `recording`."""
        path = f"{self.cell_path(name, route)}?{urlencode(query)}"
        return self.call("GET", path, token=self._token, timeout_s=CHANGE_TIMEOUT_S)

    def call(
        self, method: str, path: str, body: bytes = b"", token: str | None = None, timeout_s: float | None = None
    ) -> bytes:
        """Return the body of any route's reply. Raise Refused or NoAnswer."""
        headers = {**_JSON, "authorization": f"Bearer {token}"} if token else _JSON
        status, reply = self._connection.request(method, path, body, headers, timeout_s or self.timeout_s)
        if status < 300:
            return reply
        try:
            details = msgspec.json.decode(reply, type=ProblemDetails)
        except msgspec.DecodeError:
            detail = f"{self._connection.url} answered {method} {path} with status {status}, and not as an xApp would"
            details = ProblemDetails("about:blank", "unexpected reply", status, detail)
        raise Refused(details)

    @staticmethod
    def path_of(name: str, action: str = "", **query: object) -> str:
        """Return the path of a policy's route, with the query's values that are not None."""
        given = urlencode({key: value for key, value in query.items() if value is not None})
        return f"/policies/{quote(name, safe='')}{action}{'?' * bool(given)}{given}"

    @staticmethod
    def cell_path(*steps: str) -> str:
        """Return the path of a cell's route, from its name and any further steps."""
        return "/".join(["/cells", *(quote(step, safe="") for step in steps)])

    def close(self) -> None:
        self._connection.close()

    @cached_property
    def kpi_token(self) -> str | None:
        """The token that goes with KPIs, if there is one."""
        if given := self._given_token or tokens.from_environment("XAPP_KPI_TOKEN"):
            return given
        return self._token and tokens.kpi_token(self._token)

    @cached_property
    def _token(self) -> str | None:
        if token := self._given_token or tokens.from_environment("XAPP_TOKEN"):
            return token
        return tokens.stored_token(tokens.default_data_dir()) if tokens.is_loopback(self._connection.host) else None

    def _change(self, method: str, path: str, body: bytes = b"") -> dict[str, Any]:
        self.close()  # On a new connection nothing is ever sent twice.
        reply = self.call(method, path, body, self._token, CHANGE_TIMEOUT_S)
        return self._read(_read_policy, reply) if reply or method != "DELETE" else {}

    def _change_cell(self, method: str, path: str, body: bytes = b"") -> dict[str, Any]:
        return self._read(_read_object, self.call(method, path, body, self._token, CHANGE_TIMEOUT_S))

    def _read[T](self, read: Callable[[bytes], T], reply: bytes) -> T:
        try:
            return read(reply)
        except msgspec.DecodeError, UnicodeDecodeError:
            raise NoAnswer(f"what answers at {self._connection.url} is not an xApp") from None
