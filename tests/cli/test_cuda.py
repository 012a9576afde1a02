"""What the runtime asks of the CUDA driver, seen through mock_cuda.c."""

import struct
import subprocess

import numpy as np
import pytest

from tests.support import build_dir

from . import edit

ARGUMENTS = "n=1001 x_ptr=arange:1001 y_ptr=ones:1001"


def test_no_gpu_says_what_to_do(tilusc):
    errors = tilusc(f"run scale.tls --device cuda {ARGUMENTS}", status=1).stderr
    assert "NVIDIA driver" in errors and "simulator" in errors


def test_a_cubin_runs_alone(tilusc, driver, folder):
    tilusc("scale.tls --arch sm_90a")
    assert driver() == []
    (folder / "scale.tls").unlink()
    result = tilusc(f"run scale.cubin {ARGUMENTS} factor=0.25 --save x_ptr=x.npy", TILUS_PTXAS="/absent")
    assert "running on Mock GPU 0" in result.stderr
    [launch] = driver("launch")
    assert (launch["grid"], launch["block"], launch["cluster"]) == ([2, 1, 1], [128, 1, 1], [1, 1, 1])
    buffers = [struct.pack("<Q", call["address"]) for call in driver("allocate") if call["bytes"] == 4004]
    assert {value.hex() for value in [struct.pack("<i", 1001), struct.pack("<f", 0.25), *buffers]} <= set(
        launch["arguments"]
    )
    assert np.load("x.npy").tolist() == list(range(1001))
    for taken, given_back in [("allocate", "free"), ("load", "unload"), ("retain", "release")]:
        assert len(driver(taken)) == len(driver(given_back))


def test_hopper_features(tilusc, driver):
    tilusc("run hopper.tls rows=100 cols=72 x_ptr=zeros:100x72")
    [launch], [encode] = driver("launch"), driver("encode")
    assert (launch["grid"], launch["cluster"], launch["overlaps"]) == ([16, 132, 1], [16, 1, 1], 1)
    assert launch["shared"] > 64 * 1024
    assert [(dim["extent"], dim["stride"]) for dim in encode["dims"]] == [(72, 0), (100, 144)]
    assert encode["is_float16"] and encode["swizzle"] in (0, 2 * encode["dims"][0]["box"])


@pytest.mark.parametrize(("rows", "version", "byte"), [(1023, 13010, "df"), (1024, 13010, "ff"), (8, 13020, "ff")])
def test_small_tensors_on_older_drivers(tilusc, driver, rows, version, byte):
    tilusc(f"run hopper.tls rows={rows} cols=64 x_ptr=zeros:{rows}x64", MOCK_CUDA_VERSION=str(version))
    assert "ff" * 10 + byte + "ff" * 117 in driver("launch")[0]["arguments"]


def test_im2col_corners_go_to_the_driver_with_w_first(tilusc, driver):
    tilusc("run im2col.tls pad=2 x_ptr=zeros:2x5x7x16")
    [encode] = driver("encode_im2col")
    assert (encode["channels"], encode["pixels"]) == (16, 32)
    assert encode["dims"] == [
        {"extent": 7, "stride": 32, "lower": -2, "upper": 1, "step": 3},
        {"extent": 5, "stride": 224, "lower": -1, "upper": 0, "step": 2},
    ]


def test_an_empty_tensor_maps_to_zeros(tilusc, driver):
    tilusc("run hopper.tls rows=0 cols=64 x_ptr=zeros:0x64")
    assert driver("encode")[0]["address"] in [call["address"] for call in driver("zero")]


def test_a_broken_tma_rule_names_the_argument(tilusc, driver):
    errors = tilusc("run hopper.tls --device cuda rows=4 cols=511 x_ptr=zeros:4x511", status=1).stderr
    assert errors.startswith("hopper.tls:8:") and "'cols'" in errors
    assert driver("launch") == []


def test_an_empty_grid_launches_nothing(tilusc, driver):
    tilusc("run scale.tls n=0 x_ptr=zeros:0 y_ptr=zeros:0")
    assert driver("launch") == [] and driver("init")


@pytest.mark.parametrize(("capability", "target"), [(80, "sm_80"), (87, "sm_86"), (90, "sm_90a"), (121, "sm_120")])
def test_the_default_target_is_the_gpu_present(tilusc, driver, capability, target):
    assert f"for {target}\n" in tilusc("scale.tls --emit manifest", MOCK_CUDA_CAPABILITY=str(capability)).stdout


def test_the_wrong_gpu(tilusc, driver):
    tilusc("scale.tls")
    errors = tilusc(f"run scale.cubin {ARGUMENTS}", status=1, MOCK_CUDA_CAPABILITY="89").stderr
    assert "compiled for sm_90a, but Mock GPU 0 is sm_89" in errors
    assert "is sm_75" in tilusc(f"run scale.tls {ARGUMENTS}", status=1, MOCK_CUDA_CAPABILITY="75").stderr
    assert "runs only on a GPU" in tilusc(f"run scale.cubin --device sim {ARGUMENTS}", status=1).stderr


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("cuInit:100", "finds no GPU"),
        ("cuModuleLoadDataEx:200", "the driver is for CUDA 13.0"),
        ("cuTensorMapEncodeTiled:1", "cannot encode a tensor map: the mock refuses"),
        ("cuMemAlloc_v2:2", "has no room"),
        ("cuLaunchKernelEx:701", "cannot launch the kernel"),
        ("cuMemcpyDtoH_v2:700", "a kernel failed on the GPU: an illegal memory access"),
    ],
)
def test_failures_of_the_driver(tilusc, driver, failure, message):
    words = "run hopper.tls --device cuda rows=8 cols=8 x_ptr=zeros:8x8 --save x_ptr=x.npy"
    assert message in tilusc(words, status=1, MOCK_CUDA_FAIL=failure).stderr


def test_a_buffer_is_allocated_to_the_end_of_its_last_word(tilusc, driver, folder):
    edit(folder / "scale.tls", "float32", "float16")
    tilusc("run scale.tls n=1001 x_ptr=zeros:1001 y_ptr=zeros:1001")
    assert [call["bytes"] for call in driver("allocate")[-2:]] == [2004, 2004]


def test_bench_evicts_the_cache_before_each_timed_launch(tilusc, driver):
    assert tilusc(f"run scale.tls {ARGUMENTS} --bench").stdout.startswith("125.00 us")
    assert " ".join(call["call"] for call in driver()).count("zero record launch record") == 50


def test_a_host_keeps_its_context_and_stream(tilusc, driver):
    tilusc("scale.tls --arch sm_90a")
    subprocess.run([build_dir() / "tests/cli/cuda_host", "scale.cubin"], check=True, timeout=120)
    assert [(call["gpu"], call["stream"]) for call in driver("launch")] == [(0, 7), (1, 7), (1, 7)]
    assert " ".join(call["call"] for call in driver()).count("launch launch launch") == 1


def test_streams_threads_and_graphs(driver, monkeypatch):
    """Threads would mix their lines in the log."""
    monkeypatch.delenv("MOCK_CUDA_LOG")
    monkeypatch.setenv("MOCK_CUDA_ADDS", "64:1.001")
    subprocess.run([build_dir() / "tests/libtilus_streams_test"], check=True, timeout=120)


def test_a_grid_may_have_more_blocks_than_32_bits_count(tilusc, driver, folder):
    edit(folder / "scale.tls", "cdiv(n, self.tile)", "[n, 65535, 65535]")
    tilusc("run scale.tls n=2147483647 x_ptr=null y_ptr=null")
    assert driver("launch")[0]["grid"] == [2**31 - 1, 65535, 65535]
