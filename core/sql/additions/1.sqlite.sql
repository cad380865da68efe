-- Version 0.1 goes on using the database, and knows of nothing here.
CREATE TABLE quaystore_additions (number INTEGER PRIMARY KEY) STRICT;
INSERT INTO quaystore_additions VALUES (1);

ALTER TABLE quaystore_locks ADD COLUMN began_at INTEGER;

CREATE TABLE quaystore_pauses (
  queue TEXT PRIMARY KEY,
  began_at INTEGER NOT NULL,
  paused_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE quaystore_claim_marks (
  job_id INTEGER NOT NULL,
  token INTEGER NOT NULL,
  holder TEXT NOT NULL,
  queue TEXT NOT NULL,
  claims TEXT NOT NULL,
  PRIMARY KEY (job_id, token)
) STRICT, WITHOUT ROWID;
