"""tilusc.ops.GroupedGemm and MoeGemm."""

import ml_dtypes
import numpy as np
import pytest
from tilusc import ArgumentError, ops

from tests.python.plans import small_integers


def test_a_list_of_problems_of_any_size_and_alignment(on_device, rng):
    plan = ops.GroupedGemm("float16", b_layout="column", add_c=True, bias="column", activation="relu")
    sizes = [(64, 72, 64), (36, 36, 36), (0, 8, 8), (5, 1, 7), (8, 8, 0)]
    a = [small_integers(rng, (m, k)) for m, _, k in sizes]
    b = [small_integers(rng, (n, k)).T for _, n, k in sizes]
    c = [small_integers(rng, (m, n)) for m, n, _ in sizes]
    bias = [small_integers(rng, n) for _, n, _ in sizes]
    results = plan.run(a, b, c, alpha=2, beta=-1, bias=bias)
    assert len(results) == len(sizes)
    for i, d in enumerate(results):
        np.testing.assert_array_equal(d, np.maximum(2 * np.float64(a[i]) @ b[i] - c[i] + bias[i], 0))
    assert plan.run([], [], bias=[]) == []


@pytest.mark.parametrize(
    "b, named, message",
    [
        ([np.ones((8, 8), "f2")], {}, "'b' must be a list with an entry for each problem"),
        ([np.ones((8, 8), "f2"), np.ones((7, 8), "f2")], {}, "in problem 1, argument 'b' must have 8 rows"),
        ([np.ones((8, 8), "f4")] * 2, {}, "in problem 0, argument 'b' must hold float16"),
        ([np.ones((2, 8, 8), "f2")] * 2, {}, "'b' must be a matrix"),
        ([np.ones((8, 8), "f2")] * 2, {"beta": 1}, "there is no 'c'"),
    ],
)
def test_a_bad_list_is_refused(b, named, message):
    with pytest.raises(ArgumentError, match=message):
        ops.GroupedGemm("float16").arguments([np.ones((8, 8), "f2")] * 2, b, **named)


WIDE, OTHER = np.ones((2, 8, 16), "f2")
LEFT, RIGHT, SQUARE = WIDE[:, :8], WIDE[:, 8:], OTHER[:, :8]


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"d": [LEFT, RIGHT]}, None),
        ({"c": [LEFT, RIGHT], "d": [LEFT, RIGHT]}, None),
        ({"d": [LEFT, LEFT]}, "in problem 0, argument 'd' is written, so it cannot overlap 'd' of problem 1"),
        ({"a": [SQUARE, LEFT], "d": [WIDE[:, 4:12], None]}, "cannot overlap 'a' of problem 1"),
        ({"c": [RIGHT, LEFT], "d": [LEFT, RIGHT]}, "cannot overlap 'c' of problem"),
        ({"d": [None, np.lib.stride_tricks.as_strided(WIDE, (8, 8), (14, 2))]}, "two elements in one place"),
        ({"c": [SQUARE, None]}, "in problem 1, beta is 1.0, but there is no 'c'"),
    ],
)
def test_problems_keep_out_of_each_other(changes, message):
    plan, arguments = ops.GroupedGemm("float16", add_c=True), {"a": [SQUARE] * 2, "b": [SQUARE] * 2} | changes
    if message is None:
        assert plan.arguments(**arguments).scalars["groups"] == 2
    else:
        with pytest.raises(ArgumentError, match=message):
            plan.arguments(**arguments)


def test_experts(on_device, rng):
    a, b = (
        small_integers(rng, (90, 32), ml_dtypes.float8_e4m3fn),
        small_integers(rng, (4, 24, 32), ml_dtypes.float8_e4m3fn),
    )
    ends, bias = np.int32([20, 20, 83, 88]), small_integers(rng, (4, 24), "float32")
    scale_a, scale_b = np.float32([0.5]), np.float32([1, 2, 4, 8])
    plan = ops.MoeGemm("float8_e4m3", d_dtype="float32", b_layout="column", bias="column", scales="tensor")
    d = np.full((90, 24), 7, np.float32)
    assert plan.run(a, b.swapaxes(1, 2), ends, d=d, bias=bias, scale_a=scale_a, scale_b=scale_b) is d
    expert = np.searchsorted(ends, np.arange(88), side="right")
    products = np.einsum("ik,ijk->ij", np.float64(a[:88]), np.float64(b[expert]))
    np.testing.assert_array_equal(d[:88], 0.5 * scale_b[expert, None] * products + bias[expert])
    assert (d[88:] == 7).all()
    assert "'ends' must have the shape" in plan.supports(a, b.swapaxes(1, 2), ends[:3]).reason


def test_tensors_of_pytorch_stay_on_the_gpu(on_device):
    torch = pytest.importorskip("torch")
    if not on_device.is_gpu:
        pytest.skip("this is about the table that is made on a GPU")
    plan = ops.GroupedGemm(torch.bfloat16)
    for sizes, all_aligned in (
        ([(300, 256, 128), (0, 8, 8), (17, 512, 64)], True),
        ([(300, 256, 128), (9, 9, 9)], False),
    ):
        a = [torch.randint(-3, 4, (m, k), device="cuda").bfloat16() for m, _, k in sizes]
        b = [torch.randint(-3, 4, (k, n), device="cuda").bfloat16() for _, n, k in sizes]
        assert plan.arguments(a, b).scalars["all_aligned"] == all_aligned
        for left, right, d in zip(a, b, plan(a, b), strict=True):
            assert torch.equal(d, (left.double() @ right.double()).bfloat16())
