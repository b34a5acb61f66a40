// A portable form of each primitive that a target may replace. These say what the primitives mean.
#pragma once
#include "common.h"

namespace generic {

// Memory

// Sixteen lanes from `low` and then sixteen from `high`. A target with only one part replaces these five.
LANES_INLINE U16 load_halves(const uint16_t* low, const uint16_t* high) {
    auto from = [&](int word) { return word < 16 ? low + word : high + (word - 16); };
    RETURN_PARTS(U16, ((const U16*)from(p * PART_WORDS))->part[0]);
}
LANES_INLINE void store_halves(uint16_t* low, uint16_t* high, U16 a) {
    EACH(p, U16::PARTS) ((U16*)(p < U16::PARTS / 2 ? low + p * PART_WORDS : high + (p * PART_WORDS - 16)))->part[0] = a.part[p];
}
#if PART_BYTES < 64
LANES_INLINE U16 join(Half low, Half high) { RETURN_PARTS(U16, p < Half::PARTS ? low.part[p % Half::PARTS] : high.part[p % Half::PARTS]); }
LANES_INLINE Half low_half(U16 a) { RETURN_PARTS(Half, a.part[p]); }
#endif
LANES_INLINE U32 splat_halves(uint32_t low, uint32_t high) {
    RETURN_PARTS(U32, (p < U32::PARTS / 2 ? low : high) - U32::Part{});
}
LANES_INLINE U16 load_bytes(const uint8_t* from) { RETURN_LANES(uint16_t, from[i]); }

// Arithmetic

LANES_INLINE F32 square_root(F32 a) { RETURN_LANES(float, std::sqrt(lane(a, i))); }
// a * b + c, rounded once or twice as the CPU likes: for training only.
LANES_INLINE F32 multiply_add(F32 a, F32 b, F32 c) { return a * b + c; }
// The high 16 bits of each product.
LANES_INLINE U16 multiply_high(U16 a, U16 b) { RETURN_LANES(uint16_t, uint32_t(lane(a, i)) * lane(b, i) >> 16); }
LANES_INLINE I16 multiply_high(I16 a, I16 b) { RETURN_LANES(int16_t, lane(a, i) * lane(b, i) >> 16); }
// The products, added in neighbouring pairs.
LANES_INLINE I32 dot_pairs(I16 a, I16 b) {
    RETURN_LANES(int32_t, int64_t(lane(a, 2 * i) * lane(b, 2 * i)) + lane(a, 2 * i + 1) * lane(b, 2 * i + 1));
}

// The sums of each half of eight vectors. Neighbours are added first, then neighbouring sums, and so on.
PRIMITIVE Lanes<T> sum_eights(const Lanes<T>* v) {
    return add_neighbours(add_neighbours(add_neighbours(v[0], v[1]), add_neighbours(v[2], v[3])),
                          add_neighbours(add_neighbours(v[4], v[5]), add_neighbours(v[6], v[7])));
}
// Each lane plus all before it.
template <class T, int SHIFT = 1> LANES_INLINE Lanes<T> running_sum(Lanes<T> a) {
    constexpr int N = Lanes<T>::PER_PART;
    if constexpr (SHIFT < N) {
        EACH(p, Lanes<T>::PARTS) a.part[p] += shuffled<N - SHIFT, 1, 1, 0>(typename Lanes<T>::Part{}, a.part[p], std::make_index_sequence<N>());
        return generic::running_sum<T, 2 * SHIFT>(a);
    }
    EACH(p, Lanes<T>::PARTS - 1) a.part[p + 1] += shuffled<N - 1, 0, 1, 0>(a.part[p], a.part[p], std::make_index_sequence<N>());
    return a;
}

// Comparisons

// Bit i is set where lane i of a is less than that of b.
PRIMITIVE uint32_t less_bits(Lanes<T> a, Lanes<T> b) {
    uint32_t bits = 0;
    EACH(i, Lanes<T>::COUNT) bits |= uint32_t(lane(a, i) < lane(b, i)) << i;
    return bits;
}
// Writes the 32-bit lanes whose bit is set, in order, and may scribble on the rest of 16 places.
PRIMITIVE void store_chosen(T* to, Lanes<T> a, uint32_t bits) {
    EACH(i, 16) { *to = lane(a, i); to += bits >> i & 1; }
}
// Which lanes of a comparison held, in the form that the CPU keeps it.
template <class T> using Mask = Lanes<T>;
PRIMITIVE Mask<T> less(Lanes<T> a, Lanes<T> b) { return where_less(a, b, splat(T(-1)), splat(T(0))); }
PRIMITIVE Lanes<T> add_where(Mask<T> m, Lanes<T> a, Lanes<T> b) { return a + (m & b); }
LANES_INLINE I32 less(F32 a, F32 b) { RETURN_PARTS(I32, a.part[p] < b.part[p] ? I32::Part{} - 1 : I32::Part{}); }

// Bit k is set where cells[k] is less than `centre`, for eight cells. L is Half or U16, read as signed.
template <class L> LANES_INLINE L less_byte(const L* cells, L centre) {
    typedef int16_t Signed __attribute__((vector_size(sizeof(typename L::Part))));
    L bits = centre - centre;
    EACH(k, 8) EACH(p, L::PARTS) bits.part[p] += bits.part[p] - (typename L::Part)((Signed)cells[7 - k].part[p] < (Signed)centre.part[p]);
    return bits;
}

// Lookups

// table[index], for a table of 32 entries of 32 bits.
PRIMITIVE Lanes<T> lookup32(const T* table, I32 index) { RETURN_LANES(T, table[lane(index, i)]); }
// Lanes go in groups of LOOKUP_WORDS. Group g picks among as many words, from words + starts[g] on.
// `codes` holds lookup_code(place) for each lane.
enum { LOOKUP_WORDS = 8 };
// The indices of the word's two bytes, 2 * place and 2 * place + 1, which is what byte shuffles take.
LANES_INLINE uint16_t lookup_code(int place) { return uint16_t(place * 0x202 + 0x100); }
LANES_INLINE U16 lookup_words(const uint16_t* words, const int32_t* starts, U16 codes) {
    RETURN_LANES(uint16_t, words[starts[i / 8] + (lane(codes, i) & 255) / 2]);
}
// Bit `code` of a table of 256 bits, in the sign bit. The other bits mean nothing.
LANES_INLINE U16 table_bit(const uint8_t* table, U16 code) {
    RETURN_LANES(uint16_t, table[lane(code, i) >> 3] << (15 - (lane(code, i) & 7)));
}
// Lane i of columns[k] becomes words[starts[i] + k], for k below 8 and i below PART_WORDS. Other lanes are 0.
LANES_INLINE void gather_words(const uint16_t* words, const int32_t* starts, U16* columns) {
    EACH(k, 8) columns[k] = splat(uint16_t(0));
    EACH(k, 8) EACH(i, PART_WORDS) columns[k].part[0][i] = words[starts[i] + k];
}

}  // namespace generic

namespace target { using namespace generic; }
