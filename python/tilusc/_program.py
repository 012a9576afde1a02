"""A script compiled for one set of constants and one device, and its tuning."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import Structure, byref, c_bool, c_char_p, c_size_t, c_void_p, string_at
from dataclasses import dataclass
from typing import Any

from tilusc import _library, _options
from tilusc._devices import Device
from tilusc._library import Footprint, OnProgress, OnTrial, Plan, ShouldStop, TuneOptions, array, decode
from tilusc._lifetimes import retire_with
from tilusc._native import did_you_mean
from tilusc._source import Expressions, Source
from tilusc.errors import Error

ON_DEMAND, FOR_CUBIN, FAST_MATH = 1, 2, 4
OUTPUTS = ("cubin", "ptx", "manifest", "tile-ir", "thread-ir")


class Target(Structure):
    """The structure of python/native/call.h."""

    _fields_ = [
        *((name, c_void_p) for name in ("kernel", "device", "workspaces")),
        *((name, c_bool) for name in ("tunes", "checks_buffers")),
    ]


@dataclass(frozen=True)
class Trial:
    """What became of one schedule in tuning."""

    schedule: str
    seconds: float | None  # None if it did not run
    problem: Error | None  # why it could not win


def compile_kernel(source: Source, constants: Expressions, arch: str, flags: int, tuned_for: str | None = None) -> int:
    arguments = source.to_c(
        target=_library.encode(arch),
        flags=flags | FAST_MATH * _options.current().fast_math,
        call_bindings=_library.bindings(constants),
        num_call_bindings=len(constants),
        tuned_for=tuned_for and tuned_for.encode(),
    )
    return _library.create("kernel_compile", _options.context(), *arguments)


def read_output(kernel: int, which: str) -> bytes:
    if which not in OUTPUTS:
        raise ValueError(f"the output must be one of {OUTPUTS}, but is {which!r}{did_you_mean(which, OUTPUTS)}")
    start, size = c_void_p(), c_size_t()
    _library.call("kernel_output", kernel, OUTPUTS.index(which), byref(start), byref(size))
    return string_at(start, size.value)


def compile_output(source: Source, constants: Expressions, arch: str, which: str) -> bytes:
    kernel = compile_kernel(source, constants, arch, FOR_CUBIN * (which == "cubin"))
    try:
        return read_output(kernel, which)
    finally:
        _library.query("kernel_free", None, kernel)
        _options.issue_warnings()


def stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@contextmanager
def _deferred_interrupt() -> Iterator[list[object]]:
    """An exception in a callback is lost, so Ctrl-C only fills this list, and is raised at the end."""
    caught: list[object] = []
    is_main = threading.current_thread() is threading.main_thread()
    defers = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if defers:
        signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
    try:
        yield caught
    finally:
        if defers:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if caught:
            raise KeyboardInterrupt from None


@contextmanager
def tuning(
    name: str, buffers: Sequence[tuple[int, str | None]], stream: int
) -> Iterator[tuple[TuneOptions, list[Trial]]]:
    """`buffers` has the bytes behind each argument, and the dtype of a tensor's."""
    trials: list[Trial] = []

    def note_trial(_: object, raw: Any) -> None:
        trial = raw.contents
        problem = _library.read_error(trial.problem) if trial.problem else None
        trials.append(Trial(decode(trial.schedule), trial.seconds or None, problem))

    def show_progress(_: object, done: int, total: int) -> None:
        line = f"tuning {name}: {100 * done // total}%" if done < total else ""
        print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)

    with _deferred_interrupt() as interrupts:
        options = TuneOptions(
            buffer_bytes=array(c_size_t, (size for size, _ in buffers)),
            buffer_dtypes=array(c_char_p, (dtype and dtype.encode() for _, dtype in buffers)),
            stream=stream,
            on_trial=OnTrial(note_trial),
            on_progress=OnProgress(show_progress) if sys.stderr and sys.stderr.isatty() else OnProgress(),
            should_stop=ShouldStop(lambda _: len(interrupts)),
        )
        yield options, trials


class Program:
    """A kernel that tuning has replaced lasts as long as the others, since another thread may be launching it."""

    def __init__(self, source: Source, constants: Expressions, device: Device) -> None:
        self.device = device
        flags, tuned_for = (ON_DEMAND | FOR_CUBIN, device.name) if device.is_gpu else (ON_DEMAND, None)
        self.kernel = retire_with(self, "kernel", compile_kernel(source, constants, device.arch, flags, tuned_for))
        self.can_tune = device.is_gpu
        self.tuned_calls: set[object] = set()

    def imports(self) -> Iterator[str]:
        index = 0
        while path := _library.query("kernel_import", c_char_p, self.kernel, index):
            yield os.fsdecode(path)
            index += 1

    def blame(self, index: int, message: str) -> Error:
        """An error that points at launch parameter number `index`."""
        try:
            _library.call("kernel_blame", self.kernel, index, message)
        except Error as error:
            return error.with_traceback(None)
        raise AssertionError("tilus_kernel_blame always makes an error")

    def footprints(self, arguments: bytes, count: int) -> tuple[Sequence[Footprint], bool]:
        """Also tells whether the launch writes to memory that none of them covers."""
        plan = Plan(footprints=(footprints := (Footprint * count)()))
        _library.call("kernel_prepare", self.kernel, self.device.handle, arguments, count, None, plan)
        return list(footprints), bool(plan.writes_elsewhere)

    def tune(self, name: str, arguments: bytes, buffers: Sequence[tuple[int, str | None]], stream: int) -> list[Trial]:
        with tuning(name, buffers, stream) as (options, trials):
            tuned = _library.create("kernel_tune", self.kernel, self.device.handle, arguments, len(buffers), options)
            self.kernel = retire_with(self, "kernel", tuned)
        return trials
