/* The barriers and scratch space that the compiler itself gives to groups of threads. */
#include "passes/analysis/walk.h"
#include "passes/lower/lowering.h"
#include "passes/shared_plan.h"

enum { SCRATCH_UNIT = 128, MAX_SCRATCH_BYTES = 32 << 10, MAX_SINGLE_USE_BYTES = 2 << 10 };

static Group *active_group(Lowering *l) {
    Group *group = map_find(&l->groups_by_threads, &l->active, sizeof l->active);
    if (group)
        return group;
    group = NEW(l->c, Group);
    group->threads = l->active;
    map_store(l->c, &l->groups_by_threads, &l->active, sizeof l->active, group);
    VEC_PUSH(l->c, &l->groups, group);
    return group;
}

static int reserve_for_group(Lowering *l, const char *what, int bytes_per_copy, int alignment) {
    const char *name = format_string(l->c, "%s of %s", what, range_string(l->c, l->active));
    return reserve_shared(l->c, l->out, name, l->b->site, (int64_t)bytes_per_copy * l->active.copies, alignment);
}

static Value *address_for_copy(Lowering *l, int offset, int bytes_per_copy) {
    Value *start = shared_address(l, offset);
    return add_values(l, start, scale(l, copy_index(l, l->active), bytes_per_copy));
}

static bool stays_in_one_warp(ThreadRange range) {
    for (int copy = 0; copy < range.copies; copy++)
        if ((range.begin + copy * range.pitch) % WARP_SIZE + range.count > WARP_SIZE)
            return false;
    return true;
}

static void give_barrier(Lowering *l, Group *group) {
    ThreadRange range = group->threads;
    bool whole_warps = (range.begin | range.count | range.pitch) % WARP_SIZE == 0;
    if (whole_warps && l->next_barrier_id + range.copies <= NUM_NAMED_BARRIERS) {
        group->barrier_id = l->next_barrier_id;
        l->next_barrier_id += range.copies;
        return;
    }
    group->mbarrier_offset = reserve_for_group(l, "the barrier", MBARRIER_BYTES, MBARRIER_BYTES);
    group->phase = build_variable(l->b, CLASS_32);
    for (int copy = 0; copy < range.copies; copy++)
        VEC_PUSH(l->c, &l->barrier_inits, (BarrierInit){group->mbarrier_offset + copy * MBARRIER_BYTES, range.count});
}

static void sync_on_mbarrier(Lowering *l, const Group *group) {
    Builder *b = l->b;
    Value *address = address_for_copy(l, group->mbarrier_offset, MBARRIER_BYTES);
    Value *phase = build_read(b, group->phase);
    build_effect(b, THREAD_MBARRIER_ARRIVE, NULL, (Value *[]){address, const32(b, 1)}, 2)->sync.order = ORDER_RELEASE;
    build_effect(b, THREAD_MBARRIER_WAIT, NULL, (Value *[]){address, phase}, 2)->sync.order = ORDER_ACQUIRE;
    build_assign(b, group->phase, build_immediate(b, THREAD_XOR, DTYPE_U32, phase, 1));
}

/* Emits the hardware barrier of a group of several warps, which takes a vote unless that is NULL. Returns NULL if the
 * group has none. */
static Inst *meet_at_barrier(Lowering *l, Value *vote) {
    Value *operands[] = {const32(l->b, 0), vote};
    if (l->active.count == l->out->num_threads)
        return build_effect(l->b, THREAD_BARRIER, NULL, operands, vote ? 2 : 1);
    Group *group = active_group(l);
    if (!group->barrier_id && !group->phase)
        give_barrier(l, group);
    if (group->phase)
        return NULL;
    operands[0] = add_constant(l, copy_index(l, l->active), group->barrier_id);
    Inst *barrier = build_effect(l->b, THREAD_BARRIER, NULL, operands, vote ? 2 : 1);
    barrier->sync.count = l->active.count;
    barrier->collective = true;
    return barrier;
}

