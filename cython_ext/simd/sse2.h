// SSE2, which every 64-bit x86 CPU has: four registers hold the lanes. It has no shuffle by index.
#pragma once
#define PART_BYTES 16
#define X86(name) _mm_##name
#define X86_INT __m128i
#include "x86.h"

namespace target {

LANES_INLINE U16 load_bytes(const uint8_t* from) {
    RETURN_PARTS(U16, _mm_unpacklo_epi8(_mm_loadl_epi64((const __m128i*)(from + 8 * p)), __m128i{}));
}
LANES_INLINE __m128i load_runs(const uint16_t* words, const int32_t* starts, int row) {
    return load_run(words, starts, row);
}
PRIMITIVE uint32_t less_bits(Lanes<T> a, Lanes<T> b) {
    uint32_t bits = 0;
    auto less = [&](int p) { return (__m128i)(a.part[p] < b.part[p]); };
    if constexpr (sizeof(T) == 4) {
        EACH(p, 4) bits |= uint32_t(_mm_movemask_ps((F32::Part)less(p))) << 4 * p;
    } else {
        EACH(p, 2) bits |= uint32_t(_mm_movemask_epi8(_mm_packs_epi16(less(2 * p), less(2 * p + 1)))) << 16 * p;
    }
    return bits;
}

}  // namespace target
