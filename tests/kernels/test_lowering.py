"""Cases in which the right code depends on a choice that the script cannot see."""

import numpy as np
import pytest

from tests.support import Body, Input, Output

from .data import counting


@pytest.mark.parametrize(("dtype", "total"), [("bfloat16", "float32"), ("float16", "float32"), ("int8", "int32")])
@pytest.mark.parametrize(("group", "m", "n"), [((10, 75), 33, 31), ((0, 112), 8, 32), ((0, 80), 64, 4)])
def test_dot_in_a_group_of_partial_warps(device, rng, dtype, total, group, m, n):
    a, b = rng.integers(-5, 5, (m, 16)), rng.integers(-5, 5, (16, n))
    body = f"""
        with self.thread_group{group}:
            self.write(c, self.dot(self.read(a), self.read(b), acc_dtype=c.dtype))
    """
    device.run(Body(body), a=Input(a, dtype), b=Input(b, dtype), c=Output(a @ b, total))


def test_a_tile_that_many_threads_load_is_updated_in_place_on_every_trip(device):
    body = """
        for i in range(5):
            t = self.read(x)
            self.write(x, t + 1)
            self.write(y[i], self.register_tensor(dtype=int32, shape=[32, 16], init=0) + t)
    """
    x = counting(16)
    seen = np.broadcast_to(x + np.arange(5)[:, None, None], (5, 32, 16))
    device.run(Body(body, warps=8), x=Output(x + 5, "int32", initial=x), y=Output(seen, "int32"))


def test_a_shared_tile_that_is_needed_in_two_layouts_is_updated_in_place(device):
    body = """
        staged = self.shared_tensor(dtype=int32, shape=[32, 32])
        self.store_shared(staged, self.read(x))
        self.sync()
        t = self.load_shared(staged)
        self.store_shared(staged, t + 1)
        self.write(y, t + t.transpose())
    """
    x = counting(32, 32)
    device.run(Body(body), x=x, y=Output(x + x.T))


def test_a_view_of_a_pointer_into_shared_memory_reads_shared_memory(device):
    body = """
        staged = self.shared_tensor(dtype=int32, shape=[64])
        self.store_shared(staged, self.read(x))
        self.sync()
        self.write(y, self.read(self.global_view(staged[3].item_ptr(), dtype=int32, shape=[8])))
    """
    device.run(Body(body), x=counting(64), y=Output(counting(64)[3:11]))


def test_copy_async_carries_no_cache_policy_for_ptxas_to_miscompile(simulator):
    body = """
        staged = self.shared_tensor(dtype=int32, shape=[512])
        self.copy_async(x, staged, offsets=[0], evict="evict_first")
        self.copy_async_wait_all()
        self.sync()
        self.write(y, self.load_shared(staged))
    """
    ptx = simulator.run(Body(body), x=counting(512), y=Output(counting(512))).ptx
    assert "cp.async.cg" in ptx
    assert "cache_hint" not in ptx


def test_a_product_wanted_in_every_thread_is_still_computed_once(device, rng):
    a, b = rng.integers(-5, 5, (33, 64)), rng.integers(-5, 5, (64, 4))
    body = """
        product = self.dot(self.read(a), self.read(b), acc_dtype=int64)
        self.annotate_layout(product, ops.replicated(33, 4, num_workers=128))
        self.write(c, product)
    """
    device.run(Body(body), a=a, b=b, c=Output(a @ b))


def test_an_update_in_place_may_load_and_store_in_different_layouts(device):
    body = """
        for i in range(3):
            t = self.convert_layout(self.read(x), ops.spatial(8, 16))
            self.write(x, self.convert_layout(t + 1, ops.column_spatial(8, 16)))
    """
    x = counting(8, 16)
    device.run(Body(body), x=Output(x + 3, "int32", initial=x))


def test_the_copies_of_an_unrolled_store_do_not_race(device):
    body = """
        t = self.read(x)[:, 1, :]
        for i in self.range(0, 2, 1, unroll="all"):
            self.store_global(y, t + i, offsets=[0, 0], dims=[1, 0])
    """
    x = counting(8, 2, 127)
    device.run(Body(body), x=x, y=Output(x[:, 1].T + 1))


