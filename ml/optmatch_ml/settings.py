"""Options of the `[model]` table."""

from pydantic import Field

from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.embeddings.settings import EmbeddingSettings
from optmatch_ml.network.settings import NetworkSettings
from optmatch_ml.skill.settings import SkillSettings
from optmatch_warehouse.schemas import StrictModel


class ModelSettings(StrictModel):
    """Everything that determines the fitted models, apart from the matches."""

    seed: int = Field(0, ge=0, lt=2**32)
    embeddings: EmbeddingSettings = EmbeddingSettings()
    network: NetworkSettings = NetworkSettings()
    skill: SkillSettings = SkillSettings()
    adsyn: AdSynSettings = AdSynSettings()
