// The lane types, and the primitives that are the same on every CPU. PART_BYTES is a register's width.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#define LANES_INLINE inline __attribute__((always_inline))
#define EACH(i, n) _Pragma("GCC unroll 32") for (int i = 0; i < int(n); ++i)

template <class T> struct Lanes {
    // Any address will do for these, so lanes may live in malloc'd memory.
    typedef T Part __attribute__((vector_size(PART_BYTES), aligned(1)));
    enum { COUNT = 64 / sizeof(T), PARTS = 64 / sizeof(Part), PER_PART = sizeof(Part) / sizeof(T) };
    Part part[PARTS];
};
typedef Lanes<float> F32;
typedef Lanes<int32_t> I32;
typedef Lanes<uint32_t> U32;
typedef Lanes<int16_t> I16;
typedef Lanes<uint16_t> U16;

// Half of a U16, for sums whose loads would be slower at full width. `join` puts two together.
struct Half {
    typedef uint16_t Part __attribute__((vector_size(PART_BYTES < 32 ? PART_BYTES : 32), aligned(1)));
    enum { PARTS = 32 / sizeof(Part) };
    Part part[PARTS];
};

#define RETURN_PARTS(L, value) L r; EACH(p, L::PARTS) r.part[p] = (typename L::Part)(value); return r
#define RETURN_LANES(T, value) T r[64 / sizeof(T)]; for (int i = 0; i < int(64 / sizeof(T)); ++i) r[i] = T(value); return load(r)
#define PRIMITIVE template <class T> LANES_INLINE

// Memory

PRIMITIVE Lanes<T> load(const T* from) { RETURN_PARTS(Lanes<T>, ((const Lanes<T>*)from)->part[p]); }
PRIMITIVE void store(T* to, Lanes<T> a) { EACH(p, Lanes<T>::PARTS) ((Lanes<T>*)to)->part[p] = a.part[p]; }
LANES_INLINE Half load_half(const uint16_t* from) { RETURN_PARTS(Half, ((const Half*)from)->part[p]); }
// The same value, which the compiler must now work out as written. Its own regrouping of sums can take more steps.
PRIMITIVE const T* pinned(const T* address) { asm("" : "+r"(address)); return address; }
template <class L, class = typename L::Part> LANES_INLINE L pinned(L a) {
#if defined(__SSE2__) && !defined(LANES_GENERIC)
    EACH(p, L::PARTS) asm("" : "+v"(a.part[p]));
#endif
    return a;
}
// Work that needs many registers can go a part at a time: what feeds only the other parts is compiled away.
enum { PART_WORDS = PART_BYTES / 2 };
LANES_INLINE void store_part(uint16_t* to, U16 a) { ((U16*)to)->part[0] = a.part[0]; }
PRIMITIVE T lane(const Lanes<T>& a, int i) { T value; std::memcpy(&value, (const char*)&a + i * sizeof(T), sizeof(T)); return value; }
PRIMITIVE Lanes<T> splat(T value) { RETURN_PARTS(Lanes<T>, value - typename Lanes<T>::Part{}); }
template <class To, class T> LANES_INLINE To bits_as(Lanes<T> a) { RETURN_PARTS(To, a.part[p]); }
// starts[i], for `gather_words`. Loads limit its speed, so two neighbouring starts share one.
LANES_INLINE uint32_t paired_start(const int32_t* starts, int i) {
    uint64_t two;
    std::memcpy(&two, starts + (i & ~1), 8);
    return uint32_t(two >> 32 * (i & 1));
}

// Arithmetic

