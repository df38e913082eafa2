"""Options of the `[model]` table."""

from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from optmatch_ml.adsyn.settings import PAPER_OPTIONS as ADSYN_PAPER_OPTIONS
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.embeddings.settings import EmbeddingSettings
from optmatch_ml.network.settings import NetworkSettings
from optmatch_ml.skill.settings import SkillSettings
from optmatch_warehouse.schemas import StrictModel

PAPER_PRESET: dict[str, dict[str, Any]] = {
    "embeddings": {
        "first_order_weight": 1.0,
        "isolated_vertex_ratio": 0.0,
        "point_in_time": False,
        "use_draft": False,
    },
    "network": {"win_loss": "hinge", "comparison_bias": True, "use_skill_filter": False},
    "adsyn": ADSYN_PAPER_OPTIONS,
}


class ModelSettings(StrictModel):
    """Everything that determines the fitted models, apart from the matches."""

    preset: Literal["default", "paper"] = "default"
    """`paper` selects both methods as published, for every option that is not set explicitly."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    embeddings: EmbeddingSettings = EmbeddingSettings()
    network: NetworkSettings = NetworkSettings()
    skill: SkillSettings = SkillSettings()
    adsyn: AdSynSettings = AdSynSettings()

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("preset") != "paper":
            return values
        values = dict(values)
        for name, options in PAPER_PRESET.items():
            section = values.get(name, {})
            if isinstance(section, BaseModel):
                section = section.model_dump(exclude_unset=True)
            values[name] = options | section if isinstance(section, dict) else section
        return values
