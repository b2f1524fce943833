"""The agents that this clone was given for a run, so that `retry` and going on need not name them again.

They are kept outside the project, under its path. So no ledger, commit or copy of the folder can bring a command.
"""

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ledger.agents.programs import system
from ledger.agents.protocol import AgentChoice, EndpointOptions
from ledger.flows.options import DriveOptions
from ledger.storage.files.paths import own_folder
from ledger.text.credentials import is_secret_name, scrub_arguments, secrets_in
from ledger.text.encoding import digest


class GivenAgents(Struct, frozen=True):
    agent: AgentChoice | None = None
    """A review's coder, or the agent of any other run."""
    reviewers: tuple[AgentChoice, ...] = ()


def _file(root: Path, run: str) -> Path:
    return own_folder() / "agents" / f"{run}-{digest(os.fsencode(root.resolve()))[:16]}.json"


def was_driven_here(root: Path, run: str) -> bool:
    return os.path.exists(_file(root, run))


def recall(root: Path, run: str) -> GivenAgents:
    try:
        return msgspec.json.decode(_file(root, run).read_bytes(), type=GivenAgents)
    except (OSError, ValueError):
        return GivenAgents()


def _to_keep(choice: AgentChoice) -> AgentChoice | None:
    """The choice as it works from any folder. None if it holds a credential, which we never write down."""
    from ledger.agents.programs.command import first_words

    words, server = first_words(choice) if choice.command else (), choice.endpoint or EndpointOptions()
    said = (*words, server.base_url or "", *(value for _, value in server.params))
    if scrub_arguments(said, secrets_in(os.environ, said)) != said or any(is_secret_name(n) for n, _ in server.params):
        return None
    return replace(choice, command=system.join(words)) if words else choice


def remember(root: Path, run: str, agent: AgentChoice | None, reviewers: Sequence[AgentChoice] = ()) -> None:
    """Without `agent`, the earlier one stays. If nothing can be written, the user is only asked to name them again."""
    kept = tuple(filter(None, map(_to_keep, reviewers)))
    before = recall(root, run)
    given = GivenAgents(_to_keep(agent) if agent else before.agent, kept if len(kept) == len(reviewers) else ())
    if given != before or not was_driven_here(root, run):
        with suppress(OSError, ValueError):
            content, file = msgspec.json.encode(given), _file(root, run)
            file.parent.mkdir(0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
                draft.write(content)
            os.replace(draft.name, file)


def as_given(root: Path, run: str, options: DriveOptions) -> DriveOptions:
    """The options with the remembered agent, unless they name one in full. Whatever they do give wins."""
    choice = recall(root, run).agent
    if choice is None or options.command or options.agent not in (None, "command" if choice.command else None):
        return replace(options, agent="command") if options.command and choice and not options.agent else options
    options = replace(options, agent=choice.name, model=options.model or choice.model, command=choice.command)
    options = replace(options, batch=options.batch or choice.batch)
    if (server := choice.endpoint) is None or options.base_url:  # Another server does not get this one's key.
        return options
    typed = {name for name, _ in (options.endpoint() or EndpointOptions()).params}
    return replace(
        options,
        base_url=server.base_url,
        key_env=options.key_env or server.key_env,
        params={name: json.loads(value) for name, value in server.params if name not in typed} | dict(options.params),
        price=options.price or (server.price if options.model == choice.model else None),
    )
