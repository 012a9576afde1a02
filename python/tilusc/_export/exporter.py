"""Turns values into expressions, and gathers the modules that those need."""

import enum
import functools
import math
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from tilusc import dtypes
from tilusc._export import definitions
from tilusc._export.origins import NAMESPACES, has_own_source, is_foreign
from tilusc._export.watches import Unavailable, Watch, attributes_of, watch_value
from tilusc._source import HostModule
from tilusc._symbol import Symbol

Value = TypeVar("Value")
_MAX_NESTING = 100
_MAX_ITEMS = 2**20  # this and the next are the compiler's own limits
_MAX_TEXT_MIB = 4
# Each holder of a value has a copy of its text. Past this total only short texts are written, which may be all that
# the kernel needs.
_MAX_TOTAL_MIB, _SHORT_TEXT = 64, 1000
_MAX_OBJECTS = 2**16  # more than fit in the memory of an evaluation
_TEXT_WORTH_KEEPING = 32
_MAX_PRINTED_BITS = 2000  # Python may refuse to print more; the compiler refuses far fewer


class _TooLarge(Unavailable):
    """Unlike a cycle or deep nesting, this holds for a value wherever it stands."""


@functools.lru_cache(maxsize=1024)
def _is_numpy_scalar(kind: type) -> bool:
    package = kind.__module__.partition(".")[0]
    return package in ("numpy", "ml_dtypes") and any(base.__name__ == "generic" for base in kind.__mro__)


def _gets_a_module(kind: type) -> bool:
    return (has_own_source(kind) or kind is object) and not hasattr(kind, "__tilus_spell__")


def _check_objects(count: int) -> None:
    if count > _MAX_OBJECTS:
        raise Unavailable(f"more than the limit of {_MAX_OBJECTS} objects")


def _spell_int(value: int) -> str:
    if value.bit_length() > _MAX_PRINTED_BITS:
        raise _TooLarge(f"an int of {value.bit_length()} bits, where the limit is 126 bits")
    return repr(value)


def _describe(value: object) -> str:
    kind = type(value)
    name = kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
    return f"a value of type {name}"


def _import(module_name: str) -> str:
    _, dot, rest = module_name.partition(".")
    return f'__import__("{module_name}"){dot}{rest}'


def _unavailable(message: str) -> str:
    return f'__import__("_host").unavailable({message!r})'


def _spell_foreign(value: Any) -> str:
    """A function or class of a module that may be built in. If it is not, the kernel that uses it is told so."""
    module_name, name = getattr(value, "__module__", None) or "numpy", getattr(value, "__name__", "")
    module_name = {"_functools": "functools"}.get(module_name, module_name)
    if getattr(sys.modules.get(module_name), name, None) is not value:
        raise Unavailable(f"{module_name}.{name}, which is not built into the compiler")
    return f"{_import(module_name)}.{name}"


@dataclass
class _Module:
    name: str
    origin: object  # kept so that its id stays its own
    path: str = "<python>"
    text: str = ""
    globals: dict[str, str] = field(default_factory=dict)
    problem: Unavailable | None = None


