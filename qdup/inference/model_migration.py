"""Loads a model.keras file, and migrates layers that an earlier format saved under other names."""

import functools
import json
import re
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import keras

import qdup.layers  # noqa: F401  (registers the custom layers with Keras)
from qdup.errors import QdupError
from qdup.models.user_code import CUSTOM_LAYERS

# By the class name in format 1: the current class name, and the renamed constructor arguments.
LAYER_MIGRATIONS: dict[str, tuple[str, dict[str, str]]] = {
    "HashedNgrams": ("HashedNgrams", {"classes": "class_count"}),
    "Heads": ("ScaledDotProductAttention", {"heads": "head_count"}),
    "Joined": ("PairEmbedding", {"marks": "special_token_counts", "places": "max_sequence_length"}),
    "Matches": ("MatchFeatures", {}),
    "Overlap": ("OverlapFeatures", {}),
}
CONFIG_MEMBER, WEIGHTS_MEMBER = "config.json", "model.weights.h5"


def load_model(path: Path, custom_layers: Mapping[str, type] = CUSTOM_LAYERS) -> keras.Model:
    """Loads a model of any format in Keras's safe mode, which runs no code from the file.

    Args:
        path: The .keras file. It is never modified: a migration uses a temporary copy.
        custom_layers: The user's layer classes that the model may contain, by name.

    Returns:
        The model, uncompiled.

    Raises:
        QdupError: The model has a custom object that is neither registered nor provided.
        ValueError: The model contains code. A corrupt file raises one of `DESERIALIZATION_ERRORS`.
    """
    load = functools.partial(
        keras.saving.load_model, custom_objects=dict(custom_layers), compile=False, safe_mode=True
    )
    with zipfile.ZipFile(path) as archive:
        # Keras doesn't compress members. A compressed archive is left to its decompression limits.
        if all(member.compress_type == zipfile.ZIP_STORED for member in archive.infolist()):
            config_json = archive.read(CONFIG_MEMBER)
            config = json.loads(
                config_json,
                object_hook=lambda entry: _check_registered(
                    _migrate_layer_config(entry), custom_layers, path
                ),
            )
            if config != json.loads(config_json):
                with tempfile.TemporaryDirectory() as directory:
                    archive.extractall(directory)
                    Path(directory, CONFIG_MEMBER).write_text(json.dumps(config))
                    _migrate_weight_keys(Path(directory, WEIGHTS_MEMBER))
                    return load(directory)
    return load(path.absolute())


def _check_registered(
    serialized: dict[str, Any], custom_layers: Mapping[str, type], path: Path
) -> dict[str, Any]:
    """Returns a JSON object, unless it is a class or function that the caller hasn't imported."""
    if serialized.get("class_name") == "function":
        name = str(serialized.get("config"))
    else:
        name = str(serialized.get("registered_name"))
    package = str(serialized.get("module") or "keras").partition(".")[0]
    is_custom = ">" in name or package not in ("keras", "builtins")
    if is_custom and not keras.saving.get_registered_object(name, custom_layers):
        raise QdupError(
            f"{path}: needs {name!r}, which is not registered; name the file that defines it, "
            "with --builder FILE.py or qdup.load(run, builder=FILE)"
        )
    return serialized


def _migrate_layer_config(serialized: dict[str, Any]) -> dict[str, Any]:
    """Returns a JSON object, migrated if it is a serialised layer in `LAYER_MIGRATIONS`."""
    package, _, old_name = str(serialized.get("registered_name")).partition(">")
    if package != "qdup" or old_name not in LAYER_MIGRATIONS:
        return serialized
    class_name, argument_names = LAYER_MIGRATIONS[old_name]
    arguments = dict(serialized["config"])
    return serialized | {
        "class_name": class_name,
        "registered_name": f"{package}>{class_name}",
        "config": {argument_names.get(name, name): value for name, value in arguments.items()},
    }


def _migrate_weight_keys(weights_path: Path) -> None:
    """Renames the HDF5 groups, which Keras names `layers/<class name in snake case>[_<index>]`."""
    with h5py.File(weights_path, "r+") as weights:
        keys: list[str] = []
        weights.visit(keys.append)  # follows no soft or external link
        for old_name, (class_name, _) in LAYER_MIGRATIONS.items():
            pattern = re.compile(rf"(.*\blayers/){_convert_to_snake_case(old_name)}(_\d+)?")
            for match in filter(None, map(pattern.fullmatch, keys)):
                weights.move(match[0], match.expand(rf"\1{_convert_to_snake_case(class_name)}\2"))


def _convert_to_snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", class_name).lower()
