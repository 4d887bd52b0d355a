"""The restricted unpickler reads plain data as `pickle` does, and refuses harmful pickles."""

import pickle
import struct
from collections import OrderedDict, defaultdict

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from nasrepo.repo_core.files.pickles import PickledSparseMatrix, unpickle


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_comes_back_as_pickle_reads_it(protocol):
    matrix = np.arange(6, dtype=">i2").reshape(2, 3)
    shared = ("x", 1.5, None, True, -(2**70), "\u00e9" * 300, b"", b"\xff")
    plain = [OrderedDict(a={1, 2}), {(1, shared): [shared] * 300}, list(map(str, range(3000)))]
    arrays = [np.float32(0.5), np.str_("a"), matrix, np.asfortranarray(matrix.astype("i1"))]
    content = pickle.dumps([plain, arrays], protocol)
    assert unpickle(content) == ([plain, [0.5, "a", [*range(6)], [*range(6)]]], len(content))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"Nr\xff\xff\xff\x7f", "damaged"),  # a memo of billions
        (b"Np2147483647\n", "damaged"),  # the same in protocol 0
        (b"Np2_147_483_647\n", "damaged"),
        (b"Np18446744073709551616\n", "damaged"),
        (b"\x8e" + struct.pack("<Q", 2**40), "cut short"),
        (b"})" + b"\x85" * 200_000 + b"Ns", "more than 1,000 items"),  # too deep to hash
        (b"})" + b"".join(b"\x94h%c\x86" % n for n in range(60)) + b"Ns", "more than 1,000 items"),
        (b"\x95" + struct.pack("<Q", 2) + b"J\0\0\0\0", "damaged"),  # a frame ends in a number
        (b"(" * 100_000, "nested too deeply"),
        (b"cnumpy\ndtype\n\x8c\x02V8\x85R", "not plain data"),
        (
            b"c__builtin__\nset\n\x94](" + b"N" * 999 + b"e\x85\x94" + b"h\0h\1R" * 99,
            "over and over",
        ),
    ],
    ids=range(11),
)
@pytest.mark.parametrize("keep_arrays", [False, True])
def test_pickles_that_need_no_class_to_do_harm(body, cause, keep_arrays):
    with pytest.raises(ValueError, match=cause):
        unpickle(b"\x80\x04" + body + b".", keep_arrays=keep_arrays)


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_and_sparse_matrices_keep_their_shape(protocol):
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    data = [matrix, np.asfortranarray(matrix), csr_matrix(matrix), defaultdict(list, {0: [1]})]
    content = pickle.dumps(data, protocol)
    (by_row, by_column, sparse, edges), _ = unpickle(content, keep_arrays=True)
    for found in (by_row.values, by_column.values, sparse.dense(3)):
        np.testing.assert_array_equal(found, matrix, strict=True)
    assert edges == {0: [1]}
    with pytest.raises(ValueError, match="only plain data"):
        unpickle(content)


@pytest.mark.parametrize("dtype", [object, "U3"])
def test_kept_arrays_hold_only_numbers(dtype):
    with pytest.raises(ValueError, match="not numbers"):
        unpickle(pickle.dumps(np.array(["abc"], dtype)), keep_arrays=True)


def test_a_pickle_cannot_change_a_stand_in():
    sets_an_attribute = b"\x80\x02cscipy.sparse.csr\ncsr_matrix\nN}U\x05denseNs\x86b."
    with pytest.raises(TypeError):
        unpickle(sets_an_attribute, keep_arrays=True)
    assert callable(PickledSparseMatrix.dense)
