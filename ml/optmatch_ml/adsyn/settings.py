"""Options of the `[model.adsyn]` table."""

from optmatch_warehouse.schemas import StrictModel


class AdSynSettings(StrictModel):
    """Options of the `[model.adsyn]` table."""
