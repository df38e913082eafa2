"""The code location that `workspace.yaml` and `optmatch ui` load: every game's definitions."""

import dagster as dg

from optmatch_pipelines.definitions import build_definitions


@dg.definitions
def load_definitions() -> dg.Definitions:
    """Return the definitions of the games in `OPTMATCH_DATA_DIR`."""
    # The executor also covers materializations and backfills that are started from the UI.
    return dg.Definitions.merge(
        build_definitions(), dg.Definitions(executor=dg.in_process_executor)
    )
