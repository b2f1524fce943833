import re
import shlex

import pytest

from ledger.text.credentials import credentials_in, private_parts, scrub_arguments, secrets_in


@pytest.mark.parametrize(
    "command",
    [
        "docker run -u 1000:1000 -p 80:80 image",
        "python -u agent.py --max-tokens 500 --passes 2",
        "sh -c 'curl -H \"Authorization: Bearer $KEY\" -u me:$PASSWORD http://localhost:8080/v1/chat/completions'",
        "ssh -o PasswordAuthentication=no me@host llm",
        "./gradlew :auth:integrationTest --no-auth integration",
        "curl -H 'Authorization: Api-Key $KEY' -H 'Cookie: session=$SESSION'",
        "rsync -a host:folder .",
        "pytest tests/test_auth.py::test_token -q",
    ],
)
def test_a_command_with_no_credential_stays_as_it_is(command):
    words = shlex.split(command)
    assert (credentials_in(words), scrub_arguments(words, ())) == (set(), tuple(words))


def test_a_command_is_the_same_when_it_is_scrubbed_again():
    once = scrub_arguments(["curl", "-u", "me:a b", "--api-key", "k", "https://h/k3y9/v1?x=1"], ())
    assert (
        re.sub(r"-\w{4}]", "]", " ".join(once))
        == "curl -u me:[redacted] --api-key [redacted] https://h/[redacted]/v1?[redacted]"
    )
    assert scrub_arguments(once, ()) == once


def test_a_variable_that_says_where_a_secret_is_holds_none():
    assert secrets_in({"SSH_AUTH_SOCK": "/run/agent.sock", "NPM_AUTH": "opensesame"}) == ["opensesame"]


@pytest.mark.parametrize(
    "command",
    [
        "curl -H 'Authorization: Api-Key opensesame'",
        "curl -H 'Authorization: opensesame'",
        "curl -H 'Cookie: a=b; session=opensesame'",
        "curl -H x-api-key:opensesame",
        "curl -u opensesame: host",
        "curl -b session=opensesame",
        "agent --pwd opensesame",
        "agent --jwt opensesame",
        "env MYSQL_PWD=opensesame OPENAIKEY=opensesame agent",
    ],
)
def test_a_credential_is_masked_in_a_commands_words_and_in_a_shells_line(command):
    assert "sesame" not in str((scrub_arguments(shlex.split(command), ()), scrub_arguments([command], ())))


@pytest.mark.parametrize("command", ["agent --url http://h/v1?model={}", "agent --model-key {}"])
def test_two_commands_that_differ_only_in_what_is_masked_are_still_two(command):
    first, second = (scrub_arguments(command.format(name).split(), ()) for name in ("alpha", "beta"))
    assert first != second


def test_a_part_that_is_too_short_for_a_key_stays():
    assert private_parts("https://h/h1/k3y9/v1") == ["k3y9"]
