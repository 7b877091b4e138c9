"""A sentence encoder that the user names: a Hugging Face model, or a directory with its files."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from qdup.errors import QdupError
from qdup.io.hashing import hash_file
from qdup.io.hub_files import ENCODER_FILES, fetch_model_files
from qdup.matching.architectures import (
    STATIC_MODEL_TYPE,
    WEIGHT_RENAMES,
    is_convertible,
)
from qdup.matching.encoder import normalize_rows, restore_order
from qdup.matching.encoder_loading import load_encoder
from qdup.matching.onnx_runtime import map_in_parallel

HUB_PREFIX = "hf:"
POOLING_FILE, EXPORTED_GRAPH_FILE = "1_Pooling/config.json", "onnx/model.onnx"
E5_NAME, E5_PROMPT = re.compile(r"\be5-", re.IGNORECASE), "query: "  # its configs omit the prompt
NON_LATIN_PROBE = "почему 为什么"  # a tokenizer for these scripts has tokens of several characters
MAX_PROBE_TOKENS = 7
INPUT_TYPES = {"tensor(int32)": np.int32, "tensor(int64)": np.int64}


class CustomEncoderSpec(NamedTuple):
    """Identifies a custom encoder, and how to use it.

    Attributes:
        source: `hf:MODEL`, or an absolute directory.
        weights_file: The name of its weights file.
        sha256: That file's checksum.
        latin_only: As in `EncoderSpec`.
        prompt: The prefix of each input.
        pooling: "mean" or "cls".
        mean: Is subtracted from each embedding, so that unrelated texts have a cosine near 0.
    """

    source: str
    weights_file: str
    sha256: str
    latin_only: bool
    prompt: str
    pooling: str
    mean: list[float]


class CustomEncoder:
    """A `SentenceEncoder` on ONNX Runtime.

    Args:
        spec: The model to load.

    Raises:
        QdupError: If the files are unavailable, corrupt, or not those of `spec`.
    """

    def __init__(self, spec: CustomEncoderSpec) -> None:
        self.spec = spec
        self.session, self.tokenizer = load_encoder(
            spec.source, spec.sha256, spec.latin_only, lambda: _fetch_files(spec)
        )

    def extract_unknown_characters(self, text: str) -> str:
        """Returns the out-of-vocabulary characters of `text`; all if none is alphanumeric."""
        return self.tokenizer.extract_unknown_characters(text)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the (texts, dimension) L2-normalized embeddings of one or more `texts`."""
        batches = self.tokenizer.batch_by_length([self.spec.prompt + text for text in texts])
        vectors = restore_order(map_in_parallel(self._embed_batch, batches))
        return normalize_rows(vectors - np.array(self.spec.mean or 0, np.float32))

    def _embed_batch(self, batch: dict[int, list[int]]) -> tuple[list[int], np.ndarray]:
        token_ids = np.array([*batch.values()])
        constants = {"attention_mask": 1, "token_type_ids": 0}  # inputs of an exported graph
        inputs = {
            node.name: np.full(
                token_ids.shape, constants.get(node.name, token_ids), INPUT_TYPES[node.type]
            )
            for node in self.session.get_inputs()
        }
        is_exported = self.spec.weights_file == EXPORTED_GRAPH_FILE
        states = self.session.run(None, inputs)[0 if is_exported else -1]
        pooled = states[:, 0] if self.spec.pooling == "cls" else states.mean(axis=1)
        return list(batch), normalize_rows(pooled)


def is_encoder_source(source: object) -> bool:
    """Returns whether `source` is `hf:MODEL`, or a directory with a tokenizer."""
    path = Path(str(source)).expanduser()
    return str(source).startswith(HUB_PREFIX) or (path / "tokenizer.json").is_file()


def inspect_encoder(source: str) -> CustomEncoderSpec:
    """Fetches a model's files, and reads how to use it.

    Args:
        source: `hf:MODEL`, or an absolute directory.

    Returns:
        The spec, with an empty `mean`.

    Raises:
        QdupError: If a file is missing or corrupt, or the architecture is unsupported.
    """
    config = _read_json(_fetch_file(source, "config.json"))
    weights_path = None
    if is_convertible(config) or config.get("model_type") == STATIC_MODEL_TYPE:
        weights_path = _fetch_optional_file(source, weights_file := "model.safetensors")
    if not weights_path:
        weights_path = _fetch_optional_file(source, weights_file := EXPORTED_GRAPH_FILE)
    if not weights_path:
        raise QdupError(
            f"{source}: has model_type {config.get('model_type')!r} and no usable weights; "
            f"it needs {EXPORTED_GRAPH_FILE}, or a model.safetensors of type "
            f"{', '.join([*WEIGHT_RENAMES, STATIC_MODEL_TYPE])}"
        )
    pooling_path = _fetch_optional_file(source, POOLING_FILE)
    pooling = _read_json(pooling_path) if pooling_path else {}
    is_cls = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
    tokenizer_path = _fetch_file(source, "tokenizer.json")
    try:
        probe = (
            Tokenizer.from_file(str(tokenizer_path)).compile().encode(NON_LATIN_PROBE, padding=None)
        )
    except ValueError as error:
        raise QdupError(f"{tokenizer_path}: is corrupt; delete it and refetch it") from error
    return CustomEncoderSpec(
        source,
        weights_file,
        hash_file(weights_path),
        latin_only=len(probe.ids) > MAX_PROBE_TOKENS,
        prompt=E5_PROMPT if E5_NAME.search(source) else "",
        pooling="cls" if is_cls else "mean",
        mean=[],
    )


def _fetch_file(source: str, name: str) -> Path:
    return fetch_model_files(source.removeprefix(HUB_PREFIX), [name], "--model ")[0]


def _fetch_optional_file(source: str, name: str) -> Path | None:
    """Returns None if the model has no such file. Any other failure is raised."""
    if not source.startswith(HUB_PREFIX):
        return path if (path := Path(source, name)).is_file() else None
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return _fetch_file(source, name)
    except QdupError as error:
        # The client wraps the 404 of a mirror, which lacks the hub's error code, in a cache miss.
        for cause in error.__cause__, getattr(error.__cause__, "__cause__", None):
            if isinstance(cause, HfHubHTTPError) and cause.response.status_code == 404:
                return None
        raise


def _read_json(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(document := json.loads(path.read_bytes()), dict):
            return document
    raise QdupError(f"{path}: is not a JSON object; delete it and refetch it")


def _fetch_files(spec: CustomEncoderSpec) -> list[Path]:
    paths = [_fetch_file(spec.source, name) for name in (spec.weights_file, *ENCODER_FILES[1:])]
    if hash_file(paths[0]) != spec.sha256:
        raise QdupError(f"{paths[0]}: has changed since the matcher was made; restore it")
    return paths
