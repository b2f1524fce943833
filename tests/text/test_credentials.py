import shlex

import pytest

from ledger.text.credentials import credentials_in, scrub_arguments, secrets_in


@pytest.mark.parametrize(
    "command",
    [
        "docker run -u 1000:1000 -p 80:80 image",
        "python -u agent.py --max-tokens 500 --passes 2",
        "sh -c 'curl -H \"Authorization: Bearer $KEY\" -u me:$PASSWORD http://localhost:8080/v1/chat/completions'",
        "ssh -o PasswordAuthentication=no me@host llm",
        "rsync -a host:folder .",
        "pytest tests/test_auth.py::test_token -q",
    ],
)
def test_a_command_with_no_credential_stays_as_it_is(command):
    words = shlex.split(command)
    assert (credentials_in(words), scrub_arguments(words, ())) == (set(), tuple(words))


def test_a_command_is_the_same_when_it_is_scrubbed_again():
    once = scrub_arguments(["curl", "-u", "me:a b", "--api-key", "k", "https://h/k/v1?x=1"], ())
    assert once[:5] == ("curl", "-u", "me:[redacted]", "--api-key", "[redacted]")
    assert scrub_arguments(once, ()) == once


def test_a_variable_that_says_where_a_secret_is_holds_none():
    assert secrets_in({"SSH_AUTH_SOCK": "/run/agent.sock", "NPM_AUTH": "opensesame"}) == ["opensesame"]
