"""`init --dry-run`, and the warning about secrets that a real `init` shares."""

import re

import pytest

from tests.support.project import FILES, PANEL

DRY = f"init {PANEL} --dry-run"
FILLER = "a1B2" * 9
SECRETS = [
    "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
    f"Use sk-ant-{FILLER} for now",
    f"ghp_{FILLER}",
    f"sk_live_{FILLER}",
    "AKIA" + FILLER.upper()[:16],
    f"Authorization: Bearer {FILLER}",
    f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
    f"postgres://app:{FILLER}@db/main",
    f"DB_PASSWORD={FILLER}",
    f'{{"apiKey": "{FILLER}"}}',
    f"**Password:** `{FILLER}`",
    f"AWS_SECRET_ACCESS_KEY = {FILLER}",
    f"xoxb-{FILLER}",
    f"hf_{FILLER}",
    f"Authorization: Basic {FILLER}",
    f"İİİİ Token: {FILLER}",
    f"client_secret={FILLER}",
]
PROSE = [
    "Our secret: fresh beans, roasted in 2024.",
    "The token: single-use, valid for 10 minutes.",
    "Password: at least 12 characters",
    "API_KEY=${API_KEY_2} or TOKEN=<your-token-1>",
    "postgres://user:password@localhost:5432/db and https://example.invalid:8080/a@b",
    "A task-oriented-risk-assessment-framework, with sk-learn-compatible-estimators",
    "token = read_token2(path)",
    f"sort key: {FILLER}, task-{FILLER}, bypass={FILLER}",
    "commit 5aeac8b5aeac8b5aeac8b5aeac8b5aeac8b5aeac",
]


def test_a_dry_run_writes_nothing_and_shows_the_quotas_and_the_brief_of_the_real_run(project):
    before = sorted(project.root.rglob("*"))
    shown = project.ok(f"{DRY} --n 7")
    assert sorted(project.root.rglob("*")) == before
    assert shown["quotas"] == {"segment": {"student": 4, "retired": 3}}
    run = project.panel(7, f"--seed {shown['seed']}")
    project.ok(f"briefs {run}")
    assert re.sub(r"coffee-\d{8}-\w{4}", run, shown["brief"]["text"]) == project.tree(run)["briefs/U001.md"].decode()


def test_over_budget_it_says_so_and_records_no_refusal(project):
    done = project.swarm(f"{DRY} --n 30")
    assert (done.code, (project.root / ".bmad-plus").exists()) == (0, False)
    assert "30 units, budget 26: a person must approve it." in done.out
    assert re.search(r"segment +student +18\n +retired +12\n", done.out)
    assert project.ok(f"{DRY} --n 30 --approved")["needsApproval"] is False


def test_the_problems_of_every_file_come_at_once(project):
    project.write("_bmad/config.yaml", "swarm:\n  budget: 0\n")
    project.write("panel.json", FILES["panel.json"] | {"titel": "x"})
    project.write("profile.json", FILES["profile.json"] | {"subject": ""})
    project.write("buyer.md", "".join(f"{{{{slip{i}}}}}" for i in range(19)))
    done = project.swarm(f"{DRY} --n 4")
    assert (done.code, len(done.err.splitlines())) == (1, 22)
    assert all(word in done.err for word in ("swarm.budget", '"titel"', "Profile subject", "{{slip18}}"))
    assert "2 more problems follow" in project.swarm(f"init {PANEL} --n 4").err


def test_a_missing_definition_does_not_hide_the_problems_of_the_other_files(project):
    (project.root / "panel.json").unlink()
    project.write("profile.json", FILES["profile.json"] | {"subject": ""})
    project.write("pitch.md", b"caf\xe9")
    definition, profile, context = project.swarm(f"{DRY} --n 4 --json").json["problems"]
    assert definition.startswith("Definition does not exist: panel.json.")
    assert profile.startswith("Profile subject") and context.startswith("Context pitch is not UTF-8")


def test_it_warns_of_what_is_allowed_but_would_waste_the_run(project):
    project.write("buyer.md", 'Say whether you "buys".')
    assert project.ok(f"{DRY} --n 1")["warnings"] == [
        'No unit gets segment "retired": the share is too small for this --n.',
        "buyer.md has no {{context.pitch}}, so no unit sees that context.",
        'buyer.md has no {{unit.id}}, which every answer must give as its "id".',
        'buyer.md never names the required field "reason".',
    ]


def test_it_warns_once_of_a_blank_context(project):
    project.write("pitch.md", " \n")
    warnings = project.swarm(f"{DRY} --n 4").err
    assert 'Warning: Context "pitch" is empty: pitch.md.' in warnings
    assert warnings.count("pitch.md") == 1


def test_a_brief_cannot_steer_the_terminal(project):
    project.write("pitch.md", "Buy\x1b[2J now\n")
    assert "  | Buy\\x1b[2J now\n" in project.swarm(f"{DRY} --n 2").out


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_named_by_context_and_line_and_not_printed_in_the_sample_brief(secret, project):
    project.write("pitch.md", f"Coffee.\r\n\r\n{secret}\r\nEvery day.\r\n".encode("utf-16"))
    done = project.swarm(f"{DRY} --n 4")
    assert 'Context "pitch" looks as if it holds a secret: pitch.md, line 3 (' in done.err
    assert secret not in done.out
    assert "a1b2" not in (done.out + done.err).lower()
    assert "  | Coffee.\n  |\n  | [not shown: a" in done.out


def test_the_whole_of_a_private_key_is_left_out_of_the_sample_brief(project):
    project.write("pitch.md", f"{SECRETS[0]}\n{FILLER}\n{SECRETS[0].replace('BEGIN', 'END')}\nEvery day.\n")
    brief = project.ok(f"{DRY} --n 4")["brief"]["text"]
    assert FILLER not in brief
    assert "Every day." in brief


@pytest.mark.parametrize("prose", PROSE)
def test_talk_about_secrets_is_no_secret(prose, project):
    project.write("pitch.md", prose)
    assert "secret" not in project.swarm(f"{DRY} --n 4").err


def test_a_real_init_warns_too_and_goes_on_if_allowed(project):
    project.write("pitch.md", "\n".join(SECRETS))
    done = project.swarm(f"init {PANEL} --n 4 --allow-secret")
    assert done.code == 0
    assert f"line 5 (an API key) and {len(SECRETS) - 5} more" in done.err
    assert FILLER not in done.out + done.err
    assert len(project.ok(f"init {PANEL} --n 4 --allow-secret")["warnings"]) == 1
