"""Which items --limit leaves."""

from collections import Counter
from collections.abc import Sequence

from harness.core.hashing import derive_seed
from harness.core.records import Item

_ITEMS_A_GROUP = 5
"""A key of `meta` sorts the items into groups if it has at most one value for this many items."""


def limited(items: Sequence[Item], limit: int | None, seed: int | None, strata: str | None = None) -> tuple[Item, ...]:
    """The first items or, with a seed, a random sample in the data's order. A higher limit keeps the same ones.

    With `strata`, the values of that key of `meta` take turns in the random sample.
    """
    if seed is None or limit is None:
        return tuple(items[:limit])
    turns, taken = {}, Counter[str]()
    for item in sorted(items, key=lambda item: derive_seed(seed, item.id)):
        group = str(item.meta.get(strata)) if strata else ""
        turns[item.id] = taken[group]
        taken[group] += 1
    drawn = set(sorted(turns, key=turns.__getitem__)[:limit])
    return tuple(item for item in items if item.id in drawn)


def limit_warnings(items: Sequence[Item], limit: int | None, seed: int | None, strata: str | None) -> list[str]:
    """A warning if the data is sorted, so that its first items cover far fewer groups than a sample would."""
    if seed is not None or limit is None or limit >= len(items):
        return []
    first, sample = limited(items, limit, None), limited(items, limit, 0)
    for key in (key for key, value in items[0].meta.items() if isinstance(value, str)):
        in_all, in_first, in_sample = (
            len({str(each.meta.get(key)) for each in part}) for part in (items, first, sample)
        )
        if in_all * _ITEMS_A_GROUP <= len(items) and 2 * in_first <= in_sample:
            return [
                f"the first {limit:,} items cover only {in_first} of the {in_all} values of `{key}`, as the data is "
                "sorted. Add --limit-seed 0 to draw a random sample"
            ]
    if strata and _counts(first, strata) != _counts(limited(items, limit, 0, strata), strata):
        return [
            f"the first {limit:,} items are not spread evenly over the values of `{strata}`. Add --limit-seed 0 to "
            "draw a sample that is"
        ]
    return []


def _counts(items: Sequence[Item], key: str) -> list[int]:
    return sorted(Counter(str(item.meta.get(key)) for item in items).values())
