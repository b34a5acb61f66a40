// AVX-512 with its BW, DQ and VL extensions: one register holds all the lanes.
#pragma once
#define PART_BYTES 64
#define X86(name) _mm512_##name
#define X86_INT __m512i
#include "x86.h"

namespace target {

LANES_INLINE U16 load_halves(const uint16_t* low, const uint16_t* high) {
    RETURN_PARTS(U16, _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i*)low)), _mm256_loadu_si256((const __m256i*)high), 1));
}
LANES_INLINE void store_halves(uint16_t* low, uint16_t* high, U16 a) {
    _mm256_storeu_si256((__m256i*)low, _mm512_castsi512_si256((__m512i)a.part[0]));
    _mm256_storeu_si256((__m256i*)high, _mm512_extracti64x4_epi64((__m512i)a.part[0], 1));
}
LANES_INLINE U16 join(Half low, Half high) {
    RETURN_PARTS(U16, _mm512_inserti64x4(_mm512_castsi256_si512((__m256i)low.part[0]), (__m256i)high.part[0], 1));
}
LANES_INLINE Half low_half(U16 a) { RETURN_PARTS(Half, _mm512_castsi512_si256((__m512i)a.part[0])); }
LANES_INLINE U32 splat_halves(uint32_t low, uint32_t high) {
    RETURN_PARTS(U32, _mm512_mask_set1_epi32(_mm512_set1_epi32(low), 0xff00, high));
}
LANES_INLINE U16 load_bytes(const uint8_t* from) {
    RETURN_PARTS(U16, _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i*)from)));
}
LANES_INLINE __m512i load_runs(const uint16_t* words, const int32_t* starts, int row) {
    __m512i all = _mm512_castsi128_si512(load_run(words, starts, row));
    EACH(g, 3) all = _mm512_mask_broadcast_i32x4(all, 0xf0 << 4 * g, load_run(words, starts, row + 8 * (g + 1)));
    return all;
}
LANES_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
    RETURN_PARTS(F32, _mm512_fmadd_ps(a.part[p], b.part[p], c.part[p]));
}
PRIMITIVE Lanes<T> running_sum(Lanes<T> a) {
    typedef typename Lanes<T>::Part Part;
    Part sums = a.part[0];
    const __m512i totals = sum_within_runs<T>(sums), zero = _mm512_setzero_si512();
    const Part previous = (Part)_mm512_alignr_epi64(totals, zero, 6);
    RETURN_PARTS(Lanes<T>, sums + previous + (Part)_mm512_alignr_epi64((__m512i)((Part)totals + previous), zero, 4));
}

PRIMITIVE uint32_t less_bits(Lanes<T> a, Lanes<T> b) {
    uint32_t bits = 0;
    const __m512i x = (__m512i)a.part[0], y = (__m512i)b.part[0];
    if constexpr (T(0.5) > 0) bits = _mm512_cmp_ps_mask((__m512)x, (__m512)y, _CMP_LT_OQ);
    else if constexpr (sizeof(T) == 4) bits = T(-1) < 0 ? _mm512_cmplt_epi32_mask(x, y) : _mm512_cmplt_epu32_mask(x, y);
    else bits = T(-1) < 0 ? _mm512_cmplt_epi16_mask(x, y) : _mm512_cmplt_epu16_mask(x, y);
    return bits;
}
PRIMITIVE void store_chosen(T* to, Lanes<T> a, uint32_t bits) {
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32((__m512i)a.part[0], bits, (__m512i)a.part[0]));
}
template <class T> struct Mask { std::conditional_t<sizeof(T) == 4, __mmask16, __mmask32> bits; };
PRIMITIVE Mask<T> less(Lanes<T> a, Lanes<T> b) { return {decltype(Mask<T>::bits)(less_bits(a, b))}; }
LANES_INLINE Mask<int32_t> operator&(Mask<int32_t> a, Mask<int32_t> b) { return {_kand_mask16(a.bits, b.bits)}; }
LANES_INLINE Mask<int16_t> operator|(Mask<int16_t> a, Mask<int16_t> b) { return {_kor_mask32(a.bits, b.bits)}; }
LANES_INLINE I32 add_where(Mask<int32_t> m, I32 a, I32 b) { RETURN_PARTS(I32, _mm512_mask_add_epi32((__m512i)a.part[0], m.bits, (__m512i)a.part[0], (__m512i)b.part[0])); }
LANES_INLINE I16 add_where(Mask<int16_t> m, I16 a, I16 b) { RETURN_PARTS(I16, _mm512_mask_add_epi16((__m512i)a.part[0], m.bits, (__m512i)a.part[0], (__m512i)b.part[0])); }
LANES_INLINE Mask<int32_t> less(F32 a, F32 b) { return {__mmask16(less_bits(a, b))}; }
LANES_INLINE U16 less_byte(const U16* cells, U16 centre) {
    I16 bits = splat(int16_t(0));
    EACH(k, 8) bits = add_where(less(bits_as<I16>(cells[k]), bits_as<I16>(centre)), bits, splat(int16_t(1 << k)));
    return bits_as<U16>(bits);
}

PRIMITIVE Lanes<T> lookup32(const T* table, I32 index) {
    RETURN_PARTS(Lanes<T>, _mm512_permutex2var_epi32(_mm512_loadu_si512(table), (__m512i)index.part[0], _mm512_loadu_si512(table + 16)));
}
enum { LOOKUP_WORDS = 32 };
LANES_INLINE uint16_t lookup_code(int place) { return uint16_t(place); }
LANES_INLINE U16 lookup_words(const uint16_t* words, const int32_t* starts, U16 codes) {
    RETURN_PARTS(U16, _mm512_permutexvar_epi16((__m512i)codes.part[0], _mm512_loadu_si512(words + starts[0])));
}
LANES_INLINE U16 table_bit(const uint8_t* table, U16 code) {
    const __m512i words = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i*)table));
    RETURN_PARTS(U16, (U16::Part)_mm512_permutexvar_epi16((__m512i)(code.part[0] >> 4), words) << (~code.part[0] & 15));
}

}  // namespace target
