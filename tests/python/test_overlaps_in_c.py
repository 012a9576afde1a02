"""tilus_operator_launch refuses a result that overlaps an operand. Plans lend their sizes, but not their checks."""

import itertools
from ctypes import byref, c_uint64

import numpy as np
import pytest
from tilusc import ArgumentError, _library, ops
from tilusc.ops import Shape

ROOM = 1 << 16  # for each operand
STEP = 16  # the alignment that packed weights need


class Launcher:
    """Launches a call of a plan on the simulator, with the operands anywhere in one buffer of zeros."""

    def __init__(self, plan, call):
        self.engine, self.call = plan._default_engine(), call
        start, size = c_uint64(), ROOM * (len(call.operands) + 2)
        _library.call("device_allocate", self.engine.device.handle, byref(start), size)
        _library.call("device_upload", self.engine.device.handle, start.value, bytes(size), size)
        self.start = start.value
        self.homes = {name: self.start + ROOM * index + ROOM * 3 // 2 for index, name in enumerate(call.operands)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _library.query("device_free", None, self.engine.device.handle, self.start)

    def refusal(self, **changes):
        try:
            arguments = self.engine.pack(self.call.scalars | self.homes | changes)
            self.engine.launch(arguments, self.engine.launch_options(0))
        except ArgumentError as error:
            return str(error)
        return None


@pytest.fixture(autouse=True)
def unchecked():
    """The checker would object to what the operands leave of each other."""
    import tilusc

    with tilusc.configured(device="sim", arch="sm_80"):
        yield


def shapes(**extents):
    return {name: Shape(*each) for name, each in extents.items()}


QUERIES, KEYS = (2, 3, 2, 16), (2, 5, 1, 16)
CALLS = {
    "gemm": (
        lambda: ops.Gemm("float32", add_c=True, bias="column", scales="row", d_layout="column"),
        shapes(a=(2, 9, 5), b=(5, 14), c=(2, 9, 14), bias=[14], scale_a=[9], scale_b=[14]),
    ),
    "block_scales": (
        lambda: ops.Gemm("float8_e4m3", scales="block"),
        shapes(a=(3, 5, 130), b=(3, 130, 4), scale_a=(3, 5, 2), scale_b=(3, 1, 2)),
    ),
    "moe": (
        lambda: ops.MoeGemm("float32", bias="column", scales="row"),
        shapes(a=(9, 5), b=(6, 5, 7), ends=[6], bias=(6, 7), scale_a=[9], scale_b=(6, 7)),
    ),
    "conv": (
        lambda: ops.Conv2d("float32", bias=True),
        shapes(a=(2, 7, 6, 3), b=(9, 3, 2, 3), bias=[9]) | {"stride": (2, 1), "padding": 1},
    ),
    "data_gradient": (
        lambda: ops.Conv2d("float32", "data_gradient", bias=True),
        shapes(a=(1, 2, 3, 2), b=(2, 3, 2, 9), bias=[9]) | {"size": 4},
    ),
    "weight_gradient": (
        lambda: ops.Conv2d("float32", "weight_gradient", add_c=True),
        shapes(a=(1, 2, 3, 2), b=(1, 4, 4, 5), c=(2, 3, 2, 5)),
    ),
    "packed_attention": (
        lambda: ops.Attention(head_size=16, packed=True),
        shapes(q=(7, 2, 16), k=(5, 1, 16), v=(5, 1, 16), query_starts=[5], key_starts=[5], lse=(2, 7)),
    ),
    "attention_backward": (
        lambda: ops.AttentionBackward(head_size=16),
        shapes(q=QUERIES, k=KEYS, v=KEYS, o=QUERIES, dout=QUERIES, lse=(2, 2, 3)),
    ),
    "decode": (
        lambda: ops.DecodeAttention(head_size=16, group=2, page_size=4),
        shapes(q=(5, 2, 16), k=(3, 4, 1, 16), v=(3, 4, 1, 16), lengths=[5], page_table=(5, 2), lse=(5, 2)),
    ),
    "weight_only": (ops.WeightOnlyGemm, shapes(a=(3, 32), weights=(20, 32))),
    "layer_norm": (ops.LayerNorm, shapes(x=(3, 20), weight=[20], bias=[20])),
    "quantize": (ops.QuantizeRows, shapes(x=(9, 20))),
    "swiglu": (ops.SwiGlu, shapes(gate=(3, 20), up=(3, 20))),
    "rotary": (lambda: ops.Rotary(head_size=8), shapes(x=(5, 2, 8), cos=(7, 4), sin=(7, 4), positions=[5])),
    "pack": (lambda: ops.PackWeights(zero_points=True), shapes(codes=(20, 130), scales=(20, 2), zeros=(20, 2))),
}


@pytest.mark.parametrize("name", CALLS)
def test_each_operand_may_touch_a_result_but_not_enter_it(name):
    make, arguments = CALLS[name]
    plan = make()
    call = plan.arguments(**arguments)
    sizes = {name: -(-each.view.bytes // STEP) * STEP for name, each in call.operands.items()}
    results = [each.name for each, _ in call.written]
    # The first result meets each other operand, and every result meets the first operand.
    pairs = {(results[0], other) for other in sizes} | set(itertools.product(results, list(sizes)[:1]))
    with Launcher(plan, call) as launcher:
        for result, other in sorted(pairs - {(results[0], results[0])}):
            home = launcher.homes[result]
            for touching, inwards in ((home - sizes[other], STEP), (home + sizes[result], -STEP)):
                assert launcher.refusal(**{other: touching}) is None
                refusal = launcher.refusal(**{other: touching + inwards})
                assert f"'{result}'" in refusal and f"'{other}'" in refusal and "cannot overlap" in refusal


@pytest.mark.parametrize(
    ("name", "result", "other", "is_allowed"),
    [
        ("gemm", "d", "c", True),
        ("weight_gradient", "d", "c", True),
        ("decode", "o", "q", True),
        ("layer_norm", "y", "x", True),
        ("swiglu", "y", "up", True),
        ("rotary", "y", "x", True),
        ("attention_backward", "dq", "dout", False),
        ("attention_backward", "dv", "dk", False),
    ],
)
def test_in_place(name, result, other, is_allowed):
    make, arguments = CALLS[name]
    plan = make()
    with Launcher(plan, plan.arguments(**arguments)) as launcher:
        refusal = launcher.refusal(**{result: launcher.homes[other]})
    assert refusal is None if is_allowed else f"argument '{result}' is also '{other}'" in refusal


def test_a_c_that_is_not_read_may_lie_anywhere():
    make, arguments = CALLS["gemm"]
    plan = make()
    with Launcher(plan, plan.arguments(**arguments)) as launcher:
        inside = launcher.homes["d"] + STEP
        assert launcher.refusal(c=inside, beta=-0.0) is None
        assert "cannot overlap 'c'" in launcher.refusal(c=inside, beta=1e-300)
        assert "'d' is written, so its strides cannot" in launcher.refusal(stride_d=9 * 14 - 1)


def test_views_of_one_tensor_are_refused_just_if_they_share_an_element(rng):
    whole, plan = np.zeros((6, 8, 6), np.float32), ops.Rotary("float32", 2, has_positions=False)
    refusals = 0
    with Launcher(plan, plan.arguments(Shape(3, 3, 2), Shape(6, 1), Shape(6, 1))) as launcher:
        for _ in range(200):
            shape, corners = [*rng.integers(1, 4, 2), 2], rng.integers(0, 4, (2, 3))
            x, y = (whole[tuple(map(slice, corner, corner + shape))] for corner in corners)
            x = x[:: rng.choice([1, -1])]
            changes = {"tokens": shape[0], "heads": shape[1]}
            for name, view in (("x", x), ("y", y)):
                changes[name] = launcher.homes["x"] + view.ctypes.data - whole.ctypes.data
                changes |= {f"{name}_token_stride": view.strides[0] // 4, f"{name}_head_stride": view.strides[1] // 4}
            is_same = x.ctypes.data == y.ctypes.data
            is_same &= x.strides == y.strides or shape[0] == 1
            is_refused = np.shares_memory(x, y) and not is_same
            assert (launcher.refusal(**changes) is not None) == is_refused
            refusals += is_refused
    assert refusals > 10
