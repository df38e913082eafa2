"""Regularized adjusted plus-minus: ridge regression of stint margins on who was playing."""

from optmatch_ml.adsyn.model import AdSyn
from optmatch_ml.adsyn.settings import AdSynSettings
from optmatch_ml.arrays import Array, Arrays
from optmatch_ml.matches import Matches

RAPM_SETTINGS = AdSynSettings(edge_probability=1.0, max_steps=0)
"""On a complete graph, definition 4.7 is plus-minus: each of `n` agents has the factor ±2 / n."""


class Rapm(AdSyn):
    """Duration-weighted ridge regression with one rating per player, and no pair effects."""

    @property
    def options(self) -> AdSynSettings:
        max_agent_count = self.settings.adsyn.max_agent_count
        return RAPM_SETTINGS.model_copy(update={"max_agent_count": max_agent_count})

    def _build_signals(self, synergy: Array, matches: Matches) -> Arrays:
        # Without a `margin` signal, the expected margin is that of a match, not of one stint.
        return {"logit": super()._build_signals(synergy, matches)["logit"]}
