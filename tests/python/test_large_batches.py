"""A grid has only 65535 blocks along y and z, and that must not limit any operator's batch."""

import numpy as np
import pytest
import tilusc
from tilusc import ops

from tests.support.mock_driver import mock_driver_folder

BATCH = 70000


def moe(x):
    ends = np.arange(1, len(x) + 1, dtype=np.int32)
    return ops.MoeGemm("float16").run(np.ascontiguousarray(x[:, 0]), x, ends)


def attention_backward(x):
    plan, heads = ops.Attention("float16", head_size=16), x[:, :, None]
    return plan.backward.run(heads, heads, heads, *plan.run(heads, heads, heads, return_lse=True), heads)[2]


def weight_only(x):
    with tilusc.configured(device="sim"):  # the stand-in for the driver would pack nothing
        storage = ops.PackWeights("float16").run(np.ones((16, 16), np.int8), np.ones((16, 1), np.float16))
    return ops.WeightOnlyGemm("float16").run(x[:, 0], ops.PackedWeights(storage))


def rotary(x):
    table = np.full((1, 8), 0.5, np.float32)
    return ops.Rotary("float16", 16).run(x, table, table, np.zeros(len(x), np.int32))


# Each takes a batch of 16x16 matrices.
CALLS = {
    "gemm": lambda x: ops.Gemm("float16").run(x, x),
    "moe": moe,
    "conv": lambda x: ops.Conv2d("float16").run(x[:, None], x[0, :, None, None]),
    "attention": lambda x: ops.Attention("float16", head_size=16).run(*[x[:, :, None]] * 3),
    "attention_backward": attention_backward,
    "decode": lambda x: ops.DecodeAttention("float16", head_size=16).run(x[:, :1], x[:, :, None], x[:, :, None]),
    "weight_only": weight_only,
    "softmax": lambda x: ops.Softmax("float16").run(x),
    "swiglu": lambda x: ops.SwiGlu("float16").run(x, x),
    "rotary": rotary,
}


def test_every_launch_passes_the_drivers_limits(python):
    mock = mock_driver_folder()
    program = """
        import numpy as np
        from tests.python.test_large_batches import BATCH, CALLS
        for call in CALLS.values():
            print(len(call(np.zeros((BATCH, 16, 16), np.float16))))
    """
    assert python(program, LD_LIBRARY_PATH=mock, TILUS_PTXAS="driver").split() == [str(BATCH)] * len(CALLS)


@pytest.mark.parametrize("name", CALLS)
def test_every_item_gets_what_it_would_alone(on_device, rng, name):
    if not on_device.is_gpu:
        pytest.skip("the simulator would take minutes")
    x = rng.uniform(0, 1, (1, 16, 16)).astype(np.float16)
    alone, together = CALLS[name](x), CALLS[name](x.repeat(BATCH, axis=0))
    np.testing.assert_allclose(together, alone.repeat(BATCH, axis=0), rtol=2**-9, equal_nan=False)
