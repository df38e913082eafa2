"""The tables that `export` prints."""

import polars as pl

from optmatch_assets.edges import read_edges
from optmatch_assets.game import Game
from optmatch_assets.loop.history import read_predictions
from optmatch_ml.evaluation.predictions import list_side_predictions
from optmatch_ml.model_tables import MODEL_TABLES, build_model_table
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import EDGE_TABLES
from optmatch_warehouse.selection import Selection

WAREHOUSE_TABLES = ("appearances", "stints", "batches", "rejected_records")
TABLE_NAMES = (*WAREHOUSE_TABLES, *EDGE_TABLES, "predictions", *MODEL_TABLES)


def read_table(game: Game, name: str, selection: Selection | None) -> pl.DataFrame:
    """Return the table `name`. Those of models come from the champion."""
    if name not in TABLE_NAMES:
        raise OptMatchError(f"unknown table {name!r}; expected one of {', '.join(TABLE_NAMES)}")
    if selection and name in ("batches", *MODEL_TABLES):
        raise OptMatchError(f"{name} has no match dates, so it takes no season or date range")
    if name in WAREHOUSE_TABLES:
        return game.warehouse.read_table(name, selection)
    if name in EDGE_TABLES:
        return read_edges(game, name, selection)
    if name == "predictions":
        return _read_side_predictions(game, selection)
    return build_model_table(game.registry.load_champion(game.registry.get_champion()).models, name)


def _read_side_predictions(game: Game, selection: Selection | None) -> pl.DataFrame:
    index = game.warehouse.read_match_index()
    if selection:
        selected = game.warehouse.read_table("appearances", selection, columns=["match_id"])
        index = index.join(selected, on="match_id", how="semi", maintain_order="left")
    return list_side_predictions(read_predictions(game, index, game.registry.get_latest_number()))
