"""Word vectors derived from the input embeddings of a Hugging Face model."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import safetensors

from qdup.data.text_encoding import GLOVE_WIDTH, WordPieces
from qdup.errors import QdupError
from qdup.io.serialization import Arrays, pack_json

MODEL_FILES = "tokenizer.json", "model.safetensors"
EMBEDDING_SUFFIXES = "word_embeddings.weight", "embed_tokens.weight", "wte.weight", "shared.weight"


class PieceVectors(WordPieces):
    """Represents a word by the sum of its word-piece embeddings."""

    @classmethod
    def from_files(cls, tokenizer_path: Path, weights_path: Path) -> Self:
        """Reads a model's token embeddings, and reduces them to `GLOVE_WIDTH` dimensions by PCA.

        Args:
            tokenizer_path: The model's tokenizer.json.
            weights_path: Its model.safetensors.

        Returns:
            The vectors.

        Raises:
            QdupError: A file is corrupt, or the model has no token embeddings.
        """
        try:
            with safetensors.safe_open(weights_path, "numpy") as tensors:
                tensor_names = tensors.keys()
                candidates = [name for name in tensor_names if name.endswith(EMBEDDING_SUFFIXES)]
                if not candidates:
                    raise QdupError(f"{weights_path}: has no word embeddings; pass a text model")
                embeddings = tensors.get_tensor(candidates[0]).astype(np.float32)
            embeddings -= embeddings.mean(axis=0)
            _, eigenvectors = np.linalg.eigh(embeddings.T @ embeddings)  # by ascending eigenvalue
            components = embeddings @ eigenvectors[:, ::-1][:, :GLOVE_WIDTH]
            tokenizer_config = json.loads(tokenizer_path.read_bytes())
            return cls({"tokenizer": pack_json(tokenizer_config), "pieces": components})
        except (safetensors.SafetensorError, TypeError, ValueError) as error:
            raise QdupError(
                f"{weights_path.parent}: can't be read ({error}); download it again or pass "
                "another model"
            ) from error

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """Returns the vectors of `words`, (len(words), width), as float32."""
        return self.sum_pieces(words)

    def to_arrays(self, excluded_words: Collection[str] = ()) -> Arrays:
        """Returns the constructor's argument, for any `excluded_words`."""
        return self.arrays
