"""Resolves and validates the arguments of a training job, without importing TensorFlow."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qdup.console import logger
from qdup.data.corpus import Corpus, load_corpus
from qdup.data.pairs import TableSource
from qdup.data.tasks import DEFAULT_COLUMN_NAMES, TASKS, ColumnNames, get_task
from qdup.data.tokens import Tokens, tokenise
from qdup.data.vectors import NO_VECTORS, Vectors, VectorSource, find_vectors, is_uncased
from qdup.errors import QdupError
from qdup.inference.migrations import FORMAT
from qdup.inference.run_directory import Settings
from qdup.models.config import Config
from qdup.models.pretrained import PretrainedEncoder
from qdup.models.registry import DEFAULT_ENCODER, Row, build_model, find_row, make_builder_row
from qdup.models.user_code import BuilderSource, UserBuilder, is_builder_source, load_builder
from qdup.training.encoders import EncoderSource, find_encoder
from qdup.training.transfer import ParentRun

type NameOrPath = str | os.PathLike[str]


class JobInputs(NamedTuple):
    """The loaded inputs of a job.

    Attributes:
        tokens: The token ids of every pair of the corpus.
        vectors: Provides the initial embedding of each token.
        encoder: The pretrained transformer weights, for `finetuned` only.
    """

    tokens: Tokens
    vectors: Vectors
    encoder: PretrainedEncoder | None = None


@dataclass(frozen=True)
class Job:
    """Everything that determines the result of a run.

    Attributes:
        row: The name of the model preset, such as `"quora/bow"`.
        config: The row's settings, with the user's overrides.
        corpus: The labelled pairs and their splits.
        source: The word vectors or the encoder, not yet loaded.
        column_names: The columns that the user named.
        builder: The user's builder, or None for a registered row.
        parent: The run that provides the initial weights, or None.
    """

    row: str
    config: Config
    corpus: Corpus
    source: VectorSource | EncoderSource
    column_names: ColumnNames = DEFAULT_COLUMN_NAMES
    builder: UserBuilder | None = None
    parent: ParentRun | None = None

    @property
    def preset(self) -> Row:
        """The builder and the default settings of `row`."""
        return _find_preset(self.row, self.builder)

    @property
    def settings(self) -> Settings:
        """The contents of settings.json."""
        corpus, source = self.corpus, self.source
        settings: Settings = {
            "format": FORMAT,
            "row": self.row,
            "config": dataclasses.asdict(self.config),
            "labels": dataclasses.asdict(corpus.labels),
            "data": {
                "name": corpus.name,
                "is_sample": corpus.is_sample,
                "fingerprint": corpus.fingerprint,
            },
            "vectors": {
                "name": source.name,
                "kind": source.kind,
                "fingerprint": source.fingerprint,
            },
        }
        if any(self.column_names):
            settings["data"]["columns"] = list(self.column_names)
        if builder := self.builder:
            settings["builder"] = {
                "name": builder.name,
                "fingerprint": builder.fingerprint,
                "layers": builder.layer_hashes,
            }
        if parent := self.parent:
            settings["init_from"] = {"name": parent.name, "fingerprint": parent.fingerprint}
        return settings

    @property
    def overrides(self) -> dict[str, Any]:
        """The fields of `config` that differ from the row's defaults."""
        default_config = self.preset.config
        return {
            name: value
            for name, value in dataclasses.asdict(self.config).items()
            if value != getattr(default_config, name)
        }

    def read_inputs(self) -> JobInputs:
        """Tokenizes `corpus`, loads `source`, and returns both."""
        pairs, max_tokens = self.corpus.pairs, self.config.max_tokens
        if isinstance(self.source, EncoderSource):
            word_pieces, encoder = self.source.read(max_tokens)
            tokens = tokenise(pairs, max_tokens, word_pieces.splitter, cache=True)
            inputs = JobInputs(tokens, word_pieces, encoder)
        else:
            tokens = tokenise(pairs, max_tokens, cache=True)
            vectors = self.source.read(tokens.words)
            folds_case = self.config.fold_case and is_uncased(vectors)
            inputs = JobInputs(tokens.fold_case() if folds_case else tokens, vectors)
        if self.parent:
            return inputs._replace(tokens=self.parent.extend_vocabulary(inputs.tokens))
        return inputs

    def build_initial_model(self, inputs: JobInputs) -> tuple[Any, np.ndarray]:
        """Builds the model, and initializes it from `parent` if there is one.

        Args:
            inputs: The result of `read_inputs`.

        Returns:
            The `keras.Model`, and the embeddings of `inputs.tokens.words`.
        """
        words, labels = inputs.tokens.words, self.corpus.labels
        embeddings = inputs.vectors.lookup(words)
        width, class_count = embeddings.shape[1], len(labels.names)
        model = build_model(self.preset, self.config, width, class_count, inputs.encoder)
        if self.parent:
            self.parent.copy_embeddings(embeddings, words)
            self.parent.copy_weights(model, labels)
        return model, embeddings


