"""A lower and an upper bound on the distance of every pair, stored only for the explored pairs."""

from typing import NamedTuple

import numpy as np

from ...compiler import component, inlined, maximum, minimum
from ...types import Floats, Records, get_record_dtype, i64, u64
from ..hashing import get_bucket, mix_hash


class ExploredPair:
    key: int  # from `join_states`; 0 in an empty bucket
    lower: float
    upper: float
    width: float  # the least interval width that a finished visit has aimed for
    excluded_lines: int  # a bit mask of the lines that cannot exceed `lower`


EXPLORED_PAIR = get_record_dtype(ExploredPair)


@inlined
def join_states(s: int, t: int) -> int:
    return (i64(s) + 1) << 32 | i64(t)


@inlined
def split_states(key: int) -> tuple[int, int]:
    return (key >> 32) - 1, key & 0xFFFFFFFF


@component
class PriorBounds(NamedTuple):
    """What is known without exploring. `u` and `v` are as in `envelope.py`, or empty."""

    u: Floats
    v: Floats
    deviation_error: float  # by which `u` and `v` may be too small
    max_distance: float
    has_zero_diagonal: bool

    def bound_distance(self, key: int) -> tuple[float, float]:
        s, t = split_states(key)
        if self.has_zero_diagonal and s == t:
            return 0.0, 0.0
        if len(self.u) == 0:
            return 0.0, self.max_distance
        x, y, error = self.u[u64(s)], self.v[u64(t)], self.deviation_error
        return maximum(abs(x - y) - error, 0.0), minimum(x + y + 2 * error, self.max_distance)


@component
class PairTable(NamedTuple):
    """A hash table with linear probing, whose size is a power of 2."""

    pairs: Records  # `ExploredPair`
    prior: PriorBounds

    def find_bucket(self, key: int) -> int:
        """The bucket that holds `key`, or the empty one where it belongs."""
        pairs = self.pairs
        # Neighbouring columns share a cache line.
        bucket = get_bucket(mix_hash(key >> 1, i64(0)), len(pairs)) ^ (key & 1)
        while pairs[u64(bucket)].key != key and pairs[u64(bucket)].key != 0:
            bucket = (bucket + 1) & (len(pairs) - 1)
        return bucket

    def read_pair(self, key: int) -> tuple[float, float, float]:
        """The fields `lower`, `upper` and `width` of any pair."""
        pair = self.pairs[u64(self.find_bucket(key))]
        if pair.key:
            return pair.lower, pair.upper, pair.width
        lower, upper = self.prior.bound_distance(key)
        return lower, upper, np.inf
