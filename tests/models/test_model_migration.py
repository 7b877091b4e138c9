"""Safe mode applies with and without a migration. tests/stored checks the migrated scores."""

import zipfile

import keras
import pytest

from qdup import QdupError
from qdup.inference.model_migration import load_model
from qdup.layers import MatchFeatures
from qdup.models.parts import make_pair_inputs


def rename_layer_class(path, class_name, old_class_name):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["config.json"] = members["config.json"].replace(class_name, old_class_name)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("stored_class_name", [b"MatchFeatures", b"Matches"])
def test_lambda_layer_is_rejected_and_not_executed(tmp_path, stored_class_name):
    marker_path, model_path = tmp_path / "executed", tmp_path / "model.keras"
    marker_name = str(marker_path)
    a, b = make_pair_inputs(2)
    layer = keras.layers.Lambda(lambda tensor: (open(marker_name, "w").close(), tensor)[1])  # noqa: PTH123
    keras.Model([*a, *b], layer(MatchFeatures()(a.words, *b))).save(model_path)
    marker_path.unlink()  # building the model executed the function
    rename_layer_class(model_path, b"MatchFeatures", stored_class_name)

    with pytest.raises(ValueError, match=r"deserialization of a `Lambda` layer.*disallowed"):
        load_model(model_path)
    assert not marker_path.exists()


def test_unregistered_layer_is_named(tmp_path):
    a, b = make_pair_inputs(2)
    keras.Model([*a, *b], MatchFeatures()(a.words, *b)).save(path := tmp_path / "model.keras")
    rename_layer_class(path, b"MatchFeatures", b"CustomLayer")
    with pytest.raises(QdupError, match="needs 'qdup>CustomLayer'"):
        load_model(path)


def test_current_format_is_loaded_without_a_copy(tmp_path, monkeypatch):
    a, b = make_pair_inputs(2)
    keras.Model([*a, *b], MatchFeatures()(a.words, *b)).save(path := tmp_path / "model.keras")
    monkeypatch.delattr(zipfile.ZipFile, "extractall")
    assert isinstance(load_model(path).layers[-1], MatchFeatures)
