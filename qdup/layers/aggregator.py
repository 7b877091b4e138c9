"""The Relation Aggregator (Ampomah, Park and Lee, equation 10)."""

from collections.abc import Sequence

import keras
from keras import ops

from qdup.layers.masking import Tensor
from qdup.layers.validation import TensorSpec, ValidatedLayer


@keras.saving.register_keras_serializable(package="qdup")
class RelationAggregator(ValidatedLayer):
    """Sums linear projections of the relation vectors, with one square matrix for each.

    M_v = W^b r^b + W^cv r^c
    """

    input_specs = (TensorSpec("relations", ("batch", "width"), list_axis="relation_count"),)

    def build(self, relations_shape: Sequence[tuple[int, ...]]) -> None:
        """Creates one matrix for each shape in `relations_shape`."""
        relation_count, width = self.fix_axes("relation_count", "width", relations=relations_shape)
        self.w = [
            self.add_weight(shape=(width, width), initializer="glorot_uniform", name=f"w_{index}")
            for index in range(relation_count)
        ]

    def call(self, relations: Sequence[Tensor]) -> Tensor:
        """Returns M_v, (batch, width), for a list of `relations` of that shape."""
        return sum(ops.matmul(r, w) for r, w in zip(relations, self.w, strict=True))
