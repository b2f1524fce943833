"""Notice a prompt that the server shortened without saying so, from the tokens that it counted."""

import re

SMALLEST_CONTEXT = 1024
"""Tokens. No server cuts a prompt shorter than this, so a low count for one is only a count that is off."""
_SURELY_WHOLE = 5
"""Characters per token. Up to here the count is an ordinary one, and the prompt is not looked at."""
_OLLAMAS_CUTS = frozenset(2**power + off for power in range(9, 21) for off in range(-1, 4))
"""It cuts a prompt to its context length, or to half of that and the few tokens that it keeps from the start."""
_ADVICE = "so its reply is not counted. Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)"
_PIECES = re.compile(r"\w+|[^\w\s]+")


def fewest_tokens(prompt: str) -> int:
    """Less than any tokenizer makes of it: nearly every word and mark is a token, and a long run is several."""
    pieces = _PIECES.findall(prompt)
    letters = sum(len(piece.encode("utf-8", "replace")) for piece in pieces if piece[0].isalnum())
    return max(len(pieces) * 4 // 5, letters // 8)


class Cuts:
    """Of one server and model. It remembers the longest prompt that was read whole."""

    def __init__(self) -> None:
        self._longest = self._most_tokens = 0

    def found(self, prompt: str, counted: int, *, by_ollama: bool = False) -> str | None:
        """What to tell the user, if it was cut. A count of 0 is that of a server which does not count."""
        if not counted or self._is_cached(prompt, counted):
            return None
        if counted * _SURELY_WHOLE < len(prompt) and (fewest := fewest_tokens(prompt)) > max(counted, SMALLEST_CONTEXT):
            told = f"The server cut the prompt: it read {counted:,} tokens of at least {fewest:,}, {_ADVICE}"
            if counted < SMALLEST_CONTEXT // 2:
                return f"{told}. If it only leaves what it has cached out of its count, restart it."
            return f"{told}, or shorten the brief."
        if by_ollama and counted in _OLLAMAS_CUTS and len(prompt) > self._longest:
            told = f"The server seems to have cut the prompt: it read {counted:,} tokens, just as after a cut"
            return f"{told}, {_ADVICE}. If that is longer already, add a sentence to the brief."
        self._longest, self._most_tokens = max(self._longest, len(prompt)), max(self._most_tokens, counted)
        return None

    def _is_cached(self, prompt: str, counted: int) -> bool:
        """Some servers count only what was not in their cache. A cut leaves half of the context or more."""
        return 2 * counted < self._most_tokens and len(prompt) <= self._longest + counted * _SURELY_WHOLE
