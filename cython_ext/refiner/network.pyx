"""The refiner's network in whole numbers, from frames on a pyramid to its outputs."""
from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

from engine.buffer cimport Buffer, release, reserve
from refiner.crops cimport Crop, sample_crop, write_input
from refiner.records cimport GROUP, INPUT_CHANNELS, LARGEST_ACTIVATION, Frame
from refiner.tiles cimport MOST_TILE_ROWS, Operands, has_wide_tiles, store_narrowed, sum_tile, tile_rows
from simd.lanes cimport F32, I32, f32, load, maximum, minimum, store, to_f32, to_i32


# A layer is a product with one row for each output pixel of GROUP crops. Each column's sums are then scaled
# and shifted. Places count activations from the start of the working memory.
cdef struct Product:
    Operands operands
    const int32_t* targets
    const float* gains
    const float* biases


cdef inline void run_columns(
    const Product* layer, Py_ssize_t column, int wide, int16_t* memory, float* outputs
) noexcept nogil:
    """Writes rectified activations to `memory`, or plain values to `outputs` if there are any."""
    cdef I32 sums[2 * MOST_TILE_ROWS]
    cdef const float* gains = layer.gains + column
    cdef const float* biases = layer.biases + column
    cdef Py_ssize_t first = 0
    cdef F32 values
    cdef int i, j
    while first < layer.operands.row_count:
        sum_tile(&layer.operands, first, column, wide, sums)
        for i in range(tile_rows()):
            for j in range(wide):
                values = to_f32(sums[wide * i + j]) * load(gains + 16 * j) + load(biases + 16 * j)
                if outputs != NULL:
                    store(outputs + (first + i) * layer.operands.columns + column + 16 * j, values)
                else:
                    values = minimum(maximum(values, f32(0)), f32(LARGEST_ACTIVATION))
                    store_narrowed(memory + layer.targets[first + i] + column + 16 * j, to_i32(values))
        first += tile_rows()


cdef inline void run_layer(Product layer, int crops, int16_t* memory, float* outputs) noexcept nogil:
    cdef Py_ssize_t column = 0
    layer.operands.left = memory
    layer.operands.row_count = layer.operands.row_count // <int>GROUP * crops
    while has_wide_tiles() and column + 32 <= layer.operands.columns:
        run_columns(&layer, column, 2, memory, outputs)
        column += 32
    while column < layer.operands.columns:
        run_columns(&layer, column, 1, memory, outputs)
        column += 16


cdef class Workspace:
    """One thread's memory, kept from call to call."""

    cdef Buffer buffer
    cdef object owner  # the network whose borders of zeros the memory holds

    def __dealloc__(self):
        release(&self.buffer)


cdef class Network:
    """A checked network, wired for GROUP crops at a time."""

    cdef vector[Product] layers
    cdef const float[:, ::1] pixel_places
    cdef Py_ssize_t activations
    cdef object arrays, token

    def __cinit__(self, const float[:, ::1] pixel_places, Py_ssize_t activations, layers):
        """`layers` holds each layer's rows, steps, targets, weights, gains and biases."""
        cdef Operands operands
        cdef const int32_t[::1] rows, steps, targets
        cdef const int16_t[::1] weights
        cdef const float[::1] gains, biases
        self.pixel_places, self.activations = pixel_places, activations
        self.arrays, self.token = layers, object()
        for rows, steps, targets, weights, gains, biases in layers:
            operands = Operands(
                NULL, &rows[0], &steps[0], &weights[0], rows.shape[0], steps.shape[0], gains.shape[0]
            )
            self.layers.push_back(Product(operands, &targets[0], &gains[0], &biases[0]))

    def run(
        self, const uint8_t[::1] pixels, const Frame[::1] frames, float[:, ::1] outputs,
        Workspace workspace not None,
    ):
        """Fills a row of `outputs` for each frame."""
        cdef Py_ssize_t columns = outputs.shape[1], first = 0, i, count
        cdef size_t index, last = self.layers.size() - 1
        cdef size_t fixed = sizeof(Crop) + GROUP * columns * sizeof(float)
        cdef char* memory = <char*>reserve(&workspace.buffer, fixed + 64 + 2 * self.activations)
        if memory == NULL:
            workspace.owner = None
            raise MemoryError
        cdef Crop* crop = <Crop*>memory
        cdef float* results = <float*>(crop + 1)
        cdef int16_t* activations = <int16_t*>(memory + (fixed + 63) // 64 * 64)
        if workspace.owner is not self.token:
            memset(activations, 0, 2 * self.activations)
            workspace.owner = self.token
        crop.count = self.pixel_places.shape[1]
        crop.columns, crop.rows = &self.pixel_places[0, 0], &self.pixel_places[1, 0]
        cdef Py_ssize_t input_size = crop.count * <int>INPUT_CHANNELS
        with nogil:
            while first < frames.shape[0]:
                count = min(<Py_ssize_t>GROUP, frames.shape[0] - first)
                for i in range(count):
                    sample_crop(&pixels[0], &frames[first + i], crop)
                    write_input(crop, frames[first + i].stretch, activations + i * input_size)
                for index in range(last):
                    run_layer(self.layers[index], count, activations, NULL)
                run_layer(self.layers[last], count, activations, results)
                memcpy(&outputs[first, 0], results, count * columns * sizeof(float))
                first += count
