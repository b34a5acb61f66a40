"""Runs one lane primitive on given bytes, so that tests can check each build against NumPy."""
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from simd cimport lanes
from simd.lanes cimport F32, I32, U16, Half, load, store

PART_BYTES = lanes.PART_BYTES
PART_WORDS = lanes.PART_WORDS
LOOKUP_WORDS = lanes.LOOKUP_WORDS

ctypedef fused Number:
    float
    int32_t
    uint32_t
    int16_t
    uint16_t


def lookup_code(int place):
    return lanes.lookup_code(place)


def count_bits(uint32_t bits):
    return lanes.count_bits(bits)


def lowest_bit(uint64_t bits):
    return lanes.lowest_bit(bits)


def run(str name, str kind, const char* a, const char* b, const char* c, const char* d, char* out):
    """Applies a primitive to as many operands as it takes. `kind` is the dtype of `a`, such as "int16".

    Nothing is checked: the operands and the bytearray `out` must be as long as the primitive needs.
    """
    if kind == "float32":
        run_any(name, <float*>a, <float*>b, <float*>c, <float*>d, <float*>out)
        run_floats(name, <float*>a, <float*>b, <float*>c, out)
    elif kind == "int32":
        run_any(name, <int32_t*>a, <int32_t*>b, <int32_t*>c, <int32_t*>d, <int32_t*>out)
        run_ints(name, <int32_t*>a, <int32_t*>b, <int32_t*>c, <int32_t*>d, out)
    elif kind == "uint32":
        run_any(name, <uint32_t*>a, <uint32_t*>b, <uint32_t*>c, <uint32_t*>d, <uint32_t*>out)
        run_unsigned(name, <uint32_t*>a, <uint32_t*>out)
    elif kind == "int16":
        run_any(name, <int16_t*>a, <int16_t*>b, <int16_t*>c, <int16_t*>d, <int16_t*>out)
        run_shorts(name, <int16_t*>a, <int16_t*>b, <int16_t*>c, <int16_t*>d, out)
    elif kind == "uint16":
        run_any(name, <uint16_t*>a, <uint16_t*>b, <uint16_t*>c, <uint16_t*>d, <uint16_t*>out)
        run_words(name, <uint16_t*>a, <uint16_t*>b, <int32_t*>c, <uint16_t*>out)


cdef run_any(str name, Number* a, Number* b, Number* c, Number* d, Number* out):
    if name == "load":
        store(out, load(a))
    elif name == "lane":
        out[0] = lanes.lane(load(a), (<int32_t*>b)[0])
    elif name == "+":
        store(out, load(a) + load(b))
    elif name == "-":
        store(out, load(a) - load(b))
    elif name == "*":
        store(out, load(a) * load(b))
    elif name == "where_less":
        store(out, lanes.where_less(load(a), load(b), load(c), load(d)))
    elif name == "minimum":
        store(out, lanes.minimum(load(a), load(b)))
    elif name == "maximum":
        store(out, lanes.maximum(load(a), load(b)))
    elif name == "absolute":
        store(out, lanes.absolute(load(a)))
    elif name == "less_bits":
        (<uint32_t*>out)[0] = lanes.less_bits(load(a), load(b))
    elif name == "evens":
        store(out, lanes.evens(load(a), load(b)))
    elif name == "odds":
        store(out, lanes.odds(load(a), load(b)))
    elif name == "zip_low":
        store(out, lanes.zip_low(load(a), load(b)))
    elif name == "zip_high":
        store(out, lanes.zip_high(load(a), load(b)))
    elif name == "add_neighbours":
        store(out, lanes.add_neighbours(load(a), load(b)))
    elif name == "last_lane":
        store(out, lanes.last_lane(load(a)))
    elif name == "running_sum":
        store(out, lanes.running_sum(load(a)))
    elif name == "as_f32":
        store(<float*>out, lanes.as_f32(load(a)))
    elif name == "as_i32":
        store(<int32_t*>out, lanes.as_i32(load(a)))
    elif name == "as_u32":
        store(<uint32_t*>out, lanes.as_u32(load(a)))
    elif name == "as_i16":
        store(<int16_t*>out, lanes.as_i16(load(a)))
    elif name == "as_u16":
        store(<uint16_t*>out, lanes.as_u16(load(a)))
    if Number is not float:
        if name == "&":
            store(out, load(a) & load(b))
        elif name == "|":
            store(out, load(a) | load(b))
        elif name == "^":
            store(out, load(a) ^ load(b))
        elif name == "<<":
            store(out, load(a) << <int>b[0])
        elif name == ">>":
            store(out, load(a) >> <int>b[0])
    if Number is not int16_t and Number is not uint16_t:
        if name == "store_chosen":
            lanes.store_chosen(out, load(a), (<uint32_t*>b)[0])
        elif name == "lookup32":
            store(out, lanes.lookup32(a, load(<int32_t*>b)))


