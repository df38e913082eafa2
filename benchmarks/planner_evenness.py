"""True evenness and skill spread of planned matches, against OpenSkill's best split of tiers.

All games are simulated: 3v3, 2,000 players, 40 heroes, and 30,000 logged matches.
"""

import argparse
from dataclasses import replace

import numpy as np

from optmatch_ml.model_set import ModelSet, fit_model_set
from optmatch_ml.planner.settings import QueueSettings
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation.arms import ARMS
from optmatch_ml.simulation.game import GameRules, SimulatedGame
from optmatch_ml.simulation.ground_truth import compute_expected_advantage, compute_skill_spread

RULES = GameRules(player_count=2000, hero_count=40)
GAMES = {
    "standard": RULES,
    "no-synergy": replace(RULES, synergy_scale=0, counter_scale=0),
    "noisy-statistic": replace(RULES, statistic_noise=2.0, class_count=8),
    "unstructured": replace(RULES, skill_scale=0.6, hero_scale=0.2),
}
QUEUE_SIZES = (60, 600)
SAMPLED_PLAYER_COUNT = 6_000


def build_game(name: str, seed: int) -> SimulatedGame:
    """Return the named game. In `unstructured`, every hero pair has its own random effects."""
    game = SimulatedGame(GAMES[name], seed)
    if name == "unstructured":
        synergy, counter = game.generator.normal(0, 0.15, (2, *game.synergy.shape))
        game.synergy, game.counter = synergy + synergy.T, (counter - counter.T) / 2
    return game


def measure_arm(
    game: SimulatedGame, models: ModelSet, arm_name: str, queue_size: int
) -> tuple[float, float, float]:
    """Return the mean true gap, the mean true skill spread, and the matched share of players."""
    matchmaker = ARMS[arm_name].build_matchmaker(models, game.rules.team_size, QueueSettings())
    generator, matches = np.random.default_rng(0), []
    for _ in range(SAMPLED_PLAYER_COUNT // queue_size):
        queue = generator.choice(game.rules.player_count, queue_size, replace=False)
        matches.append(queue[matchmaker(game.player_ids[queue].tolist(), np.zeros(queue_size))])
    players = np.concatenate(matches)
    gap = np.abs(compute_expected_advantage(game, players)).mean()
    return gap, compute_skill_spread(game, players).mean(), players.size / SAMPLED_PLAYER_COUNT


def print_comparison(name: str, game: SimulatedGame, models: ModelSet) -> None:
    """Print one row for each queue size and planner strategy."""
    for queue_size in QUEUE_SIZES:
        peer_gap, peer_spread, _ = measure_arm(game, models, "openskill-best-split", queue_size)
        for arm_name in ("paper", "optmatch"):
            gap, spread, matched = measure_arm(game, models, arm_name, queue_size)
            print(
                f"simulated {name:15} queue {queue_size:4} {arm_name:8} gap {gap:.3f} "
                f"({peer_gap / gap:.2f} times smaller than OpenSkill's {peer_gap:.3f}), "
                f"spread ratio {spread / peer_spread:.2f}, matched {matched:.1%}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=GAMES, default=list(GAMES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.games:
        game = build_game(name, arguments.seed)
        models = fit_model_set(game.simulate_log(30_000, 60), ModelSettings(), ["ensemble"])
        print_comparison(name, game, models)


if __name__ == "__main__":
    main()
