"""Runs that between them hold every type of event. Each scene takes a project and gives a run's id."""

import copy
import json
import os
import shutil

from tests.support import pairs as compared
from tests.support import survey
from tests.support.keys import Key
from tests.support.mock_batches import MockBatches
from tests.support.mock_endpoint import MockEndpoint
from tests.support.project import FILES, PANEL, Project, answer
from tests.support.scripted import git, issue, make_repository
from tests.support.tables import CUSTOMERS, ITEMS, PEOPLE, judge, with_tables

AGENT = "--agent command --command 'scripted-agent {tools}'"
CODER = "--coder command --command 'scripted-agent {tools}'"
_NAMING_A_FILE = "scripted-agent --shell=/bin/sh"
_SCRIPT = r"""#!/bin/sh
prompt=$(cat)
answer() { echo "{\"id\": \"$SWARM_UNIT\", \"buys\": false, \"reason\": \"A scripted answer\", \"price\": 2.5}"; }
verdict() { echo "{\"id\": \"$SWARM_UNIT\", \"verdict\": \"$1\", \"summary\": \"Scripted.\", \"findings\": [$2]}"; }
if [ "$SWARM_MODEL:$SWARM_UNIT" = writer:tea ]; then mkdir -p docs; echo Tea > docs/tea.md; fi
case "$SWARM_ROLE:$SWARM_UNIT" in
  planner:*) echo "A scripted plan" ;;
  patcher:12)
    echo "# Patched" > notes.md; git add notes.md; git commit -qm Notes
    echo '{"type": "tool_execution_start", "toolName": "bash", "args": {"command": "git commit -qm Notes"}}'
    reply='{"role": "assistant", "content": [{"type": "text", "text": "Files: notes.md"}], "stopReason": "stop"}'
    echo "{\"type\": \"message_end\", \"message\": $reply}"
    echo "{\"type\": \"agent_end\", \"messages\": [$reply]}" ;;
  coder:17) touch loose.txt; echo "Files: loose.txt" ;;
  coder:* | patcher:*) echo "# $SWARM_UNIT" >> calc.py; git commit -qam Work; echo "Files: calc.py" ;;
  reviewer:13) verdict blocked '{"file": "calc.py", "line": 2, "problem": "It is a comment"}' ;;
  reviewer:14) echo meddled > calc.py; verdict approved ;;
  reviewer:*) verdict approved ;;
  *:U005 | *:down) echo "No answer today" >&2; exit 3 ;;
  *:U006) echo "I refuse" ;;
  *:milk) echo stray > stray.txt; answer ;;
  *) answer ;;
esac
"""
_STEP = {"agent": "planner", "prompt": "Plan $INPUT"}
_CHAINS = {
    "agents": {"planner": {"tools": "read", "system": "You plan."}},
    "chains": {"twice": {"steps": [_STEP | {"gate": "echo fine"}, _STEP]}},
}


def surroundings(folder):
    """The variables under which scenes are played. The agent is found on PATH, so no ledger says where it lay."""
    (program := folder / "bin/scripted-agent").parent.mkdir(parents=True)
    program.write_text(_SCRIPT, encoding="utf-8")
    program.chmod(0o755)
    return {
        "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_STATE_HOME": str(folder / "state"),
        "GIT_CONFIG_GLOBAL": str(folder / "no-gitconfig"),
        "SWARM_ACTOR": "analyst",
    }


def _ends(project, line, code):
    done = project.swarm(f"{line} --json")
    assert done.code == code and done.json["status"] != "error", done.out + done.err
    return done.json.get("run")


def _save(project, run, unit, reply, code=0):
    project.write("reply.txt", reply)
    assert project.swarm(f"save {run} {unit} --input reply.txt").code == code


def refused(project):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 4\n")
    run = _ends(project, f"init {PANEL} --n 6 --seed 7", 2)
    _ends(project, f"briefs {run}", 2)
    return run


