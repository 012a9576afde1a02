"""tilusc.ops.Gemm."""

import math
import re
import runpy
import warnings

import ml_dtypes
import numpy as np
import pytest
import tilusc
from tilusc import ArgumentError, CompileError, ops
from tilusc.ops import Shape

from tests.python.plans import column_major, small_integers
from tests.support import EXAMPLES


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def test_one_plan_runs_any_size(on_device, rng):
    plan = ops.Gemm("float16", b_layout="column")
    for m, n, k in [(64, 128, 64), (36, 36, 36), (1, 7, 129), (5, 1, 1), (0, 8, 8), (8, 8, 0)]:
        a, b = small_integers(rng, (m, k)), small_integers(rng, (n, k)).T
        d = plan.run(a, b, sync=False)
        plan.sync()
        assert d.dtype == np.float16
        np.testing.assert_array_equal(d, product(a, b))


def test_a_plan_like_its_tensors(on_device, rng):
    a = column_major(small_integers(rng, (2, 3, 20, 24), ml_dtypes.bfloat16))
    b = small_integers(rng, (24, 50), ml_dtypes.bfloat16)[:, 3:36]
    c, bias = small_integers(rng, (20, 33), "float32"), small_integers(rng, (20, 1), "float32")
    d = column_major(np.zeros((2, 3, 20, 33), np.float32))
    plan = ops.Gemm.like(a, b, c, d, bias=bias, activation="relu")
    assert plan.run(a, b, c, d, alpha=2, beta=-1, bias=bias) is d
    np.testing.assert_array_equal(d, np.maximum(2 * product(a, b) - c + bias, 0))
    made = plan.run(a, b, bias=bias)
    assert made.strides == d.strides
    np.testing.assert_array_equal(made, np.maximum(product(a, b) + bias, 0))


def test_a_users_activation(on_device, rng):
    limit = 5.0

    def clamp(script, x):
        return script.clip(x, -limit, limit)

    a, b = small_integers(rng, (20, 16)), small_integers(rng, (16, 24))
    source = "def clamp(script, x):\n    return script.clip(x, -5.0, 5.0)"
    for settings in ({"activation": clamp}, {"activation": ops.Code("clamp"), "source": source}):
        np.testing.assert_array_equal(ops.Gemm.like(a, b, **settings)(a, b), np.clip(product(a, b), -5, 5))


@pytest.mark.parametrize(
    ("scales", "of_a", "of_b"), [("tensor", (), (1,)), ("row", (20, 1), (1, 144)), ("block", (20, 2), (2, 2))]
)
def test_scales(on_device, rng, scales, of_a, of_b):
    if on_device.arch in ("sm_80", "sm_86"):
        pytest.skip("this architecture has no 8-bit floats")
    a, b = (small_integers(rng, (rows, 160), ml_dtypes.float8_e4m3fn) for rows in (20, 144))
    scale_a, scale_b = (np.asarray(2.0 ** rng.integers(-1, 2, shape), np.float32) for shape in (of_a, of_b))
    d = ops.Gemm.like(a, b.T, d_dtype="float32", scales=scales)(a, b.T, scale_a=scale_a, scale_b=scale_b)
    if scales == "block":
        scale_a, scale_b = scale_a.repeat(128, 1)[:, :160], scale_b.T.repeat(128, 0).repeat(128, 1)[:160, :144]
    np.testing.assert_array_equal(d, product(a.astype(float) * scale_a, b.T.astype(float) * scale_b))


@pytest.mark.parametrize(
    ("options", "kernels"), [({"where": {"kernel": "simt"}}, {"simt"}), ({"schedules_of": "sm_80"}, {"mma", "simt"})]
)
def test_the_kernel_can_be_chosen(on_device, rng, options, kernels):
    a, b = small_integers(rng, (40, 32), "float32"), small_integers(rng, (32, 24), "float32")
    plan = ops.Gemm.like(a, b, dtype="tfloat32", **options)
    assert {schedule["kernel"] for schedule in plan.schedules()} <= kernels
    np.testing.assert_array_equal(plan(a, b), product(a, b))
    last = plan.rank(a, b)[-1]
    assert plan.using(schedule=last).choose(a, b) == last


