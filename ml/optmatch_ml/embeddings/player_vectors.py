"""Player2Vec (section 4.3): each player's vectors in both hero spaces, and a feature vector."""

from collections.abc import Iterator

import numpy as np

from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.component import Component, FitResult, Inputs, replay_state
from optmatch_ml.embeddings import features
from optmatch_ml.embeddings.counts import (
    SparseCounts,
    decode_keys,
    encode_keys,
    iterate_chunks,
)
from optmatch_ml.embeddings.hero_embeddings import SPACES
from optmatch_ml.embeddings.pooling import gather_rows, list_top_picks, pool_embeddings
from optmatch_ml.matches import MISSING, Matches
from optmatch_ml.training_set import TrainingSet


class PlayerVectors(Component):
    """The network's inputs. The signals `synergy`, `suppression` and `features` are (row, width).

    Where players pick heroes, a space's vector is equation 12, followed under `use_draft` by the
    embedding of the picked hero, or by its expected value before the draft. Elsewhere it is the
    hero's embedding. In a log of drafts only, each hero counts as a player.

    The network's `embedding_layer` adds the signals `mixture_hero` (row, k) and `mixture_rate`
    (row, part, k), which give the same vectors as sums over a table that the network learns.
    """

    @property
    def feature_names(self) -> list[str]:
        """The name of each column of `features`."""
        return features.list_feature_names(self.parameters, self.layout)

    @property
    def _has_picks(self) -> bool:
        return self.layout.has_players and self.layout.has_heroes

    def fit_parameters(self, training: TrainingSet) -> FitResult:
        self.parameters = features.fit_feature_scaling(training.history)
        row_count = len(training.queries.player)
        signals: Arrays = {}
        for first_row, part in self._replay_queries(training):
            for name, values in part.items():
                if name not in signals:
                    signals[name] = np.empty((row_count, *values.shape[1:]), values.dtype)
                signals[name][first_row : first_row + len(values)] = values
        return FitResult(signals, {"feature_count": len(self.feature_names)})

    def reset_state(self) -> None:
        self.state = features.create_feature_state(self.parameters)
        self.state |= SparseCounts().to_state("pick")

    def update_state(self, matches: Matches) -> None:
        cardinality = matches.cardinalities[self.layout.member_kind]
        cost = matches.match_size * self.state["totals"].shape[1] // 4
        for chunk in iterate_chunks(matches, cost):
            player = chunk.get_codes(self.layout.member_kind)
            player = np.where(player == cardinality - 1, MISSING, player)
            features.update_feature_state(self.state, self.parameters, chunk, player, cardinality)
            if self._has_picks:
                won = chunk.spread_to_rows(chunk.result - 0.5) > 0
                is_known = (chunk.hero != MISSING) & (chunk.hero < chunk.cardinalities["hero"] - 1)
                keys = encode_keys(player, chunk.hero, won)[is_known & (player != MISSING)]
                self.state |= self._get_picks().add_keys(keys).to_state("pick")

    def compute_signals(self, matches: Matches, inputs: Inputs) -> Arrays:
        embeddings = {space: inputs["hero-embeddings"][space][-1] for space in SPACES}
        return self._compute_row_vectors(matches, embeddings)

    def compute_player_vectors(self, embeddings: Arrays) -> Arrays:
        """Return `synergy`, `suppression` and `features`, each (player code, width)."""
        player = np.arange(len(self.state["totals"]))
        vectors = self._compute_space_vectors(player, player, embeddings, use_draft=False)
        return vectors | {"features": features.compute_features(self.state, player)}

    def _get_picks(self) -> SparseCounts:
        return SparseCounts.from_state(self.state, "pick")

    def _replay_queries(self, training: TrainingSet) -> Iterator[tuple[int, Arrays]]:
        """Rebuild the state, and yield the first row and the signals of each cutoff's queries."""
        history, queries = training.history, training.queries.hide_results()
        checkpoints = training.inputs["hero-embeddings"]
        cutoff = training.cutoff
        if not self.settings.embeddings.point_in_time:
            cutoff = np.full_like(cutoff, len(history))
        for selection in replay_state(self, history, cutoff):
            checkpoint = checkpoints["checkpoint"][selection.start]
            embeddings = {space: checkpoints[space][checkpoint] for space in SPACES}
            part = self._compute_row_vectors(queries.select(selection), embeddings)
            yield queries.team_offsets[2 * selection.start], part

    def _compute_row_vectors(self, matches: Matches, embeddings: Arrays) -> Arrays:
        # A queue's candidate matches repeat the same players, so compute each (player, hero) once.
        keys = encode_keys(
            matches.get_codes(self.layout.member_kind) - MISSING, matches.hero - MISSING
        )
        keys, row_index = np.unique(keys, return_inverse=True)
        player, hero, _ = (codes + MISSING for codes in decode_keys(keys))
        use_draft = self.settings.embeddings.use_draft
        vectors = self._compute_space_vectors(player, hero, embeddings, use_draft)
        vectors["features"] = features.compute_features(self.state, player)
        if self.settings.network.embedding_layer:
            vectors |= self._compute_mixtures(player, hero, len(embeddings["synergy"]))
        signals = {name: values.take(row_index, axis=0) for name, values in vectors.items()}
        if column_count := len(self.layout.prematch_names):
            prematch = features.standardize_prematch(self.parameters, matches)
            np.copyto(signals["features"][:, -column_count:], prematch, where=~np.isnan(prematch))
        return signals

    def _compute_space_vectors(
        self, player: Array, hero: Array, embeddings: Arrays, use_draft: bool
    ) -> Arrays:
        if not self._has_picks:
            return {space: gather_rows(embeddings[space], hero) for space in SPACES}
        table = np.hstack([embeddings[space] for space in SPACES])
        codes, index = np.unique(player, return_inverse=True)
        parts = pool_embeddings(self._get_picks(), codes, table)[index]  # (row, part, both spaces)
        if use_draft:
            drafted = np.where(hero[:, None] == MISSING, parts[:, 0], gather_rows(table, hero))
            parts = np.concatenate([parts, drafted[:, None]], axis=1)
        return {
            space: half.reshape(len(half), half.shape[1] * half.shape[2])
            for space, half in zip(SPACES, np.split(parts, 2, axis=2), strict=True)
        }

    def _compute_mixtures(self, player: Array, hero: Array, hero_count: int) -> Arrays:
        heroes, rates = hero[:, None], (hero != MISSING)[:, None, None]
        if self._has_picks:
            top_heroes, top_rates = list_top_picks(self._get_picks(), player, hero_count)
            heroes = np.hstack([heroes, top_heroes])
            rates = np.pad(top_rates, [(0, 0), (0, 0), (1, 0)])
            if self.settings.embeddings.use_draft:
                is_picked = np.arange(heroes.shape[1]) == 0
                drafted = np.where(hero[:, None] == MISSING, rates[:, 0], is_picked)
                rates = np.concatenate([rates, drafted[:, None]], axis=1)
        return {"mixture_hero": heroes.astype(np.int32), "mixture_rate": rates.astype(np.float16)}
