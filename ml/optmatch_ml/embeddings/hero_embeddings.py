"""Hero2Vec (section 4.2): embeddings of both graphs, refreshed at checkpoints of a history."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optmatch_ml.arrays import Arrays, grow_array
from optmatch_ml.component import Component, FitResult, Inputs
from optmatch_ml.embeddings.counts import SparseCounts, iterate_chunks
from optmatch_ml.embeddings.link_weights import (
    compute_suppression_edges,
    compute_synergy_edges,
    encode_pairs,
)
from optmatch_ml.graphs import list_suppression_pairs, list_synergy_pairs
from optmatch_ml.matches import MISSING, Matches
from optmatch_ml.training_set import TrainingSet

SPACES = ("synergy", "suppression")
CHECKPOINT_COUNT = 12
MIN_REFRESH_GROWTH = 1.04
MAX_EDGE_COUNT = 4_000_000


class HeroEmbeddings(Component):
    """Signed LINE embeddings of the synergy and suppression graphs.

    The signals are `synergy` and `suppression`, each (checkpoint, hero code, dimension), and
    `checkpoint` (match,), the latest one before each match's cutoff. A hero with no edge by then
    has a zero vector.
    """

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        history, cutoff = training.history, training.cutoff
        pair_count = np.sum(history.match_size**2) / 2
        edge_count = min(pair_count, 2 * history.cardinalities["hero"] ** 2)
        self.parameters = {
            "refresh_interval": np.array([max(len(history) // CHECKPOINT_COUNT, 1)]),
            "edge_sampling_rate": np.array([min(MAX_EDGE_COUNT / edge_count, 1.0)]),
        }
        if not self.settings.embeddings.point_in_time:
            cutoff = np.full_like(cutoff, len(history))
        self.reset_state()
        self._grow_state(history)
        checkpoints = {0: self.get_embeddings()}
        curves: dict[str, list[tuple[int, float]]] = {}
        for losses in self._learn_matches(history):
            match_count = int(self.state["match_count"][0])
            checkpoints[match_count] = self.get_embeddings()
            for space, loss in losses.items():
                curves.setdefault(f"{space}_loss", []).append((match_count, loss))
        match_counts = np.array(list(checkpoints))
        latest = match_counts[np.searchsorted(match_counts, cutoff, side="right") - 1]
        used, checkpoint = np.unique(latest, return_inverse=True)
        signals = {
            space: np.stack([checkpoints[count][space] for count in used]) for space in SPACES
        }
        summary: dict[str, float | int | str] = {
            "checkpoint_count": len(checkpoints) - 1,
            "vertex_count": int(self.state["suppression"].any(axis=1).sum()),
        }
        return FitResult(signals | {"checkpoint": checkpoint}, summary, curves)

    def reset_state(self) -> None:
        empty = np.zeros((0, self.settings.embeddings.dimension), np.float32)
        self.state = {
            "match_count": np.array([0]),
            "next_refresh": self.parameters["refresh_interval"].copy(),
            **{name: empty.copy() for space in SPACES for name in (space, f"{space}_context")},
            **SparseCounts().to_state("teammate"),
            **SparseCounts().to_state("defeat"),
        }

    def update_state(self, matches: Matches) -> None:
        self._grow_state(matches)
        list(self._learn_matches(matches))

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        signals = {space: matrix[None] for space, matrix in self.get_embeddings().items()}
        return signals | {"checkpoint": np.zeros(len(matches), np.int64)}

    def get_embeddings(self) -> Arrays:
        """Return the current `synergy` and `suppression` matrices, each (hero code, dimension)."""
        return {space: self.state[space] for space in SPACES}

    def _grow_state(self, matches: Matches) -> None:
        for space in SPACES:
            for name in (space, f"{space}_context"):
                self.state[name] = grow_array(self.state[name], matches.cardinalities["hero"])

    def _learn_matches(self, matches: Matches) -> Iterator[dict[str, float]]:
        """Count edges, and refresh after each period that reaches `next_refresh`; yield losses."""
        start, period_offsets = 0, matches.period_offsets
        while start < len(matches):
            remaining = self.state["next_refresh"][0] - self.state["match_count"][0]
            index = np.searchsorted(period_offsets, min(start + remaining, len(matches)))
            self._count_edges(matches.select(slice(start, period_offsets[index])))
            start = period_offsets[index]
            if self.state["match_count"] >= self.state["next_refresh"]:
                yield self._refresh_embeddings()

    def _count_edges(self, matches: Matches) -> None:
        sampling_rate = float(self.parameters["edge_sampling_rate"][0])
        shared_code = matches.cardinalities["hero"] - 1
        for chunk in iterate_chunks(matches, matches.match_size**2 // 4):
            known = replace(chunk, hero=np.where(chunk.hero == shared_code, MISSING, chunk.hero))
            for name, pairs in (
                ("teammate", list_synergy_pairs(known)),
                ("defeat", list_suppression_pairs(known)),
            ):
                counts = SparseCounts.from_state(self.state, name)
                self.state |= counts.add_keys(encode_pairs(pairs, sampling_rate)).to_state(name)
        self.state["match_count"] = self.state["match_count"] + len(matches)

    def _refresh_embeddings(self) -> dict[str, float]:
        from optmatch_ml.embeddings.line import LineObjective, train_line_embeddings

        options, state = self.settings.embeddings, self.state
        teammates = SparseCounts.from_state(state, "teammate")
        defeats = SparseCounts.from_state(state, "defeat")
        graphs = {
            "synergy": compute_synergy_edges(teammates, defeats, options.synergy_weight),
            "suppression": compute_suppression_edges(defeats, options.suppression_weight),
        }
        match_count, interval = state["match_count"], self.parameters["refresh_interval"]
        generator = np.random.default_rng([self.settings.seed, *match_count])
        losses = {}
        for space, edges in graphs.items():
            if len(edges.weight):
                vectors = np.stack([state[space], state[f"{space}_context"]])
                objective = LineObjective(
                    first_order_weight=options.first_order_weight if space == "synergy" else 0.0,
                    isolated_vertex_ratio=options.isolated_vertex_ratio,
                    is_signed=space == "synergy"
                    or options.suppression_weight == "count-difference",
                )
                vectors, losses[space] = train_line_embeddings(edges, vectors, objective, generator)
                state[space], state[f"{space}_context"] = vectors
        state["next_refresh"] = np.maximum(
            (match_count // interval + 1) * interval,
            (MIN_REFRESH_GROWTH * match_count).astype(np.int64),
        )
        return losses
