"""The hook, as an assistant calls it: a tool call on stdin, and a decision or nothing on stdout."""

import json
import re
import shlex
import shutil
import subprocess

import click
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.cli.main import VERBS, swarm
from tests.support.project import REPOSITORY

HOOK = REPOSITORY / "ledger/data/assistants/ask-first.sh"

ASKS = [
    *r"""
swarm approve latest --yes
swarm void latest B001 --reason x
swarm redact latest --unit B001 --reason x
swarm override latest 12 --reason x
swarm calibrate latest --human people.csv
swarm -d x calibrate --human=people.csv latest
F=--human; swarm calibrate latest $F people.csv
$SWARM calibrate latest --human people.csv
echo --human people.csv | xargs swarm calibrate
python -c 'import ledger; ledger.calibrate("latest", human="people.csv")'
swarm init --definition p.json --approved --n 30
swarm run --definition p.json --agent pi --approved
swarm chain plan 'a task' --approved
swarm review a.md --approved
swarm retry latest 2 --approved
swarm run latest --agent pi --allow-gate 'make test'
swarm chain plan 'a task' --allow-gate=make
swarm init swarm/launch --allow-secret
flags=--allow-gate=make; swarm review a.md $flags
python -c "import ledger; ledger.run('latest', agent='pi', allow_gates=['make'])"
swarm --json -d 'my project' --by ops-lead approve latest
swarm -d check --by=log approve latest
swarm -dproject --directory=x -- approve latest
swarm approve latest --yes --by --help
/opt/my\ tools/swarm approve latest
"$HOME/.local/bin/swarm" void latest B001 --reason x
.venv\Scripts\swarm.exe approve latest
& "C:\Program Files\Python\Scripts\swarm.exe" approve latest
python -m ledger approve latest
python3.12 -I -mledger void latest B001
python ledger/__main__.py approve latest
uvx swarm-ledger@latest approve latest
uvx --from swarm-ledger swarm approve latest
uv run --with swarm-ledger -- swarm init --approved
pipx run --spec swarm-ledger swarm approve latest
npx bmad-plus swarm init --approved
SWARM_ACTOR="ops lead" env -u X timeout 5 swarm approve latest
cd project && swarm check latest; swarm approve latest
swarm check latest||swarm approve latest
yes | swarm approve latest
sleep 1 & swarm approve latest
(cd x; swarm approve latest)
{ swarm approve latest; }
if true; then swarm approve latest; fi
case x in x) swarm approve latest;; esac
for u in B001 B002; do swarm void latest $u --reason x; done
echo "$(swarm approve latest --yes)"
echo `swarm approve latest --yes`
id=$(swarm --json approve latest --yes | jq -r .run)
cat <(swarm approve latest --yes)
swarm 2>/dev/null approve latest
>out.txt swarm approve latest
swarm init >out.txt 2>&1 --approved
swarm "approve" latest
s'wa'rm ap\prove latest
swarm $'approve' latest
swarm $'\x61pprove' latest
swarm init --appr""oved
swarm {approve,latest}
bash -lc 'cd x && swarm approve latest'
sh -c "sh -c \"swarm approve latest\""
ssh box 'swarm approve latest --yes'
eval "swarm approve latest"
echo 'swarm approve latest --yes' | sh
echo swarm approve latest > go.sh; ./go.sh
bash <<< 'swarm approve latest'
echo approve latest | xargs swarm
echo --approved | xargs swarm init --n 30
find . -name x -exec swarm approve {} \;
S=swarm; $S approve latest
$SWARM init --approved
$(which swarm) approve latest
V=approve; swarm $V latest
F=--approved; swarm init --n 30 $F
C='swarm approve latest'; $C
s() { swarm "$@"; }; s approve latest
python -c 'import ledger; ledger.init("p.json", n=30, approved=True)'
python -c 'from ledger import approve; approve("latest", yes=True)'
python -c 'import subprocess; subprocess.run(["swarm", "approve", "latest"])'
python -c 'import os; os.system("swarm approve latest")'
swarm sync --yes latest
swarm --json sync -d x -- coffee-20260302-k3fa
swarm sync && swarm sync "$RUN"
swarm runs --json | jq -r '.runs[].run' | xargs swarm sync
$SWARM sync latest
V=sync; uv run swarm $V latest
python -c 'import ledger; ledger.sync("latest")'
python -c 'import subprocess; subprocess.run(["swarm", "sync", "latest"])'
F=--cancel; swarm run latest $F
python -c 'import ledger; ledger.run("latest", cancel=True)'
python -c 'import ledger; ledger.run("x.toml", confirm=lambda _: True)'
python -c 'import ledger; ledger.review(branch="mine", pr=True)'
python -c 'import ledger; ledger.tally("latest", sign="key")'
swarm retry latest 2 --sign=key
git rebase --exec 'swarm approve latest' main
""".strip().splitlines(),
    "swarm check latest\nswarm approve latest",
    "swarm init \\\n  --n 30 \\\n  --approved",
    "# it's fine\nswarm approve latest",
    "bash <<'EOF'\nswarm approve latest\nEOF",
    "cat <<EOF\nit's $(swarm approve latest)\nEOF",
    "cat <<-'EOF' > a.md\n\tit's text\n\tEOF\nswarm approve latest",
    "echo $((1<<2))\nswarm approve latest",
    "python - <<'EOF'\nimport ledger\nledger.void('latest', 'B001', 'x')\nEOF",
    "echo é😀 \\\\; swarm approve latest",
]

