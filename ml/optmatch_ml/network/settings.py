"""Options of the `[model.network]` table."""

from typing import Literal

from pydantic import Field

from optmatch_warehouse.schemas import StrictModel

type Tower = Literal["synergy", "suppression", "features"]


class NetworkSettings(StrictModel):
    """Options of the `[model.network]` table. The paper's baselines read them too."""

    towers: tuple[Tower, ...] = Field(default=("synergy", "suppression", "features"), min_length=1)
    """The player vectors that the model takes. `["features"]` is the variant of Table 3."""
    task: Literal["auto", "win", "score"] = "auto"
    """`score` fits the relative outcome of equation 2; `auto` selects it where there are scores."""
    win_loss: Literal["logistic", "hinge"] = "logistic"
    attention: bool = True
    """If false, average pooling replaces equation 14."""
    comparison_bias: bool = False
    """If true, the bias of equation 21 replaces the side term, which breaks antisymmetry."""
    shared_encoders: bool = True
    """If false, each side label has its own Team2Vec layer, as for attackers and defenders."""
    embedding_layer: bool = False
    """If true, hero vectors that are trained with the network replace Hero2Vec's (Table 8)."""
    use_skill_filter: bool = True
    """Whether the network takes the skill filter's player states, and its logit as an offset."""

    head_count: int = Field(default=2, ge=1, le=16)
    head_width: int = Field(default=4, ge=1, le=64)
    team_width: int = Field(default=32, ge=1, le=512)
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    l2_penalty: float = Field(default=0.002, ge=0, le=1)
    max_steps: int = Field(default=1200, ge=1, le=1_000_000)
    early_stopping_rounds: int = Field(default=8, ge=1)
    """Training stops after this many consecutive validations without a lower loss."""
