"""What all plans do, on a user's own operator whose result shows which schedule ran."""

import json
import pickle
import subprocess

import numpy as np
import pytest
from tilusc import ArgumentError, DeviceError, ops
from tilusc.ops import Shape, Size

from tests.support import ROOT, build_dir
from tests.support.mock_driver import mock_driver_folder

FOLDER = ROOT / "tests/operators"
SHORT, EVEN, ANY = 1, 2, 3
PROLOGUE = f"""
    import numpy as np
    from tilusc import ops
    plan = ops.Operator("fill.Fill", import_paths={str(FOLDER)!r})
    def y(n):
        return np.zeros(n, np.float32)
"""


def fill(**options):
    return ops.Operator("fill.Fill", import_paths=FOLDER, **options)


def mark(plan, n):
    y = np.zeros(n, np.float32)
    plan.run(n, 0.0, y)
    return y[-1]


@pytest.fixture
def mocked(python, tmp_path):
    """Runs a program on the stand-in for the driver, with a cache. Gives its output and its calls of the driver."""
    mock = mock_driver_folder()

    def run(text, **environment):
        log = tmp_path / "calls.jsonl"
        log.write_text("")
        caching = {"TILUS_NO_CACHE": "0", "TILUS_CACHE_DIR": str(tmp_path / "cache")}
        output = python(PROLOGUE + text, LD_LIBRARY_PATH=mock, MOCK_CUDA_LOG=str(log), **caching, **environment)
        return output.split(), [json.loads(line) for line in log.read_text().splitlines()]

    return run


def test_choosing(on_device):
    plan = fill()
    assert [mark(plan, n) for n in (3, 10, 11)] == [SHORT, EVEN, ANY]
    assert [schedule["mark"] for schedule in plan.rank(4, 0.0, Shape(4))] == [SHORT, EVEN, ANY]
    assert mark(plan.using(where=lambda schedule: schedule["warps"] > 1), 4) == EVEN
    own = plan.using(where={"kernel": "even"}).using(schedule={"kernel": "any", "mark": 9, "warps": 2})
    assert mark(own.compile(), 4) == mark(pickle.loads(pickle.dumps(own)), 4) == 9
    assert "cannot fill -1" in plan.supports(-1, 0.0, Shape(4)).reason


COUNTING = """
from fill import Fill

class Counting(Fill):
    rankings = 0

    def size_steps(self):
        return {"n": 16}

    def rank_schedules(self, num_sms, n, **others):
        if n > 100:
            raise ValueError(f"{n} is too many")
        self.rankings += 1
        return [{"kernel": "any", "mark": 1000 * self.rankings + n, "warps": 1}]
"""


def test_sizes_within_a_step_share_a_ranking(simulated):
    plan = ops.Operator("Counting", source=COUNTING, import_paths=FOLDER)
    marks = [plan.rank(n, 0.0, Shape(n))[0]["mark"] for n in (1, 3, 4, 5, 17, 32, 20, 33, 99)]
    assert marks == [1001, 2004, 2004, 3008, 4032, 4032, 4032, 5048, 6099]
    assert plan.supports(101, 0.0, Shape(101)).reason.endswith("101 is too many")


def test_a_new_plan_reads_an_edited_file(simulated, tmp_path):
    for edited in (3, 8):
        (tmp_path / "fill.tls").write_text((FOLDER / "fill.tls").read_text().replace('"mark": 3', f'"mark": {edited}'))
        assert mark(ops.Operator("fill.Fill", import_paths=[tmp_path]), 11) == edited


def test_misuse(simulated):
    plan, y = fill(), np.zeros(4, np.float32)
    for call, error, reason in [
        (lambda: plan.run(4, 0.0, Shape(4)), ArgumentError, "'y' is a Shape, which has no data"),
        (lambda: plan.choose(4, 0.0, Shape(Size(1, 4))), ArgumentError, "only export takes"),
        (lambda: plan.run(4, 0.0, y, n=4), ArgumentError, "takes each of these once"),
        (lambda: plan.run(4.5, 0.0, y), ArgumentError, "'n' must be int32, but is a float"),
        (lambda: plan.run(2**70, 0.0, y), ArgumentError, "'n' must be int32"),
        (lambda: plan.run(4, 0.0, y.astype(int)), ArgumentError, "'y' must hold float32"),
        (lambda: plan.run(4, 0.0, y, stream="main"), ArgumentError, "'stream' must be a stream"),
        (lambda: plan.tune(4, 0.0, y), DeviceError, "only a GPU"),
        (lambda: fill(shedule={}), TypeError, "no setting 'shedule'"),
        (lambda: Size(4, 1), ValueError, "smallest <= largest"),
    ]:
        with pytest.raises(error, match=reason):
            call()


