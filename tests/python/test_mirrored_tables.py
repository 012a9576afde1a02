"""The package spells out two of the compiler's tables, so that type checkers know their names. They must agree."""

import re

import tilusc
from tilusc import dtypes
from tilusc.upstream import target

from tests.python.support import ROOT


def test_the_package_has_every_dtype():
    names = set(re.findall(r'^DTYPE\(\w+, "(\w+)"', (ROOT / "ir/dtypes.def").read_text(), re.MULTILINE)) - {"void"}
    assert set(dtypes.BY_NAME) == names
    assert {name: getattr(tilusc, name).name for name in names} == {name: name for name in names}
    assert names <= set(dtypes.__all__)


def test_a_tilus_program_can_name_every_target():
    names = re.findall(r'\{"(sm_\w+)"', (ROOT / "ir/target.c").read_text())
    offered = {name: getattr(target, name) for name in target.__all__ if name.startswith("nvgpu_")}
    assert offered == {f"nvgpu_{name.replace('_', '')}": name for name in names}
