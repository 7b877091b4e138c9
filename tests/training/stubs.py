"""A `TrainStep` without TensorFlow, for tests of the `Trainer` and of sweeps."""

import numpy as np

from qdup.training.step_metrics import StepMetrics


class StubTrainStep:
    """Records its batches, and predicts with the accuracy `dev_accuracies[epoch - 1]`."""

    model = embeddings = None

    def __init__(self, class_ids, dev_accuracies):
        self.class_ids, self.dev_accuracies = class_ids, dev_accuracies
        self.trained_batches, self.epoch = [], 0

    @property
    def step_count(self):
        return len(self.trained_batches)

    def begin_epoch(self):
        self.epoch += 1

    def train_batches(self, batches):
        for pair_indices in batches:
            self.trained_batches.append(pair_indices.tolist())
            yield StepMetrics(*np.ones((4, 1)))

    def end_epoch(self, batch_count):
        return 0.5, 0.75

    def predict(self, pair_indices):
        correct_count = round(self.dev_accuracies[self.epoch - 1] * len(pair_indices))
        is_incorrect = np.arange(len(pair_indices)) >= correct_count
        return np.array([[0.9, 0.1], [0.1, 0.9]])[self.class_ids[pair_indices] ^ is_incorrect]

    def get_state(self):
        return {"epoch": np.array(self.epoch)}

    def set_state(self, state):
        self.epoch = int(state["epoch"])
