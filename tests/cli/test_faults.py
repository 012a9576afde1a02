"""When the machine fails, the error is clear and no partial file is left.

test_compile.py has more faults of ptxas, test_cuda.py the driver's refusals, and test_outputs.py those of files.
"""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import build_dir

from . import files, finish, start

ARGUMENTS = "n=64 x_ptr=zeros:64 y_ptr=zeros:64"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def fill_the_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def test_a_full_disk_keeps_the_old_output(folder):
    (folder / "scale.ptx").write_text("old")
    before = files(folder)
    assert "cannot write 'scale.ptx': File too large" in finish(start("scale.tls --emit ptx", fill_the_disk), 1)
    assert "No space left on device" in finish(start("scale.tls --emit ptx -o /dev/full"), 1)
    assert files(folder) == before


def test_a_full_disk_only_keeps_a_kernel_out_of_the_cache(tilusc, ptxas, cache):
    tilusc("scale.tls")
    [entry] = cache.glob("*/kernels/*")
    entry.unlink()
    assert "is not cached" in finish(start("scale.tls -o -", fill_the_disk, TILUS_LOG="warning"), 0)
    assert list(entry.parent.iterdir()) == []


def test_a_signal_while_writing_leaves_nothing(folder):
    os.mkfifo(folder / "unread")
    before = files(folder)
    process = start("scale.tls --emit ptx --depfile unread")
    wait_for(lambda: any(path.stat().st_size for path in folder.glob(".tilusc-*")))
    process.terminate()
    finish(process, -signal.SIGTERM)
    assert files(folder) == before


@pytest.mark.parametrize("output", ["echo cubin", "empty_elf | head -c 40", "head -c 64 /dev/zero"])
def test_ptxas_succeeds_without_a_whole_cubin(tilusc, fake, folder, output):
    assert "ptxas" in tilusc("scale.tls --ptxas", fake(f'{output} > "$2"'), status=1).stderr
    assert not (folder / "scale.cubin").exists()


def test_ptxas_hangs_after_closing_its_log(tilusc, fake):
    result = tilusc("scale.tls --ptxas", fake("exec sleep 100 >&- 2>&-"), status=1, TILUS_PTXAS_TIMEOUT="1")
    assert "did not finish in 1 s" in result.stderr


@pytest.mark.parametrize(
    "failure",
    [
        "sh -c 'kill -9 $$'",
        "exec ./absent",
        "echo 'ptxas fatal   : Memory allocation failure'; exit 255",
        "echo \"ptxas fatal   : Input file '/proc/self/fd/0' could not be opened\"; exit 255",
    ],
)
def test_a_ptxas_that_fails_once_does_not_change_the_schedule(tilusc, fake, failure):
    path = fake(f'[ -e failed ] || {{ touch failed; {failure}; exit; }}\nempty_elf > "$2"')
    errors = tilusc("tuned.tls --ptxas", path, status=1).stderr
    assert "ended without a whole cubin" in errors and errors.endswith("while compiling Step(warps=1)\n")


def test_another_process_holds_the_log_of_ptxas(tilusc, fake, folder):
    """As does one that the host forks at the wrong moment."""
    path = fake('sleep 100 & echo $! > holder; echo "ptxas warning : last words"; empty_elf > "$2"')
    try:
        assert "last words" in tilusc("scale.tls --ptxas", path, TILUS_PTXAS_TIMEOUT="20").stderr
    finally:
        os.kill(int((folder / "holder").read_text()), signal.SIGKILL)


def test_ptxas_holds_no_descriptor_of_the_host(fake):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 9):
        pytest.skip("Linux has no close_range")
    path = fake('[ -e /proc/self/fd/9 ] || empty_elf > "$2"')
    subprocess.run(["sh", "-c", '"$0" scale.tls --ptxas "$1" 9< scale.tls', build_dir() / "tilusc", path], check=True)


