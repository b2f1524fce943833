"""A study of two pitches at two prices, whose buyers answer by a rule."""

import shlex

INPUTS = "--definition panel.json --profile profile.json"
VARY = "--vary pitch=plain.md,good.md --vary price=4,9"

# The first so many buyers say yes: 2 to the plain pitch and 14 to the good one at 4 euros, and 1 at 9 euros.
# The model `contrary` reads the pitches the other way round. Each start is noted, in order.
_SCRIPT = r"""
prompt=$(cat)
echo "$SWARM_UNIT $SWARM_MODEL" >> "$0.starts"
case "$SWARM_MODEL:$prompt" in
  *"for 9 euros"*) most=1 ;;
  contrary:*Good*) most=2 ;;
  contrary:* | *Good*) most=14 ;;
  *) most=2 ;;
esac
number=$((1${SWARM_UNIT#U} - 1000))
[ $number -le $most ] && buys=true || buys=false
. "$0.more"
echo "{\"id\": \"$SWARM_UNIT\", \"buys\": $buys, \"reason\": \"Buyer $SWARM_UNIT has a view\", \"price\": $most}"
"""


class Buyers:
    def __init__(self, project):
        self.project, self.script = project, project.root.parent / "buyers.sh"
        self.script.write_text(_SCRIPT, encoding="utf-8")
        self.command = shlex.join(["sh", str(self.script)])
        self.agent = f"--agent command --command {shlex.quote(self.command)}"
        self.also("")
        project.write("plain.md", "Plain coffee for {{vary.price}} euros.\n")
        project.write("good.md", "Good <b>coffee</b> for {{ vary.price }} euros.\n")

    def also(self, shell):
        """What each does before it answers."""
        self.script.with_suffix(".sh.more").write_text(shell, encoding="utf-8")

    def starts(self):
        path = self.script.with_suffix(".sh.starts")
        return [line.split() for line in path.read_text("utf-8").splitlines()] if path.exists() else []

    def line(self, options="", n=3, vary=VARY):
        return f"run {INPUTS} {vary} --n {n} --seed 7 {self.agent} {options}"

    def study(self, options="", n=3, vary=VARY):
        """Its id, and those of its cells."""
        run = self.project.ok(self.line(options, n, vary))["run"]
        return run, self.cells(run)

    def cells(self, run):
        return [cell["run"] for cell in self.project.ok(f"inspect {run}")["run"]["cells"]]
