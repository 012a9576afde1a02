"""Scripts as people save them, and hosts that have set a locale."""

import functools
import textwrap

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


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (holding_itself, "contains itself"),
        (lambda: functools.reduce(lambda inner, _: [inner], range(5000), []), "limit of 100"),
        (lambda: "a" * 2**23, "limit of 4 MiB"),
    ],
)
def test_a_value_beyond_the_limits(make, words):
    value = make()

    class Counting(tilusc.Script):
        def __call__(self):
            self.attrs.blocks = self.attrs.warps = len(value)

    with pytest.raises(tilusc.CompileError, match=words):
        Counting()()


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
