# Memory that grows on demand and is kept between uses.
from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc


# A buffer owns one allocation, of which `size` bytes can be used once its address is aligned for lanes. It
# starts as zeros, and whoever holds it must call `release`.
cdef struct Buffer:
    void* memory
    size_t size


cdef inline void* reserve(Buffer* buffer, size_t size) noexcept nogil:
    """At least `size` bytes aligned to 64, or NULL. What the buffer held may be lost."""
    if size > buffer.size or buffer.memory == NULL:
        free(buffer.memory)
        buffer.memory = malloc(size + 64)
        buffer.size = size
        if buffer.memory == NULL:
            return NULL
    return <void*>((<uintptr_t>buffer.memory + 63) & ~<uintptr_t>63)


cdef inline void release(Buffer* buffer) noexcept nogil:
    free(buffer.memory)
    buffer.memory = NULL
