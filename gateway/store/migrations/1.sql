-- The id is the start time, so the primary key serves time ranges, paging and pruning.
CREATE TABLE requests (
    id                  INTEGER PRIMARY KEY,
    surface             TEXT NOT NULL,
    streamed            INTEGER NOT NULL,
    client              TEXT,
    requested_model     TEXT,
    model               TEXT,
    account             TEXT,
    token               TEXT,
    route               TEXT,
    outcome             TEXT NOT NULL,
    status              INTEGER NOT NULL,
    stage               TEXT,
    error               TEXT,
    trace_id            TEXT,
    upstream_request_id TEXT,
    attempts            INTEGER NOT NULL,
    input_tokens        INTEGER NOT NULL,
    cache_read_tokens   INTEGER NOT NULL,
    cache_write_tokens  INTEGER NOT NULL,
    output_tokens       INTEGER NOT NULL,
    held_ms             INTEGER NOT NULL,
    first_content_ms    INTEGER,
    total_ms            INTEGER NOT NULL,
    dropped             TEXT, -- a JSON list
    notes               TEXT  -- a JSON list
) STRICT;
CREATE INDEX requests_by_outcome ON requests (outcome) WHERE outcome != 'ok';

-- Sums of the requests of one model that began in one minute or hour.
CREATE TABLE rollups (
    span   INTEGER NOT NULL,
    start  INTEGER NOT NULL,
    model  TEXT NOT NULL,
    totals TEXT NOT NULL, -- JSON
    PRIMARY KEY (span, start, model)
) STRICT, WITHOUT ROWID;

CREATE TABLE quota_samples (
    sampled_at               INTEGER NOT NULL,
    account                  TEXT NOT NULL,
    plan                     TEXT NOT NULL,
    daily_remaining_percent  INTEGER,
    weekly_remaining_percent INTEGER,
    daily_reset_at           INTEGER NOT NULL,
    weekly_reset_at          INTEGER NOT NULL,
    PRIMARY KEY (sampled_at, account)
) STRICT, WITHOUT ROWID;

CREATE TABLE cooldowns (
    account TEXT NOT NULL,
    login   TEXT NOT NULL, -- a 64-bit digest of the token that earned it
    scope   TEXT NOT NULL,
    until   INTEGER NOT NULL,
    reason  TEXT NOT NULL,
    PRIMARY KEY (account, scope)
) STRICT;

CREATE TABLE catalog (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    bytes BLOB NOT NULL
) STRICT;

CREATE TABLE switches (
    model    TEXT PRIMARY KEY,
    hidden   INTEGER NOT NULL,
    redirect TEXT
) STRICT;

CREATE TABLE tokens (
    name       TEXT PRIMARY KEY COLLATE NOCASE,
    sha256     BLOB NOT NULL UNIQUE,
    hint       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    limits     TEXT NOT NULL, -- JSON
    day        INTEGER NOT NULL DEFAULT 0, -- days since 1970, in UTC
    used       INTEGER NOT NULL DEFAULT 0  -- model tokens spent on that day
) STRICT;
