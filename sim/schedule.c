/* Clusters start in the grid's order. Without a seed, another starts only when those that are resident wait or take
 * long, so most launches run one cluster at a time in the same memory. A pass over all warps in which no step runs,
 * with nothing in flight and no room for another cluster, is a deadlock: nothing is left that could change. */
#include "sim/schedule.h"

#include "sim/async.h"
#include "sim/bulk.h"
#include "sim/check/check.h"
#include "sim/cost/meter.h"
#include "sim/decode.h"
#include "sim/parallel.h"
#include "sim/progress.h"
#include "sim/stall.h"
#include "sim/tensor_pipe.h"
#include "sim/warp.h"

#include <inttypes.h>

enum {
    TURN_STEPS = 2048,       /* that a warp may run before the next one */
    SLICE_STEPS = 1 << 17,   /* that a cluster may run before the next one */
    SEEDED_TURN_STEPS = 256, /* at most */
    MAX_CLUSTER_BLOCKS = 16,
};

typedef struct Scheduler {
    Run *run;
    uint64_t next, end; /* clusters */
    uint64_t random;
    VEC(Cluster *) spare;
} Scheduler;

static uint32_t cluster_extent(const Run *run, int axis) {
    return (uint32_t)max_int(run->kernel->cluster[axis], 1);
}

void block_index(const Run *run, uint64_t id, int rank, uint32_t index[3]) {
    for (int axis = 0; axis < 3; axis++) {
        uint32_t extent = cluster_extent(run, axis), clusters = run->grid[axis] / extent;
        index[axis] = (uint32_t)(id % clusters) * extent + (uint32_t)rank % extent;
        id /= clusters;
        rank /= (int)extent;
    }
}

/* Registers count only where the kernel fixes them; otherwise ptxas chooses, and a GPU may hold fewer blocks. */
static int blocks_per_sm(const Run *run) {
    const ThreadKernel *kernel = run->kernel;
    const Target *target = kernel->target;
    int threads = run->warps_per_cta * WARP_SIZE;
    int blocks = min_int(target->blocks_per_sm, target->threads_per_sm / threads);
    blocks = min_int(blocks, target->shared_per_sm / (kernel->shared_bytes + SHARED_START));
    if (kernel->entry_registers > 0)
        blocks = min_int(blocks, REGISTERS_PER_SM / (threads * kernel->entry_registers));
    return blocks;
}

static void measure_launch(Run *run) {
    const ThreadKernel *kernel = run->kernel;
    if (kernel->num_threads < 1 || kernel->num_threads > MAX_BLOCK_THREADS)
        fail_at(run->c, NULL, "a block has 1 to %d threads, not %d", MAX_BLOCK_THREADS, kernel->num_threads);
    run->warps_per_cta = ceil_div(kernel->num_threads, WARP_SIZE);
    run->ctas_per_cluster = 1;
    run->num_clusters = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t extent = cluster_extent(run, axis);
        if (run->grid[axis] % extent != 0)
            fail_at(run->c, NULL, "the grid has %u blocks along axis %d, which is not a multiple of the cluster's %u",
                    run->grid[axis], axis, extent);
        run->ctas_per_cluster *= (int)extent;
        run->num_clusters *= run->grid[axis] / extent;
    }
    if (run->ctas_per_cluster > MAX_CLUSTER_BLOCKS)
        fail_at(run->c, NULL, "a cluster has at most %d blocks, not %d", MAX_CLUSTER_BLOCKS, run->ctas_per_cluster);
    if (kernel->shared_bytes > kernel->target->shared_per_block || blocks_per_sm(run) == 0)
        fail_at(run->c, NULL, "a block of %d threads, %d registers each and %d bytes of shared memory does not fit %s",
                kernel->num_threads, kernel->entry_registers, kernel->shared_bytes, kernel->target->name);
    run->warps_per_cluster = run->warps_per_cta * run->ctas_per_cluster;
    run->capacity = (int64_t)run->options->sm_count * blocks_per_sm(run) / run->ctas_per_cluster;
}

