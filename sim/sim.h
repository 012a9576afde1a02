/* The simulator: a GPU on the CPU that executes thread IR, as strictly as the hardware does.
 * It never unwinds into its caller and never prints. Use one simulator from one thread at a time. */
#pragma once

#include "base/diagnostic.h"
#include "ir/thread.h"
#include "sim/cost/costs.h"

/* When an asynchronous operation takes effect, among the times that the hardware allows. */
typedef enum SimCompletion {
    SIM_COMPLETE_LATE,  /* only when something waits for it, so that a missing wait gives wrong data */
    SIM_COMPLETE_EARLY, /* as it is issued, so that a buffer refilled too soon gives wrong data */
    SIM_COMPLETE_SEEDED,
} SimCompletion;

enum { SIM_DEFAULT_SM_COUNT = 4, SIM_MAX_THREADS = 256 };
#define SIM_DEFAULT_STEP_LIMIT ((uint64_t)400000000)

/* Zero is the default of every field. */
typedef struct SimOptions {
    uint64_t seed; /* 0 runs warps in order; any other value shuffles warps and blocks */
    SimCompletion completion;
    bool check;          /* track happens-before, and report races, uninitialised reads and missing waits or fences */
    bool count_costs;    /* for sim_costs */
    int sm_count;        /* with occupancy, it bounds how many blocks are resident together */
    int threads;         /* of the host, for independent blocks; 0 is one a core. No result or report depends on it. */
    uint64_t step_limit; /* warp instructions with no progress, after which a loop is endless; see progress.c */
    /* Unless `num_blocks` is 0, only that many blocks from `first_block` on are run, with the rest of their clusters.
     * Blocks are numbered with x fastest. */
    uint64_t first_block, num_blocks;
    void (*print)(void *context, const char *text, size_t length); /* the kernel's printf; NULL drops it */
    void *print_context;
} SimOptions;

typedef enum SimStatus {
    SIM_OK,
    SIM_FAULT,     /* the kernel or its launch is wrong, and sim_diagnostics says how */
    SIM_NO_MEMORY, /* the host has no more */
} SimStatus;

typedef struct Simulator Simulator;

/* Returns NULL when the host has no memory. `options` may be NULL, and is copied. */
Simulator *sim_new(const SimOptions *options);
/* Also frees all global memory. NULL is allowed. */
void sim_free(Simulator *sim);
int sim_sm_count(const Simulator *sim);

/* Returns the device address of `bytes` of zeroed global memory, a multiple of 256, or 0 when the host has no memory.
 * Pages cost nothing until they are touched. */
uint64_t sim_allocate(Simulator *sim, size_t bytes);
void sim_release(Simulator *sim, uint64_t address);
/* The host's view of a range of global memory, or NULL unless it lies inside one allocation. */
void *sim_memory(Simulator *sim, uint64_t address, size_t bytes);

/* What a check may expect of an allocation. */
typedef enum SimContents {
    SIM_CONTENTS_DEFINED,   /* the default: the host has filled it */
    SIM_CONTENTS_UNDEFINED, /* a scratch workspace: reading a byte before a kernel writes it is a fault */
    SIM_CONTENTS_CLEAN,     /* a clean workspace: every launch must leave it zero */
} SimContents;

/* Optional. `name`, such as "a_ptr", is copied and appears in reports. */
void sim_describe(Simulator *sim, uint64_t address, const char *name, SimContents contents);

enum { SIM_TENSOR_MAP_BYTES = 128 };

/* The base pixels of an im2col map lie `stride` apart, from `lower` to `extent - 1 + upper`. */
typedef struct SimPixelWalk {
    int lower, upper, stride;
} SimPixelWalk;

/* The arguments of cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col. Dimension 0 is the contiguous one. */
typedef struct SimTensorMap {
    Dtype dtype; /* its width places elements, and its kind matters to reductions */
    int rank;
    uint64_t address; /* 0 for a tensor with no elements, where nothing is in bounds */
    uint64_t extent[MAX_MAP_RANK];
    uint64_t stride_bytes[MAX_MAP_RANK]; /* from [1] on */
    int box[MAX_MAP_RANK];
    int swizzle_bytes;                    /* 0, 32, 64 or 128 */
    bool im2col;                          /* then the box is channels, pixels and ones */
    SimPixelWalk walks[MAX_SPATIAL_RANK]; /* of dimensions 1 to rank - 2 */
} SimTensorMap;

/* Fills SIM_TENSOR_MAP_BYTES at `out`. Returns NULL, or the driver's rule that the map breaks. */
const char *sim_encode_tensor_map(void *out, const SimTensorMap *map);

/* Runs a kernel to its end. As for cuLaunchKernel, `grid` counts blocks and parameters[i] points at the bytes of entry
 * parameter i. After a fault, global memory holds what had been written until then, and the simulator stays usable. */
SimStatus sim_launch(Simulator *sim, const ThreadKernel *kernel, const uint32_t grid[3], void *const *parameters);

/* Says that another launch of the same call follows the next one, which therefore need not leave a workspace clean. */
void sim_continue_call(Simulator *sim);

/* The reports of the last launch: each is an error followed by its notes. They last until the next launch, and their
 * sites point into the kernel's compilation. */
const Diagnostic *sim_diagnostics(const Simulator *sim);
/* What the last launch cost, until the next one. NULL unless costs are counted and that launch succeeded. */
const Costs *sim_costs(const Simulator *sim);
