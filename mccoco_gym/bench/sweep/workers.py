"""Where tasks are played: in this process, in local processes, or on a Dask cluster."""

import math
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from joblib.externals import loky

from mccoco_gym.bench.sweep.recipes import Builder, Payload
from mccoco_gym.bench.sweep.task import Played, Task, play

_CONNECT_SECONDS = 10
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_served: list[Builder | Payload] = []
"""In a worker, the payload of the latest sweep, which its first task opens."""
_one_task = threading.Lock()


class Workers:
    """This process alone.

    Attributes:
        deaths: What a task's future raises where the process that played it died.
        depth: How many tasks to have under way for each worker, so that none waits for its next.
    """

    deaths: tuple[type[BaseException], ...] = ()
    depth = 1

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def count(self) -> int:
        """How many tasks can be played at once."""
        return 1

    def submit(self, task: Task) -> "Future[Played]":
        future: Future[Played] = Future()
        future.set_result(play(self._builder, task))
        return future

    def close(self) -> None:
        """Stop all work."""


class Processes(Workers):
    """Local processes. They never import `__main__`, so a script needs no guard.

    Args:
        known_threads: From `prepare_to_fork`. If no other thread has started since, the workers are forks of this
            process and start at once. Otherwise each must import everything again.
    """

    deaths, depth = (BrokenExecutor,), 2

    def __init__(self, builder: Builder, jobs: int, known_threads: set[str]) -> None:
        self._builder, self._jobs = builder, jobs
        if known_threads and _threads() <= known_threads:
            self._pool = self._start("fork", builder)
            self._pool.submit(int)  # The first task forks, and no thread may start before it.
        else:
            self._pool = self._start("loky", builder.payload)

    def _start(self, method: str, served: Builder | Payload) -> Any:
        context = multiprocessing.get_context(method)
        start = {"initializer": _serve, "initargs": (served, os.getpid())}
        return loky.ProcessPoolExecutor(self._jobs, context=context, env=_ONE_THREAD, **start)

    def count(self) -> int:
        return self._jobs

    def submit(self, task: Task) -> "Future[Played]":
        try:
            future: Future[Played] = self._pool.submit(_play_served, task)
        except BrokenExecutor:
            self.close()
            self._pool = self._start("loky", self._builder.payload)
            future = self._pool.submit(_play_served, task)
        return future

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


class Cluster(Workers):
    """The workers of a Dask scheduler, which share nothing with this machine but the installed package."""

    def __init__(self, payload: Payload, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise ValueError('scheduler needs Dask: pip install "mccoco-gym[dask]"') from None
        self.deaths, self.depth = (distributed.KilledWorker,), 2
        packed = pickle.dumps(payload)
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot reach the scheduler {address!r}: {error}") from None
        # The result of a task, unlike scattered data, outlives the workers that held it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._payload = self._client.submit(bytes, packed, key=f"mccoco-payload-{payload.token}")
        self._token, self._executor = payload.token, self._client.get_executor(pure=False)
        self._count, self._counted = 0, -math.inf

    def count(self) -> int:
        if self._client.status != "running":
            raise ConnectionError("the connection to the scheduler was lost")
        if time.monotonic() > self._counted + 1:
            self._count, self._counted = len(self._client.nthreads()), time.monotonic()
        return self._count

    def submit(self, task: Task) -> "Future[Played]":
        future: Future[Played] = self._executor.submit(_play_packed, self._token, self._payload, task)
        return future

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


def prepare_to_fork() -> set[str]:
    """The threads of a process that has only imported this package. A fork needs none of them.

    It also keeps libraries loaded from now on to one thread, so it is for a process that the sweep owns.
    """
    os.environ.update(_ONE_THREAD)
    return _threads()


def _threads() -> set[str]:
    return set(os.listdir("/proc/self/task")) if sys.platform == "linux" else set()


def _serve(served: Builder | Payload, parent: int) -> None:
    """Set up a local worker. It leaves Ctrl-C to its parent, and ends when its parent does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    _served[:] = [served]


def _play_served(task: Task) -> Played:
    [served] = _served
    builder = _served[0] = Builder(served) if isinstance(served, Payload) else served
    played = play(builder, task)
    sys.stdout.flush()  # What an agent printed would be lost when the worker is stopped.
    return played


def _play_packed(token: str, packed: bytes, task: Task) -> Played:
    with _one_task:
        if not (_served and isinstance(_served[0], Builder) and _served[0].payload.token == token):
            _served[:] = [pickle.loads(packed)]
        return _play_served(task)
