"""The A/B test of section 6.3 of the OptMatch paper, in closed loop on a simulated game.

Every arm starts from one log of random matches, and receives the same arrivals. From then on it
sees only the results of its own matches, on which it retrains after each day.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from optmatch_ml.arrays import Array
from optmatch_ml.calibration import compute_log_losses
from optmatch_ml.model_set import ModelSet, fit_model_set
from optmatch_ml.planner.settings import QueueSettings
from optmatch_ml.settings import ModelSettings
from optmatch_ml.simulation import ground_truth
from optmatch_ml.simulation.arms import ARMS, Matchmaker
from optmatch_ml.simulation.game import GameRules, SimulatedGame

ROUND_SECONDS = 10.0
ARRIVALS_PER_ROUND = 90
INITIAL_DAY_COUNT = 10
HOLDOUT_MATCH_COUNT = 4_000
SECONDS_PER_DAY = 86_400
MONITORED_ARM = "optmatch"

GAMES = {"synergy": GameRules(), "no-synergy": GameRules(synergy_scale=0, counter_scale=0)}


@dataclass(frozen=True)
class ExperimentSettings:
    """The size of the experiment."""

    team_size: int
    player_count: int
    initial_match_count: int
    day_count: int
    rounds_per_day: int
    seed: int


@dataclass(frozen=True)
class ExperimentResult:
    """Measurements of one game."""

    matches: pl.DataFrame  # arm, round, score_gap, win_probability_gap, skill_spread, wait_seconds
    log_losses: pl.DataFrame  # training_log, day, log_loss: a row per holdout match


class Experiment:
    """One simulated game, with its initial log and a holdout of random matches."""

    def __init__(
        self, game_name: str, settings: ExperimentSettings, queue_settings: QueueSettings
    ) -> None:
        self._settings = settings
        self._queue_settings = queue_settings
        sizes = {"team_size": settings.team_size, "player_count": settings.player_count}
        self._game = SimulatedGame(replace(GAMES[game_name], **sizes), settings.seed)
        self._initial_log = self._game.simulate_log(settings.initial_match_count, INITIAL_DAY_COUNT)
        self._holdout = self._game.simulate_log(HOLDOUT_MATCH_COUNT, 1)
        self._initial_models = self._fit_models(
            [self._initial_log], [arm.model_name for arm in ARMS.values()]
        )

    def run_arms(self) -> ExperimentResult:
        """Run every arm, then measure what the default arm's own matches taught its model."""
        matches, logs = [], {}
        log_losses = [self._score_models(self._initial_models, "initial", 0)]
        for name in ARMS:
            arm_matches, logs[name], daily_models = self._run_arm(name)
            matches.append(arm_matches.select(pl.lit(name).alias("arm"), pl.all()))
            if name == MONITORED_ARM:
                log_losses += [
                    self._score_models(models, "initial + planned", day)
                    for day, models in enumerate(daily_models, 1)
                ]
        controls = {
            "initial + planned": [self._initial_log, *logs[MONITORED_ARM]],
            "initial + random": [self._initial_log, *logs["random"]],
            "planned only": logs[MONITORED_ARM],
            "random only": logs["random"],
        }
        for label, parts in controls.items():
            models = self._fit_models(parts, [ARMS[MONITORED_ARM].model_name])
            log_losses.append(self._score_models(models, label, self._settings.day_count))
        return ExperimentResult(pl.concat(matches), pl.concat(log_losses))

    def _run_arm(self, name: str) -> tuple[pl.DataFrame, list[pl.DataFrame], list[ModelSet]]:
        """Return an arm's measurements, its daily logs, and the models that it retrained."""
        arm, settings, game = ARMS[name], self._settings, copy.deepcopy(self._game)
        models, retrained = self._initial_models, []
        measurements = []
        logs: list[pl.DataFrame] = []
        for day in range(settings.day_count):
            if day:
                models = self._fit_models([self._initial_log, *logs], [arm.model_name])
                retrained.append(models)
            matchmaker = arm.build_matchmaker(models, settings.team_size, self._queue_settings)
            generator = np.random.default_rng([settings.seed, day])
            players, rounds, waits = run_queue(game, matchmaker, settings.rounds_per_day, generator)
            time_days = INITIAL_DAY_COUNT + day + rounds * ROUND_SECONDS / SECONDS_PER_DAY
            logs.append(game.play_matches(players, game.sample_heroes(players), time_days))
            scores = logs[-1]["score"].to_numpy().reshape(players.shape)[:, :, 0]
            win_probability = ground_truth.compute_win_probability(game, players)
            columns = {
                "round": day * settings.rounds_per_day + rounds,
                "score_gap": np.abs(scores[:, 0] - scores[:, 1]),
                "win_probability_gap": np.abs(2 * win_probability - 1),
                "skill_spread": ground_truth.compute_skill_spread(game, players),
                "wait_seconds": waits,
            }
            measurements.append(pl.DataFrame(columns))
        return pl.concat(measurements), logs, retrained

    def _fit_models(self, logs: list[pl.DataFrame], model_names: list[str]) -> ModelSet:
        return fit_model_set(pl.concat(logs), ModelSettings(seed=self._settings.seed), model_names)

    def _score_models(self, models: ModelSet, training_log: str, day: int) -> pl.DataFrame:
        model_name = ARMS[MONITORED_ARM].model_name
        holdout = models.vocabulary.encode_log(self._holdout).matches
        holdout = replace(holdout, time_days=np.full(len(holdout), models.state_time_days))
        logit = models.predict_outcomes(holdout, [model_name])[model_name].logit
        losses = pl.DataFrame({"log_loss": compute_log_losses(logit, holdout.result)})
        return losses.with_columns(training_log=pl.lit(training_log), day=pl.lit(day))


def run_queue(
    game: SimulatedGame, matchmaker: Matchmaker, round_count: int, generator: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return one day's (match, 2, team size) players, and each match's round and mean wait."""
    arrival_time = np.full(game.rules.player_count, np.inf)  # infinite outside the queue
    matches, rounds, waits = [], [], []
    for round_index in range(round_count):
        now = (round_index + 1) * ROUND_SECONDS
        arrival_count = min(generator.poisson(ARRIVALS_PER_ROUND), len(arrival_time))
        arrivals = generator.choice(len(arrival_time), arrival_count, replace=False)
        times = now - generator.uniform(0, ROUND_SECONDS, arrival_count)
        arrival_time[arrivals] = np.minimum(arrival_time[arrivals], times)
        queue = np.argsort(arrival_time, kind="stable")[: np.isfinite(arrival_time).sum()]
        players = queue[matchmaker(game.player_ids[queue].tolist(), now - arrival_time[queue])]
        # Sides are drawn by lot, so that no arm's team order meets the side advantage.
        is_swapped = game.generator.random((len(players), 1, 1)) < 0.5
        matches.append(np.where(is_swapped, players[:, ::-1], players))
        rounds.append(np.full(len(players), round_index))
        waits.append(now - arrival_time[players].mean(axis=(1, 2)))
        arrival_time[players] = np.inf
    return np.concatenate(matches), np.concatenate(rounds), np.concatenate(waits)
