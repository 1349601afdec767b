"""A `RowTable` holds what a dictionary would, however rows come and go."""

import struct
from random import Random

import numpy as np

from feed_storage.redis.row_table import RowTable, set_rows


def test_it_agrees_with_a_dictionary_while_it_grows_and_its_rows_are_replaced():
    chance, table, model = Random(1), RowTable(16), {}
    names = [chance.getrandbits(41) << 22 for _ in range(3000)] + list(range(-5, 1000))
    for step in range(40_000):
        name = chance.choice(names)
        if model.pop(name, None):
            del table[name]
        if chance.random() < 0.7:
            table[name] = model[name] = struct.pack("<2q", name, step)
        if not step % 500:
            asked = chance.choices(names, k=300)
            found, lacking = table.look_up(asked)
            assert found == {name: model[name] for name in asked if name in model}
            assert sorted(lacking) == sorted(set(asked).difference(model))
            assert len(table) == len(model)


def test_rows_that_were_read_elsewhere_complete_the_matrix():
    table, ids = RowTable(8), np.array([1, 2, 3, 2])
    table[1] = struct.pack("<q", 10)
    matrix, _ = table.gather(ids)
    set_rows(matrix, ids, {2: struct.pack("<q", 20)})
    assert matrix.ravel().tolist() == [10, 20, 0, 20]
