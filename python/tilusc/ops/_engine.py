"""A tilus_operator: one configuration of an operator, for one device or for none."""

import ast
import ctypes
import numbers
import operator
import struct
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from ctypes import POINTER, Structure, byref, c_char_p, c_int32, c_size_t, c_uint64, c_void_p, pointer
from dataclasses import dataclass
from typing import Any

from tilusc import _library, _options, dtypes
from tilusc._devices import Device
from tilusc._library import Binding, CHostModule, CParameter, Sized, array, decode, encode, encode_path
from tilusc._lifetimes import Shared, retire_with
from tilusc._native import did_you_mean
from tilusc._source import Expressions, HostModule, Parameter
from tilusc.errors import ArgumentError

Schedule = dict[str, int | bool | str]

_DEFAULT, _INT, _UINT, _FLOAT, _POINTER = range(5)  # tilus_argument_kind


class _OperatorOptions(Sized):
    _fields_ = [
        ("module", c_char_p),
        ("name", c_char_p),
        ("bindings", POINTER(Binding)),
        ("num_bindings", c_size_t),
        ("source", c_char_p),
        ("import_paths", POINTER(c_char_p)),
        ("num_import_paths", c_size_t),
        ("modules", POINTER(POINTER(CHostModule))),
        ("num_modules", c_size_t),
        ("target", c_char_p),
        ("num_sms", c_int32),
        *((name, c_char_p) for name in ("schedule", "filter", "schedules_of")),
        ("max_trials", c_size_t),
    ]


class _CallRange(Structure):
    _fields_ = [("smallest", c_char_p), ("largest", c_char_p), ("count", c_size_t)]


class LaunchOptions(Sized):
    _fields_ = [("stream", c_void_p), ("own_workspace_and_flags", c_uint64 * 5), ("workspaces", c_void_p)]


_launch = ctypes.CFUNCTYPE(c_int32, c_void_p, c_char_p, c_size_t, POINTER(LaunchOptions), POINTER(c_void_p))(
    ("tilus_operator_launch", _library.LIBRARY)
)


@dataclass(frozen=True)
class Recipe:
    """What tilus_operator_options holds. Plans with equal recipes share all that they compile."""

    module: str | None
    name: str
    constants: Expressions
    source: str | None
    modules: tuple[HostModule, ...]
    import_paths: tuple[str, ...]
    schedule: str | None
    filter: str | None
    schedules_of: str | None
    max_trials: int
    num_sms: int
    edition: str | None  # sets apart a recipe that reads files, since they may have changed

    def to_c(self, target: str) -> _OperatorOptions:
        texts = {
            name: getattr(self, name) for name in ("module", "name", "source", "schedule", "filter", "schedules_of")
        }
        return _OperatorOptions(
            **{name: encode(text) for name, text in texts.items() if text is not None},
            bindings=_library.bindings(self.constants),
            num_bindings=len(self.constants),
            import_paths=array(c_char_p, map(encode_path, self.import_paths)),
            num_import_paths=len(self.import_paths),
            modules=array(POINTER(CHostModule), (pointer(module.to_c()) for module in self.modules)),
            num_modules=len(self.modules),
            target=encode(target),
            num_sms=self.num_sms,
            max_trials=self.max_trials,
        )


def _read_schedule(text: bytes | None) -> Schedule:
    schedule: Schedule = ast.literal_eval(decode(text or b""))
    return schedule


def _kind_of(parameter: Parameter) -> int:
    if parameter.indirection:
        return _POINTER
    dtype = dtypes.BY_NAME[parameter.dtype or ""]
    return _FLOAT if dtype.is_float() else _UINT if dtype == dtypes.uint64 else _INT