def test_a_winner_serves_like_sizes_in_this_process_and_the_next(mocked):
    marks = "    print(*(plan.choose(n, 0, y(n))['mark'] for n in (100, 102, 200, 8)))\n"
    tuning = "    print(plan.tune(100, 0, y(100))['mark'], len(plan.trials))\n    plan.run(102, 0, y(102))\n"
    output, calls = mocked(marks + tuning + marks, MOCK_CUDA_FAST_THREADS="96")
    assert output == [*"2221", *"32", *"3321"]
    assert [call["block"][0] for call in calls if call["call"] == "launch"][-1] == 96
    assert mocked(marks)[0] == [*"3321"]
    assert mocked(marks, MOCK_CUDA_MODEL="Another GPU")[0] == [*"2221"]


def test_a_schedule_that_disagrees_cannot_win(mocked):
    program = "    print(plan.tune(100, 0, y(100))['mark'], 'disagrees' in str(plan.trials[1].problem))"
    assert mocked(program, MOCK_CUDA_FAST_THREADS="96", MOCK_CUDA_ADDS="96:5")[0] == ["2", "True"]


ON_GPU = """
    from tilusc import ArgumentError, _devices, _library
    from tilusc._arrays import View
    from tilusc.ops import _call
    class OnGpu:
        def __init__(self, *shape, dtype="float32", stream=0):
            self.address = _library.create("device_allocate", _devices.get_device(1).handle, 4096, at=1)
            nbytes = int(np.prod(shape)) * (4 if dtype == "float32" else 1)
            self.view = View(self.address, nbytes, True, dtype, shape, None, 1, stream, None)
        def __tilus_view__(self):
            return self.view
"""


def test_tensors_on_a_gpu_are_launched_on_in_place(mocked):
    program = """
    plan.run(100, 0, OnGpu(100), sync=False)
    plan(100, 0, OnGpu(100))
    plan.sync()
    plan.sync()
    plan.run(100, 0, OnGpu(100))
    """
    calls = [call["call"] for call in mocked(ON_GPU + program)[1] if call["call"] != "allocate"]
    assert calls.count("retain") == 1, "only the tensor's GPU is opened"
    assert calls[calls.index("launch") :] == ["launch", "launch", "synchronize", "launch", "synchronize"]


def test_a_repeated_call_has_its_own_tensors_and_checks(mocked):
    program = """
    plan = ops.QuantizeRows("float32")
    for stream in (0, 0, 0, 7):
        x, y = OnGpu(2, 8, stream=stream), OnGpu(2, 8, dtype="float8_e4m3", stream=stream)
        _call.find_maker = lambda name, dtype, shape, *_: lambda like: OnGpu(*shape, stream=like.view.stream)
        result, scales = plan(x, y=y)
        assert result is y
        print(stream, *(each.address.to_bytes(8, "little").hex() for each in (x, y, scales)))
    assert len(plan._repeats) == 2
    y.view.address = x.address
    for wrong in (y, OnGpu(2, 8, stream=7), OnGpu(2, 9, dtype="float8_e4m3", stream=7)):
        assert not plan.supports(x, y=wrong)
        try:
            plan(x, y=wrong)
        except ArgumentError:
            pass
    """
    output, calls = mocked(ON_GPU + program)
    launches = [call for call in calls if call["call"] == "launch"]
    seen = [word for call in launches for word in (str(call["stream"]), *(call["arguments"][i] for i in (2, 4, 6)))]
    assert seen == output


