# The pre-mappings, on descriptors that are whole numbers from 0 to 32767.
from premapped.records cimport CSM, MIM
from simd.lanes cimport F32, I16, I32, as_i16, as_i32, f32, i32, minimum, to_f32, to_i32


cdef inline F32 even_floats(I16 values) noexcept nogil:
    return to_f32(as_i32(values) & i32(0xFFFF))


cdef inline F32 odd_floats(I16 values) noexcept nogil:
    return to_f32(as_i32(values) >> 16)


cdef inline I32 chi_square(F32 value, F32 reference) noexcept nogil:
    """The 1 in the divisor keeps it from being zero."""
    cdef F32 difference = value - reference
    return to_i32(difference * difference / (value + reference + f32(1)))


cdef inline I16 premap(int mapping, I16 values, I16 reference) noexcept nogil:
    if mapping == MIM:
        return minimum(values, reference)
    if mapping == CSM:
        return as_i16(
            chi_square(even_floats(values), even_floats(reference))
            | (chi_square(odd_floats(values), odd_floats(reference)) << 16)
        )
    return values
