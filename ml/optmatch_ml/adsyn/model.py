"""AdSyn as a component: the graph is a parameter, and the capabilities are state."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from optmatch_ml.adsyn.graph import add_vertices, compute_mean_distance
from optmatch_ml.adsyn.observations import (
    Observations,
    build_observations,
    compute_recency,
    fit_units,
    get_mode_scale,
)
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.adsyn.synergy import (
    POOLED_AGENT,
    Lineups,
    classify_margins,
    compute_synergy,
    tabulate_compatibility,
)
from optmatch_ml.arrays import Array, Arrays, grow_array
from optmatch_ml.calibration import apply_calibration, fit_calibration
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.matches import MISSING, Matches
from optmatch_ml.training_set import TrainingSet

if TYPE_CHECKING:
    from optmatch_ml.adsyn.learning import LearnedGraph

POOLED_AGENT_ID = "(pooled)"
CALIBRATION_FRACTION = 0.3
SNAPSHOT_COUNT = 12
MAX_WINDOW_COST = 25_000_000  # a row costs its slot pairs plus ROW_COST: 150,000 rows of 5v5
ROW_COST = 64


class AdSyn(Component):
    """An Adversarial Synergy Graph over players, or over heroes in a log that has no players.

    The state holds the normal equations of all observations so far, so its capabilities are always
    the exact least-squares solution. A new agent gets a vertex while `max_agent_count` allows.
    """

    @property
    def options(self) -> AdSynSettings:
        """The options that this component runs with."""
        return self.settings.adsyn

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        history = training.history
        start = _locate_window(history)
        window = history.select(slice(start, None))
        self.parameters = fit_units(window) | {"start_days": window.time_days[:1].copy()}
        synergy, is_held_out = self._predict_queries(training, start)
        weight = training.weight * is_held_out
        self.parameters |= fit_calibration(synergy[:, None], training.queries, weight)
        graph = self._fit_graph(window)
        self.update_state(window)

        summary: dict[str, float | int | str] = {
            "agent_count": len(graph.distance),
            "edge_count": int((graph.distance == 1).sum()) // 2,
            "ridge": graph.ridge,
            "step_count": graph.step_count,
            "selected_step": graph.selected_step,
            "training_accuracy": self._compute_accuracy(window),
        }
        curves = {"training_rmse": graph.training_curve, "validation_rmse": graph.validation_curve}
        curves = {name: curve for name, curve in curves.items() if curve}
        return FitResult(self._build_signals(synergy, training.queries), summary, curves)

    def reset_state(self) -> None:
        agent_count = len(self.parameters["vertex_code"]) + 1
        self.state = {
            name: self.parameters[name].copy()
            for name in ("vertex_code", "distance", "mean_distance")
        } | {
            "time_days": self.parameters["start_days"].copy(),
            "gram": np.zeros((agent_count, agent_count)),
            "moment": np.zeros(agent_count),
            "capability": np.zeros(agent_count),
        }

    def update_state(self, matches: Matches) -> None:
        from optmatch_ml.adsyn.capabilities import build_linear_system, solve_capabilities

        if start := int(np.searchsorted(matches.time_days, self.parameters["start_days"][0])):
            matches = matches.select(slice(start, None))
        if not len(matches):
            return
        self._add_agents(matches)
        state = self.state
        # The fitted graph's mean distance, so that the result is independent of the batching.
        compatibility = self._tabulate_compatibility(self.parameters["mean_distance"])
        observations = self._build_observations(matches, state["vertex_code"])
        system = build_linear_system(observations, state["distance"], compatibility)
        gram, moment = system.compute_normal_equations()
        elapsed_days = np.maximum(matches.time_days[-1] - state["time_days"], 0)
        decay = compute_recency(self.options, elapsed_days)[0]
        gram += decay * state["gram"]
        moment += decay * state["moment"]
        self.state |= {
            "time_days": state["time_days"] + elapsed_days,
            "gram": gram,
            "moment": moment,
            "capability": solve_capabilities(gram, moment, self.parameters["ridge"][0]),
        }

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        return self._build_signals(self._predict_synergy(matches), matches)

    def export_tables(self, vocabulary: Vocabulary) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the edges and the capabilities. The pooled agent is listed once it is observed."""
        names = vocabulary.ids["player_id" if self.layout.has_players else "hero"]
        names = names.gather(self.state["vertex_code"])
        source, target = self._list_edges().T
        edges = pl.DataFrame({"source": names.gather(source), "target": names.gather(target)})
        capability = self.state["capability"]
        capabilities = pl.DataFrame({"agent": names, "capability": capability[1:]})
        if self.state["gram"][POOLED_AGENT, POOLED_AGENT]:
            pooled = {"agent": POOLED_AGENT_ID, "capability": capability[POOLED_AGENT]}
            capabilities = pl.concat([capabilities, pl.DataFrame(pooled)])
        return edges, capabilities

    def _predict_queries(self, training: TrainingSet, start: int) -> tuple[Array, Array]:
        """Return each query's synergy, and whether its cutoff follows a preliminary fit's matches.

        In-sample synergies are overconfident, so capabilities come from a snapshot at or before
        the query's cutoff, and the earlier queries use the graph from before annealing.
        """
        history, cutoff = training.history, training.cutoff
        position = len(history) - CALIBRATION_FRACTION * (len(history) - start)
        split = int(cutoff[cutoff <= position].max(initial=cutoff[0]))
        graph = self._fit_graph(history.select(slice(min(start, split), split)))
        synergy, is_held_out = np.zeros(len(cutoff)), cutoff >= split
        for distance, mask in (graph.initial_distance, ~is_held_out), (graph.distance, is_held_out):
            self._set_graph(distance)
            (indices,) = (mask & (cutoff > start)).nonzero()  # earlier states are empty
            learned_count = 0
            for block in filter(len, np.array_split(indices, SNAPSHOT_COUNT)):
                self.update_state(history.select(slice(learned_count, cutoff[block[0]])))
                learned_count = cutoff[block[0]]
                synergy[block] = self._predict_synergy(training.queries.select(block))
        return synergy, is_held_out

    def _fit_graph(self, matches: Matches) -> LearnedGraph:
        """Give vertices to the most frequent recent agents, learn a graph, and reset the state."""
        from optmatch_ml.adsyn.learning import learn_graph

        codes, is_identified = self._get_codes(matches)
        recency = compute_recency(self.options, matches.time_days[-1:] - matches.time_days)
        frequency = np.bincount(codes[is_identified], recency[matches.row_team // 2][is_identified])
        vertex_count = min(np.count_nonzero(frequency), self.options.max_agent_count)
        vertex_code = np.argsort(-frequency, kind="stable")[:vertex_count].copy()
        observations = self._build_observations(matches, vertex_code)
        graph = learn_graph(observations, len(vertex_code), self.options, self.settings.seed)
        self.parameters |= {"vertex_code": vertex_code, "ridge": np.array([graph.ridge])}
        self._set_graph(graph.distance)
        return graph

    def _set_graph(self, distance: Array) -> None:
        mean_distance = np.array([compute_mean_distance(distance)])
        self.parameters |= {"distance": distance, "mean_distance": mean_distance}
        self.reset_state()

    def _add_agents(self, matches: Matches) -> None:
        state = self.state
        capacity = self.options.max_agent_count - len(state["vertex_code"])
        codes, is_identified = self._get_codes(matches)
        is_pooled = self._index_agents(matches, state["vertex_code"])[codes] == POOLED_AGENT
        new_codes = codes[is_identified & is_pooled]
        if capacity <= 0 or not len(new_codes):
            return
        new_codes = new_codes[np.sort(np.unique(new_codes, return_index=True)[1])[:capacity]]
        distance = add_vertices(state["distance"], len(new_codes))
        self.state |= {
            "vertex_code": np.append(state["vertex_code"], new_codes),
            "distance": distance,
            "mean_distance": np.array([compute_mean_distance(distance)]),
            "gram": np.pad(state["gram"], (0, len(new_codes))),
            "moment": grow_array(state["moment"], len(distance) + 1),
        }

    def _get_codes(self, matches: Matches) -> tuple[Array, Array]:
        """Return each row's player or hero code, and whether that code belongs to a single id."""
        kind = self.layout.member_kind
        codes = matches.get_codes(kind)
        return codes, (codes != MISSING) & (codes < matches.cardinalities[kind] - 1)

    def _index_agents(self, matches: Matches, vertex_code: Array) -> Array:
        """Return the agent of each code. The last entry serves both unseen ids and `MISSING`."""
        code_count = matches.cardinalities[self.layout.member_kind]
        agent_index = np.full(code_count, POOLED_AGENT)
        agent_index[vertex_code] = 1 + np.arange(len(vertex_code))
        return agent_index

    def _build_lineups(self, matches: Matches, agent_index: Array) -> Lineups:
        codes = matches.get_codes(self.layout.member_kind)
        return Lineups(matches.team_size, agent_index[codes])

    def _build_observations(self, matches: Matches, vertex_code: Array) -> Observations:
        agent_index = self._index_agents(matches, vertex_code)
        lineups = self._build_lineups(matches, agent_index)
        return build_observations(self.options, self.parameters, matches, lineups, agent_index)

    def _tabulate_compatibility(self, mean_distance: Array) -> Array:
        return tabulate_compatibility(self.options, len(self.state["distance"]), mean_distance[0])

    def _compute_accuracy(self, matches: Matches) -> float:
        """Return section 4.1's objective: the fraction of correct wins, draws and losses."""
        observations = self._build_observations(matches, self.state["vertex_code"])
        synergy = self._compute_synergy(observations.lineups)
        predicted = classify_margins(synergy, self.options.draw_threshold)
        return float(np.mean(predicted == np.sign(observations.margin)))

    def _predict_synergy(self, matches: Matches) -> Array:
        agent_index = self._index_agents(matches, self.state["vertex_code"])
        return self._compute_synergy(self._build_lineups(matches, agent_index))

    def _compute_synergy(self, lineups: Lineups) -> Array:
        state = self.state
        compatibility = self._tabulate_compatibility(state["mean_distance"])
        return compute_synergy(lineups, state["distance"], compatibility, state["capability"])

    def _build_signals(self, synergy: Array, matches: Matches) -> Arrays:
        return {
            "logit": apply_calibration(self.parameters, synergy[:, None], matches),
            "margin": synergy * get_mode_scale(self.parameters, matches),
        }

    def _list_edges(self) -> Array:
        return np.argwhere(np.triu(self.state["distance"] == 1))


def _locate_window(history: Matches) -> int:
    """Return the index of the first match that a fit of bounded cost can include."""
    cost = history.match_size**2 + ROW_COST
    if stints := history.stints:
        stint_count = np.bincount(stints.match_index, minlength=len(history))
        cost = np.maximum(cost, stint_count * ((2 * stints.player.shape[2]) ** 2 + ROW_COST))
    match_count = max(int(np.searchsorted(np.cumsum(cost[::-1]), MAX_WINDOW_COST)), 1)
    return int(np.searchsorted(history.time_days, history.time_days[-match_count]))
