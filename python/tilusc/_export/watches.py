"""Tells cheaply whether the Python values that went into a script are still what they were."""

import enum
import operator
from collections.abc import Callable, Collection
from types import FunctionType, ModuleType
from typing import Any

from tilusc._export.origins import has_own_source
from tilusc._symbol import Symbol

_MAX_DEPTH = 32
_MAX_ITEMS = 2**19
_ITEMS_OF_CONTAINER, _ITEMS_OF_OBJECT = 8, 32  # so many items take as long
_PLAIN = (int, str, bool, type(None), range)
_BY_IDENTITY = (type, FunctionType, ModuleType, enum.Enum)
_UNCHANGEABLE = (*_PLAIN, *_BY_IDENTITY, float, Symbol)
Watch = Callable[[], bool]  # tells whether something is still as it was


class Unavailable(Exception):
    """A value has no counterpart in the kernel language. The message describes the value."""


def attributes_of(instance: object) -> dict[str, Any]:
    slots = [name for cls in type(instance).__mro__ for name in vars(cls).get("__slots__", ())]
    stored = {name: getattr(instance, name) for name in slots if name[:2] != "__" and hasattr(instance, name)}
    return stored | dict(getattr(instance, "__dict__", {}))


def freeze(value: Any) -> object:
    """A key for a dict. Two values with equal keys are spelled alike. One that is too deep or large equals no other."""
    try:
        return _Freezer().freeze(value, 0)
    except Unavailable:
        return object()


class _Freezer:
    """A part that comes again is frozen as its number, since a value may have far more paths than parts."""

    __slots__ = ("_room", "_seen")

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, object]] = {}  # each is kept, so that its id stays its own
        self._room = _MAX_ITEMS

    def _take(self, items: int) -> None:
        self._room -= items
        if self._room < 0:
            raise Unavailable

    def _freeze_all(self, values: Collection[object], depth: int) -> list[object]:
        self._take(len(values))
        return [self.freeze(each, depth + 1) for each in values]

    def freeze(self, value: Any, depth: int) -> object:
        kind: type = type(value)
        if kind in _PLAIN or isinstance(value, _BY_IDENTITY):
            return kind, value
        if isinstance(value, float):
            return kind, value.hex()
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        if depth > _MAX_DEPTH:
            raise Unavailable
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, Symbol):
            return value._template, *self._freeze_all(value._operands, depth)
        if isinstance(value, list | tuple | set | frozenset):
            self._take(_ITEMS_OF_CONTAINER)
            return kind, *self._freeze_all(value, depth)
        if isinstance(value, dict):
            self._take(_ITEMS_OF_CONTAINER)
            return kind, *self._freeze_all(value.keys(), depth), *self._freeze_all(value.values(), depth)
        if has_own_source(kind):
            self._take(_ITEMS_OF_OBJECT)
            is_compared_by_value = any("__eq__" in vars(base) for base in kind.__mro__[:-1])
            return kind if is_compared_by_value else _Identity(value), self.freeze(attributes_of(value), depth + 1)
        return _Identity(value)


class _Identity:
    """Holds on to its value, so that no other can take its address."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def is_unchangeable(value: object) -> bool:
    """A class or function may change, but then it has watches of its own."""
    return isinstance(value, _UNCHANGEABLE) or type(value) is object


def watch_value(read: Callable[[], object]) -> Watch:
    value = read()
    if is_unchangeable(value):
        return lambda: read() is value
    frozen = freeze(value)
    return lambda: freeze(read()) == frozen


def watch_members(cls: type) -> Watch:
    """Notices a member that is added or replaced, but not a change inside one."""
    members = vars(cls).values()
    before = tuple(members)
    return lambda: len(members) == len(before) and all(map(operator.is_, members, before))