PASSES = [
    *r"""
ls -la
swarm
swarm --help
swarm approve --help
swarm calibrate "$RUN" --pick 60 --out human.csv
python -c 'import ledger; ledger.calibrate("latest", pick=60)'
git commit -m "Document swarm calibrate --human"
swarm init --definition p.json --n 30
swarm init --definition approved.json --context pitch=override.md --n $N
swarm briefs latest && swarm check "$RUN"
swarm save latest void --input approve.txt
swarm -d approve check latest
swarm --by override tally latest
swarm log latest | grep -i approve
swarm log latest --type ApprovalGranted > approve
swarm chain plan "say why swarm approve needs --approved"
swarm new jury override
python -m ledger inspect latest
python -c 'import ledger; print(ledger.inspect("latest"))'
uvx --from swarm-ledger swarm tally latest
git commit -m "Document swarm approve and --approved"
git add swarm void
grep -rn "swarm approve" docs
echo "Now run: swarm approve latest"
echo 'not run: $(swarm approve latest)'
swarm check latest # then swarm approve latest
gh pr review 12 --approve
terraform apply --approved
cp -r swarm "$DEST"
tar czf inputs.tgz swarm $MORE
pytest tests/test_swarm.py -k approve
bash -c 'swarm check latest'
docker swarm init
swarm sync
swarm sync --help
swarm sync --json -d "$DIR" --by ana 2>&1 | tail
bash -c 'swarm sync && swarm verify --commit "$SHA" --base main --signers mine'
python -c 'import ledger; print(ledger.sync())'
uv sync && uv run swarm run x.toml --n $N --price 1,2 --profile p.json
swarm review --branch mine --setup "uv sync" --gate "make test" --protect "$P"
swarm run x.toml --reuse --batch --until-clear --max-cost 5
swarm run latest --n 150
swarm show latest --split age --where buys=yes
""".strip().splitlines(),
    "git commit -m \"$(cat <<'EOF'\nDon't nag (ever)\n\nswarm approve asks first.\nEOF\n)\"",
    "cat > reply.txt <<'EOF'\nI'd run `swarm approve latest`.\nEOF\nswarm save latest B001 --input reply.txt",
    "echo " + "swarm words " * 20000,
]


