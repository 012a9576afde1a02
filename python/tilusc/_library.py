"""libtilus through ctypes, which releases the GIL for each call. Structures mirror tilus.h and tilus_rt.h."""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from ctypes import POINTER, Structure, byref, c_char_p, c_double, c_int32, c_size_t, c_uint64, c_void_p
from typing import Any, ClassVar, Literal

from tilusc import _native
from tilusc.errors import ArgumentError, CompileError, DeviceError, Diagnostic, Error, KernelFault

# Looking through the extension module finds the very libtilus that it is linked to.
LIBRARY = ctypes.CDLL(_native.__file__)

_SEVERITIES: tuple[Literal["note", "warning", "error"], ...] = ("note", "warning", "error")
# By tilus_status.
_EXCEPTIONS = {
    2: DeviceError,
    4: CompileError,
    5: CompileError,
    7: DeviceError,
    8: ArgumentError,
    9: KernelFault,
    11: CompileError,
}


class Sized(Structure):
    """A structure that starts with its own size."""

    _fields_: ClassVar[Any] = [("struct_size", c_size_t)]

    def __init__(self, **members: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **members)


class CDiagnostic(Structure):
    _fields_ = [
        ("severity", c_int32),
        *((name, c_char_p) for name in ("message", "text", "path")),
        *((name, c_int32) for name in ("line", "column", "end_line", "end_column")),
    ]


class Binding(Structure):
    _fields_ = [("name", c_char_p), ("value", c_char_p)]


class DeviceInfo(Structure):
    _fields_ = [("name", c_char_p), ("capability", c_int32), ("num_sms", c_int32)]


class CParameter(Structure):
    _fields_ = [
        ("name", c_char_p),
        ("dtype", c_char_p),
        *((name, c_int32) for name in ("dtype_bits", "indirection", "has_default")),
    ]


class ScriptInfo(Structure):
    _fields_ = [("name", c_char_p), ("num_schedules", c_size_t), ("num_parameters", c_size_t)]


class CHostModule(Sized):
    _fields_ = [
        *((name, c_char_p) for name in ("name", "path", "text")),
        ("globals", POINTER(Binding)),
        ("num_globals", c_size_t),
    ]


OnWarning = ctypes.CFUNCTYPE(None, c_void_p, POINTER(CDiagnostic))
OnLog = ctypes.CFUNCTYPE(None, c_void_p, c_int32, c_char_p)
OnPrint = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)


class ContextOptions(Sized):
    _fields_ = [
        ("ptxas", c_char_p),
        ("on_warning", OnWarning),
        ("user", c_void_p),
        ("cache_dir", c_char_p),
        ("saved_settings", c_char_p),
        ("settings", POINTER(Binding)),
        ("num_settings", c_size_t),
        ("on_log", OnLog),
    ]


class SimulatorOptions(Sized):
    _fields_ = [
        ("seed", c_uint64),
        ("flags", c_uint64),
        ("num_sms", c_int32),
        ("completion", c_int32),
        ("on_print", OnPrint),
        ("user", c_void_p),
        ("step_limit", c_uint64),
    ]


class CompileOptions(Sized):
    _fields_ = [
        ("target", c_char_p),
        ("kernel", c_char_p),
        ("bindings", POINTER(Binding)),
        ("num_bindings", c_size_t),
        ("import_paths", POINTER(c_char_p)),
        ("num_import_paths", c_size_t),
        ("assumptions", POINTER(c_char_p)),
        ("num_assumptions", c_size_t),
        ("flags", c_uint64),
        ("call_bindings", POINTER(Binding)),
        ("num_call_bindings", c_size_t),
        ("tuned_for", c_char_p),
        ("modules", POINTER(POINTER(CHostModule))),
        ("num_modules", c_size_t),
    ]


class Footprint(Structure):
    _fields_ = [("bytes", c_uint64), ("is_complete", c_int32), ("is_dense", c_int32)]


class Plan(Sized):
    _fields_ = [
        ("clean_bytes", c_size_t),
        ("scratch_bytes", c_size_t),
        ("variant", c_char_p),
        ("footprints", POINTER(Footprint)),
        ("writes_elsewhere", c_int32),
    ]


