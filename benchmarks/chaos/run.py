"""Kills a search's processes at random, and checks that it loses nothing: ``python -m benchmarks.chaos``.

Each seed is one search. Its caller is started again after each death, on either its own cores or a cluster.
The seed fixes what is killed and after how many results, though not the timing of the processes themselves.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from benchmarks.chaos import search as chaos_search
from benchmarks.common.harness import describe_environment, markdown_table
from benchmarks.common.processes import Processes, is_alive, wait_for
from parsearch import read_journal

VICTIMS = ("child", "worker", "caller", "scheduler")
SLOTS = 2
#: Each slot has one fit running and one more submitted.
IN_FLIGHT = 2 * SLOTS
_CANDIDATES_PER_KILL = 3


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)
    fits: int = 0
    #: Fits that were started more than once.
    repeated: int = 0
    #: The rest must be zero. Results that had been stored or announced, and were then missing or changed.
    lost: int = 0
    #: Final scores that differ from an undisturbed run's.
    wrong: int = 0
    #: Fits that started after their result had been stored. Each resume repeats one, to check the journal.
    needless: int = 0
    orphans: int = 0

    @property
    def passed(self) -> bool:
        faults = self.lost + self.wrong + self.orphans
        resumes = self.kills["caller"] + self.kills["scheduler"]
        return not faults and self.needless <= resumes and self.repeated <= IN_FLIGHT * self.kills.total()


class Chaos:
    def __init__(self, processes: Processes, seed: int, candidates: int) -> None:
        self.tally = Tally(fits=candidates * chaos_search.FOLDS)
        self._processes = processes
        self._folder = processes.folder
        self._random = random.Random(seed)
        self._arguments = {"folder": str(self._folder), "candidates": candidates, "seed": seed}
        self._stored: dict[float, float] = {}
        self._seen: set[psutil.Process] = set()
        (self._folder / "slow").touch()
        self._start_cluster()
        self._start_caller(on_cluster=True)

    def _start_cluster(self) -> None:
        self._scheduler = self._processes.scheduler()
        self._workers = [self._processes.worker() for _ in range(SLOTS)]

    def _start_caller(self, on_cluster: bool) -> None:
        self._on_cluster = on_cluster
        place = {"client": self._processes.address} if on_cluster else {"n_jobs": SLOTS}
        arguments = {**self._arguments, **place, "journal": str(self._folder / "journal")}
        self._caller = self._processes.python("-m", chaos_search.__name__, json.dumps(arguments))
        self._arguments["seed"] = None

    def _lines(self, name: str) -> list[dict[str, Any]]:
        file = self._folder / f"{name}.jsonl"
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []

    def _await_results(self, count: int) -> None:
        def finished() -> int:
            if self._caller.poll() is not None:
                raise RuntimeError(f"The caller ended early:\n{self._processes.output.read_text()[-4000:]}")
            return len({line["fit"] for line in self._lines("announced")})

        wanted = finished() + count
        wait_for(lambda: finished() >= wanted)

    def strike(self, victim: str | None = None) -> None:
        self._await_results(self._random.randint(1, 4))
        time.sleep(self._random.uniform(0, chaos_search.FIT_SECONDS))
        victim = (
            victim or self._random.choices(VICTIMS, [8, 6, 5, 1] if self._on_cluster else [1, 0, 2, 0])[0]
        )
        family = {each.pid: each for root in (self._caller, *self._workers) for each in root.children(True)}
        self._seen.update(family.values())
        if victim == "child":
            fitting = (line["process"] for line in reversed(self._lines("started")))
            family[next(pid for pid in fitting if pid in family)].kill()
        elif victim == "worker":
            self._processes.kill(self._workers.pop(self._random.randrange(SLOTS)))
            self._workers.append(self._processes.worker())
        elif victim == "caller":
            self._processes.kill(self._caller)
        else:
            self._processes.kill(self._scheduler)
            self._caller.wait(60)
            for worker in self._workers:
                self._processes.kill(worker)
            self._start_cluster()
        self.tally.kills[victim] += 1
        self._audit()
        if victim in ("caller", "scheduler"):
            self._start_caller(on_cluster=self._random.random() < 0.7)

    def _audit(self) -> None:
        promised = {line["fit"] for line in self._lines("announced")}
        frame = read_journal(self._folder / "journal")
        now = dict(zip(frame["test_fit"], frame["test_accuracy"], strict=True))
        changed = {fit for fit, score in self._stored.items() if now.get(fit) != score}
        self.tally.lost += len(changed | (promised - now.keys()))
        self._stored = now

    def finish(self, expected: dict[str, list[float]]) -> Tally:
        (self._folder / "slow").unlink()
        if self._caller.wait(120):
            raise RuntimeError(f"The last caller failed:\n{self._processes.output.read_text()[-4000:]}")
        self._audit()
        for worker in self._workers:
            self._processes.kill(worker)
        with suppress(TimeoutError):
            wait_for(lambda: not any(map(is_alive, self._seen)), 10)
        final, started = json.loads((self._folder / "final.json").read_text()), self._lines("started")
        stored_at = {line["fit"]: line["time"] for line in reversed(self._lines("announced"))}
        tally = self.tally
        tally.orphans = sum(map(is_alive, self._seen))
        tally.wrong = sum(
            a != b for name in expected for a, b in zip(final[name], expected[name], strict=True)
        )
        tally.repeated = len(started) - tally.fits
        tally.needless = sum(line["time"] > stored_at.get(line["fit"], 0) for line in started)
        return tally


def run(seed: int, victims: list[str | None]) -> Tally:
    """One search, with a kill for each of ``victims``. None is chosen at random."""
    candidates = _CANDIDATES_PER_KILL * len(victims) + 5
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        # In the same folder, since that is a parameter, and an unseeded fit's seed depends on its parameters.
        expected = chaos_search.search(folder, candidates, seed, n_jobs=1)
        for log in Path(folder).glob("*.jsonl"):
            log.unlink()
        chaos = Chaos(processes, seed, candidates)
        for victim in victims:
            chaos.strike(victim)
        return chaos.finish(expected)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3])
    parser.add_argument("--kills", type=int, default=25, help="for each seed")
    options = parser.parse_args()
    tallies = {seed: run(seed, [None] * options.kills) for seed in options.seeds}
    counts = ("fits", "repeated", "lost", "wrong", "needless", "orphans")
    rows = [
        [seed, *(tally.kills[victim] for victim in VICTIMS), *(getattr(tally, name) for name in counts)]
        for seed, tally in tallies.items()
    ]
    print(markdown_table(["seed", *VICTIMS, *counts], rows), describe_environment(), sep="\n\n")
    return int(not all(tally.passed for tally in tallies.values()))