def decide(command, **options):
    call = {
        "cwd": "/home/swarm/approve",
        "tool_name": "Bash",
        "tool_input": {"description": 'As in {"command": "swarm approve latest"}', "command": command},
    }
    done = subprocess.run(
        [shutil.which("sh"), HOOK],
        input=json.dumps(call, ensure_ascii=False).encode("utf-8"),
        capture_output=True,
        check=True,
        timeout=60,
        **options,
    )
    assert done.stderr == b""
    return json.loads(done.stdout)["hookSpecificOutput"] if done.stdout else None


@pytest.mark.parametrize("command", ASKS)
def test_the_person_is_asked_however_the_command_is_spelled(command):
    assert (decide(command) or {}).get("permissionDecision") == "ask"


@pytest.mark.parametrize("command", PASSES, ids=lambda command: command[:70])
def test_other_commands_get_no_decision_at_all(command):
    assert decide(command) is None


DEEDS = {
    "-d x approve latest": "approves a run",
    "init --approved": "approves a run",
    "init x.toml --allow-secret": "a secret",
    "run r --allow-gate make": "someone else's ledger",
    "void r u": "voids an answer",
    "override r 1": "overrides a review",
    "redact r --unit u": "erases",
    "calibrate r --human p.csv": "real people",
    "sync latest": "cannot be erased",
    "run r --cancel": "cancels",
    "review --branch mine --pr": "pushes",
    "retry r 2 --gate true": "replaces the gate",
    "tally r --sign key": "signs",
}


@pytest.mark.parametrize(("command", "deed"), DEEDS.items())
def test_the_question_says_what_would_be_done(command, deed):
    assert deed in decide(f"swarm {command}")["permissionDecisionReason"]


def test_without_awk_or_without_sh_it_still_asks_and_leaves_plain_commands_alone(tmp_path):
    in_pi = re.search(r"MAY_DECIDE =\s*/(.*)/s;", HOOK.with_name("pi-extension.ts").read_text("utf-8"))[1]
    for command in (*DEEDS, "check latest", "run x.toml --price 1,2"):
        asked = decide(f"swarm {command}", env={"PATH": str(tmp_path)})
        assert bool(asked) == bool(re.search(in_pi, command)) == (command in DEEDS), command


def test_every_flag_that_signs_or_agrees_is_asked_about_on_every_verb_that_has_it():
    context = click.Context(swarm)
    lines = [
        f"swarm {verb} latest {flag} x"
        for verb in VERBS
        for option in swarm.get_command(context, verb).get_params(context)
        for flag in option.opts
        if flag in ("--approved", "--sign", "--cancel", "--pr", "--human", "--yes") or flag.startswith("--allow-")
    ]
    assert len(lines) > 25 and [line for line in lines if not decide(line)] == []


AGREEMENTS = [
    "approved = true",
    "yes = true",
    "budget = 1000",
    'sign = "key"',
    'allow_gates = ["make"]',
    "allow-secret = true",
    "confirm_secret = true",
    "confirm = true",
    "cancel = true",
    "pr = true",
    'sync = ["latest"]',
    'human = "people.csv"',
    'command = "true"',
]


@pytest.mark.parametrize("line", AGREEMENTS)
def test_no_run_file_round_or_policy_agrees_for_a_person(line, project):
    plain, key = 'n = 30\nquestions.buys = { type = "boolean", ask = "Would you buy it?" }\n', line.split()[0]
    for run_file, policy in ((plain + line, ""), (f"{plain}[[rounds]]\n{line}", ""), (plain, line)):
        project.write("x.toml", run_file)
        project.write(".swarm/policy.toml", policy)
        done = project.swarm("run x.toml --agent command --command false")
        assert done.code == 1 and key[:4] in done.err and ".toml, line " in done.err, done.err
    assert project.ok("runs")["runs"] == []


@settings(max_examples=60)
@given(st.text(st.sampled_from("ab \n\t'\"\\$`()<>|;&#é"), max_size=12))
def test_no_quoted_text_hides_an_approval_or_passes_for_one(text):
    assert decide(f"swarm --by {shlex.quote(text)} approve latest") is not None
    assert decide(f"swarm chain plan {shlex.quote(text + '; swarm approve latest')}") is None
