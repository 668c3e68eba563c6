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
