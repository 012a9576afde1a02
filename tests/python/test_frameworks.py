"""PyTorch, CuPy and JAX. Their tensors are on the GPU if there is one; otherwise those that can use the simulator."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tilusc
from tilusc import _kernel, float32, int32, ops
from tilusc.ops import _engine

from tests.python.kernels import Axpy, Increment, Map, Reverse, Span

torch = pytest.importorskip("torch")
HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
SLEEP_CYCLES = 20_000_000  # long enough that a launch on another stream would overtake it


@pytest.fixture(params=[True, False], ids=["tvm_ffi", "dlpack"])
def way(request):
    if request.param:
        pytest.importorskip("tvm_ffi")
    with tilusc.configured(use_tvm_ffi=request.param):
        yield


def full(n, value=1.0, dtype=torch.float32):
    return torch.full([n], value, dtype=dtype, device=DEVICE)


def test_tensors_parameters_and_slices(way):
    x, y = torch.nn.Parameter(full(1000, 2)), full(1001)
    for _ in range(2):
        Axpy()(1000, x, y, 3)
        Axpy()(1000, x, y[1:], shift=0.5)
    Axpy()(0, full(0), full(0))
    assert y.tolist() == [13] + [18] * 999 + [6]


def test_wrong_tensors_are_refused_after_right_ones(way):
    x = full(8)
    Axpy()(8, x, x)
    wrong = [
        (full(8, dtype=torch.bfloat16), "must hold float32, but holds bfloat16"),
        (full(7), "has 28 bytes"),
        (full(16)[::2], "is not contiguous"),
        (full(1).expand(8), "is not contiguous"),
        (full(8).to_sparse(), "cannot be read as a tensor"),
        (torch.ones(8, device="meta"), "cannot be read as a tensor"),
    ]
    host = torch.ones(8)
    for y, message in wrong + [(host, "is on the CPU"), (host.data_ptr(), "is 0x.*cannot reach")] * HAS_GPU:
        with pytest.raises(tilusc.ArgumentError, match=f"'y_ptr' {message}"):
            Axpy()(8, x, y)
    assert x.tolist() == [2] * 8


def test_packing_and_narrow_dtypes():
    values = torch.linspace(-6, 6, 100_001 if HAS_GPU else 1001, device=DEVICE)
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2, torch.bfloat16):
        assert torch.equal(tilusc.pack(values, dtype).array().float(), values.to(dtype).float())
    packed = tilusc.pack(values.trunc(), tilusc.int5b)
    assert packed.storage.dtype == torch.uint8 and packed.storage.device == values.device
    assert torch.equal(packed.to(float32).array(), values.trunc())


@pytest.fixture(scope="module")
def axpy():
    Axpy().register_op("tilusc_tests::axpy", mutates=["y_ptr"])
    return torch.ops.tilusc_tests.axpy


def test_a_custom_operator_under_torch_compile(axpy):
    def function(x):
        y = x.sin()
        axpy(x.numel(), x, y, 2.0)
        return y + 1

    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for n in (100, 300):
        x = torch.randn(n, device=DEVICE)
        torch.testing.assert_close(compiled(x), x.sin() + 2 * x + 1)
    with pytest.raises(ValueError, match="'n' is not a pointer parameter"):
        Axpy().register_op("tilusc_tests::wrong", mutates=["n"])


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_plain_call_under_torch_compile_breaks_the_graph():
    def function(x):
        y = x + 1
        Map()(x.numel(), y, y)
        return y + 1

    compiled = torch.compile(function, backend="eager")
    assert [compiled(full(n)).tolist() for n in (4, 6)] == [[5] * 4, [5] * 6]


@needs_gpu
def test_the_current_stream_is_used(way):
    x, y = full(256, 0), full(256, 0)
    Map()(256, x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for value, arguments in enumerate([(x, y), (x.data_ptr(), y.data_ptr())], 1):
            torch.cuda._sleep(SLEEP_CYCLES)
            x.fill_(value)
            Map()(256, *arguments)
            assert y.tolist() == [2 * value] * 256


@needs_gpu
def test_threads_that_have_no_context(way):
    tensors, kernel = [full(256, 0) for _ in range(4)], Axpy()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda y: [kernel(256, y, y, 0, 1.0) for _ in range(100)], tensors))
    assert all(y.tolist() == [100] * 256 for y in tensors)


@needs_gpu
def test_a_graph_keeps_its_arguments_and_workspace(way, axpy):
    untuned = type("Untuned", (Increment,), {"way": tilusc.get_options()["use_tvm_ffi"]})()
    x, ones, graph = torch.arange(1000.0, device="cuda"), full(1000), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        untuned(1000, x)
        Reverse()(1000, x)
        axpy(1000, ones, x, 9.0)
    assert untuned.trials == []
    for _ in range(3):
        other = full(100_000)
        untuned(1000, other)
        Reverse()(100_000, other)
        graph.replay()
    assert torch.equal(x, torch.arange(1000.0, device="cuda").flip(0) + 30)


@needs_gpu
def test_a_graph_outlives_its_kernel_and_plan(monkeypatch):
    monkeypatch.setattr(_kernel._kernels, "recent", 0)
    monkeypatch.setattr(_engine._engines, "recent", 0)
    kernel, plan = type("Brief", (Reverse,), {"is_brief": True})(), ops.Gemm("float16", activation="relu")
    x, a, graph = (
        torch.arange(1000.0, device="cuda"),
        full(256 * 256, 0, torch.half).view(256, 256),
        torch.cuda.CUDAGraph(),
    )
    with torch.cuda.graph(graph):
        kernel(1000, x)
        product = plan(a, a)
    gone = [weakref.ref(each) for each in (*kernel._programs.values(), *plan._used)]
    del kernel, plan
    gc.collect()
    assert not any(each() for each in gone)
    a.fill_(2)
    graph.replay()
    assert x.tolist() == list(range(999, -1, -1)) and product.unique().tolist() == [1024]


@needs_gpu
def test_tuning_has_the_effect_of_one_launch():
    @tilusc.autotune("warps", [1, 2, 4])
    class Accumulate(tilusc.Script):
        def __init__(self, warps):
            self.warps = warps

        def __call__(self, n: int32, stride: int32, x_ptr: ~float32, y_ptr: ~float32, total_ptr: ~float32):
            self.attrs.blocks, self.attrs.warps = tilusc.cdiv(n, 128), self.warps
            x = self.global_view(x_ptr, dtype=float32, shape=[n], strides=[stride])
            tile = self.load_global(x, offsets=[self.blockIdx.x * 128], shape=[128])
            total = self.global_view(total_ptr, dtype=float32, shape=[1])
            self.atomic.global_add(total, self.sum(tile, dim=0, keepdim=True))
            y = Span(n, y_ptr)
            y.store(y.load() + tile)

    memory, kernel = full(3001), Accumulate()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        kernel(1000, 2, memory[:2000:2], memory[2000:3000], memory[3000:])
        assert memory.tolist() == [1] * 2000 + [2] * 1000 + [1001]
    assert [trial.problem for trial in kernel.trials] == [None] * 3


@needs_gpu
def test_cupy(way):
    cupy = pytest.importorskip("cupy")
    host = np.arange(256, dtype=np.float32)
    x, y = cupy.asarray(host), cupy.asarray(host)
    Axpy()(256, x, y)
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()  # which only a launch on this stream can enter
        Axpy()(256, x, y)
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        np.testing.assert_array_equal(y.get(), 4 * host)
        np.testing.assert_array_equal(tilusc.pack(x, tilusc.uint8).array().get(), host)
    with pytest.raises(tilusc.ArgumentError, match="'y_ptr' is not contiguous"):
        Axpy()(128, x, y[::2])


def test_jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    host = np.arange(256, dtype=np.float32)
    x, y = jax.numpy.array(host), jax.numpy.array(-host)
    Map()(256, x, y)
    np.testing.assert_array_equal(y, 2 * host)
    with pytest.raises(tilusc.ArgumentError, match="'x_ptr' must hold float32, but holds int32"):
        Map()(256, jax.numpy.array(host.astype(np.int32)), y)
