"""The simulator gives up on a loop that will not end, soon and at its line, and lets a long one finish."""

import os
import re
import resource
import subprocess
import textwrap

import numpy as np
import pytest

from tests.support import build_dir

MAX_SECONDS, MAX_KIB = 2, 1 << 20
SIDE = 128
SCRIPT = """\
import tilus
from tilus import float16, float32, int32

class Test(tilus.Script):
    def __call__(self, n: int32, x_ptr: ~int32, h_ptr: ~float16):
        self.attrs.blocks, self.attrs.warps = {blocks}, 4
        x = self.global_view(x_ptr, dtype=int32, shape=[128 * 128])
        h = self.global_view(h_ptr, dtype=float16, shape=[128, 128])
        s = self.shared_tensor(dtype=float16, shape=[128, 64])
        t = self.load_global(h, offsets=[0, 0], shape=[128, 64])
        acc = self.register_tensor(dtype=float32, shape=[128, 128], init=0.0)
        self.store_shared(s, t)
        self.fence.proxy_async()
        self.sync()
        y: int32 = 0
{body}
        total = self.sum(self.sum(acc, dim=0), dim=0, keepdim=True)
        self.store_global(x, total.to(int32) + y, offsets=[1 + self.blockIdx.x])
"""
FOREVER = "while n > 0:  # endless\n"

CONDITIONS = {
    "bare": FOREVER + " y += 1",
    "past its bound": "while y != n:  # endless\n y += 2",
    "the wrong way": "while y < n:  # endless\n y -= 1",
    "in a cycle": "while y != n:  # endless\n y = (y + 2) % 8",
    "too many trips": "for i in range(n * 2**29):  # endless\n y = y * 3 + i",
    "too many nested trips": "for i in range(n * 10**5):  # endless\n for j in range(n * 10**4): y = y * 3 + j",
    "around a finite loop": FOREVER + " for j in range(n * 1000): y = y * 3 + j",
    "inside a finite loop": "for i in range(n):\n while i == 1:  # endless\n  y += 1",
}
BODIES = {
    "sync": FOREVER + " self.sync()",
    "polling": "while x[0].item() == 0:  # endless\n y += 1",
    "atomics": FOREVER + " self.atomic.global_add(x[0], 1)",
    "streaming": FOREVER + " y += 1\n self.store_global(h, t, offsets=[y % 2, 0])\n self.sync()",
    "shared memory": FOREVER + " t = self.load_shared(s) + t\n self.sync()\n self.store_shared(s, t)\n self.sync()",
    "a race": FOREVER + " self.store_shared(s, self.load_shared(s) + t)",
    "copies": FOREVER + " self.copy_async(h, s, offsets=[0, 0])\n self.copy_async_wait_all()\n self.sync()",
    "functions": FOREVER + " acc = self.exp(acc.to(float16).to(float32))",
    "dot": FOREVER + " acc = self.dot(t, t.transpose(), acc)",
    "wgmma": FOREVER
    + " self.wgmma.fence()\n self.wgmma.mma(s, s.transpose(), acc)\n"
    + " self.wgmma.commit_group()\n self.wgmma.wait_group(0)",
    "tma": "b = self.mbarrier.alloc(counts=[1])\nself.sync()\n"
    + FOREVER
    + " with self.single_thread():\n  self.mbarrier.arrive_and_expect_tx(b[0], transaction_bytes=s.nbytes)\n"
    + "  self.tma.global_to_shared(src=h, dst=s, offsets=[0, 0], mbarrier=b[0])\n"
    + " self.mbarrier.wait(b[0], phase=y % 2)\n y += 1\n self.sync()",
    "printing": FOREVER + " self.printf('%d\\n', y)",
}


def simulate(folder, body, options, blocks=1):
    """Gives the exit status, the messages, the CPU time and the memory."""
    (folder / "script.tls").write_text(SCRIPT.format(body=textwrap.indent(body, " " * 8), blocks=blocks))
    arguments = f"--arch sm_90a script.tls n=3 x_ptr=zeros:{SIDE**2} h_ptr=zeros:{SIDE}x{SIDE}"
    words = options.replace("run", "run --device sim")
    with subprocess.Popen(
        [build_dir().resolve() / "tilusc", *words.split(), *arguments.split(), "--save", "x_ptr=x.npy"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TILUS_VERIFY": "0"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (10 * MAX_SECONDS,) * 2),
    ) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), errors, usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def check_refusal(folder, body, options, blocks=1):
    status, errors, seconds, kib = simulate(folder, body, options, blocks)
    line = (folder / "script.tls").read_text().partition("# endless")[0].count("\n") + 1
    assert status == 1
    assert re.search(rf"script\.tls:{line}:\d+: error: this loop seems endless: .* step limit of \d+", errors), errors
    assert seconds < MAX_SECONDS
    assert kib < MAX_KIB
    return errors


@pytest.mark.parametrize("name", CONDITIONS)
def test_whatever_keeps_it_going(tmp_path, name):
    check_refusal(tmp_path, CONDITIONS[name], "run")


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize("name", BODIES)
def test_however_slow_its_body(tmp_path, name, command):
    check_refusal(tmp_path, BODIES[name], command)


@pytest.mark.parametrize("options", ["run --threads 2", "check --threads 2", "check --seed 5"])
def test_a_whole_grid_of_them(tmp_path, options):
    check_refusal(tmp_path, BODIES["shared memory"], options, blocks=1000)


def test_a_chosen_limit_is_run_up_to(tmp_path):
    assert "has passed" in check_refusal(tmp_path, BODIES["sync"], "run --step-limit 100000")


TRIPS = 3000
# Each trip is slow to check, and adds 1 to y. Every one of these takes longer than an endless loop is given.
TRIP = " self.store_shared(s, self.load_shared(s) + t); self.sync(); y += 1\n"
LONG = {
    "for": f"for i in range(n * {TRIPS // 3}):\n" + TRIP,
    "while": f"while n > 0 and {TRIPS} - y > 0:\n" + TRIP,
    "run-time step": f"for i in range(0, -n * {TRIPS}, -n):\n" + TRIP,
    "inside a short loop": f"for i in range(n - 1):\n for j in range({TRIPS // 2}):\n " + TRIP,
    "new memory": f"while float32(y) < {TRIPS}:\n if x[y * 5].item() < 0: break\n" + TRIP,
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_loop_finishes(tmp_path, name):
    assert simulate(tmp_path, LONG[name], "check")[:2] == (0, "")
    assert np.load(tmp_path / "x.npy")[1] == TRIPS


def test_a_long_loop_that_shows_no_end_needs_a_chosen_limit(tmp_path):
    body = f"while float32(y) < {TRIPS}:  # endless\n" + TRIP
    assert "set the step limit" in check_refusal(tmp_path, body, "check")
    assert simulate(tmp_path, body, "check --step-limit 400000000")[:2] == (0, "")
    assert np.load(tmp_path / "x.npy")[1] == TRIPS


def test_blocks_may_poll_for_those_that_start_later(tmp_path):
    rounds, blocks = 5, 24
    body = (
        f"for y in range(1, {rounds + 1}):\n self.sync()\n self.atomic.global_add(x[0], 1)\n"
        f" while self.atomic.global_add(x[0], 0).item() < y * {blocks}: pass"
    )
    assert simulate(tmp_path, body, "run", blocks)[:2] == (0, "")
    assert np.load(tmp_path / "x.npy")[0] == rounds * blocks
