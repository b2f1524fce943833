"""A real Node process that answers one question per line, and the values to ask it about."""

import json
import subprocess
from contextlib import contextmanager

from hypothesis import strategies as st

from tests.support import programs

_LOOP = """
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [source, ...values] = JSON.parse(line);
  console.log(JSON.stringify([eval(source)(...values)]));
});
"""

AWKWARD = '\0\t\n\r\x1c\x1f\x7f\x85\xa0\u180e\u2003\u200b\u2028\u3000\ufeff\ud83d é😀"\\/[{a7'
texts = st.text(st.sampled_from(AWKWARD), max_size=6) | st.text(max_size=6)
doubles = st.floats(allow_nan=False, allow_infinity=False)
keys = st.sampled_from(["7", "10", "07", "0", "-1", "4294967294", "4294967295", "٣", "²", "__proto__"]) | texts
values = st.recursive(
    st.none() | st.booleans() | st.integers() | doubles | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=8,
)


@contextmanager
def node_process():
    """Yields `call(function's source, *arguments)`, which gives the function's result."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([programs.node(), "-e", _LOOP], **pipes) as process:

        def call(source, *arguments):
            process.stdin.write(json.dumps([source, *arguments]).encode("ascii") + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())[0]

        yield call
