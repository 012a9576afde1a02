"""Binding arguments and saving buffers, on the simulator."""

import re

import numpy as np
import pytest

SCALE = "run scale.tls --device sim"


@pytest.fixture
def copy(tilusc, folder):
    """Runs Copy on a dtype, and gives x and y as they were saved."""

    def run(dtype, count, x, y=None, status=0):
        (folder / "typed.tls").write_text((folder / "copy.tls").read_text().replace("float32", dtype))
        arguments = f"count={count} x_ptr={x} y_ptr={y or f'zeros:{count}'} --save x_ptr=x1.npy --save y_ptr=y1.npy"
        result = tilusc(f"run typed.tls --device sim {arguments}", status=status)
        return result.stderr if status else (np.load("x1.npy"), np.load("y1.npy"))

    return run


@pytest.mark.parametrize(("n", "argument", "factor"), [(1000, "", 2), (1001, "factor=-1.5e1", -15), (0, "", 2)])
def test_scalars_and_defaults(tilusc, n, argument, factor):
    result = tilusc(f"run scale.tls n={n} x_ptr=arange:{n} y_ptr=zeros:{n} {argument} --save y_ptr=y.npy")
    assert "running on the simulator" in result.stderr
    np.testing.assert_array_equal(np.load("y.npy"), np.arange(n, dtype=np.float32) * factor, strict=True)


def test_only_the_variant_that_runs_is_built(tilusc, driver):
    for n, variant in [(1024, "aligned"), (1023, "general")]:
        errors = tilusc(f"run scale.tls n={n} x_ptr=zeros:{n} y_ptr=zeros:{n} --timings --bench")
        assert len(re.findall(r"\d+ registers", errors.stderr)) == 1
        assert f"the {variant} variant" in errors.stdout


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("descr", "order"), [("<i4", "C"), (">i4", "C"), ("<i4", "F"), (">i4", "F")])
def test_npy_forms(copy, version, descr, order):
    x = np.array(np.arange(24).reshape(2, 3, 4) * 1001, dtype=descr, order=order)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version)
    saved, seen = copy("int32", 24, "x.npy")
    np.testing.assert_array_equal(seen, x.ravel())
    np.testing.assert_array_equal(saved, x, strict=True)
    assert saved.flags.f_contiguous == x.flags.f_contiguous


@pytest.mark.parametrize("descr", ["?", "i1", ">u2", ">f2", ">f4", ">u8", ">f8"])
def test_npy_of_each_width_in_the_other_orders(copy, descr):
    x = np.asfortranarray((np.arange(12).reshape(3, 1, 4) % 5).astype(descr))
    np.save("x.npy", x)
    assert copy("boolean" if descr == "?" else x.dtype.name, 12, "x.npy")[1].tolist() == x.ravel().tolist()


def test_npy_with_no_elements(tilusc):
    np.save("x.npy", np.zeros((3, 0, 2), ">f4", "F"))
    tilusc(f"{SCALE} n=0 x_ptr=x.npy y_ptr=null --save x_ptr=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), np.load("x.npy"), strict=True)


def test_npy_of_rank_zero(copy):
    np.save("x.npy", np.float16(1.5))
    saved, seen = copy("float16", 1, "x.npy")
    assert saved.shape == () and seen.tolist() == [1.5]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "needs 16 bytes, and it has 15"),
        (lambda data: data[:40], "cut short in its header"),
        (lambda data: b"", "not a .npy file"),
        (lambda data: b"PK\x03\x04" + data, "a zip archive"),
        (lambda data: data.replace(b"NUMPY\x01", b"NUMPY\x09"), "version 9"),
        (lambda data: data.replace(b"(4,)", b"(-4)"), "header is damaged"),
        (lambda data: data.replace(b"(4,), }" + b" " * 20, b"(9999999999999999999999,), }"[:27]), "header is damaged"),
        (lambda data: data.replace(b"<f4", b"<c8"), "'<c8', is not"),
        (lambda data: data.replace(b"<f4", b"<i4"), "it holds int32, but the pointer is to float32"),
    ],
)
def test_wrong_npy(tilusc, folder, damage, message):
    np.save("x.npy", np.zeros(4, np.float32))
    (folder / "x.npy").write_bytes(damage((folder / "x.npy").read_bytes()))
    errors = tilusc(f"{SCALE} n=4 x_ptr=x.npy y_ptr=zeros:4", status=1).stderr
    assert re.match(r"scale.tls:11:\d+: error: argument 'x_ptr'", errors) and message in errors


