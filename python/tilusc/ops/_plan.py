"""What all plans can do. A subclass adds its configuration, and `arguments`, which turns tensors into a `Call`."""

import copy
import inspect
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from tilusc import _devices, _library, _native, _options, _program, _staging, dtypes
from tilusc._arguments import Arguments, Refusal
from tilusc._arrays import View
from tilusc._devices import Device, Place
from tilusc._export import Exporter
from tilusc._kernel import absolute_folders, spell_arguments
from tilusc._program import Trial
from tilusc._source import Parameter
from tilusc.errors import ArgumentError, DeviceError, Error
from tilusc.ops._call import ALIGNED_ADDRESS, Call
from tilusc.ops._engine import Engine, Recipe, Schedule, engine_of
from tilusc.ops._printing import with_modules_inlined
from tilusc.ops._repeats import Repeat, can_repeat, describe
from tilusc.ops._results import allocating_on
from tilusc.ops._shapes import Shape, cut_into_boxes, fixed

AnyPlan = TypeVar("AnyPlan", bound="Plan")
_MAX_REPEATS = 1024
# The keywords that every plan takes. docs/operators.md describes them.
_OPTIONS = {"schedule", "where", "schedules_of", "arch", "num_sms", "max_trials", "source", "import_paths"}


@dataclass(frozen=True)
class Support:
    """True if the plan can run the arguments, and otherwise false with the reason."""

    reason: str | None = None

    def __bool__(self) -> bool:
        return self.reason is None


class Code(str):
    """An expression of the language as a plan's setting, such as the name of a function in `source`."""

    __slots__ = ()


def _stream_handle(stream: Any) -> int:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise ArgumentError(f"argument 'stream' must be a stream of PyTorch or CuPy, or a handle, but is {stream!r}")
    return handle


@contextmanager
def _issuing_warnings() -> Iterator[None]:
    try:
        yield
    finally:
        _options.issue_warnings()


def _find_place(call: Call) -> Place:
    operands = [each for each in call.operands.values() if not isinstance(each.tensor, Shape)]
    parameters = tuple(Parameter(each.name, "void", 1, False) for each in operands)
    arguments = Arguments(parameters, [], {index: each.view for index, each in enumerate(operands)})
    try:
        place = arguments.find_place()
        arguments.check_place(place[0])
    except Refusal as refusal:
        operands[refusal.index].refuse(refusal.problem)
    return place


def _without_data(call: Call) -> dict[str, int | float]:
    """Memory of the host will be copied to an aligned place."""
    views = {name: each.view for name, each in call.operands.items()}
    return call.scalars | {name: ALIGNED_ADDRESS if view.gpu is None else view.address for name, view in views.items()}


def _describe_buffer(view: View | None) -> tuple[int, str | None]:
    return (view.bytes, view.dtype if view.dtype in dtypes.BY_NAME else None) if view else (0, None)


