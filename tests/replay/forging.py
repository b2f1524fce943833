"""Edit a ledger as someone would who can write the file: past its triggers, and with the hashes made good."""

import hashlib
import json
import sqlite3
from contextlib import closing, contextmanager

from tests.support.project import answer


def eventful(project):
    """A fanout whose log has every kind of event that the bookkeeping verbs add to an approved run."""
    run = project.fanout("--approved")
    project.ok(["plan", run])
    project.write_answer(run, "tea", price=4.5)
    project.write_answer(run, "milk", buys="maybe")
    project.ok(["tally", run])
    project.write("reply.txt", f"Here it is: {json.dumps(answer('milk', buys=False))}")
    project.ok(f"save {run} milk --input reply.txt")
    project.write_answer(run, "tea", price=9)
    project.ok(f"void {run} milk --reason Duplicate")
    project.ok(["briefs", run])
    project.ok(f"save {run} milk --input reply.txt")
    project.ok(["tally", run])
    return run


@contextmanager
def unguarded(path):
    """The triggers are put back afterwards, so that only the rows tell."""
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        triggers = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
        for name, _ in triggers:
            db.execute(f"DROP TRIGGER {name}")
        yield db
        for _, sql in triggers:
            db.execute(sql)


class Forgery:
    """`events` are dicts of the columns, with the payload parsed. Blobs that no event names are dropped."""

    def __init__(self, path):
        self.path = path
        with closing(sqlite3.connect(path)) as db:
            self.blobs = dict(db.execute("SELECT digest, content FROM blobs"))
            self.salts = dict(db.execute("SELECT digest, salt FROM blobs"))
            db.row_factory = sqlite3.Row
            rows = db.execute("SELECT * FROM events ORDER BY seq")
            self.events = [dict(row) | {"payload": json.loads(row["payload"])} for row in rows]

    def seq(self, type, which=0):
        return [seq for seq, event in enumerate(self.events, 1) if event["type"] == type][which]

    def payload(self, type, which=0):
        return self.events[self.seq(type, which) - 1]["payload"]

    def blob(self, content):
        digest = hashlib.sha256(content).hexdigest()
        self.blobs[digest] = content
        return digest

    def change_cards(self, type, change):
        """`change` gets each card, and gives it back as it is to be."""
        groups = self.payload(type)["cards"]
        listed = (json.loads(self.blobs[group].partition(b"\n")[0]) for group in groups)
        groups[:] = [self.blob(json.dumps(list(map(change, cards))).encode()) for cards in listed]

    def write(self):
        """The hash is computed here as docs/reference/ledger.md gives it, not by the product's code."""
        previous, rows = "0" * 64, []
        for seq, event in enumerate(self.events, 1):
            payload = json.dumps(event["payload"], separators=(",", ":"), ensure_ascii=False)
            row = (seq, event["time"], event["type"], event["version"], event["actor"], payload)
            previous = hashlib.sha256("\n".join(map(str, (previous, *row))).encode("utf-8")).hexdigest()
            rows.append((*row, previous))
        named = "".join(row[5] for row in rows)
        with unguarded(self.path) as db:
            db.execute("DELETE FROM events")
            db.execute("DELETE FROM blobs")
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            db.executemany(
                "INSERT INTO blobs VALUES (?, ?, ?)",
                [(d, c, self.salts.get(d)) for d, c in self.blobs.items() if d in named],
            )


def mismatch(project, run, *options):
    done = project.swarm(["replay", run, *options, "--json"])
    assert (done.code, done.json["status"]) == (1, "mismatch"), done.out
    return done.json["mismatch"]
