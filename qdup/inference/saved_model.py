"""Saves and loads the model and the embeddings of a run's best epoch."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
import pandas as pd

from qdup.console import logger
from qdup.data.tokens import WORD_TOKENIZER, tokenise
from qdup.data.vectors import VECTOR_CLASSES, is_uncased
from qdup.inference.alignments import Aligner
from qdup.inference.model_migration import load_model
from qdup.inference.predictor import Predictor
from qdup.inference.run_directory import RunDirectory
from qdup.io.atomic import write_atomically
from qdup.io.serialization import read_arrays, write_arrays
from qdup.models.user_code import CUSTOM_LAYERS, find_custom_layers, hash_source


def save_model(run_directory: RunDirectory, model: keras.Model, embeddings: np.ndarray) -> None:
    """Writes `model` and `embeddings` to `run_directory`, each file atomically."""
    with write_atomically(run_directory.model) as temporary_path:
        model.save(temporary_path)
    write_arrays(run_directory.embeddings, {"table": embeddings})


def _log_edited_layers(stored_hashes: Mapping[str, str], model: keras.Model, path: Path) -> None:
    for name, layer_class in find_custom_layers(model).items():
        source_hash, stored_hash = hash_source(layer_class), stored_hashes.get(name)
        if source_hash and stored_hash and source_hash != stored_hash:
            logger.info(f"{path} was trained with another version of {name}; scores may differ.")


class SavedModel:
    """A run's model, loaded in Keras's safe mode and without pickle: no stored code is executed.

    Args:
        run_directory: The directory of the run.
        custom_layers: The user's layer classes that the model may contain, by name.

    Attributes:
        predict: The `Predictor`; `predict.model` is the Keras model.
        embeddings: One row per word of the training vocabulary.

    Raises:
        QdupError: A file of the run is missing or corrupt.
    """

    def __init__(
        self, run_directory: RunDirectory, custom_layers: Mapping[str, type] = CUSTOM_LAYERS
    ) -> None:
        settings = run_directory.read_settings()
        config = settings["config"]
        with run_directory.report_read_errors(run_directory.settings):
            self._max_tokens: int = config["max_tokens"]
        with run_directory.report_read_errors(run_directory.model) as path:
            model = load_model(path, custom_layers)
            _log_edited_layers(settings.get("builder", {}).get("layers", {}), model, path)
        self.predict = Predictor(model, cpu_rewrites=config["cpu_rewrites"])
        with run_directory.report_read_errors(run_directory.vocabulary) as path:
            vocabulary = json.loads(path.read_bytes())
            self._word_ids = {word: word_id for word_id, word in enumerate(vocabulary)}
        with run_directory.report_read_errors(run_directory.embeddings) as path:
            self.embeddings = read_arrays(path)["table"]
        with run_directory.report_read_errors(run_directory.other_words) as path:
            self._fallback_vectors = VECTOR_CLASSES[settings["vectors"]["kind"]](read_arrays(path))
        # Only a pretrained encoder provides a tokenizer.
        self._tokenizer = getattr(self._fallback_vectors, "splitter", WORD_TOKENIZER)
        self._folds_case = config["fold_case"] and is_uncased(self._fallback_vectors)

    @functools.cached_property
    def aligner(self) -> Aligner:
        """The `Aligner` of the model."""
        return Aligner(self.predict.model)

    def predict_probabilities(self, pairs: pd.DataFrame) -> np.ndarray:
        """Returns the class probabilities of `pairs`, (pair_count, class_count)."""
        tokens = tokenise(pairs, self._max_tokens, self._tokenizer)
        return self.predict(self.lookup_embeddings(tokens.words), tokens, np.arange(len(pairs)))

    def compute_alignments(self, pair: pd.DataFrame) -> list[pd.DataFrame]:
        """Returns one table of weights per attention call, for the single row of `pair`."""
        tokens = tokenise(pair, self._max_tokens, self._tokenizer)
        return self.aligner(self.lookup_embeddings(tokens.words), tokens, 0)

    def lookup_embeddings(self, words: Sequence[str]) -> np.ndarray:
        """Looks up embeddings.

        Args:
            words: Tokens. An out-of-vocabulary token gets its vector from the run's vector source.

        Returns:
            The embeddings, (word_count, embedding_dim).
        """
        if self._folds_case:
            words = [word.lower() for word in words]
        embeddings = self.embeddings[[self._word_ids.get(word, 0) for word in words]]
        unknown_indices = [index for index, word in enumerate(words) if word not in self._word_ids]
        unknown_words = [words[index] for index in unknown_indices]
        embeddings[unknown_indices] = self._fallback_vectors.lookup(unknown_words)
        return embeddings
