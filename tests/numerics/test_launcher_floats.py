"""The launcher has only integers, and rounds a float to a whole number by its bits."""

import numpy as np
import pytest

from tests.support import Body, TilusError


@pytest.mark.parametrize("function", ["trunc", "floor", "ceil"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whole_numbers(simulator, dtype, function):
    limits = np.finfo(dtype)
    last_fraction = 2.0**limits.nmant - 0.5
    sizes = [0, limits.smallest_subnormal, 0.5, 1 - limits.epsneg, 1, 1 + limits.eps, 1.5, 3.75, 8, last_fraction]
    x = np.array([*sizes, last_fraction + 1.5, 1e30, limits.max, np.inf], dtype)
    x = np.concatenate([x, -x])
    lines = [f"self.assume(math.{function}(x{i}) == y{i})" for i in range(len(x))]
    arguments = {f"x{i}": each for i, each in enumerate(x)}
    arguments |= {f"y{i}": each for i, each in enumerate(getattr(np, function)(x))}
    body = Body("\n".join(lines), warps=1)
    simulator.run(body, **arguments)
    for wrong in (dtype(2.5), dtype(np.nan)):
        with pytest.raises(TilusError, match="must satisfy"):
            simulator.run(body, **arguments | {"x0": wrong, "y0": wrong})
