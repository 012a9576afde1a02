"""The host's cost of a launch and of a first call from Python, against Triton's in the same process."""

import functools
import os
import statistics
import tempfile
import time
from collections.abc import Callable

import tilusc
import torch
from tilusc import ops

from tests.support.libtilus import ROOT

from .options import Options
from .timing import require_gpu

# Few enough that the GPU's queue never fills, which would time the GPU and not the host.
LAUNCHES, ROUNDS = 500, 15
COMPILES = 3
GEMM_SIZE = 4096


def _microseconds(launch: Callable[[], object]) -> float:
    launch()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        launch()
    return 1e6 * (time.perf_counter() - start) / LAUNCHES


def launch(_: Options) -> bool:
    """A kernel of one block, with three tensors and an integer."""
    import tvm_ffi  # noqa: F401  (without it, tilusc would use plain DLPack in every row)

    from .triton_kernels import touch

    require_gpu()
    x, y = torch.ones(8, device="cuda"), torch.zeros(8, device="cuda")
    add = tilusc.load(ROOT / "examples/vector_add.tls")
    gemm = tilusc.load(ROOT / "examples/gemm_persistent.tls")
    a, c = (torch.zeros(256, 256, device="cuda", dtype=torch.bfloat16) for _ in range(2))
    plan = ops.Gemm.like(a, a)
    x_address, y_address = x.data_ptr(), y.data_ptr()
    ways: dict[str, tuple[Callable[[], object], bool]] = {
        "Triton": (lambda: touch[(1,)](x, x, y, 8), True),
        "PyTorch's add": (lambda: torch.add(x, x, out=y), True),
        "tilusc": (lambda: add(8, x, x, y), True),
        "tilusc, use_tvm_ffi=False": (lambda: add(8, x, x, y), False),
        "tilusc, addresses": (lambda: add(8, x_address, x_address, y_address), True),
        "a Gemm plan": (lambda: plan(a, a, d=c), True),
        "a Gemm plan that makes its result": (lambda: plan(a, a), True),
        "PyTorch's matmul": (lambda: a @ a, True),
        "tilusc, three tensor maps": (lambda: gemm(256, 256, 256, a, a, c), True),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _round in range(ROUNDS):
        for name, (call, use_tvm_ffi) in ways.items():
            with tilusc.configured(use_tvm_ffi=use_tvm_ffi):
                times[name].append(_microseconds(call))
    for name, each in times.items():
        median = statistics.median(each)
        share = median / statistics.median(times["Triton"])
        print(f"launch from Python | {torch.cuda.get_device_name()} | {name} | {median:.2f} us | {share:.2f} of Triton")
    return bool((y == 2).all())


def _seconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def first_call(_: Options) -> bool:
    """From the source to a queued launch of the fast GEMM, with an empty cache and with a full one."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = f"{folder}/triton"
        from .triton_kernels import persistent_gemm_launcher, touch

        require_gpu()
        size = GEMM_SIZE
        a, c = (torch.randn(size, size, device="cuda", dtype=torch.bfloat16) for _ in range(2))
        x = torch.zeros(8, device="cuda")
        # Each side first builds and imports what it needs for any kernel.
        touch[(1,)](x, x, x, 8)
        tilusc.load(ROOT / "examples/vector_add.tls")(8, x, x, x)

        def ours(cache: int, cache_mb: int) -> float:
            # Other settings make another context, which shares nothing but the disk with those before.
            with tilusc.configured(cache_dir=f"{folder}/{cache}", no_cache=False, cache_mb=cache_mb):
                return _seconds(lambda: tilusc.load(ROOT / "examples/gemm_persistent.tls")(size, size, size, a, a, c))

        cold = statistics.median(ours(i, 100) for i in range(COMPILES))
        hit = statistics.median(ours(0, 101 + i) for i in range(COMPILES))
        is_right = bool(torch.allclose(c.float(), (a @ a.T).float(), rtol=2e-2, atol=1))
        # Another height of band is another kernel, of the same size.
        launchers = map(functools.partial(persistent_gemm_launcher, a, a, c), range(8, 8 + COMPILES))
        triton = statistics.median(map(_seconds, launchers))
    print(
        f"first call from Python | cold {1e3 * cold:.0f} ms | Triton {1e3 * triton:.0f} ms, ratio {triton / cold:.2f}"
        f" | from the cache {1e3 * hit:.2f} ms, {hit / cold:.2%}"
    )
    return is_right
