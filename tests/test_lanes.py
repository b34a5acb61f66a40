"""Each lane primitive against NumPy, on every instruction set that was built."""

import operator
import re
from pathlib import Path

import numpy as np
import pytest
from numpy import float32, int16, int32, uint8, uint16, uint32
from numpy.testing import assert_array_equal

from cv_premap import kernels

WHOLE = (int32, uint32, int16, uint16)
ALL = (float32, *WHOLE)
ROUNDS = 50
UNTOUCHED = 0xA5


def bits_of(chosen):
    return np.array([sum(1 << int(index) for index in np.flatnonzero(chosen))], uint32)


def high_half(a, b):
    return (a.astype(np.int64) * b >> 16).astype(a.dtype)


def filled(a, *_):
    return np.full_like(a, a[0])


def same_bits(a, *_):
    return a


# name: (the lane types that it takes, its result from four vectors of random lanes)
TWINS = {
    "load": (ALL, same_bits),
    "load_halves": ([uint16], lambda a, b, *_: np.r_[a[:16], b[:16]]),
    "store_halves": ([uint16], lambda a, *_: np.r_[a[16:], a[:16]]),
    "pinned": ([uint16], same_bits),
    "either_mask": ([int16], lambda a, b, c, d: c + d * ((a < b) | (a < c))),
    "load_half": ([uint16], lambda a, b, *_: np.r_[a[1:17], b[:16]]),
    "low_half": ([uint16], lambda a, b, *_: np.r_[a[:16], b[:16]]),
    "join": ([uint16], lambda a, b, *_: np.r_[b[:16], a[:16]]),
    "half_arithmetic": ([uint16], lambda a, *_: np.r_[a[:16] + a[16:], (a[:16] - a[16:]) * a[16:]]),
    "load_bytes": ([uint16], lambda a, *_: a.view(uint8)[:32].astype(uint16)),
    "store_part": ([uint16], lambda a, *_: a[: kernels.probe.PART_WORDS]),
    "splat_halves": ([uint32], lambda a, *_: a[:2].repeat(8)),
    "f32": ([float32], filled),
    "i32": ([int32], filled),
    "u32": ([uint32], filled),
    "i16": ([int16], filled),
    "u16": ([uint16], filled),
    **{f"as_{kind}": (ALL, same_bits) for kind in ("f32", "i32", "u32", "i16", "u16")},
    "to_f32": ([int32], lambda a, *_: a.astype(float32)),
    "to_i32": ([float32], lambda a, *_: a.astype(int32)),
    "+": (ALL, lambda a, b, *_: a + b),
    "-": (ALL, lambda a, b, *_: a - b),
    "*": (ALL, lambda a, b, *_: a * b),
    "/": ([float32], lambda a, b, *_: a / b),
    "&": (WHOLE, lambda a, b, *_: a & b),
    "|": (WHOLE, lambda a, b, *_: a | b),
    "^": (WHOLE, lambda a, b, *_: a ^ b),
    "where_less": (ALL, lambda a, b, c, d: np.where(a < b, c, d)),
    "minimum": (ALL, lambda a, b, *_: np.minimum(a, b)),
    "maximum": (ALL, lambda a, b, *_: np.maximum(a, b)),
    "absolute": (ALL, lambda a, *_: np.abs(a)),
    "multiply_high": ([int16, uint16], lambda a, b, *_: high_half(a, b)),
    "dot_pairs": ([int16], lambda a, b, *_: (a.astype(int32) * b).reshape(16, 2).sum(1, int32)),
    "less_bits": (ALL, lambda a, b, *_: bits_of(a < b)),
    "less": ([float32], lambda a, b, *_: (a < b).astype(int32)),
    "mask &": ([int32], lambda a, b, c, d: ((a < b) & (c < d)).astype(int32)),
    "add_where": ([int32, int16], lambda a, b, c, d: np.where(a < b, c + d, c)),
    "evens": (ALL, lambda a, b, *_: np.r_[a, b][::2]),
    "odds": (ALL, lambda a, b, *_: np.r_[a, b][1::2]),
    "zip_low": (ALL, lambda a, b, *_: np.c_[a, b].ravel()[: len(a)]),
    "zip_high": (ALL, lambda a, b, *_: np.c_[a, b].ravel()[len(a) :]),
    "add_neighbours": (ALL, lambda a, b, *_: np.r_[a, b][::2] + np.r_[a, b][1::2]),
    "last_lane": (ALL, lambda a, *_: filled(a[::-1])),
    "running_sum": (WHOLE, lambda a, *_: a.cumsum(dtype=a.dtype)),  # the order of its sums varies by target
}


@pytest.fixture
def draw(isa):
    """Random lanes. Whole numbers are often at the ends of their range, and so often equal."""
    rng = np.random.default_rng(0)

    def lanes(kind, count=None, below=None):
        count = count or 64 // np.dtype(kind).itemsize
        if below:
            return rng.integers(below, size=count).astype(kind)
        if kind is float32:
            return np.where(rng.random(count) < 0.3, -1.5, rng.normal(0, 1000, count)).astype(kind)
        low, high = np.iinfo(kind).min, np.iinfo(kind).max
        anywhere = rng.integers(low, high, count, endpoint=True)
        return np.where(rng.random(count) < 0.3, rng.choice([low, 0, high], count), anywhere).astype(kind)

    return lanes


def run(name, *operands):
    """The bytes of the result, followed by those that were left alone."""
    out = bytearray([UNTOUCHED] * 9 * 64)
    given = [operand.tobytes() for operand in operands] + [b""] * (4 - len(operands))
    kernels.probe.run(name, operands[0].dtype.name, *given, out)
    return np.frombuffer(out, uint8)


