// Lane types and primitives, which are all that the kernels know of the CPU. Every type is 64 bytes wide
// and is held in as many registers ("parts") as that takes, so results never depend on the instruction set.
//
// common.h has the types, and the primitives that vector extensions express well on every CPU. generic.h
// has a portable form of each of the others. A target's file replaces those that its CPU does better:
// `target::name` finds the target's own if there is one, and the generic one if not.
//
// To add a primitive, write it in common.h or generic.h, declare it in lanes.pxd, and give it a case in
// probe.pyx and in tests/test_lanes.py. Then add faster forms to the targets that need them.
#pragma once
#ifndef __GNUC__
#error "The kernels need the vector extensions of GCC or Clang."
#endif

#if defined(LANES_GENERIC) || !(defined(__SSE2__) || defined(__ARM_NEON))
#define PART_BYTES 16
#include "generic.h"
#elif defined(__AVX512BW__)
#include "avx512.h"
#elif defined(__AVX2__)
#include "avx2.h"
#elif defined(__SSE2__)
#include "sse2.h"
#elif defined(__aarch64__)
#include "arm64.h"
#else
#include "arm32.h"
#endif
