"""The commands that plan matches: for one queue, as a service, and in simulation."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optmatch.cli import options
from optmatch.cli.options import DEFAULT_GAME, create_client
from optmatch.cli.output import format_interval, print_message, print_table
from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from optmatch_ml.simulation.experiment import ExperimentResult

TOKEN_VARIABLE = "OPTMATCH_TOKEN"
IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


def plan_queue(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A queue as JSON; - for stdin.")],
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Print the plan for a queue, as JSON."""
    from optmatch_ml.planner.messages import parse_queue

    queue = parse_queue(file.read())
    plan = create_client(data_dir, game, config).load_planner().plan_matches(queue)
    print(plan.model_dump_json(indent=2, ensure_ascii=True))


def serve_champion(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    host: Annotated[
        str, typer.Option(help=f"Any address but loopback requires ${TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    reload_seconds: Annotated[
        float, typer.Option(min=0.1, max=86_400, help="The interval between champion checks.")
    ] = 2.0,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Serve plans and predictions over HTTP, following the champion."""
    from functools import partial

    from optmatch.service import server
    from optmatch.service.admission import ServiceLimits
    from optmatch.service.app import build_app
    from optmatch.service.reloader import PlannerReloader
    from optmatch_warehouse.readers.batches import read_fixtures

    token = os.environ.get(TOKEN_VARIABLE)
    address = server.validate_address(host, token)
    client = create_client(data_dir, game, config)
    reloader = PlannerReloader(client.get_champion_version, client.load_planner)
    app = build_app(
        reloader, partial(read_fixtures, settings=client.config), ServiceLimits(), token
    )
    if not token:
        server.restrict_host_header(app, address)
    server.run_server(app, reloader, address, port, reload_seconds)


def simulate_arms(
    days: Annotated[int, typer.Option(min=1, max=365, help="Models retrain after each.")] = 3,
    rounds_per_day: Annotated[int, typer.Option(min=10, max=8000, help="10 s each.")] = 50,
    players: Annotated[int, typer.Option(min=180, max=100_000)] = 500,
    initial_matches: Annotated[int, typer.Option(min=100, max=1_000_000)] = 3000,
    team_size: Annotated[int, typer.Option(min=1, max=6)] = 3,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
    output: Annotated[
        Path | None,
        typer.Option(help="The plots. Default: simulation.png in the data directory."),
    ] = None,
    data_dir: options.DataDirectory = None,
    game: options.GameName = DEFAULT_GAME,
    config: options.ConfigPath = None,
) -> None:
    """Compare five matchmakers in closed loop, on simulated games with and without synergy."""
    from optmatch_ml.simulation.experiment import GAMES, Experiment, ExperimentSettings
    from optmatch_ml.simulation.summary import plot_results

    client = create_client(data_dir, game, config)
    output = output or client.game.data_directory / "simulation.png"
    if output.suffix not in IMAGE_SUFFIXES:
        raise OptMatchError(f"--output must end in one of {IMAGE_SUFFIXES}, got {output.name!r}")
    output.parent.mkdir(parents=True, exist_ok=True)
    settings = ExperimentSettings(team_size, players, initial_matches, days, rounds_per_day, seed)
    results = {}
    for name in GAMES:
        print_message(f"Simulating the {name} game...")
        results[name] = Experiment(name, settings, client.config.queue).run_arms()
        _print_result(name, results[name])
    plot_results(results, output)
    print_message(f"Wrote the plots to {output}")


def _print_result(game_name: str, result: ExperimentResult) -> None:

    from optmatch_ml.simulation.summary import summarize_arms, summarize_log_losses

    interval = format_interval(["estimate", "lower", "upper"], 3)
    arms = summarize_arms(result).with_columns(interval=interval)
    print_table(
        arms.pivot("metric", index="arm", values="interval"),
        f"\nSimulated {game_name} game: means per match, with 95% confidence intervals",
    )
    print_table(
        summarize_log_losses(result).select("training_log", "day", "log_loss", change=interval),
        f"\nSimulated {game_name} game: the default model's log loss on unseen random matches",
    )