class Exporter:
    """`spell` raises Unavailable for a value that the kernel language lacks."""

    def __init__(self) -> None:
        self.watches: list[Watch] = []
        self._modules: dict[int, _Module] = {}
        self._open_values: set[int] = set()
        # By id, with the value that keeps it. The paths through a value may be far more than its parts.
        self._spelled: dict[int, tuple[object, str | _TooLarge]] = {}
        self._total_length = 0
        self._num_objects = 0  # in the open values

    def modules(self) -> tuple[HostModule, ...]:
        return tuple(
            HostModule(each.name, each.path, each.text, tuple(each.globals.items())) for each in self._modules.values()
        )

    def watch(self, read: Callable[[], Value]) -> Value:
        self.watches.append(watch_value(read))
        return read()

    def can_spell(self, value: object) -> bool:
        try:
            return bool(self.spell(value))
        except Unavailable:
            return False

    def spell_lazily(self, value: object, name: str) -> str:
        """An unavailable value is an error only if a kernel uses it, since host code may stand beside the kernel's."""
        try:
            return self.spell(value)
        except Unavailable as problem:
            return _unavailable(f"'{name}' cannot be used in a kernel, because it is or holds {problem}")

    def expose_attributes(self, value: object, chains: Iterable[tuple[str, ...]]) -> None:
        """A Python module gets the members that are taken from it by name."""
        for chain in chains:
            owner = value
            for name in chain:
                if not isinstance(owner, ModuleType) or id(owner) not in self._modules or not hasattr(owner, name):
                    break
                members = self._modules[id(owner)].globals
                if name not in members:
                    members[name] = ""
                    members[name] = self.spell_lazily(self.watch(functools.partial(getattr, owner, name, None)), name)
                owner = getattr(owner, name)

    def spell(self, value: Any) -> str:
        kind: type = type(value)
        if kind is int:
            return _spell_int(value)
        if kind in (bool, type(None)) or (kind is str and len(value) <= _SHORT_TEXT):
            return repr(value)
        if kind is range:
            return f"range({self._spell_all([value.start, value.stop] + [value.step] * (value.step != 1))})"
        if kind is float:
            return repr(value) if math.isfinite(value) else f'float("{value}")'
        if kind not in (list, tuple, dict):  # of which there may be a million
            if _is_numpy_scalar(kind):
                item = value.item()
                if type(item) is kind:  # a long double
                    raise Unavailable(_describe(value))
                return self.spell(item)
            if isinstance(value, type | FunctionType | BuiltinFunctionType):
                return self._spell_definition(value)
            if isinstance(value, ModuleType):
                return self._spell_module(value)
        elif not value:
            return repr(value)
        known = self._spelled.get(id(value))
        text = known[1] if known else self._spell_once(value)
        if isinstance(text, _TooLarge) or len(text) > _TEXT_WORTH_KEEPING:
            self._spelled[id(value)] = value, text
        if isinstance(text, _TooLarge):
            raise _TooLarge(*text.args)
        return text

    def _spell_once(self, value: object) -> str | _TooLarge:
        if id(value) in self._open_values:
            raise Unavailable(f"{_describe(value)} that contains itself")
        if len(self._open_values) == _MAX_NESTING:
            raise Unavailable(f"values nested deeper than the limit of {_MAX_NESTING}")
        if not self._open_values:
            self._num_objects = 0
        self._open_values.add(id(value))
        try:
            text = self._spell_compound(value)
            self._total_length += len(text)
            return text
        except _TooLarge as problem:
            return problem.with_traceback(None)
        finally:
            self._open_values.remove(id(value))

    def _check_length(self, length: int) -> None:
        if length > _MAX_TEXT_MIB << 20:
            raise _TooLarge(f"a value whose text is larger than the limit of {_MAX_TEXT_MIB} MiB")
        if length > _SHORT_TEXT and self._total_length > _MAX_TOTAL_MIB << 20:
            raise _TooLarge(f"a value that brings the text of all values past the limit of {_MAX_TOTAL_MIB} MiB")

    def _spell_each(self, values: Collection[object]) -> list[str]:
        if len(values) > _MAX_ITEMS:
            raise _TooLarge(f"{len(values)} items together, which is more than the limit of {_MAX_ITEMS} items")
        if len(values) > _MAX_OBJECTS:  # objects are slow to write, so they are counted first
            kinds = set(filter(_gets_a_module, set(map(type, values))))
            _check_objects(len({id(each) for each in values if type(each) in kinds}) if kinds else 0)
        texts, length = [], 0
        for value in values:
            texts.append(text := self.spell(value))
            length += len(text) + len(", ")
            if length > _SHORT_TEXT:
                self._check_length(length)
        return texts

    def _spell_all(self, values: Collection[object]) -> str:
        return ", ".join(self._spell_each(values))

    def _spell_compound(self, value: Any) -> str:
        kind = type(value)
        if kind is list:
            return f"[{self._spell_all(value)}]"
        if kind is str:
            self._check_length(len(value))
            return repr(value)
        if isinstance(value, Symbol):
            return value._template.format(*self._spell_each(value._operands))
        if isinstance(value, HostModule):
            return f'__import__("{self._add(value, path=value.path, text=value.text).name}")'
        if isinstance(value, enum.Enum):
            return f"{self.spell(kind)}[{value.name!r}]"
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return f"{self.spell(kind)}({self._spell_all(value)})"
        if isinstance(value, tuple):
            return f"({self._spell_all(value)}{',' * (len(value) == 1)})"
        if kind in (set, frozenset):
            return f"set([{', '.join(sorted(self._spell_each(value)))}])"
        if isinstance(value, dict) and kind.__name__ in ("dict", "OrderedDict"):
            pairs = map("{}: {}".format, self._spell_each(value.keys()), self._spell_each(value.values()))
            return "{" + ", ".join(pairs) + "}"
        return self._spell_wrapper(value) or self._spell_instance(value)

    def _spell_wrapper(self, value: Any) -> str | None:
        partial = '__import__("functools").partial'
        if isinstance(value, functools.partial):
            return f"{partial}({self._spell_all([value.func, *value.args])}, **{self.spell(value.keywords)})"
        if isinstance(value, MethodType):
            return f"{partial}({self._spell_all([value.__func__, value.__self__])})"
        if isinstance(value, staticmethod | classmethod):
            return f"{type(value).__name__}({self.spell(value.__func__)})"
        if isinstance(value, property):
            return f"property({self.spell(value.fget)})"
        return self.spell(value.__wrapped__) if hasattr(type(value), "cache_info") else None

    def _spell_instance(self, value: Any) -> str:
        kind: type = type(value)
        package = kind.__module__.partition(".")[0]
        if hasattr(kind, "__tilus_spell__"):
            return self.spell(value.__tilus_spell__())
        if _gets_a_module(kind):
            return self._spell_object(value)
        if package in ("torch", "numpy") and any(base.__name__ == "dtype" for base in kind.__mro__):
            try:
                return dtypes.as_dtype(value).name
            except TypeError:
                raise Unavailable(f"the dtype {value}") from None
        if package == "typing" or kind.__name__ == "ufunc":
            return _spell_foreign(value)
        raise Unavailable(_describe(value))

    def _spell_object(self, value: object) -> str:
        """It gets a module, so that it is one object wherever it is used."""
        if id(value) not in self._modules:
            _check_objects(self._num_objects + 1)
            self._num_objects += 1
            is_bare = type(value) in (object, *NAMESPACES)
            cls = '__import__("_host").Namespace' if is_bare else self.spell(type(value))
            made = f'__import__("_host").instance({cls}, {self.spell(attributes_of(value))})'
            self._add(value).globals[definitions.EXPORTED] = made
        return f'__import__("{self._modules[id(value)].name}").{definitions.EXPORTED}'

    def _add(self, origin: object, **fields: Any) -> _Module:
        return self._modules.setdefault(id(origin), _Module(f"_python{len(self._modules)}", origin, **fields))

    def _spell_module(self, module: ModuleType) -> str:
        if is_foreign(module.__name__) or module.__name__.partition(".")[0] == "tilus":
            return _import(module.__name__)
        return f'__import__("{self._add(module).name}")'

    def _spell_definition(self, value: Any) -> str:
        if "__tilus_expression__" in getattr(value, "__dict__", ()):
            built_in = vars(value)["__tilus_expression__"]
            return built_in if isinstance(built_in, str) else self.spell(built_in)
        if isinstance(value, type) and value.__module__ in ("numpy", "ml_dtypes", "jax.numpy"):
            try:
                return dtypes.as_dtype(value).name
            except TypeError:
                raise Unavailable(f"the class {value.__name__}") from None
        home = value.__globals__.get("__name__") if isinstance(value, FunctionType) else value.__module__
        if isinstance(value, BuiltinFunctionType) or (is_foreign(home) and not hasattr(value, "__tilus_birthplace__")):
            return _spell_foreign(value)
        module = self._modules.get(id(value)) or self._write(value)
        if module.problem:
            raise module.problem
        return f'__import__("{module.name}").{definitions.EXPORTED}'

    def _write(self, value: Any) -> _Module:
        module = self._add(value)
        write = definitions.write_class if isinstance(value, type) else definitions.write_function
        # Its globals are evaluated on demand, so they may refer to a container that holds it.
        outer, self._open_values = (self._open_values, self._num_objects), set()
        try:
            module.path, module.text = write(self, value, module.globals)
        except (Unavailable, RecursionError) as error:
            too_deep = Unavailable("a chain of definitions that is too long for Python's recursion limit")
            module.problem = error if isinstance(error, Unavailable) else too_deep
            module.globals = {definitions.EXPORTED: _unavailable(f"a kernel cannot use {module.problem}")}
        finally:
            self._open_values, self._num_objects = outer
        return module
