"""What to do next about a run that stopped."""

from collections.abc import Iterator


def again(stopped: str | None) -> str:
    if stopped == "error":
        return "Once that is mended, give the command again."
    return f"To go on, give the same command {'with a higher --max-cost' if stopped == 'max-cost' else 'again'}."


def going_on(stopped: str | None, message: str | None, by_name: str) -> Iterator[str]:
    """For a run with open units. With other agent options, the command that created it would stop to ask."""
    if stopped:
        yield f"Stopped: {(message or stopped).removesuffix('.')}. {again(stopped)}"
    else:
        yield "To ask the missing units again, give the same command."
    if stopped in (None, "error"):
        yield f"To change an option and keep this run, name it: {by_name}"
