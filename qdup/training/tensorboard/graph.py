"""Converts a Keras model to the graph of layers that TensorBoard draws.

TensorBoard's own converter fails on a scalar operand, and omits the second call of a shared layer.
"""

from collections import Counter

import keras
from tensorboard.compat.proto.graph_pb2 import GraphDef


def build_graph_def(model: keras.Model) -> GraphDef:
    """Describes the top-level operations of a functional model.

    Args:
        model: The model.

    Returns:
        One node per call, with its class, parameter count and output shapes. The calls of a
        shared layer are named `NAME(1)`, `NAME(2)` and so on.
    """
    # Keras has no public list of calls. The inputs have the greatest depth.
    calls = [call for _, calls in sorted(model._nodes_by_depth.items())[::-1] for call in calls]
    call_counts, call_numbers = Counter(call.operation.name for call in calls), Counter[str]()
    graph = GraphDef()
    tensor_names: dict[int, str] = {}
    for call in calls:
        operation, name = call.operation, call.operation.name
        call_numbers[name] += 1
        node = graph.node.add(
            name=name if call_counts[name] == 1 else f"{name}({call_numbers[name]})",
            op=type(operation).__name__,
            input=[tensor_names[id(tensor)] for tensor in call.input_tensors],
        )
        if isinstance(operation, keras.Layer):
            node.attr["parameter_count"].i = operation.count_params()
        for index, tensor in enumerate(call.outputs):
            tensor_names[id(tensor)] = f"{node.name}:{index}"
            shape = node.attr["_output_shapes"].list.shape.add()
            for size in tensor.shape:
                shape.dim.add(size=-1 if size is None else size)
    return graph