class CTrial(Structure):
    _fields_ = [("schedule", c_char_p), ("seconds", c_double), ("problem", c_void_p)]


OnTrial = ctypes.CFUNCTYPE(None, c_void_p, POINTER(CTrial))
ShouldStop = ctypes.CFUNCTYPE(c_int32, c_void_p)
OnProgress = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_size_t)


class TuneOptions(Sized):
    _fields_ = [
        ("buffer_bytes", POINTER(c_size_t)),
        ("stream", c_void_p),
        ("on_trial", OnTrial),
        ("on_progress", OnProgress),
        ("user", c_void_p),
        ("buffer_dtypes", POINTER(c_char_p)),
        ("should_stop", ShouldStop),
    ]


def _as_word(argument: object) -> object:
    """Every integer of the interface fits a pointer's register, which spares each function a list of types."""
    if isinstance(argument, int):
        return c_void_p(argument)
    if isinstance(argument, str):
        return encode(argument)
    return byref(argument) if isinstance(argument, Structure) else argument


def query(name: str, result: Any, *arguments: object) -> Any:
    """Calls `tilus_<name>`, which cannot fail and returns the C type `result`."""
    function = LIBRARY[f"tilus_{name}"]
    function.restype = result
    return function(*map(_as_word, arguments))


def call(name: str, *arguments: object) -> None:
    """Calls `tilus_<name>`, which takes an error last, and raises that."""
    error = c_void_p()
    if getattr(LIBRARY, f"tilus_{name}")(*map(_as_word, arguments), byref(error)):
        raise take_error(error.value)


def create(name: str, *arguments: object, at: int = 0) -> int:
    """Calls `tilus_<name>`, which stores a handle or an address through its argument number `at`."""
    handle = c_void_p()
    call(name, *arguments[:at], byref(handle), *arguments[at:])
    return handle.value or 0


def list_all(name: str, item: Any, handle: int) -> Iterator[Any]:
    """Goes through a function that gives an item for each index, and then NULL."""
    index = 0
    while pointer := query(name, POINTER(item), handle, index):
        yield pointer.contents
        index += 1


def encode(text: str) -> bytes:
    """Names and expressions are UTF-8, whatever the locale."""
    if "\0" in text:
        raise ValueError(f"{text[:40]!r} holds a NUL character")
    return text.encode(errors="surrogateescape")


def encode_path(path: str) -> bytes:
    return encode(os.fsencode(path).decode(errors="surrogateescape"))


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def free(memory: object) -> None:
    """Releases what libtilus has taken from malloc for its caller."""
    ctypes.CDLL(None).free(_as_word(memory))


def take_text(address: int) -> str:
    text = decode(ctypes.string_at(address))
    free(address)
    return text


def array(item: Any, items: Iterable[Any]) -> Any:
    listed = list(items)
    return (item * len(listed))(*listed)


def bindings(pairs: Iterable[tuple[str, str]]) -> Any:
    return array(Binding, (Binding(encode(name), encode(value)) for name, value in pairs))


def read_diagnostic(raw: CDiagnostic, reword: Callable[[str], str] = str) -> Diagnostic:
    path = os.fsdecode(raw.path) if raw.path else None
    message, text = reword(decode(raw.message)), reword(decode(raw.text))
    return Diagnostic(_SEVERITIES[raw.severity], message, text, path, raw.line, raw.column)


def _in_python_terms(text: str) -> str:
    return text.replace("one with -D ", "one with ").replace("one with --kernel", "one with the argument 'kernel'")


def read_error(error: int) -> Error:
    diagnostics = [read_diagnostic(raw, _in_python_terms) for raw in list_all("error_diagnostic", CDiagnostic, error)]
    kind = _EXCEPTIONS.get(query("error_status", c_int32, error), Error)
    return kind("".join(each.text for each in diagnostics).rstrip().removeprefix("error: "), diagnostics)


def take_error(error: int | None) -> Error:
    """Turns a tilus_error into an exception, and frees it."""
    if not error:
        return Error("libtilus has run out of memory")
    try:
        return read_error(error)
    finally:
        query("error_free", None, error)
