"""The learned values of a model set, as frames."""

from typing import TYPE_CHECKING, cast

import polars as pl

from optmatch_ml.arrays import Arrays
from optmatch_ml.model_set import ModelSet
from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from optmatch_ml.adsyn.model import AdSyn
    from optmatch_ml.embeddings.hero_embeddings import HeroEmbeddings
    from optmatch_ml.embeddings.player_vectors import PlayerVectors

MODEL_TABLES = {
    "hero_embeddings": "hero-embeddings",
    "player_vectors": "player-vectors",
    "adsyn_edges": "adsyn",
    "adsyn_capabilities": "adsyn",
}
"""The component that each table comes from."""


def build_model_table(models: ModelSet, table: str) -> pl.DataFrame:
    """Return one of `MODEL_TABLES`."""
    name, vocabulary = MODEL_TABLES[table], models.vocabulary
    if name not in models.components:
        raise OptMatchError(f"{table} needs {name}, which the option training.models leaves out")
    if name == "adsyn":
        edges, capabilities = cast("AdSyn", models.components[name]).export_tables(vocabulary)
        return edges if table == "adsyn_edges" else capabilities

    embeddings = cast("HeroEmbeddings", models.components["hero-embeddings"]).get_embeddings()
    if table == "hero_embeddings":
        return _tabulate_spaces(vocabulary.hero_ids.alias("hero"), embeddings)
    builder = cast("PlayerVectors", models.components[name])
    vectors = builder.compute_player_vectors(embeddings)
    player_ids = vocabulary.ids["player_id"]
    features = pl.DataFrame(
        vectors.pop("features")[: len(player_ids)], list(builder.feature_names), orient="row"
    )
    return _tabulate_spaces(player_ids, vectors).hstack(features)


def _tabulate_spaces(ids: pl.Series, spaces: Arrays) -> pl.DataFrame:
    """Return `ids` with a column `SPACE_N` per dimension, without the row that unseen ids share."""
    return ids.to_frame().with_columns(
        pl.Series(f"{space}_{dimension}", values)
        for space, matrix in spaces.items()
        for dimension, values in enumerate(matrix[: len(ids)].T)
    )
