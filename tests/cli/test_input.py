"""Scripts as people save and mistype them, and names and strings that must stay data."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support.saved_forms import FORMS, PRINTED, SCRIPT

HOSTILE = "a \"b\" 'c' $(d) `e`; * \\ %s\n.entry -é"


def code(ptx):
    """PTX without the places in the script."""
    return re.sub(r"(?m)^\s*\.(loc|file)\s.*\n", "", ptx)


@pytest.fixture
def clean_ptx(tilusc, folder):
    (folder / "clean.tls").write_bytes(SCRIPT.encode())
    return tilusc("clean.tls --emit ptx -o -").stdout


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ptx(tilusc, folder, clean_ptx, form):
    (folder / "saved.tls").write_bytes(FORMS[form])
    assert code(tilusc("saved.tls --emit ptx -o -").stdout) == code(clean_ptx)
    (folder / "importing.tls").write_text("from saved import Größe\nclass Größe(Größe): pass\n", encoding="utf-8")
    assert code(tilusc("importing.tls --kernel Größe --emit ptx -o -").stdout) == code(clean_ptx)


def test_names_beyond_ascii_work_on_the_command_line(tilusc, clean_ptx):
    assert clean_ptx.isascii()
    assert tilusc("run clean.tls --device sim 长度=4 x_ptr=ones:4 --assume", "长度 % 2 == 0").stdout == PRINTED


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("script", ["wide.tls", "importing.tls"])
def test_wide_encodings_are_named(tilusc, folder, encoding, script):
    (folder / "wide.tls").write_text(SCRIPT, encoding=encoding)
    (folder / "importing.tls").write_text("import wide, tilus\nclass A(wide.Größe): pass\n", encoding="utf-8")
    errors = tilusc(f"{script} --emit ptx", status=1).stderr
    assert "wide.tls" in errors and encoding[:6].upper() in errors


def test_a_path_stays_data(tilusc, folder, ptxas, clean_ptx):
    """It is the script's folder, the temporary one, the cache, and where a shell script for ptxas is kept."""
    home = folder / HOSTILE
    home.mkdir()
    script = shutil.copy("clean.tls", home / f"{HOSTILE}.tls")
    assert code(tilusc("--emit ptx -o -", script).stdout) == code(clean_ptx)
    places = dict.fromkeys(["TMPDIR", "TILUS_CACHE_DIR", "TILUS_KEEP_DIR"], str(home))
    tilusc("-o", home / "out.cubin", script, TILUS_NO_CACHE="0", **places)
    [command] = home.glob("*.sh")
    subprocess.run(["sh", command], check=True, capture_output=True)
    assert command.with_suffix(".cubin").read_bytes()[:4] == (home / "out.cubin").read_bytes()[:4] == b"\x7fELF"


def test_a_module_in_a_folder_with_any_name(tilusc, folder, ptxas, clean_ptx):
    """The name is not even UTF-8."""
    home = folder / os.fsdecode(HOSTILE.encode() + b"\xe9")
    home.mkdir()
    shutil.copy("clean.tls", home / "größe.tls")
    (folder / "importing.tls").write_text("from größe import Größe\nclass Größe(Größe): pass\n", encoding="utf-8")
    assert code(tilusc("importing.tls --emit ptx -o - -I", home).stdout) == code(clean_ptx)
    tilusc("importing.tls --emit header --name size --arch sm_80 -I", home)
    assert (folder / "importing.h").read_bytes().isascii()


def test_a_string_stays_data(tilusc, folder, ptxas):
    text = HOSTILE.replace("%", "%%") + "*/ };\n"
    (folder / "says.tls").write_text(
        "import tilus\nclass Says(tilus.Script):\n    def __call__(self):\n"
        f"        self.attrs.blocks = self.attrs.warps = 1\n        self.printf({text!r})\n",
        encoding="utf-8",
    )
    assert "$(d)" not in tilusc("says.tls --emit ptx -o -").stdout
    tilusc("says.tls")
    assert tilusc("run says.tls --device sim").stdout == HOSTILE + "*/ };\n"


@pytest.mark.parametrize("name", ["_", "__", "WARP_SZ", "tilus_manifest", "vprintf", "Größe", "sm_90a"])
def test_any_name_of_a_class_and_a_parameter_assembles(tilusc, folder, ptxas, name):
    (folder / "named.tls").write_text(SCRIPT.replace("Größe", name).replace("长度", name), encoding="utf-8")
    assert tilusc("named.tls").stderr == ""


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("load_global", "load_gloabl"),
        ("offsets", "ofsets"),
        ("float32", "flaot32"),
        ("int32", "Int32"),
        ("warps", "wraps"),
        ("blockIdx", "blockidx"),
        ("cdiv", "cdvi"),
        ("start", "strat"),
        ("tile", "tiel"),
        ("utils", "util"),
        ("import", "imoprt"),
        ("def", "dfe"),
        ("class", "clas"),
    ],
)
def test_a_misspelt_word_gets_a_suggestion(tilusc, folder, right, wrong):
    script = (folder / "scale.tls").read_text()
    before, _, after = script.rpartition(right)
    (folder / "scale.tls").write_text(before + wrong + after)
    errors = tilusc("scale.tls --emit ptx", status=1).stderr
    assert re.search(rf"did you mean '(\w+\.)*{right}'\?", errors)


@pytest.mark.parametrize(
    ("words", "right"),
    [
        ("scale.tls -D tiel=256", "tile"),
        ("scale.tls -D tile=flaot16", "float16"),
        ("scale.tls -D tile=Ture", "True"),
        ("scale.tls -D tile=false", "False"),
        ("scale.tls --emti ptx", "--emit"),
        ("scale.tls --ker Scale", "--kernel"),
        ("run scale.tls n=4 x_prt=ones:4", "x_ptr"),
    ],
)
def test_a_misspelt_argument_gets_a_suggestion(tilusc, words, right):
    assert f"did you mean '{right}'?" in tilusc(words, status=2 if right.startswith("--") else 1).stderr


@pytest.mark.parametrize(
    ("imported", "wrong", "right"),
    [("bfloat16", "flaot16", "float16"), ("uint32", "itn32", "int32"), ("int8", "cdvi", "cdiv")],
)
def test_the_nearest_name_is_suggested_even_if_it_is_not_imported(tilusc, folder, imported, wrong, right):
    script = f"import tilus\nfrom tilus import {imported}\nclass K(tilus.Script):\n    def __call__(self): {wrong}\n"
    (folder / "near.tls").write_text(script)
    assert f"did you mean '{right}'?" in tilusc("near.tls --emit ptx", status=1).stderr
