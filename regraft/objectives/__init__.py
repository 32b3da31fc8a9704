"""What a run seeks: the highest score, the lowest cost, or a metric's best mean or record."""

from regraft.objectives.base import Objective
from regraft.objectives.cost import CostObjective
from regraft.objectives.metric import MetricObjective
from regraft.objectives.record import RecordObjective
from regraft.objectives.score import ScoreObjective
from regraft.problems.catalogue import all_problems
from regraft.records.metric import Bound, Metric
from regraft.settings.spec import RunSpec

__all__ = ["Objective", "objective_of"]


def objective_of(spec: RunSpec) -> Objective:
    project = spec.project
    bounds = list(map(Bound.parse, project.require))
    if project.metric:
        problem = all_problems().get(spec.problem) if spec.problem else None
        return (RecordObjective if spec.objective == "record" else MetricObjective)(
            bounds,
            Metric(project.metric, bool(project.minimize)),
            is_held_out=bool(project.test_eval or (problem and problem.drawn)),
            is_direction_known=project.minimize is not None,
            yardstick=problem.yardstick if problem else None,
        )
    if spec.objective == "cost":
        return CostObjective(bounds, spec.max_cost_ratio, spec.no_holdout, spec.margin)
    return ScoreObjective(bounds, spec.max_cost_ratio, spec.no_holdout)
