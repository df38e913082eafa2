"""Options of the `[model.network]` table."""

from optmatch_warehouse.schemas import StrictModel


class NetworkSettings(StrictModel):
    """Options of the `[model.network]` table."""
