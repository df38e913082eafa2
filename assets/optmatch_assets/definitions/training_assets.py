"""The assets that plan an iteration and fit its components."""

import logging
from collections.abc import Iterator
from typing import Any

import dagster as dg
import polars as pl

from optmatch_assets.definitions.steps import GameScope, describe_table
from optmatch_assets.game import Game
from optmatch_assets.loop.fitting import fit_component, prepare_refit
from optmatch_assets.loop.planning import INPUT_TABLES, plan_iteration
from optmatch_assets.loop.records import IterationPlan
from optmatch_assets.loop.work_directory import clear_work_directory
from optmatch_assets.progress import track_progress
from optmatch_assets.run_status import RunStatus, build_dagster_url, record_status
from optmatch_assets.tracking.runs import ParentRun, flatten_options, start_iteration_run
from optmatch_ml.registry import COMPONENTS
from optmatch_warehouse.errors import OptMatchError

FULL_REFRESH_TAG = "optmatch/full_refresh"
PLAN_STEP = "training_set"

logger = logging.getLogger(__name__)


def read_plan(game: Game) -> tuple[IterationPlan, ParentRun]:
    """Return the current iteration's plan and MLflow run."""
    try:
        return IterationPlan.read(game.work_uri), ParentRun.read(game.work_uri)
    except FileNotFoundError:
        raise OptMatchError(f"no iteration is in progress; materialize {PLAN_STEP} too") from None


def build_result(
    frame: pl.DataFrame, run: ParentRun, **metadata: Any
) -> dg.MaterializeResult[None]:
    """Return a materialization that previews `frame` and links to the iteration's MLflow run."""
    link = {"mlflow_run": dg.MetadataValue.url(run.url)}
    return dg.MaterializeResult(metadata=describe_table(frame) | link | metadata)


def tabulate_options(options: dict[str, Any]) -> pl.DataFrame:
    """Return nested `options` as a frame of `name` and `value`."""
    rows = [(name, str(value)) for name, value in flatten_options(options).items()]
    return pl.DataFrame(rows, {"name": pl.String, "value": pl.String}, orient="row")


def build_plan_asset(scope: GameScope) -> dg.AssetsDefinition:
    """Return the first asset of an iteration. Without new matches it skips all later ones."""

    @dg.asset(**scope.build_options(PLAN_STEP, *INPUT_TABLES), output_required=False)
    def plan_training(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        """The iteration's plan and MLflow run, and the encoded matches if a refit is due."""
        with scope.run_step(context, PLAN_STEP) as game:
            clear_work_directory(game)
            run_id = context.run.run_id
            plan = plan_iteration(game, context.run.tags.get(FULL_REFRESH_TAG) == "true")
            if isinstance(plan, str):
                context.log.info(plan)
                status = RunStatus(
                    state="succeeded", step=PLAN_STEP, dagster_run_id=run_id, message=plan
                )
                record_status(game, status)
                return
            logger.info("Iteration %d: %s", plan.iteration, plan.reason)
            tags = {"dagster_run_id": run_id, "dagster_url": build_dagster_url(run_id)}
            run = start_iteration_run(game, plan, tags)
            run.write(game.work_uri)
            context.instance.add_run_tags(
                run_id, {"mlflow_run_id": run.run_id, "mlflow_url": run.url}
            )
            if plan.refit:
                prepare_refit(game, plan.refit)
            plan.write(game.work_uri)
        yield build_result(tabulate_options(plan.model_dump(mode="json")), run)

    return plan_training


def build_component_asset(scope: GameScope, name: str) -> dg.AssetsDefinition:
    """Return the asset that fits the parameters of the component `name`."""
    spec = COMPONENTS[name]
    tables = ("synergy_edges", "suppression_edges") if name == "hero-embeddings" else ()

    @dg.asset(
        **scope.build_options(name, PLAN_STEP, *tables, *spec.dependencies),
        description=spec.description,
    )
    def fit_parameters(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        with scope.run_step(context, name) as game:
            plan, run = read_plan(game)
            if plan.refit and name in plan.component_names:
                with track_progress(f"Fitting {name}"):
                    report = fit_component(game, name, plan.component_names, run.run_id)
                summary, fit = report.summary, plan.refit
            else:
                record = game.registry.read_record(game.registry.get_champion())
                summary, fit = record.summaries.get(name, {}), record.fit
            values = summary | {"training_match_count": fit.training.match_count}
            return build_result(tabulate_options(values), run, fit_iteration=fit.iteration)

    return fit_parameters
