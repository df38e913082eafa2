"""Runs the profiles, the drafts and the belief over matches, period by period."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from optmatch_ml.arrays import Array, Arrays, grow_array
from optmatch_ml.matches import Matches
from optmatch_ml.skill.belief import Belief, create_belief
from optmatch_ml.skill.drafts import (
    HERO_FEATURE_COUNT,
    Drafts,
    create_drafts,
    read_pairs,
    read_picks,
    update_drafts,
)
from optmatch_ml.skill.effects import (
    EFFECT_KINDS,
    create_effect_index,
    get_effect_capacity,
    index_effects,
)
from optmatch_ml.skill.hyperparameters import COVARIATE_GROUPS, build_priors, decode_values
from optmatch_ml.skill.interactions import Interactions, create_interactions, update_interactions
from optmatch_ml.skill.labels import build_evidence, compute_soft_results
from optmatch_ml.skill.measurements import (
    compute_exposure,
    compute_performance,
    expand_prematch,
    rate_performance,
    standardize_statistics,
)
from optmatch_ml.skill.prediction import (
    PAIR_TERMS,
    Design,
    Estimates,
    create_estimates,
    predict_matches,
)
from optmatch_ml.skill.profiles import (
    ROW_FEATURE_COUNT,
    Profiles,
    create_profiles,
    read_profiles,
    update_profiles,
)
from optmatch_ml.skill.rosters import build_rosters
from optmatch_ml.skill.update import Observations, update_belief

MAX_BATCH_ROWS = 100_000
PLAYER_TABLES = (
    "profiles.players",
    "profiles.statistics",
    "profiles.teammates",
    "drafts.picks",
    "drafts.pick_means",
    "belief.players",
)


@dataclass(frozen=True)
class Batch:
    """Matches in the kernels' form, with room for everything that is computed about them."""

    matches: Matches
    design: Design
    prematch: Array  # (row, column)
    row_features: Array  # (row, column)
    hero_features: Array  # (row, column)
    estimates: Estimates


def iterate_steps(history: Matches, cutoff: Array) -> Iterator[tuple[int, int, int, int]]:
    """Yield the range of queries to answer before each period, and then that period's range."""
    offsets = history.period_offsets
    query_offsets = np.searchsorted(cutoff, offsets).tolist()
    for queries, period in zip(pairwise(query_offsets), pairwise(offsets.tolist()), strict=True):
        yield *queries, *period


