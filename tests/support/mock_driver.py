"""Finds the stand-in for the CUDA driver, tests/cli/mock_cuda.c."""

import os

import pytest

from .libtilus import build_dir


def mock_driver_folder() -> str:
    """For LD_LIBRARY_PATH. Skips the test if the stand-in cannot be used."""
    folder = build_dir().resolve() / "tests/cli/mock"
    if not (folder / "libcuda.so.1").exists():
        pytest.skip("the stand-in for the driver is not built, since there is no cuda.h")
    if os.environ.get("TILUS_UNDER_MEMCHECK"):
        pytest.skip("compute-sanitizer needs the real driver")
    return str(folder)
