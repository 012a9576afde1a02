"""The options of the package, and the libtilus context that holds the rest."""

import dataclasses
import itertools
import json
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p
from typing import Any

from tilusc import _library
from tilusc._command import find_packaged_ptxas
from tilusc._library import ContextOptions, OnLog, OnWarning, decode
from tilusc._native import did_you_mean
from tilusc.errors import Diagnostic, Error, KernelWarning

_SAVED_VERSION = 1
_LOG_LEVELS = {1: logging.WARNING, 2: logging.INFO, 3: logging.DEBUG}
_TRUTHS = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}


@dataclasses.dataclass(frozen=True)
class Options:
    """Each has an environment variable: TILUS_ and its name in capitals. docs/python.md describes them."""

    use_tvm_ffi: bool = True
    device: str = "auto"
    arch: str = "sm_90a"
    tune: bool = True
    check_buffers: bool = True
    check_simulation: bool = False
    step_limit: int = 0
    fast_math: bool = False
    allow_compiling: bool = True

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, choices = getattr(self, field.name), _choices(field.name)
            if type(value) is type(field.default) and value in choices:
                continue
            if isinstance(choices, range):
                raise ValueError(f"option '{field.name}' must be an int from 0 to 2**64 - 1, but is {value!r}")
            raise ValueError(
                f"option '{field.name}' must be one of {choices}, but is {value!r}{did_you_mean(value, choices)}"
            )


def _list_names(function: str) -> list[str]:
    names = (_library.query(function, c_char_p, index) for index in itertools.count())
    return [decode(name) for name in itertools.takewhile(bool, names)]


def _choices(name: str) -> Sequence[Any]:
    choices: dict[str, Sequence[Any]] = {
        "device": ["auto", "cuda", "sim"],
        "arch": _list_names("target_name"),
        "step_limit": range(2**64),
    }
    return choices.get(name, [False, True])


def _read_text(text: str, default: object) -> object:
    """What is not a value of the default's type stays text, and is refused as that."""
    if isinstance(default, bool):
        return _TRUTHS.get(text.lower(), text)
    return int(text) if isinstance(default, int) and text.isdecimal() else text


def _read_environment() -> Options:
    given: dict[str, Any] = {}
    for field in dataclasses.fields(Options):
        if text := os.environ.get(f"TILUS_{field.name.upper()}"):
            given[field.name] = _read_text(text, field.default)
    return Options(**given)


class _Pending(threading.local):
    """A warning may be set to raise, which a callback cannot, so it waits until libtilus has returned."""

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []


_pending = _Pending()
_on_warning = OnWarning(lambda _, raw: _pending.diagnostics.append(_library.read_diagnostic(raw.contents)))
_on_log = OnLog(lambda _, level, text: logging.getLogger("tilusc").log(_LOG_LEVELS[level], "%s", decode(text)))


def issue_warnings() -> None:
    diagnostics = _pending.diagnostics
    while diagnostics:
        warning = diagnostics.pop(0)
        text = warning.message
        while diagnostics and diagnostics[0].severity == "note":
            text += "\n" + diagnostics.pop(0).text.rstrip()
        warnings.warn_explicit(text, KernelWarning, warning.path or "<tilusc>", warning.line)


class _State:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.options: Options | None = None
        self.settings: dict[str, str] = {}
        self.saved: str | None = None
        # Kernels point to their context, so none is freed.
        self.contexts: dict[object, int] = {}
        self.listeners: list[Callable[[], None]] = []


_state = _State()
on_change = _state.listeners.append


def current() -> Options:
    if _state.options is None:
        _state.options = _read_environment()
    return _state.options


def _create_context(options: ContextOptions) -> int:
    handle = _library.create("context_create", options)
    try:
        _library.call("context_find_ptxas", handle, byref(c_char_p()))
    except Error:
        if not _library.query("context_setting", c_char_p, handle, "ptxas") and (packaged := find_packaged_ptxas()):
            _library.query("context_free", None, handle)
            options.ptxas = _library.encode_path(packaged)
            return _library.create("context_create", options)
    return handle


def _context_for(settings: dict[str, str], saved: str | None) -> int:
    key = (saved, *sorted(settings.items()))
    if key not in _state.contexts:
        options = ContextOptions(
            on_warning=_on_warning,
            on_log=_on_log,
            saved_settings=saved and _library.encode(saved),
            settings=_library.bindings(settings.items()),
            num_settings=len(settings),
        )
        _state.contexts[key] = _create_context(options)
        _library.query("context_allow_compiling", None, _state.contexts[key], current().allow_compiling)
    return _state.contexts[key]


def context() -> int:
    """The tilus_context of the present settings."""
    with _state.lock:
        return _context_for(_state.settings, _state.saved)


def _apply(options: Options, settings: dict[str, str], saved: str | None) -> None:
    try:
        _context_for(settings, saved)
    except Error as error:
        raise ValueError(str(error)) from None
    _state.options, _state.settings, _state.saved = options, settings, saved
    for each in _state.contexts.values():
        _library.query("context_allow_compiling", None, each, options.allow_compiling)
    for listener in _state.listeners:
        listener()


def _as_setting(value: Any) -> str:
    return "" if value is None else str(int(value)) if isinstance(value, bool) else str(value)


def configure(**changes: object) -> None:
    """Sets options for the whole process, such as `use_tvm_ffi=False` or `cache_dir="cache"`."""
    own: dict[str, Any] = {name: changes.pop(name) for name in dataclasses.asdict(current()) if name in changes}
    for name in changes.keys() - set(_list_names("setting_name")):
        names = get_options()
        advice = did_you_mean(name, names) or f"; the options are {', '.join(names)}"
        raise ValueError(f"there is no option '{name}'{advice}")
    with _state.lock:
        settings = _state.settings | {name: _as_setting(value) for name, value in changes.items()}
        _apply(dataclasses.replace(current(), **own), settings, _state.saved)


@contextmanager
def configured(**changes: object) -> Iterator[None]:
    """Like `configure`, until the end of a `with` block. Other threads see the change too."""
    before = current(), _state.settings, _state.saved
    configure(**changes)
    try:
        yield
    finally:
        with _state.lock:
            _apply(*before)


def get_options() -> dict[str, object]:
    """Every option and its value. Those of libtilus are text."""
    names = _list_names("setting_name")
    settings = {name: decode(_library.query("context_setting", c_char_p, context(), name)) for name in names}
    return dataclasses.asdict(current()) | settings


def save_options() -> str:
    """Every option, as JSON that `restore_options` of this or a later version takes."""
    settings = _library.take_text(_library.create("context_save_settings", context(), at=1))
    return json.dumps({"version": _SAVED_VERSION, "python": dataclasses.asdict(current()), "library": settings})


def restore_options(saved: str) -> None:
    try:
        stored = json.loads(saved)
        if stored["version"] != _SAVED_VERSION:
            raise ValueError(f"the saved options have version {stored['version']}, and this tilusc reads only 1")
        options, settings = Options(**stored["python"]), str(stored["library"])
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"this is not text from save_options: {error}") from None
    with _state.lock:
        _apply(options, {}, settings)
