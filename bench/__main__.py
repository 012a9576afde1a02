"""Times our kernels against their peers, and the compiler and simulator against their budgets.

  python3 -m bench gemm attention rows
  python3 -m bench gemm-example --shape 4096 --shape 512x4096x4096 -D stages=3,4 -D band=4,8
  python3 -m bench simulator check compile growth

The exit status is 1 if a result is wrong, or if no schedule of a workload runs. bench/README.md gives the method.
"""

import argparse
import functools
import importlib
import sys
import tempfile
from pathlib import Path

from tests.support.libtilus import TilusError, build_dir

from .isolation import Journal, run_apart
from .options import Options, parse_definition, parse_shape
from .summary import save, table

# Each group is a function that takes the Options and says whether all went well. It is imported only when chosen,
# because those that use a GPU need PyTorch.
GROUPS = {
    "gemm-example": "gemm_example.run",
    "softmax-example": "softmax_example.run",
    "simulator": "host.simulator",
    "check": "checking.run",
    "compile": "host.compile_time",
    "growth": "host.growth",
    "launch": "launch.launch",
    "cache": "launch.cache_hit",
    "python-launch": "python_calls.launch",
    "python-compile": "python_calls.first_call",
}
# Each of these is a module with a function `cases`, which bench/cases.py describes.
OPERATOR_GROUPS = [
    "gemm",
    "gemm_kinds",
    "gemm_training",
    "grouped",
    "conv",
    "attention",
    "attention_backward",
    "decode",
    "weight_only",
    "rows",
]
STEP_SECONDS = 10  # after which a kernel on the GPU counts as hung
SIMULATED_STEP_SECONDS = 300


def run_operators(groups: list[str], arguments: argparse.Namespace) -> bool:
    from .operators import Group, Settings  # these need PyTorch

    def run(group: str, settings: Settings, journal: Journal) -> None:
        Group(importlib.import_module(f"bench.{group}").cases, settings, journal).run()

    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(
            arguments.dry, arguments.candidates, arguments.pairs, arguments.seconds, arguments.only, folder
        )
        work = {group: functools.partial(run, group, settings) for group in groups}
        results, all_well = run_apart(work, SIMULATED_STEP_SECONDS if arguments.dry else STEP_SECONDS)
    if arguments.dry:
        return all_well
    if not results:
        print("bench: no case was timed", file=sys.stderr)
        return False
    print(table(results))
    if arguments.save:
        save(results, arguments.save)
    return all_well


def run_group(group: str, options: Options) -> bool:
    module, function = GROUPS[group].split(".")
    return bool(getattr(importlib.import_module(f"bench.{module}"), function)(options))


def main() -> int:
    sys.path.insert(0, str(build_dir().resolve() / "python"))
    parser = argparse.ArgumentParser("bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    names = [*OPERATOR_GROUPS, *GROUPS]
    parser.add_argument("groups", nargs="+", choices=names, metavar="GROUP", help=", ".join(names))
    parser.add_argument("--shape", action="append", default=[], type=parse_shape, help="such as 4096 or 16x4096x14336")
    parser.add_argument(
        "-D",
        action="append",
        default=[],
        type=parse_definition,
        metavar="NAME=A,B",
        help="binds a constant of the script; every combination of the values is timed",
    )
    parser.add_argument("--script", type=Path, help="times this script, which has the parameters of the group's own")
    parser.add_argument("--pairs", type=int, default=100, help="launches of each side (default: 100)")
    parser.add_argument("--candidates", type=int, default=24, help="schedules of an operator to try (default: 24)")
    parser.add_argument("--seconds", type=float, default=0.5, help="cuts the pairs of an operator's slow cases")
    parser.add_argument("--only", default="", metavar="TEXT", help="runs the operator cases with this in their names")
    parser.add_argument("--dry", action="store_true", help="checks small operator cases on the simulator, untimed")
    parser.add_argument("--save", type=Path, metavar="FILE", help="writes the operators' ratios, for bench.plot")
    arguments = parser.parse_args()
    if arguments.dry and arguments.save:
        parser.error("--dry times nothing, so there is nothing to --save")
    options = Options(arguments.shape, dict(arguments.D), arguments.script, arguments.pairs)

    operators = [group for group in arguments.groups if group in OPERATOR_GROUPS]
    try:
        outcomes = [run_operators(operators, arguments)] if operators else []
        outcomes += [run_group(group, options) for group in arguments.groups if group in GROUPS]
    except (TilusError, ModuleNotFoundError, OSError) as error:
        sys.exit(f"bench: {error}")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
