"""The libraries as a host links them."""

import re
import shutil
import subprocess

import pytest

from tests.support import ROOT, build_dir

HEADERS = {"tilus_rt": ROOT / "runtime/include/tilus_rt.h", "tilus": ROOT / "libtilus/include/tilus.h"}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def declared(header):
    text = "".join(path.read_text() for path in HEADERS[header].parent.glob("*.h"))
    return set(re.findall(r"^TILUS_API [^(]*?(\w+)\(", text, re.MULTILINE))


@pytest.mark.parametrize(("suffix", "table"), [("so", "--dynamic"), ("a", "--extern-only")])
@pytest.mark.parametrize("name", HEADERS)
def test_exports_are_what_the_headers_declare(name, suffix, table):
    symbols = output_of("nm", table, "--defined-only", build_dir() / f"lib{name}.{suffix}")
    exported = set(re.findall(r"^\w+ \w ([a-zA-Z]\S*)", symbols, re.MULTILINE))
    assert exported == declared("tilus_rt") | declared(name)


@pytest.mark.parametrize("compiler", [["cc", "-std=c11", "-xc"], ["c++", "-std=c++11", "-xc++"]], ids=["c", "c++"])
def test_the_documented_program_works(folder, compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"there is no {compiler[0]}")
    if "TILUS_SANITIZE:BOOL=ON" in (build_dir() / "CMakeCache.txt").read_text():
        pytest.skip("the library needs the sanitizers of the compiler that built it")
    (folder / "host.c").write_text(re.search(r"```c\n(.*?)```", (ROOT / "docs/c-api.md").read_text(), re.DOTALL)[1])
    includes = [f"-I{header.parent}" for header in HEADERS.values()]
    libraries = ["-xnone", build_dir() / "libtilus.a", "-lm", "-ldl", "-pthread"]
    output_of(*compiler, "-Wall", "-pedantic", "-Werror", *includes, "host.c", *libraries, "-o", "host")
    assert output_of("./host", ROOT / "examples/vector_add.tls") == "2 4 6 8\n"


@pytest.mark.parametrize("name", HEADERS)
def test_a_library_is_never_unloaded(name):
    """A CUDA graph calls back into it when it is destroyed."""
    assert "NODELETE" in output_of("readelf", "--dynamic", build_dir() / f"lib{name}.so")
