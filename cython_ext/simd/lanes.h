// Lane types and primitives. Every type is 64 bytes wide on every CPU and is held in as many
// registers ("parts") as that takes, so a kernel's arithmetic never depends on the instruction set.
// Without GCC's vector extensions, or with LANES_PLAIN defined, a part is a single number.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__GNUC__) && !defined(LANES_PLAIN)
#define LANES_VECTOR
#define LANES_INLINE inline __attribute__((always_inline))
#define EACH(i, n) _Pragma("GCC unroll 32") for (int i = 0; i < int(n); ++i)
#if defined(__AVX512BW__)
#define PART_BYTES 64
#define X86(name) _mm512_##name
#define X86_INT __m512i
#elif defined(__AVX2__)
#define PART_BYTES 32
#define X86(name) _mm256_##name
#define X86_INT __m256i
#elif defined(__SSE2__)
#define PART_BYTES 16
#define X86(name) _mm_##name
#define X86_INT __m128i
#else
#define PART_BYTES 16
#endif
#else
#define LANES_INLINE inline
#define EACH(i, n) for (int i = 0; i < int(n); ++i)
#define PART_BYTES 0
#endif
#ifdef X86
#include <immintrin.h>
#elif defined(LANES_VECTOR) && defined(__aarch64__)
#define NEON
#include <arm_neon.h>
#endif

template <class T> struct Lanes {
#ifdef LANES_VECTOR
    // Any address will do for these, so lanes may live in malloc'd memory.
    typedef T Part __attribute__((vector_size(PART_BYTES), aligned(1)));
#else
    typedef T Part;
#endif
    enum { COUNT = 64 / sizeof(T), PARTS = 64 / sizeof(Part), PER_PART = sizeof(Part) / sizeof(T) };
    Part part[PARTS];
};
typedef Lanes<float> F32;
typedef Lanes<int32_t> I32;
typedef Lanes<uint32_t> U32;
typedef Lanes<int16_t> I16;
typedef Lanes<uint16_t> U16;

#define RETURN_PARTS(L, value) L r; EACH(p, L::PARTS) r.part[p] = (typename L::Part)(value); return r
#define RETURN_LANES(T, value) T r[64 / sizeof(T)]; for (int i = 0; i < int(64 / sizeof(T)); ++i) r[i] = T(value); return load(r)
#define PRIMITIVE template <class T> LANES_INLINE

// Memory

PRIMITIVE Lanes<T> load(const T* from) { RETURN_PARTS(Lanes<T>, ((const Lanes<T>*)from)->part[p]); }
PRIMITIVE void store(T* to, Lanes<T> a) { EACH(p, Lanes<T>::PARTS) ((Lanes<T>*)to)->part[p] = a.part[p]; }
// Work that needs many registers can go a part at a time: what feeds only the other parts is compiled away.
enum { PART_WORDS = PART_BYTES ? PART_BYTES / 2 : 32 };
LANES_INLINE void store_part(uint16_t* to, U16 a) { EACH(p, PART_BYTES ? 1 : 32) ((U16*)to)->part[p] = a.part[p]; }
PRIMITIVE T lane(const Lanes<T>& a, int i) { T value; std::memcpy(&value, (const char*)&a + i * sizeof(T), sizeof(T)); return value; }
PRIMITIVE Lanes<T> splat(T value) { RETURN_PARTS(Lanes<T>, value - typename Lanes<T>::Part{}); }
template <class To, class T> LANES_INLINE To bits_as(Lanes<T> a) {
    To r;
#ifdef LANES_VECTOR
    EACH(p, To::PARTS) r.part[p] = (typename To::Part)a.part[p];
#else
    std::memcpy(&r, &a, 64);
#endif
    return r;
}
LANES_INLINE U16 load_halves(const uint16_t* low, const uint16_t* high) {
#if PART_BYTES == 64
    RETURN_PARTS(U16, _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i*)low)), _mm256_loadu_si256((const __m256i*)high), 1));
