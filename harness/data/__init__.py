"""Everything that is read from disk or downloaded: manifests, tables, WordNet."""
