-- Format 2 only adds, since a server of format 1 (Cempala 0.6) may still be running: it checks the format only when it
-- opens. So every table, column and index that its statements name stays.

-- Runs that have not been settled. Cempala 0.6 cannot read their records and would count them as lost, so they are
-- in a table that it does not know. `runs` keeps those that older versions started, and either version settles them.
CREATE TABLE task_runs (
  task_id TEXT NOT NULL PRIMARY KEY,
  folder  TEXT NOT NULL
) WITHOUT ROWID;
CREATE VIEW unsettled_runs AS SELECT task_id, folder FROM runs UNION ALL SELECT task_id, folder FROM task_runs;

-- A run that 0.6 started now would pass the queue and the limit, and could enter a conversation that is in use.
CREATE TRIGGER refuse_older_start BEFORE INSERT ON runs BEGIN
  SELECT RAISE(ABORT, 'Cempala was upgraded; restart this session to start a run');
END;

-- A newer task's report begins with its format. 0.6 writes a report back without the fields that it does not know,
-- which is how its writes are told apart.
CREATE TRIGGER refuse_older_change BEFORE UPDATE OF report, claimed_at ON tasks
  WHEN (new.report NOT GLOB '{"format":*' OR new.claimed_at IS NOT old.claimed_at)
    AND EXISTS (SELECT 1 FROM task_runs WHERE task_id = old.id)
BEGIN
  SELECT RAISE(ABORT, 'a newer Cempala runs this task; restart this session to change it');
END;
CREATE TRIGGER refuse_older_prune BEFORE DELETE ON tasks WHEN EXISTS (SELECT 1 FROM task_runs WHERE task_id = old.id)
BEGIN
  SELECT RAISE(ABORT, 'a newer Cempala runs this task; restart this session to prune');
END;

-- 0.6 may finish a newer task that has no run, such as one that it claimed. It has nothing to add to the report then.
CREATE TRIGGER keep_newer_report AFTER UPDATE OF status ON tasks
  WHEN old.report GLOB '{"format":*' AND new.report NOT GLOB '{"format":*'
BEGIN
  UPDATE tasks SET report = old.report WHERE seq = old.seq;
END;

-- For searches of history. An index costs a page in each commit that adds to it, so most of these are partial.

-- An id can be cut to its last four characters or more, and the command line shows eight.
CREATE INDEX messages_by_id_ending ON messages (substr(id, -4), substr(id, -8, 4));
CREATE INDEX tasks_by_end ON tasks (coalesce(completed_at, created_at))
  WHERE status <> 'pending' AND status <> 'claimed' AND status <> 'running';
CREATE INDEX tasks_unsuccessful ON tasks (status)
  WHERE status <> 'pending' AND status <> 'claimed' AND status <> 'running' AND status <> 'completed';
CREATE INDEX tasks_not_applied ON tasks (seq) WHERE report GLOB '*"state":"not_applied"*';
CREATE INDEX audit_errors ON audit_log (id) WHERE result_summary GLOB 'error:*';

-- One row: a time before which the audit log and the events have nothing to prune. Every call writes to those tables,
-- so an index on their times would slow them all. This row is written only if the clock goes back.
CREATE TABLE logs_begin (at INTEGER NOT NULL);
INSERT INTO logs_begin SELECT min(at) FROM (
  SELECT min(timestamp) AS at FROM audit_log UNION ALL SELECT min(at) FROM events UNION ALL SELECT 9223372036854775807);
CREATE TRIGGER note_earliest_call AFTER INSERT ON audit_log WHEN new.timestamp < (SELECT at FROM logs_begin) BEGIN
  UPDATE logs_begin SET at = new.timestamp;
END;
CREATE TRIGGER note_earliest_event AFTER INSERT ON events WHEN new.at < (SELECT at FROM logs_begin) BEGIN
  UPDATE logs_begin SET at = new.at;
END;
