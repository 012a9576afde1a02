"""Fixtures that run tilusc as a user does, in an empty folder."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import build_dir
from tests.support.mock_driver import mock_driver_folder

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder, which holds a copy of every script. No real GPU is visible in it."""
    shutil.copytree(SCRIPTS, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("TILUS_BUILD_DIR", str(build_dir().resolve()))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def tilusc(folder):
    """Splits its first argument at spaces, and checks the exit status."""

    def run(words, *more, status=0, **environment):
        command = [build_dir() / "tilusc", *words.split(), *more]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=120)
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def ptxas(tilusc):
    if "ptxas was not found" in tilusc("check scale.tls").stderr:
        pytest.skip("there is no ptxas")


@pytest.fixture
def driver(folder, ptxas, monkeypatch):
    """Puts mock_cuda.c in the place of the driver. Gives a function that lists the calls of one kind, or all."""
    mock = mock_driver_folder()
    log = folder / "calls.jsonl"
    log.touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", mock)
    monkeypatch.setenv("MOCK_CUDA_LOG", str(log))

    def calls(kind=None):
        return [call for call in map(json.loads, log.read_text().splitlines()) if kind in (None, call["call"])]

    return calls


@pytest.fixture
def cache(folder, monkeypatch):
    monkeypatch.delenv("TILUS_NO_CACHE")
    monkeypatch.setenv("TILUS_CACHE_DIR", str(folder / "cache"))
    return folder / "cache"


@pytest.fixture
def fake(folder):
    """Makes a ptxas out of shell commands. Its name would trouble a shell. `empty_elf` prints a file's header."""

    def make(commands):
        path = folder / "pt xas;$0"
        empty_elf = r"empty_elf() { printf '\177ELF'; head -c 60 /dev/zero; }"
        path.write_text(f'#!/bin/sh\n{empty_elf}\nwhile [ "$1" != --output-file ]; do shift; done\n{commands}\n')
        path.chmod(0o755)
        return str(path)

    return make
