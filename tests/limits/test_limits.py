"""Past a limit, a script is refused by name, soon and in little memory. Just inside one, it fits a small stack.

Every script is compiled by small_stack.c, on a thread with 512 KiB of stack.
"""

import os
import re
import resource
import subprocess
import textwrap

import pytest

from tests.support import build_dir

MAX_SECONDS, MAX_KIB = 2, 1 << 20
STEPS, MEMORY, STACK, OPERATIONS = "20000000 steps", "256 MiB of memory", "384 KiB of stack", "100000 operations"


def kernel(body, module="", warps=4):
    return (
        f"import tilus\nfrom tilus import float32, int32\n{module}\nclass Test(tilus.Script):\n"
        "    def __init__(self, a=0, b=0):\n        pass\n"
        "    def __call__(self, n: int32 = 3):\n"
        f"        self.attrs.blocks, self.attrs.warps = 1, {warps}\n        x = n\n"
        f"{textwrap.indent(body, ' ' * 8)}\n        self.printf('%d', x)\n"
    )


def host(body, module=""):
    return kernel("host()", f"def host():\n{textwrap.indent(body, '    ')}\n{module}")


def tile(shape):
    return f"t = self.register_tensor(dtype=float32, shape=[{shape}], init=lambda *i: float32(i[0] + n))\n"


def expanded(count, statement):
    return f"for i in self.static_range({count}):\n    {statement}\n"


def nested(header, count, statement):
    return "".join(" " * level + header + "\n" for level in range(count)) + " " * count + statement


def product(m, k, n, dtype):
    a, b = (f"self.register_tensor(dtype=tilus.{dtype}, shape={shape}, init=n)" for shape in ([m, k], [k, n]))
    return f"self.print_tensor('', self.dot({a}, {b}, acc_dtype=float32))"


def views(count):
    return (
        "s = [self.shared_tensor(dtype=float32, shape=[4, 32])]\n"
        + expanded(count, "s.append(s[-1].transpose())")
        + "self.print_tensor('', self.load_shared(s[-1]))"
    )


SCHEDULES = "@tilus.autotune('a', list(range(40)))\n@tilus.autotune('b', list(range(40)))"
LONG = "s, t = '0' * 10**6, '0' * 10**6\nwhile True: "

