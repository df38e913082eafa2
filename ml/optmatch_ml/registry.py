"""The name, class and dependencies of every component. Classes are imported on first use."""

from collections.abc import Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from optmatch_warehouse.errors import OptMatchError

if TYPE_CHECKING:
    from optmatch_ml.component import Component


@dataclass(frozen=True)
class ComponentSpec:
    """How to build one component."""

    class_path: str
    description: str
    dependencies: tuple[str, ...] = ()
    predicts_outcomes: bool = True

    def load_class(self) -> type[Component]:
        """Import the component's class."""
        component_class: type[Component] = resolve_name(f"optmatch_ml.{self.class_path}")
        return component_class


# Each component is listed after its dependencies.
COMPONENTS = {
    "side-only": ComponentSpec(
        "baselines.side_only:SideOnly", "The side advantage alone: the reference for every gain."
    ),
    "elo": ComponentSpec("baselines.elo:Elo", "Elo ratings, averaged over each side."),
    "openskill": ComponentSpec(
        "baselines.openskill:OpenSkill", "OpenSkill's Plackett-Luce ratings."
    ),
    "logistic-regression": ComponentSpec(
        "baselines.logistic_regression:LogisticRegression",
        "Ridge logistic regression on player and hero ids.",
    ),
    "adsyn": ComponentSpec(
        "adsyn.model:AdSyn", "An Adversarial Synergy Graph, learned by simulated annealing."
    ),
    "rapm": ComponentSpec(
        "baselines.rapm:Rapm", "Regularized adjusted plus-minus, on stints where a log has them."
    ),
    "skill-filter": ComponentSpec(
        "skill.model:SkillFilter",
        "A Bayesian filter over players, heroes, synergies and counters.",
    ),
    "hero-embeddings": ComponentSpec(
        "embeddings.hero_embeddings:HeroEmbeddings",
        "Signed LINE embeddings of the synergy and suppression graphs.",
        predicts_outcomes=False,
    ),
    "player-vectors": ComponentSpec(
        "embeddings.player_vectors:PlayerVectors",
        "Each player's pooled hero embeddings and statistics.",
        dependencies=("hero-embeddings",),
        predicts_outcomes=False,
    ),
    "optmatch-net": ComponentSpec(
        "network.model:OptMatchNet",
        "Three self-attention towers over the player vectors and skill states.",
        dependencies=("player-vectors", "skill-filter"),
    ),
    "vector-regression": ComponentSpec(
        "baselines.vector_regression:VectorRegression",
        "Ridge regression on the teams' mean player vectors: the OptMatch paper's LR.",
        dependencies=("player-vectors",),
    ),
    "xgboost": ComponentSpec(
        "baselines.boosted_trees:BoostedTrees",
        "Gradient-boosted trees on the teams' mean player vectors.",
        dependencies=("player-vectors",),
    ),
    "balance-net": ComponentSpec(
        "baselines.balance_net:BalanceNet",
        "A multilayer network on the player vectors.",
        dependencies=("player-vectors",),
    ),
    "blade-chest": ComponentSpec(
        "baselines.blade_chest:BladeChest",
        "An intransitive comparison of the teams' mean player vectors.",
        dependencies=("player-vectors",),
    ),
    "hoi": ComponentSpec(
        "baselines.hoi:HigherOrderInteractions",
        "Player and hero weights, with factorized interactions between team-mates.",
    ),
    "ensemble": ComponentSpec(
        "skill.ensemble:Ensemble",
        "A calibrated combination of the skill filter, OptMatch-Net and the baselines.",
        dependencies=("skill-filter", "optmatch-net", "elo", "openskill"),
    ),
}

DEFAULT_MODELS = (
    "side-only",
    "elo",
    "openskill",
    "logistic-regression",
    "adsyn",
    "skill-filter",
    "optmatch-net",
    "ensemble",
)


def resolve_components(names: Iterable[str]) -> list[str]:
    """Return `names` and all that they depend on, each after its dependencies."""
    required = set(names)
    if unknown := sorted(required - COMPONENTS.keys()):
        raise OptMatchError(f"unknown model {unknown[0]!r}; expected one of {list(COMPONENTS)}")
    for name, spec in reversed(COMPONENTS.items()):
        if name in required:
            required.update(spec.dependencies)
    return [name for name in COMPONENTS if name in required]
