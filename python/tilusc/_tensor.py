"""Tensors of any dtype of the language, packed as kernels read them."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from typing import Any

from tilusc import dtypes
from tilusc._arrays import View, view_of
from tilusc._convert import Convert
from tilusc.dtypes import DataType, as_dtype


def _is_torch(array: object) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def _array_module(array: object) -> Any:
    """NumPy or CuPy."""
    for name in ("numpy", "cupy"):
        if name in sys.modules and isinstance(array, sys.modules[name].ndarray):
            return sys.modules[name]
    raise TypeError(f"expected an array of PyTorch, CuPy or NumPy, but got a {type(array).__name__}")


def _count_bytes(shape: Sequence[int], dtype: DataType) -> int:
    if any(extent < 0 for extent in shape):
        raise ValueError(f"the shape {tuple(shape)} has a negative extent")
    return (math.prod(shape) * dtype.nbits + 7) // 8


def _as_bytes(array: Any) -> Any:
    if _is_torch(array):
        flat = array.detach().contiguous().reshape(-1)
        # A single element counts as contiguous whatever its stride, which `view` does not allow.
        return flat.as_strided(flat.shape, (1,)).view(sys.modules["torch"].uint8)
    return _array_module(array).ascontiguousarray(array).reshape(-1).view("uint8")


def _new_bytes(count: int, like: Any) -> Any:
    # An element narrower than a word is stored by an atomic on its word, which may reach past the last element.
    padded = count + -count % 4
    if _is_torch(like):
        return like.new_empty(padded, dtype=sys.modules["torch"].uint8)[:count]
    module = _array_module(like)
    if module.__name__ == "numpy":
        return module.empty(count, "uint8")
    with like.device:
        return module.empty(padded, "uint8")[:count]


class Tensor:
    """A row-major tensor whose elements follow one another with no gaps, from the low bits of each byte up.

    `storage` is a flat uint8 array of PyTorch, CuPy or NumPy. A kernel takes it for a pointer to its dtype.
    """

    def __init__(self, storage: Any, dtype: Any, shape: Sequence[int]) -> None:
        """Views the bytes of an array, which it shares if they are contiguous."""
        self.storage, self.dtype, self.shape = _as_bytes(storage), as_dtype(dtype), tuple(shape)
        needed = _count_bytes(self.shape, self.dtype)
        if len(self.storage) != needed:
            raise ValueError(f"{self!r} takes {needed} bytes, but the storage has {len(self.storage)}")

    @staticmethod
    def from_array(array: Any) -> "Tensor":
        """The same elements, shared if they are contiguous."""
        storage, dtype, shape = _as_bytes(array), as_dtype(array.dtype), tuple(array.shape)
        if dtype.nbits < 8:  # PyTorch counts a pair of float4 as one element
            shape = (*shape[:-1], math.prod(shape[-1:]) * 8 // dtype.nbits)
        return Tensor(storage, dtype, shape)

    @staticmethod
    def zeros(shape: Sequence[int], dtype: Any, *, like: Any) -> "Tensor":
        """`like` is an array of the framework and on the device that it should have."""
        storage = _new_bytes(_count_bytes(shape, as_dtype(dtype)), like.storage if isinstance(like, Tensor) else like)
        storage[:] = 0
        return Tensor(storage, dtype, shape)

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.shape)})"

    def __tilus_view__(self) -> View:
        view = view_of(self.storage)
        assert view is not None
        return dataclasses.replace(view, dtype=self.dtype.name, shape=self.shape, strides=None)

    def data_ptr(self) -> int:
        return self.__tilus_view__().address

    def view(self, dtype: Any = None, shape: Sequence[int] | None = None) -> "Tensor":
        """The same bytes, as another dtype or shape."""
        return Tensor(self.storage, self.dtype if dtype is None else dtype, self.shape if shape is None else shape)

    def to(self, dtype: Any) -> "Tensor":
        """A new tensor, whose elements a kernel has converted as `cast` does."""
        dtype = as_dtype(dtype)
        storage = _new_bytes(_count_bytes(self.shape, dtype), self.storage)
        storage[-1:] = 0  # the bits after the last element
        # Only NumPy's arrays travel to a GPU by themselves.
        buffers = [each.numpy() if _is_torch(each) and each.is_cpu else each for each in (self.storage, storage)]
        Convert(self.dtype, dtype)(math.prod(self.shape), *buffers)
        return Tensor(storage, dtype, self.shape)

    def array(self) -> Any:
        """The same memory as an array of its framework, which must have the dtype. For others, use `to` first."""
        name = "float32" if self.dtype == dtypes.tfloat32 else dtypes.foreign_name(self.dtype)
        if self.dtype.nbits < 8:
            raise TypeError(f"no array has packed elements of {self.dtype}; convert them with .to(float32) first")
        if _is_torch(self.storage):
            return self.storage.view(getattr(sys.modules["torch"], name)).reshape(self.shape)
        if name == "bfloat16" or name.startswith("float8"):
            import ml_dtypes

            return self.storage.view(getattr(ml_dtypes, name)).reshape(self.shape)
        return self.storage.view(name).reshape(self.shape)


def pack(array: Any, dtype: Any) -> Tensor:
    """Converts an array of PyTorch, CuPy or NumPy to any dtype of the language."""
    return Tensor.from_array(array).to(dtype)
