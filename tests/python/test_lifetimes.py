"""A process that goes on making kernels and plans does not go on growing."""

import gc
import weakref

import numpy as np
from tilusc import _kernel, load, ops
from tilusc.ops import _engine

from tests.python.support import ROOT


def test_what_nothing_reaches_is_freed(python):
    program = """
        import gc
        import numpy as np, tilusc
        from tilusc import _kernel, ops
        from tilusc.ops import _engine
        from tests.python.kernels import Axpy

        def resident_pages():
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1])

        def use_kernel(serial):
            type("Own", (Axpy,), {"serial": serial})()(8, x, x)

        def use_plan(serial):
            ops.Gemm("float32", activation="leaky_relu", slope=serial + 0.5).run(x.reshape(2, 4), x.reshape(4, 2))

        tilusc.configure(device="sim")
        x = np.zeros(8, np.float32)
        for shared, use, count in [(_kernel._kernels, use_kernel, 40), (_engine._engines, use_plan, 4)]:
            sizes = []
            for shared.recent in (1, 1, 1000):
                for serial in range(count):
                    use(len(sizes) * count + serial)
                sizes.append(resident_pages())
            freeing, keeping = np.diff(sizes)
            assert freeing < keeping / 4, sizes
    """
    python(program, ASAN_OPTIONS="detect_leaks=0:quarantine_size_mb=0")


def test_what_is_held_or_recent_is_shared(simulated, monkeypatch):
    path, x = ROOT / "examples/vector_add.tls", np.ones(8, np.float32)
    recent = weakref.ref(load(path, assume="n != 9"))
    gc.collect()
    assert load(path, assume="n != 9") is recent()

    monkeypatch.setattr(_kernel._kernels, "recent", 0)
    monkeypatch.setattr(_engine._engines, "recent", 0)
    held, plan = load(path, assume="n != 10"), ops.Softmax("float32", arch="sm_80")
    ptx = plan.emit()
    gc.collect()
    assert recent() is None and load(path, assume="n != 10") is held
    assert ops.Softmax("float32", arch="sm_80")._used == plan._used and plan.emit() == ptx
    held(8, x, x, x)
    assert x.tolist() == [2] * 8