#else
    RETURN_PARTS(U16, ((const U16*)(p < U16::PARTS / 2 ? low : high))->part[p % (U16::PARTS / 2)]);
#endif
}
LANES_INLINE U32 splat_halves(uint32_t low, uint32_t high) {
#if PART_BYTES == 64
    RETURN_PARTS(U32, _mm512_mask_set1_epi32(_mm512_set1_epi32(low), 0xff00, high));
#else
    RETURN_PARTS(U32, (p < U32::PARTS / 2 ? low : high) - U32::Part{});
#endif
}
LANES_INLINE U16 load_bytes(const uint8_t* from) {
#if PART_BYTES == 64
    RETURN_PARTS(U16, _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i*)from)));
#elif PART_BYTES == 32
    RETURN_PARTS(U16, _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i*)from + p)));
#elif defined(X86)
    RETURN_PARTS(U16, _mm_unpacklo_epi8(_mm_loadl_epi64((const __m128i*)(from + 8 * p)), __m128i{}));
#elif defined(NEON)
    RETURN_PARTS(U16, vmovl_u8(vld1_u8(from + 8 * p)));
#else
    RETURN_LANES(uint16_t, from[i]);
#endif
}

// Arithmetic

#define OPERATOR(op) PRIMITIVE Lanes<T> operator op(Lanes<T> a, Lanes<T> b) { RETURN_PARTS(Lanes<T>, a.part[p] op b.part[p]); }
OPERATOR(+) OPERATOR(-) OPERATOR(*) OPERATOR(/) OPERATOR(&) OPERATOR(|) OPERATOR(^)
PRIMITIVE Lanes<T> operator<<(Lanes<T> a, int n) { RETURN_PARTS(Lanes<T>, a.part[p] << n); }
PRIMITIVE Lanes<T> operator>>(Lanes<T> a, int n) { RETURN_PARTS(Lanes<T>, a.part[p] >> n); }
PRIMITIVE Lanes<T> where_less(Lanes<T> a, Lanes<T> b, Lanes<T> yes, Lanes<T> no) {
    RETURN_PARTS(Lanes<T>, a.part[p] < b.part[p] ? yes.part[p] : no.part[p]);
}
PRIMITIVE Lanes<T> minimum(Lanes<T> a, Lanes<T> b) { EACH(p, Lanes<T>::PARTS) { auto x = a.part[p], y = b.part[p]; a.part[p] = x < y ? x : y; } return a; }
PRIMITIVE Lanes<T> maximum(Lanes<T> a, Lanes<T> b) { EACH(p, Lanes<T>::PARTS) { auto x = a.part[p], y = b.part[p]; a.part[p] = x > y ? x : y; } return a; }
PRIMITIVE Lanes<T> absolute(Lanes<T> a) { EACH(p, Lanes<T>::PARTS) { auto x = a.part[p]; a.part[p] = x < 0 ? -x : x; } return a; }
template <class To, class T> LANES_INLINE To convert(Lanes<T> a) {
#ifdef LANES_VECTOR
    RETURN_PARTS(To, __builtin_convertvector(a.part[p], typename To::Part));
#else
    RETURN_PARTS(To, a.part[p]);
#endif
}
LANES_INLINE F32 square_root(F32 a) {
#ifdef X86
    RETURN_PARTS(F32, X86(sqrt_ps)(a.part[p]));
#elif defined(NEON)
    RETURN_PARTS(F32, vsqrtq_f32(a.part[p]));
#else
    RETURN_LANES(float, std::sqrt(lane(a, i)));
#endif
}
// a * b + c, rounded once or twice as the CPU likes: for training only.
LANES_INLINE F32 multiply_add(F32 a, F32 b, F32 c) {
#if PART_BYTES >= 32
    RETURN_PARTS(F32, X86(fmadd_ps)(a.part[p], b.part[p], c.part[p]));
#elif defined(NEON)
    RETURN_PARTS(F32, vfmaq_f32(c.part[p], a.part[p], b.part[p]));
#else
    return a * b + c;
#endif
}
#define X86_PARTS(L, name) RETURN_PARTS(L, X86(name)((X86_INT)a.part[p], (X86_INT)b.part[p]))
#define NEON_PRODUCTS(t, p) vmull_##t(vget_low_##t(a.part[p]), vget_low_##t(b.part[p])), vmull_high_##t(a.part[p], b.part[p])
LANES_INLINE U16 multiply_high(U16 a, U16 b) {
#ifdef X86
    X86_PARTS(U16, mulhi_epu16);
#elif defined(NEON)
    auto highs = [](uint32x4_t x, uint32x4_t y) { return vuzp2q_u16((uint16x8_t)x, (uint16x8_t)y); };
    RETURN_PARTS(U16, highs(NEON_PRODUCTS(u16, p)));
#else
    RETURN_LANES(uint16_t, uint32_t(lane(a, i)) * lane(b, i) >> 16);
#endif
}
LANES_INLINE I16 multiply_high(I16 a, I16 b) {
#ifdef X86
    X86_PARTS(I16, mulhi_epi16);
#elif defined(NEON)
    auto highs = [](int32x4_t x, int32x4_t y) { return vuzp2q_s16((int16x8_t)x, (int16x8_t)y); };
    RETURN_PARTS(I16, highs(NEON_PRODUCTS(s16, p)));
#else
    RETURN_LANES(int16_t, lane(a, i) * lane(b, i) >> 16);
#endif
}
LANES_INLINE I32 dot_pairs(I16 a, I16 b) {
#ifdef X86
    X86_PARTS(I32, madd_epi16);
#elif defined(NEON)
    RETURN_PARTS(I32, (vpaddq_s32)(NEON_PRODUCTS(s16, p)));
#else
    RETURN_LANES(int32_t, int64_t(lane(a, 2 * i) * lane(b, 2 * i)) + lane(a, 2 * i + 1) * lane(b, 2 * i + 1));
#endif
}

