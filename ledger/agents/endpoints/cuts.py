"""Notice a prompt that the server shortened without saying so, from the tokens that it counted."""

import re

SMALLEST_CONTEXT = 1024
"""Tokens. No server cuts a prompt shorter than this, so a low count for one is only a count that is off."""
_SURELY_WHOLE = 5
"""Characters per token. Up to here the count is an ordinary one, and the prompt is not looked at."""
_PIECES = re.compile(r"\w+|[^\w\s]+")


def fewest_tokens(prompt: str) -> int:
    """Less than any tokenizer makes of it: nearly every word and mark is a token, and a long run is several."""
    pieces = _PIECES.findall(prompt)
    letters = sum(len(piece.encode("utf-8", "replace")) for piece in pieces if piece[0].isalnum())
    return max(len(pieces) * 4 // 5, letters // 8)


def cut_in_silence(prompt: str, counted: int) -> str | None:
    """What to tell the user, if so. A count of 0 is that of a server which does not count."""
    if not counted or counted * _SURELY_WHOLE >= len(prompt):
        return None
    if (fewest := fewest_tokens(prompt)) <= max(counted, SMALLEST_CONTEXT):
        return None
    return (
        f"The server cut the prompt: it read {counted:,} tokens of at least {fewest:,}, so its reply is not counted. "
        "Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH), or shorten the brief."
    )
