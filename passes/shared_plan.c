/* A freed tensor's space goes to tensors allocated later in the text, but only in the group that freed it: other groups
 * run concurrently, until a sync brings them together. Barriers and scratch space overlap nothing. */
#include "passes/shared_plan.h"

#include "base/diagnostic.h"
#include "base/integer.h"

enum { TENSOR_ALIGNMENT = 128, MAX_SWIZZLE_PERIOD = 1024, MAX_LISTED_REGIONS = 16 };

typedef struct Occupant {
    const Node *tensor;
    int begin, end;
    bool is_freed;
    ThreadRange freed_for;
} Occupant;

typedef VEC(Occupant) Occupants; /* by `begin` */

static SharedRegion *record(Compiler *c, ThreadKernel *out, const char *name, const Site *site, int offset,
                            int64_t bytes) {
    if (offset + bytes <= out->target->shared_per_block) {
        VEC_PUSH(c, &out->shared_regions,
                 (SharedRegion){.name = name, .site = site, .offset = offset, .bytes = (int)bytes});
        out->shared_bytes = max_int(out->shared_bytes, offset + (int)bytes);
        return &out->shared_regions.items[out->shared_regions.count - 1];
    }
    report(c, SEVERITY_ERROR, site, "%s takes %lld bytes, which brings shared memory to %lld; a block on %s has %d",
           name, (long long)bytes, (long long)offset + bytes, out->target->name, out->target->shared_per_block);
    for (int i = 0; i < out->shared_regions.count && i < MAX_LISTED_REGIONS; i++) {
        const SharedRegion *region = &out->shared_regions.items[i];
        report(c, SEVERITY_NOTE, region->site, "%s takes %d bytes at offset %d", region->name, region->bytes,
               region->offset);
    }
    compiler_fail(c, FAILURE_SCRIPT);
}

int reserve_shared(Compiler *c, ThreadKernel *out, const char *name, const Site *site, int64_t bytes, int alignment) {
    int offset = round_up(out->shared_bytes, alignment);
    record(c, out, name, site, offset, bytes);
    return offset;
}

/* As plain numbers, since the simulator words its reports from them and must not use the layout algebra. */
static void describe_elements(Compiler *c, SharedRegion *region, const Node *tensor) {
    const SharedLayout *layout = tensor->shared_layout;
    region->node = tensor->id;
    region->element_bits = dtype_bits(tensor->type.dtype);
    region->rank = layout->shape.rank;
    for (const Mode *mode = layout->modes; mode < layout->modes + layout->num_modes; mode++)
        VEC_PUSH(c, &region->digits, (IndexDigit){mode->size, mode->axis, mode->step, mode->stride});
    region->swizzle_shift = layout->swizzle.shift;
    region->swizzle_mask = (int)low_bits(layout->swizzle.bits) << layout->swizzle.base;
}

static int place_tensor(Compiler *c, ThreadKernel *out, Occupants *occupants, const Node *tensor) {
    int bits = dtype_bits(tensor->type.dtype);
    /* Whole words, because a store of part of a byte updates the word around it. */
    int64_t bytes = ((int64_t)shared_count(tensor->shared_layout) * bits + 31) / 32 * 4;
    Swizzle swizzle = tensor->shared_layout->swizzle;
    int alignment = TENSOR_ALIGNMENT;
    if (swizzle.bits > 0 && is_power_of_two(bits))
        alignment =
            (bits << min_int(swizzle.base + swizzle.bits + swizzle.shift, floor_log2(MAX_SWIZZLE_PERIOD) + 3)) / 8;
    alignment = max_int(TENSOR_ALIGNMENT, min_int(alignment, MAX_SWIZZLE_PERIOD));

    int offset = 0;
    VEC_EACH (other, occupants) {
        bool is_available = other->is_freed && range_contains(other->freed_for, tensor->region->threads);
        if (!is_available && other->begin < offset + bytes && offset < other->end)
            offset = round_up(other->end, alignment);
    }
    SharedRegion *region = record(c, out, node_description(c, tensor), tensor->site, offset, bytes);
    region->any_contents = tensor->any_contents;
    describe_elements(c, region, tensor);

    Occupant placed = {.tensor = tensor, .begin = offset, .end = offset + (int)bytes};
    VEC_PUSH(c, occupants, placed);
    int at = occupants->count - 1;
    for (; at > 0 && occupants->items[at - 1].begin > offset; at--)
        occupants->items[at] = occupants->items[at - 1];
    occupants->items[at] = placed;
    return offset;
}

/* A group that takes and frees one place again and again would otherwise leave an occupant each time. */
static bool is_same_vacancy(const Occupant *a, const Occupant *b) {
    return a->is_freed && b->is_freed && a->begin == b->begin && a->end == b->end &&
           range_equal(a->freed_for, b->freed_for);
}

static void release(Occupants *occupants, const Node *node, ThreadRange block) {
    ThreadRange threads = node->region->threads;
    int kept = 0;
    VEC_EACH (occupant, occupants) {
        bool frees = node->op == TILE_FREE_SHARED && occupant->tensor == node->operands[0] && threads.copies == 1;
        bool joins = node->op == TILE_SYNC && occupant->is_freed && range_contains(threads, occupant->freed_for);
        if (frees || joins) {
            occupant->is_freed = true;
            occupant->freed_for = threads;
        }
        if (kept > 0 && is_same_vacancy(occupant, &occupants->items[kept - 1]))
            continue;
        if (!occupant->is_freed || !range_equal(occupant->freed_for, block))
            occupants->items[kept++] = *occupant;
    }
    occupants->count = kept;
}

int *plan_shared_memory(Compiler *c, const TileKernel *kernel, const Nodes *nodes, ThreadKernel *out) {
    int *offsets = NEW_ARRAY(c, int, kernel->num_nodes);
    Occupants occupants = {0};
    VEC_EACH (item, nodes) {
        const Node *node = *item;
        if (node->op == TILE_SHARED)
            offsets[node->id] = place_tensor(c, out, &occupants, node);
        else if (node->op == TILE_FREE_SHARED || node->op == TILE_SYNC)
            release(&occupants, node, kernel->body.threads);
    }
    VEC_EACH (item, nodes) {
        const Node *node = *item;
        if (node->op == TILE_BARRIERS)
            offsets[node->id] = reserve_shared(c, out, node->name ? node_description(c, node) : "an array of mbarriers",
                                               node->site, (int64_t)node->ints.count * MBARRIER_BYTES, MBARRIER_BYTES);
    }
    return offsets;
}
