"""The loss of the matcher's head, its training, and its export to ONNX."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from qdup.data.tokens import Tokens
from qdup.layers.differences import ID_WIDTH
from qdup.matching.logistic import fit_logistic
from qdup.matching.matcher_directory import MatcherFiles, MatcherSettings
from qdup.models.config import Config
from qdup.models.head import MatcherHead, build_head
from qdup.training.cpu.train_step import RowwiseTrainStep
from qdup.training.data import TrainingData
from qdup.training.epoch_logger import EpochLogger
from qdup.training.trainer import Trainer

CONFIG = Config(
    k=64,
    epochs=3,
    batch_size=128,
    keep_prob=0.9,
    learning_rate=0.002,
    beta_1=0.9,
    tune_embeddings=False,
    average_weights=True,
    mix_lengths=False,  # the head's cost includes padding
)
PRIOR_SLOPE_FACTOR = 1.4
PRIOR_LOGIT_OFFSET = 0.5


class LossTargets(NamedTuple):
    """The (target, loss weight) of each output of the head, for one kind of pair.

    Attributes:
        logit: The final logit, with a cross-entropy loss.
        graded: The additive correction to the prior, with a squared error loss.
        veto: The near-miss logit, with a cross-entropy loss.
    """

    logit: tuple[float, float] = 0, 0
    graded: tuple[float, float] = 0, 0
    veto: tuple[float, float] = 0, 0


# Quora's labels supervise the final logit. Trained on them alone, the head is less accurate than
# the cosine on other domains. So `graded` is regularized, most strongly on the model-written pairs.
POSITIVE_CORRECTION, NEGATIVE_CORRECTION, ZERO_CORRECTION = (0.6, 0.2), (-0.4, 0.2), (0, 0.12)
LOSS_TARGETS = {  # by (kind, label), or else by (source, label)
    ("quora", 0): LossTargets(logit=(0, 1), graded=ZERO_CORRECTION),
    ("quora", 1): LossTargets(logit=(1, 1), graded=ZERO_CORRECTION),
    ("forum", 1): LossTargets(veto=(0, 0.4), graded=POSITIVE_CORRECTION),
    ("edited", 0): LossTargets(logit=(0, 0.2), veto=(1, 0.4)),
    ("edited", 1): LossTargets(logit=(1, 0.3), veto=(0, 0.3)),
    ("adverbial", 1): LossTargets(logit=(1, 1), veto=(0, 1)),
    ("remark", 1): LossTargets(logit=(1, 1), veto=(0, 1)),
    ("synonyms", 1): LossTargets(logit=(1, 1), veto=(0, 1)),
    ("contrasts", 0): LossTargets(logit=(0, 0.5), veto=(1, 1)),
    ("light edit", 1): LossTargets(logit=(1, 1), veto=(0, 2)),
    ("paraphrase", 1): LossTargets(veto=(0, 1), graded=POSITIVE_CORRECTION),
    ("neighbour", 0): LossTargets(veto=(0, 1), graded=NEGATIVE_CORRECTION),
    ("near miss", 0): LossTargets(logit=(0, 0.5), veto=(1, 1)),
    ("reworded near miss", 0): LossTargets(veto=(1, 0.4)),
}


class Stage(NamedTuple):
    """A phase of training, with a new optimizer.

    Attributes:
        overrides: The settings that differ from `CONFIG`.
        written_repeat_count: The occurrences of each written or substituted pair per epoch.
        loss_targets: Has the keys of `LOSS_TARGETS`, in the same order.
    """

    overrides: dict[str, Any]
    written_repeat_count: int
    loss_targets: dict[tuple[str, int], LossTargets]


# The second stage fits Quora more closely, once the other pairs have shaped the features.
QUORA_TARGETS = {("quora", label): LossTargets((label, 1.5), (0, 0.06)) for label in (0, 1)}
STAGES = (
    Stage({}, 2, LOSS_TARGETS),
    Stage({"epochs": 2, "learning_rate": 0.001, "seed": 1}, 1, LOSS_TARGETS | QUORA_TARGETS),
)


class TrainedHead(NamedTuple):
    """A trained head and its prior logit, `slope * (cosine - cosine_midpoint)`."""

    head: MatcherHead
    slope: float
    cosine_midpoint: float


def train_head(
    pairs: pd.DataFrame,
    tokens: Tokens,
    token_vectors: np.ndarray,
    config: Config = CONFIG,
    prior: tuple[float, float] | None = None,
) -> TrainedHead:
    """Trains a head, on top of a cosine prior.

    Args:
        pairs: The training pairs, with the columns `source`, `kind` and `label`.
        tokens: The rows of `token_vectors` that belong to each text.
        token_vectors: The encoder's outputs. The first row of a text is its sentence vector.
        config: The training settings.
        prior: The slope and the midpoint. None fits them.

    Returns:
        The head and the parameters of its prior.
    """
    is_written = pairs["source"].isin(["written", "substituted"])
    is_quora = pairs["source"] == "quora"
    vectors_a, vectors_b = token_vectors[tokens.starts[is_quora].T, :-ID_WIDTH]
    cosines = np.vecdot(vectors_a, vectors_b, dtype=float)
    slope, cosine_midpoint = prior or _fit_prior(cosines, pairs["label"][is_quora].to_numpy())
    keras.utils.set_random_seed(config.seed)
    head = build_head(config, token_vectors.shape[1] - ID_WIDTH, slope, cosine_midpoint)

    has_own_targets = pairs["kind"].isin([name for name, _ in LOSS_TARGETS])
    target_names = pairs["kind"].where(has_own_targets, pairs["source"])
    target_keys = zip(target_names, pairs["label"], strict=True)
    target_ids = np.array([*map(list(LOSS_TARGETS).index, target_keys)])
    table = tf.convert_to_tensor(token_vectors)  # otherwise each stage retains its own copy
    for stage in STAGES:
        repeat_counts = np.where(is_written, stage.written_repeat_count, 1)
        data = TrainingData(tokens, target_ids, np.repeat(np.arange(len(pairs)), repeat_counts))
        stage_config = config.replace(**stage.overrides)
        loss = partial(_compute_loss, np.array([*stage.loss_targets.values()], np.float32))
        train_step = RowwiseTrainStep(head.training_model, table, data, stage_config, loss)
        Trainer(train_step, data, stage_config).fit([EpochLogger()])
    return TrainedHead(head, slope, cosine_midpoint)


def _fit_prior(cosines: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Returns the slope and the midpoint of a logistic regression of `labels` on `cosines`.

    The slope and the bias are increased, because the veto can only lower the final logit.
    """
    features = np.stack([cosines, np.ones(len(cosines))], axis=1)
    slope, bias = fit_logistic(features, labels, penalty=0.01).tolist()
    return PRIOR_SLOPE_FACTOR * slope, -(bias + PRIOR_LOGIT_OFFSET) / slope


