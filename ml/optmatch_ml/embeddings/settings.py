"""Options of the `[model.embeddings]` table."""

from optmatch_warehouse.schemas import StrictModel


class EmbeddingSettings(StrictModel):
    """Options of the `[model.embeddings]` table."""
