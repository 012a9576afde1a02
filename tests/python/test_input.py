"""Scripts as people save them, and hosts that have set a locale."""

import functools
import textwrap
import time
import types

import numpy as np
import pytest
import tilusc
from tilusc import ops

from tests.python.kernels import Axpy
from tests.support.saved_forms import FORMS, PRINTED, SCRIPT, make_locale

pytestmark = pytest.mark.usefixtures("simulated")


def check(kernel, capsys):
    x = np.ones(4, np.float32)
    kernel(4, x)
    assert (x.tolist(), capsys.readouterr().out) == ([1.75] * 4, PRINTED)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_loaded_and_imported(tmp_path, capsys, form):
    path = tmp_path / "a földer" / "the script.py"
    path.parent.mkdir()
    path.write_bytes(FORMS[form])
    check(tilusc.load(path, "Größe"), capsys)
    path.write_bytes(FORMS[form].replace(b"tilus", b"tilusc"))
    check(run_file(path)["Größe"](), capsys)


def run_file(path):
    names = {"__name__": "saved"}
    exec(compile(path.read_bytes(), str(path), "exec"), names)
    return names


def test_a_nested_class_that_is_indented_with_tabs(tmp_path, capsys):
    head, _, body = SCRIPT.replace("tilus", "tilusc").partition("class ")
    nested = textwrap.indent(f"class {body}", "    ", lambda line: not line.startswith("%"))
    (tmp_path / "nested.py").write_text(f"{head}def make():\n{nested}    return Größe\n".replace("    ", "\t"), "utf-8")
    check(run_file(tmp_path / "nested.py")["make"]()(), capsys)


def test_utf16_is_named(tmp_path):
    (tmp_path / "wide.tls").write_text(SCRIPT, encoding="utf-16")
    with pytest.raises(tilusc.CompileError, match="UTF-16"):
        tilusc.load(tmp_path / "wide.tls")


def test_an_endless_loop_names_its_limit():
    class Endless(tilusc.Script):
        def __init__(self):
            while True:
                pass

        def __call__(self):
            self.attrs.blocks = self.attrs.warps = 1

    with pytest.raises(tilusc.CompileError, match=r"limit of \d+ steps"):
        Endless()()


def test_a_long_loop_on_the_simulator_meets_the_chosen_step_limit():
    class Count(tilusc.Script):
        def __call__(self, n: tilusc.int32):
            self.attrs.blocks = self.attrs.warps = 1
            for _ in range(n):
                self.sync()

    with tilusc.configured(step_limit=1000), pytest.raises(tilusc.KernelFault, match="step limit of 1000 "):
        Count()(10**6)
    Count()(10**6)
    for wrong in (-1, 1.0, True, "9"):
        with pytest.raises(ValueError, match="must be an int"):
            tilusc.configure(step_limit=wrong)


def test_too_many_values_to_tune():
    with pytest.raises(ValueError, match="limit of 1048576 values for 'tile'"):
        tilusc.autotune("tile", range(10**12))


X = np.ones((8, 8), np.float16)
MISSPELT = {
    "x_ptr": lambda: Axpy()(8, x_prt=X, y_ptr=X),
    "float16": lambda: ops.Gemm("flaot16"),
    "float32": lambda: tilusc.flaot32,
    "activation": lambda: ops.Gemm("float16", activaton="gelu"),
    "max_trials": lambda: ops.Gemm("float16", max_trails=3),
    "alpha": lambda: ops.Gemm("float16").run(X, X, alhpa=2),
    "device": lambda: tilusc.configure(devcie="sim"),
    "cuda": lambda: tilusc.configure(device="cdua"),
    "ptx": lambda: Axpy().emit("ptxx"),
}


@pytest.mark.parametrize("meant", MISSPELT)
def test_a_misspelt_name_gets_a_suggestion(meant):
    with pytest.raises((TypeError, ValueError, AttributeError), match=f"; did you mean '{meant}'"):
        MISSPELT[meant]()


def test_one_folder_of_modules_may_be_a_path(tmp_path, capsys):
    (tmp_path / "far away").mkdir()
    (tmp_path / "far away/library.tls").write_text(SCRIPT, "utf-8")
    (tmp_path / "main.tls").write_text("from library import Größe\nclass Main(Größe): pass\n", "utf-8")
    check(tilusc.load(tmp_path / "main.tls", import_paths=tmp_path / "far away"), capsys)


def holding_itself():
    value = []
    value += [value] * 4
    return value


def doubled(pair, times):
    return functools.reduce(lambda inner, _: pair(inner, inner), range(times), 1)


def sharing(large):
    return [types.SimpleNamespace(items=[large]) for _ in range(5000)]