@pytest.mark.parametrize("kernel", ["mma", "wgmma"])
def test_tfloat32_operands_are_rounded(on_device, kernel):
    if kernel == "wgmma" and on_device.arch != "sm_90a":
        pytest.skip("only Hopper has wgmma")
    a = np.zeros((8, 32), np.float32)
    a[:6, 0] = 1 + 3 * 2**-12, -(1 + 3 * 2**-12), 1 + 2**-12, 2 - 2**-12, np.inf, 0
    a.view(np.uint32)[5, 0] = 0x7FFFFFFF  # the NaN that a GPU makes
    ones, rounded = np.ones((8, 32), np.float32), [1 + 2**-10, -(1 + 2**-10), 1, 2, np.inf, np.nan, 0, 0]
    gemm = ops.Gemm("tfloat32", b_layout="column", where={"kernel": kernel})
    conv = ops.Conv2d("tfloat32", where={"kernel": kernel})
    np.testing.assert_array_equal(gemm(a, ones.T)[:, 0], rounded)
    np.testing.assert_array_equal(gemm(ones, a.T)[0], rounded)
    np.testing.assert_array_equal(conv(a[None, None], ones[:, None, None])[0, 0, :, 0], rounded)
    np.testing.assert_array_equal(conv(ones[None, None], a[:, None, None])[0, 0, 0], rounded)


@pytest.mark.arch("sm_90a")
def test_an_empty_batch_is_not_copied(on_device):
    """wgmma would transpose B first, and an empty array has no address."""
    empty, plan = np.ones((0, 64, 64), np.float32), ops.Gemm("tfloat32", where={"kernel": "wgmma"})
    assert plan(empty, empty).shape == empty.shape


def test_a_host_array_that_is_c_and_d_is_as_aligned_as_the_ranking_assumed(on_device, rng):
    a, d = small_integers(rng, (8, 8)), np.ones(65, np.float16)[1:].reshape(8, 8)
    plan = ops.Gemm("float16", add_c=True)
    by_tma = [each for each in plan.rank(a, a, d, d) if each.get("store", "tma") == "tma"]
    plan.using(schedule=max(by_tma, key=lambda each: "store" in each)).run(a, a, d, d)
    np.testing.assert_array_equal(d, product(a, a) + 1)


def test_the_example(on_device, capsys):
    runpy.run_path(str(EXAMPLES / "operators/gemm_plan.py"))
    assert "refused: argument 'b' must have 40 rows" in capsys.readouterr().out


def test_an_older_architectures_kernels_fit_this_ones_shared_memory():
    def mma(**options):
        return ops.Gemm("tfloat32", where={"kernel": "mma"}, **options).schedules()

    assert mma(arch="sm_120", schedules_of="sm_80") == mma(arch="sm_86") != mma(arch="sm_80")


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_stream_k_can_be_asked_for_or_ruled_out(arch):
    call = Shape(2400, 4096), Shape(4096, 3232)
    for wanted in (False, True):
        assert ops.Gemm(arch=arch, where={"stream_k": wanted}).choose(*call).get("stream_k", False) == wanted


def test_every_listed_schedule_can_be_pinned_for_aligned_matrices():
    plan = ops.Gemm(arch="sm_90a")
    ranked = plan.rank(Shape(16, 8192), Shape(8192, 8192))
    assert "evict" in ranked[0]
    assert [schedule for schedule in plan.schedules() if schedule not in ranked] == []


