"""The skill filter as a component: the Bayesian filter, with the stacker on top."""

from dataclasses import dataclass

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.encoding import CONTEXT_COLUMNS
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

__all__ = ["CONTRIBUTION_NAMES", "PlayerRatings", "SkillFilter"]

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
        rosters = batch.design.rosters
        return {
            "logit": base_logit + side,
            "logit_variance": self.parameters["score_slope"] ** 2 * batch.estimates.variance,
            "base_logit": base_logit,
            "contributions": contributions,
            "row_features": build_row_features(batch),
            "is_new_player": (batch.estimates.match_count == 0) & ~rosters.is_anonymous,
        }

    def rate_players(self, player: Array, time_days: float) -> PlayerRatings:
        """Return the rating at `time_days` of each player code, which may be an unseen one."""
        # Each player faces an anonymous one, whose prior must not depend on them.
        parameters = self.parameters | encode_values({"opponent_weight": 0.0})
        batch = Engine(parameters, self.state).predict_batch(self._build_duels(player, time_days))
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

    def _build_duels(self, player: Array, time_days: float) -> Matches:
        """Return one undrafted match of each player against an anonymous one, with no context."""
        match_count = len(player)
        missing = np.full(2 * match_count, MISSING)
        return Matches(
            cardinalities=dict.fromkeys(("player", "hero"), np.iinfo(np.int32).max),
            team_offsets=np.arange(2 * match_count + 1),
            time_days=np.full(match_count, time_days),
            period=np.zeros(match_count, np.int64),
            age_days=np.zeros(match_count),
            context=dict.fromkeys(("side_pair", *CONTEXT_COLUMNS), missing[::2]),
            player=np.column_stack([player, missing[::2]]).ravel(),
            hero=missing,
            role=missing,
            party_size=np.ones(2 * match_count, np.int64),
            prematch=np.full((2 * match_count, len(self.layout.prematch_names)), np.nan),
            result=np.full(match_count, np.nan),
            score=np.full((match_count, 2), np.nan),
            statistics=np.zeros((2 * match_count, 0)),
        )
