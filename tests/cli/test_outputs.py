"""An output replaces no input and no other output, and a command that fails writes nothing."""

import ctypes
import os
import signal
import subprocess

import numpy as np
import pytest

from . import edit, files, finish, start

ARGUMENTS = "n=4 x_ptr=x.npy y_ptr=zeros:4"


@pytest.fixture(autouse=True)
def inputs(folder):
    np.save("x.npy", np.ones(4, np.float32))
    (folder / "sizes.tls").write_text("WARPS = 4\n")
    edit(folder / "scale.tls", "import tilus\n", "import tilus\nfrom sizes import WARPS\n")
    edit(folder / "scale.tls", "warps = 4", "warps = WARPS")


@pytest.mark.parametrize(
    ("words", "victim"),
    [
        ("scale.tls --emit ptx -o sizes.tls", "sizes.tls"),
        ("scale.tls --emit header -o ./sizes.tls", "sizes.tls"),
        ("scale.tls --emit ptx --depfile sizes.tls", "sizes.tls"),
        ("scale.tls --emit ptx -o link", "scale.tls"),
        ("scale.tls --emit ptx -o new --depfile ./new", "new"),
        ("scale.tls --emit ptx -o new --depfile dangling", "new"),
        ("explain scale.tls -o sizes.tls", "sizes.tls"),
        (f"explain scale.tls {ARGUMENTS} -o x.npy", "x.npy"),
        (f"run scale.tls {ARGUMENTS} --save y_ptr=scale.tls", "scale.tls"),
        (f"check scale.tls {ARGUMENTS} --save y_ptr=sizes.tls", "sizes.tls"),
        (f"run scale.tls {ARGUMENTS} --save x_ptr=new --save y_ptr=./new", "new"),
        (f"tune scale.tls {ARGUMENTS} -o new --save y_ptr=new", "new"),
        (f"tune scale.tls {ARGUMENTS} -o sizes.tls", "sizes.tls"),
    ],
)
def test_an_output_that_names_another_file(tilusc, driver, folder, words, victim):
    (folder / "link").symlink_to("scale.tls")
    (folder / "dangling").symlink_to("new")
    before = files(folder)
    errors = tilusc(words, status=2).stderr
    assert "would overwrite" in errors and f"'{victim}'" in errors
    assert files(folder) == before


def test_an_array_may_be_saved_in_place_and_a_device_named_twice(tilusc):
    tilusc(f"run scale.tls {ARGUMENTS} --save y_ptr=x.npy")
    assert np.load("x.npy").tolist() == [2] * 4
    tilusc(f"run scale.tls {ARGUMENTS} --save x_ptr=/dev/null --save y_ptr=/dev/null")


@pytest.mark.parametrize("command", ["explain", "tune"])
def test_nothing_is_saved_if_the_last_output_fails(tilusc, driver, folder, command):
    before = files(folder)
    errors = tilusc(f"{command} scale.tls {ARGUMENTS} --save y_ptr=x.npy -o absent/out", status=1).stderr
    assert "cannot write 'absent/out'" in errors
    assert files(folder) == before


def fill_standard_output():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


def close_the_reader():
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, 1)


@pytest.mark.parametrize("words", ["--help", "--version", f"run scale.tls {ARGUMENTS} --save y_ptr=x.npy"])
@pytest.mark.parametrize(
    ("before", "status"), [(fill_standard_output, 1), (lambda: os.close(1), 1), (close_the_reader, -signal.SIGPIPE)]
)
def test_lost_standard_output_is_a_failure(folder, words, before, status):
    edit(folder / "scale.tls", "start =", 'self.printf("hello")\n        start =')
    old = files(folder)
    errors = finish(start(words, before), status)
    assert ("cannot write to standard output" in errors) == (status == 1)
    assert files(folder) == old


def test_a_closed_pipe_leaves_no_temporary_file(folder):
    before = files(folder)
    finish(start(f"run scale.tls {ARGUMENTS} --save x_ptr=a.npy --save y_ptr=-", close_the_reader), -signal.SIGPIPE)
    assert files(folder) == before


def test_no_file_takes_the_place_of_a_closed_descriptor(folder):
    """The driver keeps its devices open."""
    source = "#include <fcntl.h>\n" + '__attribute__((constructor)) void f(void) { open("device", O_WRONLY); }'
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "libcuda.so.1"], input=source, text=True, check=True)
    (folder / "device").touch()
    finish(start(f"run scale.tls {ARGUMENTS}", lambda: os.close(2), LD_LIBRARY_PATH=str(folder)), 0)
    assert (folder / "device").read_text() == ""


def obey_permissions():
    """Root then starts its next program without the right to write everywhere."""
    drop_from_bounding_set, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_from_bounding_set, ctypes.c_ulong(override_permissions))


def test_a_read_only_folder(folder, ptxas):
    locked = folder / "locked"
    locked.mkdir(0o555)
    if subprocess.run(["test", "-w", locked], preexec_fn=obey_permissions).returncode == 0:
        pytest.skip("this user may write anywhere")
    errors = finish(start("scale.tls -o locked/out", obey_permissions), 1)
    assert errors == "tilusc: error: cannot write 'locked/out': Permission denied\n"
    places = dict.fromkeys(["TMPDIR", "TILUS_CACHE_DIR", "TILUS_KEEP_DIR"], "locked")
    assert "warning: cannot keep the PTX" in finish(
        start("scale.tls", obey_permissions, TILUS_NO_CACHE="0", **places), 0
    )
    assert (folder / "scale.cubin").exists() and list(locked.iterdir()) == []


def test_unusual_places(tilusc, folder):
    ptx = tilusc("scale.tls --emit ptx -o -").stdout
    (folder / "sub").mkdir()
    (folder / "sub/dangling").symlink_to("made")
    (folder / "loop").symlink_to("loop")
    for path, written in [("n" * 255, "n" * 255), ("sub/dangling", "sub/made")]:
        tilusc("scale.tls --emit ptx -o", path)
        assert (folder / written).read_text() == ptx
    assert "symbolic links" in tilusc("scale.tls --emit ptx -o loop", status=1).stderr


@pytest.mark.parametrize("path", ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"])
def test_a_descriptor_is_appended_to(tilusc, folder, path):
    (folder / "log").write_text("old\n")
    finish(start(f"scale.tls --emit ptx -o {path}", lambda: os.dup2(os.open("log", os.O_WRONLY | os.O_APPEND), 2)), 0)
    assert (folder / "log").read_text() == "old\n" + tilusc("scale.tls --emit ptx -o -").stdout