static int shared_words(const Run *run) {
    return ceil_div(run->kernel->shared_bytes, sizeof(uint32_t));
}

static Cluster *new_cluster(Run *run) {
    Cluster *cluster = NEW(run->c, Cluster);
    cluster->ctas = NEW_ARRAY(run->c, Cta, run->ctas_per_cluster);
    cluster->warps = NEW_ARRAY(run->c, Warp, run->warps_per_cluster);
    for (int rank = 0; rank < run->ctas_per_cluster; rank++) {
        Cta *cta = &cluster->ctas[rank];
        *cta = (Cta){.cluster = cluster, .rank = rank, .warps = &cluster->warps[rank * run->warps_per_cta]};
        cta->shared = (uint8_t *)NEW_ARRAY(run->c, uint32_t, shared_words(run));
        for (int i = 0; i < run->warps_per_cta; i++) {
            cta->warps[i] = (Warp){.run = run, .cta = cta, .index = i, .constants = run->code.constants.items};
            cta->warps[i].rows = NEW_ARRAY(run->c, Row, run->code.num_rows);
            cta->warps[i].poll = run->attempt ? NEW(run->c, Poll) : NULL;
        }
    }
    return cluster;
}

static void start_block(const Run *run, Cta *cta) {
    block_index(run, cta->cluster->id, cta->rank, cta->index);
    for (uint32_t *word = (uint32_t *)cta->shared, *end = word + shared_words(run); word < end; word++)
        *word = POISON;
    for (int id = 0; id < NUM_NAMED_BARRIERS; id++)
        cta->barriers[id] = (NamedBarrier){0};
    cta->live_warps = run->warps_per_cta;
    cta->num_mbarriers = 0;
    cta->free_registers = 0;
    cta->saw_refusal = false;
    for (int i = 0; i < run->warps_per_cta; i++)
        warp_start(&cta->warps[i]);
}

static bool is_chosen(const Run *run, uint64_t cluster) {
    const SimOptions *options = run->options;
    for (int rank = 0; options->num_blocks > 0 && rank < run->ctas_per_cluster; rank++) {
        uint32_t index[3];
        block_index(run, cluster, rank, index);
        uint64_t number = index[0] + run->grid[0] * (index[1] + (uint64_t)run->grid[1] * index[2]);
        if (number >= options->first_block && number - options->first_block < options->num_blocks)
            return true;
    }
    return options->num_blocks == 0;
}

static void skip_unchosen(Scheduler *s) {
    while (s->next < s->end && !is_chosen(s->run, s->next))
        s->next++;
}

bool cancel_cluster(Run *run, uint64_t *id) {
    Scheduler *s = run->scheduler;
    if (s->next == s->end)
        return false;
    *id = s->next++;
    skip_unchosen(s);
    return true;
}

/* Returns false if there is no cluster left to start, or no room. One cluster always has room. */
static bool start_cluster(Scheduler *s) {
    Run *run = s->run;
    if (s->next == s->end || (run->resident.count > 0 && run->resident.count >= run->capacity))
        return false;
    Cluster *cluster = s->spare.count > 0 ? s->spare.items[--s->spare.count] : new_cluster(run);
    cluster->id = s->next++;
    cluster->random = run->options->seed ^ random_next(&(uint64_t){cluster->id});
    skip_unchosen(s);
    cluster->live_ctas = run->ctas_per_cluster;
    for (int rank = 0; rank < run->ctas_per_cluster; rank++)
        start_block(run, &cluster->ctas[rank]);
    if (run->checker)
        check_cluster_start(run, cluster);
    VEC_PUSH(run->c, &run->resident, cluster);
    return true;
}

/* A stride that visits each of `count` things once: 1, or with a seed any that is coprime to the count. */
static int visiting_stride(const Run *run, uint64_t *stream, int count) {
    int stride = run->options->seed ? 1 + (int)random_below(stream, count) : 1;
    while (gcd_int(stride, count) != 1)
        stride++;
    return stride;
}

