from collections.abc import Callable, Iterable
from typing import Any

SIMULATOR_SLOT: int
TVM_ENTRY: int  # the address of the function through which TVM-FFI launches

_Type = tuple[int, int, int]  # DLPack's code, bits and lanes

def describe_tensor(
    tensor: object, /
) -> tuple[int, int, bool, _Type, int, int, tuple[int, ...], tuple[int, ...] | None, int, int] | None:
    """Reads a DLPack capsule, or a tensor with DLPack's C exchange, and returns None for anything else.

    It gives the address, the bytes spanned, whether it is contiguous, the type, the kind and index of the device, the
    shape, the strides, DLPack's flags, and the framework's current stream.
    """

def compare_arguments(
    given: tuple[object, ...], context: list[object], describe: Callable[[Any], tuple[int, int, object] | None], /
) -> tuple[object, bytes]:
    """Gives a key and the arguments' spans of memory, or None for both if the arguments cannot be compared.

    Keys are equal if `context` is, which it extends, and the arguments differ only in where tensors lie. For all but
    numbers, None and CUDA tensors with DLPack's C exchange, `describe` gives the address, the bytes and all else.
    """

def launch_again(packed: bytes, spans: bytes, /) -> int | None:
    """Launches an operator on the tensors at these spans. Returns None, or the address of a tilus_error."""

def did_you_mean(word: object, candidates: Iterable[object], /) -> str:
    """The end of a message, which is empty if no candidate is near the word."""

class Dispatcher:
    """A subclass supplies `_call_slowly(values)`, `_export(tensor)`, `_find_place()` and `_raise(error)`."""

    def __init__(
        self,
        positions: dict[str, int],
        roles: str,
        accepted: tuple[tuple[_Type, ...], ...],
        tables: dict[object, int],
        /,
    ) -> None: ...
    def __call__(self, *arguments: Any, **named: Any) -> None: ...
    def _launch(self, table: int, values: tuple[object, ...], place: tuple[int, int], takes_untuned: bool, /) -> bool:
        """Returns False if it did not launch because these sizes have not been tuned."""

    def _pack(self, values: tuple[object, ...], /) -> bytes:
        """The launch arguments as an array of tilus_argument."""

    def _key(self, values: tuple[object, ...], /) -> object: ...
    def _connect(self, tvm_function: object, get_stream: int, /) -> None: ...
