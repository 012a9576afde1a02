"""Launches a compiled operator on a case's tensors: on the GPU to time it, or on the simulator to try the case out."""

import ctypes

import torch

from tests.support.libtilus import Device, Gpu, Kernel, Launch, Library, Pointer, Simulator

from .cases import Case
from .timing import Launcher, require_gpu


class OnGpu:
    def __init__(self, library: Library) -> None:
        require_gpu()
        torch.set_default_device("cuda")
        self.device: Device = Gpu(library, torch.cuda.current_device())

    def bind(self, kernel: Kernel, case: Case) -> Launcher:
        launch = Launch(kernel, self.device, case.addressed_arguments(), torch.cuda.current_stream().cuda_stream)
        clean = torch.zeros(launch.clean_bytes, dtype=torch.uint8)
        scratch = torch.empty(launch.scratch_bytes, dtype=torch.uint8)
        launch.set_workspace(clean.data_ptr(), scratch.data_ptr())
        return lambda workspace=(clean, scratch): launch()  # type: ignore[misc]


class OnSimulator:
    def __init__(self, library: Library) -> None:
        self.device: Device = Simulator(library)

    def bind(self, kernel: Kernel, case: Case) -> Launcher:
        return lambda: self._run(kernel, case)

    def _copy(self, data: bytes) -> int:
        address = self.device.allocate(len(data))
        self.device.upload(address, data)
        return address

    def _run(self, kernel: Kernel, case: Case) -> None:
        tensors = {name: value for name, value in case.arguments.items() if isinstance(value, torch.Tensor)}
        sizes = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage().nbytes() for tensor in tensors.values()}
        copies = {start: self._copy(ctypes.string_at(start, size)) for start, size in sizes.items()}
        arguments = case.addressed_arguments()
        for name, tensor in tensors.items():
            start = tensor.untyped_storage().data_ptr()
            arguments[name] = Pointer(copies[start] + tensor.data_ptr() - start)
        launch = Launch(kernel, self.device, arguments)
        workspace = [self._copy(bytes(size)) for size in (launch.clean_bytes, launch.scratch_bytes)]
        launch.set_workspace(*workspace)
        launch()
        for start, size in sizes.items():
            ctypes.memmove(start, self.device.download(copies[start], size), size)
        for address in (*copies.values(), *workspace):
            self.device.free(address)
