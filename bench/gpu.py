"""Checks and times a kernel against a peer, in one process and on PyTorch's stream."""

import functools
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch

from tests.support.libtilus import Emit, Gpu, Kernel, Launch, Library, Pointer, Script, Status, TilusError

from .options import describe
from .timing import Launcher, in_turn, require_gpu


@dataclass(frozen=True)
class Workload:
    name: str
    arguments: Mapping[str, int | float | torch.Tensor]
    output: torch.Tensor  # one of the arguments
    expected: torch.Tensor  # in a higher precision
    error_limit: float  # on |output - expected| / |expected|, in the 2-norm
    peer_name: str
    peer: Launcher
    work: float  # over microseconds, this gives a rate in `unit`
    unit: str


class Harness:
    def __init__(self) -> None:
        require_gpu()
        self._library = Library()
        self._device = Gpu(self._library, torch.cuda.current_device())
        self._kernels: dict[str, Kernel | None] = {}  # None for a script that does not compile
        self.arch = self._device.arch
        torch.set_default_device("cuda")
        torch.manual_seed(0)
        torch.backends.cuda.matmul.allow_tf32 = False  # references are in full float32
        print(f"{self._device.name}, {self._device.num_sms} SMs, PyTorch {torch.__version__}", flush=True)

    def compare(self, workload: Workload, scripts: Sequence[Script], pairs: int) -> bool:
        """Prints a row for each script that can run. True if one could, and none gave a wrong result."""
        self._compile(scripts)
        outcomes = []
        for script in scripts:
            label = f"{workload.name} | {describe(script)}"
            if (kernel := self._kernels[describe(script)]) is None:
                continue
            try:
                outcomes.append(self._measure(label, workload, kernel, pairs))
            except TilusError as error:
                if error.status != Status.ARGUMENT:
                    raise
                print(f"{label} | refused: {error}", flush=True)
        return bool(outcomes) and all(outcomes)

    def _compile(self, scripts: Sequence[Script]) -> None:
        new = [script for script in scripts if describe(script) not in self._kernels]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for script, (kernel, report) in zip(new, pool.map(self._build, new), strict=True):
                self._kernels[describe(script)] = kernel
                print(f"{describe(script)} | {report}".rstrip(), flush=True)

    def _build(self, script: Script) -> tuple[Kernel | None, str]:
        try:
            kernel = Kernel(self._library, script)
            kernel.emit(Emit.CUBIN)
        except TilusError as error:
            return None, f"does not compile\n{error}"
        entries = [
            f"{entry.name}: {entry.registers} registers, {entry.spill_bytes} bytes spilled, {entry.shared_bytes} shared"
            + (", wgmma SERIALISED" if entry.wgmma_serialized else "")
            for entry in kernel.entries()
        ]
        return kernel, " | ".join(entries) + "\n" + "".join(kernel.warnings)

    def _measure(self, label: str, workload: Workload, kernel: Kernel, pairs: int) -> bool:
        arguments = {
            name: Pointer(value.data_ptr()) if isinstance(value, torch.Tensor) else value
            for name, value in workload.arguments.items()
        }
        launch = Launch(kernel, self._device, arguments, torch.cuda.current_stream().cuda_stream)
        clean = torch.zeros(launch.clean_bytes, dtype=torch.uint8, device="cuda")
        scratch = torch.empty(launch.scratch_bytes, dtype=torch.uint8, device="cuda")
        launch.set_workspace(clean.data_ptr(), scratch.data_ptr())

        workload.output.fill_(float("nan"))
        launch()
        difference = workload.output.to(workload.expected.dtype) - workload.expected
        error = float(difference.norm() / workload.expected.norm())
        if not error <= workload.error_limit:  # NaN fails too
            print(f"{label} | WRONG: relative error {error:.2e}, over {workload.error_limit:.0e}", flush=True)
            return False

        ours, theirs = in_turn([launch, workload.peer], pairs)
        print(
            f"{label} | {ours:.1f} us, {workload.work / ours:.0f} {workload.unit}"
            f" | {workload.peer_name} {theirs:.1f} us | ratio {theirs / ours:.3f} | error {error:.1e}",
            flush=True,
        )
        return True


@functools.cache
def shared_harness() -> Harness:
    return Harness()
