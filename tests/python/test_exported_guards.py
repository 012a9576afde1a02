"""An exported cubin has no ranking to refuse bad arguments, so the rules of its operator must be guards."""

import subprocess

import numpy as np
import pytest
from tilusc import ops

from tests.support import build_dir
from tests.support.mock_driver import mock_driver_folder

PLANS = {
    "gemm": lambda **options: ops.Gemm("float8_e4m3", add_c=True, bias="row", scales="block", **options),
    "moe": ops.MoeGemm,
    "grouped": ops.GroupedGemm,
    "conv": lambda **options: ops.Conv2d(add_c=True, bias=True, **options),
    "attention": lambda **options: ops.AttentionBackward(head_size=16, packed=True, **options),
    "decode": lambda **options: ops.DecodeAttention(head_size=16, page_size=16, **options),
    "weight_only": ops.WeightOnlyGemm,
    "layer_norm": ops.LayerNorm,
    "swiglu": ops.SwiGlu,
    "rotary": lambda **options: ops.Rotary(has_positions=False, **options),
}


@pytest.mark.parametrize("name", PLANS)
def test_no_rule_is_left_to_the_simulator(name):
    plan = PLANS[name](arch="sm_90a")
    assert b"cannot be null" in plan.emit("manifest")
    assert b"this assumption does not hold" not in plan.emit("thread-ir")


@pytest.mark.parametrize(
    ("changes", "refusal"),
    [
        ({}, None),
        ({"m": 0, "lda": 0}, None),
        ({"k": -8}, "'k': a size cannot be negative"),
        ({"m": 2**31 - 1}, "'m': it can be at most"),
        ({"ldd": 7}, "'ldd': it must span"),
        ({"beta": 1}, "'beta': the configuration has no C"),
        ({"batch": 2}, "'stride_d': the results of a batch cannot overwrite"),
    ],
    ids=str,
)
def test_a_launch_of_gemm_is_refused(tmp_path, changes, refusal):
    launch = exported_gemm(tmp_path, ops.Gemm("float32", arch="sm_90a"))
    launch(changes, refusal)


def test_an_int32_result_takes_only_whole_factors(tmp_path):
    launch = exported_gemm(tmp_path, ops.Gemm("int8", add_c=True, arch="sm_90a"))
    for name in ("alpha", "beta"):
        for factor in (3, 0, -(2**31), 2**31 - 1):
            launch({name: factor}, None)
        for factor in (0.5, -2.25, 2**31 - 1.5, 2**31, -(2**31) - 1, "nan", "inf"):
            launch({name: factor}, f"'{name}': for a result of int32 it must be an int32")


@pytest.mark.parametrize("plan", [ops.MoeGemm, ops.GroupedGemm])
def test_so_do_the_grouped_products(plan):
    assert plan("int8", arch="sm_90a").emit("manifest").count(b"it must be an int32") >= 2


def exported_gemm(folder, plan):
    """A function that launches the plan's cubin on 8 x 8 matrices, and expects a refusal or None."""
    mock = mock_driver_folder()
    (folder / "gemm.cubin").write_bytes(plan.emit("cubin"))
    np.save(folder / "x.npy", np.zeros((8, 8), np.float32))
    arguments = {"batch": 1, "alpha": 1, "beta": 0} | dict.fromkeys(["m", "n", "k", "lda", "ldb", "ldc", "ldd"], 8)
    arguments |= {f"stride_{name}": 0 for name in "abcd"}
    arguments |= dict.fromkeys([*"abcd", "bias", "scale_a", "scale_b"], "x.npy")

    def launch(changes, refusal):
        words = [f"{name}={value}" for name, value in (arguments | changes).items()]
        command = [build_dir().resolve() / "tilusc", "run", "gemm.cubin", *words]
        result = subprocess.run(
            command, cwd=folder, env={"LD_LIBRARY_PATH": mock}, capture_output=True, text=True, timeout=60
        )
        assert (result.returncode == 0) if refusal is None else (refusal in result.stderr), result.stderr

    return launch
