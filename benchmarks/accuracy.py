"""Holdout and walk-forward scores on the real data sets, beside the best peer's.

Usage: python -m benchmarks.accuracy LOG.parquet... [--work-dir DIR]

The holdout figure comes from `optmatch run` on the first 80% and `optmatch predict` on the rest.
The walk-forward figure continues that champion, which gives the same result as `backtest`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import measure_command
from optmatch import Client
from optmatch.cli.output import print_table
from optmatch_ml.evaluation.metrics import bootstrap_mean, compute_match_losses, compute_metrics
from optmatch_ml.evaluation.predictions import predict_holdout, predict_walk_forward

# Holdout log loss of the side-only model and of the best peer; see docs/accuracy.md.
REFERENCE_LOSSES = {
    "dota2": (0.6932, 0.6566),
    "nba-box": (0.6889, 0.6392),
    "csgo": (0.6914, 0.6210),
    "dota2-drafts": (0.6913, 0.6789),
    "lol-esports": (0.6900, 0.6196),
    "nba-leaders": (0.6855, 0.6469),
    "hots": (0.6932, 0.6832),
}


def score_data_set(path: Path, directory: Path) -> pl.DataFrame:
    """Return one row per protocol and model."""
    log = pl.read_parquet(path)
    index = log.select("start_time", "match_id").unique().sort("start_time", "match_id")
    training_index = index.head(int(0.8 * len(index)))
    test_log = log.join(training_index, on="match_id", how="anti")
    directory.mkdir(parents=True)
    log.join(training_index, on="match_id", how="semi").write_parquet(directory / "train.parquet")
    known_columns = ["match_id", "start_time", "side", "player_id", "hero", "role"]
    fixtures = test_log.select(name for name in known_columns if name in log.columns)
    fixtures.write_parquet(directory / "fixtures.parquet")

    run = measure_command(directory / "data", "run", directory / "train.parquet")
    printed = measure_command(directory / "data", "predict", directory / "fixtures.parquet").output
    winners = pl.read_csv(printed, schema_overrides={"match_id": pl.String}).join(
        test_log.filter("won"), on=["match_id", "side"], how="semi"
    )
    champion = Client(directory / "data").load_champion()
    print(
        f"\n{path.stem}: run {run.seconds:.0f} s ({run.cpu_seconds:.0f} s of CPU), "
        f"{run.peak_gigabytes:.1f} GB; the champion {champion.model_name} has the log loss "
        f"{-winners['win_probability'].log().mean():.4f} through `predict`"
    )

    models = champion.models
    holdout = predict_holdout(models, models.vocabulary.encode_log(test_log))
    models.vocabulary.extend(test_log)
    walk_forward = predict_walk_forward(models, models.vocabulary.encode_log(test_log))
    side_loss, peer_loss = REFERENCE_LOSSES.get(path.stem, (np.nan, np.nan))
    rows = []
    for protocol, predictions in (("holdout", holdout), ("walk-forward", walk_forward)):
        for (model,), own in predictions.group_by("model", maintain_order=True):
            losses = compute_match_losses(own)["log_loss"]
            loss = bootstrap_mean(losses, own["period_start"].to_numpy())
            gain_ratio = (side_loss - loss.estimate) / (side_loss - peer_loss)
            rows.append(
                {"protocol": protocol, "model": model}
                | compute_metrics(own)
                | {"lower": loss.lower, "upper": loss.upper}
                | {"gain_ratio": gain_ratio if protocol == "holdout" else None}
            )
    return pl.DataFrame(rows)


def main() -> None:
    """Print the scores of each log."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--work-dir", type=Path, help="keep the data directories here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for path in arguments.paths:
            print_table(
                score_data_set(path, Path(arguments.work_dir or temporary_directory, path.stem))
            )


if __name__ == "__main__":
    main()
