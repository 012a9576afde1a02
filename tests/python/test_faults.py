"""Ctrl-C and faults reach Python as exceptions, lose nothing, and let the call be repeated."""

import shutil

import pytest

from tests.support import ROOT
from tests.support.mock_driver import mock_driver_folder

# Once, at run number `fatal`, it sends Ctrl-C to Python and to itself, as a terminal would.
PTXAS = """#!/bin/sh
echo >> runs
[ "$(wc -l < runs)" -ge {fatal} ] && mkdir interrupted 2> /dev/null && kill -INT $PPID $$
exec "{real}" "$@"
"""

CALL_TWICE = """
    import glob, os, signal
    import numpy as np, tilusc

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
    kernel, x = tilusc.load("tuned.tls"), np.zeros(64, np.float32)
    for _ in range(2):
        try:
            kernel(64, x, x.copy())
        except (KeyboardInterrupt, tilusc.Error) as error:
            print(type(error).__name__, end=" ")
        print(x[0], len(glob.glob("cache/*/tuning/*")))
"""


@pytest.fixture
def call_twice(python, tmp_path):
    mock = mock_driver_folder()
    shutil.copy(ROOT / "tests/cli/scripts/tuned.tls", tmp_path)
    usual = {"LD_LIBRARY_PATH": mock, "MOCK_CUDA_ADDS": "0:1", "TILUS_USE_TVM_FFI": "0"}
    cache = {"TILUS_NO_CACHE": "0", "TILUS_CACHE_DIR": "cache"}
    return lambda **environment: python(CALL_TWICE, **usual, **cache, **environment).splitlines()


@pytest.mark.parametrize("fatal", [1, 2], ids=["assembling", "tuning"])
def test_ctrl_c(call_twice, tmp_path, fatal):
    real = shutil.which("ptxas") or pytest.skip("ptxas is not on PATH")
    (tmp_path / "ptxas").write_text(PTXAS.format(fatal=fatal, real=real))
    (tmp_path / "ptxas").chmod(0o755)
    assert call_twice(TILUS_PTXAS="./ptxas") == ["KeyboardInterrupt 0.0 0", "1.0 1"]


@pytest.mark.parametrize(
    ("environment", "exception"),
    [
        ({"TILUS_PTXAS": "/absent"}, "CompileError"),
        ({"MOCK_CUDA_FAIL": "cuModuleLoadDataEx:200"}, "DeviceError"),
        ({"MOCK_CUDA_FAIL": "cuLaunchKernelEx:700"}, "KernelFault"),
    ],
)
def test_a_fault_leaves_the_arrays_and_remembers_nothing(call_twice, environment, exception):
    assert call_twice(**environment) == [f"{exception} 0.0 0"] * 2