class Engine:
    """Operates on a `state` in place, under fixed `parameters`."""

    def __init__(self, parameters: Arrays, state: Arrays) -> None:
        self.parameters = parameters
        self.state = state
        groups = {COVARIATE_GROUPS[index] for index in parameters["covariate_group"].tolist()}
        self.has_heroes = bool(parameters["hero_count"][0])
        self.has_history, self.has_picks = "history" in groups, "picks" in groups
        self.kinds = [EFFECT_KINDS[index] for index in parameters["effect_kinds"]]
        self.priors = build_priors(
            decode_values(parameters), parameters["covariate_group"], parameters["effect_kinds"]
        )
        if not state:
            self._create_state()
        self._bind_state()

    def _create_state(self) -> None:
        hero_count = int(self.parameters["hero_count"][0])
        performance_count = len(self.parameters["performance_weights"])
        groups = {
            "profiles": create_profiles(performance_count, has_history=self.has_history),
            "drafts": create_drafts(hero_count),
            "interactions": create_interactions(hero_count),
            "belief": create_belief(self.priors, int(self.parameters["slot_count"][0])),
        }
        for group, arrays in groups.items():
            self.state |= {f"{group}.{name}": values for name, values in arrays.items()}
        self.state |= create_effect_index()

    def _bind_state(self) -> None:
        def get_arrays(group: str, names: tuple[str, ...]) -> list[Array]:
            return [self.state[f"{group}.{name}"] for name in names]

        self.profiles = Profiles(*get_arrays("profiles", Profiles._fields))
        self.drafts = Drafts(*get_arrays("drafts", Drafts._fields))
        self.interactions = Interactions(*get_arrays("interactions", Interactions._fields))
        self.belief = Belief(*get_arrays("belief", Belief._fields))

    def _reserve_tables(self, matches: Matches) -> None:
        for name in PLAYER_TABLES:
            self.state[name] = grow_array(self.state[name], matches.cardinalities["player"])
        if self.has_heroes:
            heroes = grow_array(self.state["drafts.heroes"], matches.cardinalities["hero"])
            heroes[len(self.drafts.heroes) :] = heroes[0]
            self.state["drafts.heroes"] = heroes
        self._bind_state()

    def _build_batch(self, matches: Matches, *, insert: bool) -> Batch:
        rosters = build_rosters(matches, len(self.belief.players), len(self.drafts.heroes))
        effect_index = index_effects(self.state, self.kinds, matches, rosters, insert=insert)
        if insert:
            capacity = get_effect_capacity(self.state)
            self.state["belief.effects"] = grow_array(self.belief.effects, capacity)
            self._bind_state()
        row_count = len(rosters.player)
        covariates = np.zeros((len(matches), len(self.priors.covariate_group)), np.float32)
        design = Design(rosters, covariates, effect_index)
        return Batch(
            matches=matches,
            design=design,
            prematch=expand_prematch(matches, self.parameters),
            row_features=np.zeros((row_count, ROW_FEATURE_COUNT), np.float32),
            hero_features=np.zeros((row_count, HERO_FEATURE_COUNT * self.has_picks), np.float32),
            estimates=create_estimates(design),
        )

    def _read_covariates(self, batch: Batch, start: int, stop: int) -> None:
        rosters, covariates, _ = batch.design
        outputs = (start, stop, covariates)
        read_profiles(self.profiles, rosters, batch.prematch, *outputs, batch.row_features)
        if self.has_heroes:
            read_pairs(self.drafts, self.interactions, rosters, *outputs)
        if self.has_picks:
            read_picks(self.drafts, self.interactions, rosters, *outputs, batch.hero_features)

    def _answer_queries(self, batch: Batch, start: int, stop: int) -> None:
        self._read_covariates(batch, start, stop)
        predict_matches(self.belief, self.priors, batch.design, start, stop, batch.estimates)

    def predict_batch(self, matches: Matches) -> Batch:
        """Return the batch of `matches` with its estimates; the state is not modified."""
        batch = self._build_batch(matches, insert=False)
        self._answer_queries(batch, 0, len(matches))
        return batch

    def learn_matches(self, matches: Matches) -> None:
        """Learn whole periods, in batches that bound the memory."""
        offsets = matches.period_offsets
        batch_index = matches.team_offsets[2 * offsets[:-1]] // MAX_BATCH_ROWS
        starts = offsets[np.flatnonzero(np.diff(batch_index, prepend=-1))]
        for start, stop in pairwise([*starts, len(matches)]):
            history = matches.select(slice(start, stop))
            self.replay_history(history, history.select(slice(0, 0)), offsets[:0])

    def replay_history(
        self, history: Matches, queries: Matches, cutoff: Array
    ) -> tuple[Batch, Batch]:
        """Learn `history`, and answer each query once `cutoff` of its matches are learned."""
        self._reserve_tables(history)
        batch = self._build_batch(history, insert=True)
        query_batch = self._build_batch(queries.hide_results(), insert=False)
        statistics = standardize_statistics(history, self.parameters)
        exposure = compute_exposure(history, self.parameters)
        performance = compute_performance(statistics, history, self.parameters)
        evidence = build_evidence(history, statistics, self.parameters["margin_scale"])
        soft_result = compute_soft_results(evidence, self.parameters["evidence_weights"])
        observations = Observations(
            soft_result,
            rate_performance(performance, self.parameters),
            *np.zeros((2, len(history))),
        )
        design, estimates = batch.design, batch.estimates
        for query_start, query_stop, start, stop in iterate_steps(history, cutoff):
            if query_start < query_stop:
                self._answer_queries(query_batch, query_start, query_stop)
            self._read_covariates(batch, start, stop)
            update_belief(self.belief, self.priors, design, observations, start, stop, estimates)
            update_profiles(self.profiles, design.rosters, exposure, performance, start, stop)
            if self.has_heroes:
                update_drafts(self.drafts, design.rosters, batch.hero_features, start, stop)
                pair_terms = estimates.terms[start:stop, PAIR_TERMS]
                curvature = observations.curvature[start:stop]
                gradient = observations.gradient[start:stop] + curvature * pair_terms.sum(axis=1)
                update_interactions(self.interactions, design.rosters, gradient, curvature, start)
        return batch, query_batch
