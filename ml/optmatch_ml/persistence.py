"""A model set as files, with no pickle: JSON, Parquet and safetensors under any fsspec URI."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, fields

import numpy as np
import polars as pl
import safetensors.numpy

from optmatch_ml.arrays import Arrays
from optmatch_ml.encoding import Vocabulary
from optmatch_ml.matches import Layout, Matches, Stints
from optmatch_ml.model_set import ModelSet
from optmatch_ml.registry import resolve_components
from optmatch_ml.settings import ModelSettings
from optmatch_warehouse.errors import OptMatchError
from optmatch_warehouse.file_io import read_file, write_file
from optmatch_warehouse.schemas import StrictModel

FORMAT_VERSION = 1
MANIFEST_FILE = "models.json"
VOCABULARY_NAME = "vocabulary"


class Manifest(StrictModel):
    """Everything in a saved model set that is not an array."""

    format_version: int = FORMAT_VERSION
    settings: ModelSettings
    layout: Layout
    component_names: list[str]
    state_time_days: float


def save_frame(uri: str, name: str, frame: pl.DataFrame) -> None:
    """Write the frame `name` in the directory `uri`."""
    content = io.BytesIO()
    frame.write_parquet(content)
    write_file(f"{uri}/{name}.parquet", content.getvalue())


def load_frame(uri: str, name: str) -> pl.DataFrame:
    """Read the frame `name` in the directory `uri`."""
    return pl.read_parquet(read_file(f"{uri}/{name}.parquet"))


def save_arrays(uri: str, arrays: Arrays) -> None:
    """Write `arrays` as one safetensors file."""
    contiguous = {name: np.require(values, requirements="C") for name, values in arrays.items()}
    write_file(uri, safetensors.numpy.save(contiguous))


def load_arrays(uri: str) -> Arrays:
    """Return the writable arrays of a safetensors file."""
    if "://" in uri:
        return safetensors.numpy.load(read_file(uri))
    return safetensors.numpy.load_file(uri)  # maps the file, which halves the time and the memory


def save_matches(uri: str, matches: Matches) -> None:
    """Write `matches` as one safetensors file."""
    arrays: Arrays = {}
    for name in (each.name for each in fields(matches)):
        value = getattr(matches, name)
        value = asdict(value) if isinstance(value, Stints) else value
        if isinstance(value, dict):
            arrays |= {f"{name}.{key}": np.asarray(values) for key, values in value.items()}
        elif value is not None:
            arrays[name] = value
    save_arrays(uri, arrays)


def load_matches(uri: str) -> Matches:
    """Return the matches that `save_matches` wrote."""
    groups: defaultdict[str, Arrays] = defaultdict(dict)
    for key, values in load_arrays(uri).items():
        group, _, name = key.rpartition(".")
        groups[group][name] = values
    return Matches(
        cardinalities={name: count.item() for name, count in groups["cardinalities"].items()},
        context=groups["context"],
        stints=Stints(**groups["stints"]) if groups["stints"] else None,
        **groups[""],
    )


def save_component(models: ModelSet, name: str, uri: str) -> None:
    """Write one component's parameters and state in the directory `uri`."""
    component = models.components[name]
    save_arrays(f"{uri}/{name}.parameters.safetensors", component.parameters)
    save_arrays(f"{uri}/{name}.state.safetensors", component.state)


def save_model_set(models: ModelSet, uri: str) -> None:
    """Write `models` in the directory `uri`."""
    for name in models.components:
        save_component(models, name, uri)
    ids = {name: values.implode() for name, values in models.vocabulary.ids.items()}
    save_frame(uri, VOCABULARY_NAME, pl.DataFrame(ids))
    manifest = Manifest(
        settings=models.settings,
        layout=models.vocabulary.layout,
        component_names=list(models.components),
        state_time_days=models.state_time_days,
    )
    write_file(f"{uri}/{MANIFEST_FILE}", manifest.model_dump_json(indent=2).encode())


def read_manifest(uri: str) -> Manifest:
    """Return the manifest of the model set in the directory `uri`."""
    content = read_file(f"{uri}/{MANIFEST_FILE}")
    if (version := json.loads(content).get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
        raise OptMatchError(
            f"{uri} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade OptMatch"
        )
    return Manifest.model_validate_json(content)


def load_model_set(uri: str, names: Iterable[str] | None = None) -> ModelSet:
    """Read the named components and their dependencies, by default all, from `uri`."""
    manifest = read_manifest(uri)
    vocabulary = load_frame(uri, VOCABULARY_NAME)
    ids = {column.name: column.item().alias(column.name) for column in vocabulary}
    models = ModelSet(manifest.settings, Vocabulary(manifest.layout, ids))
    models.state_time_days = manifest.state_time_days
    for name in resolve_components(manifest.component_names if names is None else names):
        component = models.create_component(name)
        component.parameters = load_arrays(f"{uri}/{name}.parameters.safetensors")
        component.state = load_arrays(f"{uri}/{name}.state.safetensors")
    return models
