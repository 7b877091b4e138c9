"""Reads a pretrained encoder's checkpoint, tokenizer and token embeddings."""

import json
import re
from collections.abc import Collection, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  (registers bfloat16 with NumPy, for safetensors)
import numpy as np
import safetensors.numpy

from qdup.data.text_encoding import WordPieces
from qdup.data.tokens import TextSplitter
from qdup.errors import QdupError
from qdup.io.hashing import hash_json
from qdup.io.serialization import Arrays, pack_json

SUPPORTED_MODEL_TYPES = "bert", "distilbert", "roberta", "xlm-roberta"


class EncoderVocabulary(WordPieces):
    """An encoder's subword tokenizer and token embeddings.

    Args:
        arrays: "tokenizer", the packed tokenizer.json, and "pieces", the embedding matrix.
    """

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self.splitter = TextSplitter(f"pieces-{hash_json(self.config)[:16]}", self.split_texts)

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Returns the embeddings of the subword tokens `words`, (len(words), width)."""
        return self.lookup_pieces(words)

    def to_arrays(self, excluded_words: Collection[str] = ()) -> Arrays:
        """Returns the constructor's argument, for any `excluded_words`."""
        return self.arrays

    def get_special_token_ids(self) -> list[list[int]]:
        """Returns the ids of the special tokens before, between and after the texts of a pair."""
        [text_ids] = self.encode_batch(["a"], add_special_tokens=False)
        [pair_ids] = self.encode_batch([("a", "a")])
        return [
            list(ids) for is_text, ids in groupby(pair_ids, text_ids.__contains__) if not is_text
        ]


class Checkpoint(NamedTuple):
    """A pretrained encoder's files, parsed.

    Attributes:
        config: The contents of config.json.
        tensors: The float32 weights, by Hugging Face name without the model type's prefix.
        vocabulary: The tokenizer and the token embeddings.
    """

    config: dict[str, Any]
    tensors: Arrays
    vocabulary: EncoderVocabulary


def read_checkpoint(weights_path: Path, config_path: Path, tokenizer_path: Path) -> Checkpoint:
    """Reads a BERT-family checkpoint.

    Args:
        weights_path: Its model.safetensors.
        config_path: Its config.json.
        tokenizer_path: Its tokenizer.json.

    Returns:
        The checkpoint.

    Raises:
        QdupError: The architecture is unsupported.
    """
    config = dict(json.loads(config_path.read_bytes()))
    model_type = config.get("model_type")
    activation = config.get("hidden_act", config.get("activation"))
    position_type = config.get("position_embedding_type", "absolute")
    is_supported = model_type in SUPPORTED_MODEL_TYPES
    if not is_supported or activation != "gelu" or position_type != "absolute":
        raise QdupError(
            f"{config_path}: unsupported architecture (model_type={model_type}, "
            f"activation={activation}, position_embedding_type={position_type}); pass an encoder "
            f"of type {', '.join(SUPPORTED_MODEL_TYPES)}, with GELU and absolute positions"
        )
    tensors = {
        _normalize_tensor_name(name): tensor.astype(np.float32, copy=False)
        for name, tensor in safetensors.numpy.load_file(weights_path).items()
    }
    arrays = {
        "tokenizer": pack_json(json.loads(tokenizer_path.read_bytes())),
        "pieces": tensors["embeddings.word_embeddings.weight"],
    }
    return Checkpoint(config, tensors, EncoderVocabulary(arrays))


def _normalize_tensor_name(name: str) -> str:
    """Strips the model type's prefix, and converts the original BERT's LayerNorm names."""
    name = re.sub(r"^(bert|distilbert|roberta)\.", "", name)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
