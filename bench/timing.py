"""Times launches against each other on PyTorch's stream."""

import statistics
import sys
from collections.abc import Callable, Sequence

import torch

FLUSH_BYTES = 256 << 20  # several times any L2 cache
WARM_UP_SHARE = 0.2  # of the rounds, left out of the medians

Launcher = Callable[[], object]


def require_gpu() -> None:
    if not torch.cuda.is_available():
        sys.exit("bench: PyTorch finds no GPU to time on; with --dry, an operator's group runs on the simulator")


def in_turn(sides: Sequence[Launcher], rounds: int) -> list[float]:
    """The median microseconds of each side. They take turns, so that all meet the same clock and power state."""
    flush = torch.empty(FLUSH_BYTES, dtype=torch.int8, device="cuda")
    spans: list[list[tuple[torch.cuda.Event, torch.cuda.Event]]] = [[] for _ in sides]
    order = list(zip(sides, spans, strict=True))
    for _ in range(rounds):
        for launch, timed in order:
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            flush.zero_()  # this also keeps the GPU busy while the host prepares the launch
            start.record()
            launch()
            end.record()
            timed.append((start, end))
        order.reverse()
    torch.cuda.synchronize()
    cold = int(rounds * WARM_UP_SHARE)
    return [1e3 * statistics.median(float(start.elapsed_time(end)) for start, end in timed[cold:]) for timed in spans]
