"""The asset that writes an iteration's report."""

import dagster as dg
import polars as pl

from optmatch_assets.definitions.steps import GameScope
from optmatch_assets.definitions.training_assets import build_result, read_plan
from optmatch_assets.loop.records import IterationRecord
from optmatch_assets.loop.work_directory import get_result_uri
from optmatch_assets.progress import track_progress
from optmatch_ml.report import REPORT_FILE


def build_report_asset(scope: GameScope) -> dg.AssetsDefinition:
    """Return the asset between the evaluation and the champion."""

    @dg.asset(**scope.build_options("report", "evaluation"), kinds={"mlflow"})
    def write_report(context: dg.AssetExecutionContext) -> dg.MaterializeResult[None]:
        """The HTML report, with its tables and figures. One row per sentence of its summary."""
        # SciPy, NetworkX and Numba are slow to import, and loading the definitions needs none.
        from optmatch_assets.reporting.artifacts import store_report
        from optmatch_assets.reporting.gathering import gather_content
        from optmatch_ml.report.rendering import render_report

        with scope.run_step(context, "report") as game, track_progress("Writing the report"):
            run = read_plan(game)[1]
            page = render_report(gather_content(game, IterationRecord.read(get_result_uri(game))))
            store_report(game, run.run_id, page)
            rows = [("attention", sentence) for sentence in page.warnings]
            rows += [("change", sentence) for sentence in page.changes]
            summary = pl.DataFrame(rows, ["kind", "sentence"], orient="row")
            tab = f"/artifacts/{REPORT_FILE}"
            url = game.tracking.build_run_url(run.experiment_id, run.run_id, tab)
            return build_result(summary, run, report=dg.MetadataValue.url(url))

    return write_report
