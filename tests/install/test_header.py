"""What `--emit header` and `--depfile` write."""

import shutil
import struct

import pytest

from tests.install.commands import calls, run

LOADER = """
#include "kernel.h"
#include "kernel.h"
#include <stdio.h>
#define TRY(call) if (call) return fputs(tilus_error_text(error), stderr), 1
int main(void) {
    tilus_error *error;
    tilus_device *device;
    tilus_module *module;
    TRY(tilus_device_open_cuda(&device, 1, &error));
    TRY(k_load(&module, device, &error));
    puts(tilus_module_get_info(module)->target);
    %s
    return 0;
}
"""


def script(parameters="", body="pass", name="Kernel"):
    return (
        f"import tilus\nfrom tilus import *\nclass {name}(tilus.Script):\n"
        f"    def __init__(self, note=''):\n        super().__init__()\n"
        f"    def __call__(self, {parameters}):\n        self.attrs.blocks, self.attrs.warps = 1, 1\n        {body}\n"
    )


def store(tensor, dtype, value, index=0):
    tile = f"self.register_tensor(dtype={dtype}, shape=[1], init={dtype}({value}))"
    return f"self.store_global({tensor}, {tile}, offsets=[{index}])"


@pytest.fixture
def tilusc(prefix, folder):
    def compile_script(text, *options, status=0):
        (folder / "kernel.tls").write_text(text)
        return run(prefix / "bin/tilusc", "kernel.tls", *options, status=status)

    return compile_script


@pytest.fixture
def host(prefix, ptxas, folder, tilusc):
    """Builds a program that loads the script's header, and then runs some statements."""

    def build(text, statements, *options, compiler=("cc", "-std=c99", "-xc")):
        if not shutil.which(compiler[0]):
            pytest.skip(f"there is no {compiler[0]}")
        tilusc(text, "--emit", "header", "--name", "k", *options)
        (folder / "host.c").write_text(LOADER % statements)
        warnings = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Werror"]
        run(*compiler, *warnings, f"-I{prefix}/include", "host.c", "-xnone", *prefix.rglob("libtilus_rt.a"), "-ldl")
        return folder / "a.out"

    return build


@pytest.mark.parametrize("compiler", [("cc", "-std=c99", "-xc"), ("c++", "-std=c++11", "-xc++")], ids=["c", "c++"])
def test_any_name_and_dtype_reaches_the_kernel(host, mock_gpu, compiler):
    scalars = [
        ("switch", "int8", "-3", struct.pack("<b", -3)),
        ("module", "uint64", "UINT64_MAX", b"\xff" * 8),
        ("errno", "float16", "1.5f", struct.pack("<e", 1.5)),
        ("größe", "float64", "0.1", struct.pack("<d", 0.1)),
        ("NULL", "boolean", "true", b"\x01"),
        ("new", "float8_e4m3", "0x38", b"\x38"),
        ("error", "int64", "INT64_MIN", struct.pack("<q", -(2**63))),
    ]
    parameters = ", ".join(f"{name}: {dtype}" for name, dtype, _, _ in scalars) + ", out: ~float64"
    view = f"self.global_view(out, dtype=float64, shape=[{len(scalars)}])"
    body = "; ".join(store(view, "float64", scalar[0], i) for i, scalar in enumerate(scalars))
    launch = f"TRY(k_launch(module, {', '.join(scalar[2] for scalar in scalars)}, (double *)4096, NULL, &error));"
    options = ["--arch", "sm_90a", "-D", r"note='*/ /* ??/ é \\'"]
    run(host(script(parameters, body, "Größe"), launch, *options, compiler=compiler), **mock_gpu(90))

    [call] = calls("launch")
    expected = [scalar[3] for scalar in scalars] + [struct.pack("<Q", 4096)]
    assert [bytes.fromhex(got)[: len(want)] for got, want in zip(call["arguments"], expected, strict=True)] == expected
    assert call["gpu"] == 1


