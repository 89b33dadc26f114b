"""Child processes that log to a file and cannot outlive the lab."""

import contextlib
import ctypes
import os
import random
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

from .tools import LabError

T = TypeVar("T")
PRCTL = ctypes.CDLL(None).prctl
PR_SET_PDEATHSIG = 1


class Process:
    """Start it from the main thread: the kernel kills it when the starting thread ends."""

    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log_file = log
        with open(log, "ab") as out:
            self.popen = subprocess.Popen(
                command,
                cwd=log.parent,
                # Nothing is inherited, so no proxy or kubeconfig of the user's leads off loopback.
                env={"PATH": os.environ["PATH"], "HOME": str(log.parent), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
                preexec_fn=lambda: PRCTL(PR_SET_PDEATHSIG, signal.SIGKILL),
            )

        # Popen returns once the program has been executed, so the cost of forking Python is left out.
        self.started = time.time()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    @property
    def alive(self) -> bool:
        return self.popen.poll() is None

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def terminate(self) -> int:
        self.popen.terminate()
        return self.popen.wait(30)

    def until(self, condition: Callable[[], T | None], what: str, timeout: float = 120) -> T:
        def check() -> T | None:
            if not self.alive:
                raise LabError(f"{self.log_file.stem} exited while waiting for {what}:\n{self.log[-3000:]}")
            with contextlib.suppress(OSError):
                return condition()
            return None

        return eventually(check, what, timeout)

    def wait_for_log(self, text: str, timeout: float = 120) -> None:
        self.until(lambda: text in self.log, f"{text!r} in the log", timeout)

    def kibibytes(self, field: str = "VmRSS") -> int:
        return int(Path(f"/proc/{self.popen.pid}/status").read_text().split(f"{field}:")[1].split()[0])

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.popen.pid}/fd"))

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.popen.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@contextmanager
def repeating(step: Callable[[], object], pause: float = 0.3) -> Iterator[None]:
    """Runs `step` again and again in a thread. Its exception ends that, and is raised on the way out."""
    stop = threading.Event()

    def loop() -> None:
        while not stop.wait(pause):
            step()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(loop)
        try:
            yield
        finally:
            stop.set()
            running.result()


def eventually(condition: Callable[[], T | None], what: str, timeout: float = 40) -> T:
    """Returns the first true result."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result


def keep_to_own_cores(worker: int, workers: int) -> None:
    """For this process and its children, which mostly wake each other. Across cores that costs far more."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[worker % len(cores) :: workers])


# A server takes a while to bind its port. Until this process ends, no other lab picks one of these.
CLAIMS: list[socket.socket] = []


def free_port() -> int:
    """Below the range that the kernel hands out, so that no connection takes it meanwhile."""
    while True:
        port = random.randrange(15000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        CLAIMS.append(claim)
        with socket.socket() as probe, contextlib.suppress(OSError):
            claim.bind(f"\0infracluster-lab-port-{port}")
            probe.bind(("127.0.0.1", port))
            return port
