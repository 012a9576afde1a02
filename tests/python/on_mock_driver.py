"""What calls ask of the CUDA driver. test_mock_driver.py runs these in a process whose driver is the stand-in."""

import ctypes
import gc
import json
import os
import struct
import sys
import types
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import tilusc
from tilusc import _kernel, float32, int32, ops
from tilusc.ops import _engine

from tests.python.kernels import Axpy, Increment, Reverse, Span
from tests.python.mock_tensors import Tensor, Vector

DRIVER = ctypes.CDLL("libcuda.so.1")


@pytest.fixture(autouse=True, params=["dlpack", "tvm_ffi"])
def way(request, monkeypatch):
    if request.param == "tvm_ffi":
        pytest.importorskip("tvm_ffi")
    monkeypatch.setattr(Tensor, "streams", [0, 0])
    with tilusc.configured(use_tvm_ffi=request.param == "tvm_ffi"):
        yield request.param


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Gives the calls of one kind, or all, since it was last asked."""
    log = tmp_path / "calls.jsonl"
    log.touch()
    monkeypatch.setenv("MOCK_CUDA_LOG", str(log))

    def take(kind=None):
        lines = log.read_text().splitlines()
        log.write_text("")
        return [call for call in map(json.loads, lines) if kind in (None, call["call"])]

    return take


@pytest.fixture
def tunable(way):
    """A kernel that no other test has tuned."""
    serial = os.environ["PYTEST_CURRENT_TEST"]
    return type("Tunable", (Increment,), {"serial": serial})()


@contextmanager
def capturing(stream):
    context, graph = ctypes.c_void_p(), ctypes.c_void_p()
    assert DRIVER.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == DRIVER.cuCtxPushCurrent_v2(context) == 0
    assert DRIVER.cuStreamBeginCapture_v2(ctypes.c_void_p(stream), 0) == 0
    Tensor.streams[0] = stream
    try:
        yield
    finally:
        result = DRIVER.cuStreamEndCapture(ctypes.c_void_p(stream), ctypes.byref(graph))
        DRIVER.cuCtxPopCurrent_v2(ctypes.byref(context))
    assert result == 0, "the capture was spoilt"


def python_functions_run_by(action):
    names = []
    sys.setprofile(lambda frame, event, _: names.append(frame.f_code.co_filename) if event == "call" else None)
    try:
        action()
    finally:
        sys.setprofile(None)
    return [name for name in names if "/tilusc/" in name]


def test_a_repeated_launch_is_one_call_of_the_driver_and_runs_no_python(calls):
    x, y, kernel = Tensor(256), Tensor(256), Axpy()
    kernel(256, x, y, 2.0, 0.5)
    calls()
    Tensor.streams[0] = 7
    assert python_functions_run_by(lambda: kernel(128, y, shift=0.5, y_ptr=x)) == []
    (launch,) = calls()
    assert (launch["stream"], launch["gpu"], launch["grid"]) == (7, 0, [1, 1, 1])
    expected = [struct.pack("i", 128), struct.pack("Q", y.address), struct.pack("Q", x.address), struct.pack("f", 1)]
    assert launch["arguments"][:4] == [each.hex() for each in expected]


def test_an_offset_picks_the_general_variant(calls):
    x, y = Tensor(256), Tensor(256, offset=4)
    for second in (x, y, y, x):
        Axpy()(256, x, second)
    launches = calls("launch")
    assert [each["entry"] for each in launches] == ["Axpy_aligned", "Axpy_general", "Axpy_general", "Axpy_aligned"]
    assert launches[2]["arguments"][2] == struct.pack("Q", y.address).hex()


def test_the_tensors_choose_the_gpu_from_any_thread(calls):
    Tensor.streams[:] = 5, 6
    tensors = [Tensor(256, gpu) for gpu in (0, 1, 1, 0)]

    def launch_all():
        for x in tensors:
            Axpy()(256, x, x)
        context = ctypes.c_void_p()
        DRIVER.cuCtxGetCurrent(ctypes.byref(context))
        return context.value

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(launch_all).result() is None
    assert [(each["gpu"], each["stream"]) for each in calls("launch")] == [(0, 5), (1, 6), (1, 6), (0, 5)]


def test_wrong_tensors_are_refused_after_right_ones(calls):
    x, host = Tensor(256), np.zeros(256, np.float32)
    Axpy()(256, x, x)
    calls()
    for y, message in [
        (Tensor(256, gpu=1), "'y_ptr' is on GPU 1, but 'x_ptr' is on GPU 0"),
        (Tensor(256, bits=16), "'y_ptr' must hold float32, but holds float16"),
        (Tensor(255), "'y_ptr' has 1020 bytes"),
        (Tensor(256, stride=2), "'y_ptr' is not contiguous"),
        (Tensor(256, offset=2), "'y_ptr' must be aligned"),
        (host.ctypes.data, "'y_ptr' is 0x.*cannot reach"),
    ]:
        with pytest.raises(tilusc.ArgumentError, match=message):
            Axpy()(256, x, y)
    assert calls("launch") == []


def test_a_failure_of_the_driver_is_raised_and_not_retried(calls, monkeypatch):
    x = Tensor(256)
    Axpy()(256, x, x)
    monkeypatch.setenv("MOCK_CUDA_FAIL", "cuLaunchKernelEx:700")
    with pytest.raises(tilusc.KernelFault, match="illegal memory access"):
        Axpy()(256, x, x)


def test_addresses_and_tensors_with_no_stream(calls):
    x = Vector(256)
    for _ in range(2):
        Axpy()(256, x.address, x.address)
    calls()
    Axpy()(256, x, x)
    assert [each["call"] for each in calls()] == ["synchronize", "launch", "synchronize"]
    x.managed.flags = 2
    with pytest.raises(tilusc.ArgumentError, match="'x_ptr' cannot be read as a tensor: its framework gave a copy"):
        Axpy()(256, x, x)


def test_numpy_arrays_go_there_and_back(calls, monkeypatch):
    monkeypatch.setenv("MOCK_CUDA_ADDS", "0:1")
    x, y = np.zeros(256, np.float32), np.zeros(256, np.float32)
    Axpy()(256, x, y)
    assert (x[0], y[0]) == (1, 1)
    kinds = [each["call"] for each in calls()]
    assert kinds.count("free") == 2 and kinds[kinds.index("launch") + 1] == "synchronize"


def test_each_stream_and_graph_has_a_workspace(calls):
    x = Tensor(256)
    for Tensor.streams[0] in (3, 4, 3):
        Reverse()(256, x)
    with capturing(3):
        Reverse()(256, x)
    workspaces = [each["arguments"][2] for each in calls("launch")[::2]]
    assert workspaces[0] == workspaces[2] and len(set(workspaces)) == 3


def test_code_outlasts_its_kernel_and_serves_the_next(calls, monkeypatch, way):
    monkeypatch.setattr(_kernel._kernels, "recent", 0)
    monkeypatch.setattr(_engine._engines, "recent", 0)
    x, rows = Tensor(256), np.zeros((2, 8), np.float32)
    loads = []
    for _ in range(2):
        kernel, plan = type("Brief", (Reverse,), {"way": way})(), ops.RmsNorm("float32", has_weight=False)
        with capturing(3):
            kernel(256, x)
        plan.run(rows)
        gone = [weakref.ref(each) for each in (*kernel._programs.values(), *plan._used)]
        del kernel, plan
        gc.collect()
        assert not any(each() for each in gone)
        kinds = [each["call"] for each in calls()]
        assert kinds.count("launch") == 3 and "unload" not in kinds
        loads.append(kinds.count("load"))
    assert loads[1] == 0 and (loads[0] == 2 or way == "tvm_ffi")  # the second way finds what the first has left


def test_the_first_call_of_each_size_tunes_and_acts_once(calls, monkeypatch, tunable):
    monkeypatch.setenv("MOCK_CUDA_ADDS", "0:1")
    x = Tensor(4096)
    for fastest, n in [(64, 256), (128, 4096)]:
        monkeypatch.setenv("MOCK_CUDA_FAST_THREADS", str(fastest))
        tunable(n, x)
        assert calls("launch")[-1]["block"][0] == fastest
    assert x.values[0] == 2 and len(tunable.trials) == 3
    assert python_functions_run_by(lambda: (tunable(256, x), tunable(4000, x))) == []
    assert [each["block"][0] for each in calls("launch")] == [64, 128]


def test_tuning_takes_the_size_of_an_address_from_its_view(monkeypatch, tunable):
    monkeypatch.setenv("MOCK_CUDA_ADDS", "0:1")
    x = Tensor(256)
    tunable(256, x.address)
    assert x.values[0] == 1 and all(trial.seconds for trial in tunable.trials)


def test_a_schedule_that_disagrees_is_reported(monkeypatch, tunable):
    monkeypatch.setenv("MOCK_CUDA_ADDS", "64:5")
    monkeypatch.setenv("MOCK_CUDA_FAST_THREADS", "64")
    x = Tensor(256)
    with pytest.warns(tilusc.KernelWarning, match=r"warps=2\) was dropped: it disagrees"):
        tunable(256, x)
    assert x.values[0] == 1


def test_a_first_call_in_a_capture_does_not_tune(calls, tunable):
    x = Tensor(256)
    with capturing(9):
        tunable(256, x)
        with pytest.raises(tilusc.DeviceError, match="cannot be captured"):
            Axpy()(256, x, np.zeros(256, np.float32))
    assert [each["stream"] for each in calls("launch")] == [9] and tunable.trials == []
    tunable(256, x)
    assert len(tunable.trials) == 3


def test_tuning_can_be_turned_off(calls, tunable):
    with tilusc.configured(tune=False):
        tunable(256, Tensor(256))
    assert len(calls("launch")) == 1


@tilusc.autotune("warps", [1, 2])
class IncrementRows(tilusc.Script):
    def __init__(self, warps, way):
        self.warps, self.way = warps, way

    def __call__(self, n: int32, x_ptr: ~float32):
        self.attrs.blocks, self.attrs.warps = 1, self.warps
        table = self.global_view(x_ptr, dtype=~float32, shape=[n])
        row: ~float32 = x_ptr
        for i in range(n):
            x = Span(128, row)
            x.store(x.load() + 1)
            row = table[i].item() if self.way == "loaded" else row + 128


def test_what_cannot_be_copied_is_not_tuned(calls, way):
    x, subclass = Tensor(256), type("Rows", (IncrementRows,), {"serial": way})
    subclass(way="stepped")(2, x)
    assert len(subclass(way="stepped").trials) == 2
    calls()
    for kernel, pointer, reason in [
        (subclass(way="loaded"), x, "it writes to memory that is not one of its arguments"),
        (subclass(way="by address"), x.address, "the size of the memory at 'x_ptr' is not known"),
    ]:
        with pytest.warns(tilusc.KernelWarning, match=reason) as caught:
            kernel(2, pointer)
        assert len(calls("launch")) == 1 and caught[0].filename == __file__


def test_a_framework_with_streams_but_no_exchange(calls, monkeypatch):
    class Array(Vector):
        data = types.SimpleNamespace(device_id=0)

    cuda = types.SimpleNamespace(get_current_stream=lambda gpu: types.SimpleNamespace(ptr=8))
    monkeypatch.setitem(sys.modules, "cupy", types.SimpleNamespace(ndarray=Array, cuda=cuda))
    x, other, kernel = Array(256), Tensor(256), Axpy()
    kernel(256, x, x)
    calls()
    assert "_kernel.py" not in "".join(python_functions_run_by(lambda: kernel(256, x, x)))
    assert [(each["call"], each["stream"]) for each in calls()] == [("launch", 8)]
    for first, second, streams in [(x, other, [0, 8, 8]), (other, x, [8, 0, 0])]:
        Axpy()(256, first, second)
        assert [each["stream"] for each in calls()] == streams  # a wait, the launch, and a wait
    with pytest.raises(tilusc.ArgumentError, match="'y_ptr' must hold float32"):
        Axpy()(256, x, Array(256, bits=16))