def _compute_loss(target_table: np.ndarray, target_ids: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    """Returns the weighted loss of each pair. `target_ids` index into `target_table`."""
    pair_targets = tf.gather(target_table, target_ids)  # (batch_size, 3, 2)
    targets, weights = pair_targets[..., 0], pair_targets[..., 1]
    cross_entropies = tf.nn.sigmoid_cross_entropy_with_logits(targets, outputs)
    losses = tf.where([False, True, False], tf.square(outputs - targets), cross_entropies)
    return tf.reduce_sum(weights * losses, axis=1)


def export_matcher(head: MatcherHead, settings: MatcherSettings, output_directory: Path) -> None:
    """Writes `settings`, and `head` as two ONNX models, to `output_directory`."""
    files = MatcherFiles(settings, _convert_to_onnx(head.projection), _convert_to_onnx(head.scorer))
    files.write(output_directory)


def _convert_to_onnx(model: keras.Model) -> bytes:
    """Returns `model` as a serialized ONNX graph without doc strings."""
    import onnx

    signature = keras.tree.map_structure(
        lambda tensor: tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name), model.input
    )
    dummy_inputs = keras.tree.map_structure(
        lambda tensor: np.ones([size or 3 for size in tensor.shape], tensor.dtype), model.input
    )
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(io.StringIO()):
        model(dummy_inputs)  # Keras exports only a model that has been called
        path = f"{directory}/model.onnx"
        model.export(path, "onnx", input_signature=[signature], verbose=False)
        graph = onnx.load(path)
    onnx.helper.strip_doc_string(graph)
    return graph.SerializeToString()
