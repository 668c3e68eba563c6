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
