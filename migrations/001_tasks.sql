-- +goose Up
-- Times are Unix milliseconds.

CREATE TABLE teams (
    seq        INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    project    TEXT NOT NULL,
    -- The task that made the team, or '' for a top-level caller.
    parent_id  TEXT NOT NULL,
    -- The task that leads the team, or ''.
    lead_id    TEXT NOT NULL,
    title      TEXT NOT NULL,
    objective  TEXT NOT NULL,
    strategy   TEXT NOT NULL,
    metadata   TEXT NOT NULL,
    -- The last note that the leading task was given.
    told       INTEGER NOT NULL DEFAULT 0,
    -- The last stage whose hooks have run.
    stage      INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
) STRICT;

CREATE INDEX teams_by_project ON teams (project);

CREATE TABLE notes (
    seq      INTEGER PRIMARY KEY AUTOINCREMENT,
    team_id  TEXT NOT NULL REFERENCES teams (id) ON DELETE CASCADE,
    nonce    TEXT NOT NULL,
    task_id  TEXT NOT NULL,
    position TEXT NOT NULL,
    type     TEXT NOT NULL,
    message  TEXT NOT NULL,
    payload  TEXT NOT NULL,
    UNIQUE (team_id, nonce)
) STRICT;

CREATE TABLE tasks (
    -- A task is always inserted after those that it depends on.
    seq           INTEGER PRIMARY KEY,
    id            TEXT NOT NULL UNIQUE,
    fingerprint   TEXT NOT NULL,
    owner         TEXT NOT NULL,
    origin        TEXT NOT NULL,
    project       TEXT NOT NULL,
    parent_id     TEXT NOT NULL,
    root_id       TEXT NOT NULL,
    depth         INTEGER NOT NULL,
    team_id       TEXT NOT NULL,
    position      TEXT NOT NULL,
    race          TEXT NOT NULL,
    -- The task that won the race, once one has.
    winner        TEXT NOT NULL DEFAULT '',
    role          TEXT NOT NULL,
    role_source   TEXT NOT NULL,
    role_reason   TEXT NOT NULL,
    agent_kind    TEXT NOT NULL,
    model         TEXT NOT NULL,
    access        TEXT NOT NULL CHECK (access IN ('read-only', 'workspace', 'full')),
    -- The pool that runs it, or '' for this machine, and the worker there that last had it.
    pool          TEXT NOT NULL,
    worker        TEXT NOT NULL DEFAULT '',
    excerpt       TEXT NOT NULL,
    max_tokens    INTEGER NOT NULL,
    max_cost_usd  REAL NOT NULL,
    status        TEXT NOT NULL DEFAULT 'queued' CHECK (status IN
        ('queued', 'running', 'input_required', 'completed', 'failed', 'blocked', 'cancelled', 'timed_out')),
    error_code    TEXT NOT NULL DEFAULT '',
    error_message TEXT NOT NULL DEFAULT '',
    -- Why a running task is being stopped, so that a crash cannot revive it.
    stop_code     TEXT NOT NULL DEFAULT '',
    stop_message  TEXT NOT NULL DEFAULT '',
    -- A result is unread until its owner has had it, and unseen until anyone has.
    unread        INTEGER NOT NULL DEFAULT 0,
    unseen        INTEGER NOT NULL DEFAULT 0,
    -- The nonce of the call that last gave it.
    read_in       TEXT NOT NULL DEFAULT '',
    pruned        INTEGER NOT NULL DEFAULT 0,
    -- Set from the end of its turn until it is woken, by its children's results or a message.
    resting       INTEGER NOT NULL DEFAULT 0,
    merge         TEXT NOT NULL DEFAULT '' CHECK (merge IN ('', 'in_place', 'waiting', 'conflict', 'applied', 'branched')),
    merge_note    TEXT NOT NULL DEFAULT '',
    -- The usage of the task and all its descendants.
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost_usd      REAL,
    -- Set once some of those tokens came from a runtime with no known cost.
    unpriced      INTEGER NOT NULL DEFAULT 0,
    -- Set once more was used than a runtime told.
    partial       INTEGER NOT NULL DEFAULT 0,
    not_before    INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    ended_at      INTEGER,
    CONSTRAINT ended_iff_final CHECK ((ended_at IS NULL) = (status IN ('queued', 'running', 'input_required')))
) STRICT;