// Lanes to bits

PRIMITIVE uint32_t less_bits(Lanes<T> a, Lanes<T> b) {
    uint32_t bits = 0;
#if PART_BYTES == 64
    const __m512i x = (__m512i)a.part[0], y = (__m512i)b.part[0];
    if constexpr (T(0.5) > 0) bits = _mm512_cmp_ps_mask((__m512)x, (__m512)y, _CMP_LT_OQ);
    else if constexpr (sizeof(T) == 4) bits = T(-1) < 0 ? _mm512_cmplt_epi32_mask(x, y) : _mm512_cmplt_epu32_mask(x, y);
    else bits = T(-1) < 0 ? _mm512_cmplt_epi16_mask(x, y) : _mm512_cmplt_epu16_mask(x, y);
#elif defined(X86)
    auto less = [&](int p) { return (X86_INT)(a.part[p] < b.part[p]); };
    if constexpr (sizeof(T) == 4) {
        EACH(p, Lanes<T>::PARTS) bits |= uint32_t(X86(movemask_ps)((F32::Part)less(p))) << p * Lanes<T>::PER_PART;
    } else {
#if PART_BYTES == 32
        bits = _mm256_movemask_epi8(_mm256_permute4x64_epi64(_mm256_packs_epi16(less(0), less(1)), 0xd8));
#else
        EACH(p, 2) bits |= uint32_t(_mm_movemask_epi8(_mm_packs_epi16(less(2 * p), less(2 * p + 1)))) << 16 * p;
#endif
    }
#elif defined(NEON)
    EACH(p, 4) {
        auto less = a.part[p] < b.part[p];
        if constexpr (sizeof(T) == 4) bits |= vaddvq_u32((uint32x4_t)less & uint32x4_t{1, 2, 4, 8}) << 4 * p;
        else bits |= uint32_t(vaddvq_u16((uint16x8_t)less & uint16x8_t{1, 2, 4, 8, 16, 32, 64, 128})) << 8 * p;
    }
#else
    EACH(i, Lanes<T>::COUNT) bits |= uint32_t(lane(a, i) < lane(b, i)) << i;
#endif
    return bits;
}
LANES_INLINE int count_bits(uint32_t bits) {
#ifdef __GNUC__
    return __builtin_popcount(bits);
#else
    int count = 0;
    for (; bits; bits &= bits - 1) ++count;
    return count;
#endif
}
#ifdef NEON
LANES_INLINE uint8x16_t bytes_of_lanes(uint32x4_t lanes) { return (uint8x16_t)(lanes * 0x04040404 + 0x03020100); }
#endif
// Writes the 32-bit lanes whose bit is set, in order, and may scribble on the rest of 16 places.
PRIMITIVE void store_chosen(T* to, Lanes<T> a, uint32_t bits) {
#if PART_BYTES == 64
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32((__m512i)a.part[0], bits, (__m512i)a.part[0]));
#elif defined(NEON)
    // For each choice among four lanes: which they are, at two bits each, and how many, in a nibble.
    static const uint8_t chosen[16] = {0, 0, 1, 4, 2, 8, 9, 0x24, 3, 0x0c, 0x0d, 0x34, 0x0e, 0x38, 0x39, 0xe4};
    EACH(p, 4) {
        const int four = bits >> 4 * p & 15;
        const uint32x4_t from = vshlq_u32(vdupq_n_u32(chosen[four]), int32x4_t{0, -2, -4, -6}) & 3;
        vst1q_u8((uint8_t*)to, vqtbl1q_u8((uint8x16_t)a.part[p], bytes_of_lanes(from)));
        to += 0x4332322132212110 >> 4 * four & 15;
    }
