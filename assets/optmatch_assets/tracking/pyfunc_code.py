"""The code file of the registered model. MLflow executes it at load time, in place of a pickle."""

from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from optmatch_assets.loop.records import IterationRecord
from optmatch_ml.champion import Champion
from optmatch_warehouse.readers.batches import read_fixtures
from optmatch_warehouse.settings import LogSettings


class ChampionModel(PythonModel):
    """Takes a match log as a pandas frame, and returns one prediction per side."""

    def load_context(self, context: PythonModelContext) -> None:
        directory = context.artifacts["files"]
        record = IterationRecord.read(directory)
        self.champion = Champion.load(directory, record.model_name, str(record.iteration))
        self.settings = LogSettings.model_validate_json(Path(directory, "log.json").read_bytes())

    def predict(
        self,
        context: PythonModelContext,
        model_input: pd.DataFrame,
        params: dict[str, Any] | None = None,
    ) -> pd.DataFrame:
        fixtures = read_fixtures(pl.from_pandas(model_input), self.settings)
        return self.champion.predict_matches(fixtures).to_pandas()


set_model(ChampionModel())
