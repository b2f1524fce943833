"""Cut a command short at a stage of its work: by Ctrl-C, by a kill, or by a disk that is full from then on."""

import os
import resource
import signal
import sys

from ledger.cli.main import main
from tests.support.project import words

STAGES = {
    "created": ("return", "create.py", "write_ledger"),
    "first agent": ("call", "driver.py", "drive"),
    "agents ended": ("return", "driver.py", "drive"),
    "tally": ("call", "records.py", "add_tally"),
    "replay": ("call", "replay.py", "replay_with_files"),
    "printing": ("call", "command.py", "show"),
}
"""Each is the call of a function, or its return."""
WAYS = {
    "Ctrl-C": lambda: signal.raise_signal(signal.SIGINT),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "full disk": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
}


def cut_short(project, line, stage, way):
    """Whether the command, in a process of its own, failed for being cut short there."""
    met = project.root.parent / "met"
    return give(project, line, stage, way) != 0 and met.exists()


def give(project, line, stage, way, started=lambda pid: None):
    """Give the command in a forked process, which is cut short if it comes to `stage`. Its exit code."""
    (met := project.root.parent / "met").unlink(missing_ok=True)
    if (pid := os.fork()) == 0:
        code = 70
        try:
            code = _command(project, line, STAGES.get(stage), lambda: (met.touch(), WAYS[way]()))
        except SystemExit as exit:
            code = exit.code
        finally:
            os._exit(code)
    started(pid)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code != 70, "it ended with a traceback"
    return code


def printed(project):
    """The file with all that the last such command printed."""
    return project.root.parent / "printed.txt"


def _command(project, line, stage, cut):
    def watch(frame, event, _):
        if frame.f_code.co_name == stage[2] and event == stage[0] and frame.f_code.co_filename.endswith(f"/{stage[1]}"):
            sys.setprofile(None)
            cut()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout = sys.stderr = printed(project).open("w", encoding="utf-8")
    sys.setprofile(stage and watch)
    return main(["-d", str(project.root), *words(line)])