# The script, and what its refusal says.
REFUSED = {
    "source": ("x = 1\n" * 2**20, "limit of 4 MiB"),
    "brackets": ("(" * 10**5, "the limit is 200"),
    "indentation": (nested("if x:", 200, "pass"), "the limit is 99"),
    "syntax tree": ("-" * 10**5 + "x", "1000 levels deep"),
    "syntax trees": ("a;" * (2**21 - 1), "limit of 384 MiB of memory"),
    "parameters": (host("lambda " + ",".join(f"a{i}" for i in range(10**5)) + ": 0"), "limit of 1000 parameters"),
    "recursion": (host("host()"), "limit of 200"),
    "inlining": (kernel("self.__call__(n)"), "limit of 200"),
    "chain of globals": (host("v999", "v0 = 1\n" + "".join(f"v{i + 1} = v{i}\n" for i in range(999))), "limit of 200"),
    "globals out of order": (
        host(
            ", ".join(f"v{i}" for i in reversed(range(3000))),
            "a = 0\n" + "".join(f"v{i} = a\na = {i}\n" for i in range(3000)),
        ),
        STEPS,
    ),
    "deep recursion": (host("return " + "-" * 900 + "host()"), STACK),
    "list in itself": (host("x = []; x.append(x); repr(x)"), STACK),
    "lists in themselves": (host("x = []; x.append(x); y = []; y.append(y); x == y"), STACK),
    "deep tuple": (host("x = ()\nfor i in range(10**5): x = (x,)\n{x: 1}"), STACK),
    "endless loop": (host("while True: pass"), STEPS),
    "endless comparing": (host(LONG + "s == t"), STEPS),
    "endless searching": (host(LONG + "t[:500000] + 'x' in s"), "limit of"),
    "endless hashing": (host(LONG + "{s}"), STEPS),
    "endless parsing": (host(LONG + "float(s)"), STEPS),
    "endless printing": (host("while True: repr(0.1 + 0.2)"), STEPS),
    "endless misspelling": (host("while True:\n try: tilus.flaot32\n except AttributeError: pass"), STEPS),
    "endless allocating": (host("x = []\nwhile True: x = [x, {1: 2}]"), MEMORY),
    "endless generator": (host("def ones():\n while True: yield 1\nsum(ones())"), "limit of 1048576 items"),
    "doubling tuple": (host("x = ()\nfor i in range(100): x = (x, x)\nhash(x)"), STEPS),
    "list": (host("[0] * 10**9"), "limit of 1048576 items"),
    "str": (host("'ab' * 10**30"), "limit of 1048576 items"),
    "int": (host("2**200"), "126 bits"),
    "expanded loop": (kernel(expanded(10**6, "x = x * x + i")), OPERATIONS),
    "instructions": (
        kernel(tile(16384) + expanded(2000, "t = self.exp(t)") + "self.print_tensor('', t)"),
        "limit of 250000 instructions",
    ),
    "grid": (kernel(expanded(12000, "x = x * x + i") + "self.attrs.blocks = x"), "more than 2048 operations"),
    "values at launch": (kernel(expanded(9000, "x = self.fast_divmod(x, n + i)[0]")), "more than 512 values"),
    "assumptions": (kernel(expanded(24000, "self.assume(n % (i + 1) == 0)")), "more than 2048 operations"),
    "launches": (
        kernel(
            "for k in self.static_range(64):\n  with self.launch():\n"
            + textwrap.indent(expanded(16000, "x = x * x + i"), "    ")
        ).rpartition("        self.printf")[0],
        "limit of 384 MiB of memory",
    ),
    "views of views": (kernel(views(9000) + "\n" + expanded(9000, "self.load_shared(s[-1])")), STEPS),
    "views in a pass": (kernel(views(5000)), "limit of 448 KiB of stack"),
    "tile of one axis": (kernel(tile(2**40)), "limit of 4194304"),
    "tile of two axes": (kernel(tile("2**20, 2**20")), "limit of 4194304"),
    "registers": (kernel(tile(128000) + "self.print_tensor('', t)"), "registers hold (the limit is"),
    "long product": (kernel(product(16, 60000, 16, "float16"), warps=32), "registers hold (the limit is"),
    "padded operand": (kernel(product(1, 2**22, 1, "float16")), "padded to whole fragments"),
    "padded result": (kernel(product(2**22, 1, 1, "float16")), "padded to whole fragments"),
    "padded multiply-adds": (kernel(product(1, 2**22 - 1, 1, "float32")), "registers hold (the limit is"),
    "workspace": (kernel("self.global_tensor(float32, [2**40, 2**40], requires_clean=False)"), "limit of 2^60 bytes"),
    "many schedules": (kernel("pass", "@tilus.autotune('a', range(10**9))"), "to 16777216, but it is 1000000000"),
    "long list of failing schedules": (
        kernel("assert False", "@tilus.autotune('a', range(10**5))"),
        "limit of 512, of 100000",
    ),
    "many kernels": (
        "import tilus\n" + "".join(f"class K{i}(tilus.Script):\n def __call__(self): pass\n" for i in range(5000)),
        "K49 and 4950 more",
    ),
    "huge wrong argument": (kernel("self.sum([0] * 10**6)"), "must be a register tensor, but it is a list"),
    "copies in flight": (
        kernel(
            "g = self.global_tensor(float32, [128], requires_clean=False)\n"
            "s = self.shared_tensor(dtype=float32, shape=[128])\n"
            "while n > 0:\n    self.copy_async(g, s, offsets=[0])"
        ),
        "32768 operations of this kind, which is the simulator's limit",
    ),
    "failing schedules": (kernel("assert False", SCHEDULES), "limit of 512, of 1600"),
    "endless schedules": (kernel("host()", f"def host():\n while True: pass\n{SCHEDULES}"), STEPS),
}

# How the line of a refusal starts, where several might do.
BLAMED = {
    "source": "x = 1",
    "syntax trees": "a;",
    "globals out of order": r"(v\d+ = a|a = \d+)$",
    "launches": r"x = x \* x|for i in",
    "views in a pass": r"self\.print_tensor",
    "values at launch": "x = self.fast_divmod",
}

