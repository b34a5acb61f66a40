// What NEON has in common on 32-bit and 64-bit Arm: four registers hold the lanes.
#pragma once
#include <arm_neon.h>

#define PART_BYTES 16
#include "generic.h"

#define NEON_HALF(t, half, p) vmull_##t(vget_##half##_##t(a.part[p]), vget_##half##_##t(b.part[p]))
#define NEON_PRODUCTS(t, p) NEON_HALF(t, low, p), NEON_HALF(t, high, p)

namespace target {

// Each target defines these. `pick_bytes` gives the table's bytes at the indices, and 0 for those beyond it.
LANES_INLINE uint8x16_t pick_bytes(uint8x16_t table, uint8x16_t at);
LANES_INLINE uint8x16_t pick_bytes(uint8x16_t low, uint8x16_t high, uint8x16_t at);
LANES_INLINE uint32_t sum_lanes(uint32x4_t a);
LANES_INLINE uint32_t sum_lanes(uint16x8_t a);
LANES_INLINE int32x4_t add_pairs(int32x4_t a, int32x4_t b);

// The indices of the four bytes of each 32-bit lane, which is what table lookups take.
LANES_INLINE uint8x16_t bytes_of_lanes(uint32x4_t lanes) { return (uint8x16_t)(lanes * 0x04040404 + 0x03020100); }

LANES_INLINE U16 load_bytes(const uint8_t* from) { RETURN_PARTS(U16, vmovl_u8(vld1_u8(from + 8 * p))); }

LANES_INLINE U16 multiply_high(U16 a, U16 b) {
    auto highs = [](uint32x4_t x, uint32x4_t y) { return vuzpq_u16((uint16x8_t)x, (uint16x8_t)y).val[1]; };
    RETURN_PARTS(U16, highs(NEON_PRODUCTS(u16, p)));
}
LANES_INLINE I16 multiply_high(I16 a, I16 b) {
    auto highs = [](int32x4_t x, int32x4_t y) { return vuzpq_s16((int16x8_t)x, (int16x8_t)y).val[1]; };
    RETURN_PARTS(I16, highs(NEON_PRODUCTS(s16, p)));
}
LANES_INLINE I32 dot_pairs(I16 a, I16 b) { RETURN_PARTS(I32, add_pairs(NEON_PRODUCTS(s16, p))); }

PRIMITIVE uint32_t less_bits(Lanes<T> a, Lanes<T> b) {
    uint32_t bits = 0;
    EACH(p, 4) {
        auto less = a.part[p] < b.part[p];
        if constexpr (sizeof(T) == 4) bits |= sum_lanes((uint32x4_t)less & uint32x4_t{1, 2, 4, 8}) << 4 * p;
        else bits |= sum_lanes((uint16x8_t)less & uint16x8_t{1, 2, 4, 8, 16, 32, 64, 128}) << 8 * p;
    }
    return bits;
}
PRIMITIVE void store_chosen(T* to, Lanes<T> a, uint32_t bits) {
    // For each choice among four lanes: which they are, at two bits each, and how many, in a nibble.
    static const uint8_t chosen[16] = {0, 0, 1, 4, 2, 8, 9, 0x24, 3, 0x0c, 0x0d, 0x34, 0x0e, 0x38, 0x39, 0xe4};
    EACH(p, 4) {
        const int four = bits >> 4 * p & 15;
        const uint32x4_t from = vshlq_u32(vdupq_n_u32(chosen[four]), int32x4_t{0, -2, -4, -6}) & 3;
        vst1q_u8((uint8_t*)to, pick_bytes((uint8x16_t)a.part[p], bytes_of_lanes(from)));
        to += 0x4332322132212110 >> 4 * four & 15;
    }
}

LANES_INLINE U16 lookup_words(const uint16_t* words, const int32_t* starts, U16 codes) {
    RETURN_PARTS(U16, pick_bytes(vld1q_u8((const uint8_t*)(words + starts[p])), (uint8x16_t)codes.part[p]));
}
LANES_INLINE U16 table_bit(const uint8_t* table, U16 code) {
    RETURN_PARTS(U16, (U16::Part)pick_bytes(vld1q_u8(table), vld1q_u8(table + 16), (uint8x16_t)(code.part[p] >> 3)) << (15 - (code.part[p] & 7)));
}
// Three rounds of zipping transpose 8 x 8 words.
LANES_INLINE void gather_words(const uint16_t* words, const int32_t* starts, U16* columns) {
    EACH(k, 8) columns[k] = splat(uint16_t(0));
    U16::Part rows[8], zipped[8];
    EACH(r, 8) rows[r] = vld1q_u16(words + paired_start(starts, r));
    EACH(round, 3) {
        EACH(r, 4) { const uint16x8x2_t both = vzipq_u16(rows[r], rows[r + 4]); zipped[2 * r] = both.val[0]; zipped[2 * r + 1] = both.val[1]; }
        EACH(r, 8) columns[r].part[0] = rows[r] = zipped[r];
    }
}

}  // namespace target