class Plan:
    """An operator in one configuration. All methods that take a call's arguments take those of `arguments`."""

    _operator: ClassVar[str]  # such as "tilus.std.gemm.Gemm"
    _options_age = 0

    @_issuing_warnings()
    def __init__(self, configuration: Mapping[str, object], options: Mapping[str, Any]) -> None:
        """A setting that is None keeps the script's default."""
        for unknown in options.keys() - _OPTIONS:
            suggestion = _native.did_you_mean(unknown, [*inspect.signature(type(self)).parameters, *sorted(_OPTIONS)])
            raise TypeError(f"{type(self).__name__} has no setting '{unknown}'{suggestion}")
        self._configuration = {name: value for name, value in configuration.items() if value is not None}
        self._options = dict(options)
        self._recipe = self._write_recipe()
        self._engines: dict[int, tuple[int, Engine]] = {}  # by slot, with the age of the options that chose it
        self._used: set[Engine] = set()  # which must last as long as the plan
        self._repeats: dict[object, Repeat] = {}
        self._pending: set[tuple[Device, int]] = set()
        self.trials: list[Trial] = []  # of the last tuning
        self.dtypes = self._checked_engine().pointer_dtypes  # by the name of the pointer

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in (self._configuration | self._options).items())
        return f"{type(self).__name__}({settings})"

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_engines": {}, "_used": set(), "_repeats": {}, "_pending": set(), "trials": []}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"_used": set()} | state)  # which the first release did not save

    def arguments(self, *arguments: Any, **named: Any) -> Call:
        raise NotImplementedError

    def using(self: AnyPlan, **options: Any) -> AnyPlan:
        """A copy with other options, such as `schedule=` or `where=`. Each of those two replaces the other."""
        replaced = {"schedule": None, "where": None} if options.keys() & {"schedule", "where"} else {}
        other = copy.copy(self)
        Plan.__init__(other, self._configuration, self._options | replaced | options)
        return other

    def run(self, *arguments: Any, sync: bool = True, stream: Any = None, **named: Any) -> Any:
        """Launches on `stream`, or else the framework's current one, and returns the result or a tuple of them.

        With `sync` it waits for them, unless the stream is being captured.
        """
        return self._run(arguments, named, sync, stream)

    def __call__(self, *arguments: Any, stream: Any = None, **named: Any) -> Any:
        """`run` with no wait, as a framework's own operators are."""
        return self._run(arguments, named, False, stream)

    def sync(self) -> None:
        """Waits for what `run` has left running, and raises its faults."""
        while self._pending:
            device, stream = self._pending.pop()
            if not device.is_capturing(stream):
                device.synchronize(stream)

    def supports(self, *arguments: Any, **named: Any) -> Support:
        """It compiles the kernel that `run` would launch."""
        try:
            self.choose(*arguments, **named)
        except (ArgumentError, DeviceError) as refusal:
            return Support(str(refusal))
        return Support()

    @_issuing_warnings()
    def choose(self, *arguments: Any, **named: Any) -> Schedule:
        """The schedule that `run` takes for these arguments, which is then compiled."""
        engine, packed = self._question(arguments, named)
        return engine.prepare(packed)

    def compile(self: AnyPlan, *arguments: Any, **named: Any) -> AnyPlan:
        """Compiles now what `run` would on first need. With no arguments that is the `schedule`, or the general one."""
        if arguments or named:
            self.choose(*arguments, **named)
        else:
            device = self._default_engine().device
            self.emit("ptx" if device and not device.is_gpu else "cubin")
        return self

    def schedules(self) -> list[Schedule]:
        """All that the options allow."""
        return self._default_engine().schedules()

    def rank(self, *arguments: Any, **named: Any) -> list[Schedule]:
        """Those that can run these arguments, in the order of their estimated times."""
        engine, packed = self._question(arguments, named)
        return engine.rank(packed)

    @_issuing_warnings()
    def tune(self, *arguments: Any, stream: Any = None, **named: Any) -> Schedule:
        """Times the best ranked schedules on copies of the tensors. Calls of like sizes then take the fastest."""
        call = self._call_of(arguments, named)
        with self._on_device(call, stream) as (engine, handle, packed):
            views = {name: each.view for name, each in call.operands.items()}
            buffers = [_describe_buffer(views.get(each.name)) for each in engine.parameters]
            with _program.tuning(type(self).__name__, buffers, handle) as (options, self.trials):
                _library.call("operator_tune", engine.handle, packed, engine.count, options, None)
            return engine.prepare(packed)

    def script(self, schedule: Schedule | None = None) -> str:
        """A script for one schedule, which `tilusc` compiles. The default is the plan's own, or the general one."""
        text = self._default_engine().script(schedule or self._options.get("schedule"))
        return with_modules_inlined(text, self._recipe.modules)

    @_issuing_warnings()
    def emit(self, output: str = "ptx", schedule: Schedule | None = None) -> bytes:
        """Gives "ptx", "cubin", "manifest", "tile-ir" or "thread-ir" for a schedule, with the default of `script`."""
        return _program.read_output(self._default_engine().kernel(schedule or self._options.get("schedule")), output)

    @_issuing_warnings()
    def export(self, path: str | os.PathLike[str], /, *arguments: Any, name: str | None = None, **named: Any) -> None:
        """Writes a cubin, or for a path that ends in ".h" a C header, which needs only libtilus_rt.

        An extent of a `Shape` may be a `Size`. Calls in that range get the schedules that `run` would choose, and
        others the general one. `name` starts the header's functions.
        """
        engine = self._default_engine()

        def call_at(values: Mapping[Any, int]) -> bytes:
            given = {key: fixed(value, values) for key, value in named.items()}
            return engine.pack(_without_data(self.arguments(*(fixed(each, values) for each in arguments), **given)))

        boxes = cut_into_boxes([*arguments, *named.values()]) if arguments or named else iter(())
        with engine.exported([(call_at(smallest), call_at(largest)) for smallest, largest in boxes]) as kernel:
            if Path(path).suffix == ".h":
                text = _library.create("kernel_header", byref(c_void_p(kernel)), 1, name, at=3)
                contents = _library.take_text(text).encode()
            else:
                contents = _program.read_output(kernel, "cubin")
        Path(path).write_bytes(contents)

    def _run(self, arguments: tuple[Any, ...], named: dict[str, Any], sync: bool, stream: Any) -> Any:
        given, handle = (*arguments, *named.values()), None if stream is None else _stream_handle(stream)
        key, spans = _native.compare_arguments(given, [*named, handle, Plan._options_age], describe)
        repeat = self._repeats.get(key)
        if repeat and (handle is None or not repeat.makers):
            result, device, handle = repeat.launch(given, spans), repeat.engine.device, repeat.stream
            _options.issue_warnings()  # another alignment may have been compiled
        else:
            with _issuing_warnings(), allocating_on(stream, handle):
                if repeat:
                    result, device = repeat.launch(given, spans), repeat.engine.device
                else:
                    call = self._call_of(arguments, named)
                    device, handle = self._check_and_launch(call, handle, key, given)
                    result = call.results[0] if len(call.results) == 1 else tuple(call.results)
        assert device and handle is not None
        if not sync:
            self._pending.add((device, handle))
        elif not device.is_capturing(handle):
            device.synchronize(handle)
        return result

    def _check_and_launch(
        self, call: Call, stream: int | None, key: object, given: tuple[Any, ...]
    ) -> tuple[Device | None, int]:
        places = {(each.view.gpu, each.view.stream) for each in call.operands.values()}
        gpu, own_stream = places.pop()
        if places or gpu is None or own_stream is None or _options.current().device == "sim":
            with self._on_device(call, stream) as (engine, handle, packed):
                engine.launch(packed, engine.launch_options(handle))
            return engine.device, handle
        engine, handle = self._engine(gpu), own_stream if stream is None else stream
        addresses = {name: each.view.address for name, each in call.operands.items()}
        engine.launch(engine.pack(call.scalars | addresses), engine.launch_options(handle))
        if len(self._repeats) >= _MAX_REPEATS:
            self._repeats.clear()
        if key is not None and can_repeat(call, given):
            self._repeats[key] = Repeat(engine, handle, call, given)
        return engine.device, handle

    def _write_recipe(self) -> Recipe:
        exporter, options = Exporter(), self._options

        def spell(settings: Mapping[str, object]) -> dict[str, str]:
            values = {name: value for name, value in settings.items() if not isinstance(value, Code | None)}
            code = {name: str(value) for name, value in settings.items() if isinstance(value, Code)}
            return dict(spell_arguments(exporter, values)) | code

        constants = tuple(spell(self._configuration).items())
        choice = spell({name: options.get(name) for name in ("schedule", "where")})
        module, _, name = self._operator.rpartition(".")
        folders = absolute_folders(options.get("import_paths", ()))
        return Recipe(
            module=module or None,
            name=name,
            constants=constants,
            source=options.get("source"),
            modules=exporter.modules(),
            import_paths=folders,
            schedule=choice.get("schedule"),
            filter=choice.get("where"),
            schedules_of=options.get("schedules_of"),
            max_trials=options.get("max_trials", 0),
            num_sms=options.get("num_sms", 0),
            edition=uuid.uuid4().hex if folders else None,
        )

    def _engine(self, slot: int) -> Engine:
        now = Plan._options_age
        age, engine = self._engines.get(slot, (now, None))
        if engine is None or age != now:
            device = _devices.get_device(slot)
            engine = self._engine_for(device, self._options.get("arch") or device.arch)
            self._engines[slot] = now, engine
        return engine

    def _engine_for(self, device: Device | None, target: str) -> Engine:
        self._used.add(engine := engine_of(self._recipe, device, target))
        return engine

    def _default_engine(self) -> Engine:
        """For what involves no tensor. A plan for a named architecture does that without a device."""
        arch = self._options.get("arch")
        return self._engine_for(None, arch) if arch else self._engine(_devices.default_place()[0])

    def _checked_engine(self) -> Engine:
        """Checks the settings. No tensor has named a GPU yet, so this opens one only if the usual target refuses."""
        try:
            return self._engine_for(None, self._options.get("arch") or _options.current().arch)
        except Error:
            pass
        return self._default_engine()

    def _call_of(self, arguments: Iterable[Any], named: Mapping[str, Any]) -> Call:
        try:
            return self.arguments(*arguments, **named)
        except TypeError:
            known = inspect.signature(self.arguments).parameters
            if all(each.kind != each.VAR_KEYWORD for each in known.values()):
                for unknown in named.keys() - known:
                    suggestion = _native.did_you_mean(unknown, [*known, "stream", "sync"])
                    raise TypeError(f"{type(self).__name__} has no parameter '{unknown}'{suggestion}") from None
            raise

    def _question(self, arguments: Iterable[Any], named: Mapping[str, Any]) -> tuple[Engine, bytes]:
        call = self._call_of(arguments, named)
        has_data = any(not isinstance(each.tensor, Shape) for each in call.operands.values())
        engine = self._engine(_find_place(call)[0]) if has_data else self._default_engine()
        return engine, engine.pack(_without_data(call))

    @contextmanager
    def _on_device(self, call: Call, stream: Any) -> Iterator[tuple[Engine, int, bytes]]:
        """Copies arrays of the host to the device and back, and waits for tensors that are on other streams."""
        for operand in call.operands.values():
            if isinstance(operand.tensor, Shape):
                operand.refuse("is a Shape, which has no data")
        slot, own_stream = _find_place(call)
        handle = own_stream if stream is None else _stream_handle(stream)
        engine, device = self._engine(slot), _devices.get_device(slot)
        names, views = list(call.operands), [each.view for each in call.operands.values()]
        try:
            with _staging.gathered(type(self).__name__, device, handle, dict(enumerate(views))) as moved:
                addresses = {name: moved.get(index, views[index].address) for index, name in enumerate(names)}
                yield engine, handle, engine.pack(call.scalars | addresses)
        except _staging.ReadOnly as error:
            call.operands[names[error.args[0]]].refuse("is read-only, but the kernel writes to it")