HALF, TALL = np.zeros((8, 8), np.float16), np.zeros((16, 8), np.float16)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"a": HALF.astype(np.float32)}, "'a' must hold float16, but holds float32"),
        ({"b": HALF[:5]}, "'b' must have 8 rows"),
        ({"b": HALF.T}, "'b' must be row-major"),
        ({"a": HALF[0]}, "'a' must be a matrix"),
        ({"a": HALF[::-1]}, "'a' has a negative stride"),
        ({"a": [[1.0]]}, "'a' must be a tensor"),
        ({"a": np.zeros((2, 8, 8), np.float16), "b": np.zeros((3, 8, 8), np.float16)}, r"batch axes \[2\]"),
        ({"a": np.zeros((2, 3, 8, 8), np.float16)[:, :2]}, "cannot be merged"),
        ({"d": HALF[:4].copy()}, r"'d' must have the shape \[8, 8\]"),
        ({"d": HALF}, "'d' is also 'a'"),
        ({"a": TALL[:8], "d": TALL[7:15]}, "'d' is written, so it cannot overlap 'a'"),
        ({"d": np.broadcast_to(HALF[:1], (8, 8))}, "'d' is read-only"),
        ({"c": HALF}, "'c' is given, but the plan was made without one"),
        ({"bias": HALF[0]}, "'bias' is given"),
        ({"beta": 2}, "beta is 2.0, but the configuration has no C"),
        ({"alpha": "one"}, "'alpha' must be float64, but is a str"),
    ],
)
def test_wrong_arguments_are_refused(simulated, arguments, reason):
    plan, given = ops.Gemm(np.float16), {"a": HALF, "b": HALF} | arguments
    with pytest.raises(ArgumentError, match=reason) as refusal:
        plan.run(**given)
    assert plan.supports(**given) == ops.Support(str(refusal.value))
    assert not plan.supports(**given) and plan.supports(HALF, HALF)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"b_dtype": "int8"}, "b_dtype"),
        ({"a_layout": "diagonal"}, "a_layout"),
        ({"activation": "rleu"}, "rleu"),
        ({"where": {"streamk": False}}, "with the keys .*stream_k"),
        ({"dtype": tilusc.int4b}, "a_dtype is int4b"),
        ({"where": {"kernel": "wgmma"}, "arch": "sm_80"}, "no schedule passes the filter"),
    ],
)
def test_wrong_settings_are_refused(simulated, settings, reason):
    with pytest.raises(CompileError, match=reason):
        ops.Gemm(**settings)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_too_many_stages_are_refused(arch):
    plan = ops.Gemm(arch=arch)
    schedule = plan.choose(Shape(4096, 4096), Shape(4096, 4096))
    with pytest.raises(CompileError, match="shared memory"):
        plan.using(schedule=schedule | {"stages": 15})


def clamped(limit):
    def clip(script, x):
        return script.clip(x, -limit, math.sqrt(limit))

    return lambda script, x: clip(script, x) * 2


@pytest.mark.parametrize("activation", ["gelu", clamped(9.0)], ids=["named", "python"])
def test_the_script_is_the_kernel(tmp_path, activation):
    plan = ops.Gemm(arch="sm_90a", activation=activation, bias="column")
    schedule = plan.choose(Shape(4096, 4096), Shape(4096, 4096), bias=Shape(4096))
    (tmp_path / "gemm.tls").write_text(plan.script(schedule))

    printed, own = tilusc.load(tmp_path / "gemm.tls").emit(arch="sm_90a"), plan.emit("ptx", schedule)
    instructions = re.compile(rb"^\s+[a-z@].*;$", re.MULTILINE)
    assert [each.split()[0] for each in instructions.findall(printed)] == [
        each.split()[0] for each in instructions.findall(own)
    ]
    assert any(b"wgmma" in each for each in instructions.findall(own)) and "class Gemm(" in ops.std_source("gemm")


def test_only_warnings_about_the_users_own_code_are_shown():
    spilling = {"kernel": "mma", "block_m": 256, "block_n": 128, "block_k": 32, "warps": 4, "stages": 2}
    plan = ops.Gemm(arch="sm_80", schedule=spilling | {"split_k": False, "aligned": True})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        plan.emit("cubin")
    source = "def halve(script, x):\n    return x * (script.blockIdx.x / 2)"
    with pytest.warns(tilusc.KernelWarning, match="truncates"):
        ops.Gemm(arch="sm_80", source=source, activation=ops.Code("halve")).emit()


@pytest.mark.parametrize(("shape", "field"), [((4, 4), ()), (4, (4,))])
def test_a_field_of_packed_records_is_refused(simulated, shape, field):
    records, plan = np.ones(shape, [("value", np.float32, field), ("tag", np.uint8)]), ops.Gemm("float32")
    a, b = records["value"], np.ones((4, 4), np.float32)
    assert "'a' has a stride that is no whole number of elements" in plan.supports(a, b).reason
    assert (plan.run(a[:1, :1], b[:1]) == 1).all() and (plan.run(a.copy(), b) == 4).all()
