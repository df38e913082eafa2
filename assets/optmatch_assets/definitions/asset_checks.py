"""The data quality checks, as Dagster asset checks on `appearances`."""

import logging

import dagster as dg

from optmatch_assets.data_checks import DATA_CHECKS
from optmatch_assets.definitions.steps import GameScope, report_failure

SKIP_CHECKS_TAG = "optmatch/skip_checks"

logger = logging.getLogger(__name__)


def build_asset_checks(scope: GameScope) -> list[dg.AssetChecksDefinition]:
    """Return one asset check per data check."""
    return [_build_asset_check(scope, name) for name in DATA_CHECKS]


def _build_asset_check(scope: GameScope, name: str) -> dg.AssetChecksDefinition:
    check = DATA_CHECKS[name]

    @dg.asset_check(
        asset=scope.build_key("appearances"),
        name=name,
        description=check.find_problem.__doc__,
        blocking=check.is_blocking,
        required_resource_keys={scope.resource_key},
    )
    def run_check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        with scope.run_step(context, f"check {name}") as game:
            problem = check.find_problem(game)
            skipped_names = context.run.tags.get(SKIP_CHECKS_TAG, "").split(",")
            is_blocking = check.is_blocking and name not in skipped_names
            if problem and is_blocking:
                message = f"{problem}. To train regardless, add --skip-check {name}"
                report_failure(game, context.run.run_id, f"check {name}", message)
            elif problem:
                logger.warning("Warning from the check %s: %s", name, problem)
            severity = dg.AssetCheckSeverity.ERROR if is_blocking else dg.AssetCheckSeverity.WARN
            return dg.AssetCheckResult(passed=not problem, severity=severity, description=problem)

    return run_check
