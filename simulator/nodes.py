"""Emulated nodes: a world's networks on the wire, in a closed loop with a running xApp."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from time import perf_counter
from typing import Any

import msgspec

from simulator.run_stats import Period
from simulator.world import AnyWorld
from xapp.client import Answer, BaseClient, Kpi, NoAnswer, Refusal, Refused, Request
from xapp.problems.arrays import Floats
from xapp.wire import Result

MANY_NODES = 10_000
"""With this many, the yardsticks are computed while the xApp decides. With fewer, that would show in the latency."""


class Nodes:
    """Emulated nodes. Each period, every one reports, applies its answer, and sends back its KPIs.

    A node whose answer is late, missing or unusable keeps its last allocation. In the first period that is an error
    instead, since it means that the set-up is wrong.

    The rule's score comes from a twin of the world, in which the rule has decided from the start. Taken in the state
    that the policy left, it would move with the policy.
    """

    def __init__(self, world: AnyWorld, client: BaseClient, policy: str, prefix: str) -> None:
        self.world = world
        self.policy = policy
        self._twin = deepcopy(world)
        self._thread = ThreadPoolExecutor(1)
        self._client = client
        self._names = [f"{prefix}-{index + 1}" for index in range(world.count)]
        self._seq = 0

    def trigger(self, event: str) -> None:
        """Set off one of the world's events."""
        for world in (self.world, self._twin):
            world.trigger(event)

    def period(self) -> Period:
        """Run one period, and return its results."""
        world, problem = self.world, self.world.problem
        starts = self._seq % world.episode_steps == 0
        step_twin = self._begin(partial(self._step_twin, starts))
        if starts:
            world.reset()
        find_best = self._begin(world.best_score_sample)
        reports = world.reports()
        requests = [
            Request(self.policy, name, self._seq, report=report)
            for name, report in zip(self._names, problem.unstack(reports), strict=True)
        ]
        started = perf_counter()
        results = self._request_decisions(requests)
        latency_s = perf_counter() - started

        answers = [result if isinstance(result, Answer) else None for result in results]
        in_force = () if all(answers) else problem.write_decisions(world.current_allocation(), reports)
        chosen = [self._decision_in(answer) if answer else in_force[row] for row, answer in enumerate(answers)]
        rule_score, best_score = step_twin(), find_best()
        outcome = world.step(problem.read_decisions(chosen, reports))

        columns = {name: values.tolist() for name, values in outcome.satisfaction.items()}
        kpis = [
            Kpi(
                policy=answer.policy,
                version=answer.version,
                node=answer.node,
                seq=answer.seq,
                source=answer.source,
                score=score,
                rule_score=rule,
                satisfaction={name: min(max(values[row], 0.0), 1.0) for name, values in columns.items()},
            )
            for row, (answer, score, rule) in enumerate(
                zip(answers, outcome.score.tolist(), rule_score.tolist(), strict=True)
            )
            if answer
        ]
        kpi_error = self._send_kpis(kpis)
        self._seq += 1
        return Period(outcome, rule_score, best_score, answers, latency_s, kpi_error)

    def _begin(self, job: Callable[[], Floats]) -> Callable[[], Floats]:
        """Return a function that gives the job's result."""
        return self._thread.submit(job).result if self.world.count >= MANY_NODES else job

    def _step_twin(self, starts: bool) -> Floats:
        if starts:
            self._twin.reset()
        return self._twin.step(self._twin.problem.rule(self._twin.reports())).score

    def _request_decisions(self, requests: list[Request]) -> list[Result | None]:
        client, first = self._client, self._seq == 0
        timeout_s = client.timeout_s
        try:
            if first:
                client.timeout_s = max(timeout_s, 5.0)  # The first period also connects.
            results = client.decide_batch(requests) if len(requests) > 1 else [client.send(requests[0])]
        except NoAnswer, Refused:
            if first:
                raise
            return [None] * len(requests)
        finally:
            client.timeout_s = timeout_s
        if first and isinstance(refusal := results[0], Refusal) and all(isinstance(r, Refusal) for r in results):
            raise Refused(refusal.error)
        return list(results)

    def _decision_in(self, answer: Answer) -> Any:
        return msgspec.convert(answer.decision, self.world.problem.decision_type)

    def _send_kpis(self, kpis: list[Kpi]) -> str | None:
        try:
            self._client.send_kpis(kpis)
        except (NoAnswer, Refused) as error:
            return str(error)
        return None
