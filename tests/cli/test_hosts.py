"""Runs the programs of tests/host on the stand-in for the driver."""

import subprocess

import pytest

from tests.support import build_dir
from tests.support.saved_forms import make_locale


@pytest.mark.parametrize("name", ["context", "threads", "allocation"])
def test_host(driver, folder, monkeypatch, name):
    monkeypatch.delenv("MOCK_CUDA_LOG")
    subprocess.run([build_dir() / f"tests/host/{name}_host"], check=True, timeout=600)
    assert [path for path in folder.glob("*/v1/*/*") if path.suffix] == [], "a temporary file is left in a cache"


def test_the_state_of_the_process_changes_nothing(ptxas, folder, monkeypatch):
    turkish = make_locale(folder, "tr_TR.ISO-8859-9")
    monkeypatch.setenv("LOCPATH", str(folder))
    locale = [turkish["LC_ALL"]] if turkish else []
    subprocess.run([build_dir() / "tests/host/process_host", *locale], check=True, timeout=120)
