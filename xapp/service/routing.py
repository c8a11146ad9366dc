"""Which version of a policy answers a request."""

from dataclasses import dataclass

from xapp.service.loaded_policy import LoadedPolicy
from xapp.service.rollout.blocks import block_is_treated, block_of, node_is_treated
from xapp.service.store.policy_state import Trial


@dataclass(frozen=True, slots=True)
class Rollout:
    """What is in force for one policy name. A change makes a new one."""

    live: LoadedPolicy
    shadow: LoadedPolicy | None = None
    trial: Trial | None = None
    treatment: LoadedPolicy | None = None
    """The version on trial, while the trial splits the traffic."""
    control: LoadedPolicy | None = None
    """What it is compared with."""

    def choose(self, node: str | None, seq: int | None) -> LoadedPolicy:
        trial = self.trial
        if trial is None or self.treatment is None or self.control is None:
            return self.live
        if trial.split == "blocks":
            treated = block_is_treated(trial.version, node, self.block(seq)[0], trial.percent)
        else:
            treated = node_is_treated(trial.version, node, trial.percent)
        return self.treatment if treated else self.control

    def block(self, seq: int | None) -> tuple[int, bool]:
        """A period's block of time, and whether the effects of the block before have washed out by then."""
        return block_of(seq, self.live.policy.problem.washout_periods)
