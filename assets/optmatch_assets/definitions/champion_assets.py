"""The assets that evaluate an iteration and put its result in service."""

import logging

import dagster as dg

from optmatch_assets.definitions.steps import GameScope
from optmatch_assets.definitions.training_assets import build_result, read_plan, tabulate_options
from optmatch_assets.error_messages import describe_error
from optmatch_assets.loop.evaluation import evaluate_iteration
from optmatch_assets.loop.publishing import apply_retention, register_result
from optmatch_assets.loop.records import FitReport, IterationRecord
from optmatch_assets.loop.work_directory import clear_work_directory, get_result_uri
from optmatch_assets.progress import track_progress
from optmatch_assets.run_status import RunStatus, record_status
from optmatch_assets.tracking.analysis import log_summary_metrics
from optmatch_assets.tracking.runs import EvaluationLogger, tabulate_metrics
from optmatch_warehouse.errors import OptMatchError

logger = logging.getLogger(__name__)


def build_evaluation_asset(scope: GameScope, component_names: list[str]) -> dg.AssetsDefinition:
    """Return the asset that scores every model and applies the promotion gate."""

    @dg.asset(**scope.build_options("evaluation", *component_names), kinds={"mlflow"})
    def evaluate_models(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """One row per model: its scores on matches that it predicted before it learned them."""
        with scope.run_step(context, "evaluation") as game:
            plan, run = read_plan(game)
            if missing := set(plan.component_names) - set(component_names):
                raise OptMatchError(f"reload the code location to add the models {sorted(missing)}")
            record = evaluate_iteration(game, plan)
            fitted_names = plan.component_names if plan.refit else []
            reports = {name: FitReport.read(f"{game.work_uri}/{name}") for name in fitted_names}
            EvaluationLogger(game, run, record, reports).log_iteration()
            return build_result(tabulate_metrics(record), run, decision=record.decision)

    return evaluate_models


def build_champion_asset(scope: GameScope) -> dg.AssetsDefinition:
    """Return the last asset. Only it moves the alias, so a failure changes no champion."""

    @dg.asset(**scope.build_options("champion", "evaluation", "report"), kinds={"mlflow"})
    def register_champion(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """The registered model version that `predict`, `plan` and `serve` use."""
        with scope.run_step(context, "champion") as game, track_progress("Registering the model"):
            run = read_plan(game)[1]
            record = IterationRecord.read(get_result_uri(game))
            number = register_result(game, record, run.run_id)
            is_pinned = game.registry.is_pinned()
            log_summary_metrics(game, record)
            game.tracking.client.set_tag(run.run_id, "model_version", str(number))
            if not is_pinned:
                game.registry.set_champion(number)
            game.tracking.client.set_terminated(run.run_id, "FINISHED")
            message = f"Registered {game.name}/{number}" + (
                "; the champion is pinned, so it is unchanged."
                if is_pinned
                else " as the champion."
            )
            status = RunStatus(
                state="succeeded",
                step="champion",
                dagster_run_id=context.run.run_id,
                mlflow_url=run.url,
                message=message,
                model_version=number,
            )
            record_status(game, status)
        try:
            clear_work_directory(game)
            apply_retention(game)
        except Exception as error:  # the new champion is in service, and the next run prunes again
            logger.warning("Old versions were not pruned: %s", describe_error(error))
        values = {"version": number, "model": record.model_name, "is_pinned": is_pinned}
        return build_result(tabulate_options(values | record.metrics[record.model_name]), run)

    return register_champion
