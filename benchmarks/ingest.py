"""Times ingestion of a simulated 5v5 log against a bare Polars read plus Delta write.

Usage: python -m benchmarks.ingest [--rows N] [--files N]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from deltalake import write_deltalake

from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.warehouse import Warehouse

PLAYERS_PER_MATCH = 10
PLAYER_COUNT = 50_000
DAY_COUNT = 120


def simulate_log(first_match: int, match_count: int, seconds_per_match: float) -> pl.DataFrame:
    """Return consecutive matches with heroes, scores and three statistics."""
    random = np.random.default_rng(first_match)
    row_count = match_count * PLAYERS_PER_MATCH
    match, slot = np.divmod(np.arange(row_count), PLAYERS_PER_MATCH)
    is_home = slot < PLAYERS_PER_MATCH // 2
    won = is_home == (random.random(match_count) < 0.5)[match]
    seconds = 1_704_067_200 + ((first_match + match) * seconds_per_match).astype(np.int64)
    player = random.integers(PLAYER_COUNT // PLAYERS_PER_MATCH, size=row_count)
    return pl.select(
        match_id=pl.format("match-{}", pl.lit(first_match + match)),
        start_time=pl.from_epoch(pl.lit(seconds)),
        side=pl.when(pl.lit(is_home)).then(pl.lit("home")).otherwise(pl.lit("away")),
        player_id=pl.format("player-{}", pl.lit(player * PLAYERS_PER_MATCH + slot)),
        hero=pl.format("hero-{}", pl.lit(random.integers(120, size=row_count))),
        won=won,
        score=np.where(won, 16, random.integers(16, size=match_count)[match]),
        kills=random.poisson(6, row_count),
        deaths=random.poisson(6, row_count),
        damage=random.gamma(4, 5000, row_count).round(),
    )


def write_inputs(directory: Path, row_count: int, file_count: int) -> None:
    """Write the history, the following day, and a directory with one match per file."""
    match_count = row_count // PLAYERS_PER_MATCH
    interval = DAY_COUNT * 86_400 / match_count
    simulate_log(0, match_count, interval).write_parquet(directory / "history.parquet")
    next_day = simulate_log(match_count, match_count // DAY_COUNT, interval)
    next_day.write_parquet(directory / "day.parquet")
    (directory / "files").mkdir()
    matches = simulate_log(0, file_count, interval).iter_slices(PLAYERS_PER_MATCH)
    for index, match in enumerate(matches):
        match.write_csv(directory / "files" / f"{index}.csv")


def copy_table(source: Path, destination: Path) -> None:
    """The baseline: no validation, partitioning or retention."""
    write_deltalake(destination, pl.read_parquet(source))


def ingest_log(source: Path, destination: Path) -> None:
    """Stage and publish `source`."""
    warehouse = Warehouse(str(destination), LogSettings())
    summary = warehouse.stage_batches([str(source)])
    row_count = warehouse.publish_months("appearances")
    if summary.rejected_count or row_count != summary.added_count * PLAYERS_PER_MATCH:
        raise RuntimeError(f"{source} was not loaded whole: {summary}")


def measure_call(function: Callable[..., None], *arguments: object) -> tuple[float, float, float]:
    """Return the wall seconds and CPU seconds of a call, and the process's peak memory in GB."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    function(*arguments)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return time.perf_counter() - wall_start, time.process_time() - cpu_start, peak_bytes / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--files", type=int, default=2_000)
    arguments = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    # Each step has its own process, so that its peak memory is its own.
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        root = Path(name)
        pool.submit(write_inputs, root, arguments.rows, arguments.files).result()
        steps = {
            "bare read and write": (copy_table, root / "history.parquet", root / "bare"),
            f"ingest {arguments.rows:,} rows": (ingest_log, root / "history.parquet", root / "a"),
            "ingest one more day": (ingest_log, root / "day.parquet", root / "a"),
            "the same day, no history": (ingest_log, root / "day.parquet", root / "b"),
            f"ingest {arguments.files:,} files": (ingest_log, root / "files", root / "c"),
        }
        results = []
        for label, step in steps.items():
            wall, cpu, memory = pool.submit(measure_call, *step).result()
            results.append((wall, cpu))
            print(f"{label:28} {wall:7.2f} s wall {cpu:7.2f} s CPU {memory:5.2f} GB", flush=True)
    (bare_wall, bare_cpu), (wall, cpu) = results[:2]
    print(f"ingest / bare: {wall / bare_wall:.1f} in wall time, {cpu / bare_cpu:.1f} in CPU time")


if __name__ == "__main__":
    main()
