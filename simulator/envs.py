"""Any world as a Gymnasium environment, batched or single."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from simulator.rewards import get_reward
from simulator.world import Reward, get_world
from xapp.parsing import convert
from xapp.problems import get_codec
from xapp.problems.arrays import Bools, Floats
from xapp.problems.base import Feature, ScenarioConfig
from xapp.problems.scenario_file import load_scenario

type ScenarioLike = ScenarioConfig | Mapping[str, Any] | Path | str | None


class SlicingVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` networks whose states and actions are those that the xApp serves.

    Episodes end together, by a time limit. As in Gymnasium's own vector environments, the next step is the reset: it
    ignores its actions and gives no reward.
    """

    def __init__(
        self,
        problem: str,
        num_envs: int = 1,
        scenario: ScenarioLike = None,
        reward: str | Reward | None = None,
        codec: str | None = None,
        features: Sequence[str] | None = None,
        action: str | None = None,
    ) -> None:
        kind = get_world(problem)
        if isinstance(scenario, Mapping):
            scenario = convert(scenario, kind.problem.scenario_type, "scenario")
        elif not isinstance(scenario, ScenarioConfig):
            scenario = load_scenario(kind.problem, scenario)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = num_envs
        self.codec = get_codec(kind.problem, codec, features, action)
        self.world = kind(self.codec.simulated(scenario), num_envs, self.np_random)
        self._reward = get_reward(reward, kind.rewards)
        self._steps = 0

        size = kind.problem.scenario_size(scenario)
        choices = self.codec.choices(size)
        self._action_shape = (num_envs, *self.codec.action_shape(size))
        actions = _box(self.codec.action_layout(size), self.codec.action_shape(size))
        self._action_range = actions.low, actions.high
        self.single_observation_space = _box(self.codec.state_layout(size), self.codec.state_shape(size))
        self.single_action_space = gymnasium.spaces.Discrete(choices) if choices else actions
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self.world.rng = self.np_random
        self.world.reset()
        self._steps = 0
        return self._observe(), {}

    def step(self, actions: Any) -> tuple[Floats, Floats, Bools, Bools, dict[str, Any]]:
        never = np.zeros(self.num_envs, bool)
        if self._steps == self.world.episode_steps:
            return self.reset()[0], np.zeros(self.num_envs), never, never.copy(), {}
        low, high = self._action_range
        bounded = np.minimum(np.maximum(np.asarray(actions, np.float32).reshape(self._action_shape), low), high)
        outcome = self.world.step(self.codec.decode(bounded, self._reports))
        self._steps += 1
        truncated = np.full(self.num_envs, self._steps == self.world.episode_steps)
        info = {"score": outcome.score, "satisfaction": outcome.satisfaction, **outcome.details}
        return self._observe(), self._reward(outcome), never, truncated, info

    def _observe(self) -> Floats:
        self._reports = self.world.reports()
        return self.codec.encode(self._reports)


class SlicingEnv(gymnasium.Env[Any, Any]):
    """One network. It takes the options of `SlicingVectorEnv`."""

    def __init__(self, problem: str, *, render_mode: None = None, **options: Any) -> None:
        self._batch = SlicingVectorEnv(problem, 1, **options)
        self.world, self.codec = self._batch.world, self._batch.codec
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._batch.np_random = self.np_random
        return self._batch.reset()[0][0], {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        states, rewards, _, truncated, info = self._batch.step(action)
        return states[0], float(rewards[0]), False, bool(truncated[0]), _first(info)


def _box(layout: Sequence[Feature], shape: tuple[int, ...]) -> gymnasium.spaces.Box:
    low, high = np.array([(feature.low, feature.high) for feature in layout], np.float32).T
    return gymnasium.spaces.Box(np.broadcast_to(low, shape), np.broadcast_to(high, shape), dtype=np.float32)


def _first(info: dict[str, Any]) -> dict[str, Any]:
    return {key: _first(value) if isinstance(value, dict) else float(value[0]) for key, value in info.items()}
