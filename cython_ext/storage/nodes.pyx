"""A storage file's entries in one flat table, to be read a column at a time.

A stock cascade has tens of thousands of entries, and a Python object for each would take longer to make than
OpenCV takes to load the file.
"""
cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy
from libcpp.vector cimport vector

import numpy as np

cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow_error) except? -1
    int PyOS_strnicmp(const char* a, const char* b, Py_ssize_t size)

cdef enum:
    ABSENT = 0  # the table's first node is empty, and stands for any that is missing
    MOST_DIGITS = 18  # that a signed integer of 64 bits is sure to hold
    EXACT_POWERS = 23  # of ten, from 1 up, that a double holds exactly
    DROPPED_BITS = 29  # when a double is rounded to float32
    BYTES_AN_ENTRY = 20  # a little under what OpenCV's files take

cdef double[EXACT_POWERS] POWERS_OF_TEN = [float(10**power) for power in range(<object>EXACT_POWERS)]

# Spans point into bytes that the table keeps alive. The byte after a span is never part of a number.
cdef struct Span:
    const char* start
    const char* end

cdef struct Node:
    Span tag
    Span text
    int first_child
    int last_child
    int next_sibling
    int parent


cdef inline bint is_space(char letter) noexcept:
    return letter == b" " or letter == b"\n" or letter == b"\t" or letter == b"\r"


cdef inline bint is_digit(char letter) noexcept:
    return b"0" <= letter <= b"9"


cdef inline bint is_in_name(char letter) noexcept:
    return b"a" <= letter | 32 <= b"z" or is_digit(letter) or letter == b"_" or letter == b"-"


cdef inline const char* after_spaces(const char* at) noexcept:
    while is_space(at[0]):
        at += 1
    return at


cdef inline const char* find_letter(const char* at, const char* end, char letter) noexcept:
    """`end` if there is none."""
    cdef const char* found = <const char*>memchr(at, letter, end - at)
    return found if found else end


cdef inline bint are_equal(Span a, Span b) noexcept:
    cdef Py_ssize_t size = a.end - a.start
    return size == b.end - b.start and a.start[0] == b.start[0] and memcmp(a.start, b.start, size) == 0


cdef inline bint are_attributes(const char* start, const char* end) noexcept:
    """Whether this much of an opening tag, after the name, ends as an attribute does."""
    return is_space(start[0]) and (end - 1)[0] == b'"'


cdef Span span_of(bytes data):
    cdef const char* start = data
    return Span(start, start + len(data))


cdef inline const char* read_digits(const char* at, uint64_t* number) noexcept:
    """Appends them to the number, which may wrap around."""
    while is_digit(at[0]):
        number[0] = 10 * number[0] + (at[0] - c"0")
        at += 1
    return at


cdef inline bint is_near_float32_tie(double value) noexcept:
    """Whether an error in a double's last two bits could change the float32 that is nearest to it."""
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(bits))
    return (bits + 4 - (1 << (DROPPED_BITS - 1))) & ((1 << DROPPED_BITS) - 1) <= 8


cdef const char* read_number(const char* start, double* value) except NULL:
    """Returns the number's end. The value is exact if it is whole, and else once it is rounded to float32.

    Python's own reader is exact in every bit, but several times as slow, so it gets only the hard cases.
    """
    cdef const char* first = start + (start[0] == b"-")
    cdef uint64_t mantissa = 0, exponent = 0
    cdef const char* point = read_digits(first, &mantissa)
    cdef const char* at = read_digits(point + 1, &mantissa) if point[0] == b"." else point
    cdef Py_ssize_t digits = at - first, power = min(point + 1 - at, 0)
    if at[0] == b"e" and (at[1] == b"-" or at[1] == b"+") and is_digit(at[2]) and is_digit(at[3]):
        exponent = 10 * (at[2] - c"0") + (at[3] - c"0")
        power += <Py_ssize_t>exponent if at[1] == b"+" else -<Py_ssize_t>exponent
        at += 4
    if point > first and digits <= MOST_DIGITS and -EXACT_POWERS < power <= 0 and (
        is_space(at[0]) or at[0] == b"<"
    ):
        value[0] = <int64_t>mantissa / POWERS_OF_TEN[-power] * (1 if first == start else -1)
        if not is_near_float32_tie(value[0]):
            return at
    if start[0] == b"." and PyOS_strnicmp(start, ".nan", 4) == 0:
        value[0] = NAN
        return start + 4
    value[0] = PyOS_string_to_double(start, <char**>&at, NULL)
    return at


