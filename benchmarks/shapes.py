"""Every command, Python call and endpoint, cold and warm, on logs of unusual shapes.

Usage: python -m benchmarks.shapes [NAME_OR_LOG...] [--work-dir DIR]

An argument is the name of a simulated shape, or the path of a Parquet match log. `command` is a new
process. `first` and `again` are calls of a new `Client`, or requests to a new service.
"""

import argparse
import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import measure_command, start_service
from benchmarks.planner_queues import build_solo_queue
from benchmarks.shape_logs import SHAPES, Shape, simulate_shape, write_log
from optmatch import Client
from optmatch.tables import TABLE_NAMES

FIXTURE_COUNT = 100
QUEUE_SIZE = 1_000
NEW_FRACTION = 0.005
FEW_MODELS_CONFIG = """
[training]
models = ["elo"]
initial_champion = "elo"
refit_fraction = 1
refit_days = 365
"""

type Query = tuple[list[object], Callable[[Client], object]]
"""A command's arguments, and the Python call that does the same."""


def time_call(function: Callable[[], object]) -> float:
    """Return the seconds that `function` takes."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def print_command(data_directory: Path, label: str, *arguments: object, end: str = "\n") -> None:
    """Run one command, and print its time and memory."""
    run = measure_command(data_directory, *arguments)
    print(f"{label:28}{run.seconds:8.2f}{run.peak_gigabytes:6.1f}", end=end, flush=True)


def write_requests(log: pl.DataFrame, directory: Path) -> None:
    """Write the last matches as fixtures, and a queue of the log's players."""
    fixtures = log.filter(
        pl.col("match_id").rle_id() >= log["match_id"].n_unique() - FIXTURE_COUNT
    ).select("match_id", "side", "^(player_id|hero)$")
    fixtures.cast(pl.String).write_parquet(directory / "fixtures.parquet")
    player_ids = log["player_id"].drop_nulls().unique(maintain_order=True).head(QUEUE_SIZE)
    queue = build_solo_queue(player_ids.cast(pl.String).to_list(), np.random.default_rng(0))
    queue["team_size"] = len(fixtures) // (2 * FIXTURE_COUNT)
    (directory / "queue.json").write_text(json.dumps(queue))


def list_queries(directory: Path) -> Iterator[Query]:
    """Yield each read-only operation that the game in `directory` supports."""
    fixtures, queue_path = directory / "fixtures.parquet", directory / "queue.json"
    queue, report = json.loads(queue_path.read_bytes()), directory / "report.html"
    client, size = Client(directory / "data"), queue["team_size"]
    players = client.get_leaderboard(2 * size + 10)["player_id"].to_list()
    opponent, roster = players[:size], players[size:]
    yield ["status"], Client.get_status
    yield ["predict", fixtures], lambda client: client.predict_matches(fixtures)
    yield ["plan", queue_path], lambda client: client.plan_matches(queue)
    yield ["report", "--output", report], lambda client: client.write_report(report)
    yield ["leaderboard"], Client.get_leaderboard
    yield ["leaderboard", "--player", roster[0]], lambda each: each.get_player_history(roster[0])
    yield ["explain", fixtures], lambda client: client.explain_matches(fixtures)
    yield (
        ["recommend-lineup", "--roster", ",".join(roster), "--opponent", ",".join(opponent)],
        lambda client: client.recommend_lineup(roster, opponent),
    )
    if client.load_champion().models.vocabulary.layout.has_heroes:
        yield ["recommend-pick"], Client.recommend_pick
    yield (
        ["find-similar", roster[0], "--kind", "player"],
        lambda client: client.find_similar(roster[0], kind="player"),
    )
    for name in TABLE_NAMES:
        arguments = ["export", name, "--output", directory / "export.csv"]
        yield arguments, partial(Client.read_table, name=name)


