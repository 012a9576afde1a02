"""A uint64 beside a signed integer, and 64-bit operands at launch. Each result is Python's, wrapped to its dtype."""

import itertools
import operator

import numpy as np
import pytest

from tests.support import Body, Output, TilusError

UNSIGNED = [1, 2, 7, 2**32, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 7, 2**64 - 1]


def signed_values(dtype):
    limits = np.iinfo(dtype)
    return [limits.min, limits.min + 1, -7, -1, 0, 1, 7, limits.max]


def truncating_quotient(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


DIVISIONS = {"{} / {}": truncating_quotient, "{} // {}": operator.floordiv, "{} % {}": operator.mod}
OPERATIONS = DIVISIONS | {
    "{} + {}": operator.add,
    "{} - {}": operator.sub,
    "{} * {}": operator.mul,
    "min({}, {})": min,
    "max({}, {})": max,
    "{} == {}": operator.eq,
    "{} != {}": operator.ne,
    "{} < {}": operator.lt,
    "{} <= {}": operator.le,
    "{} > {}": operator.gt,
    "{} >= {}": operator.ge,
}


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


def operand_pairs(dtype, signed_first):
    """The dtypes of the two sides, and their values. Nothing is divided by zero."""
    if signed_first:
        return (dtype, "uint64"), list(itertools.product(signed_values(dtype), UNSIGNED))
    return ("uint64", dtype), [(x, y) for x in [0, *UNSIGNED] for y in signed_values(dtype) if y]


mixed = pytest.mark.parametrize(("dtype", "signed_first"), [*itertools.product(["int32", "int64"], [True, False])])


@mixed
@pytest.mark.parametrize("kind", ["tiles", "scalars"])
def test_run_time_values(device, kind, dtype, signed_first):
    dtypes, pairs = operand_pairs(dtype, signed_first)
    x, y = (np.array(column, own) for column, own in zip(zip(*pairs, strict=True), dtypes, strict=True))
    lines = [f"for i in range({len(pairs)}):"]
    for name in "xy":
        lines.append(
            f"    {name}_i = self.load_global({name}, offsets=[i], shape=[1]){'.item()' * (kind == 'scalars')}"
        )
    for row, text in enumerate(OPERATIONS):
        text = text.replace("min", "self.minimum").replace("max", "self.maximum") if kind == "tiles" else text
        result = f"int64({text.format('x_i', 'y_i')})"
        lines.append(f"    self.put(out, {row * len(pairs)} + i, {result}{'.item()' * (kind == 'tiles')})")
    expected = [wrapped(meaning(*pair)) for meaning in OPERATIONS.values() for pair in pairs]
    device.run(Body("\n".join(lines), warps=1), x=x, y=y, out=Output(np.array(expected, np.int64)))


@mixed
def test_constants(simulator, dtype, signed_first):
    (first, second), pairs = operand_pairs(dtype, signed_first)
    lines = [
        f"assert int64({text.format(f'{first}({x})', f'{second}({y})')}) == int64({wrapped(meaning(x, y))})"
        for text, meaning in OPERATIONS.items()
        for x, y in pairs
    ]
    simulator.compile(Body("\n".join(lines)))


@pytest.mark.parametrize("dtypes", [("int64", "uint64"), ("uint64", "int64"), ("uint64", "uint64")], ids="-".join)
def test_the_launcher(simulator, dtypes):
    """It has only signed 64-bit arithmetic."""
    first, second = (UNSIGNED if dtype == "uint64" else signed_values(dtype) for dtype in dtypes)
    pairs = [(x, y) for x, y in itertools.product(first, second) if y]
    for text, meaning in DIVISIONS.items():
        for start in range(0, len(pairs), 18):
            checked = dict(enumerate(pairs[start : start + 18]))
            lines = [
                f"self.assume(int64({text.format(f'x{i}', f'y{i}')}) == {wrapped(meaning(x, y))})"
                for i, (x, y) in checked.items()
            ]
            arguments = {
                f"{name}{i}": np.dtype(dtype).type(value)
                for i, pair in checked.items()
                for name, dtype, value in zip("xy", dtypes, pair, strict=True)
            }
            simulator.run(Body("\n".join(lines), warps=1), **arguments)


@pytest.mark.parametrize("count", [0, 1, 63, 64])
def test_the_launcher_shifts_zeros_into_a_uint64(simulator, count):
    body, x = Body("self.assume(x >> count == result)"), 2**64 - 2
    simulator.run(body, x=np.uint64(x), count=count, result=np.uint64(x >> count))
    with pytest.raises(TilusError, match="must satisfy"):
        simulator.run(body, x=np.uint64(x), count=count, result=np.uint64(2**64 - 1))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_the_upper_half_of_a_shift_count_counts(device, dtype):
    counts = np.array([0, 3, 64, 2**32, 2**32 + 1, 2**62], dtype)
    body = f"""
        self.write(left, self.read(x) << self.read(counts))
        self.write(right, self.read(x) >> self.read(counts))
        self.put(single, 0, n >> counts[4].item())
        self.put(single, 1, int32(-9) << {dtype}(2**32))
    """
    device.run(
        Body(body),
        n=9,
        x=np.full(len(counts), -9, np.int64),
        counts=counts,
        left=Output([-9, -72, 0, 0, 0, 0], "int64"),
        right=Output([-9, -2, -1, -1, -1, -1], "int64"),
        single=Output([0, 0], "int32"),
    )
