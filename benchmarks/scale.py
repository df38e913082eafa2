"""The whole pipeline at the OptMatch paper's industrial load, beside TrueSkill and OpenSkill.

Usage: python -m benchmarks.scale [paper] [long] [large] [--work-dir DIR]

The log is simulated. A peer's time per match does not depend on the history's length, so its pass
is timed on `--peer-match-count` matches and scaled to the whole log. The load `long` has ten
times the days and matches, and `large` also ten times the players. A new day's size is constant.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import trueskill
from openskill.models import PlackettLuce

from benchmarks.commands import Measurement, measure_command
from benchmarks.shape_logs import move_to_past
from optmatch import Client
from optmatch.cli.output import print_table
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_pipelines.instance import open_instance

MATCH_COUNT = 851_648
PLAYER_COUNT = 33_873
HERO_COUNT = 40
DAY_COUNT = 120
LOADS = {"paper": (1, 1), "long": (10, 1), "large": (10, 10)}  # factors of matches and players
NEW_DAY_COUNT = 3
PAST_DAY_COUNT = 3_650


def write_logs(directory: Path, file_count: int, player_factor: int) -> None:
    """Write the history in files of `MATCH_COUNT` matches, and further days."""
    rules = GameRules(player_count=player_factor * PLAYER_COUNT, hero_count=HERO_COUNT)
    game = SimulatedGame(rules, seed=0)
    (directory / "history").mkdir(parents=True)
    for index in range(file_count):
        log = game.simulate_log(MATCH_COUNT, DAY_COUNT, index * DAY_COUNT)
        move_to_past(log, PAST_DAY_COUNT).write_parquet(directory / "history" / f"{index}.parquet")
    for day in range(NEW_DAY_COUNT):
        log = game.simulate_log(MATCH_COUNT // DAY_COUNT, 1, file_count * DAY_COUNT + day)
        move_to_past(log, PAST_DAY_COUNT).write_parquet(directory / f"day-{day}.parquet")


def time_peer(
    log: pl.DataFrame, create_rating: Callable[[], Any], rate: Callable[..., Any]
) -> float:
    """Return the seconds per match of one pass of a rating package."""
    teams = log.group_by("match_id", maintain_order=True).agg(
        winners=pl.col("player_id").filter("won"), losers=pl.col("player_id").filter(~pl.col("won"))
    )
    matches, ratings = teams.drop("match_id").rows(), defaultdict(create_rating)
    start_time = time.process_time()
    for match in matches:
        rated = rate([[ratings[player] for player in team] for team in match])
        for team, team_ratings in zip(match, rated, strict=True):
            ratings.update(zip(team, team_ratings, strict=True))
    return (time.process_time() - start_time) / len(matches)


def time_filter(client: Client, log: pl.DataFrame) -> float:
    """Return the seconds per match of one pass of the fitted skill filter."""
    models = client.load_champion().models
    matches, skill_filter = (
        models.vocabulary.encode_log(log).matches,
        models.components["skill-filter"],
    )
    skill_filter.update_state(matches.select(slice(0, 1)))  # loads the compiled kernels
    skill_filter.reset_state()
    start_time = time.process_time()
    skill_filter.update_state(matches)
    return (time.process_time() - start_time) / len(matches)


def tabulate_steps(client: Client) -> pl.DataFrame:
    """Return the seconds that each asset took in the first and the last run."""
    with open_instance(client.game.data_directory) as instance:
        runs = instance.get_runs()  # newest first
        rows = [
            (label, step.step_key.partition("__")[2], step.end_time - step.start_time)
            for label, run in (("first", runs[-1]), ("incremental", runs[0]))
            for step in instance.get_run_step_stats(run.run_id)
        ]
    steps = pl.DataFrame(rows, ["run", "step", "seconds"], orient="row")
    table = steps.pivot("run", index="step", values="seconds").sort("first", descending=True)
    return table.with_columns(
        (pl.col("first", "incremental") / pl.col("first", "incremental").sum()).name.suffix(
            "_share"
        )
    )


def run_benchmark(directory: Path, load: str, peer_match_count: int) -> dict[str, Measurement]:
    """Print the timings, ratios and each asset's share, and return the runs by name."""
    write_logs(directory, *LOADS[load])
    measure_run = partial(measure_command, directory / "data", "run")
    runs = {"first run": measure_run(directory / "history")}
    daily_runs = [measure_run(directory / f"day-{day}.parquet") for day in range(NEW_DAY_COUNT)]
    daily_runs.sort(key=lambda run: run.seconds)
    runs["incremental run (median)"] = daily_runs[NEW_DAY_COUNT // 2]
    log = pl.read_parquet(directory / "history" / "0.parquet")
    sample, match_count = log.head(6 * peer_match_count), LOADS[load][0] * MATCH_COUNT
    openskill, client = PlackettLuce(), Client(directory / "data")
    passes = {
        "trueskill": match_count * time_peer(sample, trueskill.Rating, trueskill.rate),
        "openskill": match_count * time_peer(sample, openskill.rating, openskill.rate),
        "skill filter": match_count * time_filter(client, log),
    }
    print(f"\n{load}: {match_count:,} simulated matches")
    for name, seconds in passes.items():
        print(f"one pass of {name}: {seconds:.1f} s")
    speedup = passes["openskill"] / passes["skill filter"]
    print(f"the filter is {speedup:.1f} times as fast as openskill")
    for name, run in runs.items():
        print(
            f"{name}: {run.seconds:.1f} s ({run.cpu_seconds:.1f} s of CPU), "
            f"{run.peak_gigabytes:.1f} GB, "
            f"{run.seconds / passes['trueskill']:.3f} of the trueskill pass"
        )
    print_table(tabulate_steps(client), precision=2)
    return runs


def main() -> None:
    """Run the benchmark on each load, and compare each with the first."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loads", nargs="*", choices=list(LOADS))
    parser.add_argument("--peer-match-count", type=int, default=50_000)
    parser.add_argument("--work-dir", type=Path, help="keep the logs and data directories here")
    arguments = parser.parse_args()
    reference: dict[str, Measurement] = {}
    for load in arguments.loads or LOADS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(arguments.work_dir or temporary_directory, load)
            runs = run_benchmark(directory, load, arguments.peer_match_count)
        for name, run in reference.items():
            print(f"{name}: {runs[name].seconds / run.seconds:.2f} times the first load's time")
        reference = reference or runs


if __name__ == "__main__":
    main()
