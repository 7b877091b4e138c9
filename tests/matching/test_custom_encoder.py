"""Matchers around an encoder that the user names."""

import json
import shutil

import numpy as np
import pytest

import qdup
from qdup.io.hub_files import ENCODER_FILES, fetch_model_files
from qdup.matching import calibration
from qdup.matching.architectures import convert_to_bert

QUESTIONS = [
    "How do I reset my password?",
    "How can I reset my password?",
    "Why do cats purr?",
    "How do I turn on subtitles?",
    "How do I turn off subtitles?",
]


@pytest.fixture(scope="module")
def encoder_directory(matcher, tmp_path_factory):
    """The default encoder's files, under a name that selects E5's prompt."""
    directory = tmp_path_factory.mktemp("e5-copy")
    for path in fetch_model_files(matcher.settings.encoder.name, ENCODER_FILES, ""):
        shutil.copyfile(path, directory / path.name)
    return directory


def test_directory_is_calibrated_and_survives_saving(
    matcher, encoder_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(calibration, "CALIBRATION_PAIR_COUNT", 40)
    custom = qdup.load(encoder_directory)
    assert custom.settings.custom_encoder.prompt == "query: "
    assert custom.settings.cosine_midpoint != matcher.settings.cosine_midpoint
    assert custom.index_path != matcher.index_path
    result = qdup.find(QUESTIONS, model=custom)
    assert result["group"].tolist() == [1, 1, 2, 3, 4]
    custom.files.write(tmp_path)
    for source in tmp_path, custom.source:
        assert qdup.find(QUESTIONS, model=source).equals(result)


@pytest.mark.parametrize(
    ("config", "message"),
    [("{", "not a JSON object"), (json.dumps({"model_type": "gpt2"}), "'gpt2' and no usable")],
)
def test_unsupported_directory_raises_user_error(write_file, config, message):
    write_file("encoder/config.json", config)
    with pytest.raises(qdup.QdupError, match=message):
        qdup.load(write_file("encoder/tokenizer.json", "{}").parent)


def test_mpnet_positions_and_distance_buckets_are_converted():
    weights = {
        "embeddings.position_embeddings.weight": np.arange(5.0)[:, None],
        "encoder.relative_attention_bias.weight": np.arange(32.0)[:, None],
    }
    converted, _ = convert_to_bert(weights, {"model_type": "mpnet"})
    assert converted["embeddings.position_embeddings.weight"].ravel().tolist() == [2, 3, 4]
    buckets = converted["attention_bias"][0, 0]
    assert buckets[[0, 7, 8, 16, 127], 0].tolist() == [0, 7, 8, 10, 15]
    assert buckets[0, [1, 16, 127]].tolist() == [17, 26, 31]
