"""Commands in forked copies of this process: real processes, with Python's start-up already behind them."""

import ctypes
import os
import pickle
import signal
import sys
import traceback

import pytest

from tests.support.project import Done

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's ptrace or capabilities")

_TRACE_ME, _TO_NEXT_CALL = 0, 24
_CAPABILITIES_V3 = 0x20080522


def _call_libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) == -1:
        raise OSError(ctypes.get_errno(), f"{name} failed")


def _ptrace(request, pid):
    _call_libc("ptrace", request, pid, None, None)


def start(work):
    """Returns a function that waits for `work` and gives its result."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            try:
                outcome = work(), None
            except BaseException:
                outcome = None, traceback.format_exc()
            with open(writing, "wb") as pipe:
                pickle.dump(outcome, pipe)
        finally:
            os._exit(0)
    os.close(writing)

    def finish():
        with open(reading, "rb") as pipe:
            data = pipe.read()
        os.waitpid(pid, 0)
        result, failure = pickle.loads(data)
        assert failure is None, failure
        return result

    return finish


def restricted(project, line, restrict) -> Done:
    def work():
        restrict()
        return project.swarm(line)

    return start(work)()


def obey_permissions():
    """Root ignores them only by its capabilities. Without those it is the files' owner and no more."""
    _call_libc("capset", (ctypes.c_uint32 * 2)(_CAPABILITIES_V3, 0), (ctypes.c_uint32 * 6)())


def step(project, line, stop):
    """Hold the command before each of its system calls, and SIGKILL it once `stop(number)` holds. True if killed.

    A process changes the disk only by system calls, so these are all the states that a kill can leave.
    """
    if (pid := os.fork()) == 0:
        code = 70
        try:
            _ptrace(_TRACE_ME, 0)
            os.kill(os.getpid(), signal.SIGSTOP)
            code = project.swarm(line).code
        finally:
            os._exit(code)
    stops = 0
    while os.WIFSTOPPED(status := os.waitpid(pid, 0)[1]):
        # After the first stop they come in pairs: into a call, and out of it.
        if stops % 2 and stop(stops // 2):
            os.kill(pid, signal.SIGKILL)
        else:
            _ptrace(_TO_NEXT_CALL, pid)
        stops += 1
    assert stops, "this machine does not let a process trace its child"
    assert os.waitstatus_to_exitcode(status) in (0, -signal.SIGKILL)
    return os.WIFSIGNALED(status)
