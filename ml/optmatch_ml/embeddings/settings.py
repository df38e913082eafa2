"""Options of the `[model.embeddings]` table."""

from typing import Literal

from pydantic import Field

from optmatch_warehouse.schemas import StrictModel

type SynergyWeight = Literal["count-difference", "rate-difference", "teammate-rate-difference"]
type SuppressionWeight = Literal["count", "count-difference", "rate"]


class EmbeddingSettings(StrictModel):
    """Options of the `[model.embeddings]` table."""

    dimension: int = Field(default=8, ge=1, le=64)
    synergy_weight: SynergyWeight = "count-difference"
    """The link weight of the synergy graph: the rows of Table 6, in order."""
    suppression_weight: SuppressionWeight = "count"
    """The link weight of the suppression graph: the rows of Table 7, in order."""
    first_order_weight: float = Field(default=0.1, ge=0, le=100)
    """The weight of equation 7, which pushes apart similar heroes that make poor team-mates."""
    isolated_vertex_ratio: float = Field(default=1.0, ge=0, le=100)
    """Isolated vertices per vertex in equation 8. With none, a dense graph's weak edges fit
    negative signed products, so their signs are learned in reverse."""
    point_in_time: bool = True
    """If false, a training match's vectors come from the whole history, its own result included."""
    use_draft: bool = True
    """Whether a player's vectors include the embedding of the hero picked in this match."""
