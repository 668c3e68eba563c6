"""The store's formats. MIGRATIONS[n] takes a store from format n to n + 1, and a released entry never changes.

The SQL must run on SQLite 3.26 without extensions. Statements are split at semicolons, so no comment may hold one.
"""

import json
from contextlib import closing, suppress
from dataclasses import replace
from sqlite3 import Connection, connect

from harness.core.errors import UNREADABLE
from harness.core.runs import Run
from harness.core.secrets import Redactor, masked, secrets_in

_FORMAT_1 = """
    CREATE TABLE items (id TEXT PRIMARY KEY, input TEXT NOT NULL, refs TEXT NOT NULL, meta TEXT NOT NULL);
    CREATE TABLE prompts (id TEXT PRIMARY KEY, prompt TEXT NOT NULL);
    CREATE TABLE answers (
        request TEXT NOT NULL, take INTEGER NOT NULL, model TEXT NOT NULL,
        prompt TEXT NOT NULL REFERENCES prompts, params TEXT NOT NULL, position INTEGER NOT NULL,
        text TEXT NOT NULL, finish TEXT NOT NULL, prompt_tokens INTEGER, completion_tokens INTEGER,
        served_model TEXT, fingerprint TEXT, created TEXT NOT NULL
    );
    CREATE INDEX answers_by_request ON answers (request, take);
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, family TEXT NOT NULL, take INTEGER NOT NULL, name TEXT NOT NULL,
        task TEXT NOT NULL, model TEXT NOT NULL, spec TEXT NOT NULL, info TEXT NOT NULL, created TEXT NOT NULL
    );
    CREATE TABLE run_items (
        run TEXT NOT NULL REFERENCES runs, position INTEGER NOT NULL, item TEXT NOT NULL REFERENCES items,
        wanted INTEGER NOT NULL, PRIMARY KEY (run, position)
    ) WITHOUT ROWID;
    CREATE TABLE samples (
        run TEXT NOT NULL REFERENCES runs, item TEXT NOT NULL REFERENCES items, position INTEGER NOT NULL,
        raw TEXT NOT NULL, text TEXT NOT NULL, outcome TEXT NOT NULL, request TEXT, error TEXT,
        PRIMARY KEY (run, item, position)
    ) WITHOUT ROWID;
    CREATE TABLE scores (
        run TEXT NOT NULL REFERENCES runs, name TEXT NOT NULL, signature TEXT NOT NULL,
        value REAL NOT NULL, low REAL NOT NULL, high REAL NOT NULL,
        per_item TEXT NOT NULL, aggregator TEXT NOT NULL, matches TEXT NOT NULL,
        PRIMARY KEY (run, name, signature)
    );
    CREATE TABLE records (run TEXT PRIMARY KEY REFERENCES runs, rows BLOB NOT NULL);
    CREATE TABLE studies (id TEXT PRIMARY KEY, name TEXT NOT NULL, design TEXT NOT NULL, created TEXT NOT NULL);
    CREATE TABLE excluded (study TEXT NOT NULL, annotator TEXT NOT NULL, PRIMARY KEY (study, annotator));
    CREATE TABLE votes (
        study TEXT NOT NULL, question TEXT NOT NULL, unit TEXT NOT NULL, input TEXT NOT NULL, text TEXT NOT NULL,
        annotator TEXT NOT NULL, human INTEGER NOT NULL, action TEXT NOT NULL, answer TEXT NOT NULL,
        source TEXT NOT NULL, created TEXT NOT NULL
    );
    CREATE INDEX votes_by_study ON votes (study);
    CREATE TABLE ngram_lists (id TEXT PRIMARY KEY, tokens TEXT NOT NULL, ngrams BLOB NOT NULL);
    CREATE TABLE shard_counts (
        shard TEXT NOT NULL, list TEXT NOT NULL REFERENCES ngram_lists, documents INTEGER NOT NULL,
        bytes INTEGER NOT NULL, counts BLOB NOT NULL, PRIMARY KEY (shard, list)
    );
    CREATE TABLE service_counts (
        service TEXT NOT NULL, ngram TEXT NOT NULL, count INTEGER NOT NULL, approximate INTEGER NOT NULL,
        PRIMARY KEY (service, ngram)
    );
    CREATE TABLE overlaps (
        run TEXT NOT NULL REFERENCES runs, corpus TEXT NOT NULL, scope TEXT NOT NULL, counts BLOB NOT NULL,
        PRIMARY KEY (run, corpus)
    );
    """

