"""Cutting the pending runs into tasks, and keeping the workers busy with them."""

import collections
import operator
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait

from mccoco_gym.bench.store.reads import Seen
from mccoco_gym.bench.sweep.task import TASK_SECONDS, Played, Row, Task
from mccoco_gym.bench.sweep.workers import Workers

_TASK_RUNS = 1000
_SHARING = 256
"""More agents than this may be split between tasks, each of which draws the episode."""
_DIED = "the worker process died while it played this run: a crash, a kill or too little memory"
_seed = operator.itemgetter(0)


def most_tasks(backlogs: list[Task]) -> int:
    """How many processes the runs can keep busy."""
    return sum(len(set(map(_seed, runs))) + len(runs) // _SHARING for _, runs in backlogs)


def _take(backlog: Task, count: int) -> Task:
    """Remove at least `count` runs, or all that are left, up to the end of an episode."""
    env, runs = backlog
    last = _seed(runs[min(count, len(runs)) - 1])
    start, end = bisect_left(runs, last, key=_seed), bisect_right(runs, last, key=_seed)
    taken = runs[: min(end, max(count, start + _SHARING))]
    del runs[: len(taken)]
    return Task(env, taken)


def dispatch(backlogs: list[Task], workers: Workers, note: Callable[[Seen], None]) -> Iterator[list[Row]]:
    """Play everything, and yield the rows of the runs that have just ended, which may be none.

    A backlog holds all the pending runs of one env. Each row also has its `seed`, and as `settings` the keys of
    its env and agent. `note` is first given what their processes read.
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

    def __init__(self, backlogs: list[Task], workers: Workers) -> None:
        self.workers = workers
        self.waiting = collections.deque(backlogs)
        self.suspects: collections.deque[Task] = collections.deque()
        self.running: dict[Future[Played], Task] = {}
        self._alone: Task | None = None
        self._left = sum(len(backlog.runs) for backlog in backlogs)
        self._paces: dict[str, float] = {}

    def submit(self) -> None:
        if self.suspects and not self.running:
            self._alone = self.suspects.popleft()
            self.running[self.workers.submit(self._alone)] = self._alone
        count = self.workers.count()
        while self.waiting and not self.suspects and not self._alone and len(self.running) < self.workers.depth * count:
            backlog = self.waiting[0]
            # One episode until the pace is known; and less towards the end, so that all workers end together.
            timely = TASK_SECONDS / self._paces.get(backlog.env, TASK_SECONDS)
            share = self._left / (2 * count) if count > 1 else self._left
            task = _take(backlog, max(1, int(min(timely, share, _TASK_RUNS))))
            self._left -= len(task.runs)
            if not backlog.runs:
                self.waiting.popleft()
            self.running[self.workers.submit(task)] = task

    def collect(self, future: "Future[Played]") -> list[Row]:
        task = self.running.pop(future)
        runs, alone, self._alone = task.runs, task is self._alone, None
        try:
            rows, seconds, _ = future.result()
        except CancelledError:
            raise ConnectionError("the scheduler dropped the sweep's tasks") from None
        except self.workers.deaths:
            if not alone:
                agents = dict.fromkeys(agent for _, agent in runs)
                self.suspects += [Task(task.env, [run for run in runs if run[1] == agent]) for agent in agents]
                return []
            if len(runs) > 1:
                self.suspects += [Task(task.env, [run]) for run in runs]
                return []
            rows = [{"status": "failed", "message": _DIED}]
        else:
            self._paces[task.env] = max(seconds, 1e-6) / len(rows)
        if unplayed := runs[len(rows) :]:
            self.waiting.appendleft(Task(task.env, unplayed))
            self._left += len(unplayed)
        return [
            row | {"seed": seed, "settings": (task.env, agent)} for (seed, agent), row in zip(runs, rows, strict=False)
        ]
