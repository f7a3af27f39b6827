"""Cutting the pending runs into tasks, and keeping the workers busy with them."""

import collections
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait

import numpy as np

from mccoco_gym.bench.store.reads import Seen
from mccoco_gym.bench.sweep.task import TASK_SECONDS, Played, Row, Task
from mccoco_gym.bench.sweep.workers import Workers
from mccoco_gym.checks import Integers

_TASK_RUNS = 1000
_SHARING = 256
"""More agents than this may be split between tasks, each of which draws the episode."""
_DIED = "the worker process died while it played this run: a crash, a kill or too little memory"


class Backlog:
    """The pending episodes of one env."""

    def __init__(self, env: str, pending: Mapping[str, Integers]) -> None:
        seeds = np.concatenate(list(pending.values()))
        order = np.argsort(seeds, kind="stable")
        self.env, self._keys, self._seeds = env, list(pending), seeds[order]
        self._agents = np.repeat(np.arange(len(pending)), [len(some) for some in pending.values()])[order]
        self.most_tasks = len(np.unique(seeds)) + len(seeds) // _SHARING

    def __len__(self) -> int:
        return len(self._seeds)

    def take(self, runs: int) -> Task:
        """At least `runs` runs, or all that are left, up to the end of an episode."""
        last = self._seeds[min(runs, len(self)) - 1]
        start, end = (int(np.searchsorted(self._seeds, last, side)) for side in ("left", "right"))
        stop = min(end, max(runs, start + _SHARING))
        episodes: dict[int, list[str]] = {}
        for seed, agent in zip(self._seeds[:stop].tolist(), self._agents[:stop].tolist(), strict=True):
            episodes.setdefault(seed, []).append(self._keys[agent])
        self._seeds, self._agents = self._seeds[stop:], self._agents[stop:]
        return Task(self.env, list(episodes.items()))


def dispatch(backlogs: list[Backlog], workers: Workers, note: Callable[[Seen], None]) -> Iterator[list[Row]]:
    """Play everything, and yield the rows of the runs that have just ended, which may be none.

    Each row also has its `seed`, and as `settings` the keys of its env and agent. `note` is first given what
    their processes read.
    """
    work = _Work(backlogs, workers)
    while work.waiting or work.suspects or work.running:
        work.submit()
        if not work.running:
            time.sleep(0.2)
        ended = wait(work.running, 1, FIRST_COMPLETED).done
        sound = {future for future in ended if not future.cancelled() and future.exception() is None}
        for future in sound:
            note(future.result().seen)
        yield [row for future in sound for row in work.collect(future)]
        for future in ended - sound:  # Last, since one may end the sweep.
            yield work.collect(future)


class _Work:
    """The state of a dispatch.

    When a process dies, nobody knows which run killed it. The runs that were under way are played again with
    nothing beside them, first by agent and then one by one, and only a run that dies even so has failed.
    """

    def __init__(self, backlogs: list[Backlog], workers: Workers) -> None:
        self.workers = workers
        self.waiting = collections.deque(backlogs)
        self.suspects: collections.deque[Task] = collections.deque()
        self.running: dict[Future[Played], Task] = {}
        self._alone: Task | None = None
        self._left = sum(map(len, backlogs))
        self._paces: dict[str, float] = {}

    def submit(self) -> None:
        if self.suspects and not self.running:
            self._alone = self.suspects.popleft()
            self.running[self.workers.submit(self._alone)] = self._alone
        while self.waiting and not self.suspects and not self._alone and len(self.running) < self.workers.room():
            backlog, count = self.waiting[0], self.workers.count()
            # One episode until the pace is known; and less towards the end, so that all workers end together.
            timely = TASK_SECONDS / self._paces.get(backlog.env, TASK_SECONDS)
            share = self._left / (2 * count) if count > 1 else self._left
            task = backlog.take(max(1, int(min(timely, share, _TASK_RUNS))))
            self._left -= len(task.runs())
            if not backlog:
                self.waiting.popleft()
            self.running[self.workers.submit(task)] = task

    def collect(self, future: "Future[Played]") -> list[Row]:
        task = self.running.pop(future)
        runs, alone, self._alone = task.runs(), task is self._alone, None
        try:
            rows, seconds, _ = future.result()
        except CancelledError:
            raise ConnectionError("the scheduler dropped the sweep's tasks") from None
        except self.workers.deaths:
            if not alone or len(runs) > 1:
                for agent, seeds in _by_agent(runs).items():
                    episodes = [(seed, [agent]) for seed in seeds.tolist()]
                    shares = [[episode] for episode in episodes] if alone else [episodes]
                    self.suspects += [Task(task.env, share) for share in shares]
                return []
            rows = [{"status": "failed", "message": _DIED}]
        else:
            self._paces[task.env] = max(seconds, 1e-6) / len(rows)
        if unplayed := runs[len(rows) :]:
            self.waiting.appendleft(Backlog(task.env, _by_agent(unplayed)))
            self._left += len(unplayed)
        return [
            row | {"seed": seed, "settings": (task.env, agent)} for (seed, agent), row in zip(runs, rows, strict=False)
        ]


def _by_agent(runs: list[tuple[int, str]]) -> dict[str, Integers]:
    seeds: dict[str, list[int]] = {}
    for seed, agent in runs:
        seeds.setdefault(agent, []).append(seed)
    return {agent: np.array(some) for agent, some in seeds.items()}
