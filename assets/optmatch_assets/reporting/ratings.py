"""The catalog and the rating history, which are stored with a version for its queries."""

from contextlib import suppress
from datetime import datetime

import polars as pl

from optmatch_assets.game import Game
from optmatch_assets.loop.history import encode_matches
from optmatch_assets.loop.records import IterationRecord
from optmatch_assets.loop.work_directory import get_result_uri
from optmatch_ml.analytics.catalog import Catalog, build_catalog
from optmatch_ml.analytics.hero_balance import HeroBalance
from optmatch_ml.analytics.rating_history import (
    HISTORY_NAME,
    append_ratings,
    rate_players,
    replay_ratings,
)
from optmatch_ml.persistence import load_frame, load_model_set, save_frame

MAX_REPLAY_CELL_COUNT = 30_000_000
BASE_COLUMN_COUNT = 20


def store_ratings(
    game: Game,
    record: IterationRecord,
    appearances: pl.DataFrame,
    balance: HeroBalance | None,
    reference_time: datetime,
) -> tuple[Catalog, pl.DataFrame]:
    """Add the catalog and the rating history to the iteration's result, and return them.

    A refit replays the history under its new parameters, if that is within the cost limit.
    Otherwise the present ratings extend the previous champion's history.
    """
    uri = get_result_uri(game)
    models = load_model_set(uri, ["skill-filter"])
    # The vocabulary keeps the ids of deleted matches until the next refit.
    ratings = rate_players(models).filter(pl.col("match_count") > 0)
    previous_catalog, history = _read_previous(game)
    heroes = ratings.clear().rename({"player_id": "id"})
    if balance:
        heroes = balance.heroes.select(id="hero", skill="logit").hstack(
            balance.heroes.select("standard_deviation", "match_count")
        )
    catalog = build_catalog(
        appearances, ratings.rename({"player_id": "id"}), heroes, previous_catalog
    )

    column_count = BASE_COLUMN_COUNT + len(models.vocabulary.layout.statistic_names)
    if (
        len(ratings)
        and (record.fit.iteration == record.iteration or history.is_empty())
        and appearances["match_id"].n_unique() == record.history.match_count
        and len(appearances) * column_count <= MAX_REPLAY_CELL_COUNT
    ):
        log = encode_matches(game, game.warehouse.read_match_index(), models.vocabulary)
        history = replay_ratings(models, log, reference_time)
    history = append_ratings(history, ratings, record.history.last_start_time)
    catalog.write(uri)
    save_frame(uri, HISTORY_NAME, history)
    return catalog, history


def _read_previous(game: Game) -> tuple[Catalog | None, pl.DataFrame]:
    # A full refresh is the remedy for a champion whose files are lost, so it must not need them.
    if champion := game.registry.find_champion():
        with suppress(FileNotFoundError):
            directory = str(game.registry.fetch_files(champion))
            return Catalog.read(directory), load_frame(directory, HISTORY_NAME)
    return None, pl.DataFrame()
