"""A bare repository on disk, and clones of it that are projects."""

from tests.support.project import PANEL, Project
from tests.support.scripted import git, make_repository

WITNESS = 'witness = "origin"\n'


class Team:
    def __init__(self, folder, policy=None):
        self.folder, self.remote = folder, folder / "remote.git"
        git(folder, "init", "-q", "--bare", "-b", "main", str(self.remote))
        self.first = Project(folder / "first")
        if policy:
            self.first.write(".swarm/policy.toml", policy)
        make_repository(self.first)
        git(self.first.root, "remote", "add", "origin", str(self.remote))
        git(self.first.root, "push", "-q", "origin", "main")

    def clone(self, name, *options):
        git(self.folder, "clone", "-q", *options, self.remote.as_uri(), name)
        return Project(self.folder / name)

    def refs(self, kind=""):
        return git(self.remote, "for-each-ref", "--format=%(refname)", f"refs/swarm/{kind}").split()

    def hook(self, script):
        """What the remote does before it takes a push."""
        (path := self.remote / "hooks/pre-receive").write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
        path.chmod(0o755)
        return path


def tallied(project, yes=2, run=None):
    """A panel of four, of whom `yes` buy."""
    run = run or project.ok(f"init {PANEL} --n 4")["run"]
    for at in range(4):
        project.write_answer(run, f"U00{at + 1}", buys=at < yes)
    project.ok(["tally", run])
    return run


def caveats_of(project, run):
    return {one["kind"]: one["message"] for one in project.swarm(f"verify {run} --json").json["caveats"]}


def listed(project):
    return {run["id"] for run in project.ok("runs")["runs"]}
