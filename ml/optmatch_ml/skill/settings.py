"""Options of the `[model.skill]` table."""

from optmatch_warehouse.schemas import StrictModel


class SkillSettings(StrictModel):
    """Options of the `[model.skill]` table."""
