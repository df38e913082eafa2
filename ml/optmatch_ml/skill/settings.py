"""Options of the `[model.skill]` table."""

from pydantic import Field, FiniteFloat, field_validator

from optmatch_warehouse.schemas import StrictModel


class SkillSettings(StrictModel):
    """Options of the `[model.skill]` table."""

    max_covariance_players: int = Field(1024, ge=0, le=4096)
    """The most players that have a full covariance; 0 gives each an independent variance."""
    tuning_iterations: int = Field(2, ge=0, le=20)
    """Jacobians that the hyperparameter fit computes; 0 keeps the initial values."""
    fixed_hyperparameters: dict[str, FiniteFloat] = Field(default_factory=dict)
    """Values to use instead of fitted ones. A variance of 0 removes that part of the model."""
    use_stacker: bool = True
    """If false, the filter's logit is only calibrated."""

    @field_validator("fixed_hyperparameters")
    @classmethod
    def _check_ranges(cls, values: dict[str, float]) -> dict[str, float]:
        for name, value in values.items():
            if name.endswith(("dispersion", "_days", "_scale")) and value <= 0:
                raise ValueError(f"{name} must be positive, got {value}")
            if not name.endswith(("_weight", "_attraction")) and value < 0:
                raise ValueError(f"{name} must not be negative, got {value}")
        return values
