"""AdSyn's annealing against a literal Algorithm 1, and the time to train on a whole season.

Usage: python -m benchmarks.adsyn [DATA_DIRECTORY]

With a data directory it uses the 2008-09 NBA season, and otherwise a simulated one. Times are CPU
seconds on one thread.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from benchmarks.adsyn_literal import run_literal_annealing
from optmatch_ml.adsyn.annealing import anneal_graph
from optmatch_ml.adsyn.capabilities import MIN_RIDGE
from optmatch_ml.adsyn.graph import compute_mean_distance, generate_random_graph
from optmatch_ml.adsyn.incremental_fit import IncrementalFit
from optmatch_ml.adsyn.observations import Observations
from optmatch_ml.adsyn.settings import PAPER_OPTIONS, AdSynSettings
from optmatch_ml.adsyn.synergy import Lineups, tabulate_compatibility
from optmatch_ml.model_set import fit_model_set
from optmatch_ml.reproduction.adsyn_paper import SUBSET_PLAYER_COUNT, SUBSET_ROW_COUNT
from optmatch_ml.reproduction.adsyn_paper_models import get_margin
from optmatch_ml.reproduction.adsyn_paper_simulation import simulate_season
from optmatch_ml.reproduction.adsyn_paper_splits import (
    aggregate_pairings,
    list_players,
    normalize_stints,
    select_subset,
)
from optmatch_ml.settings import ModelSettings
from optmatch_warehouse.readers.batches import read_batch
from optmatch_warehouse.settings import LogSettings

SEASON_PATH = "raw/nba-play-by-play-2008-2009.zip"
MEASUREMENT_SECONDS = 2.0
EDGE_PROBABILITIES = (AdSynSettings().edge_probability, 0.1)


def load_season(data_directory: Path | None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return a season's appearances and stints."""
    if data_directory is None:
        return simulate_season(seed=0, team_count=56, game_count=2000)
    path = data_directory / SEASON_PATH
    batch = read_batch(path.read_bytes(), str(path), LogSettings())
    return batch.appearances.drop("source_path"), batch.stints


def measure_step_rate(steps: Iterator[object]) -> float:
    """Return steps per second, excluding the first step, which includes the initial fit."""
    next(steps)
    start, step_count = time.process_time(), 0
    for _ in steps:
        step_count += 1
        if time.process_time() - start > MEASUREMENT_SECONDS:
            break
    return step_count / (time.process_time() - start)


def compare_step_rates(rows: pl.DataFrame, edge_probability: float) -> None:
    """Print the step rates of both implementations, from the same graph and random draws."""
    vertices = list_players(rows).rank("dense").cast(pl.Int64).to_numpy() - 1
    vertex_count, margin = int(vertices.max()) + 1, get_margin(rows)
    settings = AdSynSettings(**PAPER_OPTIONS)
    distance = generate_random_graph(vertex_count, edge_probability, np.random.default_rng(0))

    graph, lineups = nx.from_numpy_array(distance == 1), vertices.reshape(len(rows), 2, -1)
    literal_rate = measure_step_rate(
        run_literal_annealing(graph, lineups, margin, settings, np.random.default_rng(1))
    )
    team_size, ones = np.full(2 * len(rows), lineups.shape[2]), np.ones(len(rows))
    observations = Observations(Lineups(team_size, vertices + 1), margin, ones, ones)
    compatibility = tabulate_compatibility(settings, vertex_count, compute_mean_distance(distance))
    fit = IncrementalFit(observations, distance, compatibility, MIN_RIDGE)
    rate = measure_step_rate(anneal_graph(fit, settings, np.random.default_rng(1)))
    print(
        f"{vertex_count} players, {len(rows)} rows, edge probability {edge_probability}: "
        f"{rate:.0f} steps/s against the literal {literal_rate:.1f}, {rate / literal_rate:.0f}x"
    )


def time_training(appearances: pl.DataFrame, stints: pl.DataFrame) -> None:
    """Print the time to fit the component on a season, and to learn one further period."""
    for preset, options in ("default", {}), ("paper", PAPER_OPTIONS):
        start = time.process_time()
        settings = ModelSettings(adsyn=AdSynSettings(**options))
        models = fit_model_set(appearances, settings, ["adsyn"], stints)
        fit_seconds = time.process_time() - start
        periods = list(models.vocabulary.encode_log(appearances, stints).matches.iterate_periods())
        models.reset_state()
        start = time.process_time()
        for period in periods:
            models.update_state(period)
        update_seconds = (time.process_time() - start) / len(periods)
        print(
            f"whole season, {preset}: fit {fit_seconds:.1f} s, update {1e3 * update_seconds:.1f} ms"
        )


def main() -> None:
    """Run the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, nargs="?")
    data_directory = parser.parse_args().data_directory
    print("NBA 2008-09" if data_directory else "simulated season")
    appearances, stints = load_season(data_directory)
    pairings = aggregate_pairings(normalize_stints(stints))
    with threadpool_limits(1):
        for rows in select_subset(pairings, SUBSET_PLAYER_COUNT, SUBSET_ROW_COUNT), stints:
            for edge_probability in EDGE_PROBABILITIES:
                compare_step_rates(rows, edge_probability)
        time_training(appearances, stints)


if __name__ == "__main__":
    main()
