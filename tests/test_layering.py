"""A folder includes only what lies below it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# What each folder may include besides itself, as prefixes of the path from the root.
MAY_INCLUDE = {
    "base": [],
    "lang": ["base/"],
    "ir": ["base/"],
    "frontend": ["base/", "lang/", "ir/"],
    "passes": ["base/", "ir/"],
    # The last three are the format of the manifest, and the limits of what it describes.
    "backend_ptx": ["base/", "ir/", "runtime/manifest_format.h", "runtime/manifest_ops.def", "runtime/device.h"],
    "runtime": ["base/plain_locale.h", "base/ascii.h"],
    "sim": ["base/", "ir/", "runtime/"],
    "libtilus": ["base/", "lang/", "ir/", "frontend/", "passes/", "backend_ptx/", "runtime/", "sim/"],
    "cli": ["libtilus/include/", "runtime/include/", "base/spelling.h"],
    "python": ["libtilus/include/", "runtime/include/", "base/spelling.h"],
}

# The simulator is evidence for the layout algebra only as long as it does not use it.
LAYOUT_ALGEBRA = ("ir/layout", "ir/shared_layout", "ir/fragment")


def includes(folder):
    """Each file in the folder, with each file of the project that it includes."""
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".c", ".h", ".def", ".re", ".y"):
            for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE):
                for target in (ROOT / name, path.parent / name):
                    if target.is_file():
                        yield str(path.relative_to(ROOT)), str(target.resolve().relative_to(ROOT.resolve()))


def test_every_folder_of_c_has_a_rule():
    folders = {path.parent.name for path in ROOT.glob("*/CMakeLists.txt")}
    assert folders - {"tests"} <= set(MAY_INCLUDE)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_no_include_goes_upwards(folder):
    allowed = (f"{folder}/", *MAY_INCLUDE[folder])
    assert [(path, target) for path, target in includes(folder) if not target.startswith(allowed)] == []


def test_simulator_does_not_use_the_layout_algebra():
    assert [(path, target) for path, target in includes("sim") if target.startswith(LAYOUT_ALGEBRA)] == []
