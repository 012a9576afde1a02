"""The plans of stdlib/grouped_gemm.tls. Both take the settings of `Gemm`."""

import array
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tilusc import _devices, _library, _staging, dtypes
from tilusc._arrays import View
from tilusc.errors import ArgumentError
from tilusc.ops._call import Call, Operand, read_example
from tilusc.ops._engine import Engine, Schedule
from tilusc.ops._plan import _find_place, _stream_handle
from tilusc.ops._shapes import Shape
from tilusc.ops.gemm import _SCALE_BLOCK, Gemm

_COLUMNS = ["m", "n", "k", "a", "lda", "b", "ldb", "c", "ldc", "d", "ldd", "bias", "scale_a", "scale_b"]
_VECTOR_BYTES = 16
_CHOICES = ("schedule", "where")
_NEIGHBOURS = 4  # with which a tensor is compared, since all slices of a matrix's columns span one another

Tensors = Sequence[Any] | None


class MoeGemm(Gemm):
    """The product of a mixture of experts: rows `ends[g - 1]` to `ends[g]` of A are multiplied by `B[g]`."""

    _operator = "tilus.std.grouped_gemm.MoeGemm"

    @classmethod
    def like(cls, a: Any, b: Any, ends: Any = None, c: Any = None, d: Any = None, **settings: Any) -> Gemm:  # type: ignore[override]
        """`bias` is a tensor of [groups, n]."""
        if not isinstance(bias := settings.get("bias"), str | None):
            settings = {"bias_dtype": read_example("bias", bias).dtype} | settings | {"bias": "column"}
        return super().like(a, b, c, d, **settings)

    def arguments(  # type: ignore[override]
        self,
        a: Any,
        b: Any,
        ends: Any,
        c: Any = None,
        d: Any = None,
        *,
        alpha: float = 1.0,
        beta: float | None = None,
        bias: Any = None,
        scale_a: Any = None,
        scale_b: Any = None,
    ) -> Call:
        """A is [m, k], B [groups, k, n], C and D [m, n], and `ends` is [groups] of int32, which the host never reads.

        `bias` and `scale_b` have one more axis than in `Gemm`, for the expert. Rows after the last end are not written.
        """
        call = Call().set(ldc=0)
        left = call.input("a", a, self.dtypes["a"], (None, None))
        m, k = left.shape
        right = call.input("b", b, self.dtypes["b"], (None, k, None), transposed=self.layouts["b"] == "column")
        groups, _, n = right.shape
        call.input("ends", ends, dtypes.int32, (groups,), contiguous=True)
        result = call.output("d", d, self.dtypes["d"], (m, n), may_be=["c"])
        rows = [left, result]
        if c is not None and call.given("c", c, self.add_c):
            rows.append(call.input("c", c, self.dtypes["c"], (m, n)))
        for each in rows:
            self._place(call, each, ())
            del call.scalars["stride_" + each.name]
        self._place(call, right, (groups,))
        if call.given("bias", bias, self.bias != "none"):
            call.input("bias", bias, self.dtypes["bias"], (groups, n), contiguous=True)
        along_n, along_k = -(-n // _SCALE_BLOCK), -(-k // _SCALE_BLOCK)
        shapes = {"row": [(m,), (groups, n)], "block": [(m, along_k), (groups, along_n, along_k)]}
        of_a, of_b = shapes.get(self.scales, [None, (groups,)])
        if call.given("scale_a", scale_a, self.scales != "none"):
            if of_a is None:
                self._vector(call, "scale_a", scale_a, 1)
            else:
                call.input("scale_a", scale_a, dtypes.float32, of_a, contiguous=True)
        if call.given("scale_b", scale_b, self.scales != "none"):
            call.input("scale_b", scale_b, dtypes.float32, of_b, contiguous=True)
        return call.set(groups=groups, m=m, n=n, k=k, alpha=alpha, beta=float(c is not None) if beta is None else beta)


def _require_apart(problems: list[Call]) -> None:
    """Problems run in no set order, so none may write what another uses."""
    members = [(index, each) for index, problem in enumerate(problems) for each in problem.operands.values()]
    results, inputs = (deque[tuple[int, Operand]](maxlen=_NEIGHBOURS) for _ in range(2))
    for member in sorted(members, key=lambda member: member[1].view.address):
        is_result = member[1].name == "d"
        pairs = [(result, member) for result in results] + [(member, each) for each in inputs if is_result]
        for (index, result), (other_index, other) in pairs:
            try:
                if index != other_index:
                    result.require_apart(other, may_be=())
            except ArgumentError:
                problem = f"is written, so it cannot overlap '{other.name}' of problem {other_index}"
                raise ArgumentError(f"in problem {index}, argument 'd' {problem}") from None
        if member[1].view.bytes:
            (results if is_result else inputs).append(member)


class _Table:
    """The problems of one call, as the rows that the kernel reads. It is a tensor of the host."""

    def __init__(self, problems: list[Call]) -> None:
        self.problems = problems
        self.words = array.array("q", [0] * (len(_COLUMNS) * max(len(problems), 1)))
        self.members = Call()  # every tensor of every problem
        for index, problem in enumerate(problems):
            self.members.operands |= {f"{name}[{index}]": each for name, each in problem.operands.items()}

    def __tilus_view__(self) -> View:
        address, count = self.words.buffer_info()
        return View(address, count * self.words.itemsize, True, "int64", (count,), None, None, None, self)

    def fill(self, moved: dict[str, int]) -> None:
        """`moved` has the addresses of the members that were copied to the device."""
        for index, problem in enumerate(self.problems):
            addresses = {name: moved.get(f"{name}[{index}]", x.view.address) for name, x in problem.operands.items()}
            row = [int((problem.scalars | addresses).get(column, 0)) for column in _COLUMNS]
            self.words[index * len(row) : (index + 1) * len(row)] = array.array("q", row)

    def torch_device(self) -> Any:
        """The GPU that has all the members, if they are PyTorch's."""
        torch, tensors = sys.modules.get("torch"), [each.tensor for each in self.members.operands.values()]
        if not torch or not all(isinstance(each, torch.Tensor) and each.is_cuda for each in tensors):
            return None
        devices = {each.device for each in tensors}
        return devices.pop() if len(devices) == 1 else None


class GroupedGemm(Gemm):
    """`Gemm` on lists of matrices, each problem with sizes and strides of its own."""

    _operator = "tilus.std.grouped_gemm.GroupedGemm"

    def __init__(self, *dtype: Any, **settings: Any) -> None:
        super().__init__(*dtype, **settings)
        # No parameter of this operator has the dtypes of the matrices, but those of a Gemm do.
        self.dtypes = Gemm(*dtype, **{name: each for name, each in settings.items() if name not in _CHOICES}).dtypes

    @classmethod
    def like(cls, a: Any, b: Any, c: Any = None, d: Any = None, *, bias: Any = None, **settings: Any) -> Gemm:
        """Takes lists, and looks at their first problem."""
        a, b, c, d, bias = (each[0] if isinstance(each, list | tuple) and each else each for each in (a, b, c, d, bias))
        return super().like(a, b, c, d, bias=bias, **settings)

    def using(self, **options: Any) -> "GroupedGemm":
        other = super().using(**options)
        other.dtypes = self.dtypes
        return other

    def arguments(
        self,
        a: Sequence[Any],
        b: Sequence[Any],
        c: Tensors = None,
        d: Tensors = None,
        *,
        alpha: float = 1.0,
        beta: float | None = None,
        bias: Tensors = None,
        scale_a: Tensors = None,
        scale_b: Tensors = None,
    ) -> Call:
        """Each list has one entry for each problem. The result is the list of the Ds."""
        lists = {"a": a, "b": b, "c": c, "d": d, "bias": bias, "scale_a": scale_a, "scale_b": scale_b}
        given = {name: each for name, each in lists.items() if each is not None}
        for name, each in given.items():
            if not isinstance(each, list | tuple) or len(each) != len(a):
                raise ArgumentError(f"argument '{name}' must be a list with an entry for each problem")
        beta = float(c is not None) if beta is None else beta
        problems = [self._problem(i, {name: each[i] for name, each in given.items()}, beta) for i in range(len(a))]
        if d is not None:
            _require_apart(problems)
        table, call = _Table(problems), Call()
        if device := table.torch_device():
            table.fill({})
            torch = sys.modules["torch"]
            call.input("table", torch.frombuffer(table.words, dtype=torch.int64).to(device), dtypes.int64)
        else:
            call.input("table", table, dtypes.int64)
        call.results.append([problem.results[0] for problem in problems])
        typical = {name: sum(int(each.scalars[name]) for each in problems) // max(len(a), 1) for name in "mnk"}
        all_aligned = bool(device) and all(map(self._is_aligned, problems))
        return call.set(groups=len(a), alpha=alpha, beta=beta, all_aligned=all_aligned, **typical)

    def tune(self, *arguments: Any, stream: Any = None, **named: Any) -> Schedule:
        """The tuner cannot copy what a table points to, so the trials write new Ds and not the given ones."""
        return super().tune(*arguments[:3], stream=stream, **named | {"d": None})

    def _problem(self, index: int, tensors: dict[str, Any], beta: float) -> Call:
        try:
            if beta and tensors.get("c") is None:
                raise ArgumentError(f"beta is {beta}, but there is no 'c'")
            problem = super().arguments(**tensors)
            for each in problem.operands.values():
                if each.name in ("a", "b", "c", "d") and len(each.shape) != 2:
                    each.refuse(f"must be a matrix, but has the shape {list(each.shape)}")
                if each.view.gpu is not None and each.view.address % self.dtypes[each.name].nbytes:
                    each.refuse("is not aligned to its elements")
                if each.name in ("a", "b", "c", "d") and max(*each.shape, problem.scalars["ld" + each.name]) >= 2**31:
                    each.refuse("has a size or a leading dimension that is not an int32")
            result, is_row_major = problem.operands["d"], self.layouts["d"] == "row"
            if problem.scalars["ldd"] < result.shape[is_row_major]:
                result.refuse("is written, so its strides cannot put two elements in one place")
        except ArgumentError as error:
            raise ArgumentError(f"in problem {index}, {error}") from None
        return problem

    def _is_aligned(self, problem: Call) -> bool:
        def is_whole(name: str) -> bool:
            matrix, size = problem.operands[name], self.dtypes[name].nbytes
            length = matrix.shape[self.layouts[name] == "row"]
            spans = matrix.view.address, problem.scalars["ld" + name] * size, length * size
            return all(span % _VECTOR_BYTES == 0 for span in spans)

        # The kernel judges C's lengths even where a call has none.
        return ("c" in problem.operands) == self.add_c and all(map(is_whole, problem.operands.keys() & set("abcd")))

    @contextmanager
    def _on_device(self, call: Call, stream: Any) -> Iterator[tuple[Engine, int, bytes]]:
        """A table of the host can be filled only once its members have their addresses on the device."""
        table = call.operands["table"].tensor
        if not isinstance(table, _Table):
            with super()._on_device(call, stream) as ready:
                yield ready
            return
        members = table.members.operands
        for operand in members.values():
            if isinstance(operand.tensor, Shape):
                operand.refuse("is a Shape, which has no data")
        slot, own_stream = _find_place(table.members) if members else _devices.default_place()
        handle = own_stream if stream is None else _stream_handle(stream)
        engine, device = self._engine(slot), _devices.get_device(slot)
        names, views = list(members), [*(each.view for each in members.values()), call.operands["table"].view]
        with _staging.gathered(type(self).__name__, device, handle, dict(enumerate(views))) as moved:
            table.fill({name: moved[index] for index, name in enumerate(names) if index in moved})
            _library.call("device_upload", device.handle, moved[len(names)], views[-1].address, views[-1].bytes)
            yield engine, handle, engine.pack(call.scalars | {"table": moved[len(names)]})
