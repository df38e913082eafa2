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
    PAIR_FEATURE_COUNT,
    Drafts,
    create_drafts,
    read_drafts,
    update_drafts,
)
from optmatch_ml.skill.effects import EFFECT_KINDS, create_effect_index, index_effects
from optmatch_ml.skill.hyperparameters import build_priors, decode_values
from optmatch_ml.skill.interactions import Interactions, create_interactions, update_interactions
from optmatch_ml.skill.labels import build_evidence, compute_soft_results
from optmatch_ml.skill.measurements import (
    compute_exposure,
    compute_performance,
    expand_prematch,
    standardize_statistics,
)
from optmatch_ml.skill.prediction import (
    FIRST_EFFECT_TERM,
    Design,
    Estimates,
    create_estimates,
    predict_matches,
)
from optmatch_ml.skill.profiles import (
    CONTEXT_COUNT,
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
    "drafts.habits",
    "belief.players",
)


@dataclass(frozen=True)
class Batch:
    """Matches in the kernels' form, with room for everything that is computed about them."""

    matches: Matches
    design: Design
    prematch: Array  # (row, column)
    context: Array  # (match, column) sums over both sides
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
        self.has_heroes = bool(parameters["hero_count"][0])
        self.kinds = [EFFECT_KINDS[index] for index in parameters["effect_kinds"]]
        self.priors = build_priors(
            decode_values(parameters), parameters["covariate_group"], parameters["effect_kinds"]
        )
        if not state:
            hero_count = int(parameters["hero_count"][0])
            self._set_group(
                "profiles", create_profiles(2 * parameters["statistic_projection"].shape[1])
            )
            self._set_group("drafts", create_drafts(hero_count))
            self._set_group("interactions", create_interactions(hero_count))
            self._set_group("index", create_effect_index())
            self._set_group("belief", create_belief(self.priors, int(parameters["slot_count"][0])))
        self._bind_state()

    def _get_group(self, group: str) -> Arrays:
        return {
            name.partition(".")[2]: values
            for name, values in self.state.items()
            if name.startswith(group)
        }

    def _set_group(self, group: str, arrays: Arrays) -> None:
        self.state |= {f"{group}.{name}": values for name, values in arrays.items()}

    def _bind_state(self) -> None:
        self.profiles = Profiles(**self._get_group("profiles"))
        self.drafts = Drafts(**self._get_group("drafts"))
        self.interactions = Interactions(**self._get_group("interactions"))
        self.belief = Belief(**self._get_group("belief"))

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
        index = self._get_group("index")
        effect_index = index_effects(index, self.kinds, matches, rosters, insert=insert)
        if insert:
            self._set_group("index", index)
            self.state["belief.effects"] = grow_array(self.belief.effects, index["size"][0] + 1)
            self._bind_state()
        row_count = len(rosters.player)
        covariates = np.zeros((len(matches), len(self.priors.covariate_group)), np.float32)
        design = Design(rosters, covariates, effect_index)
        return Batch(
            matches=matches,
            design=design,
            prematch=expand_prematch(matches, self.parameters),
            context=np.zeros((len(matches), CONTEXT_COUNT)),
            row_features=np.zeros((row_count, ROW_FEATURE_COUNT), np.float32),
            hero_features=np.zeros((row_count * self.has_heroes, HERO_FEATURE_COUNT), np.float32),
            estimates=create_estimates(design),
        )

    def _read_covariates(self, batch: Batch, start: int, stop: int) -> None:
        rosters, covariates, _ = batch.design
        read_profiles(
            self.profiles,
            rosters,
            batch.prematch,
            start,
            stop,
            covariates,
            batch.context,
            batch.row_features,
        )
        if self.has_heroes:
            read_drafts(
                self.drafts,
                self.interactions,
                rosters,
                start,
                stop,
                covariates,
                batch.hero_features,
            )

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
        observations = Observations(soft_result, np.zeros(len(history)), np.zeros(len(history)))
        design, estimates = batch.design, batch.estimates
        for query_start, query_stop, start, stop in iterate_steps(history, cutoff):
            if query_start < query_stop:
                self._answer_queries(query_batch, query_start, query_stop)
            self._read_covariates(batch, start, stop)
            update_belief(self.belief, self.priors, design, observations, start, stop, estimates)
            update_profiles(self.profiles, design.rosters, exposure, performance, start, stop)
            if self.has_heroes:
                update_drafts(self.drafts, design.rosters, batch.hero_features, start, stop)
                pair_terms = estimates.terms[start:stop, FIRST_EFFECT_TERM - 2 : FIRST_EFFECT_TERM]
                curvature = observations.curvature[start:stop]
                gradient = observations.gradient[start:stop] + curvature * pair_terms.sum(axis=1)
                update_interactions(self.interactions, design.rosters, gradient, curvature, start)
        return batch, query_batch
