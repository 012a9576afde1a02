"""Runs the scripts beside this file, whose comments say what must happen.

errors/  Every kernel is checked. Each diagnostic must match an `# expected-error:` or `# expected-warning:` on its
         line, and each of those must be met. `# options:` on a class's line adds to its command.
output/  Every kernel runs on the simulator and must print its `# prints:` comments, in order.
host/    `check()` asserts how Python behaves. Both Python and the compiler run it.
"""

import ast
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.libtilus import build_dir

HERE = Path(__file__).parent
TILUSC = build_dir() / "tilusc"
DIAGNOSTIC = re.compile(r"^(?:.*:(\d+):\d+|tilusc): (error|warning): (.*)$", re.MULTILINE)
MARK = re.compile(r"# expected-(error|warning): (.*)$")
KERNEL = """
import tilus

class Check(tilus.Script):
    def __init__(self):
        check()

    def __call__(self):
        self.attrs.blocks, self.attrs.warps = 1, 1
"""


def tilusc(*arguments):
    return subprocess.run([TILUSC, *arguments], capture_output=True, text=True, timeout=120, check=False)


def kernels(folder):
    """Each class with a `__call__`, and the numbered lines from the end of the previous one to its own."""
    for path in sorted((HERE / folder).glob("*.tls")):
        lines = list(enumerate(path.read_text().splitlines(), 1))
        start = 0
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef) and any(getattr(each, "name", "") == "__call__" for each in node.body):
                options = shlex.split(lines[node.lineno - 1][1].partition("# options:")[2])
                arguments = [path, "--kernel", node.name, *options]
                yield pytest.param(arguments, lines[start : node.end_lineno], id=f"{path.stem}-{node.name}")
                start = node.end_lineno


@pytest.mark.parametrize(("arguments", "lines"), list(kernels("errors")))
def test_diagnostics(arguments, lines):
    expected = [(number, *mark.groups()) for number, line in lines if (mark := MARK.search(line))]
    result = tilusc("check", *arguments)
    found = [(int(line or 0), severity, message) for line, severity, message in DIAGNOSTIC.findall(result.stderr)]
    assert [each[:2] for each in found] == [each[:2] for each in expected], result.stderr
    for (*_, message), (*_, words) in zip(found, expected, strict=True):
        assert words in message
    assert result.returncode == any(severity == "error" for _, severity, _ in expected)


@pytest.mark.parametrize(("arguments", "lines"), list(kernels("output")))
def test_output(arguments, lines):
    expected = [text for _, line in lines for text in re.findall(r"# prints: (.*?)(?=  #|$)", line)]
    result = tilusc("run", *arguments, "--device", "sim")
    assert result.returncode == 0, result.stderr
    assert "warning" not in result.stderr
    assert expected
    assert [line.strip() for line in result.stdout.splitlines()] == expected


@pytest.mark.parametrize("path", sorted((HERE / "host").glob("*.tls")), ids=lambda path: path.stem)
def test_host_code_agrees_with_python(path, tmp_path):
    runpy.run_path(str(path))["check"]()
    script = tmp_path / path.name
    script.write_text(path.read_text() + KERNEL)
    result = tilusc("check", script)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_failing_host_check_is_noticed(tmp_path):
    script = tmp_path / "wrong.tls"
    script.write_text("def check():\n    assert -7 // 2 == -3\n" + KERNEL)
    assert "wrong.tls:2:12: error: assertion failed" in tilusc("check", script).stderr


def test_modules_are_imported_lazily(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "sizes.tls").write_text("import torch\nSIDE = 8\nSIDE *= 2\nBROKEN = torch.zeros(1)\n")
    (tmp_path / "helpers.tls").write_text("from package.sizes import *\ndef area():\n    return SIDE * SIDE\n")
    script = tmp_path / "main.tls"
    imports = "import package.sizes, helpers as h, missing\nfrom package import sizes\n"
    script.write_text(
        imports + "def check():\n    assert h.area() == package.sizes.SIDE * sizes.SIDE == 256\n" + KERNEL
    )
    result = tilusc("check", script)
    assert (result.returncode, result.stderr) == (0, "")


def test_debug_block_traces_one_block(tmp_path):
    script = tmp_path / "traced.tls"
    script.write_text(
        "import tilus\n"
        "class Traced(tilus.Script):\n"
        "    debug_block = (2, 0, 0)\n"
        "    def __call__(self):\n"
        "        self.attrs.blocks, self.attrs.warps = 4, 1\n"
        "        t = self.register_tensor(dtype=tilus.int32, shape=[2], init=lambda i: self.blockIdx.x * 10 + i)\n"
    )
    heading, elements = tilusc("run", script, "--device", "sim").stdout.splitlines()
    assert heading.startswith("line 6, register_tensor: register int32[2]")
    assert elements == "[   20,    21]"
