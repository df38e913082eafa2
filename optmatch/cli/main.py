"""The `optmatch` command."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress

import typer

from optmatch.cli import data, matchmaking, models, pipeline, queries
from optmatch.cli.output import MessageHandler, print_message

DEBUG_VARIABLE = "OPTMATCH_DEBUG"
COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Pipeline": {
        "demo": pipeline.run_demo,
        "run": pipeline.run_pipeline,
        "status": pipeline.show_status,
        "rollback": pipeline.roll_back_champion,
        "ui": pipeline.serve_pages,
    },
    "Data": {
        "init": data.initialize_game,
        "ingest": data.ingest_logs,
        "backfill": pipeline.backfill_logs,
        "export": data.export_table,
        "delete-batch": data.delete_batch,
        "delete-matches": data.delete_matches,
    },
    "Matchmaking": {
        "plan": matchmaking.plan_queue,
        "serve": matchmaking.serve_champion,
        "simulate": matchmaking.simulate_arms,
    },
    "Models": {
        "predict": models.predict_matches,
        "backtest": models.run_backtest,
        "reproduce": models.reproduce_paper,
    },
    "Analytics": {
        "report": queries.write_report,
        "leaderboard": queries.show_leaderboard,
        "explain": queries.explain_prediction,
        "recommend-lineup": queries.recommend_lineup,
        "recommend-pick": queries.recommend_pick,
        "find-similar": queries.find_similar,
    },
}


def build_app() -> typer.Typer:
    """Return the application with every command."""
    app = typer.Typer(
        help="Learns match outcomes from team-game logs, and plans fair matches.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel, commands in COMMANDS.items():
        for name, function in commands.items():
            app.command(name, rich_help_panel=panel)(function)
    return app


def run_command(arguments: list[str]) -> int:
    """Run one command, and return its exit code. A failure prints its cause and no traceback."""
    for package in ("optmatch", "optmatch_assets"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [MessageHandler()], False
        logger.setLevel(logging.INFO)
    try:
        build_app()(arguments, prog_name="optmatch")
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        from optmatch_assets.error_messages import describe_error

        print_message(f"Error: {describe_error(error)}")
        return 1
    return 0


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    exit_code = run_command(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError as error:
        exit_code = exit_code or 1
        with suppress(OSError):
            print_message(f"Error: cannot write the output: {error}")
    # Every file is closed by now, and finalizing PyTorch, Dagster and MLflow takes seconds.
    os._exit(exit_code)
