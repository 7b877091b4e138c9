"""Assembles an encoder's ONNX graph, whose one input is `ids`, (batch, tokens)."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CONTRIB_DOMAIN = "com.microsoft"
CONTRIB_OPERATORS = {"MatMulIntegerToFloat", "MultiHeadAttention"}


class GraphBuilder:
    """Accumulates nodes and initializers. Methods take and return tensors by name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def add_node(
        self, op_type: str, *inputs: str | np.ndarray | np.generic, **attributes: Any
    ) -> str:
        """Adds an operator whose `inputs` are tensor names or constants, and returns its output."""
        input_names = [
            value if isinstance(value, str) else self._add_initializer(value) for value in inputs
        ]
        domain = CONTRIB_DOMAIN if op_type in CONTRIB_OPERATORS else ""
        output_name = f"{op_type}_{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(op_type, input_names, [output_name], domain=domain, **attributes)
        )
        return output_name

    def build_model(self, **outputs: str) -> onnx.ModelProto:
        """Returns the model. `outputs` maps each output's name to its tensor."""
        self.nodes += [
            helper.make_node("Identity", [tensor], [name]) for name, tensor in outputs.items()
        ]
        input_info = helper.make_tensor_value_info("ids", TensorProto.INT32, ["batch", "tokens"])
        output_infos = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs
        ]
        graph = helper.make_graph(
            self.nodes, "encoder", [input_info], output_infos, self.initializers
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _add_initializer(self, value: np.ndarray | np.generic) -> str:
        name = f"constant_{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name