def std_source(module: str) -> str:
    """The text of a module of `tilus.std`, such as "gemm"."""
    name, names = c_char_p(), list[str]()
    while text := _library.query("std_file", c_char_p, len(names), byref(name)):
        names.append(_library.decode(name.value or b"").removesuffix(".tls"))
        if names[-1] == module.removeprefix("tilus.std."):
            return _library.decode(text)
    raise ValueError(f"tilus.std has no module '{module}'; it has {', '.join(names)}")


def _age_options() -> None:
    Plan._options_age += 1


_options.on_change(_age_options)


class Operator(Plan):
    """A plan for a class of the user's own that lists and ranks its schedules. It is called as its `__call__` is.

    `name` is "module.Class" for a module on `import_paths`, or the name of a class in `source`.
    """

    def __init__(self, name: str, configuration: Mapping[str, object] | None = None, **options: Any) -> None:
        self._operator = name  # type: ignore[misc]
        super().__init__(configuration or {}, options)
        self.parameters = self._checked_engine().parameters

    def arguments(self, *arguments: Any, **named: Any) -> Call:
        names = [each.name for each in self.parameters]
        if len(arguments) > len(names) or named.keys() - set(names[len(arguments) :]):
            raise ArgumentError(f"{self._operator} takes each of these once: {', '.join(names)}")
        call, given = Call(), dict(zip(names, arguments, strict=False)) | named
        for parameter in self.parameters:
            value = given.get(parameter.name)
            if value is not None and parameter.indirection:
                declared = dtypes.BY_NAME.get(parameter.dtype or "") if parameter.indirection == 1 else None
                call.input(parameter.name, value, self.dtypes.get(parameter.name, declared))
            elif value is not None:
                call.set(**{parameter.name: value})
        if not call.operands:
            raise ArgumentError(f"{self._operator} needs a tensor among its arguments")
        return call