_FORMAT_2 = """
    -- What --task takes to load a run's task again, and the labels of the task's own figures.
    ALTER TABLE runs ADD COLUMN task_source TEXT;
    ALTER TABLE runs ADD COLUMN detail_labels TEXT NOT NULL DEFAULT '{}';
    UPDATE runs SET detail_labels = '{"both_nouns": ["Names both nouns", "names both nouns {}%"],
        "echo": ["Echo", "echoes the compound {}%"], "distinct": ["Distinct", "distinct {}%"],
        "words": ["Words", "length {} words"]}' WHERE instr(info, '"both_nouns"');

    -- A score's properties, and what --metrics takes to load its scorer again.
    ALTER TABLE scores ADD COLUMN lower_is_better INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE scores ADD COLUMN coverage_of TEXT;
    ALTER TABLE scores ADD COLUMN part_of TEXT;
    ALTER TABLE scores ADD COLUMN scorer_source TEXT;
    UPDATE scores SET lower_is_better = 1 WHERE instr(signature, '|lower-is-better');
    UPDATE scores SET coverage_of = substr(name, 1, length(name) - length('_coverage'))
        WHERE signature GLOB '*|agg:coverage';
    UPDATE scores SET scorer_source = name WHERE signature GLOB '*|agg:best';

    -- All the items of a split, as compressed JSON, for the runs that cover only a part of it.
    CREATE TABLE datasets (hash TEXT PRIMARY KEY, items BLOB NOT NULL);

    -- The takes that --fresh began and no command has finished. Format 1 does not say which
    -- runs were fresh, so each incomplete one counts as such, and is resumed and not bought again.
    CREATE TABLE open_takes (family TEXT NOT NULL, take INTEGER NOT NULL, PRIMARY KEY (family, take));
    INSERT INTO open_takes SELECT family, take FROM runs
        WHERE (SELECT count(*) FROM samples WHERE run = runs.id AND outcome != 'failed')
            < (SELECT sum(wanted) FROM run_items WHERE run = runs.id);

    -- An answer's cached and reasoning tokens, and why a reader had to guess at a text.
    ALTER TABLE answers ADD COLUMN cached_tokens INTEGER;
    ALTER TABLE answers ADD COLUMN reasoning_tokens INTEGER;
    ALTER TABLE samples ADD COLUMN suspect TEXT;

    -- JSON for what a scorer could not read. Format 1's judge scores left their unclear verdicts out.
    ALTER TABLE scores ADD COLUMN counts TEXT;
    UPDATE scores SET counts = '{"unclear_left_out": ' || (
        SELECT count(*) FROM samples JOIN items ON items.id = samples.item
        WHERE samples.run = scores.run AND (items.input, samples.text) IN
            (SELECT input, text FROM votes WHERE annotator = scores.signature AND answer = 'unclear')
    ) || '}' WHERE name = 'judge';

    -- JSON for what else a server gives, such as probabilities.
    ALTER TABLE answers ADD COLUMN details TEXT;
    -- Runs that lists and reports leave out, and JSON for the further columns of a user's file.
    ALTER TABLE runs ADD COLUMN hidden INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE run_items ADD COLUMN user_columns TEXT;
    -- The people who hold a link to a study, and how long each vote took.
    CREATE TABLE participants (
        study TEXT NOT NULL, annotator TEXT NOT NULL, crowd TEXT, crowd_id TEXT, secret_hash TEXT,
        state TEXT NOT NULL, details TEXT, started TEXT NOT NULL, last_seen TEXT, finished TEXT,
        PRIMARY KEY (study, annotator)
    );
    ALTER TABLE votes ADD COLUMN seconds REAL;
    """

_FORMAT_3 = """
    -- JSON for what a study asks of a crowd, and pays.
    ALTER TABLE studies ADD COLUMN terms TEXT;
    UPDATE studies SET terms = (
        SELECT '{"quota": ' || CAST(substr(details, instr(details, '"quota": ') + 9) AS INTEGER) || '}'
        FROM participants WHERE study = studies.id AND crowd IS NOT NULL ORDER BY rowid DESC LIMIT 1
    );
    -- A hash of the texts that a score was computed from.
    ALTER TABLE scores ADD COLUMN texts TEXT;
    """

_FORMAT_4 = """
    -- JSON for what a plugin's scorer says of its score.
    ALTER TABLE scores ADD COLUMN about TEXT;
    """

MIGRATIONS = [_FORMAT_1, _FORMAT_2, _FORMAT_3, _FORMAT_4]
FORMAT = len(MIGRATIONS)
APPLICATION_ID = 0x4E434852  # "NCHR"
TO_SWEEP = "to_sweep"
"""While a table of this name exists, the file's free space may still hold a key that was removed."""


def migrate(connection: Connection, found: int) -> None:
    """Take a store from the format `found` to the present one."""
    for script in MIGRATIONS[found:]:
        for statement in script.split(";"):
            connection.execute(statement)
    if 0 < found < 3:
        _remove_keys(connection)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")


def schema() -> dict[str, dict[str, str]]:
    """The type of each column of the present format, by table."""
    with closing(connect(":memory:")) as empty:
        migrate(empty, 0)
        return columns_of(empty)


def columns_of(connection: Connection) -> dict[str, dict[str, str]]:
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    sql = "SELECT name, type FROM pragma_table_info(?)"
    return {table: dict(connection.execute(sql, (table,)).fetchall()) for (table,) in tables.fetchall()}


def _remove_keys(db: Connection) -> None:
    """Format 1 stored a key that was given in --set extra. Its run keeps its id, and its answers still serve."""
    keys = set[str]()
    cursor = db.execute("SELECT * FROM runs")
    for values in cursor.fetchall():
        with suppress(*UNREADABLE):
            run = Run.from_stored(dict(zip((column[0] for column in cursor.description), values, strict=True)))
            if (spec := run.spec.generated) and masked(spec.decoding) != spec.decoding:
                keys.update(secrets_in(spec.decoding))
                new = run.disguised(replace(spec, decoding=masked(spec.decoding)), keeping=("id", "group"))
                db.execute("UPDATE OR REPLACE open_takes SET family = ? WHERE family = ?", (new.family, run.family))
                sql = "UPDATE runs SET family = :family, spec = :spec WHERE id = :id"
                db.execute(sql, new.to_stored())
    changed = {}
    for (stored,) in db.execute("SELECT DISTINCT params FROM answers"):
        with suppress(*UNREADABLE):
            if masked(params := json.loads(stored)) != params:
                keys.update(secrets_in(params))
                changed[stored] = json.dumps(masked(params), sort_keys=True)
    if keys:
        db.create_function("masked", 1, changed.get)
        db.create_function("redacted", 1, Redactor(keys))
        db.execute("UPDATE answers SET params = masked(params) WHERE masked(params) IS NOT NULL")
        db.execute("UPDATE samples SET error = redacted(error) WHERE error IS NOT NULL")
        db.execute(f"CREATE TABLE {TO_SWEEP} (nothing_else)")
