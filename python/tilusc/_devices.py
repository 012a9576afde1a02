"""The GPUs and the simulator. Each is opened on first use, so importing and compiling never start CUDA."""

import ctypes
import functools
import logging
import os
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from ctypes import POINTER, byref, c_char_p, c_int32
from typing import Any

from tilusc import _library, _native, _options
from tilusc._library import DeviceInfo, OnPrint, SimulatorOptions, decode
from tilusc.errors import DeviceError

SIMULATOR = _native.SIMULATOR_SLOT
Place = tuple[int, int]  # the index of a GPU or SIMULATOR, and a stream

_CHECK_ALL = 1
_opening = threading.Lock()
_on_print = OnPrint(lambda _, text, length: print(decode(ctypes.string_at(text, length)), end=""))


class Device:
    def __init__(self, slot: int, handle: int) -> None:
        self.slot, self.handle = slot, handle
        self.is_gpu = slot != SIMULATOR
        info = _library.query("device_get_info", POINTER(DeviceInfo), handle).contents
        self.name, self.num_sms = decode(info.name), int(info.num_sms)
        self.workspaces = _library.create("workspaces_create", handle, None)
        self.lock: AbstractContextManager[Any] = nullcontext() if self.is_gpu else threading.RLock()
        self.process = os.getpid()
        self._arch = _library.query("device_target", c_char_p, handle)
        if not self._arch:
            raise DeviceError(f"{self.name} has compute capability {info.capability / 10}, which is not supported")

    @property
    def arch(self) -> str:
        return decode(self._arch) if self.is_gpu else _options.current().arch

    def synchronize(self, stream: int) -> None:
        _library.call("device_synchronize", self.handle, stream)

    def is_capturing(self, stream: int) -> bool:
        answer = c_int32()
        _library.call("device_is_capturing", self.handle, stream, byref(answer))
        return bool(answer.value)


@functools.cache
def _open(slot: int, checks_all: bool = False, step_limit: int = 0) -> Device:
    if slot != SIMULATOR:
        return Device(slot, _library.create("device_open_cuda", slot))
    options = SimulatorOptions(flags=_CHECK_ALL * checks_all, on_print=_on_print, step_limit=step_limit)
    return Device(slot, _library.create("device_open_simulator", options))


def get_device(slot: int) -> Device:
    options = _options.current()
    with _opening:
        device = _open(slot, options.check_simulation, options.step_limit) if slot == SIMULATOR else _open(slot)
    if device.is_gpu and device.process != os.getpid():
        raise DeviceError("CUDA cannot be used in a process that was forked after it started; use the 'spawn' method")
    return device


def _framework_place() -> Place | None:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized():
        index = torch.cuda.current_device()
        return index, torch._C._cuda_getCurrentRawStream(index)
    if cupy and _has_gpu():
        return cupy.cuda.runtime.getDevice(), cupy.cuda.get_current_stream().ptr
    return None


@functools.cache
def _has_gpu() -> bool:
    """Asks the driver alone, since opening a GPU takes memory on it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = c_int32()
    return bool(driver.cuInit(0) == 0 and driver.cuDeviceGetCount(byref(count)) == 0 and count.value > 0)


def default_place() -> Place:
    """Where a call runs if no argument is a tensor on a GPU."""
    wanted = _options.current().device
    if wanted == "sim":
        return SIMULATOR, 0
    return _framework_place() or (0 if wanted == "cuda" or _has_gpu() else SIMULATOR, 0)


@functools.cache
def _load_tvm_ffi() -> tuple[object, int]:
    try:
        import tvm_ffi
    except ImportError:
        logging.getLogger("tilusc").info("apache-tvm-ffi is not installed, so launches use plain DLPack")
        return None, 0
    get_stream = ctypes.cast(tvm_ffi.LIB.TVMFFIEnvGetStream, ctypes.c_void_p).value or 0
    function = tvm_ffi.Function.__from_extern_c__(_native.TVM_ENTRY)
    function.release_gil = True
    return function, get_stream


def tvm_entry() -> tuple[object, int]:
    """The arguments of Dispatcher._connect. Importing TVM-FFI imports PyTorch, so only a launch on a GPU does it."""
    return _load_tvm_ffi() if _options.current().use_tvm_ffi else (None, 0)
