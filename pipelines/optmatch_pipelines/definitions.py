"""The Dagster definitions of one or more games."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import dagster as dg

from optmatch_assets.definitions.asset_checks import build_asset_checks
from optmatch_assets.definitions.graph import build_assets
from optmatch_assets.definitions.steps import GameResource, GameScope
from optmatch_assets.game import Game, list_games, resolve_data_directory
from optmatch_pipelines.automation import build_schedule, build_sensor
from optmatch_pipelines.jobs import build_ingest_job, build_loop_job
from optmatch_warehouse.errors import OptMatchError


def build_definitions(
    data_dir: str | Path | None = None, games: str | Iterable[str] | None = None
) -> dg.Definitions:
    """Return the assets, checks, jobs, schedules and sensors of `games`, to merge with others.

    By default these are the games in the data directory, or `default` if it has none.
    """
    data_directory = resolve_data_directory(data_dir)
    names = (
        [games] if isinstance(games, str) else games or list_games(data_directory) or ["default"]
    )
    scopes = [GameScope(Game(data_directory, name)) for name in names]
    identifier, count = Counter(scope.identifier for scope in scopes).most_common(1)[0]
    if count > 1:
        raise OptMatchError(f"{count} games have the name {identifier!r} in Dagster; rename one")
    return dg.Definitions.merge(*map(build_game_definitions, scopes))


def build_game_definitions(scope: GameScope) -> dg.Definitions:
    """Return the definitions of one game."""
    game = scope.game
    assets = build_assets(scope)
    ingest_job, loop_job = build_ingest_job(scope), build_loop_job(scope, assets)
    resource = GameResource(
        data_dir=str(game.data_directory),
        game=game.name,
        config_path=str(game.config_path) if game.config_path else None,
    )
    return dg.Definitions(
        assets=assets,
        asset_checks=build_asset_checks(scope),
        jobs=[ingest_job, loop_job],
        schedules=[build_schedule(scope, loop_job)],
        sensors=[build_sensor(scope, ingest_job)],
        resources={scope.resource_key: resource},
    )