CREATE INDEX tasks_by_status ON tasks (status);
CREATE INDEX tasks_by_project ON tasks (project);
CREATE INDEX tasks_by_end ON tasks (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX tasks_by_kind ON tasks (agent_kind);
CREATE INDEX tasks_by_role ON tasks (role);
CREATE INDEX tasks_by_group ON tasks (project, agent_kind, role, status);
CREATE INDEX tasks_by_team ON tasks (team_id) WHERE team_id != '';
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id != '';
CREATE INDEX tasks_by_root ON tasks (root_id) WHERE root_id != '';
CREATE INDEX tasks_unread ON tasks (owner) WHERE unread;
CREATE INDEX tasks_unseen ON tasks (project) WHERE unseen;

-- The combinations that tasks have. A list with several filters looks into each that matches, so that it never scans.
CREATE TABLE task_groups (
    project    TEXT NOT NULL,
    agent_kind TEXT NOT NULL,
    role       TEXT NOT NULL,
    PRIMARY KEY (project, agent_kind, role)
) STRICT, WITHOUT ROWID;

-- +goose StatementBegin
CREATE TRIGGER new_tasks_have_groups AFTER INSERT ON tasks
BEGIN
    INSERT OR IGNORE INTO task_groups VALUES (NEW.project, NEW.agent_kind, NEW.role);
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER fallbacks_change_groups AFTER UPDATE OF agent_kind ON tasks
BEGIN
    INSERT OR IGNORE INTO task_groups VALUES (NEW.project, NEW.agent_kind, NEW.role);
    DELETE FROM task_groups WHERE (project, agent_kind, role) = (OLD.project, OLD.agent_kind, OLD.role) AND NOT EXISTS
        (SELECT 1 FROM tasks INDEXED BY tasks_by_group WHERE (project, agent_kind, role) = (OLD.project, OLD.agent_kind, OLD.role));
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER groups_go_with_their_last_task AFTER DELETE ON tasks
BEGIN
    DELETE FROM task_groups WHERE (project, agent_kind, role) = (OLD.project, OLD.agent_kind, OLD.role) AND NOT EXISTS
        (SELECT 1 FROM tasks INDEXED BY tasks_by_group WHERE (project, agent_kind, role) = (OLD.project, OLD.agent_kind, OLD.role));
END;
-- +goose StatementEnd

-- What was resolved at submit. It is apart, since the prompt may be megabytes.
CREATE TABLE specs (
    task_seq INTEGER PRIMARY KEY REFERENCES tasks (seq) ON DELETE CASCADE,
    metadata TEXT,
    spec     TEXT NOT NULL,
    brief    TEXT NOT NULL
) STRICT;

CREATE TABLE attempts (
    task_id       TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    number        INTEGER NOT NULL,
    cause         TEXT NOT NULL,
    agent_kind    TEXT NOT NULL,
    conversation  TEXT NOT NULL,
    base_commit   TEXT NOT NULL,
    start_commit  TEXT NOT NULL,
    result_commit TEXT NOT NULL,
    -- JSON: the attempts of dependencies that it stood on.
    stood_on      TEXT NOT NULL,
    status        TEXT NOT NULL DEFAULT 'running',
    error_code    TEXT NOT NULL DEFAULT '',
    input_tokens  INTEGER NOT NULL DEFAULT 0,
    cached_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens INTEGER NOT NULL DEFAULT 0,
    cost_usd      REAL,
    -- The tokens whose cost will never be known.
    unpriced_tokens INTEGER NOT NULL DEFAULT 0,
    partial       INTEGER NOT NULL DEFAULT 0,
    -- The time that it ran with the machine awake.
    ran_ms        INTEGER NOT NULL DEFAULT 0,
    started_at    INTEGER NOT NULL,
    ended_at      INTEGER,
    product       TEXT NOT NULL DEFAULT '{}',
    PRIMARY KEY (task_id, number),
    CONSTRAINT ended_iff_final CHECK ((ended_at IS NULL) = (status = 'running'))
) STRICT;

CREATE INDEX attempts_again ON attempts (ended_at) WHERE number > 1;

-- +goose StatementBegin
CREATE TRIGGER ended_attempts_never_change BEFORE UPDATE ON attempts WHEN OLD.ended_at IS NOT NULL
BEGIN
    SELECT RAISE(ABORT, 'an ended attempt never changes');
END;
-- +goose StatementEnd

CREATE TABLE messages (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    nonce   TEXT NOT NULL,
    -- The attempt in which the model was given it, or 0.
    read_in INTEGER NOT NULL DEFAULT 0,
    text    TEXT NOT NULL,
    UNIQUE (task_id, nonce)
) STRICT;

CREATE TABLE events (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    at      INTEGER NOT NULL,
    -- One line, for an event that shows what the task is doing.
    excerpt TEXT,
    event   TEXT NOT NULL
) STRICT;

CREATE INDEX events_by_task ON events (task_id);

-- The attempts given to pools, until their workflows and refs are gone. One may outlast its task.
CREATE TABLE handoffs (
    key        TEXT PRIMARY KEY,
    task_id    TEXT NOT NULL,
    number     INTEGER NOT NULL,
    state      TEXT NOT NULL,
    -- The last of the worker's updates that has taken effect.
    heard      INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL
) STRICT;

-- The events that hold only the start of an update's, until the attempt delivers the rest.
CREATE TABLE excerpts (
    key       TEXT NOT NULL REFERENCES handoffs (key) ON DELETE CASCADE,
    number    INTEGER NOT NULL,
    event_seq INTEGER NOT NULL,
    PRIMARY KEY (key, number)
) STRICT, WITHOUT ROWID;