#else
    EACH(i, 16) { *to = lane(a, i); to += bits >> i & 1; }
#endif
}

// Which lanes of a comparison held, in the form that the CPU keeps it.
#if PART_BYTES == 64
template <class T> struct Mask { std::conditional_t<sizeof(T) == 4, __mmask16, __mmask32> bits; };
PRIMITIVE Mask<T> less(Lanes<T> a, Lanes<T> b) { return {decltype(Mask<T>::bits)(less_bits(a, b))}; }
LANES_INLINE Mask<int32_t> operator&(Mask<int32_t> a, Mask<int32_t> b) { return {_kand_mask16(a.bits, b.bits)}; }
LANES_INLINE I32 add_where(Mask<int32_t> m, I32 a, I32 b) { RETURN_PARTS(I32, _mm512_mask_add_epi32((__m512i)a.part[0], m.bits, (__m512i)a.part[0], (__m512i)b.part[0])); }
LANES_INLINE I16 add_where(Mask<int16_t> m, I16 a, I16 b) { RETURN_PARTS(I16, _mm512_mask_add_epi16((__m512i)a.part[0], m.bits, (__m512i)a.part[0], (__m512i)b.part[0])); }
LANES_INLINE Mask<int32_t> less(F32 a, F32 b) { return {__mmask16(less_bits(a, b))}; }
#else
template <class T> using Mask = Lanes<T>;
PRIMITIVE Mask<T> less(Lanes<T> a, Lanes<T> b) { return where_less(a, b, splat(T(-1)), splat(T(0))); }
PRIMITIVE Lanes<T> add_where(Mask<T> m, Lanes<T> a, Lanes<T> b) { return a + (m & b); }
LANES_INLINE I32 less(F32 a, F32 b) { RETURN_PARTS(I32, a.part[p] < b.part[p] ? I32::Part{} - 1 : I32::Part{}); }
#endif

// Moving lanes about

