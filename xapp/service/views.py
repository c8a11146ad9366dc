"""Policies as operators see them."""

from datetime import datetime
from typing import Any

import msgspec

from xapp.problems.base import Json
from xapp.problems.layout import CodecView, FeatureView, codec_view, feature_views
from xapp.service.loaded_policy import LoadedPolicy
from xapp.service.rollout.shadow import ShadowStats
from xapp.service.service import Service
from xapp.service.store.policy_state import Candidate, Change
from xapp.wire import Request, Stage


class GuardView(msgspec.Struct):
    version: str
    against: str
    split: str
    percent: float
    since: datetime
    why_blocks: str
    verdict: str
    reason: str


class PolicySummary(msgspec.Struct):
    name: str
    problem: str
    version: str
    stage: Stage
    live: str
    candidate: Candidate | None
    previous: tuple[str, ...]
    guard: GuardView | None
    shadow: ShadowStats | None
    recipe: str
    last_change: Change | None


class PolicyList(msgspec.Struct):
    policies: list[PolicySummary]
    unavailable: list[str]
    """The reason for each stored policy or A1 policy that is not in force."""


class PolicyDetail(PolicySummary):
    metadata: Json
    candidate_metadata: Json | None
    state_layout: list[FeatureView]
    """The `state` that /decide takes, at the policy's own size. Where it takes only reports, the actor's own state."""
    action_layout: list[FeatureView]
    codec: CodecView
    example: Request
    example_state: list[float] | None
    history: tuple[Change, ...]


def summary(service: Service, name: str) -> PolicySummary:
    policy = service.engine.rollout(name).live.policy
    state = service.policies.states[name]
    guard = None
    if trial := state.trial:
        verdict = service.guard.verdict(trial)
        about = (trial.version, trial.control, trial.split, trial.percent, trial.since, trial.why)
        guard = GuardView(*about, verdict.finding, verdict.reason)
    return PolicySummary(
        name=name,
        problem=state.problem,
        version=policy.version,
        stage="live",
        live=policy.version,
        candidate=state.candidate,
        previous=state.previous,
        guard=guard,
        shadow=service.shadows.stats(name),
        recipe=policy.metadata.recipe,
        last_change=state.history[-1] if state.history else None,
    )


def detail(service: Service, name: str) -> PolicyDetail:
    rollout, state = service.engine.rollout(name), service.policies.states[name]
    policy, vector = rollout.live.policy, rollout.live.policy.codec.vector
    candidate = (rollout.shadow or rollout.treatment) if state.candidate else None
    example = rollout.live.example
    return PolicyDetail(
        **msgspec.structs.asdict(summary(service, name)),
        metadata=_metadata(rollout.live),
        candidate_metadata=_metadata(candidate) if candidate else None,
        state_layout=feature_views((vector or policy.codec).state_layout(policy.size)),
        action_layout=feature_views(policy.codec.action_layout(policy.size)),
        codec=codec_view(policy.codec, policy.size),
        example=example,
        example_state=vector.encode(policy.problem.stack([example.report]))[0].tolist() if vector else None,
        history=state.history,
    )


def _metadata(loaded: LoadedPolicy) -> dict[str, Any]:
    return {key: value for key, value in msgspec.structs.asdict(loaded.policy.metadata).items() if key != "checks"}
