"""The papers' learners and PPO on `ran`, with their default settings. It takes about 15 minutes of CPU."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scale import scaled
from benchmarks.tables import record
from trainer.compare import workers
from trainer.compare.cache import RunCache
from trainer.compare.comparisons import lead, method_table
from trainer.compare.findings import Findings
from trainer.compare.plan import Plan
from trainer.compare.runs import work
from trainer.compare.study import Budget, Study
from trainer.evaluation import half_width
from xapp.problems.ran.scenario import Scenario

LEARNERS = scaled(("ppo", "d3qn", "qgjra", "rapo-td3"), ("d3qn",))
METHODS = {"no-quotas": "No quotas", **{name: f"`{name}`" for name in LEARNERS}, "rule": "The rule", "ran": "`ran`"}
BUDGET = scaled(Budget(None, 3), Budget(1, 2))


def _scores(plan: Plan) -> Findings:
    yield method_table("scores", "", plan.compare(list(METHODS), Scenario()), {"Score": ("score", ".3f")})


def main() -> None:
    study = Study("learners", "", "ran", {"": _scores}, BUDGET, (), networks=scaled(100, 2), periods=scaled(None, 2))
    with TemporaryDirectory() as folder:
        plan, cache = Plan(study), RunCache(Path(folder))
        for task in map(work, workers.pending([plan], cache)):
            assert not task.error, task.error
            cache.save(task)
        methods, rows = plan.findings("", cache)[1], []
        for label, method in zip(METHODS.values(), methods, strict=True):
            gains = lead(method, methods[0]).samples
            rows.append((label, method.mean("score").mean(), gains.mean(), half_width(gains)))
    record("scores_learners", ("Method", ("Score", ".3f"), ("Over no quotas", "+.3f"), ("±", ".3f")), rows)


if __name__ == "__main__":
    main()
