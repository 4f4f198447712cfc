"""Stand-ins for NumPy and its arrays, which record what is done to them as an ONNX graph."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from onnx import helper, numpy_helper

from imitant.core.errors import ImitantError


class Traced:
    """Refuses whatever it has no ONNX operator for."""

    def __getattr__(self, name: str) -> NoReturn:
        error = AttributeError if name.startswith("__") else ImitantError
        raise error(f"This policy uses `{name}`, which ONNX export does not know.")


def _operator(name: str, reflected: bool = False, gives: Any = None) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        return self.graph.apply(name, *((other, self) if reflected else (self, other)), gives=gives)

    return method


class Value(Traced):
    """Stands in for an array."""

    __array_ufunc__ = None
    """Makes NumPy leave `array + value` to this class."""

    def __init__(self, graph: Graph, name: str, dtype: Any) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __floordiv__, __mod__ = _operator("Div"), _operator("Mod")  # of whole numbers that are not negative
    __matmul__ = dot = _operator("MatMul")
    __ge__, __le__ = _operator("GreaterOrEqual", gives=bool), _operator("LessOrEqual", gives=bool)
    __gt__, __lt__ = _operator("Greater", gives=bool), _operator("Less", gives=bool)
    __and__, __or__ = _operator("And"), _operator("Or")

    def __neg__(self) -> Value:
        return self.graph.apply("Neg", self)

    def __getitem__(self, index: tuple[slice, Any]) -> Value:
        """Some columns of every row."""
        columns = index[1]
        chosen = np.arange(columns.start or 0, columns.stop) if isinstance(columns, slice) else columns
        return self.graph.node("Gather", self.dtype, self, np.array(chosen, np.int64), axis=1)

    def reshape(self, *sizes: int) -> Value:
        return self.graph.node("Reshape", self.dtype, self, np.array(sizes, np.int64))

    def astype(self, dtype: Any, copy: bool = True) -> Value:
        if np.dtype(dtype) == self.dtype:
            return self
        return self.graph.node("Cast", dtype, self, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def argmax(self, axis: int) -> Value:
        return self.graph.node("ArgMax", np.int64, self, axis=axis, keepdims=0)


class Graph(Traced):
    """Stands in for NumPy."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, operator: str, dtype: Any, *inputs: Any, **attributes: Any) -> Value:
        """An input that is not a `Value` becomes a constant."""
        names = [item.name if isinstance(item, Value) else self._constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"value{len(self.nodes)}"], **attributes))
        return Value(self, f"value{len(self.nodes) - 1}", dtype)

    def _constant(self, array: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"constant{len(self.constants)}"))
        return f"constant{len(self.constants) - 1}"

    def apply(self, operator: str, *operands: Any, gives: Any = None) -> Value:
        """An operator whose inputs have one type. So has its output, unless it `gives` another."""
        alike = _alike(operands)
        return self.node(operator, gives or alike[0].dtype, *alike)

    def tanh(self, value: Value) -> Value:
        return self.apply("Tanh", value)

    def exp(self, value: Value) -> Value:
        return self.apply("Exp", value)

    def abs(self, value: Value) -> Value:
        return self.apply("Abs", value)

    def rint(self, value: Value) -> Value:
        return self.apply("Round", value)

    def minimum(self, first: Any, second: Any) -> Value:
        return self.apply("Min", first, second)

    def maximum(self, first: Any, second: Any) -> Value:
        return self.apply("Max", first, second)

    def clip(self, value: Any, low: Any, high: Any) -> Value:
        return self.minimum(self.maximum(value, low), high)

    def where(self, condition: Any, chosen: Any, other: Any) -> Value:
        alike = _alike([chosen, other])
        return self.node("Where", alike[0].dtype, condition, *alike)

    def take(self, table: Any, rows: Any, axis: int) -> Value:
        return self.node("Gather", table.dtype, table, rows, axis=axis)

    def sum(self, value: Value, axis: int) -> Value:
        return self.node("ReduceSum", value.dtype, value, np.array([axis], np.int64), keepdims=0)

    def all(self, value: Value, axis: int) -> Value:
        return self.node("ReduceMin", np.float32, value.astype(np.float32), axes=[axis], keepdims=0) > 0

    def concatenate(self, values: Sequence[Value], axis: int) -> Value:
        return self.node("Concat", _alike(values)[0].dtype, *_alike(values), axis=axis)


def _alike(operands: Sequence[Any]) -> list[Any]:
    """In the widest type among the values. Constants follow it."""
    traced = [item.dtype for item in operands if isinstance(item, Value)]
    dtype = np.result_type(*traced or [np.float32])
    return [item.astype(dtype) if isinstance(item, Value) else np.asarray(item, dtype) for item in operands]
