"""The skill filter as a component: the Bayesian filter, with the stacker on top."""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.matches import MISSING, Matches
from optmatch_ml.skill.engine import Batch, Engine
from optmatch_ml.skill.features import (
    CONTRIBUTION_NAMES,
    HEROES,
    SIDE,
    SKILL,
    build_row_features,
    build_stacker_inputs,
)
from optmatch_ml.skill.fitting import fit_filter
from optmatch_ml.skill.hyperparameters import decode_values, encode_values
from optmatch_ml.skill.prediction import ROW_VARIANCE, compute_shrinkage
from optmatch_ml.skill.stacker import apply_stacker, compute_column_weights, fit_stacker
from optmatch_ml.training_set import TrainingSet

RATING_SAMPLE_SIZE = 5_000


@dataclass(frozen=True)
class PlayerRatings:
    """Ratings in logit units, with 0 for a typical player. Each array has the shape (player,)."""

    skill: Array  # the difference of two sides' means approximates their logit before the draft
    hero_effect: Array  # the part of `skill` that is due to the player's usual heroes
    standard_deviation: Array
    match_count: Array


class SkillFilter(Component):
    """Predicts from a Gaussian belief over players, heroes and covariates."""

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        history, settings = training.history, self.settings.skill
        self.parameters = fit_filter(history, self.layout, settings, self.settings.seed)
        self.parameters["horizon_days"] = training.queries.age_days.max(keepdims=True)
        self.reset_state()
        engine, first = Engine(self.parameters, self.state), int(training.cutoff[0])
        engine.learn_matches(history.select(slice(0, first)))
        _, batch = engine.replay_history(
            history.select(slice(first, None)), training.queries, training.cutoff - first
        )
        inputs = build_stacker_inputs(batch, self.parameters)
        stacker, held_out_logit = fit_stacker(inputs, training, self.parameters, settings)
        self.parameters |= stacker

        # Ratings are additive, so they take the stacker's mean weights over recent matches.
        recent = np.flatnonzero(training.is_current)[-RATING_SAMPLE_SIZE:]
        weights = compute_column_weights(inputs.context[recent], self.parameters)
        weights *= compute_shrinkage(batch.estimates)[recent, None]
        self.parameters |= {"rating_weights": weights.mean(axis=0), "rating_offset": np.zeros(1)}
        ratings = self.rate_players(history.player[-RATING_SAMPLE_SIZE:], history.time_days[-1])
        self.parameters["rating_offset"] = ratings.skill.mean(keepdims=True)

        # Dependent models train on these signals, so they get the cross-validated logits.
        signals = self._build_signals(batch)
        correction = held_out_logit - signals["base_logit"]
        for values in (signals["logit"], signals["base_logit"], signals["contributions"][:, SKILL]):
            values += correction
        summary: dict[str, float | int | str] = dict(decode_values(self.parameters))
        summary["covariance_players"] = int(self.parameters["slot_count"][0])
        return FitResult(signals, summary)

    def reset_state(self) -> None:
        self.state = Engine(self.parameters, {}).state

    def update_state(self, matches: Matches) -> None:
        Engine(self.parameters, self.state).learn_matches(matches)

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        return self._build_signals(Engine(self.parameters, self.state).predict_batch(matches))

    def _build_signals(self, batch: Batch) -> Arrays:
        inputs = build_stacker_inputs(batch, self.parameters)
        parts, side = apply_stacker(inputs, batch.matches, self.parameters)
        contributions = parts @ np.eye(len(CONTRIBUTION_NAMES))[inputs.contribution]
        base_logit = contributions.sum(axis=1)
        contributions[:, SIDE] = side
        return {
            "logit": base_logit + side,
            "logit_variance": self.parameters["score_slope"] ** 2 * batch.estimates.variance,
            "base_logit": base_logit,
            "contributions": contributions,
            "row_features": build_row_features(batch),
        }

    def rate_players(self, player: Array, time_days: float) -> PlayerRatings:
        """Return the rating at `time_days` of each player code, which may be an unseen one."""
        # Each player faces an anonymous one, whose prior must not depend on them.
        parameters = self.parameters | encode_values({"opponent_weight": 0.0})
        duels = Matches.build_unplayed(
            dict.fromkeys(("player", "hero"), np.iinfo(np.int32).max),
            self.layout,
            np.column_stack([player, np.full_like(player, MISSING)])[..., None],
            time_days,
        )
        batch = Engine(parameters, self.state).predict_batch(duels)
        inputs = build_stacker_inputs(batch, parameters)
        parts = (
            inputs.columns
            / compute_shrinkage(batch.estimates)[:, None]
            * parameters["rating_weights"]
        )
        variance = np.maximum(batch.estimates.rows[::2, ROW_VARIANCE], 0.0)
        hero_effect = parts[:, inputs.contribution == HEROES].sum(axis=1)
        skill = parts[:, inputs.contribution == SKILL].sum(axis=1) + hero_effect
        return PlayerRatings(
            skill=skill - parameters["rating_offset"],
            hero_effect=hero_effect,
            standard_deviation=np.abs(parameters["score_slope"]) * np.sqrt(variance),
            match_count=batch.estimates.match_count[::2],
        )