#define OPERATOR(op) PRIMITIVE Lanes<T> operator op(Lanes<T> a, Lanes<T> b) { RETURN_PARTS(Lanes<T>, a.part[p] op b.part[p]); }
OPERATOR(+) OPERATOR(-) OPERATOR(*) OPERATOR(/) OPERATOR(&) OPERATOR(|) OPERATOR(^)
#define HALF_OPERATOR(op) LANES_INLINE Half operator op(Half a, Half b) { RETURN_PARTS(Half, a.part[p] op b.part[p]); }
HALF_OPERATOR(+) HALF_OPERATOR(-) HALF_OPERATOR(*)
PRIMITIVE Lanes<T> operator<<(Lanes<T> a, int n) { RETURN_PARTS(Lanes<T>, a.part[p] << n); }
PRIMITIVE Lanes<T> operator>>(Lanes<T> a, int n) { RETURN_PARTS(Lanes<T>, a.part[p] >> n); }
PRIMITIVE Lanes<T> where_less(Lanes<T> a, Lanes<T> b, Lanes<T> yes, Lanes<T> no) {
    RETURN_PARTS(Lanes<T>, a.part[p] < b.part[p] ? yes.part[p] : no.part[p]);
}
PRIMITIVE Lanes<T> minimum(Lanes<T> a, Lanes<T> b) { EACH(p, Lanes<T>::PARTS) { auto x = a.part[p], y = b.part[p]; a.part[p] = x < y ? x : y; } return a; }
PRIMITIVE Lanes<T> maximum(Lanes<T> a, Lanes<T> b) { EACH(p, Lanes<T>::PARTS) { auto x = a.part[p], y = b.part[p]; a.part[p] = x > y ? x : y; } return a; }
PRIMITIVE Lanes<T> absolute(Lanes<T> a) { EACH(p, Lanes<T>::PARTS) { auto x = a.part[p]; a.part[p] = x < 0 ? -x : x; } return a; }
template <class To, class T> LANES_INLINE To convert(Lanes<T> a) {
    RETURN_PARTS(To, __builtin_convertvector(a.part[p], typename To::Part));
}
LANES_INLINE int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
LANES_INLINE int count_bits(uint32_t bits) { return __builtin_popcount(bits); }

// Moving lanes about

// Lane i of the result is lane STRIDE * (i / GROUP) + JUMP * (i % GROUP) + FIRST of a followed by b.
template <int FIRST, int STRIDE, int GROUP, int JUMP, class Part, size_t... I>
LANES_INLINE Part shuffled(Part a, Part b, std::index_sequence<I...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (STRIDE * (I / GROUP) + JUMP * (I % GROUP) + FIRST)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){(STRIDE * (I / GROUP) + JUMP * (I % GROUP) + FIRST)...});
#endif
}
template <int FIRST, class T> LANES_INLINE Lanes<T> alternate(Lanes<T> a, Lanes<T> b) {
    constexpr int PARTS = Lanes<T>::PARTS;
    auto both = [&](int p) { return p < PARTS ? a.part[p] : b.part[p - PARTS]; };
    RETURN_PARTS(Lanes<T>, (shuffled<FIRST, 2, 1, 0>(both(2 * p), both(2 * p + 1), std::make_index_sequence<Lanes<T>::PER_PART>())));
}
template <int HALF, class T> LANES_INLINE Lanes<T> interleave(Lanes<T> a, Lanes<T> b) {
    Lanes<T> r;
    EACH(p, Lanes<T>::PARTS) {
        const int at = HALF * Lanes<T>::PARTS + p;
        constexpr int N = Lanes<T>::PER_PART;
        r.part[p] = at % 2 ? shuffled<N / 2, 1, 2, N>(a.part[at / 2], b.part[at / 2], std::make_index_sequence<N>())
                           : shuffled<0, 1, 2, N>(a.part[at / 2], b.part[at / 2], std::make_index_sequence<N>());
    }
    return r;
}
PRIMITIVE Lanes<T> evens(Lanes<T> a, Lanes<T> b) { return alternate<0>(a, b); }
PRIMITIVE Lanes<T> odds(Lanes<T> a, Lanes<T> b) { return alternate<1>(a, b); }
PRIMITIVE Lanes<T> zip_low(Lanes<T> a, Lanes<T> b) { return interleave<0>(a, b); }
PRIMITIVE Lanes<T> zip_high(Lanes<T> a, Lanes<T> b) { return interleave<1>(a, b); }
PRIMITIVE Lanes<T> add_neighbours(Lanes<T> a, Lanes<T> b) { return evens(a, b) + odds(a, b); }
// The last lane, in every lane.
PRIMITIVE Lanes<T> last_lane(Lanes<T> a) {
    constexpr int N = Lanes<T>::PER_PART, LAST = Lanes<T>::PARTS - 1;
    RETURN_PARTS(Lanes<T>, (shuffled<N - 1, 0, 1, 0>(a.part[LAST], a.part[LAST], std::make_index_sequence<N>())));
}
