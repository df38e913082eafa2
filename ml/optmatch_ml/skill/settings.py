"""Options of the `[model.skill]` table."""

from pydantic import Field, NonNegativeFloat

from optmatch_warehouse.schemas import StrictModel


class SkillSettings(StrictModel):
    """Options of the `[model.skill]` table."""

    max_covariance_players: int = Field(1024, ge=0, le=4096)
    """The most players that have a full covariance; 0 gives each an independent variance."""
    tuning_iterations: int = Field(2, ge=0, le=20)
    """Jacobians that the hyperparameter fit computes; 0 keeps the initial values."""
    fixed_hyperparameters: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """Values to use instead of fitted ones. A variance of 0 removes that part of the model."""
    use_stacker: bool = True
    """If false, the filter's logit is only calibrated."""