class Engine:
    """Hold it for as long as its handle, or that of one of its kernels, is in use."""

    def __init__(self, recipe: Recipe, device: Device | None, target: str) -> None:
        self.device = device
        options = recipe.to_c(target)
        self.handle = _library.create("operator_create", _options.context(), device and device.handle, options)
        retire_with(self, "operator", self.handle)
        self.parameters = tuple(map(Parameter.read, _library.list_all("operator_parameter", CParameter, self.handle)))
        self.count = len(self.parameters)
        pointees = (_library.query("operator_pointer_dtype", c_char_p, self.handle, i) for i in range(self.count))
        named = zip(self.parameters, pointees, strict=True)
        self.pointer_dtypes = {each.name: dtypes.BY_NAME[decode(dtype)] for each, dtype in named if dtype}
        self._kinds = [_kind_of(each) for each in self.parameters]
        self._places = {each.name: 2 * index for index, each in enumerate(self.parameters)}
        self._unset = [word for kind in self._kinds for word in (_POINTER if kind == _POINTER else _DEFAULT, 0)]
        self.format = struct.Struct("".join("q" + {_INT: "q", _FLOAT: "d"}.get(kind, "Q") for kind in self._kinds))

    def _words(self, values: Mapping[str, Any]) -> list[Any]:
        """The kind and the value of each parameter."""
        words = self._unset.copy()
        for name, value in values.items():
            if name not in self._places:
                raise ArgumentError(f"the operator has no parameter '{name}'{did_you_mean(name, self._places)}")
            place = self._places[name]
            words[place : place + 2] = self._kinds[place // 2], value
        return words

    def pack(self, values: Mapping[str, Any]) -> bytes:
        """An array of tilus_argument, from scalars and addresses."""
        try:
            return self.format.pack(*self._words(values))
        except (struct.error, OverflowError):
            for name, value in values.items():
                self._check_scalar(name, value)
            raise

    def _check_scalar(self, name: str, value: Any) -> None:
        index = self._places[name] // 2
        try:
            struct.pack(self.format.format[2 * index + 1], value)
        except (struct.error, OverflowError):
            shown = operator.index(value) if isinstance(value, numbers.Integral) else f"a {type(value).__name__}"
            raise ArgumentError(f"argument '{name}' must be {self.parameters[index].dtype}, but is {shown}") from None

    def launch_options(self, stream: int) -> LaunchOptions:
        assert self.device
        return LaunchOptions(stream=stream, workspaces=self.device.workspaces)

    def launch(self, arguments: bytes, options: LaunchOptions) -> None:
        error = c_void_p()
        if _launch(self.handle, arguments, self.count, options, error):
            raise _library.take_error(error.value)

    def schedules(self) -> list[Schedule]:
        found: list[Schedule] = []
        while text := _library.query("operator_schedule", c_char_p, self.handle, len(found)):
            found.append(_read_schedule(text))
        return found

    def rank(self, arguments: bytes) -> list[Schedule]:
        texts, found = POINTER(c_char_p)(), list[Schedule]()
        _library.call("operator_rank", self.handle, arguments, self.count, byref(texts))
        while texts[len(found)]:
            found.append(_read_schedule(texts[len(found)]))
        _library.free(texts)
        return found

    def prepare(self, arguments: bytes) -> Schedule:
        text = c_char_p()
        _library.call("operator_prepare", self.handle, arguments, self.count, byref(text), None)
        return _read_schedule(text.value)

    def kernel(self, schedule: Schedule | None) -> int:
        return _library.create("operator_kernel", self.handle, repr(schedule), at=2)

    def script(self, schedule: Schedule | None) -> str:
        return _library.take_text(_library.create("operator_script", self.handle, repr(schedule), at=2))

    @contextmanager
    def exported(self, ranges: Sequence[tuple[bytes, bytes]]) -> Iterator[int]:
        listed = array(_CallRange, (_CallRange(*ends, self.count) for ends in ranges))
        kernel = _library.create("operator_export", self.handle, listed, len(ranges))
        try:
            yield kernel
        finally:
            _library.query("kernel_free", None, kernel)


_engines = Shared[Engine](recent=64)
_making = threading.Lock()


def engine_of(recipe: Recipe, device: Device | None, target: str) -> Engine:
    key = recipe, device, target, _options.context()
    with _making:
        return _engines.get(key) or _engines.share(key, Engine(recipe, device, target))
