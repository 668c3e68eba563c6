"""Count n-grams in whatever --corpus names: text to scan, or the infini-gram service."""

from collections.abc import Collection

from harness.core.errors import InputError
from harness.core.options import Options
from harness.data.corpus import open_corpus
from harness.overlap.queries import Queries
from harness.overlap.scan import ScanSettings, Scope, count_ngrams
from harness.store.workspace import Workspace


def is_service(corpus: str) -> bool:
    return corpus == "infini-gram"


def count(
    store: Workspace, corpus: str, ngrams: Collection[str], normalize: bool, settings: ScanSettings, options: Options
) -> tuple[dict[str, int | None], Scope]:
    if not is_service(corpus):
        field = options.get("field", str, "text")
        options.refuse_unknown()
        queries = Queries.of(ngrams, normalize)
        return count_ngrams(store, open_corpus(corpus, field), queries, settings)
    from harness.overlap import infinigram

    if normalize or settings.shards or settings.cluster:
        raise InputError("infini-gram takes none of --normalize, --shards and --cluster")
    url, index = options.get("url", str, infinigram.URL), options.get("index", str, infinigram.INDEX)
    options.refuse_unknown()
    return infinigram.count_remotely(store, ngrams, url, index)
