-- A synthetic journal of format version 1, as SQLite dumps it. It must stay readable as it is.
BEGIN TRANSACTION;
CREATE TABLE adaptations (
    address TEXT NOT NULL,
    llm TEXT NOT NULL,
    param TEXT NOT NULL,
    new_name TEXT,          -- null when the parameter is left out
    PRIMARY KEY (address, llm, param)
);
CREATE TABLE batches (
    token TEXT PRIMARY KEY, -- ours, sent as metadata before the server's id is known
    address TEXT NOT NULL,
    llm TEXT NOT NULL,
    requests INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    created REAL NOT NULL,
    file_id TEXT NOT NULL,
    batch_id TEXT,
    final_status TEXT,      -- set together with its results
    reason TEXT
);
CREATE TABLE calls (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,      -- digest of the tag, the model, the messages and the parameters
    state TEXT NOT NULL,    -- live; failed (to be retried on request); retired (never replayed)
    status TEXT NOT NULL,   -- ok, truncated, refused, empty, error; in a batch: queued, unanswered
    benchmark TEXT NOT NULL,
    run TEXT NOT NULL,
    model TEXT,
    task_id TEXT,
    trial INTEGER NOT NULL,
    role TEXT NOT NULL,
    stage TEXT NOT NULL,
    llm TEXT NOT NULL,
    address TEXT NOT NULL,
    params TEXT NOT NULL,   -- JSON, as sent
    batch TEXT,             -- batches.token
    created REAL NOT NULL,  -- seconds since 1970
    text TEXT NOT NULL DEFAULT '',
    reasoning TEXT,
    finish_reason TEXT,
    error TEXT,
    unusable TEXT,          -- why no verdict could be taken from the text
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost REAL,
    seconds REAL,
    tries INTEGER NOT NULL DEFAULT 1
);
INSERT INTO "calls" VALUES(1,'5b053117569c167170fa74cd967ac127b9749f6d','live','ok','demo','r1','aardvark-1','q0',1,'candidate','answer','synthetic-llm','http://127.0.0.1:36325/v1','{"temperature": 0}',NULL,1.79818834956616139413e+09,'Synthetic q0',NULL,'stop',NULL,NULL,10,5,0.25,2.34279753999999229563e-01,1);
INSERT INTO "calls" VALUES(2,'d34ce8160a0b74e93184a81f91ed98b3a347c8db','live','ok','demo','r1',NULL,'q1',2,'judge','rubric','synthetic-llm','http://127.0.0.1:36325/v1','{}',NULL,1.79818834957085037229e+09,'Synthetic q1',NULL,'stop',NULL,'no score',10,5,0.25,3.03494400009185483213e-03,1);
CREATE INDEX calls_by_key ON calls (key);
CREATE INDEX calls_by_batch ON calls (batch) WHERE batch IS NOT NULL;
COMMIT;
PRAGMA application_id = 1163281478;
PRAGMA user_version = 1;
