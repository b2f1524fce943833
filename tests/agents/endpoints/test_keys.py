"""Where a key may go. Every server is our own; a maker's address is only ever a string."""

import json
import shlex

import pytest

from ledger.agents.endpoints import anthropic, openai
from ledger.agents.endpoints.address import address_of
from ledger.storage.proof.embedded import open_page
from tests.support.mock_endpoint import MockEndpoint, error, valid
from tests.support.project import PANEL

KEY = "dummy-key-for-the-mock-endpoint"
MAKERS = {f"{name}_API_KEY": name for name in ("OPENAI", "ANTHROPIC", "OPENROUTER")}


def traces(project, secret):
    """The files that hold it, with the ledger inside a page's proof."""
    project.ok("report latest --proof --out page.html")
    with open_page(project.root / "page.html") as page:
        files = [*project.root.rglob("*"), *page.ledgers.values()]
        return [path.name for path in files if path.is_file() and secret.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("dialect", "base", "url"),
    [
        (openai, None, "https://api.openai.com/v1/chat/completions"),
        (anthropic, None, "https://api.anthropic.com/v1/messages"),
        (openai, "https://openrouter.ai/api/v1/", "https://openrouter.ai/api/v1/chat/completions"),
        (openai, "http://h/v1/chat/completions", "http://h/v1/chat/completions"),
        (openai, "http://h/v1?api-version=1", "http://h/v1/chat/completions?api-version=1"),
        (anthropic, "http://h/v1", "http://h/v1/messages"),
    ],
)
def test_an_address_is_taken_as_people_paste_it(dialect, base, url):
    assert address_of(dialect, base, None, {}).url == url


@pytest.mark.parametrize(
    ("dialect", "base", "usual", "key"),
    [
        (openai, None, None, "OPENAI"),
        (anthropic, None, None, "ANTHROPIC"),
        (openai, "https://eu.api.openai.com/v1", None, "OPENAI"),
        (openai, "https://api.anthropic.com/v1", None, "ANTHROPIC"),
        (anthropic, "https://openrouter.ai/api", None, "OPENROUTER"),
        (openai, None, "https://openrouter.ai/api/v1", "OPENROUTER"),
        (openai, None, "http://gateway/v1", "OPENAI"),
        (openai, "http://gateway/v1/", "http://gateway/v1", "OPENAI"),
        (openai, "http://gateway:81/v1", "http://gateway/v1", ""),
        (openai, "http://gateway/theirs/v1", "http://gateway/ours/v1", ""),
        (openai, "http://localhost:8080/v1", None, ""),
        (anthropic, "http://localhost:8080", None, ""),
        (openai, "http://api.openai.com/v1", None, ""),
        (openai, "https://api.openai.com.example/v1", None, ""),
        (openai, "https://generativelanguage.googleapis.com/v1beta/openai", None, ""),
    ],
)
def test_a_makers_key_goes_to_that_maker_or_to_the_address_in_its_variable(dialect, base, usual, key):
    assert address_of(dialect, base, None, MAKERS | ({dialect.URL_VARIABLE: usual} if usual else {})).key == key


