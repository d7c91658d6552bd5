import random

import pytest

from spongescrapy.feeding import sorting


@pytest.mark.parametrize("seed", range(40))
def test_every_line_comes_back_in_order(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(sorting, "_BLOCK_BYTES", chance.choice([1, 300, 5000]))
    sorter, lines = sorting.ExternalSorter(tmp_path / "runs", "version", "a list"), []
    for _ in range(chance.randrange(1, 8)):
        # Runs that are empty, overlap, lie apart or repeat one line.
        low, width = chance.randrange(1000), chance.choice([1, 10, 1000])
        for _ in range(chance.choice([0, 1, 30, 400])):
            lines.append(f"{low + chance.randrange(width):04}\t{'é' * chance.randrange(3)}")
            sorter.add(lines[-1])
        sorter.spill({})
    assert list(sorter.merged()) == sorted(lines)
    sorter.close()
