"""A callable kernel. Its base class handles a repeated call by itself, and this the first and the unusual ones."""

import ctypes
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tilusc import _devices, _library, _native, _options, _program, _staging, dtypes
from tilusc._arguments import Arguments, Refusal, plain_constant
from tilusc._arrays import DLPACK_TYPES, accepted_dtypes, export_with_stream
from tilusc._devices import SIMULATOR, Device, Place
from tilusc._export import Exporter, Unavailable
from tilusc._lifetimes import Shared
from tilusc._program import Program, Target, Trial
from tilusc._source import Expressions, Parameter, Source
from tilusc._untraced import untraced
from tilusc.errors import ArgumentError, CompileError, Error, KernelWarning

_Table = ctypes.c_void_p * (SIMULATOR + 1)


def _role(parameter: Parameter) -> str:
    return "c" if parameter.dtype is None else "p" if parameter.indirection else "s"


def _accepted_types(parameter: Parameter) -> tuple[tuple[int, int, int], ...]:
    names = accepted_dtypes(parameter.dtype or "", parameter.indirection) if parameter.indirection else ()
    return tuple(DLPACK_TYPES[name] for name in names if name in DLPACK_TYPES)


def _warn(message: str) -> None:
    """Points at the call of the kernel."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("tilusc._", "torch._dynamo")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, KernelWarning, stacklevel=level)


class Kernel(_native.Dispatcher):
    """A script whose `__init__` has its arguments. Call it with those of `__call__`, by position or by name.

    It comes from `load`, or from constructing a subclass of `Script`.
    """

    name: str
    parameters: tuple[Parameter, ...]
    num_schedules: int
    trials: list[Trial]  # of the last tuning

    def __init__(self, source: Source) -> None:
        signature = source.inspect()
        self.name, self.num_schedules = signature.name, signature.num_schedules
        bound = dict(source.constants) if source.binds_call else {}
        self.parameters = tuple(each for each in signature.parameters if each.dtype or each.name not in bound)
        self.trials = []
        self._source = source
        self._lock = threading.RLock()
        self._programs: dict[object, Program] = {}
        self._imports: dict[str, object] = {}
        self._tables: dict[object, int] = {}
        self._published: dict[tuple[object, int], Program] = {}
        # Another thread may be launching through one that has been replaced, so all are kept, and equal ones shared.
        self._native_tables: dict[object, Any] = {}
        self._targets: dict[bytes, Target] = {}
        positions = {each.name: index for index, each in enumerate(self.parameters)}
        roles = "".join(map(_role, self.parameters))
        super().__init__(positions, roles, tuple(map(_accepted_types, self.parameters)), self._tables)
        with _listing:
            _living.add(self)

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return kernel_of, (self._source,)

    def emit(self, output: str = "ptx", /, *, arch: str | None = None, **constants: object) -> bytes:
        """Gives "ptx", "cubin", "manifest", "tile-ir" or "thread-ir" for these constants of `__call__`, with no GPU."""
        for name in constants.keys() - {each.name for each in self.parameters if each.dtype is None}:
            raise TypeError(f"{self!r} has no constant parameter '{name}'")
        values = self._plain_constants([constants.get(each.name, ...) for each in self.parameters])
        arch = arch or _options.current().arch
        return _program.compile_output(self._source, self._spell_constants(values), arch, output)

    def register_op(self, name: str, *, mutates: Iterable[str]) -> Any:
        """Makes it the PyTorch operator `name`, such as "mylib::scale". `mutates` names the pointers that it writes."""
        from tilusc._torch import register_op

        return register_op(self, name, set([mutates] if isinstance(mutates, str) else mutates))

    def _is_current(self) -> bool:
        return not self._imports or all(_program.stamp(path) == then for path, then in list(self._imports.items()))

    def _forget_targets(self) -> None:
        with self._lock:
            self._tables.clear()
            self._published.clear()

    def _plain_constants(self, values: Sequence[object]) -> list[object]:
        try:
            return [
                plain_constant(index, value) if each.dtype is None else value
                for index, (each, value) in enumerate(zip(self.parameters, values, strict=True))
            ]
        except Refusal as refusal:
            raise ArgumentError(self._explain(refusal)) from None

    def _spell_constants(self, values: Sequence[object]) -> Expressions:
        bound, spelled = dict(self._source.constants), list[tuple[str, str]]()
        for each, value in zip(self.parameters, values, strict=True):
            if each.dtype is None and value is not ...:
                spelled += spell_arguments(Exporter(), {each.name: value})
                if bound.get(each.name, spelled[-1][1]) != spelled[-1][1]:
                    raise ArgumentError(f"argument '{each.name}' is {value!r}, but __init__ got {bound[each.name]}")
            elif each.dtype is None and not each.has_default:
                raise ArgumentError(f"argument '{each.name}' of {self.name} is missing, and has no default")
        return tuple(spelled)

    def _explain(self, refusal: Refusal) -> str:
        return f"argument '{self.parameters[refusal.index].name}' {refusal.problem}"

    def _publish(self, key: object, program: Program) -> int:
        """Lets the native code find the program. Returns the address of its table."""
        device, options = program.device, _options.current()
        if key not in self._tables:
            table = self._native_tables.setdefault((key, options, _options.context()), _Table())
            self._tables[key] = ctypes.addressof(table)
        tunes = options.tune and options.allow_compiling and program.can_tune and self.num_schedules > 1
        target = Target(program.kernel, device.handle, device.workspaces, tunes, options.check_buffers)
        target = self._targets.setdefault(bytes(target), target)
        if device.is_gpu:
            self._connect(*_devices.tvm_entry())
        _Table.from_address(self._tables[key])[device.slot] = ctypes.addressof(target)
        self._published[key, device.slot] = program
        return self._tables[key]

    def _find_program(self, key: object, values: Sequence[object], device: Device) -> tuple[Program, int]:
        with self._lock:
            if program := self._published.get((key, device.slot)):
                return program, self._tables[key]
            identity = key, device, device.arch, _options.context(), _options.current().fast_math
            if identity not in self._programs:
                self._programs[identity] = program = Program(self._source, self._spell_constants(values), device)
                self._imports |= {path: _program.stamp(path) for path in program.imports()}
            return self._programs[identity], self._publish(key, self._programs[identity])

    _export = staticmethod(export_with_stream)

    def _find_place(self) -> Place:
        return _devices.default_place()

    def _raise(self, error: int) -> NoReturn:
        raise _library.take_error(error)

    @untraced
    def _call_slowly(self, values: tuple[object, ...]) -> None:
        arguments = Arguments(self.parameters, self._plain_constants(values))
        key = self._key(tuple(arguments.values))
        try:
            arguments.convert()
            place = arguments.find_place()
            arguments.check_place(place[0])
            self._run(key, arguments, place)
        except Refusal as refusal:
            raise self._blame(key, arguments.values, refusal) from refusal.__cause__
        except Error as error:
            raise error.with_traceback(None) from None  # its text has the place that matters
        finally:
            _options.issue_warnings()

    def _blame(self, key: object, values: Sequence[object], refusal: Refusal) -> Exception:
        """Points at the parameter in the script, which takes a compiled program. Any will do."""
        program = next(iter(self._programs.values()), None)
        try:
            program = program or self._find_program(key, values, _devices.get_device(SIMULATOR))[0]
        except (CompileError, ArgumentError):
            return ArgumentError(self._explain(refusal))
        index = sum(each.dtype is not None for each in self.parameters[: refusal.index])
        return program.blame(index, self._explain(refusal))

    def _run(self, key: object, arguments: Arguments, place: Place) -> None:
        device, stream = _devices.get_device(place[0]), place[1]
        program, table = self._find_program(key, arguments.values, device)
        try:
            with _staging.gathered(self.name, device, stream, arguments.views) as addresses:
                self._launch_or_tune(key, program, table, arguments, arguments.at(addresses), place)
        except _staging.ReadOnly as error:
            raise Refusal(error.args[0], "is read-only, but the kernel writes to it") from None

    def _launch_or_tune(
        self, key: object, program: Program, table: int, arguments: Arguments, values: tuple[object, ...], place: Place
    ) -> None:
        if self._launch(table, values, place, False):
            return
        if not program.device.is_capturing(place[1]):
            with self._lock:
                # Another thread may have tuned these sizes meanwhile.
                if self._launch(table, values, place, False):
                    return
                if self._tune(program, arguments, values, place[1]):
                    table = self._publish(key, program)
        self._launch(table, values, place, True)

    def _give_up_tuning(self, program: Program, reason: str) -> bool:
        program.can_tune = False
        _warn(f"{self.name} is not tuned, since trials run on copies and {reason}")
        return True

    def _tune(self, program: Program, arguments: Arguments, values: tuple[object, ...], stream: int) -> bool:
        """Returns whether the program has changed."""
        sizes = tuple(value for each, value in zip(self.parameters, values, strict=True) if _role(each) == "s")
        alignments = tuple(view.address % 16 for view in arguments.views.values())
        if (sizes, alignments) in program.tuned_calls:
            return False
        indices = [index for index, each in enumerate(self.parameters) if each.dtype is not None]
        packed, buffers = self._pack(values), list[tuple[int, str | None]]()
        footprints, writes_elsewhere = program.footprints(packed, len(indices))
        if writes_elsewhere:
            return self._give_up_tuning(program, "it writes to memory that is not one of its arguments")
        for index, footprint in zip(indices, footprints, strict=True):
            view, parameter = arguments.views.get(index), self.parameters[index]
            if index in arguments.addresses and not footprint.is_complete:
                return self._give_up_tuning(program, f"the size of the memory at '{parameter.name}' is not known")
            is_typed = view is not None and parameter.dtype == "void" and view.dtype in dtypes.BY_NAME
            buffers.append((view.bytes if view else footprint.bytes, view.dtype if view and is_typed else None))
        self.trials = program.tune(self.name, packed, buffers, stream)
        program.tuned_calls.add((sizes, alignments))
        for trial in self.trials:
            if trial.problem and trial.seconds:
                _warn(f"{trial.schedule} was dropped: {trial.problem}")
        return True


_kernels = Shared[Kernel](recent=256)
_living = weakref.WeakSet[Kernel]()  # also those whose files have changed
_listing = threading.RLock()


def _forget_all_targets() -> None:
    with _listing:
        kernels = list(_living)
    for kernel in kernels:
        kernel._forget_targets()


_options.on_change(_forget_all_targets)


def kernel_of(source: Source) -> Kernel:
    """Equal sources share a kernel, and so all that it has compiled and tuned."""
    kernel = _kernels.get(source)
    if kernel and not kernel._is_current():
        _kernels.forget(source)
    return _kernels.get(source) or _kernels.share(source, Kernel(source))


def spell_arguments(exporter: Exporter, arguments: dict[str, object]) -> Expressions:
    spelled = []
    for name, value in arguments.items():
        try:
            spelled.append((name, exporter.spell(value)))
        except Unavailable as problem:
            raise ArgumentError(f"argument '{name}' cannot be given to a script: it is or holds {problem}") from None
    return tuple(spelled)


def absolute_folders(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    return tuple(os.path.abspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given))


def load(
    path: str | os.PathLike[str],
    /,
    kernel: str | None = None,
    *,
    import_paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    assume: Iterable[str] = (),
    **constants: object,
) -> Kernel:
    """Loads a script from a file, which Python does not run. `kernel` names the class if there are several.

    `constants` are arguments of `__init__`, tuned ones included, and constant arguments of `__call__`, which a
    call then leaves out.
    """
    exporter = Exporter()
    spelled = spell_arguments(exporter, constants)
    folders = absolute_folders(import_paths)
    assumptions = tuple([assume] if isinstance(assume, str) else assume)
    text = Path(path).read_bytes()
    modules = exporter.modules()
    return kernel_of(
        Source(os.path.abspath(path), text, kernel, spelled, modules, folders, assumptions, binds_call=True)
    )