def panel(project):
    """Approved after a refusal. U005 and U006 use both their chances, and U006 is left open."""
    run = _ends(project, f"approve {refused(project)} --yes", 0)
    project.ok(f"briefs {run}")
    project.write_answer(run, "U001", price=4.5, worry="cost")
    project.write_answer(run, "U002", buys="maybe")
    _save(project, run, "U003", "No JSON here", 1)
    _save(project, run, "U003", r'Here: {"id": "U003", "buys": true, "reason": "Café, and half an emoji: \ud83d"}')
    project.swarm(f"tally {run}")
    project.ok(f"void {run} U001 --reason Duplicate")
    _ends(project, f"run {run} {AGENT} --model tiny --wave 1", 1)
    _save(project, run, "U005", answer("U005"))
    project.write_answer(run, "U003", buys=False)
    project.swarm(f"tally {run}")
    return run


def jury(project):
    run = project.jury()
    project.ok(f"briefs {run}")
    project.write_answer(run, "J001")
    project.write_answer(run, "J002", buys=False)
    project.swarm(f"tally {run}")
    return run


def fanout(project):
    """Planned, then driven. One agent writes outside its scope."""
    run = project.fanout()
    project.ok(f"plan {run}")
    project.ok(f"run {run} {AGENT} --wave 1 --no-isolate")
    return run


def isolated(project):
    """milk strays, and fails the first gate. The file of tea is brought back, and undone."""
    run = project.fanout()
    _ends(project, f"run {run} {AGENT} --wave 1 --isolate --gate 'test $SWARM_UNIT = tea' --model writer", 1)
    project.ok(f"void {run} tea --reason 'Too short'")
    return project.ok(f"run {run} {AGENT} --wave 1 --gate true --model writer")["run"]


def _elsewhere(project):
    """Another folder, with the same release."""
    other = copy.copy(project)
    other.root = Project(project.root.with_name(f"{project.root.name}-elsewhere")).root
    return other


def imported(project):
    """From a tree with no ledger, as `bmad-plus swarm` leaves one."""
    run = jury(other := _elsewhere(project))
    shutil.copytree(other.folder(run), project.folder(run))
    for brief in project.folder(run).glob("briefs/*"):
        brief.write_bytes(brief.read_bytes().replace(os.fsencode(other.root), b"/project"))
    project.ok(f"import {run}")
    project.swarm(f"tally {run}")
    return run


def received(project):
    run = jury(other := _elsewhere(project))
    project.ok(["import", other.ledger(run)])
    return run


def unwitnessed(project):
    """The policy names a remote that the project does not have."""
    policy = project.write(".swarm/policy.toml", 'witness = "nowhere"\n')
    run = project.jury()
    policy.unlink()
    return run


def questionnaire(project):
    survey.define(project, tally=survey.TALLY | {"base": "answered", "measure": "appeal"})
    project.write("buyer.md", "You are {{unit.id}}.\n{{context.pitch}}\n{{questions}}\n")
    run = project.panel(6)
    for name in ("panel.json", "buyer.md"):  # Any release can read the project's own inputs.
        project.write(name, FILES[name])
    project.ok(f"briefs {run}")
    return survey.answered(project, run, lambda at: survey.usual(at) if at else {})


def follow_up(project):
    run = project.ok(f"init --definition why.json --from {questionnaire(project)} --where buys=false")["run"]
    project.ok(f"briefs {run}")
    return survey.answered(project, run, lambda at: {"sways": at < 2})


def people(project):
    """A weighted sample of a table, one of whose rows is erased after the tally."""
    made = with_tables(project).ok(f"init {PEOPLE} --weight w --n 4 --seed 7")
    project.ok(f"briefs {(run := made['run'])}")
    for at, unit in enumerate(made["units"]):
        project.write_answer(run, unit, buys=at > 1, price=at, worry="cost")
    project.ok(f"tally {run}")
    project.ok(f"redact {run} --unit {made['units'][0]} --reason 'They asked'")
    return run


def headed(project):
    """A table whose column of ids is named by hand, and a command that names a file."""
    with_tables(project).write("customers.csv", CUSTOMERS.replace("id,", "Ticket,", 1))
    return _ends(project, f"run {PEOPLE} --id Ticket --n 2 --seed 7 --agent command --command '{_NAMING_A_FILE}'", 0)