ACCEPTED = {
    "operators": kernel("x = " + "-" * 990 + "n"),
    "sum": kernel("x = n" + " + n" * 990),
    "branches": kernel("if n == 0: x = 1\n" + "".join(f"elif n == {i}: x = {i * i}\n" for i in range(1, 900))),
    "loops": kernel(nested("for i in range(n - 2):", 90, "x = x * 3 + 1")),
    "returns": kernel(expanded(3000, "if n == i: return")),
    "chain": kernel(expanded(5000, "x = x * x + i")),
    "targets": host("v5", ",".join(f"v{i}" for i in range(40000)) + " = " + "1," * 40000),
    "changes in a function": host(
        "a", "def f():\n return\n" + "".join(f" a{i} = b{i}.x = 1\n" for i in range(60000)) + "a = f()"
    ),
    "item of a long range": host("assert range(5, 10**30, 3)[-2] == 10**30 - 5 and range(10**12)[7] == 7"),
    "warnings": kernel("self.sync\n" * 50000),
}


def compile_script(path):
    """Gives the exit status and the messages, and checks the CPU time and the memory."""
    with subprocess.Popen(
        [build_dir() / "tests/limits/small_stack", path],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TILUS_VERIFY": "0"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (5 * MAX_SECONDS,) * 2),
    ) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert usage.ru_utime + usage.ru_stime < MAX_SECONDS
    assert usage.ru_maxrss < MAX_KIB
    return os.waitstatus_to_exitcode(status), errors


@pytest.mark.parametrize("name", REFUSED)
def test_refused(tmp_path, name):
    source, words = REFUSED[name]
    (tmp_path / "script.tls").write_text(source)
    status, errors = compile_script(tmp_path / "script.tls")
    assert status == 1
    assert words in errors
    line = int(re.search(r"script\.tls:(\d+):\d+: error: ", errors)[1])
    assert re.match(BLAMED.get(name, ""), source.split("\n")[line - 1].strip())


@pytest.mark.parametrize("name", ACCEPTED)
def test_accepted(tmp_path, name):
    (tmp_path / "script.tls").write_text(ACCEPTED[name])
    assert compile_script(tmp_path / "script.tls") == (0, "")


def test_an_endless_file():
    assert "limit of 4 MiB" in compile_script("/dev/zero")[1]


@pytest.mark.parametrize(
    ("modules", "words"),
    [
        (["from m1 import X", "from m0 import X"], "import each other"),
        (["import m1\nX = m1.X + 1", "import m0\nX = m0.X + 1"], "import each other"),
        (["from m1 import *", "from m0 import *"], "has no name 'X'"),
        ([f"from m{i + 1} import X" for i in range(1000)], "limit of"),
        (["from m1 import X", "#" * 2**23], "m1.tls is larger than the limit of 4 MiB"),
    ],
    ids=["cycle of names", "cycle of attributes", "cycle of stars", "chain", "large"],
)
def test_imports(tmp_path, modules, words):
    for index, text in enumerate(modules):
        (tmp_path / f"m{index}.tls").write_text(text)
    (tmp_path / "script.tls").write_text(kernel("x = X", "from m0 import X"))
    status, errors = compile_script(tmp_path / "script.tls")
    assert status == 1
    assert words in errors


def test_the_line_where_a_source_becomes_too_large(tmp_path):
    (tmp_path / "script.tls").write_text("# " + "é" * 2**20 + "\n#" + "é" * 2**21)
    assert f"script.tls:2:{2**20}: error: " in compile_script(tmp_path / "script.tls")[1]


def test_an_endless_loop_shows_only_its_first_and_last_prints(tmp_path):
    (tmp_path / "script.tls").write_text(host("for i in range(10**9): print(i); sum(range(100))"))
    errors = compile_script(tmp_path / "script.tls")[1]
    printed = [int(number) for number in re.findall(r"printed at compile time: (\d+)", errors)]
    left_out = int(re.search(r"(\d+) messages are left out here", errors)[1])
    assert printed == [*range(100), *range(100 + left_out, 200 + left_out)]
    assert STEPS in errors