SETTINGS = types.SimpleNamespace(count=3)
TEXT = "limit of 4 MiB"
BEYOND_THE_LIMITS = {
    "cycle": (holding_itself, "contains itself"),
    "nesting": (lambda: functools.reduce(lambda inner, _: [inner], range(5000), []), "limit of 100"),
    "str": (lambda: "a" * 2**23, TEXT),
    "strs": (lambda: ["a" * 10**6] * 10**5, TEXT),
    "int": (lambda: 10**10000, "126 bits"),
    "range": (lambda: range(10**10000), "126 bits"),
    "list": (lambda: [0] * 10**7, "limit of 1048576 items"),
    "rows": (lambda: [[[0] * 1000] * 1000] * 1000, TEXT),
    "objects": (lambda: [object() for _ in range(10**5)], "limit of 65536 objects"),
    "doubled tuple": (lambda: doubled(lambda a, b: (a, b), 60), TEXT),
    "doubled list": (lambda: doubled(lambda a, b: [a, b], 30), TEXT),
    "doubled dict": (lambda: doubled(lambda a, b: {1: a, 2: b}, 30), TEXT),
    "doubled partial": (lambda: doubled(lambda a, b: functools.partial(max, a, b), 60), TEXT),
    "shared list": (lambda: sharing(["a" * 1000] * 1000), "limit of 64 MiB"),
}


@pytest.mark.parametrize("name", BEYOND_THE_LIMITS)
def test_a_value_beyond_the_limits_is_refused_only_where_it_is_used(name):
    make, words = BEYOND_THE_LIMITS[name]
    value = make()

    class Counting(tilusc.Script):
        def __init__(self, uses_value):
            self.count = len(value) if uses_value else SETTINGS.count

        def __call__(self):
            self.attrs.blocks = self.attrs.warps = self.count

    start = time.process_time()
    with pytest.raises(tilusc.CompileError, match=rf"test_input\.py:\d+:\d+: error: 'value' .*{words}"):
        Counting(True)()
    assert time.process_time() - start < 2
    with pytest.raises(tilusc.ArgumentError, match=f"'uses_value' .*{words}"):
        Counting(value)
    assert b".reqntid 96" in Counting(False).emit()


def test_a_constant_of_a_call_beyond_the_limits():
    class Named(tilusc.Script):
        def __call__(self, name: str):
            self.attrs.blocks = self.attrs.warps = 1

    with pytest.raises(tilusc.ArgumentError, match=f"'name' .*{TEXT}"):
        Named()("a" * 2**23)


def test_objects_with_many_paths_are_written_once_and_watched(capsys):
    last = types.SimpleNamespace(left=None, number=5)
    tree = functools.reduce(lambda inner, _: types.SimpleNamespace(left=inner, right=inner), range(15), last)

    class Descending(tilusc.Script):
        def __init__(self, node):
            while node.left:
                node = node.left
            self.number = node.number

        def __call__(self):
            self.attrs.blocks = self.attrs.warps = 1
            with self.single_thread():
                self.printf("%d;", self.number)

    Descending(tree)()
    last.number = 6
    Descending(tree)()
    assert capsys.readouterr().out == "5;6;"


def test_a_chain_of_functions_beyond_the_recursion_limit(tmp_path):
    chain = "".join(f"def f{i + 1}(): return f{i}()\n" for i in range(400))
    (tmp_path / "chain.py").write_text(f"def f0(): return 1\n{chain}")
    outermost = run_file(tmp_path / "chain.py")["f400"]

    class Calling(tilusc.Script):
        def __call__(self):
            self.attrs.blocks = self.attrs.warps = outermost()

    with pytest.raises(tilusc.CompileError, match="limit"):
        Calling()()


def test_the_locale_changes_nothing(python, tmp_path):
    """Turkish has a decimal comma, and its small I is not i."""
    turkish = make_locale(tmp_path, "tr_TR.ISO-8859-9")
    if not turkish:
        pytest.skip("localedef cannot make a Turkish locale")
    (tmp_path / "script.tls").write_text(SCRIPT, "utf-8")
    program = """
        import locale, numpy as np, tilusc, tilusc.ops

        locale.setlocale(locale.LC_ALL, "")
        print(locale.localeconv()["decimal_point"])
        with tilusc.configured(device="sim"):
            x = np.ones((1, 4), np.float32)
            tilusc.load("script.tls", "Größe", assume="长度 % 2 == 0")(4, x)
            print(x, tilusc.ops.RmsNorm(dtype="float32")(x, np.ones(4, np.float32), eps=0.9375))
        print(locale.localeconv()["decimal_point"])
    """
    printed = f"{PRINTED}[[1.75 1.75 1.75 1.75]] [[0.875 0.875 0.875 0.875]]\n"
    assert python(program, PYTHONIOENCODING="utf-8", **turkish) == f",\n{printed},\n"
