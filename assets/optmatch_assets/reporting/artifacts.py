"""Stores a report with its model version and in its MLflow run."""

import polars as pl
import polars.selectors as cs

from optmatch_assets.game import Game
from optmatch_assets.loop.work_directory import get_result_uri
from optmatch_assets.tracking.runs import log_frame
from optmatch_ml.report import REPORT_FILE
from optmatch_ml.report.rendering import Report
from optmatch_ml.report.svg import export_figure
from optmatch_warehouse.file_io import write_file

PAIR_COLUMNS = ("first", "second", "effect", "match_count")
LEADING_COLUMNS = {
    "top_synergies": PAIR_COLUMNS,
    "weakest_synergies": PAIR_COLUMNS,
    "top_counters": PAIR_COLUMNS,
    "hero_balance": ("hero", "effect", "win_rate", "match_count"),
    "rating_changes": ("player", "change", "skill", "new_match_count"),
    "drift": ("feature", "stability_index", "earlier", "recent"),
}
"""The tables to log. MLflow shows a table's first four columns until the reader selects more."""


def store_report(game: Game, run_id: str, report: Report) -> None:
    """Add the page to the iteration's result, and log it with its tables and figures."""
    client = game.tracking.client
    write_file(f"{get_result_uri(game)}/{REPORT_FILE}", report.html.encode())
    client.log_text(run_id, report.html, REPORT_FILE)
    for name, figure in report.figures.items():
        client.log_text(run_id, export_figure(figure), f"figures/{name}.svg")
    for name, columns in LEADING_COLUMNS.items():
        if name in report.tables:
            frame = report.tables[name].select(*columns, pl.exclude(columns))
            log_frame(client, run_id, frame.with_columns(cs.float().round(4)), name)