def print_queries(directory: Path) -> None:
    """Time the read-only operations through each interface."""
    for arguments, call in list_queries(directory):
        label = " ".join(map(str, arguments[: 1 + (arguments[0] == "export")]))
        label += " --player" * ("--player" in arguments)
        print_command(directory / "data", label, *arguments, end="")
        bound_call = partial(call, Client(directory / "data"))
        print(f"{time_call(bound_call):9.3f}{time_call(bound_call):9.3f}", flush=True)
    rows = pl.read_parquet(directory / "fixtures.parquet").to_dicts()
    bodies = {
        "/v1/plan": (directory / "queue.json").read_text(),
        "/v1/predict": json.dumps({"appearances": rows}),
        "/health": None,
        "/metrics": None,
    }
    start_time = time.perf_counter()
    with start_service(directory / "data") as service:
        print(f"{'serve, until it listens':28}{time.perf_counter() - start_time:8.2f}")
        for route, body in bodies.items():

            def send_request(route: str = route, body: str | None = body) -> None:
                service.request("POST" if body else "GET", route, content=body).raise_for_status()

            print(f"{route:42}{time_call(send_request):9.3f}{time_call(send_request):9.3f}")


def accumulate_iterations(log: pl.DataFrame, data_directory: Path, iteration_count: int) -> None:
    """Run the pipeline on each of `iteration_count` parts of `log`, with few models."""
    config_path = data_directory.with_name("few-models.toml")
    config_path.write_text(FEW_MODELS_CONFIG)
    client = Client(data_directory, config=config_path)
    part = pl.col("match_id").rle_id() * iteration_count // log["match_id"].n_unique()
    seconds = []
    for _, rows in log.group_by(part.alias("part"), maintain_order=True):
        seconds.append(time_call(partial(client.run_pipeline, rows)))
        if len(seconds) % 100 == 0:
            print(
                f"{f'median of runs to {len(seconds)}':42}{np.median(seconds[-100:]):18.3f}",
                flush=True,
            )


def run_benchmark(log: pl.DataFrame, directory: Path, shape: Shape | None) -> None:
    """Load `log` in three parts, and print the time of every operation."""
    log = log.sort("start_time", "match_id")
    match_index, match_count = pl.col("match_id").rle_id(), log["match_id"].n_unique()
    part = (match_count - 1 - match_index) // max(1, int(NEW_FRACTION * match_count))
    sources = [directory / name for name in ("history", "second", "third")]
    for source, is_selected in zip(sources, (part > 1, part == 1, part == 0), strict=True):
        write_log(
            log.filter(is_selected),
            source,
            has_file_per_match=bool(shape and shape.has_file_per_match),
        )
    write_requests(log, directory)
    measure = partial(print_command, directory / "data")
    if shape and shape.iteration_count:
        accumulate_iterations(log.filter(part > 1), directory / "data", shape.iteration_count)
    measure("ingest", "ingest", sources[0])
    measure("run, first", "run")
    measure("run, new matches", "run", sources[1], end="")
    print(f"{time_call(partial(Client(directory / 'data').run_pipeline, sources[2])):9.3f}")
    measure("run, the same files", "run", *sources)
    print_queries(directory)
    measure("backtest", "backtest")
    measure("delete-matches", "delete-matches", log["match_id"][-1], "--yes")
    last_batch = Client(directory / "data").read_table("batches")["batch_id"][-1]
    measure("delete-batch", "delete-batch", last_batch, "--yes")
    measure("backfill --replay", "backfill", "--replay")
    measure("rollback", "rollback")


def main() -> None:
    """Run the benchmark on each input."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", default=list(SHAPES))
    parser.add_argument("--work-dir", type=Path, help="keep the logs and data directories here")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # the freshness check warns of each old log
    for name in arguments.inputs:
        shape = SHAPES.get(name)
        log = simulate_shape(shape) if shape else pl.read_parquet(name)
        print(f"\n{Path(name).stem:28} command    GB    first    again")
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = (arguments.work_dir or Path(temporary_directory)) / Path(name).stem
            run_benchmark(log, directory, shape)


if __name__ == "__main__":
    main()