def test_the_gpu_chooses_the_code(host, mock_gpu):
    options = ["--arch", "sm_90,sm_86,sm_90a", "--arch", "sm_100a", "--arch=sm_86"]
    program = host(script(), "TRY(k_launch(module, NULL, &error));", *options)
    for capability, target, ptx in [(89, "86", []), (90, "90a", []), (100, "100a", []), (103, "90", [90])]:
        assert run(program, **mock_gpu(capability)) == f"sm_{target}\n"
        assert [call["target"] for call in calls("assemble")] == ptx
        assert len(calls("launch")) == 1
    refusal = run(program, status=1, **mock_gpu(80))
    assert "compiled for sm_90, sm_86, sm_90a, sm_100a, but Mock GPU 1 is sm_80" in refusal
    refusal = run(program, status=1, MOCK_CUDA_FAIL="cuModuleLoadDataEx:222", **mock_gpu(120))
    assert "cannot load the PTX" in refusal and "the driver is for CUDA 13.0" in refusal


def test_the_workspace_is_the_callers(host, mock_gpu):
    statements = """
        tilus_plan plan;
        plan.struct_size = sizeof(plan);
        TRY(k_plan(module, 1024, &plan, &error));
        printf("%zu\\n", plan.scratch_bytes);
        TRY(k_launch(module, 1024, NULL, &error));
    """
    text = script("n: int32", store("self.global_tensor(int32, [n], requires_clean=False)", "int32", "n"))
    program = host(text, statements, "--arch", "sm_90a")
    printed = run(program, status=1, **mock_gpu(90))
    assert printed.startswith("sm_90a\n4096\n")
    assert "workspace" in printed
    assert calls("launch") == []
    assert "compiled for sm_90a, but Mock GPU 1 is sm_120" in run(program, status=1, **mock_gpu(120))


def test_functions_are_named_after_the_class(tilusc, ptxas, folder):
    tilusc(script(), "--emit", "header", "--arch", "sm_80")
    before = (folder / "kernel.h").read_text()
    assert "Kernel_launch(" in before
    assert "--name" in tilusc(script(name="Größe"), "--emit", "header", "--arch", "sm_80", status=1)
    assert (folder / "kernel.h").read_text() == before


def test_a_depfile_quotes_its_paths(tilusc, folder):
    (folder / "a #$").mkdir()
    (folder / "a #$/sizes.tls").write_text("N = 1\n")
    text = "from sizes import N\n" + script(body="assert N == 1")
    tilusc(text, "--emit", "ptx", "--arch", "sm_80", "-I", "a #$", "--depfile", "kernel.d")
    rule = f"kernel.ptx: \\\n  {folder}/kernel.tls \\\n  {folder}/a\\ \\#$$/sizes.tls\n"
    assert (folder / "kernel.d").read_text() == rule


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--arch sm_80,sm_90", "only --emit header takes several"),
        ("--emit header --arch sm_80,", "not ''"),
        ("--name k", "only for --emit header"),
        ("--emit header --name 2k", "not '2k'"),
        ("--emit header --name tilus_module", "not 'tilus_module'"),
        ("--depfile kernel.tls", "would overwrite 'kernel.tls'"),
        ("--depfile kernel.cubin", "would overwrite the output"),
        ("--emit manifest --depfile kernel.d", "needs an output that is a file"),
    ],
)
def test_wrong_usage(tilusc, options, message):
    assert message in tilusc(script(), *options.split(), status=2)


def test_images_that_a_host_made_are_checked(host, mock_gpu):
    statements = """
        const tilus_image text = {sizeof(text), "no cubin", 9, NULL}, *images[] = {&text, NULL};
        printf("%d ", tilus_module_load_best(&module, device, images, 0, NULL) == TILUS_ERROR_USAGE && !module);
        printf("%d ", tilus_module_load_best(&module, NULL, images, 1, NULL) == TILUS_ERROR_USAGE);
        printf("%d ", tilus_module_load_best(&module, device, images + 1, 1, NULL) == TILUS_ERROR_USAGE);
        printf("%d", tilus_module_load_best(&module, device, images, 1, NULL) == TILUS_ERROR_FORMAT);
    """
    assert run(host(script(), statements, "--arch", "sm_80"), **mock_gpu(80)) == "sm_80\n1 1 1 1"
