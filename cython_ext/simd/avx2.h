// AVX2 with FMA: two registers hold the lanes.
#pragma once
#define PART_BYTES 32
#define X86(name) _mm256_##name
#define X86_INT __m256i
#include "x86.h"

namespace target {

LANES_INLINE U16 load_bytes(const uint8_t* from) {
    RETURN_PARTS(U16, _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i*)from + p)));
}
LANES_INLINE __m256i load_runs(const uint16_t* words, const int32_t* starts, int row) {
    return _mm256_set_m128i(load_run(words, starts, row + 8), load_run(words, starts, row));
}
LANES_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
    RETURN_PARTS(F32, _mm256_fmadd_ps(a.part[p], b.part[p], c.part[p]));
}
// Moves across the middle of a register are slow, so they come last, when the fewest values are left.
PRIMITIVE Lanes<T> sum_eights(const Lanes<T>* v) {
    typedef typename Lanes<T>::Part Part;
    auto pairs = [](Part a, Part b) { return (Part)_mm256_shuffle_ps((__m256)a, (__m256)b, 0x88) + (Part)_mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd); };
    auto fours = [&](int k) { return (__m256)pairs(pairs(v[k].part[0], v[k].part[1]), pairs(v[k + 1].part[0], v[k + 1].part[1])); };
    RETURN_PARTS(Lanes<T>, (Part)_mm256_permute2f128_ps(fours(4 * p), fours(4 * p + 2), 0x20) + (Part)_mm256_permute2f128_ps(fours(4 * p), fours(4 * p + 2), 0x31));
}
PRIMITIVE Lanes<T> running_sum(Lanes<T> a) {
    typedef typename Lanes<T>::Part Part;
    Part low = a.part[0], high = a.part[1];
    const __m256i first = sum_within_runs<T>(low), second = sum_within_runs<T>(high);
    const Part all_low = (Part)first + (Part)_mm256_permute2x128_si256(first, first, 0x01);
    RETURN_PARTS(Lanes<T>, p ? high + (Part)_mm256_permute2x128_si256(second, second, 0x08) + all_low : low + (Part)_mm256_permute2x128_si256(first, first, 0x08));
}

PRIMITIVE uint32_t less_bits(Lanes<T> a, Lanes<T> b) {
    uint32_t bits = 0;
    auto less = [&](int p) { return (__m256i)(a.part[p] < b.part[p]); };
    if constexpr (sizeof(T) == 4) {
        EACH(p, 2) bits |= uint32_t(_mm256_movemask_ps((F32::Part)less(p))) << 8 * p;
    } else {
        // Packing interleaves the two parts by 64 bits, and 0xd8 (the order 0, 2, 1, 3) undoes that.
        bits = _mm256_movemask_epi8(_mm256_permute4x64_epi64(_mm256_packs_epi16(less(0), less(1)), 0xd8));
    }
    return bits;
}
// For each set of eight bits, the places of those that are set, a byte each.
struct ChosenPlaces {
    uint8_t of[256][8] = {};
    constexpr ChosenPlaces() {
        for (int bits = 0; bits < 256; ++bits)
            for (int i = 0, count = 0; i < 8; ++i) if (bits >> i & 1) of[bits][count++] = uint8_t(i);
    }
};
inline constexpr ChosenPlaces CHOSEN_PLACES;
PRIMITIVE void store_chosen(T* to, Lanes<T> a, uint32_t bits) {
    EACH(p, 2) {
        const __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i*)CHOSEN_PLACES.of[bits >> 8 * p & 255]));
        _mm256_storeu_si256((__m256i*)(to + p * count_bits(bits & 255)), _mm256_permutevar8x32_epi32((__m256i)a.part[p], places));
    }
}

// Looks in each eight entries, and chooses among those by bits 3 and 4 of the index.
PRIMITIVE Lanes<T> lookup32(const T* table, I32 index) {
    Lanes<T> r;
    EACH(p, 2) {
        const __m256i at = (__m256i)index.part[p];
        auto eight = [&](int k) { return _mm256_permutevar8x32_ps(_mm256_loadu_ps((const float*)table + 8 * k), at); };
        const __m256 bit3 = (__m256)_mm256_slli_epi32(at, 28), bit4 = (__m256)_mm256_slli_epi32(at, 27);
        r.part[p] = (typename Lanes<T>::Part)_mm256_blendv_ps(_mm256_blendv_ps(eight(0), eight(1), bit3), _mm256_blendv_ps(eight(2), eight(3), bit3), bit4);
    }
    return r;
}
LANES_INLINE U16 lookup_words(const uint16_t* words, const int32_t* starts, U16 codes) {
    RETURN_PARTS(U16, _mm256_shuffle_epi8(_mm256_loadu2_m128i((const __m128i*)(words + starts[2 * p + 1]), (const __m128i*)(words + starts[2 * p])), (__m256i)codes.part[p]));
}
// The codes of both parts are packed into the bytes of one register.
LANES_INLINE U16 table_bit(const uint8_t* table, U16 code) {
    const __m256i codes = _mm256_packus_epi16((__m256i)code.part[0], (__m256i)code.part[1]);
    const __m256i places = _mm256_srli_epi16(codes, 3) & _mm256_set1_epi8(15);
    auto half = [&](int h) { return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)table + h)), places); };
    const __m256i bit = _mm256_shuffle_epi8(_mm256_set1_epi64x(0x8040201008040201), codes & _mm256_set1_epi8(7));
    const __m256i set = _mm256_cmpeq_epi8(_mm256_blendv_epi8(half(0), half(1), codes) & bit, bit);
    RETURN_PARTS(U16, p ? _mm256_unpackhi_epi8(set, set) : _mm256_unpacklo_epi8(set, set));
}

}  // namespace target
