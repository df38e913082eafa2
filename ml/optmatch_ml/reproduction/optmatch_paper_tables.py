"""The cells of the OptMatch paper's Tables 2, 3, 6, 7 and 8, with the figures of Gong et al."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from optmatch_ml.reproduction.optmatch_paper_trials import Options, Trial

FEVER_BASKETBALL_ANALOGUE = "analogue of Fever Basketball"
TABLE_2_COLUMNS = {
    "csgo": (FEVER_BASKETBALL_ANALOGUE, ("mae", "rmse", "accuracy", "transfer_accuracy")),
    "nba-leaders-api": ("the authors' NBA files", ("accuracy",)),
    "dota2": ("another sample of Dota2", ("accuracy",)),
    "lol-esports": ("another sample of LOL", ("accuracy",)),
}
"""How each data set relates to the paper's, and its metrics, in the order of Table 2's columns."""

# fmt: off
TABLE_2 = {
    "LR":                        (0.178, 0.227, 0.613, 0.642, 0.602, 0.596, 0.599),
    "XGBoost":                   (0.184, 0.233, 0.639, 0.631, 0.635, 0.602, 0.613),
    "BalanceNet":                (0.175, 0.224, 0.628, 0.639, 0.619, 0.614, 0.624),
    "Blade-Chest":               (0.177, 0.231, 0.629, 0.634, 0.589, 0.623, 0.636),
    "HOI":                       (0.208, 0.243, 0.639, 0.640, 0.597, 0.628, 0.639),
    "OptMatch-Net-no-attention": (0.172, 0.222, 0.648, 0.653, 0.637, 0.645, 0.655),
    "OptMatch-Net":              (0.169, 0.218, 0.660, 0.670, 0.646, 0.652, 0.661),
}
TABLE_3 = {
    "LR":           {"mae": 0.209, "rmse": 0.254},
    "XGBoost":      {"mae": 0.220, "rmse": 0.253},
    "BalanceNet":   {"mae": 0.185, "rmse": 0.236},
    "Blade-Chest":  {"mae": 0.204, "rmse": 0.251},
    "OptMatch-Net": {"mae": 0.209, "rmse": 0.251},
}
LINK_WEIGHT_APPROACHES = ("LR", "XGBoost", "OptMatch-Net")
LINK_WEIGHT_TABLES = {
    ("table_6", "synergy_weight"): {
        "count-difference":         (0.619, 0.615, 0.639),
        "rate-difference":          (0.594, 0.617, 0.625),
        "teammate-rate-difference": (0.613, 0.609, 0.630),
    },
    ("table_7", "suppression_weight"): {
        "count":            (0.621, 0.617, 0.640),
        "count-difference": (0.601, 0.607, 0.619),
        "rate":             (0.618, 0.619, 0.630),
    },
}
TABLE_8: dict[str, dict[str, float | None]] = {
    "Pre-trained embedding": {"accuracy": 0.639, "train_seconds": 24.85,
                              "predict_seconds": 5.52e-7, "hero2vec_seconds": None},
    "Embedding layer":       {"accuracy": 0.637, "train_seconds": 259.59, "predict_seconds": 0.33},
}
# fmt: on

APPROACHES: dict[str, tuple[str, Options]] = {
    "LR": ("vector-regression", ()),
    "XGBoost": ("xgboost", ()),
    "BalanceNet": ("balance-net", ()),
    "Blade-Chest": ("blade-chest", ()),
    "HOI": ("hoi", ()),
    "OptMatch-Net-no-attention": ("optmatch-net", (("attention", False),)),
    "OptMatch-Net without the skill filter": ("optmatch-net", (("use_skill_filter", False),)),
    "OptMatch-Net": ("optmatch-net", ()),
    "Ensemble": ("ensemble", ()),
}
"""The model and the `[model.network]` options of each row of Table 2."""


@dataclass(frozen=True)
class Cell:
    """One figure of a table, and the trial that measures it."""

    table: str
    relation: str
    approach: str
    metric: str
    published: float | None
    trial: Trial


def list_cells(data_set: str, has_scores: bool) -> Iterator[Cell]:
    """Yield the cells that `data_set` fills. One that is not the paper's fills every table."""
    is_other = data_set not in TABLE_2_COLUMNS
    cells = list(_list_table_2_cells(data_set, has_scores))
    if data_set == "csgo" or (is_other and has_scores):
        cells += _list_table_3_cells()
    if data_set == "dota2" or is_other:
        cells += [*_list_link_weight_cells(), *_list_table_8_cells()]
    for cell in cells:
        yield replace(cell, relation="not in the paper", published=None) if is_other else cell


def _build_trial(
    approach: str, metric: str, network: Options = (), embeddings: Options = ()
) -> Trial:
    model, options = APPROACHES[approach]
    task = "score" if metric in ("mae", "rmse", "transfer_accuracy") else "win"
    return Trial(model, (("task", task), *options, *network), embeddings)


def _list_table_2_cells(data_set: str, has_scores: bool) -> Iterator[Cell]:
    columns = [(name, metric) for name, (_, names) in TABLE_2_COLUMNS.items() for metric in names]
    relation, metrics = TABLE_2_COLUMNS.get(data_set, TABLE_2_COLUMNS["csgo"])
    for metric in metrics if has_scores else ("accuracy",):
        for approach in APPROACHES:
            figures = dict(zip(columns, TABLE_2.get(approach, ()), strict=False))
            published, trial = figures.get((data_set, metric)), _build_trial(approach, metric)
            yield Cell("table_2", relation, approach, metric, published, trial)


def _list_table_3_cells() -> Iterator[Cell]:
    for approach, figures in TABLE_3.items():
        for metric, published in figures.items():
            trial = _build_trial(approach, metric, network=(("towers", ("features",)),))
            yield Cell("table_3", FEVER_BASKETBALL_ANALOGUE, approach, metric, published, trial)


def _list_link_weight_cells() -> Iterator[Cell]:
    for (table, option), rows in LINK_WEIGHT_TABLES.items():
        for definition, figures in rows.items():
            for approach, published in zip(LINK_WEIGHT_APPROACHES, figures, strict=True):
                trial = _build_trial(approach, "accuracy", embeddings=((option, definition),))
                label = f"{approach}, {definition}"
                yield Cell(table, FEVER_BASKETBALL_ANALOGUE, label, "accuracy", published, trial)


def _list_table_8_cells() -> Iterator[Cell]:
    for approach, figures in TABLE_8.items():
        network = (("embedding_layer", approach == "Embedding layer"),)
        for metric, published in figures.items():
            trial = _build_trial("OptMatch-Net", metric, network)
            yield Cell("table_8", FEVER_BASKETBALL_ANALOGUE, approach, metric, published, trial)