def test_a_repeated_call_checks_overlaps_and_reads_numbers_in_tensors(mocked):
    program = """
    from tilusc import ArgumentError
    from tests.python.mock_tensors import Tensor

    class Number(Tensor):
        def __float__(self):
            return float(self.values[0])

    x, result = Tensor(16), Tensor(8)
    x.tensor.shape[0] = 8
    plan = ops.RmsNorm("float32", has_weight=False)
    one, two = Number(1), Number(1)
    one.values[0], two.values[0] = 1, 2
    for eps in (one, two, 3.0, 3.0, 4.0):
        assert plan(x, y=result, eps=eps) is result
    assert len(plan._repeats) == 2
    result.tensor.data = x.address + 32
    plan(x, y=result, eps=4.0)
    result.tensor.data = x.address + 16
    try:
        plan(x, y=result, eps=4.0)
    except ArgumentError as error:
        print(error)
    """
    output, calls = mocked(program)
    launches = [call["arguments"] for call in calls if call["call"] == "launch"]
    floats = [np.float32(eps).tobytes().hex() for eps in (1, 2, 3, 3, 4, 4)]
    assert len(launches) == len(floats) and all(eps in each for eps, each in zip(floats, launches, strict=True))
    assert " ".join(output) == "argument 'y' is written, so it cannot overlap 'x'"


def test_another_architecture_is_refused(mocked):
    output, calls = mocked("    print(plan.using(arch='sm_80').supports(4, 0, y(4)).reason)")
    assert " ".join(output).startswith("code for sm_80 does not run on Mock GPU 0")
    assert not any(call["call"] in ("load", "launch") for call in calls)


def test_tuning_gemm(on_device, rng):
    if not on_device.is_gpu:
        pytest.skip("only a GPU can time schedules")
    a, b = (rng.standard_normal((256, 256)).astype(np.float16) for _ in range(2))
    plan = ops.Gemm.like(a, b, max_trials=4)
    winner = plan.tune(a, b)
    assert [trial.problem for trial in plan.trials] == [None] * 4
    assert repr(winner) == min(plan.trials, key=lambda trial: trial.seconds).schedule
    np.testing.assert_allclose(plan(a, b), a.astype(float) @ b.astype(float), rtol=1e-3, atol=1e-3)


def test_sizes_are_cut_into_pieces():
    assert Size(1, 100).pieces(2) == [(1, 16), (17, 32), (33, 64), (65, 100)]
    assert Size(32, 64).pieces(2) == [(32, 32), (33, 64)]
    assert Size(40, 40).pieces(2) == [(40, 40)]


def test_an_exported_cubin_picks_by_size(mocked, tmp_path):
    n = Size(1, 64)
    fill(arch="sm_90a").export(tmp_path / "fill.cubin", n, 0.0, Shape(n))
    mock = {"LD_LIBRARY_PATH": mock_driver_folder(), "MOCK_CUDA_LOG": "launches.jsonl"}
    np.save(tmp_path / "y.npy", np.zeros(66, np.float32))
    for size in (20, 21, 66):
        command = [build_dir().resolve() / "tilusc", "run", "fill.cubin", f"n={size}", "value=0", "y=y.npy"]
        subprocess.run(command, cwd=tmp_path, env=mock, check=True, capture_output=True, timeout=60)
    calls = map(json.loads, (tmp_path / "launches.jsonl").read_text().splitlines())
    assert [call["block"][0] // 32 for call in calls if call["call"] == "launch"] == [2, 3, 1]


def test_an_exported_cubin_is_right_on_a_gpu(on_device, tmp_path):
    if not on_device.is_gpu:
        pytest.skip("a cubin runs only on a GPU")
    n = Size(1, 64)
    fill().export(tmp_path / "fill.cubin", n, 0.0, Shape(n))
    for size, expected in [(20, EVEN), (21, ANY), (66, 0)]:
        np.save(tmp_path / "y.npy", np.zeros(size, np.float32))
        words = f"run fill.cubin n={size} value=10 y=y.npy --save y=result.npy".split()
        subprocess.run([build_dir().resolve() / "tilusc", *words], cwd=tmp_path, check=True, timeout=60)
        np.testing.assert_array_equal(np.load(tmp_path / "result.npy"), np.full(size, 10 + expected))


def test_an_exported_gemm_needs_only_the_runtime(tmp_path):
    ops.Gemm(arch="sm_90a").export(tmp_path / "product.h", Shape(Size(9, 16), 64), Shape(64, 64), name="product")
    main = '#include "product.h"\nint main(void) { tilus_module *m; return !product_load(&m, NULL, NULL); }\n'
    (tmp_path / "main.c").write_text(main)
    flags = ["-Wall", "-Werror", f"-I{ROOT}/runtime/include", f"-L{build_dir().resolve()}", "-ltilus_rt"]
    subprocess.run(["cc", "main.c", *flags], cwd=tmp_path, check=True, timeout=60)
    assert "product_launch(" in (tmp_path / "product.h").read_text()