@cython.final
cdef class Table:
    cdef list owners
    cdef vector[Node] nodes

    def __cinit__(self):
        self.owners = [b""]
        self.nodes.push_back(Node(span_of(self.owners[0]), span_of(self.owners[0]), 0, 0, 0, 0))

    cdef int add(self, int parent, Span tag, Span text) except -1:
        cdef int index = self.nodes.size()
        self.nodes.push_back(Node(tag, text, ABSENT, ABSENT, ABSENT, parent))
        cdef Node* above = &self.nodes[parent]
        if above.last_child:
            self.nodes[above.last_child].next_sibling = index
        elif parent:
            above.first_child = index
        above.last_child = index if parent else ABSENT
        return index

    cdef Span keep(self, str text) except *:
        self.owners.append(text.encode(errors="replace"))
        return span_of(self.owners[len(self.owners) - 1])

    cdef bint parse(self, bytes data, size_t most) except -1:
        """False at anything but a declaration, comments, tags, and text that follows an opening tag."""
        cdef Span whole = span_of(data), tag
        cdef const char* at = after_spaces(whole.start)
        cdef const char* end = whole.end
        cdef const char* close
        cdef int current = ABSENT
        cdef bint closes
        self.owners.append(data)
        self.nodes.reserve(min(<size_t>(end - at) // BYTES_AN_ENTRY, most))
        while at[0] == b"<" and self.nodes.size() <= most:
            if at[1] == b"!" and at[2] == at[3] == b"-":
                close = whole.start + data.find(b"-->", at + 4 - whole.start)
                if close < at:
                    return False
                at = after_spaces(close + 3)
                continue
            closes = at[1] == b"/"
            tag.start = tag.end = at + 1 + closes
            while is_in_name(tag.end[0]):
                tag.end += 1
            close = tag.end if tag.end[0] == b">" else find_letter(tag.end, end, b">")
            if close == end:
                return False
            if at[1] == b"?" and self.nodes.size() == 1:
                at = after_spaces(close + 1)
            elif closes:
                if not current or close != tag.end or not are_equal(tag, self.nodes[current].tag):
                    return False
                current, at = self.nodes[current].parent, after_spaces(close + 1)
                if not current:
                    return at == end
            elif tag.start == tag.end or (close > tag.end and not are_attributes(tag.end, close)):
                return False
            else:
                at = find_letter(close + 1, end, b"<")
                current = self.add(current, tag, Span(close + 1, at))
        return False


@cython.final
cdef class Nodes:
    """A list of entries of one table. Each method works on all of them at once."""

    cdef Table table
    cdef vector[int] chosen

    def __len__(self):
        return self.chosen.size()

    @property
    def tag(self):
        """The first entry's."""
        cdef Span tag = self.table.nodes[self.chosen.at(0)].tag
        return tag.start[:tag.end - tag.start].decode(errors="replace")

    @property
    def text(self):
        """The first entry's."""
        cdef Span text = self.table.nodes[self.chosen.at(0)].text
        return text.start[:text.end - text.start].decode(errors="replace")

    def find(self, str key):
        """Each entry's first child of this name. Where there is none, the result is absent, and empty."""
        cdef bytes name = key.encode()
        cdef Span tag = span_of(name)
        cdef Nodes found = nodes_in(self.table)
        cdef const Node* nodes = self.table.nodes.data()
        cdef int index
        for index in self.chosen:
            index = nodes[index].first_child
            while index and not are_equal(nodes[index].tag, tag):
                index = nodes[index].next_sibling
            found.chosen.push_back(index)
        return found

    def absent(self):
        """The places in this list of the entries that `find` did not find."""
        cdef size_t place
        return [place for place in range(self.chosen.size()) if self.chosen[place] == ABSENT]

    def has(self, str key):
        """Whether every entry has a child of this name."""
        return not self.find(key).absent()

    def members(self):
        """The children of all the entries, and how many each has."""
        cdef Nodes found = nodes_in(self.table)
        cdef vector[int64_t] counts
        cdef int index
        for index in self.chosen:
            counts.push_back(0)
            index = self.table.nodes[index].first_child
            while index:
                found.chosen.push_back(index)
                counts[counts.size() - 1] += 1
                index = self.table.nodes[index].next_sibling
        return found, array_of(counts.data(), counts.size(), np.int64)

    def numbers(self):
        """The numbers in the entries, end to end, and how many each has. Raises ValueError at other text."""
        cdef vector[double] values
        cdef vector[int64_t] counts
        cdef double value = 0
        cdef const char* at
        cdef Span text
        cdef int index
        for index in self.chosen:
            text = self.table.nodes[index].text
            counts.push_back(0)
            at = after_spaces(text.start)
            while at < text.end:
                at = read_number(at, &value)
                if at < text.end and not is_space(at[0]):
                    raise ValueError
                values.push_back(value)
                counts[counts.size() - 1] += 1
                at = after_spaces(at)
        return (
            array_of(values.data(), values.size(), np.float64),
            array_of(counts.data(), counts.size(), np.int64),
        )


cdef Nodes nodes_in(Table table):
    cdef Nodes nodes = Nodes.__new__(Nodes)
    nodes.table = table
    return nodes


cdef array_of(const void* values, size_t count, dtype):
    """Of a type that takes eight bytes."""
    return np.frombuffer(<bytearray>(<const char*>values)[:8 * count] if count else bytearray(), dtype)


def from_plain_xml(bytes data not None, bytes root not None, size_t most):
    """The first entry under `root`, in XML as OpenCV writes it.

    Returns None for anything else, or for more than `most` entries, so that a full parser can read the file
    or say what is wrong with it.
    """
    cdef Table table = Table()
    if not table.parse(data, most) or table.nodes.size() < 3:
        return None
    if not are_equal(table.nodes[1].tag, span_of(root)):
        return None
    if data.find(b"&", table.nodes[1].tag.start - <const char*>data) >= 0:
        return None
    cdef Nodes entry = nodes_in(table)
    entry.chosen.push_back(2)
    return entry


def from_element(root):
    """An ElementTree element, with all that it holds."""
    cdef Table table = Table()
    cdef Nodes entry = nodes_in(table)
    cdef list waiting = [(ABSENT, root)]
    cdef int index
    while waiting:
        parent, element = waiting.pop()
        index = table.add(parent, table.keep(element.tag), table.keep(element.text or ""))
        waiting += [(index, child) for child in reversed(element)]
    entry.chosen.push_back(1)
    return entry
