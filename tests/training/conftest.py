"""The fixture that the tests of both train steps share."""

import numpy as np
import pytest

from qdup.data.tokens import tokenise
from qdup.training.data import TrainingData


@pytest.fixture(scope="module")
def data(pairs):
    pairs = pairs[::5]
    return TrainingData(tokenise(pairs, 100), pairs["is_duplicate"].to_numpy(), np.arange(100))
