"""`quora/lstm` in PyTorch on a GPU: one cuDNN call for both questions, TF32 and fused Adam."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from qdup.data.padding import pad_batch
from qdup.models.config import Config
from qdup.training.data import TrainingData
from qdup.training.job import plan_job


class SiameseLstm(nn.Module):
    """The architecture of `build_lstm`, behind the trainable `embeddings`, for `config`."""

    def __init__(self, embeddings: np.ndarray, config: Config) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(torch.tensor(embeddings), freeze=False)
        self.encoder = nn.LSTM(embeddings.shape[1], config.k, batch_first=True)
        hidden_layers = []
        for input_width in 2 * config.k, config.k, config.k:
            hidden_layers += [nn.Linear(input_width, config.k), nn.Tanh()]
        dropout = nn.Dropout(1 - config.keep_prob)
        self.classifier = nn.Sequential(*hidden_layers, dropout, nn.Linear(config.k, 2))

    def forward(self, token_ids: Tensor, lengths: Tensor) -> Tensor:
        """Returns the logits. `token_ids` and `lengths` have each first, then each second text."""
        outputs, _ = self.encoder(self.embedding(token_ids))
        last_indices = (lengths - 1)[:, None, None].expand(-1, 1, outputs.shape[2])
        return self.classifier(torch.cat(outputs.gather(1, last_indices)[:, 0].chunk(2), 1))


def measure_throughput(
    row: str, options: Mapping[str, Any], step_count: int, timing_slot: AbstractContextManager[Any]
) -> float:
    """As `training.measure_throughput`. The batches are padded and on the GPU before the timing."""
    job = plan_job(row, options["data"], options["vectors"], None, {})
    config, (tokens, vectors, _) = job.config, job.read_inputs()
    torch.set_float32_matmul_precision("high")
    model = SiameseLstm(vectors.lookup(tokens.words), config).cuda()
    kernels = [weight for weight in model.classifier.parameters() if weight.ndim > 1]
    others = [weight for weight in model.parameters() if id(weight) not in map(id, kernels)]
    optimizer = torch.optim.Adam(
        [{"params": kernels, "weight_decay": config.l2}, {"params": others}],
        lr=config.learning_rate,
        betas=(config.beta_1, config.beta_2),
        fused=True,
    )

    data, batches = TrainingData(tokens, job.corpus.label_ids, job.corpus.train), []
    for pair_indices in data.make_batches(config, epoch=1)[:step_count]:
        a_ids, b_ids = pad_batch(tokens, pair_indices, round_length=True)
        lengths = tokens.lengths[pair_indices].T.ravel()
        arrays = (
            np.vstack([a_ids, b_ids])[:, : lengths.max()],
            lengths,
            data.class_ids[pair_indices],
        )
        batches.append([torch.tensor(array, dtype=torch.int64, device="cuda") for array in arrays])

    def time_pass() -> float:
        start_time = time.perf_counter()
        for token_ids, lengths, class_ids in batches:
            optimizer.zero_grad()
            functional.cross_entropy(model(token_ids, lengths), class_ids).backward()
            optimizer.step()
        torch.cuda.synchronize()
        return time.perf_counter() - start_time

    time_pass()
    with timing_slot:
        return sum(len(class_ids) for *_, class_ids in batches) / time_pass()