def items(project):
    """Three jurors on four items, one of which is erased after the tally."""
    run = with_tables(project).ok(f"init {ITEMS}")["run"]
    project.ok(f"briefs {run}")
    judge(project, run, {"a": (5, 4, 3), "b": (2, 2, 1), "c": (5, None, 1)})
    project.ok(f"redact {run} --item b --reason 'Its author asked'")
    return run


def pairs(project):
    """Three systems in a sparse table, with scripted votes in place of people's. One item is then erased."""
    compared.write_rows(project, [*compared.outputs(3), {"id": "q3", "old": "poor", "new": "good", "next": "good too"}])
    compared.judged(project, run := compared.begun(project, "--items outputs.jsonl --pair old,new,next"))
    project.write("votes.csv", "id,first,second,better\nq0,new,old,first\nq1,old,new,tie\nq3,next,old,next\n")
    project.ok(f"calibrate {run} --human votes.csv")
    project.ok(f"redact {run} --item q2 --reason 'Its author asked'")
    return run


def quoted(project):
    """Jurors with models of their own, whose quotations are checked."""
    project.write("plan.md", "The margin is -5% on non-stop flights.\n")
    project.write(
        "quoted.toml",
        'models = ["small", "large"]\ncontexts.plan = "plan.md"\n'
        '[questions]\nsound = { type = "boolean" }\nproof = { type = "quote", of = "context.plan" }\n',
    )
    with MockEndpoint(lambda sent: json.dumps({"id": sent.unit, "sound": False, "proof": "-5% on non-stop"})) as server:
        return project.ok(f"run quoted.toml --agent openai --base-url {server.url}")["run"]


def chain(project):
    project.write(".pi/agents/factory-chain.json", _CHAINS)
    return project.ok(f"chain twice 'a kite' {AGENT}")["run"]


def review(project):
    """12 is approved, 13 is blocked and overridden, and the reviewer of 14 changes a file."""
    project.write("13-median.md", issue("Add a median"))
    project.write("14-mode.md", issue("Add a mode"))
    project.write("15-range.md", issue("Add a range"))
    make_repository(project)
    issues = "12-mean.md 13-median.md 14-mode.md 15-range.md"
    run = _ends(project, f"review {issues} {CODER} --gate true --on-blocked 'echo Told' --wave 1 --approved", 1)
    project.ok(f"override {run} 13 --reason 'A comment will do'")
    assert git(project.root, "branch", "--list", "fix/*").count("fix/") == 4
    return run


def retried(project):
    """16 starts from 12, each with two reviewers. 12 gets another round, and a hook refuses what 17's coder leaves."""
    project.write("16-spread.md", issue("Add a spread") + "\n## Notes\nDepends on #12\n")
    project.write("17-sum.md", issue("Add a sum"))
    make_repository(project)
    project.write(".git/hooks/pre-commit", "#!/bin/sh\ntest ! -f loose.txt || { echo No; exit 1; }\n").chmod(0o755)
    terms = (
        "--reviewer command --reviewer command --setup true --gate true --protect pitch.md --on-approved 'echo Told'"
    )
    run = _ends(project, f"review 12-mean.md 16-spread.md 17-sum.md {CODER} {terms} --wave 1", 1)
    _ends(project, f"retry {run} 12 --feedback 'Say more' {AGENT}", 1)
    log = project.swarm(f"log {run} --json").out
    assert all(f'"{name}"' in log for name in ("Restacked", "TriedTogether", "calls"))
    return run


def gone_on(project):
    """A chain from elsewhere whose agent failed, taken up here once its gate is agreed to."""
    other = _elsewhere(project)
    other.write(".pi/agents/factory-chain.json", _CHAINS)
    run = _ends(other, "chain twice 'a kite' --agent command --command 'false {tools}'", 1)
    project.ok(["import", other.ledger(run)])
    return project.ok(f"run {run} {AGENT} --allow-gate 'echo fine'")["run"]


def paused(project):
    """A step is sent back by its gate, and approved; then the chain is retried from the next, with a gate."""
    first = _STEP | {"gate": "test -f seen || ! touch seen", "retries": 1, "pause": True, "model": "tiny"}
    project.write(".pi/agents/factory-chain.json", _CHAINS | {"chains": {"twice": {"steps": [first, _STEP]}}})
    run = _ends(project, f"chain twice 'a kite' {AGENT}", 2)
    project.ok(f"approve {run} --yes")
    project.ok(f"run {run} {AGENT}")
    return project.ok(f"retry {run} 2 --feedback Shorter --gate true {AGENT}")["run"]


