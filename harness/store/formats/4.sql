    -- JSON for what a plugin's scorer says of its score.
    ALTER TABLE scores ADD COLUMN about TEXT;
