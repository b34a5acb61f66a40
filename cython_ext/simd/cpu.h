// cpu_level() says what the CPU and the operating system support: 0 the baseline, 1 AVX2 or the NEON of
// 32-bit Arm, 2 AVX-512.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>

// This asks the CPU itself, as __builtin_cpu_supports finds nothing in a DLL that Zig links.
inline int cpu_level() {
    auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
    unsigned basic, extended, saved, a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &basic, &d) || !has(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT)) return 0;
    if (!__get_cpuid_count(7, 0, &a, &extended, &c, &d)) return 0;
    // The registers that the operating system saves when it switches threads.
    constexpr unsigned AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xe0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
#ifdef __APPLE__
    saved |= AVX512_REGISTERS;  // macOS starts to save them at their first use
#endif
    if (!has(saved, AVX_REGISTERS) || !has(extended, bit_AVX2 | bit_BMI | bit_BMI2)) return 0;
    return has(saved, AVX512_REGISTERS) && has(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) ? 2 : 1;
}

#elif defined(__arm__) && defined(__linux__)
#include <sys/auxv.h>

inline int cpu_level() {
    constexpr unsigned long HAS_NEON = 1 << 12;  // C libraries differ in their name for this bit
    return getauxval(AT_HWCAP) & HAS_NEON ? 1 : 0;
}

#else
inline int cpu_level() { return 0; }
#endif
