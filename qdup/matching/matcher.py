"""The default matcher: a frozen sentence encoder, and a small head that aligns two texts."""

import functools
import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from qdup.console import create_progress_bar, logger
from qdup.data.labels import DUPLICATE_LABELS
from qdup.data.tasks import TASKS
from qdup.inference.pair_model import SIDE_NAMES, PairModel
from qdup.io.cache import get_cache_directory
from qdup.matching.boilerplate import strip_shared_boilerplate
from qdup.matching.custom_encoder import CustomEncoder
from qdup.matching.encoded_texts import EncodedTexts, apply_score_overrides
from qdup.matching.encoder import (
    TOKEN_ID_DIGIT_COUNT,
    Encoder,
    SentenceEncoder,
    compute_products,
    get_sentence_embeddings,
    normalize_rows,
)
from qdup.matching.logistic import sigmoid
from qdup.matching.matcher_directory import (
    BUNDLED_MATCHERS_DIRECTORY,
    CorruptMatcherError,
    MatcherFiles,
)
from qdup.matching.onnx_runtime import create_session, map_in_parallel
from qdup.matching.passages import MAX_TEXT_LENGTH, WINDOW_LENGTH, split_passages
from qdup.matching.preprocessing import PREPROCESSING_VERSION, preprocess_texts
from qdup.matching.store import EmbeddingStore, open_store
from qdup.matching.tokenization import MAX_TOKENS

MIN_CANDIDATE_LOGIT = -3.0  # pairs below this logit are neither retrieved nor rescored
PAIRS_PER_BATCH = 64
TEXTS_PER_CHUNK = 1024


