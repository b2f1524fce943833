"""Agents and gates, with small real programs."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ledger.agents.failures import END
from ledger.agents.programs import system
from ledger.agents.programs.processes import MAX_LOG
from ledger.agents.protocol import AgentChoice, Request
from tests.agents.locks import is_free
from tests.support import sshd

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a POSIX shell")

ECHO = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"
# A child that will not go politely, and holds a lock for as long as it lives: a zombie would still answer a signal.
CHILD = """
import fcntl, pathlib, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
lock = open("alive", "wb")
fcntl.flock(lock, fcntl.LOCK_EX)
pathlib.Path("ready").touch()
time.sleep(120)
"""
PARENT = f"""
import os, subprocess, sys, time
sys.stdin.read()
subprocess.Popen([sys.executable, "-c", {CHILD!r}])
while not os.path.exists("ready"):
    time.sleep(0.01)
print("started", flush=True)
"""
STUCK = PARENT + "time.sleep(120)"


def python(code, *arguments, model=None):
    return AgentChoice("command", model, shlex.join([sys.executable, "-S", "-c", code, *arguments]))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met


def child_is_gone(folder):
    return (folder / "ready").exists() and is_free(folder / "alive")


@pytest.fixture
def ask(agent_for, tmp_path):
    def ask(choice, prompt="Hello.", cwd=tmp_path, **request):
        return agent_for(choice).ask(Request(prompt=prompt, cwd=cwd, **request))

    return ask


def test_a_brief_over_1_mib_goes_in_and_comes_back_untouched_by_any_shell(ask):
    prompt = "-é $(touch x) `y` \r\n" * 60_000
    outcome = ask(python(ECHO), prompt)
    assert outcome.raw == outcome.text.encode() == prompt.encode()
    assert (outcome.exit_code, outcome.failure, outcome.tokens, outcome.cost_usd) == (0, None, None, None)


def test_a_command_gets_the_model_tools_system_prompt_environment_and_folder(ask, tmp_path):
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], sys.stdin.read(), dict(os.environ), os.getcwd()]))"
    agent = python(code, "{model}", "--allow={tools}", "$HOME", model="a b; {tools}")
    outcome = ask(agent, "Task.", system="Role.", tools=("read", "ls"), exact=True, env={"SWARM_UNIT": "B001"})
    arguments, stdin, env, cwd = json.loads(outcome.text)
    assert arguments == ["a b; {tools}", "--allow=read,ls", "$HOME"]
    assert stdin == "Role.\n\nTask."
    assert (env["SWARM_MODEL"], env["SWARM_TOOLS"], env["SWARM_UNIT"]) == ("a b; {tools}", "read,ls", "B001")
    assert tmp_path.samefile(cwd) and tmp_path.samefile(env["PWD"])


@posix
def test_a_relative_program_is_found_from_where_the_user_stands(ask, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "agent").write_text("#!/bin/sh\necho found\n", encoding="utf-8")
    (tmp_path / "agent").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    outcome = ask(AgentChoice("command", command="./agent"), cwd=tmp_path / "elsewhere")
    assert outcome.text == "found\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_reply_with_a_byte_order_mark_is_decoded(ask, encoding):
    assert ask(python(f"import sys; sys.stdout.buffer.write('caf\\xe9'.encode({encoding!r}))")).text == "café"


def test_an_agent_that_never_reads_its_brief_and_floods_stderr_still_answers(ask):
    assert ask(python("import sys; sys.stderr.write('x' * 3_000_000); print(end='ok')"), "x" * 2_000_000).text == "ok"


@posix
def test_a_child_that_keeps_the_pipe_open_is_ended_with_its_agent(ask, tmp_path):
    outcome = ask(python(PARENT), timeout=60)
    assert (outcome.text, outcome.failure) == ("started\n", None)
    assert eventually(lambda: child_is_gone(tmp_path))


@posix
def test_a_daemon_that_keeps_the_pipe_open_is_not_waited_for(ask):
    code = "import subprocess; print(subprocess.Popen(['sleep', '120'], start_new_session=True).pid)"
    outcome = ask(python(code), "x" * 2_000_000, timeout=60)
    os.kill(int(outcome.text), signal.SIGKILL)
    assert outcome.failure is None


def test_endless_output_is_capped_and_ends_the_agent(ask):
    outcome = ask(python("while True: print('y' * 65535)"))
    assert (outcome.failure, outcome.message) == ("error", "Printed more than 32 MiB.")
    assert 2 * END < len(outcome.raw) < 2 * END + 100 and outcome.text == ""


@posix
def test_a_timeout_ends_the_whole_group_and_keeps_what_was_printed(ask, tmp_path):
    outcome = ask(python(STUCK), timeout=3)
    assert (outcome.failure, outcome.message, outcome.raw) == ("timeout", "Timed out after 3 s.", b"started\n")
    assert eventually(lambda: child_is_gone(tmp_path))


@posix
def test_stopping_ends_every_group_and_starts_no_more(agent_for, tmp_path):
    agent = agent_for(python("open('started', 'wb')" + STUCK))
    request = Request(prompt="", cwd=tmp_path)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.ask, request)
        assert eventually((tmp_path / "ready").exists)
        agent.stop()
    assert running.result().failure == "interrupted"
    assert eventually(lambda: child_is_gone(tmp_path))
    (tmp_path / "started").unlink()
    agent.stop()
    later = agent.ask(request)
    assert (later.failure, later.exit_code, (tmp_path / "started").exists()) == ("interrupted", None, False)


@posix
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_no_agent_outlives_the_process_that_started_it(tmp_path, ending):
    code = f"""
