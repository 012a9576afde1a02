"""Runs each group in a process of its own, so that a kernel that faults or hangs costs only its own measurement.

The groups compile at the same time, and take turns on the GPU.
"""

import contextlib
import fcntl
import multiprocessing
import multiprocessing.connection
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from .summary import Result

MOST_RESTARTS = 4


@contextlib.contextmanager
def gpu_turn(timing: bool) -> Iterator[None]:
    """Whoever times has the GPU alone, among all the benchmarks on this machine."""
    with (Path(tempfile.gettempdir()) / "tilus-bench.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if timing else fcntl.LOCK_SH)
        yield


class Journal:
    """What a group's process tells its parent. `settled` names the steps that earlier processes ended or died in."""

    def __init__(self, pipe: Connection, settled: set[str], step_seconds: int) -> None:
        self._pipe = pipe
        self._settled = settled
        self._step_seconds = step_seconds

    def say(self, text: str) -> None:
        self._pipe.send(("say", text))

    def fail(self, text: str) -> None:
        self._pipe.send(("fail", text))

    def record(self, result: Result) -> None:
        self._pipe.send(("record", result))

    def begin(self, step: str) -> bool:
        """False if an earlier process died in this step. Otherwise this one dies if the step takes too long."""
        if step in self._settled:
            return False
        self._pipe.send(("begin", step))
        signal.alarm(self._step_seconds)
        return True

    def finish(self, case: str) -> None:
        self._pipe.send(("finish", case))
        signal.alarm(0)

    def is_pending(self, case: str, wanted_part: str) -> bool:
        return wanted_part in case and case not in self._settled


@dataclass
class Progress:
    work: Callable[[Journal], None]
    settled: set[str] = field(default_factory=set)
    step: str | None = None
    restarts: int = 0


def run_apart(groups: Mapping[str, Callable[[Journal], None]], step_seconds: int) -> tuple[list[Result], bool]:
    """Gives the results, and whether all went well. CUDA must not have been used in this process, since it forks."""
    forking = multiprocessing.get_context("fork")
    progress = {name: Progress(work) for name, work in groups.items()}
    running: dict[object, tuple[str, Connection, multiprocessing.process.BaseProcess]] = {}
    results: list[Result] = []
    all_well = True

    def start(name: str) -> None:
        reader, writer = forking.Pipe(duplex=False)
        journal = Journal(writer, progress[name].settled, step_seconds)
        process = forking.Process(target=progress[name].work, args=(journal,), daemon=True)
        process.start()
        writer.close()
        running[reader] = (name, reader, process)

    for name in groups:
        start(name)
    while running:
        for ready in multiprocessing.connection.wait([reader for _, reader, _ in running.values()]):
            name, reader, process = running[ready]
            state = progress[name]
            try:
                kind, content = reader.recv()
            except EOFError:
                del running[ready]
                process.join()
                if process.exitcode:
                    all_well = False
                    step = f" in: {state.step}" if state.step else ""
                    print(f"{name}: DIED with status {process.exitcode}{step}", flush=True)
                    if state.step and state.restarts < MOST_RESTARTS:
                        state.settled.add(state.step)
                        state.step, state.restarts = None, state.restarts + 1
                        start(name)
                continue
            if kind == "begin":
                state.step = content
            elif kind == "finish":
                state.settled.add(content)
                state.step = None
            elif kind == "record":
                results.append(content)
            else:
                all_well &= kind != "fail"
                print(f"{name}: {content}", flush=True)
    return results, all_well
