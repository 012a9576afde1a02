"""Checks and times one group of operator cases: the default schedule, the fastest one, and the peers."""

import math
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from tests.support.libtilus import Kernel, Library, TilusError

from .accuracy import Judge
from .backends import OnGpu, OnSimulator
from .cases import Case, CaseMaker, Peer, listed
from .isolation import Journal, gpu_turn
from .schedules import Candidate, build_all, rank, remarks
from .summary import Result
from .timing import Launcher, in_turn

FEWEST_ROUNDS = 6
SWEEP_ROUNDS = 15
SIMULATED_CANDIDATES = 2


@dataclass(frozen=True)
class Settings:
    dry: bool  # on the simulator, with small cases
    candidates: int  # how many of the ranked schedules are tried
    rounds: int
    seconds: float  # for each timing of a case; slow cases get fewer rounds
    only: str  # a part of the names of the cases to run
    cache_dir: str


@dataclass(frozen=True)
class Entrant:
    name: str
    launch: Launcher
    error: float


class Group:
    def __init__(self, cases: CaseMaker, settings: Settings, journal: Journal) -> None:
        self._cases = cases
        self._settings = settings
        self._journal = journal
        self._backend = OnSimulator(Library()) if settings.dry else OnGpu(Library())
        torch.backends.cudnn.benchmark = True

    def run(self) -> None:
        device, settings, journal = self._backend.device, self._settings, self._journal
        journal.say(f"{device.name}, {device.num_sms} SMs, PyTorch {torch.__version__}")
        with gpu_turn(timing=False):
            wanted = (case for case in self._cases(settings.dry) if journal.is_pending(case.name, settings.only))
            ranked = {case.name: self._rank(case)[: self._count_candidates(case)] for case in wanted}
            torch.cuda.empty_cache()
        kernels = build_all(device, (one for each in ranked.values() for one in each), settings.cache_dir)
        with gpu_turn(timing=not settings.dry):
            torch.manual_seed(0)
            for case in self._cases(settings.dry):
                if ranked.get(case.name):
                    try:
                        self._measure(case, {candidate: kernels[candidate] for candidate in ranked[case.name]})
                    except Exception:  # the other cases still run, unless this one has ruined the CUDA context
                        journal.fail(f"{case.name} | {traceback.format_exc()}")
                        if not settings.dry:
                            torch.cuda.synchronize()
                    journal.finish(case.name)
            torch.cuda.empty_cache()

    def _count_candidates(self, case: Case) -> int | None:
        if not case.tunes:
            return 1
        if self._settings.dry:
            return min(self._settings.candidates, SIMULATED_CANDIDATES)
        return None if case.choose else self._settings.candidates

    def _rank(self, case: Case) -> list[Candidate]:
        try:
            return rank(self._backend.device, case)
        except TilusError as error:
            self._journal.fail(f"{case.name} | refused: {error}")
            return []

    def _measure(self, case: Case, kernels: Mapping[Candidate, Kernel | TilusError]) -> None:
        self._journal.begin(case.name)
        judge = Judge(case)
        peers = [peer for peer in case.peers if self._peer_runs(case, peer.name, peer.launch)]
        ours: list[Entrant] = []
        for candidate, kernel in kernels.items():
            label = f"{case.name} | {candidate.schedule}"
            if isinstance(kernel, TilusError):
                self._journal.fail(f"{label} | does not compile\n{kernel}")
            elif self._journal.begin(label) and (launch := self._launch_once(case, kernel, label)):
                if complaint := judge.complaint():
                    self._journal.fail(f"{label} | WRONG: {complaint}")
                else:
                    ours.append(Entrant(candidate.schedule + remarks(kernel), launch, judge.error(case.outputs)))
        if self._settings.dry:
            for each in ours:
                self._journal.say(f"{case.name} | {each.name} | error {each.error:.2e}, theirs {judge.peer_error:.2e}")
        elif ours:
            self._journal.begin(case.name)
            self._race(case, ours, peers, judge.peer_error)

    def _race(self, case: Case, ours: Sequence[Entrant], peers: Sequence[Peer], peer_error: float) -> None:
        """All run together to find the fastest. Those are timed afresh in pairs: the least of many noisy times is too
        low, and a slow third party would leave the card cooler."""
        times = self._time([*(each.launch for each in ours), *(peer.launch for peer in peers)], SWEEP_ROUNDS)
        our_times, peer_times = times[: len(ours)], times[len(ours) :]
        for each, micros in zip(ours, our_times, strict=True):
            self._journal.say(f"    {micros:9.1f} us {min(peer_times, default=math.nan) / micros:6.3f} {each.name}")
        default, tuned = ours[0], ours[our_times.index(min(our_times))]
        by_speed = [peer for _, peer in sorted(zip(peer_times, peers, strict=True), key=lambda pair: pair[0])]
        for row in dict.fromkeys(peer.row for peer in peers):
            peer = next(peer for peer in by_speed if peer.row == row)
            pairs = {each: self._time([each.launch, peer.launch], self._settings.rounds) for each in {default, tuned}}
            ratios = [pairs[each][1] / pairs[each][0] for each in (default, tuned)]
            micros, peer_micros = pairs[tuned]
            self._journal.say(
                f"{case.name} | {peer.name} {peer_micros:.1f} us | default {ratios[0]:.3f} | tuned {ratios[1]:.3f}, "
                f"{micros:.1f} us, {case.work / micros:.0f} {case.unit}"
                f" | error {tuned.error:.2e}, theirs {peer_error:.2e}"
            )
            self._journal.record(Result(row, case.name, peer.name, *(peer.scale * ratio for ratio in ratios)))

    def _peer_runs(self, case: Case, name: str, launch: Launcher) -> bool:
        try:
            launch()
        except (RuntimeError, NotImplementedError) as error:
            self._journal.say(f"{case.name} | {name} cannot run it: {str(error)[:200]}")
            return False
        return True

    def _launch_once(self, case: Case, kernel: Kernel, label: str) -> Launcher | None:
        try:
            launch = self._backend.bind(kernel, case)
        except TilusError as error:
            self._journal.fail(f"{label} | refused: {error}")
            return None
        for output in listed(case.outputs):
            output.fill_(math.nan if output.is_floating_point() else torch.iinfo(output.dtype).max)
        launch()
        return launch

    def _time(self, sides: Sequence[Launcher], most_rounds: int) -> list[float]:
        start = time.perf_counter()
        in_turn(sides, 1)
        affordable = int(self._settings.seconds / (time.perf_counter() - start))
        return in_turn(sides, min(most_rounds, max(FEWEST_ROUNDS, affordable)))
