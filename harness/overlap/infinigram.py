"""Counts from the infini-gram service: no download, but of Llama-2 token sequences, not of words."""

import time
from collections.abc import Iterable
from typing import Any

import requests

from harness.core.errors import HarnessError, brief, listing
from harness.core.progress import progress
from harness.core.version import __version__
from harness.overlap.scan import Scope
from harness.store.counts import Counts
from harness.store.workspace import Workspace

URL, INDEX = "https://api.infini-gram.io/", "v4_c4train_llama"
PAUSE = 0.1
"""Seconds between requests, which go one at a time."""
ATTEMPTS = 5
_MOST_CHARACTERS = 1000


def count_remotely(
    store: Workspace, ngrams: Iterable[str], url: str, index: str
) -> tuple[dict[str, int | None], Scope]:
    """None for an n-gram that the service would misread. One whose parts never occur is 0 without asking."""
    saved, service = Counts(store), f"{url} {index}"
    known, counts = saved.from_service(service), dict[str, int | None]()
    ordered = sorted(set(ngrams), key=lambda ngram: (ngram.count(" "), ngram))
    with requests.Session() as session, progress("infini-gram", len(ordered), "n-gram") as bar:
        session.headers["User-Agent"] = f"nc-harness/{__version__}"
        for ngram in ordered:
            if len(ngram) > _MOST_CHARACTERS or {"AND", "OR"} & set(ngram.split()):
                counts[ngram] = None
            elif 0 in (counts.get(ngram.partition(" ")[2]), counts.get(ngram.rpartition(" ")[0])):
                counts[ngram] = 0
            else:
                if ngram not in known:
                    known[ngram] = _ask(session, url, index, ngram)
                    saved.add_from_service(service, ngram, *known[ngram])
                counts[ngram] = known[ngram][0]
            bar.update()
    notes = ["Token-based: infini-gram counts Llama-2 token sequences, so its counts differ from a scan of words."]
    if unasked := [ngram[:40] for ngram, count in counts.items() if count is None]:
        notes.append(
            f"{len(unasked)} n-grams hold AND or OR, or are too long, and have no count: {listing(unasked, 3)}."
        )
    if rough := sum(known[ngram][1] for ngram in counts if ngram in known):
        notes.append(f"The service marks {rough} counts as approximate.")
    return counts, Scope(f"infini-gram:{index}", "llama-2 tokens", notes=notes)


def _ask(session: Any, url: str, index: str, ngram: str) -> tuple[int, bool]:
    for attempt in range(ATTEMPTS):
        time.sleep(PAUSE * 4**attempt)
        try:
            response = session.post(url, json={"index": index, "query_type": "count", "query": ngram}, timeout=30)
            if (wait := response.headers.get("Retry-After", "")).isdecimal():
                time.sleep(min(300, int(wait)))
            response.raise_for_status()
            body = dict(response.json())
        except (requests.RequestException, ValueError, TypeError) as error:
            cause = brief(error)
            continue
        if "error" not in body and isinstance(body.get("count"), int):
            return body["count"], bool(body.get("approx"))
        cause = str(body.get("error", "no count in its reply"))[:300]
    raise HarnessError(f"infini-gram failed on {ngram!r}: {cause}. Its answers so far are stored: repeat to go on")
