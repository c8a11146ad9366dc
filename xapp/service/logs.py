"""Logging: JSON lines, or plain text on a terminal."""

import logging
import sys
import time
from datetime import UTC, datetime
from typing import Any

import msgspec

from xapp.service.batches import BatchResult
from xapp.wire import MAX_NAME_LENGTH, Refusal

QUIET_S = 1.0

log = logging.getLogger("xapp.decisions")
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_TextFormatter() if sys.stderr.isatty() else _JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("xapp").setLevel(level.upper())


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return {key: value for key, value in vars(record).items() if key not in _STANDARD and value is not None}


def _json(value: Any) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        line = {"time": moment, "level": record.levelname.lower(), "message": record.getMessage(), **_fields(record)}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return _json(line)


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # As JSON, a node's name cannot move the cursor or start a line.
        fields = "".join(f" {key}={_json(value)}" for key, value in _fields(record).items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():7} {record.getMessage()}{fields}"


class DecisionLog:
    """Fallbacks and refusals, each at most once a second. At debug level, the sampled decisions too."""

    def __init__(self) -> None:
        self._quiet_until = {"fallback": 0.0, "refused": 0.0}

    def decided(self, result: BatchResult) -> None:
        if result.reasons and self._due("fallback"):
            row, reason = next(iter(result.reasons.items()))
            log.warning("fallback", extra={**_about(result, row), "reason": reason})
        if log.isEnabledFor(logging.DEBUG):
            for row in range(len(result.requests)):
                log.debug("decided", extra=_about(result, row))

    def refused(self, refusal: Refusal) -> None:
        if self._due("refused"):
            node = refusal.node and refusal.node[:MAX_NAME_LENGTH]
            log.warning("refused", extra={"node": node, "seq": refusal.seq, "detail": refusal.error.detail})

    def _due(self, kind: str) -> bool:
        if (now := time.monotonic()) < self._quiet_until[kind]:
            return False
        self._quiet_until[kind] = now + QUIET_S
        return True


def _about(result: BatchResult, row: int) -> dict[str, Any]:
    runner, request = result.runner, result.requests[row]
    return {"policy": runner.name, "version": runner.policy.version, "node": request.node, "seq": request.seq}
