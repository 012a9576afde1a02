/* The simulated machine during one launch.
 * A launch has a Compiler of its own, so that a fault unwinds from any depth and leaks nothing. */
#pragma once

#include "base/integer.h"
#include "sim/global.h"
#include "sim/sim.h"

enum { WARPS_PER_GROUP = WARP_GROUP_SIZE / WARP_SIZE, NUM_QUEUES = QUEUE_TMEM_STORE + 1 };

/* A shared address is SHARED_START + (cluster rank << RANK_SHIFT) + offset, as on sm_90. */
enum { SHARED_START = 0x400, RANK_SHIFT = 24, SHARED_WINDOW_MASK = (1 << RANK_SHIFT) - 1 };

/* What unwritten registers and shared memory hold: a NaN in every float type of 8 to 32 bits. */
enum { POISON = 0x7FFF7FFF };

/* A set of a warp's lanes. */
typedef uint32_t Lanes;
#define ALL_LANES UINT32_MAX
#define EACH_LANE(lane, lanes)                                                                        \
    for (Lanes rest_##lane = (lanes), lane; rest_##lane && (lane = __builtin_ctz(rest_##lane), true); \
         rest_##lane &= rest_##lane - 1)

/* One 32-bit register of each lane. A 64-bit register takes two rows, and a predicate is a Lanes in word 0. */
typedef struct Row {
    uint32_t words[WARP_SIZE];
} Row;

/* A row of the warp or, when negative, the complement of a row among the constants. */
typedef int32_t Slot;
enum { NO_SLOT = INT32_MIN };

typedef struct Step Step;
typedef struct Warp Warp;
typedef struct Cta Cta;
typedef struct Cluster Cluster;
typedef struct Run Run;
typedef struct Async Async;

/* Runs a step in the `active` lanes, never none. Returns those that must wait, for which it is called again later. */
typedef Lanes Handler(Warp *w, const Step *step, Lanes active);

enum { MIN_STEP_OPERANDS = 4, TARGET_EXIT = -1, NO_LOOP = -1, MAX_LOOP_EXITS = 4 };

/* An instruction with its registers resolved, or a jump. */
struct Step {
    Handler *run; /* NULL for a jump */
    Slot guard;
    int loop;             /* the innermost around it, or NO_LOOP */
    const Slot *operands; /* at least MIN_STEP_OPERANDS; absent ones are zero */
    const Slot *results;
    const Inst *inst;
    int target;      /* of a jump */
    uint16_t effort; /* see effort.h */
    bool unless;     /* the jump is taken where the guard fails */
};

typedef struct Loop {
    int outer;
    int head, end; /* its first step, and its jump back */
    /* The steps of integer comparisons that it ends on. Their operands last until the jump back. */
    int exits[MAX_LOOP_EXITS], num_exits;
} Loop;

/* A kernel as a flat program. */
typedef struct Code {
    VEC(Step) steps;
    VEC(Loop) loops;
    VEC(Row) constants;
    int num_rows;
} Code;

/* Lanes of one warp that are at the same step. */
typedef struct Strand {
    int pc;
    Lanes lanes;
    bool paused; /* until the warp's next turn */
} Strand;

/* A warp's asynchronous operations of one kind that no wait has covered, oldest first. */
typedef struct AsyncQueue {
    Async *first, *last;
    int length;
    uint32_t commits[WARP_SIZE];
} AsyncQueue;

/* How far a warp is through a step that it takes together with other warps. */
typedef enum Meeting { MEETING_NONE, MEETING_WAITING, MEETING_OVER } Meeting;

/* A warp's latest access to global memory, and how often it has repeated it. */
typedef struct Poll {
    const Step *step;
    const uint8_t *data;
    int count;
} Poll;

struct Warp {
    Run *run;
    Cta *cta;
    int index; /* in its block */
    Row *rows;
    const Row *constants;
    Lanes live;
    Strand strands[WARP_SIZE];
    int num_strands;

    Meeting meeting;
    const Step *meeting_step;
    int meeting_barrier; /* the named barrier, if the step is one */
    bool meeting_vote;   /* whether any thread there brought a true predicate */

    Lanes syncing, synced; /* at a warp sync: waiting for others, and free to leave */
    Lanes sync_members[WARP_SIZE];
    Lanes cluster_arrived, cluster_released;

    AsyncQueue queues[NUM_QUEUES]; /* a warp group's wgmma queue is its first warp's */
    int registers;                 /* per thread, under setmaxnreg */
    struct WarpCheck *check;
    Poll *poll;          /* only while other threads run other clusters */
    struct Trips *trips; /* by loop; NULL until it repeats one under the watch */
};

typedef struct NamedBarrier {
    int arrived, expected; /* threads; `expected` is 0 for all that have not exited */
    bool any_voted;
} NamedBarrier;

typedef struct Mbarrier {
    Cta *cta;
    uint32_t offset;
    int expected, pending, bytes;
    uint32_t phase;
    const Inst *last_arrival;
    bool observed; /* some wait has seen that the previous phase is complete */
    struct MbarrierCheck *check;
} Mbarrier;

/* A thread block. */
struct Cta {
    Cluster *cluster;
    int rank;
    uint32_t index[3];
    uint8_t *shared;
    Warp *warps;
    int live_warps;
    NamedBarrier barriers[NUM_NAMED_BARRIERS];
    VEC(Mbarrier *) mbarriers; /* those from `num_mbarriers` on are spare */
    int num_mbarriers;
    int free_registers;        /* per thread, summed over warp groups */
    struct TensorMemory *tmem; /* NULL until a block in this place has allocated some */
    bool saw_refusal;          /* of a try_cancel */
    struct CtaCheck *check;
};

/* The blocks that start together. Without clusters it is one block. */
struct Cluster {
    uint64_t id;
    Cta *ctas;
    Warp *warps; /* of each block in turn */
    int live_ctas;
    uint64_t random; /* its own stream, so that its schedule does not depend on other clusters */
    Async *loads;    /* bulk loads that have not landed, oldest first */
    struct PipeOp *first_in_pipe, *last_in_pipe; /* what its tensor cores have yet to do */
    struct ClusterCheck *check;
};

struct Run {
    Compiler *c;
    const SimOptions *options;
    GlobalMemory *global;
    const ThreadKernel *kernel;
    const uint32_t *grid;
    void *const *parameters;
    int number;       /* among the launches of its call, from 1 */
    bool is_followed; /* by another of them */
    Code code;
    int warps_per_cta, ctas_per_cluster, warps_per_cluster;
    uint64_t num_clusters;
    int64_t capacity; /* the clusters that can be resident together */

    VEC(Cluster *) resident;
    uint64_t steps, effort; /* so far, of all warps */
    uint64_t steps_at_progress, effort_at_progress;
    struct Watch *watch; /* NULL until the launch has gone long with no progress */
    Cluster *running;
    struct Scheduler *scheduler;
    struct PipeOp *spare_pipe_ops;
    struct TensorBench *tensor_bench; /* for tcgen05.mma */
    Async *spare_async;
    struct Workbench *workbench; /* for matrix products */
    struct Checker *checker;     /* NULL unless checks are on */
    struct Attempt *attempt;     /* NULL unless other threads run other clusters */
    struct Meter *meter;         /* NULL unless costs are counted */
};

static inline void *slot_row(const Warp *w, Slot slot) {
    return slot < 0 ? (void *)&w->constants[~slot] : &w->rows[slot];
}

static inline const uint32_t *operand32(const Warp *w, const Step *step, int index) {
    return slot_row(w, step->operands[index]);
}

static inline const uint64_t *operand64(const Warp *w, const Step *step, int index) {
    return slot_row(w, step->operands[index]);
}

static inline bool operand_is_wide(const Step *step, int index) {
    const Value *value = step->inst->operands[index];
    return value && value->class == CLASS_64;
}

/* One lane of an operand of either width. */
static inline uint64_t operand_bits(const Warp *w, const Step *step, int index, unsigned lane) {
    return operand_is_wide(step, index) ? operand64(w, step, index)[lane] : operand32(w, step, index)[lane];
}

static inline Lanes predicate(const Warp *w, Slot slot) {
    return *(const Lanes *)slot_row(w, slot);
}

static inline void *result_row(const Warp *w, const Step *step, int index) {
    return &w->rows[step->results[index]];
}

static inline void set_result_bits(const Warp *w, const Step *step, int index, unsigned lane, uint64_t bits) {
    if (step->inst->results[index]->class == CLASS_64)
        ((uint64_t *)result_row(w, step, index))[lane] = bits;
    else
        ((uint32_t *)result_row(w, step, index))[lane] = (uint32_t)bits;
}

static inline void set_result_predicate(const Warp *w, const Step *step, Lanes active, Lanes value) {
    Lanes *out = result_row(w, step, 0);
    *out = (*out & ~active) | (value & active);
}

static inline Lanes lane_bit(unsigned lane) {
    return (Lanes)1 << lane;
}

/* The first warp of the four that make up its warp group. */
static inline Warp *warp_group_of(Warp *w) {
    return w - w->index % WARPS_PER_GROUP;
}

static inline int warp_in_cluster(const Warp *w) {
    return (int)(w - w->cta->cluster->warps);
}

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *stream) {
    uint64_t z = *stream += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
}

static inline uint32_t random_below(uint64_t *stream, uint32_t bound) {
    return (uint32_t)(random_next(stream) % bound);
}
