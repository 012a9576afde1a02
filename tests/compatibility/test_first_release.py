"""What version 0.1.0 wrote still works. Its files are never made again, so a failure here is a broken promise."""

import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, build_dir

from .freeze import WEIGHT_FORMATS, WINNERS

RELEASE = Path(__file__).parent / "0.1.0"
INCLUDES = [ROOT / "runtime/include", ROOT / "libtilus/include"]
WITHOUT_A_GPU = "cache_mb 77\nrows needs 1\ncompiled 638\nstatus 8 at line 15\ngemm 174\n"
REAL_ENVIRONMENT = dict(os.environ)  # the tests' folder hides the GPU


def output_of(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=120, **options).stdout


def arguments(rows):
    return f"rows={rows} x_ptr=arange:{rows}x32 y_ptr=zeros:{rows}x32"


def program():
    return build_dir() / "tests/compatibility/program_0_1_0"


@pytest.mark.parametrize(("name", "capability"), [("sm_80", 86), ("tma", 90)])
def test_a_cubin_launches(tilusc, driver, name, capability):
    tilusc("run", RELEASE / f"{name}.cubin", *arguments(10).split(), MOCK_CUDA_CAPABILITY=str(capability))
    first, second = driver("launch")
    assert first["grid"] == second["grid"] == [2, 1, 1] and first["block"] == second["block"] == [32, 1, 1]
    assert struct.pack("<i", 10).hex() in first["arguments"] and struct.pack("<f", 2).hex() in second["arguments"]
    assert [call["bytes"] for call in driver("allocate")[-2:]] == [1280, 1280]
    maps = [[(dim["extent"], dim["stride"], dim["box"]) for dim in call["dims"]] for call in driver("encode")]
    assert maps == ([[(32, 0, 32), (10, 128, 8)]] if name == "tma" else [])
    refusal = tilusc(
        "run", RELEASE / f"{name}.cubin", *arguments(3).split(), status=1, MOCK_CUDA_CAPABILITY=str(capability)
    )
    assert "argument 'rows' must" in refusal.stderr


@pytest.mark.parametrize("name", ["tuned.cubin", "relay.tls"])
def test_the_winners_are_taken(tilusc, driver, cache, name):
    if name == "relay.tls":
        record = (RELEASE / "tuning_record.txt").read_text()
        output_of(build_dir() / "tests/compatibility/plant_record", RELEASE / name, "Mock GPU 0", record)
    for rows, threads in (WINNERS | {100: 32}).items():
        tilusc("run", RELEASE / name, *arguments(rows).split())
        assert driver("launch")[-1]["block"][0] == threads


def test_an_operators_winner_is_taken(driver, cache):
    command = build_dir() / "tests/compatibility/operator_record", RELEASE / "operator"
    record = (RELEASE / "operator/tuning_record.txt").read_text()
    assert output_of(*command, "") == "{'kernel': 'tiled', 'warps': 1, 'is_wide': False}\n"
    assert output_of(*command, record) == "{'kernel': 'tiled', 'warps': 4, 'is_wide': True}\n"


@pytest.mark.parametrize(("weight_dtype", "group_size", "zero_points"), WEIGHT_FORMATS)
def test_packed_weights_keep_their_values(weight_dtype, group_size, zero_points):
    tilusc = pytest.importorskip("tilusc")
    from tilusc import ops

    with np.load(RELEASE / "packed_weights.npz") as saved:
        weights, values = ops.PackedWeights(saved[weight_dtype]), saved[f"{weight_dtype} values"]
    with tilusc.configured(device="sim"):
        plan = ops.WeightOnlyGemm("float16", weight_dtype, group_size=group_size, zero_points=zero_points)
        np.testing.assert_array_equal(plan.run(np.eye(values.shape[1], dtype=np.float16), weights), values.T)


def test_the_program_runs_on_todays_library():
    assert output_of(program(), RELEASE) == WITHOUT_A_GPU


def test_its_generated_header_launches(driver):
    assert output_of(program(), RELEASE).startswith(WITHOUT_A_GPU + "shipped")
    assert len(driver("assemble")) == 1 and [call["grid"][0] for call in driver("launch")] == [2, 2]


def test_the_results_are_right_on_a_gpu(gpu_arch, folder):
    assert output_of(program(), RELEASE, env=REAL_ENVIRONMENT) == WITHOUT_A_GPU + "shipped 957\n"
    for name in {"sm_90a": ["tma", "tuned"], "sm_80": ["sm_80"], "sm_86": ["sm_80"]}.get(gpu_arch, []):
        command = [build_dir() / "tilusc", "run", RELEASE / f"{name}.cubin", *arguments(10).split()]
        output_of(*command, "--save", "y_ptr=y.npy", env=REAL_ENVIRONMENT)
        assert np.load(folder / "y.npy").ravel().tolist() == list(range(0, 640, 2))


def released_headers():
    paths = sorted((RELEASE / "include").glob("tilus*.h"))
    return paths, re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in paths), flags=re.DOTALL)


def test_every_function_is_still_exported():
    exported = output_of("nm", "--dynamic", "--defined-only", build_dir() / "libtilus.so").split()
    functions = re.findall(r"^TILUS_API [^(]*?(\w+)\(", released_headers()[1], re.MULTILINE)
    assert len(functions) > 50 and set(functions) <= set(exported)


def test_no_member_or_constant_has_moved(folder):
    paths, text = released_headers()
    facts = [
        name for body in re.findall(r"enum[ \w]*\{(.*?)\}", text, re.DOTALL) for name in re.findall(r"TILUS_\w+", body)
    ]
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\} \1;", text, re.DOTALL):
        body = re.sub(r"\(\*(\w+)\)\(.*?\)|\{.*?\}|\[.*?\]", lambda match: match[1] or "", body, flags=re.DOTALL)
        for member in re.findall(r"(\w+)\s*[,;]", body):
            facts += [f"offsetof({name}, {member})", f"sizeof((({name} *)0)->{member})"]
    includes = "".join(f"#include <{path.name}>\n" for path in paths)
    prints = "".join(f'printf("{fact} %ld\\n", (long)({fact}));\n' for fact in facts)
    (folder / "facts.c").write_text(f"#include <stdio.h>\n{includes}int main(void) {{\n{prints}}}\n")

    def measure(*folders):
        output_of("cc", *(f"-I{path}" for path in folders), "facts.c", "-o", "facts")
        return output_of("./facts").splitlines()

    assert len(facts) > 300 and measure(*INCLUDES) == measure(RELEASE / "include")
