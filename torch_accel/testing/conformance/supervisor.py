"""Run a suite in a worker process, and start another when that one crashes or hangs."""

import multiprocessing
import signal
from pathlib import Path
from typing import Any

from torch_accel.testing.conformance import worker
from torch_accel.testing.conformance.case import CaseId, Options, Outcome, Verdict

_LOADING_SECONDS = 600


class SuiteError(Exception):
    """The suite could not be loaded."""


class _WorkerLost(Exception):
    pass


class Supervisor:
    def __init__(self, suite: str, options: Options, log: Path) -> None:
        self._suite, self._options, self._log = suite, options, log
        self.cases = self._start()

    def run(self, case: CaseId) -> Verdict:
        if not self._process.is_alive():
            self._start()
        try:
            self._connection.send(case)
            verdict: Verdict = self._receive(self._options.timeout)
        except _WorkerLost as loss:
            return Verdict(Outcome.ERROR, str(loss))
        return verdict

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def _start(self) -> list[CaseId]:
        # A forked child could not use the device.
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(
            target=worker.serve, args=(theirs, self._suite, self._options, self._log)
        )
        self._process.start()
        theirs.close()
        try:
            answer: list[CaseId] | str = self._receive(_LOADING_SECONDS)
        except _WorkerLost as loss:
            answer = str(loss)
        if isinstance(answer, str):
            self.close()
            raise SuiteError(f"cannot load {self._suite}: {answer} (see {self._log})")
        return answer

    def _receive(self, seconds: float) -> Any:
        try:
            if self._connection.poll(seconds):
                return self._connection.recv()
            problem = f"hung: no result in {seconds:g} s"
        except (EOFError, ConnectionError):
            self._process.join(seconds)
            status = self._process.exitcode or 0
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            problem = f"crashed: {cause}"
        except KeyboardInterrupt:
            self.close()
            raise
        self.close()
        raise _WorkerLost(problem)