static int visiting_start(const Run *run, uint64_t *stream, int count) {
    return run->options->seed ? (int)random_below(stream, count) : 0;
}

/* Gives every warp one turn, and completes what is in flight if all of them wait. Returns whether anything happened. */
static bool run_round(Run *run, Cluster *cluster) {
    uint64_t before = run->steps;
    bool seeded_completion = run->options->completion == SIM_COMPLETE_SEEDED;
    uint64_t *stream = &cluster->random;
    run->running = cluster;
    int count = run->warps_per_cluster, at = visiting_start(run, stream, count),
        stride = visiting_stride(run, stream, count);
    for (int i = 0; i < count; i++, at = (at + stride) % count) {
        Warp *w = &cluster->warps[at];
        warp_take_turn(w, run->options->seed ? (int)random_below(stream, SEEDED_TURN_STEPS) : TURN_STEPS);
        if (seeded_completion)
            async_advance(w);
    }
    bool landed = seeded_completion && bulk_advance(run, cluster, false);
    landed |= seeded_completion && pipe_advance(run, cluster);
    return run->steps != before || landed || bulk_advance(run, cluster, true) || pipe_run_to_commit(cluster);
}

static bool run_slice(Scheduler *s, Cluster *cluster) {
    Run *run = s->run;
    uint64_t end = run->steps + (run->options->seed ? random_below(&s->random, SEEDED_TURN_STEPS) : SLICE_STEPS);
    uint64_t end_effort = run->effort + REVIEW_EFFORT / 2 / run->resident.count;
    bool progressed = false;
    while (cluster->live_ctas > 0 && run->steps <= end && run->effort <= end_effort && run_round(run, cluster))
        progressed = true;
    return progressed;
}

static bool run_resident(Scheduler *s) {
    Run *run = s->run;
    bool progressed = false;
    int count = run->resident.count, at = visiting_start(run, &s->random, count);
    int stride = visiting_stride(run, &s->random, count);
    for (int i = 0; i < count; i++, at = (at + stride) % count)
        progressed |= run_slice(s, run->resident.items[at]);

    run->resident.count = 0;
    for (int i = 0; i < count; i++) {
        Cluster *cluster = run->resident.items[i];
        if (cluster->live_ctas > 0)
            run->resident.items[run->resident.count++] = cluster;
        else
            VEC_PUSH(run->c, &s->spare, cluster);
    }
    return progressed;
}

void schedule_clusters(Run *run, ClusterRange range) {
    Scheduler s = {.run = run, .next = range.first, .end = range.end, .random = run->options->seed};
    run->scheduler = &s;
    skip_unchosen(&s);
    if (run->options->check)
        check_begin(run, run->num_clusters);
    while (s.next < s.end || run->resident.count > 0) {
        if (run->attempt)
            leave_failed_attempt(run);
        Pace pace = progress_review(run);
        bool started = (pace != PACE_SLOW || run->options->seed) && start_cluster(&s);
        while ((pace == PACE_STUCK || run->options->seed) && start_cluster(&s))
            continue;
        if (!run_resident(&s) && !started && !start_cluster(&s))
            fail_deadlock(run, s.end - s.next);
    }
    run->scheduler = NULL;
}

static ClusterRange chosen_range(const Run *run) {
    ClusterRange range = {0, run->num_clusters};
    while (range.first < range.end && !is_chosen(run, range.first))
        range.first++;
    if (range.end > 0 && range.first == range.end)
        fail_at(run->c, NULL, "there is no block %" PRIu64 " to run: the grid has %" PRIu64, run->options->first_block,
                run->num_clusters * run->ctas_per_cluster);
    while (range.first < range.end && !is_chosen(run, range.end - 1))
        range.end--;
    return range;
}

void schedule_launch(Run *run) {
    measure_launch(run);
    ClusterRange range = chosen_range(run);
    decode_kernel(run);
    if (run->options->count_costs && range.end > 0)
        meter_begin(run, range.first);
    if (!run_in_parallel(run, range))
        schedule_clusters(run, range);
    if (run->options->check)
        check_workspaces(run);
}
