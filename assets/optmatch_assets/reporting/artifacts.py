"""Stores a report with its model version and in its MLflow run."""

from optmatch_assets.game import Game
from optmatch_assets.loop.evaluation import get_result_uri
from optmatch_assets.tracking.runs import log_frame
from optmatch_ml.persistence import write_file
from optmatch_ml.report import REPORT_FILE
from optmatch_ml.report.rendering import Report
from optmatch_ml.report.svg import export_figure

LOGGED_TABLES = (
    "top_synergies",
    "weakest_synergies",
    "top_counters",
    "hero_balance",
    "rating_changes",
    "drift",
)


def store_report(game: Game, run_id: str, report: Report) -> None:
    """Add the page to the iteration's result, and log it with its tables and figures."""
    client = game.tracking.client
    write_file(f"{get_result_uri(game)}/{REPORT_FILE}", report.html.encode())
    client.log_text(run_id, report.html, REPORT_FILE)
    for name, figure in report.figures.items():
        client.log_text(run_id, export_figure(figure), f"figures/{name}.svg")
    for name in LOGGED_TABLES:
        if name in report.tables:
            log_frame(client, run_id, report.tables[name], name)
