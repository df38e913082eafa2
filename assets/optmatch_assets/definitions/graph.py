"""The asset graph of one game."""

import dagster as dg

from optmatch_assets.definitions.champion_assets import build_champion_asset, build_evaluation_asset
from optmatch_assets.definitions.report_asset import build_report_asset
from optmatch_assets.definitions.steps import GameScope
from optmatch_assets.definitions.training_assets import build_component_asset, build_plan_asset
from optmatch_assets.definitions.warehouse_assets import build_warehouse_assets
from optmatch_ml.registry import resolve_components


def build_assets(scope: GameScope) -> list[dg.AssetsDefinition]:
    """Return every asset of the game, from source files to champion."""
    component_names = resolve_components(scope.game.config.training.required_models)
    return [
        *build_warehouse_assets(scope),
        build_plan_asset(scope),
        *(build_component_asset(scope, name) for name in component_names),
        build_evaluation_asset(scope, component_names),
        build_report_asset(scope),
        build_champion_asset(scope),
    ]