cdef run_floats(str name, float* a, float* b, float* c, void* out):
    if name == "f32":
        store(<float*>out, lanes.f32(a[0]))
    elif name == "/":
        store(<float*>out, load(a) / load(b))
    elif name == "to_i32":
        store(<int32_t*>out, lanes.to_i32(load(a)))
    elif name == "square_root":
        store(<float*>out, lanes.square_root(load(a)))
    elif name == "multiply_add":
        store(<float*>out, lanes.multiply_add(load(a), load(b), load(c)))
    elif name == "less":
        store(<int32_t*>out, lanes.add_where(lanes.less(load(a), load(b)), lanes.i32(0), lanes.i32(1)))
    elif name == "sum_eights":
        store(<float*>out, lanes.sum_eights(<F32*>a))


cdef run_ints(str name, int32_t* a, int32_t* b, int32_t* c, int32_t* d, void* out):
    cdef lanes.Mask32 both
    if name == "i32":
        store(<int32_t*>out, lanes.i32(a[0]))
    elif name == "to_f32":
        store(<float*>out, lanes.to_f32(load(a)))
    elif name == "add_where":
        store(<int32_t*>out, lanes.add_where(lanes.less(load(a), load(b)), load(c), load(d)))
    elif name == "mask &":
        both = lanes.less(load(a), load(b)) & lanes.less(load(c), load(d))
        store(<int32_t*>out, lanes.add_where(both, lanes.i32(0), lanes.i32(1)))
    elif name == "sum_eights":
        store(<int32_t*>out, lanes.sum_eights(<I32*>a))


cdef run_unsigned(str name, uint32_t* a, uint32_t* out):
    if name == "u32":
        store(out, lanes.u32(a[0]))
    elif name == "splat_halves":
        store(out, lanes.splat_halves(a[0], a[1]))


cdef run_shorts(str name, int16_t* a, int16_t* b, int16_t* c, int16_t* d, void* out):
    cdef lanes.Mask16 either
    if name == "i16":
        store(<int16_t*>out, lanes.i16(a[0]))
    elif name == "multiply_high":
        store(<int16_t*>out, lanes.multiply_high(load(a), load(b)))
    elif name == "dot_pairs":
        store(<int32_t*>out, lanes.dot_pairs(load(a), load(b)))
    elif name == "add_where":
        store(<int16_t*>out, lanes.add_where(lanes.less(load(a), load(b)), load(c), load(d)))
    elif name == "either_mask":
        either = lanes.less(load(a), load(b))
        either = either | lanes.less(load(a), load(c))
        store(<int16_t*>out, lanes.add_where(either, load(c), load(d)))


cdef run_words(str name, uint16_t* a, uint16_t* b, int32_t* starts, uint16_t* out):
    cdef Half* halves = <Half*>a
    if name == "u16":
        store(out, lanes.u16(a[0]))
    elif name == "store_part":
        lanes.store_part(out, load(a))
    elif name == "load_halves":
        store(out, lanes.load_halves(a, b))
    elif name == "store_halves":
        lanes.store_halves(out + 16, out, load(a))
    elif name == "pinned":
        store(out, lanes.pinned(<U16>load(lanes.pinned(<const uint16_t*>a))))
    elif name == "join":
        store(out, lanes.join((<Half*>b)[0], halves[0]))
    elif name == "load_half":
        store(out, lanes.join(lanes.load_half(a + 1), lanes.load_half(b)))
    elif name == "low_half":
        store(out, lanes.join(lanes.low_half(load(a)), lanes.low_half(load(b))))
    elif name == "half_arithmetic":
        store(out, lanes.join(halves[0] + halves[1], (halves[0] - halves[1]) * halves[1]))
    elif name == "less_byte":
        store(out, lanes.less_byte(<U16*>a, load(b)))
    elif name == "less_byte_of_halves":
        store(out, lanes.join(lanes.less_byte(halves, lanes.load_half(b)), halves[0]))
    elif name == "load_bytes":
        store(out, lanes.load_bytes(<uint8_t*>a))
    elif name == "multiply_high":
        store(out, lanes.multiply_high(load(a), load(b)))
    elif name == "lookup_words":
        store(out, lanes.lookup_words(a, starts, load(b)))
    elif name == "table_bit":
        store(out, lanes.table_bit(<uint8_t*>a, load(b)))
    elif name == "gather_words":
        lanes.gather_words(a, <int32_t*>b, <U16*>out)
