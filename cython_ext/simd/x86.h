// What SSE2, AVX2 and AVX-512 have in common. X86(name) is the intrinsic of that name at the target's width.
#pragma once
#include <immintrin.h>

#include "generic.h"

#define X86_PARTS(L, name) RETURN_PARTS(L, X86(name)((X86_INT)a.part[p], (X86_INT)b.part[p]))
#define ZIP(half, bits, a, b) (U16::Part)X86(unpack##half##_epi##bits)((X86_INT)a, (X86_INT)b)

// Against a constant, GCC would compare and blend, though these instructions mean the very same.
template <> LANES_INLINE F32 minimum(F32 a, F32 b) { RETURN_PARTS(F32, X86(min_ps)(a.part[p], b.part[p])); }
template <> LANES_INLINE F32 maximum(F32 a, F32 b) { RETURN_PARTS(F32, X86(max_ps)(a.part[p], b.part[p])); }

namespace target {

LANES_INLINE F32 square_root(F32 a) { RETURN_PARTS(F32, X86(sqrt_ps)(a.part[p])); }
LANES_INLINE U16 multiply_high(U16 a, U16 b) { X86_PARTS(U16, mulhi_epu16); }
LANES_INLINE I16 multiply_high(I16 a, I16 b) { X86_PARTS(I16, mulhi_epi16); }
LANES_INLINE I32 dot_pairs(I16 a, I16 b) { X86_PARTS(I32, madd_epi16); }

#ifdef __AVX2__
// Averaging with a comparison's result shifts it in from the top, in one step.
LANES_INLINE Half less_byte(const Half* cells, Half centre) {
    __m256i bits[2] = {};
    EACH(k, 8) bits[k / 4] = _mm256_avg_epu16(bits[k / 4], _mm256_cmpgt_epi16((__m256i)centre.part[0], (__m256i)cells[k].part[0]));
    RETURN_PARTS(Half, (Half::Part)bits[0] >> 12 | (Half::Part)bits[1] >> 8);
}
using generic::less_byte;

// Running sums within each 128 bits, where moves are quick. Returns those sums' totals, in all their lanes.
template <class T, class Part> LANES_INLINE X86_INT sum_within_runs(Part& a) {
    if constexpr (sizeof(T) == 2) a += (Part)X86(bslli_epi128)((X86_INT)a, 2);
    a += (Part)X86(bslli_epi128)((X86_INT)a, 4);
    a += (Part)X86(bslli_epi128)((X86_INT)a, 8);
    return X86(shuffle_epi8)((X86_INT)a, X86(set1_epi32)(sizeof(T) == 2 ? 0x0f0e0f0e : 0x0f0e0d0c));
}
#endif

// Each target defines this: the eight words from each of starts[row], starts[row + 8] and so on, side by side.
LANES_INLINE X86_INT load_runs(const uint16_t* words, const int32_t* starts, int row);
LANES_INLINE __m128i load_run(const uint16_t* words, const int32_t* starts, int i) {
    return _mm_loadu_si128((const __m128i*)(words + paired_start(starts, i)));
}
// Transposes 8 x 8 words within each 128 bits.
LANES_INLINE void gather_words(const uint16_t* words, const int32_t* starts, U16* columns) {
    EACH(k, 8) columns[k] = splat(uint16_t(0));
    U16::Part rows[8], zipped[8];
    EACH(r, 8) rows[r] = (U16::Part)load_runs(words, starts, r);
    EACH(r, 4) { zipped[r] = ZIP(lo, 16, rows[2 * r], rows[2 * r + 1]); zipped[r + 4] = ZIP(hi, 16, rows[2 * r], rows[2 * r + 1]); }
    EACH(r, 4) { rows[r + (r & 2)] = ZIP(lo, 32, zipped[2 * r], zipped[2 * r + 1]); rows[r + (r & 2) + 2] = ZIP(hi, 32, zipped[2 * r], zipped[2 * r + 1]); }
    EACH(r, 4) { columns[2 * r].part[0] = ZIP(lo, 64, rows[2 * r], rows[2 * r + 1]); columns[2 * r + 1].part[0] = ZIP(hi, 64, rows[2 * r], rows[2 * r + 1]); }
}

}  // namespace target