def check(name, operands, expected):
    result = run(name, *operands)
    assert_array_equal(result[: expected.nbytes].view(expected.dtype), expected.ravel())
    assert (result[expected.nbytes :] == UNTOUCHED).all()


@pytest.mark.parametrize("name", TWINS)
def test_against_numpy(draw, name):
    kinds, twin = TWINS[name]
    for kind in list(kinds) * ROUNDS:
        operands = [draw(kind) for _ in range(4)]
        check(name, operands, twin(*operands))


@pytest.mark.parametrize(("name", "twin"), [("<<", operator.lshift), (">>", operator.rshift)])
def test_shifts(draw, name, twin):
    for kind in WHOLE:
        for count in np.arange(np.iinfo(kind).bits, dtype=kind):
            a = draw(kind)
            check(name, [a, count], twin(a, count))


def test_lane(draw):
    for a in map(draw, ALL):
        for index in range(len(a)):
            check("lane", [a, int32(index)], a[index : index + 1])


def test_square_root(draw):
    a = np.abs(draw(float32))
    # On 32-bit Arm, NumPy only estimates the roots of float32.
    check("square_root", [a], np.sqrt(a, dtype=float).astype(float32))


@pytest.mark.parametrize(
    "name", ["+", "-", "*", "/", "minimum", "maximum", "where_less", "less_bits", "less"]
)
def test_the_tiniest_floats_are_not_taken_for_zero(draw, name):
    """The NEON of 32-bit Arm would take them so."""
    a, b, c, d = ((draw(uint32, below=1 << 23) + 1).view(float32) for _ in range(4))
    operands = [a, np.full_like(a, 3) if name == "*" else b, c, d]
    check(name, operands, TWINS[name][1](*operands))


def test_multiply_add_rounds_once_or_twice(draw):
    a, b, c = (draw(float32) for _ in range(3))
    result = run("multiply_add", a, b, c)[:64].view(float32)
    assert ((result == a * b + c) | (result == (a.astype(float) * b + c).astype(float32))).all()


def test_count_bits(draw):
    for bits in draw(uint32, ROUNDS).tolist():
        assert kernels.probe.count_bits(bits) == bits.bit_count()


@pytest.mark.parametrize("kind", [float32, int32])
def test_sum_eights_adds_in_a_fixed_order(draw, kind):
    sums = vectors = draw(kind, 8 * 16)
    for _ in range(3):
        sums = sums[::2] + sums[1::2]
    check("sum_eights", [vectors], sums)


@pytest.mark.parametrize("kind", [float32, int32, uint32])
def test_store_chosen(draw, kind):
    for chosen in [np.zeros(16, bool), np.ones(16, bool), *(draw(bool, 16, 2) for _ in range(ROUNDS))]:
        a = draw(kind)
        result = run("store_chosen", a, bits_of(chosen))
        assert_array_equal(result.view(kind)[: chosen.sum()], a[chosen])
        assert (result[64:] == UNTOUCHED).all()


@pytest.mark.parametrize("kind", [float32, int32, uint32])
def test_lookup32(draw, kind):
    for _ in range(ROUNDS):
        table, index = draw(kind, 32), draw(int32, below=32)
        check("lookup32", [table, index], table[index])


def test_lookup_words(draw):
    group = kernels.probe.LOOKUP_WORDS
    for _ in range(ROUNDS):
        words, starts = draw(uint16, 100 + group), draw(int32, 32 // group, 100)
        places = draw(int32, 32, group)
        codes = np.array([kernels.probe.lookup_code(place) for place in places], uint16)
        check("lookup_words", [words, codes, starts], words[starts.repeat(group) + places])


def test_lowest_bit():
    assert [kernels.probe.lowest_bit(2**64 - 2**place) for place in range(64)] == list(range(64))


def test_table_bit(draw):
    for codes in [*np.arange(256, dtype=uint16).reshape(8, 32), draw(uint16, below=256)]:
        table = draw(uint16, 16)
        signs = run("table_bit", table, codes)[:64].view(uint16) >> 15
        assert_array_equal(signs, np.unpackbits(table.view(uint8), bitorder="little")[codes])


@pytest.mark.parametrize(("name", "count"), [("less_byte", 32), ("less_byte_of_halves", 16)])
def test_less_byte(draw, name, count):
    cells, centre = draw(uint16, 8 * count), draw(uint16)
    cells[::3] = np.tile(centre[:count], 8)[::3]
    is_less = cells.view(int16).reshape(8, count) < centre.view(int16)[:count]
    found = run(name, cells, centre)[: 2 * count].view(uint16)
    assert_array_equal(found, np.packbits(is_less, axis=0, bitorder="little")[0])


def test_gather_words_reads_one_part_of_starts(draw):
    count = kernels.probe.PART_WORDS
    words, starts = draw(uint16, 1008), draw(int32, 32, 1000)
    expected = np.zeros((8, 32), uint16)
    expected[:, :count] = words[starts[:count] + np.arange(8)[:, None]]
    check("gather_words", [words, starts], expected)


def test_every_primitive_is_tested():
    declarations = (Path(__file__).parents[1] / "cython_ext/simd/lanes.pxd").read_text("utf-8")
    declared = set(re.findall(r"^ +[\w\[\]]+ (?:operator)?([^\s(\[]+)\S*?(?: \".*\")?\(", declarations, re.M))
    called = re.findall(
        r'(?:(?:check|run)\(|\[\(|, \()"(.+?)"|probe\.(\w+)\(', Path(__file__).read_text("utf-8")
    )
    assert {"<<", "f32", "load", "gather_words"} <= declared
    assert declared <= {"store", *TWINS, *np.ravel(called)}  # every case ends in a store