class Matcher(PairModel):
    """A pair model whose score is symmetric and depends on the two texts alone.

    The head has two ONNX graphs. The projection reduces the dimension of a text's token vectors,
    once per text. The scorer maps two projected texts and their cosine to a logit.

    Args:
        directory: A directory written by `MatcherFiles.write`.
        encoder_directory: A directory with the encoder's files. None downloads them.
        files: Replaces the contents of `directory`, for a matcher with a custom encoder.

    Attributes:
        source: The argument with which `qdup.load` loads this matcher again.

    Raises:
        QdupError: If a file in `directory` is missing, corrupt or of a newer format.
    """

    task, labels = TASKS["quora"], DUPLICATE_LABELS

    def __init__(
        self,
        directory: Path,
        encoder_directory: str | os.PathLike[str] | None = None,
        files: MatcherFiles | None = None,
    ) -> None:
        self.files = files or MatcherFiles.read(directory)
        is_bundled = directory.parent == BUNDLED_MATCHERS_DIRECTORY
        self.source = directory.name if is_bundled else str(directory.absolute())
        if files and files.settings.custom_encoder:
            self.source = files.settings.custom_encoder.source
        self.name = f"the {Path(self.source).name} matcher"
        self.settings, self.threshold = self.files.settings, self.files.settings.threshold
        self._encoder_directory = encoder_directory
        try:
            self._projection_session = create_session(self.files.projection_graph)
            self._scorer_session = create_session(self.files.scorer_graph)
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base class
            raise CorruptMatcherError.from_directory(directory) from error

    @functools.cached_property
    def encoder(self) -> Encoder:
        """The encoder of the head's tokens. It loads lazily, after input is validated."""
        return Encoder(self.settings.encoder, self._encoder_directory)

    @functools.cached_property
    def sentence_encoder(self) -> SentenceEncoder:
        """The encoder of the sentence vectors, which is `encoder` unless a custom one is set."""
        spec = self.settings.custom_encoder
        return CustomEncoder(spec) if spec else self.encoder

    @property
    def dimension(self) -> int:
        """The length of a sentence vector."""
        if self.settings.custom_encoder:
            return len(self.settings.custom_encoder.mean)
        return self._projection_session.get_inputs()[0].shape[2] - TOKEN_ID_DIGIT_COUNT

    @property
    def fingerprint(self) -> str:
        """A digest of all that determines a raw text's store entry and a pair's logit."""
        settings = json.dumps([PREPROCESSING_VERSION, self.settings]).encode()
        graphs = self.files.projection_graph + self.files.scorer_graph
        return hashlib.sha256(settings + graphs).hexdigest()

    @property
    def index_path(self) -> Path:
        """The path of the SQLite file that caches the embeddings of collections."""
        digest = hashlib.sha256(self.settings.encoder.sha256.encode() + self.files.projection_graph)
        if self.settings.custom_encoder:
            digest.update(json.dumps(self.settings.custom_encoder).encode())
        return get_cache_directory() / "indexes" / f"{digest.hexdigest()[:32]}.sqlite"

    def convert_logit_to_cosine(self, logit: float) -> float:
        """Returns the cosine whose prior logit, before the head's correction, is `logit`."""
        return self.settings.cosine_midpoint + logit / self.settings.cosine_slope

    def predict_probabilities(self, pairs: pd.DataFrame) -> np.ndarray:
        """Returns the (pairs, 2) probabilities that each of `pairs` is different or duplicate."""
        with self.encode_pairs(pairs) as (encoded, pair_indices):
            scores = sigmoid(self.compute_logits(encoded, encoded, pair_indices))
        return np.stack([1 - scores, scores], axis=1)

    def compute_alignments(self, pair: pd.DataFrame) -> list[pd.DataFrame]:
        """Returns the attention weights of the one-row table `pair`: over each text in turn."""
        with self.encode_pairs(pair) as (encoded, pair_indices):
            inputs = self._build_scorer_inputs(encoded, encoded, pair_indices)
        _, attention_over_b, attention_over_a = self._scorer_session.run(None, inputs)
        texts = [split_passages(encoded.texts[index].lower())[0].text for index in pair_indices[0]]
        tokenizer = self.encoder.tokenizer
        tokens_a, tokens_b = (
            pd.Index([*map(tokenizer.tokenizer.id_to_token, token_ids)], name=name)
            for token_ids, name in zip(tokenizer.tokenize_texts(texts), SIDE_NAMES, strict=True)
        )
        return [
            pd.DataFrame(attention_over_a[0], index=tokens_b, columns=tokens_a),
            pd.DataFrame(attention_over_b[0], index=tokens_a, columns=tokens_b),
        ]

    def score_texts(self, texts_a: Sequence[str], texts_b: Sequence[str]) -> np.ndarray:
        """Returns the logit of each pair of `texts_a` and `texts_b`, which are preprocessed."""
        text_indices, unique_texts = pd.factorize(np.array([*texts_a, *texts_b], object))
        with open_store() as store:
            encoded = self.encode(unique_texts.tolist(), store)
            return self.compute_logits(encoded, encoded, text_indices.reshape(2, -1).T)

    def get_store_key(self, text: str) -> str:
        """Returns the key of the preprocessed `text` in a store: it identifies the passages."""
        passages = split_passages(text)
        return text if len(passages) == 1 else json.dumps(passages)

    @contextmanager
    def encode_pairs(self, pairs: pd.DataFrame) -> Iterator[tuple[EncodedTexts, np.ndarray]]:
        """Preprocesses and encodes a table of pairs into a temporary store.

        Args:
            pairs: A table with the columns `question1` and `question2`.

        Yields:
            The unique texts, and each pair's indices into them, (pairs, 2).
        """
        cells = pairs[["question1", "question2"]].to_numpy(object).ravel().tolist()
        text_indices, unique_texts = pd.factorize(np.array([*preprocess_texts(cells)], object))
        with open_store() as store:
            encoded = self.encode(unique_texts.tolist(), store)
            self.log_encoder_limits(encoded)
            yield encoded, text_indices.reshape(-1, 2)

    def encode(self, texts: Sequence[str], store: EmbeddingStore) -> EncodedTexts:
        """Reads each text's embeddings from `store`, and computes and adds the missing ones.

        Args:
            texts: Results of `preprocess_text`.
            store: An open store.

        Returns:
            The encoded texts, which are valid while `store` is open.
        """
        keys = [*map(self.get_store_key, texts)]
        vectors = np.empty((len(texts), self.dimension), np.float16)
        row_ids, lengths = np.zeros((2, len(texts)), int)

        def load_entries(text_indices: Sequence[int]) -> None:
            entries = store.find_entries([keys[index] for index in text_indices])
            for index, entry in zip(text_indices, entries, strict=True):
                if entry:
                    row_ids[index], lengths[index], vector = entry
                    vectors[index] = np.frombuffer(vector, np.float16)

        load_entries(range(len(texts)))
        if missing_indices := np.flatnonzero(lengths == 0).tolist():
            store.add_entries(
                self._compute_store_entries([texts[index] for index in missing_indices])
            )
            load_entries(missing_indices)

        character_counts = np.array([*map(len, texts)], int)
        unknown = [self.sentence_encoder.extract_unknown_characters(text.lower()) for text in texts]
        return EncodedTexts(
            texts,
            vectors,
            lengths,
            row_ids,
            store,
            is_long=(lengths > MAX_TOKENS) | (character_counts > WINDOW_LENGTH),
            unknown_characters=np.array(unknown, object),
            is_unsupported=3 * np.array([*map(len, unknown)], int) >= character_counts,
        )

    def log_encoder_limits(self, *collections: EncodedTexts) -> None:
        """Logs how many texts in `collections` are truncated or in an unsupported script."""
        texts = (text for encoded in collections for text in encoded.texts)
        if truncated_count := sum(len(text) > MAX_TEXT_LENGTH for text in texts):
            logger.info(
                f"Texts truncated at the limit of {MAX_TEXT_LENGTH:,} characters, after which only "
                f"questions are read: {truncated_count:,}."
            )
        unsupported_count = sum(
            any(map(str.isalpha, characters))
            for encoded in collections
            for characters in encoded.unknown_characters[encoded.is_unsupported]
        )
        if unsupported_count:
            hint = "; try --model multilingual" if self.settings.encoder.latin_only else ""
            logger.info(
                "Questions in an unsupported script, which match only their copies: "
                f"{unsupported_count:,}{hint}."
            )

    def compute_logits(
        self, encoded_a: EncodedTexts, encoded_b: EncodedTexts, pair_indices: np.ndarray
    ) -> np.ndarray:
        """Scores pairs, with boilerplate rescoring, the adapted correction and the overrides.

        Args:
            encoded_a: The first texts.
            encoded_b: The second texts.
            pair_indices: (pairs, 2), indices into `encoded_a` and `encoded_b`.

        Returns:
            (pairs,), the logit that each pair is a duplicate.
        """

        def compute_logit_and_correction(features: np.ndarray) -> np.ndarray:
            *weights, bias = self.settings.correction or [*np.zeros(features.shape[1]), 0]
            return np.stack([features[:, 0], features @ weights + bias], axis=1)

        outputs = self.compute_features(
            encoded_a, encoded_b, pair_indices, compute_logit_and_correction
        )
        logits, corrections = outputs.reshape(-1, 2).T
        self._rescore_without_boilerplate(encoded_a, encoded_b, pair_indices, logits)
        return apply_score_overrides(encoded_a, encoded_b, pair_indices, logits + corrections)

    def compute_features(
        self,
        encoded_a: EncodedTexts,
        encoded_b: EncodedTexts,
        pair_indices: np.ndarray,
        postprocess: Callable[[np.ndarray], np.ndarray] = lambda features: features,
    ) -> np.ndarray:
        """Runs the scorer graph in parallel batches, sorted by length to minimize padding.

        Args:
            encoded_a: The first texts.
            encoded_b: The second texts.
            pair_indices: (pairs, 2), indices into `encoded_a` and `encoded_b`.
            postprocess: Reduces each batch's features, (batch, features), to save memory.

        Returns:
            The postprocessed features, in the order of `pair_indices`. Feature 0 is the logit.
        """
        indices_a, indices_b = pair_indices.T
        order = np.lexsort((encoded_b.lengths[indices_b], encoded_a.lengths[indices_a]))

        def score_batch(inputs: dict[str, np.ndarray]) -> np.ndarray:
            return postprocess(self._scorer_session.run(None, inputs)[0])

        def generate_batches() -> Iterator[dict[str, np.ndarray]]:
            for start in range(0, len(order), PAIRS_PER_BATCH):
                batch = pair_indices[order[start : start + PAIRS_PER_BATCH]]
                yield self._build_scorer_inputs(encoded_a, encoded_b, batch)
                progress_bar.update(len(batch))

        with create_progress_bar(len(order), "Scoring", "pairs") as progress_bar:
            outputs = [*map_in_parallel(score_batch, generate_batches())]
        return np.concat(outputs or [np.empty(0)]).astype(float)[np.argsort(order)]

    def _compute_store_entries(
        self, texts: Sequence[str]
    ) -> Iterator[tuple[str, int, bytes, bytes]]:
        with create_progress_bar(len(texts), "Encoding", "questions") as progress_bar:
            # Sorting fills the encoder's batches, whose texts must have equal lengths.
            for chunk in itertools.batched(sorted(texts, key=len), TEXTS_PER_CHUNK, strict=False):
                for text, (vector, tokens) in zip(chunk, self._embed_texts(chunk), strict=True):
                    yield self.get_store_key(text), len(tokens), vector.tobytes(), tokens.tobytes()
                progress_bar.update(len(chunk))

    def _embed_texts(self, texts: Sequence[str]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Returns each text's sentence vector, and the projected tokens of its first passage."""

        def project_embeddings(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            [projected] = self._projection_session.run(None, {"rows": embeddings})
            return get_sentence_embeddings(embeddings).copy(), projected.astype(np.float16)

        passages_by_text = [split_passages(text.lower()) for text in texts]
        passages, weights = zip(*itertools.chain(*passages_by_text), strict=True)
        starts = np.cumsum([0, *map(len, passages_by_text[:-1])])
        is_custom = self.sentence_encoder is not self.encoder
        head_passages = [passages[start] for start in starts] if is_custom else passages
        outputs = {
            index: output
            for indices, batch in self.encoder.encode(head_passages, project_embeddings)
            for index, output in zip(indices, zip(*batch, strict=True), strict=True)
        }
        vectors, token_vectors = zip(*map(outputs.get, range(len(outputs))), strict=True)
        if is_custom:
            passage_vectors = self.sentence_encoder.embed_texts(passages)
        else:
            passage_vectors = np.stack(vectors)
            token_vectors = tuple(token_vectors[start] for start in starts)
        sums = np.add.reduceat(passage_vectors * np.array(weights)[:, None], starts)
        return zip(normalize_rows(sums).astype(np.float16), token_vectors, strict=True)

    def _build_scorer_inputs(
        self, encoded_a: EncodedTexts, encoded_b: EncodedTexts, pair_indices: np.ndarray
    ) -> dict[str, np.ndarray]:
        indices_a, indices_b = pair_indices.T
        cosines = compute_products(encoded_a.vectors, encoded_b.vectors, pair_indices)[:, None]
        token_vectors_a, mask_a = encoded_a.load_token_vectors(indices_a)
        token_vectors_b, mask_b = encoded_b.load_token_vectors(indices_b)
        return {  # the keys are the input names in stored scorer graphs
            "prior": self.settings.cosine_slope * (cosines - self.settings.cosine_midpoint),
            "a_words": token_vectors_a,
            "a_real": mask_a,
            "b_words": token_vectors_b,
            "b_real": mask_b,
        }

    def _rescore_without_boilerplate(
        self,
        encoded_a: EncodedTexts,
        encoded_b: EncodedTexts,
        pair_indices: np.ndarray,
        logits: np.ndarray,
    ) -> None:
        """Overwrites `logits` for each pair with shared boilerplate, by scoring its remainders."""
        remainder_indices: dict[str, int] = {}
        remainder_pairs: dict[int, list[int]] = {}  # keyed by the index into `logits`
        for pair_index in np.flatnonzero(logits > MIN_CANDIDATE_LOGIT).tolist():
            index_a, index_b = pair_indices[pair_index].tolist()
            remainders = strip_shared_boilerplate(
                encoded_a.texts[index_a],
                encoded_b.texts[index_b],
                is_long=encoded_a.is_long[index_a] or encoded_b.is_long[index_b],
            )
            if remainders:
                remainder_pairs[pair_index] = [
                    remainder_indices.setdefault(text, len(remainder_indices))
                    for text in remainders
                ]
        if not remainder_pairs:
            return
        with open_store() as store:
            encoded = self.encode(list(remainder_indices), store)
            logits[list(remainder_pairs)] = self.compute_features(
                encoded,
                encoded,
                np.array([*remainder_pairs.values()]),
                postprocess=lambda features: features[:, 0],
            )
