"""Which items --limit leaves."""

from collections.abc import Sequence

from harness.core.hashing import derive_seed
from harness.core.records import Item

_ITEMS_A_GROUP = 5
"""A key of `meta` sorts the items into groups if it has at most one value for this many items."""


def limited(items: Sequence[Item], limit: int | None, seed: int | None) -> tuple[Item, ...]:
    """The first items or, with a seed, a random sample in the data's order. A higher limit keeps the same ones."""
    if seed is None or limit is None:
        return tuple(items[:limit])
    drawn = set(sorted((item.id for item in items), key=lambda item_id: derive_seed(seed, item_id))[:limit])
    return tuple(item for item in items if item.id in drawn)


def limit_warnings(items: Sequence[Item], limit: int | None, seed: int | None) -> list[str]:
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
    return []
