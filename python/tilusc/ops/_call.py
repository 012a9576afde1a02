"""The arguments of one call of an operator: a plan checks its tensors with these, and makes the missing results."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

from tilusc import dtypes
from tilusc._arrays import View, view_of
from tilusc.dtypes import DataType
from tilusc.errors import ArgumentError
from tilusc.ops._overlap import Placement, share_bytes
from tilusc.ops._results import Maker, find_maker
from tilusc.ops._shapes import Shape, Size

Extents = Sequence[int | None]  # None is any
ALIGNED_ADDRESS = 256  # for a tensor that is not on the device yet


def compact_strides(shape: Sequence[int], transposed: bool = False) -> tuple[int, ...]:
    if transposed:
        *outer, columns, rows = compact_strides([*shape[:-2], shape[-1], shape[-2]])
        return (*outer, rows, columns)
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Operand:
    """A tensor of a call. Strides are in elements, and those of axes with one element or none are 0."""

    __slots__ = ("name", "shape", "strides", "tensor", "view")

    def __init__(self, name: str, tensor: Any, view: View) -> None:
        self.name, self.tensor, self.view, self.shape = name, tensor, view, view.shape
        strides = view.strides or compact_strides(view.shape)
        if 0 in view.shape:
            strides = (0,) * len(strides)
        elif 1 in view.shape:
            strides = tuple(0 if extent == 1 else stride for extent, stride in zip(view.shape, strides, strict=True))
        self.strides = strides
        if strides and min(strides) < 0:
            self.refuse("has a negative stride; pass a copy")

    def refuse(self, problem: str) -> NoReturn:
        raise ArgumentError(f"argument '{self.name}' {problem}")

    def is_unit_stride(self, axis: int) -> bool:
        return self.strides[axis] == 1 or self.shape[axis] == 1 or 0 in self.shape

    def require_unit_stride(self, axis: int = -1) -> None:
        if not self.is_unit_stride(axis):
            self.refuse(f"must be contiguous along axis {axis % len(self.shape)}, but has the strides {self.strides}")

    def require_contiguous(self) -> None:
        self.require_rows()
        if self.row_stride() != math.prod(self.shape[-1:]):
            self.refuse(f"must be contiguous, but has the strides {self.strides} for the shape {self.shape}")

    def require_rows(self) -> None:
        if self.shape:
            self.require_unit_stride()

    def require_apart(self, other: "Operand", may_be: Sequence[str]) -> None:
        """For a tensor that is written."""
        own, its = self.view, other.view
        if not (its.address - own.bytes < own.address < its.address + its.bytes and own.bytes and its.bytes):
            return
        if isinstance(self.tensor, Shape) or isinstance(other.tensor, Shape):
            return
        places = [Placement.of(each.view.address, each.view.bytes, each.shape, each.strides) for each in (self, other)]
        if places[0] == places[1] and other.name not in may_be:
            self.refuse(f"is also '{other.name}', which is still in use when it is written")
        if places[0] != places[1] and share_bytes(*places):
            self.refuse(f"is written, so it cannot overlap '{other.name}'")

    def merged_stride(self, axes: slice) -> int | None:
        """The stride of these axes taken as one, or None if they hold no two elements."""
        steps = [step for step in zip(self.shape[axes], self.strides[axes], strict=True) if step[0] > 1]
        if not steps or 0 in self.shape:
            return None
        for (_, outer), (extent, inner) in zip(steps, steps[1:], strict=False):
            if outer != extent * inner:
                self.refuse(f"has the strides {self.strides}, so its outer axes cannot be merged; pass a copy")
        return steps[-1][1]

    def row_stride(self) -> int:
        """For a tensor whose last axis is a row, and whose other axes together count the rows."""
        self.require_rows()
        stride = self.merged_stride(slice(-1))
        return math.prod(self.shape[-1:]) if stride is None else stride


def _stand_in(name: str, shape: Shape, dtype: DataType, transposed: bool) -> View:
    extents = tuple(each for each in shape.extents if not isinstance(each, Size))
    if len(extents) < len(shape.extents):
        raise ArgumentError(f"argument '{name}' has a range of sizes, which only export takes")
    strides = compact_strides(extents, transposed and len(extents) > 1)
    size = math.prod(extents) * dtype.nbits // 8
    return View(ALIGNED_ADDRESS, size, True, dtype.name, extents, strides, None, None, shape)


def read_view(name: str, tensor: object) -> View:
    try:
        view = view_of(tensor)
    except (BufferError, RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise ArgumentError(f"argument '{name}' cannot be read as a tensor: {error}") from error
    if view is None:
        raise ArgumentError(f"argument '{name}' must be a tensor, but is {tensor!r:.40}")
    if view.is_numpy and not view.is_contiguous:
        array: Any = view.owner
        if any(
            stride % array.itemsize and extent > 1 for extent, stride in zip(view.shape, array.strides, strict=True)
        ):
            raise ArgumentError(f"argument '{name}' has a stride that is no whole number of elements; pass a copy")
    return view


def read_example(name: str, tensor: object, least_rank: int = 1) -> View:
    """For a plan that takes its settings from tensors."""
    view = read_view(name, tensor)
    if len(view.shape) < least_rank:
        raise ArgumentError(
            f"argument '{name}' must have at least {least_rank} axes, but has the shape {list(view.shape)}"
        )
    return view


class Call:
    """The values of the parameters of an operator's `__call__`, by name. A pointer that gets none is null."""

    __slots__ = ("made", "operands", "results", "scalars", "written")

    def __init__(self) -> None:
        self.scalars: dict[str, int | float] = {}
        self.operands: dict[str, Operand] = {}
        self.results: list[Any] = []
        self.written: list[tuple[Operand, Sequence[str]]] = []  # with the inputs that each may be
        self.made: list[tuple[Any, Maker]] = []  # and how to make another like the first input

    def set(self, **scalars: int | float) -> "Call":
        self.scalars.update(scalars)
        return self

    def input(
        self,
        name: str,
        tensor: Any,
        dtype: DataType | None,
        shape: Extents | None = None,
        *,
        contiguous: bool = False,
        transposed: bool = False,
        parameter: str | None = None,
    ) -> Operand:
        """Checks a tensor, and gives it to the pointer `parameter`, or else `name`.

        `transposed` is for a `Shape`: it makes the last axis but one the contiguous one.
        """
        if isinstance(tensor, Shape):
            view = _stand_in(name, tensor, dtype or dtypes.uint8, transposed)
        else:
            view = read_view(name, tensor)
        operand = self.operands[parameter or name] = Operand(name, tensor, view)
        if dtype and view.dtype != dtype.name and (view.dtype, dtype.name) != ("float32", "tfloat32"):
            operand.refuse(f"must hold {dtype}, but holds {view.dtype}")
        if shape is not None and view.shape != shape:
            pairs = zip(shape, view.shape, strict=False)
            if len(shape) != len(view.shape) or any(wanted not in (None, extent) for wanted, extent in pairs):
                wanted = ", ".join("any" if extent is None else str(extent) for extent in shape)
                operand.refuse(f"must have the shape [{wanted}], but has {list(view.shape)}")
        if contiguous and not view.is_contiguous:
            operand.require_contiguous()
        for output, may_be in self.written:
            output.require_apart(operand, may_be)
        return operand

    def output(
        self,
        name: str,
        tensor: Any,
        dtype: DataType,
        shape: Sequence[int],
        *,
        contiguous: bool = False,
        transposed: bool = False,
        parameter: str | None = None,
        may_be: Sequence[str] = (),
    ) -> Operand:
        """The same for a tensor that `run` returns. For None it makes one, in the manner of the first input.

        It must share no memory with another tensor, except by being all of an input in `may_be`.
        """
        if tensor is None:
            like = next(iter(self.operands.values())).tensor
            if isinstance(like, Shape):
                tensor = Shape(*shape)
            else:
                make = find_maker(name, dtype, tuple(shape), like, transposed)
                tensor = make(like)
                self.made.append((tensor, make))
        operand = self.input(
            name, tensor, dtype, tuple(shape), contiguous=contiguous, transposed=transposed, parameter=parameter
        )
        if not operand.view.is_writable:
            operand.refuse("is read-only")
        if 0 in operand.strides and 0 not in shape:
            for axis, (extent, stride) in enumerate(zip(shape, operand.strides, strict=True)):
                if extent > 1 and stride == 0:
                    operand.refuse(f"is written, so its stride along axis {axis} cannot be 0")
        for other in self.operands.values():
            if other is not operand:
                operand.require_apart(other, may_be)
        self.written.append((operand, may_be))
        self.results.append(tensor)
        return operand

    def given(self, name: str, tensor: object, is_configured: bool) -> bool:
        """Checks that an optional tensor is there just if the plan was made for one."""
        if (tensor is not None) != is_configured:
            problem = "is missing" if is_configured else "is given, but the plan was made without one"
            raise ArgumentError(f"argument '{name}' {problem}")
        return is_configured
