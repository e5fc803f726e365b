"""Hash tables with linear probing, whose buckets hold an index, or 0 if they are empty."""

from ..compiler import inlined, minimum
from ..types import Ints, i64, u64


@inlined
def mix_hash(key: int, value: int) -> int:
    """Fibonacci hashing: the high bits of the product depend on all bits of both arguments."""
    product = u64(key ^ value) * u64(0x9E3779B97F4A7C15)
    return i64((product ^ product >> u64(32)) >> u64(1))


@inlined
def get_bucket(key: int, bucket_count: int) -> int:
    return key >> 8 & (bucket_count - 1)


@inlined
def clear_buckets(buckets: Ints, item_count: int) -> int:
    """Return a bucket count: the largest power of 2 that fits, up to 4 · `item_count`."""
    count = 2
    while 2 * count <= minimum(len(buckets), 4 * item_count):
        count *= 2
    for bucket in range(count):
        buckets[bucket] = 0
    return count
