"""Wrong arrival counts, skipped phases, partial syncs, and kernels that never end."""

import numpy as np
import pytest

from tests.support import Body, Output, Status, TilusError

from .marks import expect

pytestmark = pytest.mark.arch("sm_90a")

ROW = np.arange(96, dtype=np.int32)


def test_one_arrival_too_few(simulator):
    body = """
        done = self.mbarrier.alloc([1, 64])  # broken: done = self.mbarrier.alloc([1, 65])
        with self.thread_group(thread_begin=0, num_threads=64):
            self.mbarrier.arrive(done[1])
        self.mbarrier.wait(done[1], phase=0)  # note: which lacks 1 of its 65 arrivals
    """
    expect(simulator, Body(body))


def test_every_thread_arrives_where_one_should(simulator):
    body = """
        done = self.mbarrier.alloc(128)  # broken: done = self.mbarrier.alloc(1)
        self.mbarrier.arrive(done)  # error: too many arrivals
        self.sync()
    """
    expect(simulator, Body(body))


def test_one_arrival_too_many_lets_a_reader_in_early(simulator):
    body = """
        s = self.shared_tensor(dtype=int32, shape=[96])
        done = self.mbarrier.alloc(3)  # broken: done = self.mbarrier.alloc(2)
        for warp in self.static_range(3):
            with self.single_warp(warp):
                self.store_shared(s[32 * warp : 32 * warp + 32], self.read(x[32 * warp : 32 * warp + 32]))
                self.sync()
                with self.single_thread():
                    self.mbarrier.arrive(done)  # error: too many arrivals
        with self.single_warp(3):
            self.mbarrier.wait(done, phase=0)
            self.write(y, self.load_shared(s))  # error: race
    """
    expect(simulator, Body(body), seeds=[0], x=ROW, y=Output(ROW))


def test_signaller_can_overtake_the_waiter(simulator):
    body = """
        ticks = self.mbarrier.alloc([1, 1])
        for i in range(2):
            with self.single_thread(0):
                self.mbarrier.arrive(ticks[0])  # note: one of its arrivals must be ordered after the wait
                self.mbarrier.wait(ticks[1], phase=i)
            with self.single_thread(32):
                self.mbarrier.wait(ticks[0], phase=i)
                self.mbarrier.arrive(ticks[1])
            with self.single_thread(64):
                self.mbarrier.wait(ticks[0], phase=i)  # error: skipped phase
            self.sync()  # needed
    """
    expect(simulator, Body(body), seeds=[0])


def test_peer_barrier_may_not_exist_yet(simulator):
    body = """
        self.attrs.cluster_blocks = 2
        done = self.mbarrier.alloc(1)
        self.cluster.sync()  # needed
        with self.single_thread():
            self.mbarrier.arrive(done, target_rank=self.cluster.blockRank ^ 1)  # error: initialised
        self.mbarrier.wait(done, phase=0)
    """
    expect(simulator, Body(body, blocks=2))


def test_group_of_48_synchronises_exactly_itself(simulator):
    body = """
        s = self.shared_tensor(dtype=int32, shape=[96])
        with self.thread_group(thread_begin=0, num_threads=48):
            self.store_shared(s, self.read(x))  # fault: writes
            self.sync()  # needed
            self.put(y, 0, s[95].item() + s[47].item())  # fault: reads
    """
    expect(simulator, Body(body, warps=2), x=ROW, y=Output([142], "int32"))


def test_named_barrier_lacks_threads(simulator):
    body = """
        ids = self.named_barrier.alloc(1)
        with self.single_warp(0):
            self.named_barrier.arrive(ids[0], 64)  # needed
        with self.single_warp(1):
            self.named_barrier.wait(ids[0], 64)  # note: which has 32 of its 64 threads
    """
    expect(simulator, Body(body))


@pytest.mark.parametrize("instruction", ["arrive", "wait"])
def test_named_barrier_does_not_exist(simulator, instruction):
    body = f"""
        ids = self.named_barrier.alloc(1)
        at = 0  # broken: at = 20
        self.named_barrier.{instruction}(ids[at], 128)  # error: there is no barrier 21
    """
    expect(simulator, Body(body))


def test_only_part_of_the_block_reaches_a_sync(simulator):
    body = """
        first: int32 = 0
        with self.single_warp(0):
            first = 1
        if first == 1:
            self.sync()  # fault: waits here
            self.put(y, 0, 1)
        else:
            self.sync()  # fault: waits here
    """
    expect(simulator, Body(body), y=Output([1], "int32"))


def test_semaphore_is_never_released(simulator):
    body = """
        turn = self.global_tensor(int32, [1], requires_clean=True)[0].item_ptr()
        self.lock_semaphore(turn, self.blockIdx.x)  # note: to become 1; it is 0
        self.release_semaphore(turn, 1 - self.blockIdx.x)  # needed
    """
    expect(simulator, Body(body, blocks=2))


def test_register_budget_that_cannot_be_met_never_hangs(simulator):
    body = """
        with self.warp_group(warp_begin=0, num_warps=4):
            self.setmaxnreg(40)
        with self.warp_group(warp_begin=4, num_warps=8):
            self.setmaxnreg(256)
    """
    with pytest.raises(TilusError, match="registers") as caught:
        simulator.run(Body(body, warps=12))
    assert caught.value.status in (Status.SCRIPT, Status.FAULT)
