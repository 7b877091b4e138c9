"""Classifies pairs of texts with the exported model in this directory. It doesn't need qdup.

    from predict import Model

    model = Model()
    model.predict(["How do I learn Go?"], ["What is the best way to learn Go?"])

From a shell, `python predict.py TEXT TEXT` prints the probability of each label as JSON.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import text_encoding

DIRECTORY = Path(__file__).resolve().parent


class Tokenizer:
    """Converts texts to the inputs of the SavedModel. It doesn't need TensorFlow.

    Attributes:
        settings: The contents of export.json.
    """

    def __init__(self) -> None:
        self.settings = json.loads((DIRECTORY / "export.json").read_bytes())
        vocabulary = json.loads((DIRECTORY / "vocabulary.json").read_bytes())
        self._word_ids = {word: word_id for word_id, word in enumerate(vocabulary)}
        arrays = dict(np.load(DIRECTORY / "other_words.npz", allow_pickle=False))
        self._split_texts = text_encoding.split_words
        self._compute_vectors: Callable[[Sequence[str]], np.ndarray]
        match self.settings["vectors"]:
            case "codes":
                self._compute_vectors = text_encoding.hash_words
            case "random":
                self._compute_vectors = text_encoding.sample_unit_vectors
            case "glove":
                self._compute_vectors = text_encoding.WordTable(arrays).lookup
            case "hub":
                self._compute_vectors = text_encoding.WordPieces(arrays).sum_pieces
            case "encoder":
                pieces = text_encoding.WordPieces(arrays)
                self._split_texts, self._compute_vectors = pieces.split_texts, pieces.lookup_pieces

    def encode(self, first: Sequence[str], second: Sequence[str]) -> dict[str, np.ndarray]:
        """Encodes one batch.

        Args:
            first: The first text of each pair.
            second: The second text of each pair.

        Returns:
            `a_ids` and `b_ids`, (pair_count, length), with 0 as padding; and `unknown_vectors`.
            Row i of that is the vector of the id `vocabulary_size + i`, in this batch only.
        """
        _validate_pairs(first, second)
        unknown_ids: dict[str, int] = {}

        def get_id(word: str) -> int:
            word = word.lower() if self.settings["fold_case"] else word
            if word in self._word_ids:
                return self._word_ids[word]
            return unknown_ids.setdefault(word, len(self._word_ids) + len(unknown_ids))

        inputs = {}
        for name, texts in ("a_ids", first), ("b_ids", second):
            token_lists = self._tokenize(texts)
            shape = len(token_lists), max(map(len, token_lists), default=1)
            inputs[name] = np.zeros(shape, np.int32)
            for row, tokens in zip(inputs[name], token_lists, strict=True):
                row[: len(tokens)] = [get_id(token) for token in tokens]
        inputs["unknown_vectors"] = self._compute_vectors(list(unknown_ids)).astype(np.float32)
        return inputs

    def _tokenize(self, texts: Sequence[str]) -> list[list[str]]:
        valid_texts = (text.encode(errors="ignore").decode() for text in texts)  # no surrogates
        token_lists = self._split_texts([text_encoding.truncate_text(text) for text in valid_texts])
        max_tokens = self.settings["max_tokens"]
        return [tokens[:max_tokens] or [text_encoding.EMPTY_TOKEN] for tokens in token_lists]


class Model:
    """The tokenizer and the SavedModel.

    Attributes:
        tokenizer: The `Tokenizer`.
        labels: The name of each class.
    """

    def __init__(self) -> None:
        import tensorflow as tf

        self.tokenizer, self._model = Tokenizer(), tf.saved_model.load(str(DIRECTORY))
        self.labels: list[str] = self.tokenizer.settings["labels"]

    def predict(
        self, first: Sequence[str], second: Sequence[str], batch_size: int = 256
    ) -> np.ndarray:
        """Classifies pairs.

        Args:
            first: The first text of each pair.
            second: The second text of each pair.
            batch_size: The number of pairs per call of the SavedModel.

        Returns:
            The probability of each of `labels`, (pair_count, class_count).
        """
        _validate_pairs(first, second)
        pairs = np.array([list(first), list(second)], object)
        order = np.argsort([len(a) + len(b) for a, b in pairs.T])  # reduces padding
        probabilities = np.empty((len(order), len(self.labels)), np.float32)
        for start in range(0, len(order), batch_size):
            indices = order[start : start + batch_size]
            inputs = self.tokenizer.encode(*pairs[:, indices])
            probabilities[indices] = self._model.serve(**inputs)["probabilities"]
        return probabilities


def _validate_pairs(first: Sequence[str], second: Sequence[str]) -> None:
    for name, texts in ("first", first), ("second", second):
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError(f"`{name}` must be a sequence of strings, with one for each pair")
    if len(first) != len(second):
        raise ValueError(f"`first` has {len(first)} texts, but `second` has {len(second)}")


def main() -> None:
    """Prints the probability of each label for the two texts in `sys.argv`."""
    parser = argparse.ArgumentParser(description="Classifies one pair of texts; prints JSON.")
    parser.add_argument("texts", metavar="TEXT", nargs=2)
    first, second = parser.parse_args().texts
    model = Model()
    (probabilities,) = model.predict([first], [second]).tolist()
    print(json.dumps(dict(zip(model.labels, probabilities, strict=True))))


if __name__ == "__main__":
    main()