#ifdef LANES_VECTOR
// Lane i of the result is lane STRIDE * (i / GROUP) + JUMP * (i % GROUP) + FIRST of a followed by b.
template <int FIRST, int STRIDE, int GROUP, int JUMP, class Part, size_t... I>
LANES_INLINE Part shuffled(Part a, Part b, std::index_sequence<I...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (STRIDE * (I / GROUP) + JUMP * (I % GROUP) + FIRST)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){(STRIDE * (I / GROUP) + JUMP * (I % GROUP) + FIRST)...});
#endif
}
#endif
template <int FIRST, class T> LANES_INLINE Lanes<T> alternate(Lanes<T> a, Lanes<T> b) {
    constexpr int PARTS = Lanes<T>::PARTS;
    auto both = [&](int p) { return p < PARTS ? a.part[p] : b.part[p - PARTS]; };
#ifdef LANES_VECTOR
    RETURN_PARTS(Lanes<T>, (shuffled<FIRST, 2, 1, 0>(both(2 * p), both(2 * p + 1), std::make_index_sequence<Lanes<T>::PER_PART>())));
#else
    RETURN_PARTS(Lanes<T>, both(2 * p + FIRST));
#endif
}
template <int HALF, class T> LANES_INLINE Lanes<T> interleave(Lanes<T> a, Lanes<T> b) {
    Lanes<T> r;
    EACH(p, Lanes<T>::PARTS) {
        const int at = HALF * Lanes<T>::PARTS + p;
#ifdef LANES_VECTOR
        constexpr int N = Lanes<T>::PER_PART;
        r.part[p] = at % 2 ? shuffled<N / 2, 1, 2, N>(a.part[at / 2], b.part[at / 2], std::make_index_sequence<N>())
                           : shuffled<0, 1, 2, N>(a.part[at / 2], b.part[at / 2], std::make_index_sequence<N>());
#else
        r.part[p] = (at % 2 ? b : a).part[at / 2];
#endif
    }
    return r;
}
PRIMITIVE Lanes<T> evens(Lanes<T> a, Lanes<T> b) { return alternate<0>(a, b); }
PRIMITIVE Lanes<T> odds(Lanes<T> a, Lanes<T> b) { return alternate<1>(a, b); }
PRIMITIVE Lanes<T> zip_low(Lanes<T> a, Lanes<T> b) { return interleave<0>(a, b); }
PRIMITIVE Lanes<T> zip_high(Lanes<T> a, Lanes<T> b) { return interleave<1>(a, b); }
PRIMITIVE Lanes<T> add_neighbours(Lanes<T> a, Lanes<T> b) { return evens(a, b) + odds(a, b); }
// The sums of each half of eight vectors.
PRIMITIVE Lanes<T> sum_eights(const Lanes<T>* v) {
    return add_neighbours(add_neighbours(add_neighbours(v[0], v[1]), add_neighbours(v[2], v[3])),
                          add_neighbours(add_neighbours(v[4], v[5]), add_neighbours(v[6], v[7])));
}
// table[index], for a table of 32 entries of 32 bits.
PRIMITIVE Lanes<T> lookup32(const T* table, I32 index) {
#if PART_BYTES == 64
    RETURN_PARTS(Lanes<T>, _mm512_permutex2var_epi32(_mm512_loadu_si512(table), (__m512i)index.part[0], _mm512_loadu_si512(table + 16)));
#elif PART_BYTES == 32
    Lanes<T> r;
    EACH(p, 2) {
        const __m256i at = (__m256i)index.part[p];
        auto eight = [&](int k) { return _mm256_permutevar8x32_ps(_mm256_loadu_ps((const float*)table + 8 * k), at); };
        const __m256 bit3 = (__m256)_mm256_slli_epi32(at, 28), bit4 = (__m256)_mm256_slli_epi32(at, 27);
        r.part[p] = (typename Lanes<T>::Part)_mm256_blendv_ps(_mm256_blendv_ps(eight(0), eight(1), bit3), _mm256_blendv_ps(eight(2), eight(3), bit3), bit4);
    }
    return r;
#elif defined(NEON)
    const uint8x16x4_t low = vld1q_u8_x4((const uint8_t*)table), high = vld1q_u8_x4((const uint8_t*)(table + 16));
    auto at = [&](int p) { return bytes_of_lanes((uint32x4_t)index.part[p]); };
    RETURN_PARTS(Lanes<T>, vqtbx4q_u8(vqtbl4q_u8(low, at(p)), high, at(p) - 64));
#else
    RETURN_LANES(T, table[lane(index, i)]);
#endif
}
// Lanes go in groups of LOOKUP_WORDS. Group g picks among as many words, from words + starts[g] on.
// `codes` holds lookup_code(place) for each lane.
enum { LOOKUP_WORDS = PART_BYTES == 64 ? 32 : 8 };
LANES_INLINE uint16_t lookup_code(int place) { return uint16_t(PART_BYTES == 64 ? place : place * 0x202 + 0x100); }
LANES_INLINE U16 lookup_words(const uint16_t* words, const int32_t* starts, U16 codes) {
#if PART_BYTES == 64
    RETURN_PARTS(U16, _mm512_permutexvar_epi16((__m512i)codes.part[0], _mm512_loadu_si512(words + starts[0])));
#elif PART_BYTES == 32
    RETURN_PARTS(U16, _mm256_shuffle_epi8(_mm256_loadu2_m128i((const __m128i*)(words + starts[2 * p + 1]), (const __m128i*)(words + starts[2 * p])), (__m256i)codes.part[p]));
#elif defined(NEON)
    RETURN_PARTS(U16, vqtbl1q_u8(vld1q_u8((const uint8_t*)(words + starts[p])), (uint8x16_t)codes.part[p]));
#else
    RETURN_LANES(uint16_t, words[starts[i / 8] + (lane(codes, i) & 255) / 2]);
#endif
}

