"""Options of the `[training]` table."""

from typing import Self

from pydantic import Field, model_validator

from optmatch_ml.registry import COMPONENTS, DEFAULT_MODELS
from optmatch_warehouse.schemas import StrictModel


class TrainingSettings(StrictModel):
    """Which models the loop trains, when it refits them, and how it selects the champion."""

    models: tuple[str, ...] = DEFAULT_MODELS
    initial_champion: str = "ensemble"
    min_match_count: int = Field(default=20, ge=10)
    refit_fraction: float = Field(default=0.05, ge=0)
    refit_days: float = Field(default=30.0, ge=0)
    window_match_count: int = Field(default=500, ge=10)

    @model_validator(mode="after")
    def validate_model_names(self) -> Self:
        """Refuse a name that is not an outcome model."""
        known = [name for name, spec in COMPONENTS.items() if spec.predicts_outcomes]
        for name in (*self.models, self.initial_champion):
            if name not in known:
                raise ValueError(f"unknown model {name!r}; expected one of {known}")
        return self

    @property
    def required_models(self) -> list[str]:
        """The configured models, and those that the gate, the report and the planner need."""
        return list(
            dict.fromkeys([*self.models, self.initial_champion, "side-only", "skill-filter"])
        )