def study(project):
    """Its cells' ledgers lie beside its own."""
    project.write("pitch.md", "A café crème every day for {{vary.price}} € a month.\n")
    return _ends(project, f"run {PANEL} --vary price=15,20 --repeat 2 --n 2 --seed 7 {AGENT} --wave 1", 0)


def until_clear(project):
    """A run that ends at its first look, since its margin is wide."""
    return _ends(project, f"run {PANEL} --n 21 --until-clear 40 --seed 7 --approved {AGENT} --wave 1", 1)


def topped_up(project):
    """It reuses the two answers of a smaller panel, and buys two."""
    smaller = _ends(project, f"run {PANEL} --n 2 --seed 7 {AGENT} --wave 1", 0)
    return _ends(project, f"run {smaller} --n 4 {AGENT} --wave 1", 0)


def redacted(project):
    """A fanout with a signed approval. One unit's row and answer are erased after the tally."""
    key = Key(project.root, "analyst")
    run = project.fanout(f"--approved --sign {key.private}")
    project.ok(f"plan {run}")
    for unit in ("tea", "milk"):
        project.write_answer(run, unit, reason=f"All about {unit}")
    project.ok(f"tally {run}")
    project.ok(f"redact {run} --unit tea --reason 'It asked' --sign {key.private}")
    return run


def calibrated(project):
    """Calibrated with scripted answers. The first file goes with one of its raters, and the second is whole."""
    run = questionnaire(project)
    project.write("people.csv", "id,rater,buys,price\nU002,a,yes,2.5\nU002,b,no,\nU003,a,no,4\n")
    project.ok(f"calibrate {run} --human people.csv")
    project.ok(f"redact {run} --rater b --reason 'They asked'")
    sheet = "Round two\n\nID;Buys;Price;Appeal;Extras\nu002;VRAI;2,5;Very;none\nU004;0;NA;2;pastry, Oat milk\n"
    project.write("people.csv", sheet)
    project.ok(f"calibrate {run} --human people.csv --precision 10%")
    return run


def confirmed(project):
    """A study with scripted answers in place of people's: some that were dealt a price, and a benchmark."""
    run = study(project)
    dealt = project.ok(f"calibrate {run} --pick 2")["variants"]
    project.write(
        "people.csv", "id,vary_price,buys\n" + "".join(f"{id},{one['price']}.0,no\n" for id, one in dealt.items())
    )
    project.ok(f"calibrate {run} --human people.csv")
    project.write("survey.csv", "vary_price,segment,buys\n15,student,yes\n15,retired,no\n20,student,no\n")
    project.ok(f"calibrate {run} --human survey.csv --benchmark")
    return run


def batched(project):
    with MockEndpoint() as server:
        MockBatches(server)
        return _ends(project, f"run {PANEL} --n 3 --seed 7 --agent openai --model m --base-url {server.url} --batch", 0)


def debated(project):
    """The second of three rounds is the last to be asked, since no unit meets the third's condition."""
    questions = "[questions.buys]\ntype = 'boolean'\n[questions.why]\ntype = 'string'\n"
    project.write("debate.toml", f"n = 3\nseed = 7\n{questions}[[rounds]]\n[[rounds]]\nwhere = 'buys=false'\n")
    with MockEndpoint(lambda sent: json.dumps({"id": sent.unit, "buys": True, "why": f"Says {sent.unit}"})) as server:
        return _ends(project, f"run debate.toml --agent openai --model m --base-url {server.url}", 1)


SCENES = {
    scene.__name__: scene
    for scene in (
        refused,
        panel,
        jury,
        fanout,
        imported,
        received,
        unwitnessed,
        chain,
        review,
        questionnaire,
        follow_up,
        study,
        until_clear,
        topped_up,
        gone_on,
        paused,
        isolated,
        retried,
        redacted,
        people,
        headed,
        items,
        pairs,
        quoted,
        calibrated,
        batched,
        debated,
        confirmed,
    )
}
