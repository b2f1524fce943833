PRAGMA application_id = 0x5357524D; -- "SWRM"
PRAGMA user_version = 1;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY, -- 1, 2, 3 and so on, with no gap
    time TEXT NOT NULL, -- UTC
    type TEXT NOT NULL,
    version INTEGER NOT NULL, -- of the payload's shape
    actor TEXT NOT NULL, -- JSON
    payload TEXT NOT NULL, -- JSON
    hash TEXT NOT NULL -- SHA-256 of the previous hash and the columns above, joined by line feeds
);

CREATE TABLE blobs (
    digest TEXT NOT NULL PRIMARY KEY, -- SHA-256 of content
    content BLOB NOT NULL
);

-- INSERT OR REPLACE passes a delete trigger, so inserts are guarded too.
CREATE TRIGGER events_only_grow BEFORE INSERT ON events
WHEN NEW.seq IS NOT (SELECT coalesce(max(seq), 0) + 1 FROM events)
BEGIN SELECT RAISE(ABORT, 'an event can only be added at the end of the log'); END;

CREATE TRIGGER events_never_change BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'an event cannot be changed'); END;

CREATE TRIGGER events_never_go BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'an event cannot be deleted'); END;

CREATE TRIGGER blobs_only_grow BEFORE INSERT ON blobs
WHEN EXISTS (SELECT 1 FROM blobs WHERE digest = NEW.digest) OR EXISTS (SELECT 1 FROM blobs WHERE rowid = NEW.rowid)
BEGIN SELECT RAISE(ABORT, 'a blob cannot be replaced'); END;

CREATE TRIGGER blobs_never_change BEFORE UPDATE ON blobs
BEGIN SELECT RAISE(ABORT, 'a blob cannot be changed'); END;

CREATE TRIGGER blobs_never_go BEFORE DELETE ON blobs
BEGIN SELECT RAISE(ABORT, 'a blob cannot be deleted'); END;
