"""A kernel that is just inside the limits compiles in time that is in proportion to its size."""

import os
import resource
import subprocess
import textwrap

import pytest

from tests.support import build_dir

MAX_SECONDS = 2


def kernel(body, warps=4, parameters=""):
    return (
        "import tilus\nfrom tilus import float32, int32, int64\nclass Test(tilus.Script):\n"
        f"    def __call__(self, n: int32, p: ~float32{parameters}):\n"
        f"        self.attrs.blocks, self.attrs.warps, x = 1, {warps}, n\n"
        "        g = self.global_view(p, dtype=float32, shape=[2**24])\n"
        f"{textwrap.indent(body, ' ' * 8)}\n        self.printf('%d', x)\n"
    )


def expanded(count, statements):
    return f"for i in self.static_range({count}):\n{textwrap.indent(statements, '  ')}\n"


def numbered(count, form):
    return "".join(form.format(i=i, next=i + 1) for i in range(count))


ONE = "one = self.register_tensor(dtype=float32, shape=[1], init=1.0)\n"
LARGE = {
    "long line": kernel("'" + "é" * 10**6 + "';" + "x = x * x + 1;" * 4000),
    "loads and stores in branches": kernel(
        ONE
        + expanded(3000, "if n > i: x += int32(g[i].item())")
        + expanded(3000, "if n > i: self.store_global(g, one, offsets=[i])")
    ),
    "syncs of many groups": kernel(expanded(24000, "with self.thread_group(i % 500, i // 500 + 2): self.sync()"), 32),
    "a group for each thread": kernel(
        "with self.each_thread_group(1):\n"
        + textwrap.indent(ONE + expanded(3000, "one = one * one + n"), "  ")
        + "  self.store_global(g, one, offsets=[self.current_thread_begin])",
        32,
    ),
    "pointers that rotate": kernel(
        numbered(16001, "v{i} = p\n")
        + "for j in range(n):\n"
        + numbered(16000, "  v{i} = v{next}\n")
        + f"  v16000 = (~float32)(int64(j))\n{ONE}"
        + "self.store_global(self.global_view(v0, dtype=float32, shape=[1]), one, offsets=[0])"
    ),
    "many parameters": kernel(
        "t = self.register_tensor(dtype=float32, shape=[512], init=1.0)\n"
        f"views = [{numbered(250, 'self.global_view(q{i}, dtype=float32, shape=[n]), ')}]\n"
        + expanded(4000, "self.store_global(views[i % 250], t, offsets=[i * 512])"),
        parameters=numbered(250, ", q{i}: ~float32"),
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_kernel_compiles_soon(tmp_path, name):
    (tmp_path / "script.tls").write_text(LARGE[name])
    with subprocess.Popen(
        [build_dir() / "tilusc", tmp_path / "script.tls", "--emit", "ptx"],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TILUS_VERIFY": "0", "TILUS_NO_CACHE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (5 * MAX_SECONDS,) * 2),
    ) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert (status, errors) == (0, "")
    assert usage.ru_utime + usage.ru_stime < MAX_SECONDS
