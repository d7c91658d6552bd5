"""Runs gradient-boosted trees on a row of numbers, all trees at once, by the QuickScorer method.

Each tree has a field of bits in one large integer, with a bit for each leaf. A test that fails clears the leaves on its
left, and the lowest bit that remains in a field is that tree's answer. The work is done in Python's integer routines,
and so needs no numerical library.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import and_, getitem
from typing import Any

Tree = Any
"""A leaf's value as an integer, or `[feature, threshold, tree if at most that, tree if more]`."""


class Forest:
    def __init__(self, trees: Sequence[Tree], unit: float) -> None:
        """`unit` is the log-odds that a leaf's value of 1 stands for."""
        self._unit, self._first_leaves = unit, 0
        leaves: list[int] = []
        cleared: defaultdict[int, defaultdict[float, int]] = defaultdict(lambda: defaultdict(int))

        def add(tree: Tree) -> None:
            if isinstance(tree, int):
                leaves.append(tree)
                return
            feature, threshold, left, right = tree
            start = len(leaves)
            add(left)
            cleared[feature][threshold] |= (1 << len(leaves)) - (1 << start)
            add(right)

        self._base = 0
        for tree in trees:
            start = len(leaves)
            self._first_leaves |= 1 << start
            add(tree)
            least = min(leaves[start:])
            self._base += least
            leaves[start:] = [value - least for value in leaves[start:]]
        everything = (1 << len(leaves)) - 1
        tests = [cleared[feature] for feature in range(max(cleared) + 1)]
        self._thresholds = [sorted(each) for each in tests]
        self._masks = [
            list(accumulate((everything ^ each[limit] for limit in sorted(each)), and_, initial=everything))
            for each in tests
        ]
        self._digits = [
            int("".join("01"[value >> digit & 1] for value in reversed(leaves)), 2)
            for digit in range(max(leaves).bit_length())
        ]
        """For each binary digit, the leaves whose value has it."""

    def chance(self, row: Sequence[float]) -> float:
        remaining = reduce(and_, map(getitem, self._masks, map(bisect_left, self._thresholds, row)))
        reached = remaining ^ (remaining & (remaining - self._first_leaves))
        total = sum((reached & leaves).bit_count() << digit for digit, leaves in enumerate(self._digits))
        return float(1 / (1 + math.exp(-(self._base + total) * self._unit)))
