"""When compiled code is freed: once nothing refers to it, and it is not among the last that were asked for."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from tilusc import _library

Item = TypeVar("Item")


def retire_with(owner: object, kind: str, handle: int) -> int:
    """Gives the handle of a "kernel" or an "operator" the life of `owner`, and returns it.

    Nothing tells when the last launch or CUDA graph is gone, so the code that it has loaded stays on the GPU.
    """
    finalizer = weakref.finalize(owner, _library.query, f"{kind}_retire", None, handle)
    finalizer.atexit = False  # other threads may still be launching then
    return handle


class Shared(Generic[Item]):
    """Items by key. It holds the `recent` last, so a caller that makes one anew for each use does not compile anew."""

    def __init__(self, recent: int) -> None:
        self.recent = recent
        self._living: weakref.WeakValueDictionary[Hashable, Item] = weakref.WeakValueDictionary()
        self._held: OrderedDict[Hashable, Item] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> Item | None:
        with self._lock:
            item = self._living.get(key)
            return None if item is None else self.share(key, item)

    def share(self, key: Hashable, item: Item) -> Item:
        """Returns the one that the key has already, if there is one."""
        with self._lock:
            self._held[key] = item = self._living.setdefault(key, item)
            self._held.move_to_end(key)
            while len(self._held) > self.recent:
                self._held.popitem(last=False)
            return item

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._living.pop(key, None)
            self._held.pop(key, None)
