"""Counts from the infini-gram service: no download, but of Llama-2 token sequences, not of words."""

import time
from collections.abc import Iterable

import requests

from harness.core.errors import HarnessError, brief, listing
from harness.core.options import Options
from harness.core.progress import log, tracked
from harness.core.version import __version__
from harness.overlap.scan import Scope
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace

URL, INDEX = "https://api.infini-gram.io/", "v4_c4train_llama"
PAUSE = 0.2
"""Seconds between requests, which go one at a time. It doubles whenever the service throttles."""
ATTEMPTS = 5
_THROTTLED, _THROTTLED_WAIT, _LONGEST_WAIT, _LONGEST_PAUSE = (403, 429), 60, 300, 5
_MOST_CHARACTERS = 1000


def count_remotely(store: Workspace, ngrams: Iterable[str], options: Options) -> tuple[dict[str, int | None], Scope]:
    """None for an n-gram that the service would misread. One whose parts never occur is 0 without asking."""
    url, index = options.get("url", str, URL), options.get("index", str, INDEX)
    options.refuse_unknown()
    saved, service = NgramCounts(store), f"{url} {index}"
    known, counts = saved.from_service(service), dict[str, int | None]()
    ordered = sorted(set(ngrams), key=lambda ngram: (ngram.count(" "), ngram))
    with _Service(url, index) as session:
        for ngram in tracked("infini-gram", ordered, "n-gram"):
            if len(ngram) > _MOST_CHARACTERS or {"AND", "OR"} & set(ngram.split()):
                counts[ngram] = None
            elif 0 in (counts.get(ngram.partition(" ")[2]), counts.get(ngram.rpartition(" ")[0])):
                counts[ngram] = 0
            else:
                if ngram not in known:
                    known[ngram] = session.count(ngram)
                    saved.add_from_service(service, ngram, *known[ngram])
                counts[ngram] = known[ngram][0]
    notes = ["Token-based: infini-gram counts Llama-2 token sequences, so its counts differ from a scan of words."]
    if unasked := [ngram[:40] for ngram, count in counts.items() if count is None]:
        notes.append(
            f"{len(unasked)} n-grams hold AND or OR, or are too long, and have no count: {listing(unasked, 3)}."
        )
    if rough := sum(known[ngram][1] for ngram in counts if ngram in known):
        notes.append(f"The service marks {rough} counts as approximate.")
    return counts, Scope(f"infini-gram:{index}", "llama-2 tokens", notes=notes)


class _Service(requests.Session):
    def __init__(self, url: str, index: str) -> None:
        super().__init__()
        self._url, self._query, self._pause = url, {"index": index, "query_type": "count"}, PAUSE
        self.headers["User-Agent"] = f"nc-harness/{__version__}"

    def count(self, ngram: str) -> tuple[int, bool]:
        """The count, and whether it is approximate."""
        wait, cause = 0, ""
        for attempt in range(ATTEMPTS):
            if wait:
                log.warning("infini-gram: %s. Waiting %d s, and then asking more slowly", cause, wait)
                self._pause = min(_LONGEST_PAUSE, 2 * self._pause)
            time.sleep(wait or max(self._pause, PAUSE * 3**attempt))
            wait = 0
            try:
                response = self.post(self._url, json=self._query | {"query": ngram}, timeout=30)
                if (asked := response.headers.get("Retry-After", "")).isdecimal():
                    wait = min(_LONGEST_WAIT, int(asked))
                if response.status_code in _THROTTLED:
                    wait = wait or _THROTTLED_WAIT * (attempt + 1)
                    raise ValueError(f"HTTP {response.status_code}, which is how it refuses too many requests")
                response.raise_for_status()
                body = dict(response.json())
                if "error" in body or not isinstance(body.get("count"), int):
                    raise ValueError(body.get("error", "no count in its reply"))
                return body["count"], bool(body.get("approx"))
            except (requests.RequestException, ValueError, TypeError) as error:
                cause = brief(error)
        raise HarnessError(
            f"infini-gram failed on {ngram!r}: {cause}. Its answers so far are stored: repeat later to go on"
        )