def test_another_server_gets_no_key_until_one_is_named_and_its_401_says_so(each, panel, monkeypatch):
    for name in (*MAKERS, "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, KEY)
    with MockEndpoint(lambda sent: valid(sent) if "its-own" in str(sent.headers) else error(401)) as other:
        refused = panel(f"--base-url {other.url}", agent=each)
        assert "--key-env NAME" in refused["message"]
        assert "needs GATEWAY_KEY" in panel(f"--base-url {other.url} --key-env GATEWAY_KEY", agent=each)["error"]
        monkeypatch.setenv("GATEWAY_KEY", "its-own")
        done = panel(f"--base-url {other.url} --key-env GATEWAY_KEY", agent=each)
    assert (done["status"], done["run"], KEY in str(other.sent)) == ("complete", refused["run"], False)


@pytest.mark.parametrize("given", [KEY, "gsk_A1b2C3d4E5f6G7h8", "$KEY"])
def test_a_key_given_in_place_of_its_variable_is_not_repeated(given, panel):
    said = panel(f"--key-env {given}")["error"]
    assert ("takes the name of a variable" in said, given in said) == (True, False)


@pytest.mark.parametrize(
    ("variable", "header", "value"),
    [
        ("OPENAI_API_KEY", "authorization", f"Bearer {KEY}"),
        ("ANTHROPIC_API_KEY", "x-api-key", KEY),
        ("ANTHROPIC_AUTH_TOKEN", "authorization", f"Bearer {KEY}"),
    ],
)
def test_the_key_goes_to_the_server_and_nowhere_else_though_it_is_echoed(
    variable, header, value, panel, server, project, monkeypatch
):
    monkeypatch.setenv(variable, f"{KEY}\r\n")
    server.script = lambda sent: valid(sent, reason=KEY) if sent.unit == "U001" else error(401, f"Wrong key: {KEY}")
    ran = panel("--wave 1", agent=variable.split("_")[0].lower())
    assert (server.sent[0].headers[header], ran["tally"]["units"]["valid"]) == (value, 1)
    assert (f"Check {variable}" in ran["message"], KEY in str(ran)) == (True, False)
    assert not [path for path in project.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("extra_headers", {"x-api-key": "opensesame"}),
        ("extra_headers", {"X-Tenant": "Bearer opensesame"}),
        ("extra_body", {"providers": [{"authToken": "opensesame"}]}),
        ("api_keys", ["opensesame"]),
        ("api_base", "https://h/v1?code=opensesame"),
        *((name, "opensesame") for name in ("api_key", "apiKey", "aws_secret_access_key", "azure_ad_token")),
    ],
)
def test_a_credential_in_a_parameter_is_sent_and_never_shown_or_kept(name, value, project, server):
    server.script = lambda sent: valid(sent) if sent.unit == "U001" else error(401, f"Bad: {sent.body[name]}")
    line = f"run {PANEL} --n 2 --seed 7 --wave 1 --agent openai --model m "
    line += f"--param {shlex.quote(f'{name}={json.dumps(value)}')}"
    said = str((project.swarm(f"{line} --dry-run"), project.swarm(line)))
    assert (server.sent[0].body[name], "opensesame" in said, traces(project, "opensesame")) == (value, False, [])


@pytest.mark.parametrize(
    "path", ["/v1?key=opensesame", "/v1?opensesame", "/opensesame/v1", "/v1?a=1&code=open%73esame"]
)
def test_a_credential_in_an_address_is_sent_and_never_shown_or_kept(path, project, server):
    server.script = lambda sent: valid(sent) if sent.unit == "U001" else error(404, f"No {sent.path} for opensesame")
    line = f"run {PANEL} --n 2 --seed 7 --wave 1 --agent openai --model m --base-url '{server.origin}{path}'"
    said = str((project.swarm(f"{line} --dry-run"), project.swarm(line)))
    assert ("esame" in server.sent[0].path, "esame" in said, traces(project, "esame")) == (True, False, [])


def test_a_word_of_the_address_stays_in_an_answer_and_two_paths_are_told_apart(panel, project, server):
    server.script = lambda sent: valid(sent, reason="Good marketing")
    ran = panel(f"--base-url {server.origin}/marketing/v1", n=1)
    assert ran["tally"]["quotes"]["reason"]["all"][0]["text"] == "Good marketing"
    starts = [panel(f"--base-url {server.origin}/{team}/v1 --dry-run")["starts"] for team in ("marketing", "sales")]
    assert starts[0] != starts[1]


@pytest.mark.parametrize(
    "words",
    [
        "-u me:opensesame",
        "-sume:opensesame",
        "--user=me:opensesame",
        "-H 'X-Api-Key: opensesame'",
        "-H 'Authorization: Token opensesame'",
        "-H 'Cookie: session=opensesame'",
        "--oauth2-bearer opensesame",
        "sshpass -p opensesame",
        """-d '{"apiKey": "opensesame"}'""",
        "https://opensesame@h/v1",
        "https://h/opensesame/v1",
        "'curl -u me:opensesame https://h/v1?code=opensesame'",
    ],
)
def test_a_credential_in_a_command_is_never_shown_or_kept(words, project):
    command = f"""sh -c 'echo "$@" >&2; exit 3' agent {words}"""
    line = ["run", *PANEL.split(), "--n", "1", "--agent", "command", "--command", command]
    said = str((project.swarm([*line, "--dry-run"]), project.swarm(line)))
    assert ("opensesame" in said, traces(project, "opensesame")) == (False, [])
