"""Initializes a run from a finished one, whose vocabulary and labels may differ."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qdup.console import logger
from qdup.data.corpus import Corpus
from qdup.data.labels import Labels
from qdup.data.pairs import hash_pairs
from qdup.data.tokens import Tokens
from qdup.data.vectors import VECTOR_CLASSES, Vectors, VectorSource
from qdup.errors import QdupError
from qdup.inference.run import Run
from qdup.io.hashing import hash_file, hash_json
from qdup.io.serialization import read_arrays
from qdup.models.config import Config

# The settings that determine the layers and their inputs, besides those of particular models.
ARCHITECTURE_SETTINGS = "k", "max_tokens", "fold_case"


class ParentRun:
    """The run that `init_from` names. Only the `copy_` methods load its model.

    Args:
        path: The run directory, which is never modified.

    Attributes:
        name: `path`, as text.
        fingerprint: A hash of the run's model and embeddings.
        pair_hashes: The `hash_pairs` of every pair that the run or its own parent trained on.
        vector_source: The word vectors that the run stores for words outside its vocabulary.

    Raises:
        QdupError: `path` is not a finished run, or one of its files is corrupt.
    """

    def __init__(self, path: Path) -> None:
        self._run, self.name = Run(path), str(path)
        directory, file_hashes = self._run.directory, []
        for weights_path in directory.model, directory.embeddings:
            with directory.report_read_errors(weights_path):
                file_hashes.append(hash_file(weights_path))
        self.fingerprint = hash_json(file_hashes)
        with directory.report_read_errors(directory.trained_pairs):
            self.pair_hashes = read_arrays(directory.trained_pairs)["keys"]
        with directory.report_read_errors(directory.vocabulary):
            self._words: list[str] = json.loads(directory.vocabulary.read_bytes())
        with directory.report_read_errors(directory.settings):
            self.vector_source = VectorSource(
                **self._run.settings["vectors"], read=self._read_vectors
            )

    def check_model(self, row: str, *, is_user_builder: bool) -> None:
        """Raises `QdupError` unless `row` has this run's model, or is a user's on word vectors."""
        parent_row = self._run.settings["row"]
        if is_user_builder and self.vector_source.kind not in ("codes", "encoder"):
            return
        if row.partition("/")[2] != parent_row.partition("/")[2]:
            raise QdupError(
                f"{self.name}: is a run of {parent_row}, which can't initialize {row}; "
                "train the same model, on any task"
            )

    def check_vectors(self, fingerprint: str) -> None:
        """Raises `QdupError` unless `fingerprint` is that of this run's vectors or encoder."""
        if fingerprint != self.vector_source.fingerprint:
            raise QdupError(
                f"{self.name}: its weights depend on {self.vector_source.name}; pass the same "
                "--vectors or --encoder, or omit the option"
            )

    def inherit_settings(self, config: Config, row: str) -> Config:
        """Returns `config`, the defaults of `row`, with the architecture of this run."""
        names = {*ARCHITECTURE_SETTINGS}
        names |= {field.name for field in dataclasses.fields(config) if field.metadata["models"]}
        if row != self._run.settings["row"]:
            names.remove("symmetric")  # a property of the task
        stored_config = self._run.settings["config"]
        return config.replace(**{name: stored_config[name] for name in names & {*stored_config}})

    def exclude_trained_pairs(self, corpus: Corpus) -> Corpus:
        """Removes the pairs that this run trained on from the dev and test splits.

        Args:
            corpus: The new run's data. For answer selection, whole questions are removed.

        Returns:
            `corpus`, with another fingerprint if any pair was removed.

        Raises:
            QdupError: The dev or the test split would be empty.
        """
        if corpus.fingerprint == self._run.settings["data"]["fingerprint"]:
            return corpus  # the split is this run's own
        is_trained = np.isin(hash_pairs(corpus.pairs), self.pair_hashes)
        if (question_ids := corpus.question_ids) is not None:
            is_trained = np.isin(question_ids, question_ids[is_trained])
        dev, test = (split[~is_trained[split]] for split in (corpus.dev, corpus.test))
        if not (removed_count := len(corpus.dev) + len(corpus.test) - len(dev) - len(test)):
            return corpus
        if not (len(dev) and len(test)):
            raise QdupError(
                f"{self.name} was trained on every dev or test pair of {corpus.name}; "
                "add pairs that it hasn't seen"
            )
        logger.info(
            f"Dev and test pairs left out, since {self.name} was trained on them: "
            f"{removed_count:,}."
        )
        fingerprint = hash_json([corpus.fingerprint, dev.tolist(), test.tolist()])
        return dataclasses.replace(corpus, dev=dev, test=test, fingerprint=fingerprint)

    def extend_vocabulary(self, tokens: Tokens) -> Tokens:
        """Returns `tokens` with this run's other words appended, so their vectors are kept."""
        words = list(dict.fromkeys([*tokens.words, *self._words]))
        return dataclasses.replace(tokens, words=words)

    def copy_embeddings(self, embeddings: np.ndarray, words: Sequence[str]) -> None:
        """Overwrites the rows of this run's words in `embeddings`, which has one per `words`."""
        index_by_word = {word: index for index, word in enumerate(words)}
        embeddings[[index_by_word[word] for word in self._words]] = self._run.model.embeddings

    def copy_weights(self, model: Any, labels: Labels) -> None:
        """Copies the weights of each layer that has the same name, class and shapes in `model`.

        Args:
            model: The new `keras.Model`. The layers that keep their initial weights are logged.
            labels: Its classes. The output layer is copied if this run has each of them.

        Raises:
            QdupError: No layer matches.
        """
        parent_layers = {layer.name: layer for layer in self._run.model.predict.model.layers}
        layers = [layer for layer in model.layers if layer.weights]
        new_layer_names = []
        for layer in layers:
            parent_layer = parent_layers.get(layer.name)
            has_same_class = parent_layer and type(parent_layer).__name__ == type(layer).__name__
            weights = parent_layers[layer.name].get_weights() if has_same_class else []
            if layer is layers[-1]:
                weights = self._select_classes(weights, labels)
            if [weight.shape for weight in weights] == [weight.shape for weight in layer.weights]:
                layer.set_weights(weights)
            else:
                new_layer_names.append(layer.name)
        if len(new_layer_names) == len(layers) > 1:
            raise QdupError(
                f"{self.name}: has no layer with the name and shape of one in the new model; "
                "keep the run's layer names and sizes, such as k"
            )
        exceptions = f", except for {', '.join(new_layer_names)}" if new_layer_names else ""
        logger.info(f"The initial weights are those of {self.name}{exceptions}.")

    def _select_classes(self, weights: list[np.ndarray], labels: Labels) -> list[np.ndarray]:
        """Returns the output layer's `weights` in the order of `labels`, or none for new labels."""
        parent_names = [name.casefold() for name in self._run.labels.names]
        names = [name.casefold() for name in labels.names]
        if names == parent_names:
            return weights
        has_class_axis = all(weight.shape[-1:] == (len(parent_names),) for weight in weights)
        if has_class_axis and {*names} <= {*parent_names}:
            return [weight[..., [*map(parent_names.index, names)]] for weight in weights]
        return []

    def _read_vectors(self, _: Sequence[str]) -> Vectors:
        with self._run.directory.report_read_errors(self._run.directory.other_words) as path:
            return VECTOR_CLASSES[self.vector_source.kind](read_arrays(path))
