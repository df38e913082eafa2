"""The commands that run and operate the learning loop."""

from typing import TYPE_CHECKING, Annotated

import typer

from optmatch.cli import options
from optmatch.cli.options import DEFAULT_GAME, create_client, format_command
from optmatch.cli.output import escape_controls, print_message, print_table

if TYPE_CHECKING:
    from optmatch.client import Client
    from optmatch.results import RunResult

Port = Annotated[int, typer.Option(min=1, max=65_535)]


def run_demo(
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Run the whole pipeline on a small simulated game."""
    from optmatch.demo import FIXTURES_FILE, QUEUE_FILE

    client = create_client(data_dir, game, config)
    result, directory = client.run_demo(), client.game.data_directory
    _print_result(client, result, str(directory / FIXTURES_FILE), str(directory / QUEUE_FILE))


def run_pipeline(
    paths: options.Paths = None,
    overwrite: options.Overwrite = False,
    full_refresh: Annotated[
        bool, typer.Option("--full-refresh", help="Fit from scratch, ignoring the champion.")
    ] = False,
    skip_checks: options.SkipChecks = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Load match logs, then run one iteration of the learning loop."""
    client = create_client(data_dir, game, config)
    result = client.run_pipeline(
        paths, overwrite=overwrite, full_refresh=full_refresh, skip_checks=skip_checks or ()
    )
    _print_result(client, result)


def backfill_logs(
    paths: options.Paths = None,
    season: options.Season = None,
    from_date: options.FromDate = None,
    to_date: options.ToDate = None,
    replay: Annotated[
        bool,
        typer.Option("--replay", help="Parse the retained batches with today's configuration."),
    ] = False,
    overwrite: options.Overwrite = False,
    skip_checks: options.SkipChecks = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Load a season or date range without replacing stored matches, then train once."""
    client = create_client(data_dir, game, config)
    result = client.backfill_logs(
        paths,
        season=season,
        from_date=from_date,
        to_date=to_date,
        replay=replay,
        overwrite=overwrite,
        skip_checks=skip_checks or (),
    )
    _print_result(client, result)


def show_status(
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Show the data, the last run and the champion. Exits 1 when an operator must act."""
    client = create_client(data_dir, game, config)
    status = client.get_status()
    dates = f", from {status.first_date} to {status.last_date}" if status.match_count else ""
    lines = {
        "Game": game,
        "Matches": f"{status.match_count}{dates}",
        "Rejected": f"{status.rejected_count} record(s)",
        "Champion": "none",
        "Last run": "none",
    }
    if record := status.champion:
        flags = ", provisional" * record.is_provisional + ", pinned" * status.is_pinned
        lines["Champion"] = (
            f"{status.champion_version}, {record.model_name}, "
            f"{record.history.match_count} matches learned{flags}"
        )
    if run := status.last_run:
        step = "" if run.state == "succeeded" else f" in the step {run.step}"
        message = f": {run.message}" if run.message else ""
        lines["Last run"] = f"{run.state}{step} at {run.updated_at:%Y-%m-%d %H:%M} UTC{message}"
        lines["Dagster"] = run.dagster_url
        if run.mlflow_url:
            lines["MLflow"] = run.mlflow_url
    if status.needs_attention:
        lines["To retry"] = format_command(client, "run")
    for label, text in lines.items():
        print(f"{label + ':':<10}{escape_controls(text)}")
    raise typer.Exit(int(status.needs_attention))


def roll_back_champion(
    unpin: Annotated[bool, typer.Option("--unpin", help="Allow promotions again.")] = False,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Restore the previous champion, and pin it."""
    client = create_client(data_dir, game, config)
    if unpin:
        client.unpin_champion()
        print_message("The champion is not pinned: the next run may replace it.")
        return
    version = client.roll_back_champion()
    print_message(
        f"{version} is the champion until `{format_command(client, 'rollback', '--unpin')}`."
    )


def serve_pages(
    dagster_port: Port = 3000,
    mlflow_port: Port = 5000,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Serve Dagster's and MLflow's pages on loopback, and run the schedules, until Ctrl-C."""
    from optmatch import web_servers

    web_servers.serve_pages(create_client(data_dir, game, config).game, dagster_port, mlflow_port)


def _print_result(
    client: Client, result: RunResult, fixtures: str = "FIXTURES.csv", queue: str = "QUEUE.json"
) -> None:
    import polars as pl

    if record := result.record:
        marker = pl.when("is_champion").then(pl.lit(" *")).otherwise(pl.lit(""))
        print_table(
            result.metrics.with_columns(pl.col("model") + marker).drop("is_champion"),
            f"Scores on {record.window_match_count:,} matches, predicted before they were learned "
            "(* champion)",
        )
        print_message(f"\n{record.decision}")
    print_message(result.status.message or "")
    if client.game.registry.find_champion():
        print_message("\nNext:")
        report = ["report", "--output", "report.html"]
        pages = [] if client.game.config_path else [["ui"]]  # schedules ignore --config
        for arguments in (["predict", fixtures], ["plan", queue], report, *pages):
            print_message(f"  {format_command(client, *arguments)}")
