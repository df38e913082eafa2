"""Finds the champion's state from before a late, corrected or deleted match."""

from collections.abc import Iterator
from operator import itemgetter

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.loop.history import encode_matches
from optmatch_assets.loop.records import Checkpoint, Fit, IterationRecord
from optmatch_assets.progress import track_progress
from optmatch_assets.tracking.registry import Version
from optmatch_ml.evaluation.history import HistoryMark, convert_to_utc
from optmatch_ml.model_set import ModelSet
from optmatch_ml.persistence import load_model_set, save_model_set

CHECKPOINT_PATH = "checkpoint"


def save_checkpoint(models: ModelSet, fit: Fit, index: pl.DataFrame, result_uri: str) -> None:
    """Store a recomputed state beside the iteration's result.

    Where every night brings a late match, no version's final state is ever valid; this one is.
    """
    save_model_set(models, f"{result_uri}/{CHECKPOINT_PATH}")
    Checkpoint(fit=fit, history=HistoryMark.create(index)).write(f"{result_uri}/{CHECKPOINT_PATH}")


def restore_state(game: Game, record: IterationRecord, index: pl.DataFrame) -> tuple[ModelSet, int]:
    """Return the champion's models with a state that has learned a prefix of `index`, and its size.

    Neither the parameters nor that state have seen the later matches, so those can be scored.
    """

    def load_models(version: Version, subdirectory: str = "") -> ModelSet:
        # Fetched again each time, since listing many remote versions evicts them from the cache.
        return load_model_set(str(game.registry.fetch_files(version) / subdirectory))

    champion = game.registry.get_champion()
    if record.history.is_prefix_of(index):
        return load_models(champion), record.history.match_count
    candidates = [
        (checkpoint.history.match_count, version, subdirectory)
        for checkpoint, version, subdirectory in _list_checkpoints(game, champion)
        if checkpoint.fit == record.fit and checkpoint.history.is_prefix_of(index)
    ]
    if candidates:
        learned_count, version, subdirectory = max(candidates, key=itemgetter(0))
        return load_models(version, subdirectory), learned_count

    models = load_models(champion)
    models.reset_state()
    learned_count = record.fit.training.match_count
    if not record.fit.training.is_prefix_of(index):
        learned_count = int((convert_to_utc(index) <= record.history.last_start_time).sum())
    if learned_count:
        with track_progress(f"Recomputing the state over {learned_count:,} matches"):
            log = encode_matches(game, index.head(learned_count), models.vocabulary)
            models.update_state(log.matches)
    return models, learned_count


def _list_checkpoints(
    game: Game, champion: Version
) -> Iterator[tuple[Checkpoint | IterationRecord, Version, str]]:
    for version in game.registry.list_retained_versions():
        # The matches that a later version learned must be scored by the champion itself.
        if version.number <= champion.number and game.registry.has_files(version):
            yield game.registry.read_record(version), version, ""
            if (path := game.registry.fetch_files(version) / CHECKPOINT_PATH).exists():
                yield Checkpoint.read(str(path)), version, CHECKPOINT_PATH
