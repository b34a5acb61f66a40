// NEON on 32-bit Arm, which works on half a register where 64-bit Arm takes a whole one.
//
// Its floats are not exact: it takes the tiniest for zero, and only estimates quotients and square roots.
// So detection leaves floats to the compiler, and GCC gives them to the exact scalar unit.
#pragma once
#include "neon.h"

#define BOTH_HALVES(lookup, table, at) vcombine_u8(lookup(table, vget_low_u8(at)), lookup(table, vget_high_u8(at)))

namespace target {

LANES_INLINE uint8x16_t pick_bytes(uint8x16_t table, uint8x16_t at) {
    const uint8x8x2_t halves = {{vget_low_u8(table), vget_high_u8(table)}};
    return BOTH_HALVES(vtbl2_u8, halves, at);
}
LANES_INLINE uint8x16_t pick_bytes(uint8x16_t low, uint8x16_t high, uint8x16_t at) {
    const uint8x8x4_t halves = {{vget_low_u8(low), vget_high_u8(low), vget_low_u8(high), vget_high_u8(high)}};
    return BOTH_HALVES(vtbl4_u8, halves, at);
}
LANES_INLINE uint32_t sum_lanes(uint32x4_t a) {
    const uint32x2_t two = vadd_u32(vget_low_u32(a), vget_high_u32(a));
    return vget_lane_u32(vpadd_u32(two, two), 0);
}
LANES_INLINE uint32_t sum_lanes(uint16x8_t a) { return sum_lanes(vpaddlq_u16(a)); }
LANES_INLINE int32x4_t add_pairs(int32x4_t a, int32x4_t b) {
    return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)), vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
}

LANES_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
    RETURN_PARTS(F32, vmlaq_f32((float32x4_t)c.part[p], (float32x4_t)a.part[p], (float32x4_t)b.part[p]));
}

}  // namespace target