def test_groups_whose_slices_share_a_byte_do_not_race(device, rng):
    body = """
        staged = self.shared_tensor(dtype=uint5b, shape=[4, 33])
        with self.each_thread_group(32):
            self.store_shared(staged[self.group_index], self.read(x[self.group_index]))
            self.sync()
            self.write(y[self.group_index], self.load_shared(staged[self.group_index]))
    """
    x = rng.integers(0, 32, (4, 33))
    device.run(Body(body), x=Input(x, "uint5b"), y=Output(x, "uint5b"))


def test_invariant_arithmetic_leaves_a_loop(device, rng):
    x = rng.integers(0, 99, 128, dtype=np.int32)
    body = """
        total = self.read(x)
        for _ in range(trips):
            total = (total ^ (self.arange(128) * 12345 + trips)) + 1
        self.write(y, total)
    """
    expected = x
    for _ in range(3):
        expected = (expected ^ (np.arange(128, dtype=np.int32) * 12345 + 3)) + 1
    ptx = device.run(Body(body), trips=3, x=x, y=Output(expected)).ptx
    before, _, inside = ptx.partition("$L")
    assert "12345" in before + inside.partition(":")[0]


def test_a_constant_grid_decides_bounds_tests(device, rng):
    x = rng.integers(0, 99, 512, dtype=np.int32)
    body = """
        start = self.blockIdx.x * 128
        self.store_global(y, self.load_global(x, offsets=[start], shape=[128]), offsets=[start])
    """
    assert "setp" not in device.run(Body(body, blocks=4), x=x, y=Output(x)).ptx
    assert "setp" in device.run(Body(body, blocks=5), x=x, y=Output(x)).ptx


@pytest.mark.parametrize("bounds", [(0, 12, 1), (3, 40, 4), (9, -9, -2), (2**31 - 20, 2**31 - 1, 3)])
def test_unrolling_by_a_factor_keeps_every_trip(device, bounds):
    body = f"""
        mixed: int32 = 0
        for i in self.range({bounds[0]}, {bounds[1]}, {bounds[2]}, unroll=3):
            mixed = (mixed ^ i) // 7 + 54321
        self.put(y, 0, mixed)
    """
    mixed = 0
    for i in range(*bounds):
        mixed = (mixed ^ i) // 7 + 54321
    ptx = device.run(Body(body), y=Output(np.array([mixed], np.int32))).ptx
    assert ptx.count("54321") == 3 + len(range(*bounds)) % 3


def test_a_loop_of_many_global_loads_is_not_squeezed_for_occupancy(simulator):
    body = """
        total = self.register_tensor(dtype=float32, shape=[{width}], init=0.0)
        for start in range(0, n, {width}):
            total += self.load_global(x, offsets=[start], shape=[{width}])
        self.write(x[:{width}], total)
    """
    x = np.zeros(16384, np.float32)
    assert ".minnctapersm 1" in simulator.compile(Body(body.format(width=8192)), n=1, x=x).ptx
    assert ".minnctapersm" not in simulator.compile(Body(body.format(width=1024)), n=1, x=x).ptx


@pytest.mark.parametrize("index", [20, 2**30, 2**31 - 1, -(2**31)])
def test_any_constant_index_may_stand_in_a_branch_that_is_not_taken(device, index):
    body = f"""
        ring = self.shared_tensor(dtype=int32, shape=[2, 45])
        ids = self.named_barrier.alloc(2)
        self.store_shared(ring[1], self.read(x))
        if n > 0:
            self.store_shared(ring[{index}], self.read(x))
            self.lock_semaphore(~ring[0, {index}], n)
            self.named_barrier.arrive(ids[{index}], 128)
            self.named_barrier.wait(ids[{index}], 128)
        self.sync()
        self.write(y, self.load_shared(ring[1]))
    """
    x = counting(45)
    run = device.run(Body(body), n=0, x=x, y=Output(x, "int32"))
    assert any(f"index {index} is outside the tensor" in warning for warning in run.warnings)
