"""What a run seeks: the highest score, the best value of a metric, or the lowest cost."""

from regraft.objectives.base import Objective
from regraft.objectives.cost import CostObjective
from regraft.objectives.metric import MetricObjective
from regraft.objectives.score import ScoreObjective
from regraft.records.metric import Bound, Metric
from regraft.settings.spec import RunSpec

__all__ = ["Objective", "objective_of"]


def objective_of(spec: RunSpec) -> Objective:
    project = spec.project
    bounds = list(map(Bound.parse, project.require))
    if project.metric:
        return MetricObjective(
            bounds,
            Metric(project.metric, bool(project.minimize)),
            is_held_out=bool(project.test_eval),
            is_direction_known=project.minimize is not None,
        )
    if spec.objective == "cost":
        return CostObjective(bounds, spec.max_cost_ratio, spec.no_holdout, spec.margin)
    return ScoreObjective(bounds, spec.max_cost_ratio, spec.no_holdout)
