"""The edge tables: counts per day, kept in step with the appearances."""

from collections.abc import Iterable
from datetime import date
from functools import partial

import polars as pl

from optmatch_assets.cluster import map_tasks
from optmatch_assets.game import Game
from optmatch_ml.edge_counts import count_daily_edges, sum_edges
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.schemas import StrictModel
from optmatch_warehouse.selection import Selection
from optmatch_warehouse.settings import LogSettings
from optmatch_warehouse.warehouse import Warehouse

EDGE_COLUMNS = ["match_id", "start_time", "side", "player_id", "hero", "won"]


class EdgeVertices(StrictModel):
    """The column whose values were the vertices when each table was last written."""

    columns: dict[str, str]


def detect_vertex_column(game: Game, table: str) -> str:
    """Return `hero`, or `player_id` if no stored match names a hero."""

    def has_heroes(months: list[date] | None) -> bool:
        rows = game.warehouse.read_table("appearances", months=months, columns=["hero"], sort=False)
        return rows["hero"].count() > 0

    # Both branches avoid a scan of the whole history on a usual night.
    stored = game.read_state(EdgeVertices)
    if stored and stored.columns.get(table) == "player_id":
        return "hero" if has_heroes(game.warehouse.list_pending_months(table)) else "player_id"
    is_found = has_heroes(game.warehouse.list_months()[-1:]) or has_heroes(None)
    return "hero" if is_found else "player_id"


def list_stale_months(game: Game, table: str, vertex_column: str) -> list[date]:
    """Return the months whose appearances changed, or all if the vertex column has."""
    months = set(game.warehouse.list_pending_months(table))
    stored = game.read_state(EdgeVertices)
    if stored is None or stored.columns.get(table) != vertex_column:
        months.update(game.warehouse.list_months())
    return sorted(months)


def refresh_edges(game: Game, table: str) -> pl.DataFrame:
    """Count and store the edges of the stale months, and return them."""
    vertex_column = detect_vertex_column(game, table)
    months = list_stale_months(game, table, vertex_column)
    match_count = game.warehouse.count_matches()
    task = partial(
        _count_months, game.warehouse_uri, game.config, table, vertex_column, match_count
    )
    counts = pl.concat(map_tasks(task, months))
    if months:
        game.warehouse.replace_months(table, counts, months)
    stored = game.read_state(EdgeVertices) or EdgeVertices(columns={})
    game.write_state(EdgeVertices(columns=stored.columns | {table: vertex_column}))
    return counts


def read_edges(game: Game, table: str, selection: Selection | None) -> pl.DataFrame:
    """Return `source, target, weight, match_count` over the selected matches."""
    vertex_column = detect_vertex_column(game, table)
    # Seasons can overlap in time, so a season is not a sum of days.
    if (selection and selection.season) or list_stale_months(game, table, vertex_column):
        return sum_edges(_count_edges(game.warehouse, table, vertex_column, selection, None))
    return sum_edges(game.warehouse.read_table(table, selection, sort=False))


def _count_months(
    warehouse_uri: str,
    settings: LogSettings,
    table: str,
    vertex_column: str,
    match_count: int,
    months: Iterable[date],
) -> pl.DataFrame:
    """Count edges, possibly on a worker. One that lacks the storage would count none."""
    warehouse = Warehouse(warehouse_uri, settings)
    if (visible_count := warehouse.count_matches()) != match_count:
        raise OptMatchError(
            f"a Dask worker finds {visible_count} matches in {warehouse_uri}, expected "
            f"{match_count}; set OPTMATCH_STORAGE_URI to a location that every worker can read"
        )
    return _count_edges(warehouse, table, vertex_column, None, months)


def _count_edges(
    warehouse: Warehouse,
    table: str,
    vertex_column: str,
    selection: Selection | None,
    months: Iterable[date] | None,
) -> pl.DataFrame:
    rows = warehouse.read_table(
        "appearances", selection, months=months, columns=EDGE_COLUMNS, sort=False
    )
    appearances = rows.select("match_id", "start_time", "side", "won", hero=vertex_column)
    return count_daily_edges(appearances, is_directed=table == "suppression_edges")
