"""The forms that a user's action can take. Each comes to a minimum and a maximum ratio for every slice."""

import re
from abc import ABC, abstractmethod
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems.arrays import Floats
from xapp.problems.base import Feature
from xapp.problems.ran.batch import Reports
from xapp.problems.ran.scenario import MAX_PRBS
from xapp.problems.ran.state import SHARE

MAX_SPLITS = 4096
_NR_PRBS = 275
_STEP_PERCENT = 10
_SHARES = {"minimums": ("min_ratio",), "maximums": ("max_ratio",), "both": ("min_ratio", "max_ratio")}
FORMS = (*_SHARES, "prbs", "splits")


class ActionForm(ABC):
    """An action's layout, and the ratios that it asks for."""

    name: str
    """With its setting, so that a policy file means the same if a default changes."""

    @abstractmethod
    def layout(self, slices: int) -> list[Feature]:
        """Return the numbers of one action."""

    def choices(self, slices: int) -> int | None:
        """Return the number of actions where an action is one index."""
        return None

    @abstractmethod
    def ratios(self, actions: Floats, reports: Reports) -> Floats:
        """Return (cells, slices, 2): the minimums and maximums as fractions, with NaN for an action that is none."""


class Shares(ActionForm):
    """Each slice's minimum, its maximum, or both. What is not set stays at 0 or 1."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._columns = slice(name == "maximums", 1 + (name != "minimums"))

    def layout(self, slices: int) -> list[Feature]:
        names = _SHARES[self.name]
        return [Feature(name, SHARE, 0, 1, str(index)) for index in range(slices) for name in names]

    def ratios(self, actions: Floats, reports: Reports) -> Floats:
        ratios = np.empty((len(reports), len(reports[0].slices), 2))
        ratios[:] = 0, 1
        ratios[..., self._columns] = actions.reshape(*ratios.shape[:2], -1)
        return ratios


class Prbs(ActionForm):
    """Each slice's own PRBs. More than the cell has are scaled down in proportion."""

    def __init__(self, most: int) -> None:
        self.name = f"prbs:{most}"
        self._most = most

    def layout(self, slices: int) -> list[Feature]:
        return [Feature("prbs", "PRBs", 0, self._most, str(index)) for index in range(slices)]

    def ratios(self, actions: Floats, reports: Reports) -> Floats:
        prbs = actions.clip(0, self._most).astype(float)
        return _partition(prbs / np.maximum(prbs.sum(axis=1), [cell.report.prbs for cell in reports])[:, None])


class Splits(ActionForm):
    """The index of one split of the cell in a list, as ColO-RAN's agents choose."""

    def __init__(self, setting: str) -> None:
        self.name = f"splits:{setting}"
        self._setting = setting

    def layout(self, slices: int) -> list[Feature]:
        return [Feature("split", "index", 0, self.choices(slices) - 1)]

    def choices(self, slices: int) -> int:
        return len(splits(self._setting, slices))

    def ratios(self, actions: Floats, reports: Reports) -> Floats:
        table = splits(self._setting, len(reports[0].slices))
        index = np.rint(actions[:, 0])
        valid = (index >= 0) & (index < len(table))
        return _partition(np.where(valid[:, None], table[np.where(valid, index, 0).astype(int)], np.nan))


def _partition(shares: Floats) -> Floats:
    """A slice's own part of the cell is both its minimum and its maximum."""
    return shares[..., None].repeat(2, axis=2)


@lru_cache(maxsize=64)
def splits(setting: str, slices: int) -> Floats:
    """Return (splits, slices): the shares that a list such as "36/3/11,9/21/20" gives, or a step such as "10".

    A step gives every split in whole steps, with at least one for each slice, in ascending order.
    """
    if "/" in setting:
        rows = [split.split("/") for split in setting.split(",")]
        if wrong := next((row for row in rows if len(row) != slices), None):
            raise BadInput(f"action: split {quoted('/'.join(wrong))} needs one part for each of the {slices} slices")
        parts = np.array(rows, float)
    else:
        steps = 100 // int(setting)
        if not 1 <= (count := comb(steps - 1, slices - 1)) <= MAX_SPLITS:
            raise BadInput(
                f"action: steps of {setting}% give {count:,} splits of {slices} slices, but there must be from 1 to "
                f"{MAX_SPLITS:,}. Choose another step, or list the splits."
            )
        parts = np.diff([(0, *cuts, steps) for cuts in combinations(range(1, steps), slices - 1)]).astype(float)
    shares: Floats = parts / parts.sum(axis=1, keepdims=True)
    return shares


def action_form(text: str) -> ActionForm:
    """Return the form that a text such as "minimums" or "splits:10" names, or raise BadInput."""
    name, _, setting = "".join(text.split()).partition(":")
    if name not in FORMS:
        raise BadInput(f"action: there is no form {quoted(name)}. {suggest(name, FORMS)}")
    number = int(setting) if re.fullmatch("[0-9]{1,4}", setting) else 0
    if name == "prbs":
        if setting and not 1 <= number <= MAX_PRBS:
            raise BadInput(f"action: expected prbs:N, where N is from 1 to {MAX_PRBS}, got {quoted(text)}")
        return Prbs(number or _NR_PRBS)
    if name == "splits":
        if not setting or (number and 100 % number == 0):
            return Splits(str(number or _STEP_PERCENT))
        listed = setting.split(",")
        if len(listed) > MAX_SPLITS or not all(map(_is_split, listed)):
            raise BadInput(
                f"action: expected a step that divides 100, as in splits:10, or up to {MAX_SPLITS:,} splits in whole "
                f"parts, as in splits:50/30/20,20/30/50, got {quoted(text)}"
            )
        return Splits(setting)
    if setting:
        raise BadInput(f'action: form "{name}" takes no setting, got {quoted(text)}')
    return Shares(name)


def _is_split(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,4}(/[0-9]{1,4})+", text) and text.strip("0/"))
