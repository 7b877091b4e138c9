"""Validation of the layers' constructor arguments and input tensors."""

import inspect
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import keras

from qdup.layers.implicit_masks import MaskSource, attach_masks, find_implicit_masks, make_full_mask


@dataclass(frozen=True)
class TensorSpec:
    """A tensor argument of `call`.

    Args:
        name: The parameter's name.
        axes: A name or a fixed size for each axis. Axes that share a name must be equal in size,
            across all of the layer's arguments.
        dtype: The required dtype, if any.
        list_axis: If given, the argument is a non-empty list of such tensors, and this is the
            axis name of the list's length.
    """

    name: str
    axes: tuple[str | int, ...]
    dtype: str | None = None
    list_axis: str | None = None


def make_mask_spec(name: str, length_axis: str) -> TensorSpec:
    """Describes a padding mask.

    Args:
        name: The parameter's name.
        length_axis: The name of the sequence axis that it masks.

    Returns:
        The spec of a boolean tensor of shape (batch, `length_axis`).
    """
    return TensorSpec(name, ("batch", length_axis), "bool")


SEQUENCE_SPECS = TensorSpec("words", ("batch", "length", "width")), make_mask_spec("mask", "length")
PAIR_SPECS = (
    TensorSpec("a", ("batch", "a_length", "width")),
    TensorSpec("b", ("batch", "b_length", "width")),
    make_mask_spec("a_mask", "a_length"),
    make_mask_spec("b_mask", "b_length"),
)


def validate_integer(layer: keras.Layer, name: str, value: Any, minimum: int = 1) -> int:
    """Validates an integer argument of a layer's constructor.

    Args:
        layer: The layer, for the error message.
        name: The parameter's name.
        value: The argument.
        minimum: The smallest valid value.

    Returns:
        `value` as an `int`.

    Raises:
        ValueError: `value` is not an integer, or is below `minimum`.
    """
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise make_error(layer, f"`{name}` must be an integer >= {minimum}", f"{name}={value!r}")
    return int(value)


def make_error(layer: keras.Layer, requirement: str, received: str) -> ValueError:
    """Formats a validation error.

    Args:
        layer: The layer that rejects an argument.
        requirement: The constraint that the argument violates.
        received: A description of the argument.

    Returns:
        The exception to raise.
    """
    return ValueError(f"{type(layer).__name__} {layer.name!r}: {requirement}; received {received}.")


