"""The names that a script needs when it is written in a Python file. Python defines such a class, but never runs its
methods: the compiler reads their source."""

import functools
import inspect
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from tilusc._export import Exporter, Unavailable, Watch, freeze
from tilusc._export.definitions import Birthplace
from tilusc._export.syntax import read_file
from tilusc._kernel import Kernel, kernel_of, spell_arguments
from tilusc._source import HostModule, Source
from tilusc._symbol import Symbol
from tilusc._untraced import untraced
from tilusc.errors import CompileError

_MAX_REMEMBERED_INSTANCES = 1024
_MAX_TUNED_VALUES = 2**20  # the compiler's limit on a list
ScriptClass = TypeVar("ScriptClass", bound=type)


def _built_in(name: str) -> str:
    return f'__import__("tilus").{name}'


class _Staged:
    __tilus_expression__ = "object"

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name in ("__init_subclass__", "__new__"):
            frame = frame.f_back
        scope = {} if frame.f_locals is frame.f_globals else frame.f_locals
        kinds = (Symbol, ModuleType, FunctionType, type, int, float, str)
        small: dict[str, object] = {name: value for name, value in scope.items() if isinstance(value, kinds)}
        path = frame.f_code.co_filename
        cls.__tilus_birthplace__ = Birthplace(path, read_file(path, frame.f_globals), small)  # type: ignore[attr-defined]

    if TYPE_CHECKING:

        def __getattr__(self, instruction: str) -> Any: ...


class Class(_Staged):
    """The base of a helper class whose methods use instructions. It is constructed inside a kernel."""

    __tilus_expression__ = _built_in("Class")


class Script(_Staged):
    """The base of a kernel. Constructing a subclass gives a `Kernel`, which takes the arguments of `__call__`."""

    __tilus_expression__ = _built_in("Script")

    @untraced
    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        instances: dict[object, tuple[Kernel, list[Watch]]] | None = vars(cls).get("__tilus_instances__")
        if instances is None or len(instances) > _MAX_REMEMBERED_INSTANCES:
            instances = {}
            cls.__tilus_instances__ = instances
        key = freeze(arguments), freeze(named)
        kernel, watches = instances.get(key, (None, ()))
        if kernel is None or not all(holds() for holds in watches) or not kernel._is_current():
            kernel, _ = instances[key] = _instantiate(cls, _name_arguments(cls, arguments, named))
        return kernel


def _name_arguments(cls: type, arguments: Sequence[object], named: dict[str, object]) -> dict[str, object]:
    initializer = cls.__init__  # type: ignore[misc]
    is_in_tls = any("__tilus_stands_in__" in vars(base) for base in cls.__mro__)
    if initializer is object.__init__:
        if arguments and is_in_tls:
            raise TypeError(f"{cls.__name__} has its __init__ in a .tls file, so give its arguments by name")
        if arguments or (named and not is_in_tls):
            raise TypeError(f"{cls.__name__} has no __init__, so it takes no arguments")
        return named
    signature = inspect.signature(initializer)
    try:
        given = dict(list(signature.bind_partial(None, *arguments, **named).arguments.items())[1:])
    except TypeError as error:
        raise TypeError(f"{cls.__name__}: {error}") from None
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL and given.pop(name, ()):
            raise TypeError(f"{cls.__name__} takes these arguments as *{name}; give them by name")
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= given.pop(name, {})
    return given


def _instantiate(cls: type, arguments: dict[str, object]) -> tuple[Kernel, list[Watch]]:
    exporter = Exporter()
    try:
        expression = exporter.spell(cls)
    except Unavailable as problem:
        raise CompileError(f"{cls.__name__} cannot be compiled, because it is or needs {problem}") from None
    constants = spell_arguments(exporter, arguments)
    modules = exporter.modules()
    source = Source(modules[0].path, f"kernel = {expression}\n".encode(), "kernel", constants, modules)
    return kernel_of(source), exporter.watches


@functools.cache
def stand_in_for(symbol: Symbol) -> type:
    """A Python class that is a class of a `.tls` module to the compiler."""
    is_script = Symbol("issubclass")(symbol, Script)
    members = {"__tilus_expression__": symbol, "__tilus_stands_in__": True}
    return type("Base", (Script if is_script else _Staged,), members)


def import_module(name: str) -> Any:
    """A `.tls` module, such as "tilus.std.pipeline" or one beside the caller's file, for scripts to use."""
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f"{name!r} is not the name of a module")
    path = os.path.abspath(sys._getframe(1).f_code.co_filename)
    module = Symbol("{}.module", HostModule("", path, f"import {name} as module\n"))
    repr(module)  # so that one that is missing is reported now
    return module


def autotune(arg_names: str, arg_values: Sequence[object]) -> Callable[[ScriptClass], ScriptClass]:
    """Offers values for one parameter of `__init__`, or rows of values for several, as in "block_m, block_n"."""
    names = [name.strip() for name in arg_names.split(",")]
    values = list(itertools.islice(arg_values, _MAX_TUNED_VALUES + 1))
    if len(values) > _MAX_TUNED_VALUES:
        raise ValueError(f"autotune has more than the limit of {_MAX_TUNED_VALUES} values for '{arg_names}'")
    rows = [list(row) if len(names) > 1 and isinstance(row, list | tuple) else [row] for row in values]
    if not rows:
        raise ValueError(f"autotune has no values for '{arg_names}'")
    for row in rows:
        if len(row) != len(names):
            raise ValueError(f"autotune needs {len(names)} values in each entry for '{arg_names}', but one is {row}")

    def decorate(cls: Any) -> Any:
        # The compiler's own autotune, in frontend/library/tilus.tls, keeps them under this name too.
        axes = getattr(cls, "_tuning_axes", [])
        taken = [name for axis in axes for name in axis[0]] + names
        for name in names:
            if taken.count(name) > 1:
                raise ValueError(f"autotune names '{name}' twice")
        cls._tuning_axes = [*axes, (names, rows)]
        return cls

    return decorate


def cdiv(a: int, b: int) -> int:
    """`a / b`, rounded up."""
    return (a + (b - 1)) // b


vars(autotune)["__tilus_expression__"] = _built_in("autotune")
vars(cdiv)["__tilus_expression__"] = _built_in("utils.cdiv")


def _annotation(name: str) -> Any:
    return type(name, (), {"__tilus_expression__": _built_in(name), "__module__": "tilusc"})


RegisterTensor, SharedTensor, GlobalTensor = map(_annotation, ["RegisterTensor", "SharedTensor", "GlobalTensor"])
RegisterLayout, SharedLayout, GlobalLayout = map(_annotation, ["RegisterLayout", "SharedLayout", "GlobalLayout"])
Pipeline: Any = Symbol(_built_in("Pipeline"))
Dim3: Any = Symbol(_built_in("Dim3"))
static_range: Any = Symbol(_built_in("static_range"))
get_current_target: Any = Symbol(_built_in("get_current_target"))