def plan_job(
    row: BuilderSource,
    data: TableSource | None,
    vectors: NameOrPath | None,
    encoder: NameOrPath | None,
    overrides: Mapping[str, Any],
    *,
    encoding: str | None = None,
    column_names: ColumnNames = DEFAULT_COLUMN_NAMES,
    task: str | None = None,
    init_from: NameOrPath | None = None,
) -> Job:
    """Validates the settings, loads the corpus, and locates the vectors or the encoder.

    Args:
        row: The name of the model preset, or a user's builder, which is imported.
        data: The labelled pairs, as for `qdup.train`.
        vectors: The word vectors, as for `qdup.train`.
        encoder: The pretrained encoder, as for `qdup.train`.
        overrides: New values for fields of the row's `Config`.
        encoding: The text encoding of `data`. None detects it.
        column_names: The columns of `data` to read instead of the task's.
        task: The task of a user's builder, as for `qdup.train`.
        init_from: The directory of the run that provides the initial weights.

    Returns:
        The job. Each argument that the row ignores is logged.

    Raises:
        QdupError: An argument is invalid.
    """
    row, builder = _resolve_row(row, task)
    _, default_config, input_kind = _find_preset(row, builder)
    parent = None if init_from is None else ParentRun(Path(init_from))
    if parent:
        parent.check_model(row, is_user_builder=builder is not None)
        default_config = parent.inherit_settings(default_config, row)
    config = default_config.replace(**overrides)
    if config.tune_embeddings and input_kind == "codes":
        raise QdupError(f"{row} has no word vectors to tune; set tune_embeddings=False")
    for field in dataclasses.fields(config):
        name, model_names = field.name, field.metadata["models"]
        is_ignored = not builder and model_names and row.partition("/")[2] not in model_names
        if is_ignored and getattr(config, name) != getattr(default_config, name):
            logger.info(f"{row} ignores {name}, which is a setting of {' and '.join(model_names)}.")
    if encoder is not None and input_kind != "pieces":
        logger.info(f"{row} ignores the encoder, which is for finetuned.")
    corpus = load_corpus(data, get_task(row), encoding=encoding, column_names=column_names)
    corpus = corpus.subsample_train_split(config.train_share)
    source: VectorSource | EncoderSource
    if parent and vectors is None and input_kind == "vectors":
        source = parent.vector_source
    else:
        encoder = encoder or (parent.vector_source.name if parent else None)
        source = find_embedding_source(row, corpus, vectors, encoder, input_kind)
    if parent:
        parent.check_vectors(source.fingerprint)
        corpus = parent.exclude_trained_pairs(corpus)
    return Job(row, config, corpus, source, column_names, builder, parent)


def _resolve_row(source: BuilderSource, task_name: str | None) -> tuple[str, UserBuilder | None]:
    """Returns the name of the row, and the builder if `source` is a user's."""
    if task_name not in (None, *TASKS):
        raise QdupError(f"task is {task_name!r}; it must be one of {', '.join(TASKS)}")
    if is_builder_source(source):
        builder = load_builder(source)
        return f"{task_name or 'quora'}/{builder.name}", builder
    row = str(source)
    if task_name and not row.startswith(f"{task_name}/"):
        raise QdupError(f"task applies to a builder; train {task_name}/{row.rpartition('/')[2]}")
    return row, None


def _find_preset(row: str, builder: UserBuilder | None) -> Row:
    return make_builder_row(builder.function, row.partition("/")[0]) if builder else find_row(row)


def find_embedding_source(
    row: str,
    corpus: Corpus,
    vectors: NameOrPath | None,
    encoder: NameOrPath | None,
    input_kind: str | None = None,
) -> VectorSource | EncoderSource:
    """Locates the source of a row's initial embeddings.

    Args:
        row: The name of the model preset.
        corpus: The labelled pairs. For the sample, the default is random embeddings.
        vectors: The word vectors, or None for the default.
        encoder: The pretrained encoder, or None for the default.
        input_kind: A `Row.input_type`. None is that of the registered `row`.

    Returns:
        The source, fingerprinted but not loaded.
    """
    match input_kind or find_row(row).input_type:
        case "codes":
            return NO_VECTORS
        case "pieces":
            if vectors is not None and encoder is None:
                logger.info(f"{row} takes no word vectors; --encoder selects its initial weights.")
            encoder = encoder or ("random" if corpus.is_sample else DEFAULT_ENCODER)
            return find_vectors("random") if encoder == "random" else find_encoder(encoder)
        case _:
            if vectors is None and corpus.is_sample:
                vectors = "random"
            return find_vectors(vectors, uniform=get_task(row).uniform_oov_vectors)
