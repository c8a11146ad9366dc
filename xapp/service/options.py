"""How one xApp process is set up."""

from dataclasses import dataclass, field
from pathlib import Path

from xapp.service.history.limits import Limits


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    data_dir: Path
    watch_dir: Path | None
    redis: str | None
    max_report_age_s: float
    keep_warm: bool
    busy_poll: bool
    guard: bool
    drain_s: int
    proxy_hosts: tuple[str, ...] = ()
    cells: Path | None = None
    e2: str | None = None
    ric: str | None = None
    ric_services: tuple[str, ...] = ()
    ric_host: str | None = None
    rmr_port: int = 4560
    notify_port: int = 8090
    a1_policy_type: int = 0
    history: Limits = field(default_factory=Limits)
