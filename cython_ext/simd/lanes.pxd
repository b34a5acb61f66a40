# The lane types of lanes.h: 64 bytes each, so 16 lanes of 32 bits or 32 lanes of 16 bits.
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "simd/lanes.h" nogil:
    cdef cppclass Lanes[T]:
        Lanes[T] operator+(Lanes[T])
        Lanes[T] operator-(Lanes[T])
        Lanes[T] operator*(Lanes[T])
        Lanes[T] operator/(Lanes[T])
        Lanes[T] operator&(Lanes[T])
        Lanes[T] operator|(Lanes[T])
        Lanes[T] operator^(Lanes[T])
        Lanes[T] operator<<(int)
        Lanes[T] operator>>(int)

    ctypedef Lanes[float] F32
    ctypedef Lanes[int32_t] I32
    ctypedef Lanes[uint32_t] U32
    ctypedef Lanes[int16_t] I16
    ctypedef Lanes[uint16_t] U16

    cdef cppclass Half:
        Half operator+(Half)
        Half operator-(Half)
        Half operator*(Half)

    # Memory. No address needs to be aligned.
    Lanes[T] load[T](const T* source)
    void store[T](T* target, Lanes[T] a)
    Half load_half(const uint16_t* source)
    const uint16_t* pinned(const uint16_t* address)
    Half pinned(Half a)
    U16 pinned(U16 a)
    enum: PART_BYTES
    enum: PART_WORDS
    void store_part(uint16_t* target, U16 a)
    T lane[T](Lanes[T] a, int index)
    F32 f32 "splat<float>"(float value)
    I32 i32 "splat<int32_t>"(int32_t value)
    U32 u32 "splat<uint32_t>"(uint32_t value)
    I16 i16 "splat<int16_t>"(int16_t value)
    U16 u16 "splat<uint16_t>"(uint16_t value)

    # The same bits as another type.
    F32 as_f32 "bits_as<F32>"(...)
    I32 as_i32 "bits_as<I32>"(...)
    U32 as_u32 "bits_as<U32>"(...)
    I16 as_i16 "bits_as<I16>"(...)
    U16 as_u16 "bits_as<U16>"(...)

    # The same values as another type. Fractions are cut off.
    F32 to_f32 "convert<F32>"(I32 a)
    I32 to_i32 "convert<I32>"(F32 a)

    Lanes[T] where_less[T](Lanes[T] a, Lanes[T] b, Lanes[T] yes, Lanes[T] no)
    Lanes[T] minimum[T](Lanes[T] a, Lanes[T] b)
    Lanes[T] maximum[T](Lanes[T] a, Lanes[T] b)
    Lanes[T] absolute[T](Lanes[T] a)

    int count_bits(uint32_t bits)
    int lowest_bit(uint64_t bits)  # its place; there must be one

    # Every other lane of a followed by b, and the inverse. Four rounds of either transpose 16 x 16.
    Lanes[T] evens[T](Lanes[T] a, Lanes[T] b)
    Lanes[T] odds[T](Lanes[T] a, Lanes[T] b)
    Lanes[T] zip_low[T](Lanes[T] a, Lanes[T] b)
    Lanes[T] zip_high[T](Lanes[T] a, Lanes[T] b)
    Lanes[T] add_neighbours[T](Lanes[T] a, Lanes[T] b)

    Lanes[T] last_lane[T](Lanes[T] a)


# The primitives that differ by target. generic.h says what each does.
cdef extern from "simd/lanes.h" namespace "target" nogil:
    U16 load_halves(const uint16_t* low, const uint16_t* high)
    void store_halves(uint16_t* low, uint16_t* high, U16 a)
    U16 join(Half low, Half high)
    Half low_half(U16 a)
    U32 splat_halves(uint32_t low, uint32_t high)
    U16 load_bytes(const uint8_t* source)

    F32 square_root(F32 a)
    F32 multiply_add(F32 a, F32 b, F32 c)
    U16 multiply_high(U16 a, U16 b)
    I16 multiply_high(I16 a, I16 b)
    I32 dot_pairs(I16 a, I16 b)
    F32 sum_eights(F32* vectors)
    I32 sum_eights(I32* vectors)
    Lanes[T] running_sum[T](Lanes[T] a)

    uint32_t less_bits[T](Lanes[T] a, Lanes[T] b)
    void store_chosen[T](T* target, Lanes[T] a, uint32_t bits)
    cdef cppclass Mask32 "target::Mask<int32_t>":
        Mask32 operator&(Mask32)
    cdef cppclass Mask16 "target::Mask<int16_t>":
        Mask16 operator|(Mask16)
    Mask32 less(F32 a, F32 b)
    Mask32 less(I32 a, I32 b)
    Mask16 less(I16 a, I16 b)
    I32 add_where(Mask32 mask, I32 a, I32 b)
    I16 add_where(Mask16 mask, I16 a, I16 b)
    Half less_byte(Half* cells, Half centre)
    U16 less_byte(U16* cells, U16 centre)

    Lanes[T] lookup32[T](const T* table, I32 index)
    enum: LOOKUP_WORDS
    uint16_t lookup_code(int place)
    U16 lookup_words(const uint16_t* words, const int32_t* starts, U16 codes)
    U16 table_bit(const uint8_t* table, U16 code)
    void gather_words(const uint16_t* words, const int32_t* starts, U16* columns)
