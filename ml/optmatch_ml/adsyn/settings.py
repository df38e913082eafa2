"""Options of the `[model.adsyn]` table."""

from typing import Annotated, Any, Literal

from pydantic import Field

from optmatch_warehouse.schemas import StrictModel


class AdSynSettings(StrictModel):
    """Options of the `[model.adsyn]` table."""

    max_agent_count: int = Field(default=768, ge=2, le=4096)
    """The graph's largest vertex count. Beyond it, the rarest agents share the pooled agent."""
    compatibility: Literal["fraction", "decay"] = "fraction"
    """The compatibility function: 1 / d, or 2 ** (-d / compatibility_half_life)."""
    compatibility_half_life: float = Field(default=2.0, ge=0.1, allow_inf_nan=False)
    """The paper's h, in edges."""
    draw_threshold: float = Field(default=0.0, ge=0, allow_inf_nan=False)
    """The paper's epsilon: a predicted margin of smaller magnitude is classified as a draw."""

    ridge: Annotated[float, Field(ge=0, allow_inf_nan=False)] | Literal["auto"] = "auto"
    """The penalty on squared capabilities; "auto" maximizes the marginal likelihood."""
    duration_weighting: bool = True
    """Whether a stint's expected margin and its variance are proportional to its duration."""
    annual_decay: float = Field(default=0.5, gt=0, le=1)
    """The weight of a one-year-old observation relative to a new one; 1 weights all equally."""

    edge_probability: float = Field(default=0.5, gt=0, le=1)
    """The paper's p, for the initial random graph."""
    max_steps: int = Field(default=3000, ge=0)
    """The largest count of annealing steps."""
    max_rejections: int = Field(default=1000, ge=1)
    """The paper's K: annealing stops after this many consecutive rejected neighbors."""
    initial_temperature: float = Field(default=0.01, ge=0, allow_inf_nan=False)
    """In units of the training set's Gaussian log-likelihood."""
    early_stopping: bool = True
    """Whether to hold out the latest observations, and keep the graph that predicts them best."""


PAPER_OPTIONS: dict[str, Any] = {
    "compatibility": "fraction",
    "draw_threshold": 0.5,
    "ridge": 0.0,
    "duration_weighting": False,
    "annual_decay": 1.0,
    "max_steps": 50_000,
    "early_stopping": False,
}
"""The options of the method as published."""