// Bit `code` of a table of 256 bits, in the sign bit. The other bits mean nothing.
LANES_INLINE U16 table_bit(const uint8_t* table, U16 code) {
#if PART_BYTES == 64
    const __m512i words = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i*)table));
    RETURN_PARTS(U16, (U16::Part)_mm512_permutexvar_epi16((__m512i)(code.part[0] >> 4), words) << (~code.part[0] & 15));
#elif PART_BYTES == 32
    const __m256i factors = _mm256_set1_epi64x(0x0102040810204080);
    auto half = [&](int h, int p) { return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)table + h)), (__m256i)(code.part[p] >> 3)); };
    RETURN_PARTS(U16, (U16::Part)_mm256_blendv_epi8(half(0, p), half(1, p), (__m256i)code.part[p]) * (U16::Part)_mm256_shuffle_epi8(factors, (__m256i)(code.part[p] & 7)) << 8);
#elif defined(NEON)
    RETURN_PARTS(U16, (U16::Part)vqtbl2q_u8(uint8x16x2_t{vld1q_u8(table), vld1q_u8(table + 16)}, (uint8x16_t)(code.part[p] >> 3)) << (15 - (code.part[p] & 7)));
#else
    RETURN_LANES(uint16_t, table[lane(code, i) >> 3] << (15 - (lane(code, i) & 7)));