def is_running(process_id):
    try:
        return "State:\tZ" not in Path(f"/proc/{process_id}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("words", ["tuned.tls", f"tune tuned.tls {ARGUMENTS} -o out.cubin"])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_ptxas_ends_with_the_program(driver, fake, folder, words, ending):
    """Tuning first assembles the untuned kernel, and then the schedules on several threads."""
    first = "" if words == "tuned.tls" else '[ -e first ] || { touch first; empty_elf > "$2"; exit; }\n'
    process = start(words, TILUS_PTXAS=fake(f"{first}touch $$.pid; exec sleep 100"))
    wait_for(lambda: list(folder.glob("*.pid")))
    process.send_signal(ending)
    finish(process, -ending)
    wait_for(lambda: not any(is_running(path.stem) for path in folder.glob("*.pid")))
    assert not list(folder.glob("*.cubin"))


def test_ptxas_is_killed_in_a_host_that_ignores_its_children(tilusc, fake, ptxas, folder):
    def ignore_children():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    finish(start("scale.tls", ignore_children), 0)
    (folder / "part").write_bytes((folder / "scale.cubin").read_bytes()[:-1])
    killed = fake('cat part > "$2"; kill -9 $$')
    assert "was killed" in finish(start("scale.tls -o no.cubin", ignore_children, TILUS_PTXAS=killed), 1)
    assert not (folder / "no.cubin").exists()


def test_with_no_ptxas_the_driver_assembles(tilusc, driver):
    tilusc(f"run scale.tls {ARGUMENTS}", TILUS_PTXAS="driver")
    assert len(driver("assemble")) == len(driver("launch")) == 1
    assert "fastest" in tilusc(f"tune tuned.tls {ARGUMENTS}", TILUS_PTXAS="driver").stdout
    assert "a cubin needs ptxas" in tilusc("scale.tls", status=1, TILUS_PTXAS="driver").stderr
    assert "'/absent'" in tilusc(f"run scale.tls {ARGUMENTS}", status=1, TILUS_PTXAS="/absent").stderr
    refusal = tilusc(
        f"run scale.tls {ARGUMENTS}", status=1, TILUS_PTXAS="driver", MOCK_CUDA_FAIL="cuModuleLoadDataEx:218"
    )
    assert "cannot load the PTX" in refusal.stderr and "note: the mock's assembler refuses" in refusal.stderr
    wrong = tilusc(f"run scale.tls --arch sm_100a {ARGUMENTS}", status=1, TILUS_PTXAS="driver")
    assert "compiled for sm_100a, but Mock GPU 0 is sm_90" in wrong.stderr


def test_a_driver_that_is_too_old(tilusc, folder):
    (folder / "old.c").write_text("int cuInit(unsigned flags) { return 0; }")
    subprocess.run(["cc", "-shared", "-fPIC", "old.c", "-o", "libcuda.so.1"], check=True)
    errors = tilusc(f"run scale.tls --device cuda {ARGUMENTS}", status=1, LD_LIBRARY_PATH=str(folder)).stderr
    assert "driver is too old" in errors and "CUDA 12.0 or later" in errors


@pytest.mark.parametrize(("code", "is_fault"), [(700, True), (709, False), (715, True), (719, True), (721, True)])
def test_a_fault_on_the_gpu_saves_nothing(tilusc, driver, folder, code, is_fault):
    failure = f"cuMemcpyDtoH_v2:{code}"
    errors = tilusc(f"run scale.tls {ARGUMENTS} --save y_ptr=y.npy", status=1, MOCK_CUDA_FAIL=failure).stderr
    assert ("a kernel failed on the GPU" in errors) == is_fault
    assert not list(folder.glob("y.npy*"))


@pytest.mark.parametrize("code", [214, 226, 911])
def test_a_lost_gpu_ends_a_tuning_at_once(tilusc, driver, code):
    errors = tilusc(f"tune tuned.tls {ARGUMENTS}", status=1, MOCK_CUDA_FAIL=f"cuLaunchKernelEx:{code}").stderr
    assert errors.startswith("tilusc: error: the GPU failed, and this process cannot use it again")


def test_a_driver_that_is_older_than_ptxas(tilusc, driver):
    tilusc("scale.tls")
    for file in ["scale.tls", "scale.cubin"]:
        old = {"MOCK_CUDA_VERSION": "12040", "MOCK_CUDA_FAIL": "cuModuleLoadDataEx:200"}
        errors = tilusc(f"run {file} {ARGUMENTS}", status=1, **old).stderr
        assert "note: the driver is for CUDA 12.4" in errors and "TILUS_PTXAS=driver" in errors
    full = tilusc(f"run scale.cubin {ARGUMENTS}", status=1, MOCK_CUDA_FAIL="cuModuleLoadDataEx:2").stderr
    assert "cannot load the cubin" in full and "the driver is for" not in full


def test_cubins_that_cannot_be_used(tilusc, driver, folder):
    tilusc("scale.tls")
    cubin = (folder / "scale.cubin").read_bytes()
    for contents, message in [
        (cubin[: len(cubin) // 2], "cut short"),
        *((cubin[:size], "cut short") for size in (0, 3, 20, 64)),
        (bytes(len(cubin)), "not a cubin"),
        (bytes.fromhex("50ed55ba") + cubin, "a fatbin"),
        (cubin.replace(b"tilus_manifest", b"other_variable"), "tilusc did not write it"),
        ((build_dir() / "libtilus_rt.so").read_bytes(), "not a cubin"),
        (cubin.replace(b"TILUSMAN\x01", b"TILUSMAN\x7f"), "format version 127"),
    ]:
        (folder / "bad.cubin").write_bytes(contents)
        errors = tilusc(f"run bad.cubin {ARGUMENTS}", status=1).stderr
        assert errors.startswith("tilusc: error: bad.cubin: ") and message in errors
    assert driver("load") == []


def test_ctrl_c_while_tuning(driver, fake, cache, folder):
    """The terminal interrupts the whole group, ptxas included. The first run of that is for the untuned kernel."""
    slow = fake('[ -e first ] && { touch second; exec sleep 100; }\ntouch first; empty_elf > "$2"')
    (folder / "out.cubin").write_text("old")
    process = start(f"tune tuned.tls {ARGUMENTS} -o out.cubin", os.setpgrp, TILUS_PTXAS=slow, TILUS_PTXAS_TIMEOUT="2")
    wait_for((folder / "second").exists)
    os.killpg(process.pid, signal.SIGINT)
    assert finish(process, -signal.SIGINT) == "tilusc: error: the tuning was stopped, and nothing is remembered of it\n"
    assert [path.read_text() for path in folder.glob("out.cubin*")] == ["old"]
    assert not list(cache.glob("*/tuning/*"))
    assert driver("launch") == []
