"""Packed tensors."""

import ml_dtypes
import numpy as np
import pytest
import tilusc
from tilusc import float32, int4b, int32

from tests.python.kernels import Span


def unpack_bits(storage, width, count):
    bits = np.unpackbits(storage, bitorder="little")
    assert not bits[width * count :].any()
    return bits[: width * count].reshape(count, width) @ (1 << np.arange(width))


@pytest.mark.parametrize("width", [1, 3, 4, 7])
def test_integers_are_packed_from_the_low_bits_up(width, rng):
    values = rng.integers(0, 1 << width, (3, 1367), dtype=np.uint8)
    packed = tilusc.pack(values, getattr(tilusc, f"uint{width}b"))
    np.testing.assert_array_equal(unpack_bits(packed.storage, width, values.size), values.ravel())
    np.testing.assert_array_equal(packed.to(float32).array(), values)


@pytest.mark.parametrize(
    "name, reference",
    [("float4_e2m1", "float4_e2m1fn"), ("float6_e3m2", "float6_e3m2fn"), ("float8_e4m3", "float8_e4m3fn")],
)
def test_floats_round_as_ml_dtypes_does(name, reference, rng):
    values = rng.uniform(-6, 6, 501).astype(np.float32)
    rounded = tilusc.pack(values, name).to(float32).array()
    np.testing.assert_array_equal(rounded, values.astype(getattr(ml_dtypes, reference)).astype(np.float32))


def test_a_kernel_takes_one_and_checks_it():
    class Widen(tilusc.Script):
        def __call__(self, n: int32, x_ptr: ~int4b, y_ptr: ~float32):
            self.attrs.blocks = self.attrs.warps = 1
            Span(n, y_ptr).store(Span(n, x_ptr, int4b).load().to(float32))

    values, y = np.arange(-8, 8), np.zeros(17, np.float32)
    packed = tilusc.pack(values, int4b)
    for x in (packed, packed.storage):
        y[:] = 0
        Widen()(16, x, y)
        np.testing.assert_array_equal(y[:16], values)
    with pytest.raises(tilusc.ArgumentError, match="'x_ptr' must hold int4b, but holds uint4b"):
        Widen()(16, packed.view(tilusc.uint4b), y)
    with pytest.raises(tilusc.ArgumentError, match="holds int4; tilusc.pack converts it"):
        Widen()(16, values.astype(ml_dtypes.int4), y)
    with pytest.raises(tilusc.ArgumentError, match="'x_ptr' has 8 bytes, but the kernel's view of it spans 9"):
        Widen()(17, packed, y)


def test_views_share_memory():
    array = np.zeros((2, 4), ml_dtypes.bfloat16)
    tensor = tilusc.Tensor.from_array(array)
    tensor.view(tilusc.uint16, [8]).array()[5] = 0x3F80
    assert array[1, 1] == 1 and tensor.array().dtype == array.dtype and tensor.data_ptr() == array.ctypes.data
    assert list(tilusc.Tensor.zeros([5], tilusc.int3b, like=array).storage) == [0, 0]
    assert tilusc.pack(np.zeros((0, 3)), int4b).shape == (0, 3)
    with pytest.raises(ValueError, match="takes 4 bytes, but the storage has 16"):
        tensor.view(int4b)
    with pytest.raises(TypeError, match="convert them"):
        tensor.view(int4b, [32]).array()


def test_the_word_of_the_last_element_is_allocated():
    torch = pytest.importorskip("torch")
    storage = tilusc.Tensor.zeros([9], int4b, like=torch.empty(1)).storage
    assert (len(storage), storage.untyped_storage().nbytes()) == (5, 8)
