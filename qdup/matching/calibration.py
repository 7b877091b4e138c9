"""Builds a matcher around a custom encoder, and calibrates its cosine.

The custom encoder supplies the sentence vectors, and so retrieval and the prior logit. A bundled
head still compares the tokens, so near misses are still rejected. The prior is rescaled so that,
on the anchor pairs, it has the mean and the standard deviation that the head was trained with.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

from qdup.io.cache import load_or_compute_arrays
from qdup.io.serialization import Arrays
from qdup.matching.adaptation import ANCHORS_PATH
from qdup.matching.custom_encoder import (
    HUB_PREFIX,
    CustomEncoder,
    CustomEncoderSpec,
    inspect_encoder,
)
from qdup.matching.encoder import Encoder, normalize_rows
from qdup.matching.matcher import Matcher
from qdup.matching.matcher_directory import BUNDLED_MATCHERS_DIRECTORY, MatcherFiles

CALIBRATION_PAIR_COUNT = 300  # the last anchors, which are not near misses


def create_custom_matcher(
    source: str | os.PathLike[str], encoder_directory: str | os.PathLike[str] | None = None
) -> Matcher:
    """Creates a matcher. The calibration is cached, so later calls need no network.

    Args:
        source: `hf:MODEL`, or a directory with a model's files.
        encoder_directory: A directory with the files of the head's encoder. None downloads them.

    Returns:
        The matcher. It has the multilingual head if the model's vocabulary has other scripts.

    Raises:
        QdupError: If the model is unavailable, corrupt or unsupported.
    """
    source, file_stamps = str(source), []
    if not source.startswith(HUB_PREFIX):
        source = str(directory := Path(source).expanduser().absolute())
        paths = sorted(filter(Path.is_file, [*directory.glob("*"), *directory.glob("*/*")]))
        file_stamps = [(path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    arrays = load_or_compute_arrays(
        "encoders-1",
        ["calibration", source, file_stamps],
        lambda: _compute_anchor_cosines(source, encoder_directory),
    )
    spec = CustomEncoderSpec(**json.loads(arrays["spec"].tobytes()))
    files = MatcherFiles.read(head_directory := _get_head_directory(spec))
    cosines, head_cosines = arrays["cosines"].astype(float)
    scale = cosines.std() / head_cosines.std()
    midpoint = cosines.mean() + scale * (files.settings.cosine_midpoint - head_cosines.mean())
    settings = files.settings._replace(
        cosine_slope=float(files.settings.cosine_slope / scale),
        cosine_midpoint=float(midpoint),
        custom_encoder=spec,
    )
    return Matcher(head_directory, encoder_directory, files._replace(settings=settings))


def _get_head_directory(spec: CustomEncoderSpec) -> Path:
    return BUNDLED_MATCHERS_DIRECTORY / ("english" if spec.latin_only else "multilingual")


def _compute_anchor_cosines(
    source: str, encoder_directory: str | os.PathLike[str] | None
) -> Arrays:
    """Returns the `spec`, and the anchors' `cosines` by the custom and by the head's encoder."""
    spec = inspect_encoder(source)
    anchors = pd.read_csv(ANCHORS_PATH).tail(CALIBRATION_PAIR_COUNT)
    texts = [text.lower() for text in anchors.to_numpy().T.ravel()]
    vectors = CustomEncoder(spec).embed_texts(texts)
    spec = spec._replace(mean=(mean := vectors.mean(axis=0)).tolist())
    head_spec = MatcherFiles.read(_get_head_directory(spec)).settings.encoder
    head_vectors = Encoder(head_spec, encoder_directory).embed_texts(texts)
    cosines = [
        np.vecdot(*np.split(side, 2)) for side in (normalize_rows(vectors - mean), head_vectors)
    ]
    serialized_spec = json.dumps(spec._asdict()).encode()
    return {"spec": np.frombuffer(serialized_spec, np.uint8), "cosines": np.stack(cosines)}