import pathlib, signal
from ledger.agents import agent_for
from ledger.agents.protocol import AgentChoice, Request
signal.signal(signal.SIGINT, signal.default_int_handler)
agent_for({python(STUCK)!r}).ask(Request(prompt="", cwd=pathlib.Path({str(tmp_path)!r})))
"""
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True, stderr=subprocess.DEVNULL) as owner:
        assert eventually((tmp_path / "ready").exists)
        assert not child_is_gone(tmp_path)
        os.killpg(owner.pid, signal.Signals[ending])
    assert eventually(lambda: child_is_gone(tmp_path))


@posix
def test_a_thousand_threads_each_get_their_own_reply(agent_for):
    system.allow_many_pipes()
    agent = agent_for(AgentChoice("command", command="cat"))
    together = threading.Barrier(1000)

    def echo(prompt):
        together.wait()
        return agent.ask(Request(prompt=prompt)).text

    prompts = [f"unit {number}" for number in range(1000)]
    with ThreadPoolExecutor(1000) as pool:
        assert list(pool.map(echo, prompts)) == prompts


@pytest.mark.parametrize(
    ("code", "failure", "message"),
    [
        ("print(' ')", "empty", "The reply was empty."),
        ("sys.exit(3)", "error", "Exited with code 3."),
        ("print('A plan'); sys.exit(9)", "error", "Exited with code 9. It printed: A plan"),
        ("sys.exit('HTTP 429: slow\\n down')", "rate-limit", "HTTP 429: slow down"),
        ("sys.exit('Not logged in')", "auth", "Not logged in"),
        ("print('bash: ollama: not found', file=sys.stderr); sys.exit(127)", "missing", "bash: ollama: not found"),
        ("print('Too many requests'); sys.exit(1)", "rate-limit", "Too many requests"),
        ("print('401 Unauthorized'); print('rate limit; retrying', file=sys.stderr)", None, ""),
    ],
)
def test_a_failure_is_named_in_the_agents_own_words(ask, code, failure, message):
    outcome = ask(python(f"import sys; {code}"))
    assert (outcome.failure, outcome.message) == (failure, message)


def test_an_absent_program_is_missing(ask):
    outcome = ask(AgentChoice("command", command="no-such-program-here --flag"))
    assert (outcome.failure, outcome.exit_code) == ("missing", None)
    assert "no-such-program-here" in outcome.message


@posix
def test_a_script_whose_interpreter_is_absent_is_missing(ask, tmp_path):
    (tmp_path / "agent").write_text("#!/no/such/interpreter\n", encoding="utf-8")
    (tmp_path / "agent").chmod(0o755)
    assert ask(AgentChoice("command", command=str(tmp_path / "agent"))).failure == "missing"


@posix
@pytest.mark.parametrize(
    ("script", "mode", "advice"),
    [
        (b"#!/bin/sh\r\necho Yes\r\n", 0o755, "CRLF"),
        (b"echo Yes\n", 0o755, "#!/bin/sh"),
        (b"#!/bin/sh\n", 0o644, "chmod +x"),
    ],
)
def test_a_script_that_is_there_and_cannot_start_says_why(ask, tmp_path, script, mode, advice):
    (tmp_path / "agent").write_bytes(script)
    (tmp_path / "agent").chmod(mode)
    assert advice in ask(AgentChoice("command", command=str(tmp_path / "agent"))).message


@posix
def test_a_killed_program_is_said_to_be_killed_whatever_it_printed_last(ask):
    outcome = ask(AgentChoice("command", command="sh -c 'echo loading >&2; kill -9 $$'"))
    assert outcome.message == "Ended by signal 9. It printed: loading"


def test_an_absent_folder_is_an_error_and_not_a_missing_agent(ask, tmp_path):
    outcome = ask(python(ECHO), cwd=tmp_path / "gone")
    assert (outcome.failure, outcome.exit_code) == ("error", None)


def test_a_secret_that_a_failing_agent_echoes_is_removed(ask, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "hunter2-hunter2")
    code = "import os, sys; key = os.environ['ACME_API_KEY']; print(end=key); sys.exit(f'{key} {sys.argv[2]} refused')"
    outcome = ask(python(code, "--token", "swordfish-1"))
    assert (outcome.raw, outcome.text) == (b"[redacted]", "[redacted]")
    assert outcome.message == "[redacted] [redacted] refused"


@posix
def test_a_gate_runs_in_the_shell_with_its_output_merged(runner, tmp_path):
    outcome = runner.execute("cat && echo $WHO >&2 && exit 4", tmp_path, stdin=b"in\n", env={"WHO": "me"}, timeout=60)
    assert (outcome.text, outcome.exit_code, outcome.failure) == ("in\nme\n", 4, "error")


def test_a_silent_gate_passes(runner, tmp_path):
    outcome = runner.execute("exit 0", tmp_path, timeout=60)
    assert (outcome.exit_code, outcome.failure) == (0, None)


@posix
def test_a_talkative_gate_passes_and_the_end_of_its_output_is_kept_without_secrets(runner, tmp_path):
    env = {"CI_TOKEN": "hunter2-hunter2"}
    outcome = runner.execute("head -c 40000000 /dev/zero; echo passed $CI_TOKEN", tmp_path, env=env, timeout=60)
    assert (outcome.failure, outcome.text[-18:]) == (None, "passed [redacted]\n")
    assert len(outcome.raw) <= MAX_LOG


@posix
def test_a_gate_times_out(runner, tmp_path):
    assert runner.execute("sleep 120", tmp_path, timeout=0.1).failure == "timeout"


@posix
def test_a_stopped_runner_starts_no_gate(runner, tmp_path):
    runner.stop()
    assert runner.execute("touch started", tmp_path, timeout=60).failure == "interrupted"
    assert not (tmp_path / "started").exists()


@posix
def test_an_unset_variable_reaches_no_agent_and_no_gate_and_stays_ours(ask, runner, tmp_path, monkeypatch):
    for name in ("DROPPED", "REPLACED", "KEPT"):
        monkeypatch.setenv(name, "ours")
    script = "echo ${DROPPED-unset} $REPLACED $KEPT"
    given = {"env": {"REPLACED": "given"}, "unset": ("DROPPED", "REPLACED", "NEVER_SET"), "timeout": 60}
    assert ask(AgentChoice("command", command=f"sh -c '{script}'"), **given).text == "unset given ours\n"
    assert runner.execute(script, tmp_path, **given).text == "unset given ours\n"
    assert os.environ["DROPPED"] == "ours"


def test_work_that_needs_no_folder_gets_a_new_empty_one_that_is_then_removed(agent_for, tmp_path):
    agent = agent_for(python("import json, os; print(json.dumps([os.getcwd(), os.listdir()])); open('left', 'wb')"))
    first, first_held = json.loads(agent.ask(Request(prompt="")).text)
    second, second_held = json.loads(agent.ask(Request(prompt="", scratch=tmp_path)).text)
    assert first_held == second_held == []
    assert tmp_path.samefile(Path(second).parent) and not tmp_path.samefile(Path(first).parent)
    assert not Path(first).exists() and not Path(second).exists()


def test_an_absent_scratch_folder_is_an_error_that_names_it(ask, tmp_path):
    outcome = ask(python(ECHO), cwd=None, scratch=tmp_path / "gone")
    assert outcome.failure == "error"
    assert "gone" in outcome.message


@posix
def test_too_many_open_files_is_said_with_the_fix_and_the_limit_is_left_alone():
    code = """
import os, resource
from ledger.agents.protocol import AgentChoice, Request
from ledger.agents import agent_for
agent = agent_for(AgentChoice("command", command="cat"))
resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
print(agent.ask(Request(prompt="Hello.")).text, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
held = [os.open(os.devnull, os.O_RDONLY) for _ in range(57)]
print(agent.ask(Request(prompt="Hello.")).message)
"""
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").splitlines() == [
        "Hello. 64",
        "Could not start: too many open files. Use a smaller --wave, or raise the limit with ulimit -n.",
    ]


def test_a_command_agent_works_through_ssh(ask, tmp_path):
    brief = "$(a brief) 'over' ssh\n" * 50_000
    with sshd.serve(tmp_path / "ssh") as ssh:
        remote = 'echo "$SWARM_UNIT ${SSH_CONNECTION%% *}"; cat'
        answered = ask(AgentChoice("command", command=shlex.join([*ssh, remote])), brief, env={"SWARM_UNIT": "B007"})
        absent = ask(AgentChoice("command", command=shlex.join([*ssh, "no-such-program-here"])))
    assert answered.raw == f"B007 127.0.0.1\n{brief}".encode()
    assert (absent.failure, absent.exit_code) == ("missing", 127)