#endif
}
// Lane i of columns[k] becomes words[starts[i] + k], for k below 8 and i below PART_WORDS. Other lanes are 0.
LANES_INLINE void gather_words(const uint16_t* words, const int32_t* starts, U16* columns) {
#if defined(X86) || defined(NEON)
    EACH(k, 8) columns[k] = splat(uint16_t(0));
    U16::Part rows[8], zipped[8];
    EACH(r, 8) {
        auto run = [&](int g) {
            uint64_t two;  // loads limit the speed, so two starts share one
            std::memcpy(&two, starts + 8 * g + (r & ~1), 8);
            return words + uint32_t(two >> 32 * (r & 1));
        };
#if PART_BYTES == 64
        __m512i all = _mm512_castsi128_si512(_mm_loadu_si128((const __m128i*)run(0)));
        EACH(g, 3) all = _mm512_mask_broadcast_i32x4(all, 0xf0 << 4 * g, _mm_loadu_si128((const __m128i*)run(g + 1)));
        rows[r] = (U16::Part)all;
#elif PART_BYTES == 32
        rows[r] = (U16::Part)_mm256_loadu2_m128i((const __m128i*)run(1), (const __m128i*)run(0));
#else
        rows[r] = ((const U16*)run(0))->part[0];
#endif
    }
#ifdef X86
#define ZIP(half, bits, a, b) (U16::Part)X86(unpack##half##_epi##bits)((X86_INT)a, (X86_INT)b)
    EACH(r, 4) { zipped[r] = ZIP(lo, 16, rows[2 * r], rows[2 * r + 1]); zipped[r + 4] = ZIP(hi, 16, rows[2 * r], rows[2 * r + 1]); }
    EACH(r, 4) { rows[r + (r & 2)] = ZIP(lo, 32, zipped[2 * r], zipped[2 * r + 1]); rows[r + (r & 2) + 2] = ZIP(hi, 32, zipped[2 * r], zipped[2 * r + 1]); }
    EACH(r, 4) { columns[2 * r].part[0] = ZIP(lo, 64, rows[2 * r], rows[2 * r + 1]); columns[2 * r + 1].part[0] = ZIP(hi, 64, rows[2 * r], rows[2 * r + 1]); }
#else
    EACH(round, 3) {
        EACH(r, 4) { zipped[2 * r] = vzip1q_u16(rows[r], rows[r + 4]); zipped[2 * r + 1] = vzip2q_u16(rows[r], rows[r + 4]); }
        EACH(r, 8) columns[r].part[0] = rows[r] = zipped[r];
    }
#endif
#else
    for (int k = 0; k < 8; ++k) for (int i = 0; i < 32; ++i) std::memcpy((char*)(columns + k) + 2 * i, words + starts[i] + k, 2);
#endif
}
// The last lane, in every lane.
PRIMITIVE Lanes<T> last_lane(Lanes<T> a) {
#ifdef LANES_VECTOR
    constexpr int N = Lanes<T>::PER_PART, LAST = Lanes<T>::PARTS - 1;
    RETURN_PARTS(Lanes<T>, (shuffled<N - 1, 0, 1, 0>(a.part[LAST], a.part[LAST], std::make_index_sequence<N>())));
#else
    return splat(lane(a, Lanes<T>::COUNT - 1));
#endif
}
// Each lane plus all before it.
template <class T, int SHIFT = 1> LANES_INLINE Lanes<T> running_sum(Lanes<T> a) {
    constexpr int N = Lanes<T>::PER_PART;
#ifdef LANES_VECTOR
    if constexpr (SHIFT < N) {
        EACH(p, Lanes<T>::PARTS) a.part[p] += shuffled<N - SHIFT, 1, 1, 0>(typename Lanes<T>::Part{}, a.part[p], std::make_index_sequence<N>());
        return running_sum<T, 2 * SHIFT>(a);
    }
    EACH(p, Lanes<T>::PARTS - 1) a.part[p + 1] += shuffled<N - 1, 0, 1, 0>(a.part[p], a.part[p], std::make_index_sequence<N>());
#else
    EACH(p, Lanes<T>::PARTS - 1) a.part[p + 1] += a.part[p];
#endif
    return a;
}

// Which instruction sets the CPU and the operating system support: 0 baseline, 1 AVX2, 2 AVX-512.
inline int cpu_level() {
#if defined(__GNUC__) && defined(__x86_64__)
    if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2"))) return 0;
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") ? 2 : 1;
#else
    return 0;
#endif
}
