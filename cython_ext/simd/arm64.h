// NEON on 64-bit Arm, where every CPU has it.
#pragma once
#include "neon.h"

namespace target {

LANES_INLINE uint8x16_t pick_bytes(uint8x16_t table, uint8x16_t at) { return vqtbl1q_u8(table, at); }
LANES_INLINE uint8x16_t pick_bytes(uint8x16_t low, uint8x16_t high, uint8x16_t at) { return vqtbl2q_u8(uint8x16x2_t{low, high}, at); }
LANES_INLINE uint32_t sum_lanes(uint32x4_t a) { return vaddvq_u32(a); }
LANES_INLINE uint32_t sum_lanes(uint16x8_t a) { return vaddvq_u16(a); }
LANES_INLINE int32x4_t add_pairs(int32x4_t a, int32x4_t b) { return vpaddq_s32(a, b); }

LANES_INLINE F32 square_root(F32 a) { RETURN_PARTS(F32, vsqrtq_f32(a.part[p])); }
LANES_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
    RETURN_PARTS(F32, vfmaq_f32(c.part[p], a.part[p], b.part[p]));
}
PRIMITIVE Lanes<T> lookup32(const T* table, I32 index) {
    const uint8x16x4_t low = vld1q_u8_x4((const uint8_t*)table), high = vld1q_u8_x4((const uint8_t*)(table + 16));
    auto at = [&](int p) { return bytes_of_lanes((uint32x4_t)index.part[p]); };
    RETURN_PARTS(Lanes<T>, vqtbx4q_u8(vqtbl4q_u8(low, at(p)), high, at(p) - 64));
}

}  // namespace target
