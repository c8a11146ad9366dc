"""A user's choice of reward, as a function that gives one finite number for each network."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from simulator.world import Outcome, Reward
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.plugins import import_function
from xapp.problems.arrays import Floats

_HINT = "Each array of the outcome has one row for each network, even where there is only one."


def get_reward(reward: str | Reward | None, named: Mapping[str, Reward]) -> Reward:
    """Return the reward of this name, the first for None, or a user's function with its results checked.

    A function may be named as `module:callable`. It is then kept by that name, so that a checkpoint can hold it.
    """
    if callable(reward):
        return partial(_call, reward)
    if isinstance(reward, str) and import_function(reward):
        return partial(_call, partial(_call_by_name, reward))
    if reward is not None and reward not in named:
        raise BadInput(f"there is no reward {quoted(str(reward))}. {suggest(str(reward), named)}")
    return named[reward or next(iter(named))]


def _call_by_name(name: str, outcome: Outcome) -> Any:
    function = import_function(name)
    assert function
    return function(outcome)


def _call(function: Reward, outcome: Outcome) -> Floats:
    count = len(outcome.score)
    try:
        result: Any = function(_copied(outcome, slice(None)))
    except (TypeError, ValueError, IndexError) as error:
        if count == 1:
            error.add_note(_HINT)
            raise
        result = 0  # It may be written for one network, as with `if outcome.score > 0.9`.
    rewards = np.asarray(result, float)
    # One number for a batch may be a sum over it, which would give each network the others' rewards too.
    if rewards.size == 1 and count > 1:
        return np.concatenate([_call(function, _copied(outcome, slice(row, row + 1))) for row in range(count)])
    if rewards.shape not in ((), (count,), (count, 1)):
        raise BadInput(f"the reward has shape {rewards.shape}, but must be a number or have shape ({count},). {_HINT}")
    if not np.isfinite(rewards).all():
        raise BadInput(f"the reward must be finite, but the function returned {result}")
    return rewards.reshape(count)


def _copied(value: Any, rows: slice) -> Any:
    """Return these rows of an outcome, or of a part of one. They are copies, since `reward -= cost` writes in place."""
    if isinstance(value, np.ndarray):
        return value[rows].copy() if value.ndim else value
    if isinstance(value, dict):
        return {key: _copied(item, rows) for key, item in value.items()}
    if isinstance(value, Outcome):
        return dataclasses.replace(value, **_copied(vars(value), rows))
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_copied(item, rows) for item in value))
    return value
