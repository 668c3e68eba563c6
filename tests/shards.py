"""Shards of a corpus, for the tests of overlap."""

import json

from harness.store.workspace import Workspace


def lines(documents, **options):
    return "".join(json.dumps({"url": "a b", "text": text}, **options) + "\n" for text in documents).encode()


def scanned():
    with Workspace() as store:
        return store.db.query("SELECT count(*) FROM shard_counts")[0][0]