def test_types_that_numpy_lacks(copy):
    assert copy("bfloat16", 3, "arange:3")[1].tolist() == [0, 0x3F80, 0x4000]
    assert copy("bfloat16", 3, "./x1.npy")[1].dtype == np.uint16
    assert copy("float8_e4m3", 2, "full:2:-2")[1].tolist() == [0xC0, 0xC0]
    assert copy("uint4b", 8, "arange:2x4")[0].tolist() == [[0x10, 0x32], [0x54, 0x76]]
    np.save("x.npy", np.zeros(3, np.float16))
    assert "bfloat16, which NumPy stores as uint16" in copy("bfloat16", 3, "x.npy", status=1)


def test_raw_elements_keep_their_byte_order(copy, folder):
    np.save("x.npy", np.array([0x3F80, 0x4000], ">u2"))
    original = (folder / "x.npy").read_bytes().replace(b">u2", b">V2")
    (folder / "x.npy").write_bytes(original)
    assert copy("bfloat16", 2, "x.npy")[1].tolist() == [0x3F80, 0x4000]
    saved = (folder / "x1.npy").read_bytes()
    assert b"'>V2'" in saved and saved[-4:] == original[-4:]


def test_random_generators(copy):
    x = copy("float32", 1, "randn:100x200")[0]
    assert x.shape == (100, 200) and abs(x.mean()) < 0.03 and abs(x.std() - 1) < 0.03
    assert (copy("float32", 1, "randn:100x200")[0] == x).all()
    assert (copy("float32", 1, "randn:100x200:5")[0] != x).mean() > 0.99
    assert (copy("float32", 1, "zeros:1", "randn:100x200")[1] != x).mean() > 0.99
    assert set(copy("int8", 1, "randint:500:-2:3")[0]) == {-2, -1, 0, 1, 2}
    uniform = copy("float64", 1, "rand:5000")[0]
    assert 0 <= uniform.min() < 0.01 and 0.99 < uniform.max() < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("n=4 x_pt=zeros:4", "no parameter 'x_pt' in __call__; did you mean 'x_ptr'?"),
        ("n=4 x_ptr=zeros:4", "scale.tls:11:51: error: argument 'y_ptr' is missing"),
        ("n=4.5", "scale.tls:11:24: error: argument 'n' cannot be '4.5': expected an integer"),
        ("n=99999999999999999999", "does not fit in 64 bits"),
        ("n=0x8000_0000 x_ptr=null y_ptr=null", "scale.tls:11:24: error: argument 'n' is 2147483648, but int32"),
        ("n=4 x_ptr=zero:4", "did you mean 'zeros'?"),
        ("n=4 x_ptr=zeros:4x", "expected zeros:SHAPE"),
        ("n=4 x_ptr=zeros:99999999999x99999999999", "too large"),
        ("n=4 x_ptr=7", "a pointer takes a .npy file"),
        ("n=4 x_ptr=zeros:4 y_ptr=zeros:4 --save n=n.npy", "'n' is not one"),
        ("n=6 x_ptr=zeros:6 y_ptr=zeros:6 --assume n%4==0", "but is 6"),
    ],
)
def test_wrong_arguments(tilusc, arguments, message):
    assert message in tilusc(f"{SCALE} {arguments}", status=1).stderr


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_fault_names_its_line_and_saves_nothing(tilusc, folder, command):
    errors = tilusc(f"{command} scale.tls n=600 x_ptr=zeros:600 y_ptr=zeros:8 --save y_ptr=y.npy", status=1).stderr
    assert re.search(r"^scale.tls:17:\d+: error: .*y_ptr", errors, re.M)
    assert not (folder / "y.npy").exists()


def test_saves_are_all_or_none(tilusc, folder):
    before = sorted(folder.iterdir())
    tilusc(f"{SCALE} n=4 x_ptr=ones:4 y_ptr=zeros:4 --save x_ptr=x.npy --save y_ptr=absent/y.npy", status=1)
    assert sorted(folder.iterdir()) == before


@pytest.mark.parametrize(("blocks", "expected"), [("2", [0, 0, 2, 0]), ("1:3", [0, 2, 2, 0])])
def test_part_of_a_grid(tilusc, blocks, expected):
    tilusc(f"{SCALE} n=2048 x_ptr=ones:2048 y_ptr=zeros:4x512 --blocks {blocks} --save y_ptr=y.npy")
    assert np.load("y.npy").mean(axis=1).tolist() == expected


def test_workspaces(tilusc):
    tilusc("check workspace.tls n=20 x_ptr=arange:20 y_ptr=zeros:20 --seed 3 --save y_ptr=y.npy")
    assert np.load("y.npy").tolist() == list(range(20))


def test_a_workspace_whose_size_overflows_is_too_large(tilusc):
    tilusc("check cube.tls a=3 b=5 c=7")
    for a, b, c in [(2**22, 2**22, 2**22), (2**30, 2**30, 4), (2**31 - 1,) * 3]:
        assert "has no room for" in tilusc(f"check cube.tls a={a} b={b} c={c}", status=1).stderr
