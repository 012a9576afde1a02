/* The interface between the launcher and something that runs kernels: the CUDA driver, or the simulator.
 * The launcher has evaluated and checked everything that it passes. Failures are reported as in runtime/error.h. */
#pragma once

#include "runtime/include/tilus_rt.h"

#include <stdbool.h>

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_MAX_RANK = 5, TENSOR_MAP_MAX_SPATIAL = TENSOR_MAP_MAX_RANK - 2 };

typedef struct EncodedTensorMap {
    _Alignas(TENSOR_MAP_BYTES) unsigned char bytes[TENSOR_MAP_BYTES];
} EncodedTensorMap;

/* The values of CUtensorMapDataType. Other dtypes move as the unsigned integer of their size. */
typedef enum MapElement {
    MAP_U8,
    MAP_U16,
    MAP_U32,
    MAP_I32,
    MAP_U64,
    MAP_I64,
    MAP_F16,
    MAP_F32,
    MAP_F64,
    MAP_BF16,
    MAP_F32_FLUSHED,
    MAP_F32_ROUNDED_TO_TF32,
    NUM_MAP_ELEMENTS
} MapElement;

/* A tensor map that keeps TMA's rules. Dimension 0 is the contiguous one. */
typedef struct TensorMapSpec {
    MapElement element;
    int element_bytes;
    int rank;
    bool is_empty;   /* nothing is in bounds: loads give zeros. The address is then 0, and every extent 1. */
    bool is_written; /* the kernel may store through it */
    uint64_t address;
    uint64_t extent[TENSOR_MAP_MAX_RANK];
    uint64_t stride_bytes[TENSOR_MAP_MAX_RANK]; /* [0] is element_bytes */
    uint32_t box[TENSOR_MAP_MAX_RANK];
    int swizzle_bytes; /* 0, 32, 64 or 128 */
    /* An im2col map has a box of channels, pixels and ones, and these for the dimensions 1 to rank - 2. */
    bool is_im2col;
    int lower[TENSOR_MAP_MAX_SPATIAL], upper[TENSOR_MAP_MAX_SPATIAL], pixel_stride[TENSOR_MAP_MAX_SPATIAL];
} TensorMapSpec;

/* How many dimensions have corners. */
static inline int tensor_map_spatial_rank(const TensorMapSpec *spec) {
    return spec->is_im2col ? spec->rank - 2 : 0;
}

/* What is fixed about an entry point. */
typedef struct EntryShape {
    const char *name;
    uint32_t num_threads;
    uint32_t cluster[3];
    uint32_t shared_bytes;
} EntryShape;

/* Code for a device. Entries are numbered through the launches of each variant in turn. */
typedef struct DeviceImage {
    const void *code; /* a cubin for CUDA; for the simulator a Program, which outlives the loaded image */
    size_t code_size; /* of a cubin, or of PTX with its NUL */
    bool is_ptx;      /* in place of the cubin, for the driver to assemble */
    const char *target;
    const EntryShape *entries;
    int num_entries;
} DeviceImage;

typedef struct EntryLaunch {
    int entry;
    const EntryShape *shape;
    uint32_t grid[3]; /* none is 0, and the cluster divides it */
    bool overlaps_previous;
    bool is_followed; /* by another launch of the same call */
    void **arguments; /* for each of the entry's parameters, its 4 or 8 bytes, or its EncodedTensorMap */
    void *stream;
} EntryLaunch;

typedef enum BufferUse { BUFFER_ARGUMENT, BUFFER_CLEAN_WORKSPACE, BUFFER_SCRATCH_WORKSPACE } BufferUse;

/* Work with equal numbers runs in order. A stream's handle does not tell that: it may mean another stream on each
 * thread, be reused, or lead into a graph. */
typedef struct StreamIdentity {
    uint64_t stream, capture;
    void *graph; /* NULL unless the stream is being captured */
} StreamIdentity;

typedef tilus_status DeviceWork(void *data, tilus_error **error);

typedef struct DeviceOps {
    void (*close)(tilus_device *device);

    /* `bytes` is never 0. An allocation is aligned to 256 bytes. */
    tilus_status (*allocate)(tilus_device *device, uint64_t *address, size_t bytes, tilus_error **error);
    void (*free)(tilus_device *device, uint64_t address);
    tilus_status (*upload)(tilus_device *device, uint64_t to, const void *from, size_t bytes, tilus_error **error);
    tilus_status (*download)(tilus_device *device, void *to, uint64_t from, size_t bytes, tilus_error **error);
    /* Queued on the stream. */
    tilus_status (*zero)(tilus_device *device, uint64_t address, size_t bytes, void *stream, tilus_error **error);
    tilus_status (*synchronize)(tilus_device *device, void *stream, tilus_error **error);

    tilus_status (*load)(tilus_device *device, void **loaded, const DeviceImage *image, tilus_error **error);
    void (*unload)(tilus_device *device, void *loaded);
    tilus_status (*encode_tensor_map)(tilus_device *device, EncodedTensorMap *out, const TensorMapSpec *spec,
                                      tilus_error **error);
    tilus_status (*launch)(tilus_device *device, void *loaded, const EntryLaunch *launch, tilus_error **error);

    /* The rest may be NULL. Before each launch, `describe` hears what each pointer that is not NULL is to the kernel.
     */
    void (*describe)(tilus_device *device, uint64_t address, const char *name, BufferUse use);
    /* The code then outlasts `unload`, until the device closes, and serves later loads of the same bytes. */
    void (*keep)(void *loaded);
    bool (*can_reach)(tilus_device *device, uint64_t address);
    /* Queued on the stream. The ranges do not overlap. */
    tilus_status (*copy)(tilus_device *device, uint64_t to, uint64_t from, size_t bytes, void *stream,
                         tilus_error **error);
    /* Waits for what `work` queues on the stream, and gives the time that it took there. */
    tilus_status (*time)(tilus_device *device, void *stream, DeviceWork *work, void *data, double *seconds,
                         tilus_error **error);
    /* A device has these two if its work outlasts the calls that queue it. */
    tilus_status (*identify_stream)(tilus_device *device, void *stream, StreamIdentity *identity, tilus_error **error);
    /* Calls `on_end` once, on any thread, when nothing made of the graph can run again. A failure counts as that. */
    tilus_status (*follow_graph)(tilus_device *device, void *graph, void (*on_end)(void *data), void *data,
                                 tilus_error **error);
} DeviceOps;

/* The first member of each kind of device. */
struct tilus_device {
    const DeviceOps *ops;
    tilus_device_info info;
};

static inline bool device_runs_cubins(const tilus_device *device) {
    return device->info.capability != 0;
}

static inline tilus_status device_identify_stream(tilus_device *device, void *stream, StreamIdentity *identity,
                                                  tilus_error **error) {
    *identity = (StreamIdentity){0};
    return device->ops->identify_stream ? device->ops->identify_stream(device, stream, identity, error) : TILUS_OK;
}

/* Whether code for a target such as "sm_90a" runs on a GPU of this compute capability. */
bool target_runs_on(const char *target, int capability);
/* The same for its PTX, which the driver assembles. */
bool ptx_runs_on(const char *target, int capability);