void sync_active(Lowering *l) {
    if (l->active.count == 1)
        return;
    if (l->active.count < l->out->num_threads && stays_in_one_warp(l->active))
        build_effect(l->b, THREAD_WARP_SYNC, NULL, (Value *[]){lanes_in_range(l, l->active)}, 1);
    else if (!meet_at_barrier(l, NULL))
        sync_on_mbarrier(l, active_group(l));
}

Value *vote_active(Lowering *l, Value *vote) {
    Inst *barrier = stays_in_one_warp(l->active) ? NULL : meet_at_barrier(l, vote);
    return barrier ? build_results(l->b, barrier, CLASS_PREDICATE, 1)[0] : NULL;
}

Scratch take_scratch(Lowering *l, int64_t wanted_bytes) {
    ThreadKernel *out = l->out;
    int copies = l->active.copies;
    int bytes = round_up((int)(wanted_bytes < MAX_SCRATCH_BYTES ? wanted_bytes : MAX_SCRATCH_BYTES), SCRATCH_UNIT);
    /* Half of what is left, so that a later group finds room too. */
    int limit =
        out->blocks_per_sm > 1 ? out->target->shared_per_block / out->blocks_per_sm : out->target->shared_per_block;
    int affordable = (limit - round_up(out->shared_bytes, SCRATCH_UNIT)) / 2 / copies / SCRATCH_UNIT * SCRATCH_UNIT;

    /* Space that is written only once saves the barrier that would protect its next use. */
    bool runs_once = loop_depth(l->node) == 0 && bytes <= affordable / 4;
    if (runs_once && l->single_use_scratch + bytes * copies <= MAX_SINGLE_USE_BYTES) {
        l->single_use_scratch += bytes * copies;
        int offset = reserve_for_group(l, "the scratch space", bytes, SCRATCH_UNIT);
        return (Scratch){address_for_copy(l, offset, bytes), bytes, false};
    }
    Group *group = active_group(l);
    int grown = max_int(SCRATCH_UNIT,
                        min_int(max_int(bytes, 2 * group->scratch_bytes), min_int(affordable, MAX_SCRATCH_BYTES)));
    if (bytes > group->scratch_bytes && grown > group->scratch_bytes) {
        group->scratch_offset = reserve_for_group(l, "the scratch space", grown, SCRATCH_UNIT);
        group->scratch_bytes = grown;
    }
    return (Scratch){address_for_copy(l, group->scratch_offset, group->scratch_bytes), group->scratch_bytes, true};
}

static void initialise_barriers(Lowering *l) {
    Builder *b = l->b;
    build_begin_if(b, in_range(l, first_thread(l->active)));
    for (int i = 0; i < l->out->parameters.count; i++)
        if (l->out->parameters.items[i].map)
            build_effect(b, THREAD_PREFETCH_MAP, NULL, (Value *[]){build_parameter(b, i)}, 1);
    VEC_EACH (init, &l->barrier_inits) {
        Value *address = shared_address(l, init->offset);
        build_effect(b, THREAD_MBARRIER_INIT, NULL, (Value *[]){address, const32(b, init->count)}, 2);
    }
    if (target_has(l->out->target, FEATURE_SM90))
        build_effect(b, THREAD_FENCE, NULL, NULL, 0)->sync.fence = FENCE_MBARRIER_INIT;
    build_end_if(b);
    sync_active(l);
}

void add_prologue(Lowering *l) {
    if (l->barrier_inits.count == 0)
        return;
    Block body = l->out->body;
    l->out->body = (Block){0};
    l->b = builder_new(l->c, l->out);
    l->b->site = l->kernel->site;
    VEC_EACH (group, &l->groups)
        if ((*group)->phase)
            build_assign(l->b, (*group)->phase, const32(l->b, 0));
    initialise_barriers(l);
    if (body.first) {
        l->out->body.last->next = body.first;
        body.first->prev = l->out->body.last;
        l->out->body.last = body.last;
    }
}
