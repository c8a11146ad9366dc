"""A batched environment as Stable-Baselines3 takes it. That library's `make_vec_env` would step copies one by one."""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from xapp.problems.arrays import Bools, Floats


class Sb3VecEnv(VecEnv):
    """Takes one of our environments from `gymnasium.make_vec`. Their episodes end together, by a time limit."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self._envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Floats:
        states = self._begin(self._seeds[0])
        self._reset_seeds()
        return states

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Floats, Floats, Bools, list[dict[str, Any]]]:
        states, rewards, ended, info = self._play(self._actions)
        infos = [{"score": score} for score in info["score"].tolist()]
        if ended:
            # With the last state of an episode that a time limit ended, it adds that state's value to the reward.
            for own, state in zip(infos, states, strict=True):
                own |= {"terminal_observation": state, "TimeLimit.truncated": True}
            states = self.reset()
        return states, rewards.astype(np.float32), np.full(self.num_envs, ended), infos

    def _begin(self, seed: int | None) -> Floats:
        states: Floats = self._envs.reset(seed=seed)[0]
        return states

    def _play(self, actions: NDArray[Any]) -> tuple[Floats, Floats, bool, dict[str, Any]]:
        states, rewards, _, truncated, info = self._envs.step(actions)
        return states, rewards, bool(truncated[0]), info

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._envs, attr_name)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self._envs.close()

    def _unsupported(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("the networks are rows of one environment")

    set_attr = env_method = _unsupported
