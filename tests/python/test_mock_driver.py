"""The path to the GPU, with the stand-in for the driver in its place."""

import subprocess
import sys

import pytest

from tests.python.support import ROOT, python_environment
from tests.support.mock_driver import mock_driver_folder


@pytest.fixture
def mock():
    folder = mock_driver_folder()
    return {"LD_LIBRARY_PATH": folder}


def test_launches(mock):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        "tests/python/on_mock_driver.py",
    ]
    result = subprocess.run(command, cwd=ROOT, env=python_environment(**mock), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_compiling_does_not_start_cuda_so_a_fork_may(mock, python):
    program = """
        import os
        import numpy as np, tilusc
        from tests.python.kernels import Axpy

        def run_in_child():
            if os.fork() == 0:
                try:
                    Axpy()(8, x, x)
                    print("ran", flush=True)
                except tilusc.DeviceError as error:
                    print(error, flush=True)
                os._exit(0)
            os.wait()

        x = np.zeros(8, np.float32)
        Axpy().emit("ptx")
        print(os.path.exists("calls"), flush=True)
        run_in_child()
        Axpy()(8, x, x)
        run_in_child()
    """
    started, before, after = python(program, **mock, MOCK_CUDA_LOG="calls", TILUS_USE_TVM_FFI="0").splitlines()
    assert (started, before) == ("False", "ran") and "forked" in after


def test_another_process_finds_the_winner_unless_a_global_differs(mock, python):
    program = """
        import os
        import numpy as np
        from tests.python import kernels

        kernels.BLOCK = int(os.environ["BLOCK"])
        kernel = kernels.Increment()
        kernel(512, np.zeros(512, np.float32))
        print(len(kernel.trials))
    """
    environment = mock | {"TILUS_NO_CACHE": "0", "TILUS_CACHE_DIR": "cache", "TILUS_USE_TVM_FFI": "0"}
    assert [python(program, **environment, BLOCK=block) for block in ("128", "128", "256")] == ["3\n", "0\n", "3\n"]
