"""Makes the files of a release's folder that the product writes: python3 -m tests.compatibility.freeze FOLDER.

The folder already has relay.tls, program.c, settings.txt and operator/doubler.tls. Run this once, at the release,
with the build's package on PYTHONPATH.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.operators.packed_weights import Weights
from tests.support import ROOT, build_dir

CHECKSUM_BYTES = 16
# Rows, and the threads of the schedule that the stand-in for the driver makes the fastest for them.
WINNERS = {10: 64, 1000: 128}
# Each width of code, and each kind: the weights' dtype, the group's size, and whether there are zero points.
WEIGHT_FORMATS = [
    ("int1b", 0, False),
    ("uint2b", 64, True),
    ("float3_e1m1", 128, False),
    ("int4b", 128, False),
    ("uint4b", 32, True),
    ("int5b", 256, False),
    ("float6_e2m3", 48, True),
    ("uint7b", 16, True),
    ("float8_e4m3", 0, False),
]


def freeze_operator_record(release, scratch):
    build = build_dir().resolve()
    environment = {"PATH": os.environ["PATH"], "TILUS_CACHE_DIR": "cache", "LD_LIBRARY_PATH": f"{build}/tests/cli/mock"}
    command = [build / "tests/compatibility/operator_record", release / "operator"]
    subprocess.run(command, cwd=scratch, env=environment | {"MOCK_CUDA_FAST_THREADS": "128"}, check=True)
    [record] = {path.read_bytes()[CHECKSUM_BYTES:] for path in scratch.glob("cache/*/operators/*")}
    (release / "operator/tuning_record.txt").write_bytes(record)


def freeze_packed_weights(release):
    """Beside each buffer are the values that it stands for."""
    from tilusc import ops

    arrays, rng = {}, np.random.default_rng(0)
    for form in WEIGHT_FORMATS:
        weights = Weights.random(rng, 17, 130, "float16", *form)
        packed = ops.PackWeights(**weights.configuration).run(weights.codes, *factors_of(weights))
        arrays |= {form[0]: packed, f"{form[0]} values": weights.values().astype(np.float16)}
    np.savez_compressed(release / "packed_weights.npz", **arrays)


def factors_of(weights):
    return [each.astype(np.float16) for each in (weights.scales, weights.zeros) if each is not None]


def freeze(release, scratch):
    build = build_dir().resolve()
    environment = {"PATH": os.environ["PATH"], "TILUS_CACHE_DIR": "cache", "LD_LIBRARY_PATH": f"{build}/tests/cli/mock"}

    def tilusc(words, output, **more):
        command = [build / "tilusc", *words.split(), "-o", release / output]
        subprocess.run(command, cwd=scratch, env=environment | more, check=True)

    shutil.copy(release / "relay.tls", scratch)
    for folder in ["runtime", "libtilus"]:
        shutil.copytree(ROOT / folder / "include", release / "include", dirs_exist_ok=True)
    (release / "include/.clang-format").write_text("DisableFormat: true\nSortIncludes: Never\n")
    tilusc("relay.tls --arch sm_80 --assume x_ptr%16==0 --emit header --name relay", "include/relay.h")
    tilusc("relay.tls --arch sm_80", "sm_80.cubin")
    tilusc("relay.tls --arch sm_90a -D tma=True", "tma.cubin")
    for rows, threads in WINNERS.items():
        arguments = f"rows={rows} x_ptr=zeros:{rows}x32 y_ptr=zeros:{rows}x32"
        tilusc(f"tune relay.tls {arguments}", "tuned.cubin", MOCK_CUDA_FAST_THREADS=str(threads))
    [record] = scratch.glob("cache/*/tuning/*")
    (release / "tuning_record.txt").write_bytes(record.read_bytes()[CHECKSUM_BYTES:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(sys.argv[1]).resolve(), Path(scratch))
        freeze_operator_record(Path(sys.argv[1]).resolve(), Path(scratch))
        freeze_packed_weights(Path(sys.argv[1]))
