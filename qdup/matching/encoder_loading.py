"""Converts an encoder's files to an ONNX graph, caches it, and starts it on the best device."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tokenizers import Tokenizer

from qdup.console import logger
from qdup.errors import QdupError
from qdup.io.cache import load_or_compute_arrays
from qdup.io.serialization import Arrays
from qdup.matching.architectures import STATIC_MODEL_TYPE, convert_to_bert
from qdup.matching.onnx_runtime import create_gpu_session, create_session, has_gpu
from qdup.matching.tokenization import BatchTokenizer

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

TOKENS_PER_BATCH = 384  # a transformer's activations then fit in a core's cache
TOKENS_PER_LARGE_BATCH = 4096  # for a GPU, or a static encoder


def load_encoder(
    name: str, sha256: str, latin_only: bool, fetch_files: Callable[[], Sequence[Path]]
) -> tuple[InferenceSession, BatchTokenizer]:
    """Loads an encoder: in float32 on a GPU if ONNX Runtime has one, or else in int8 on the CPU.

    Args:
        name: The model's name, for messages.
        sha256: The checksum of its weights, which keys the cache.
        latin_only: As in `EncoderSpec`.
        fetch_files: Returns the verified paths of its weights, its config and its tokenizer. It is
            called only on a cache miss.

    Returns:
        The session and the tokenizer.

    Raises:
        QdupError: If the files are unavailable or corrupt.
    """

    def load_arrays(*, quantize: bool) -> Arrays:
        def convert_files() -> Arrays:
            logger.info(f"Preparing the encoder {name}. This is done once.")
            return _convert_model(*fetch_files(), quantize=quantize)

        cache_key = sha256 if quantize else [sha256, "float32"]
        return load_or_compute_arrays("encoders-1", cache_key, convert_files)

    arrays, gpu_session = load_arrays(quantize=True), None
    is_static = bool(arrays.get("is_static"))
    if has_gpu() and not is_static:
        gpu_session = create_gpu_session(load_arrays(quantize=False)["graph"].tobytes())
    tokens_per_batch = TOKENS_PER_LARGE_BATCH if gpu_session or is_static else TOKENS_PER_BATCH
    tokenizer = BatchTokenizer(
        arrays["tokenizer"].tobytes().decode(), latin_only, tokens_per_batch, not is_static
    )
    return gpu_session or create_session(arrays["graph"].tobytes()), tokenizer


def _convert_model(
    weights_path: Path, config_path: Path, tokenizer_path: Path, *, quantize: bool
) -> Arrays:
    """Returns `is_static`, and the serialized `graph` and `tokenizer` as byte arrays."""
    from safetensors.numpy import load_file

    from qdup.matching.bert_graph import build_bert_graph  # onnx is slow to import
    from qdup.matching.static_graph import build_static_graph

    try:  # invalid files must not be cached
        Tokenizer.from_file(str(tokenizer_path))
        config = json.loads(config_path.read_bytes())
        is_static = config["model_type"] == STATIC_MODEL_TYPE
        if weights_path.suffix == ".onnx":
            create_session(graph := weights_path.read_bytes())
        elif is_static:
            graph = build_static_graph(load_file(weights_path)).SerializeToString()
        else:
            bert = convert_to_bert(load_file(weights_path), config)
            graph = build_bert_graph(*bert, quantize=quantize).SerializeToString()
    except Exception as error:  # safetensors and ONNX Runtime have no narrower base class
        raise QdupError(
            f"{config_path.parent}: has a corrupt file, or weights that don't match config.json; "
            "delete the directory and refetch it"
        ) from error
    return {
        "is_static": np.array(is_static),
        "graph": np.frombuffer(graph, np.uint8),
        "tokenizer": np.frombuffer(tokenizer_path.read_bytes(), np.uint8),
    }
