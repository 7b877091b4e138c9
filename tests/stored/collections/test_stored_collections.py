"""A collection of every released format must open whole, whichever matcher encoded it."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import qdup
from experiments.collection.integrity import find_inconsistencies
from qdup.collection.database import FORMAT_VERSION
from qdup.search.binary_index import compute_codes


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_collection_retains_items_labels_and_group_numbers(version, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name(f"format-{version}.zip")) as archive:
        archive.extractall(tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_bytes())
    with qdup.Collection(tmp_path, create=False) as collection:
        assert collection.groups().to_dict("records") == expected["groups"]
        assert collection.labels().to_dict("records") == expected["labels"]
        assert collection.search("Where's my parcel?", 2)["id"].tolist() == ["003", "a/b"]
        assert collection.storage.compute_groups().threshold == 0.6

        collection.add({"x": "Who painted the Sistine Chapel?", "y": "Is the moon hollow?"})
        numbers = collection.groups().set_index("id")["group"]
        assert numbers["x"] == numbers["005"]
        assert numbers["y"] == max(row["group"] for row in expected["groups"]) + 1
        assert find_inconsistencies(collection.storage) == []


def test_binary_codes_are_unchanged():
    """If they must change, increase `INDEX_VERSION`."""
    vector = np.arange(384, dtype=np.float32) % 7 - 3
    assert compute_codes(vector[None])[0, :8].tobytes().hex() == "718ae4fb6c065833"
