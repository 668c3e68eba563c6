    -- JSON for what a study asks of a crowd, and pays.
    ALTER TABLE studies ADD COLUMN terms TEXT;
    UPDATE studies SET terms = (
        SELECT '{"quota": ' || CAST(substr(details, instr(details, '"quota": ') + 9) AS INTEGER) || '}'
        FROM participants WHERE study = studies.id AND crowd IS NOT NULL ORDER BY rowid DESC LIMIT 1
    );
    -- A hash of the texts that a score was computed from.
    ALTER TABLE scores ADD COLUMN texts TEXT;