class ValidatedLayer(keras.Layer):
    """Checks the arguments of each call against `input_specs`, before it builds or computes.

    Only static shapes are checked, so this adds no operation to a graph.

    A mask argument that is omitted or None is the implicit Keras mask of its sequence. If that has
    none, every position is a token, as for Keras's own layers.

    Attributes:
        input_specs: A spec for each tensor parameter of `call`.
        autocasts_inputs: If False, a mixed-precision policy doesn't cast the inputs.
        output_masks: For each output, the length axis whose implicit mask it inherits, or the index
            of the output that is its mask, or None.
    """

    input_specs: Sequence[TensorSpec] = ()
    autocasts_inputs = True
    output_masks: Sequence[MaskSource] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast: bool = self.autocast and self.autocasts_inputs
        self._built_sizes: dict[str, int] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Validates `args` and `kwargs`, and returns the result of `call`."""
        arguments = self._name_arguments(args, kwargs)
        missing_masks = self._find_missing_masks(arguments)
        shapes = {
            spec.name: self._get_shape(spec, arguments[spec.name])
            for spec in self.input_specs
            if spec.name in arguments and spec.name not in missing_masks
        }
        self.validate_sizes(self._match_axes(shapes))

        masks = find_implicit_masks(self._list_sequences(arguments), trace=bool(missing_masks))
        if missing_masks:
            arguments |= {name: masks.get(axis) for name, axis in missing_masks.items()}
            # A symbolic call records None, since an enclosing model may supply an implicit mask.
            if not any(isinstance(value, keras.KerasTensor) for value in arguments.values()):
                arguments |= self._make_full_masks(arguments)
            args, kwargs = self._split_arguments(arguments)
        outputs = super().__call__(*args, **kwargs)
        if masks:
            passed_masks = {axis: arguments[name] for name, axis in self._get_mask_axes().items()}
            masks = {axis: passed_masks.get(axis, mask) for axis, mask in masks.items()}
            attach_masks(outputs, self.output_masks, masks)
        return outputs

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """Returns the symbolic outputs for `args` and `kwargs`, whose masks may be None."""
        arguments = self._name_arguments(args, kwargs)
        args, kwargs = self._split_arguments(arguments | self._make_full_masks(arguments))
        return super().compute_output_spec(*args, **kwargs)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> None:
        """Returns None for any `inputs` and `previous_mask`: `__call__` applies `output_masks`.

        Without this override, Keras warns that the mask is discarded.
        """

    def validate_sizes(self, sizes: Mapping[str, int]) -> None:
        """Validates constraints that `input_specs` can't express. Subclasses override it.

        Args:
            sizes: The size of each named axis that is statically known.
        """

    def fix_axes(self, *axes: str, **shapes: Any) -> list[int]:
        """Validates `build`'s shapes, and requires the same sizes of `axes` in every later call.

        Args:
            *axes: The axes that the weights' shapes depend on.
            **shapes: Shapes, by the name of `call`'s parameter.

        Returns:
            The size of each of `axes`.

        Raises:
            ValueError: A shape doesn't match its spec, or one of `axes` has no static size.
        """
        sizes = self._match_axes(shapes)
        for axis in axes:
            if axis not in sizes:
                raise make_error(self, f"{axis} must be static", _format_shapes(shapes))
            self._built_sizes[axis] = sizes[axis]
        return [sizes[axis] for axis in axes]

    def _name_arguments(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(inspect.signature(self.call).parameters, args, strict=False)) | kwargs

    def _split_arguments(self, arguments: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Returns the leading tensor arguments by position, and the others by name."""
        tensor_names = {
            spec.name for spec in self.input_specs if arguments.get(spec.name) is not None
        }
        names = list(takewhile(tensor_names.__contains__, inspect.signature(self.call).parameters))
        keywords = {name: value for name, value in arguments.items() if name not in names}
        return tuple(arguments[name] for name in names), keywords

    def _list_sequences(self, arguments: Mapping[str, Any]) -> list[tuple[str, Any]]:
        """Returns each argument of shape (batch, length, width), after its length axis."""
        return [
            (str(spec.axes[1]), arguments[spec.name])
            for spec in self.input_specs
            if len(spec.axes) == 3 and not spec.list_axis and spec.name in arguments
        ]

    def _get_mask_axes(self) -> dict[str, str]:
        """Returns the length axis of each mask parameter."""
        mask_specs = (spec for spec in self.input_specs if spec.dtype == "bool")
        return {spec.name: str(spec.axes[1]) for spec in mask_specs if len(spec.axes) == 2}

    def _find_missing_masks(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        mask_axes = self._get_mask_axes()
        return {name: axis for name, axis in mask_axes.items() if arguments.get(name) is None}

    def _make_full_masks(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        sequences = dict(self._list_sequences(arguments))
        return {
            name: make_full_mask(sequences[axis])
            for name, axis in self._find_missing_masks(arguments).items()
            if axis in sequences
        }

    def _get_shape(self, spec: TensorSpec, argument: Any) -> Any:
        """Validates an argument's type and dtype. A list of tensors gives a list of shapes."""
        received = f"{spec.name} of type {type(argument).__name__}"
        if spec.list_axis and not isinstance(argument, list | tuple):
            raise make_error(self, f"`{spec.name}` must be a list of tensors", received)
        tensors = argument if spec.list_axis else [argument]
        for tensor in tensors:
            if not hasattr(tensor, "shape"):
                expected_type = "a list of tensors" if spec.list_axis else "a tensor"
                raise make_error(self, f"`{spec.name}` must be {expected_type}", received)
            if (
                spec.dtype
                and (dtype := keras.backend.standardize_dtype(tensor.dtype)) != spec.dtype
            ):
                raise make_error(self, f"`{spec.name}` must have dtype {spec.dtype}", dtype)
        shapes = [tuple(tensor.shape) for tensor in tensors]
        return shapes if spec.list_axis else shapes[0]

    def _match_axes(self, shapes: Mapping[str, Any]) -> dict[str, int]:
        """Returns the static size of each named axis, if the shapes match their specs."""
        sizes = dict(self._built_sizes)
        sources = dict.fromkeys(sizes, "when the layer was built")

        def make_shape_error(spec: TensorSpec, reason: str = "") -> ValueError:
            expected = f"shape ({', '.join(map(str, spec.axes))})"
            predicate = "be a non-empty list of tensors of" if spec.list_axis else "have"
            requirement = f"`{spec.name}` must {predicate} {expected}{reason}"
            return make_error(self, requirement, _format_shapes(shapes))

        def bind_axis(spec: TensorSpec, axis: str | int, size: int | None) -> None:
            if size is None:
                return
            if isinstance(axis, int):
                if size != axis:
                    raise make_shape_error(spec)
            elif sizes.setdefault(axis, size) != size:
                raise make_shape_error(spec, f", with {axis}={sizes[axis]} as {sources[axis]}")
            else:
                sources.setdefault(axis, f"in `{spec.name}`")

        for spec in self.input_specs:
            if spec.name not in shapes:
                continue
            tensor_shapes = shapes[spec.name] if spec.list_axis else [shapes[spec.name]]
            if not tensor_shapes or any(len(shape) != len(spec.axes) for shape in tensor_shapes):
                raise make_shape_error(spec)
            if spec.list_axis:
                bind_axis(spec, spec.list_axis, len(tensor_shapes))
            for shape in tensor_shapes:
                for axis, size in zip(spec.axes, shape, strict=True):
                    bind_axis(spec, axis, size)
        return sizes


def _format_shapes(shapes: Mapping[str, Any]) -> str:
    return "shapes " + ", ".join(f"{name}={shape}" for name, shape in shapes.items())
