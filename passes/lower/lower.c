/* Walks the tile IR and hands each node to the function for its op. */
#include "passes/lower/lower.h"

#include "passes/analysis/views.h"
#include "passes/lower/lowering.h"
#include "passes/shared_plan.h"

/* An op with no lower_<name>() fails the link. */
static LowerOp *const lower_op[] = {
#define TILE_OP(id, name, ...) [TILE_##id] = lower_##name,
#include "ir/tile_ops.def"
#undef TILE_OP
};

/* These have no code of their own: their readers, their parents or an earlier pass take what they say. */
#define WITHOUT_CODE(name)                             \
    void lower_##name(Lowering *l, const Node *node) { \
        (void)l;                                       \
        (void)node;                                    \
    }
WITHOUT_CODE(argument)
WITHOUT_CODE(yield)
WITHOUT_CODE(variable)
WITHOUT_CODE(global)
WITHOUT_CODE(shared)
WITHOUT_CODE(subview)
WITHOUT_CODE(reshape_shared)
WITHOUT_CODE(peer)
WITHOUT_CODE(grid)
WITHOUT_CODE(named_barriers)

Value *scalar_of(Lowering *l, const Node *node) {
    return node ? l->lowered[node->id].scalar : NULL;
}

void define_scalar(Lowering *l, const Node *node, Value *value) {
    l->lowered[node->id].scalar = value;
}

Tile tile_of(Lowering *l, const Node *node) {
    return (Tile){node->type.dtype, node->layout, node->owner, l->lowered[node->id].elements};
}

Tile new_tile(Lowering *l, Dtype dtype, const Layout *layout, ThreadRange owner) {
    return (Tile){dtype, layout, owner, NEW_ARRAY(l->c, Element, layout->num_slots)};
}

Tile define_tile(Lowering *l, const Node *node) {
    Tile tile = new_tile(l, node->type.dtype, node->layout, node->owner);
    l->lowered[node->id].elements = tile.elements;
    return tile;
}

/* Pure arithmetic on a tile may run in threads that do not hold it, on garbage. Nothing else may. */
static bool runs_on_owner_only(const Node *node) {
    return node->layout && node->op != TILE_GET && node->op != TILE_SET && node_effects(node) != FX_NONE;
}

void lower_region(Lowering *l, const Region *region) {
    const Node *outer = l->node;
    const Site *outer_work = l->c->working_on;
    const TensorUses *outer_tensors = l->b->tensors;
    for (const Node *node = region ? region->first : NULL; node; node = node->next) {
        l->node = node;
        l->b->site = node->site;
        l->c->working_on = node->site ? node->site : outer_work;
        l->b->tensors = tensor_uses(l, node);
        if (!runs_on_owner_only(node)) {
            lower_op[node->op](l, node);
            continue;
        }
        Restriction restriction = restrict_to(l, node->owner);
        lower_op[node->op](l, node);
        Tile result = tile_of(l, node);
        lift_restriction(l, restriction, l->lowered[node->id].is_read ? &result : NULL);
    }
    l->node = outer;
    l->c->working_on = outer_work;
    l->b->site = outer ? outer->site : NULL;
    l->b->tensors = outer_tensors;
}

static void survey(Lowering *l, const Nodes *nodes) {
    int num_tensors = 0; /* the plan lists them first, and in this order */
    VEC_EACH (item, nodes) {
        const Node *node = *item;
        if (node->op == TILE_SHARED)
            l->lowered[node->id].region = num_tensors++;
        l->maps_addresses = l->maps_addresses || node->op == TILE_MAP_SHARED || node->op == TILE_FROM_GENERIC;
        l->points_to_shared = l->points_to_shared || node->op == TILE_TO_GENERIC ||
                              (node->op == TILE_ADDRESS && node->operands[TRANSFER_MEMORY]->type.kind == TYPE_SHARED);
        if (node->op == TILE_STORE && node->operands[TRANSFER_MEMORY]->type.kind == TYPE_GLOBAL)
            l->stores_global_bits =
                l->stores_global_bits || dtype_bits(node->operands[TRANSFER_MEMORY]->type.dtype) < 8;
        for (int i = 0; node->op == TILE_BARRIERS && i < node->ints.count; i++)
            VEC_PUSH(l->c, &l->barrier_inits,
                     (BarrierInit){l->shared_offsets[node->id] + i * MBARRIER_BYTES, node->ints.items[i]});
        for (int i = 0; i < node->num_operands; i++)
            if (node->operands[i])
                l->lowered[node->operands[i]->id].is_read = true;
        /* The script's named barriers come first, since the compiler's own can fall back to mbarriers. */
        if (node->op == TILE_NAMED_BARRIERS) {
            define_scalar(l, node, const32(l->b, l->next_barrier_id));
            l->next_barrier_id += node->index;
            if (l->next_barrier_id > NUM_NAMED_BARRIERS)
                fail_at(l->c, node->site, "this makes %d named barriers, but a kernel can have %d",
                        l->next_barrier_id - 1, NUM_NAMED_BARRIERS - 1);
        }
    }
}

static ThreadKernel *new_thread_kernel(Compiler *c, const TileKernel *kernel) {
    ThreadKernel *out = NEW(c, ThreadKernel);
    out->tiles = kernel;
    out->target = kernel->target;
    out->num_threads = kernel->num_warps * WARP_SIZE;
    out->blocks_per_sm = kernel->blocks_per_sm;
    for (int axis = 0; axis < 3; axis++)
        out->cluster[axis] = kernel->cluster[axis];
    for (int i = 0; i < kernel->parameters.count; i++) {
        const Parameter *parameter = &kernel->parameters.items[i];
        int bytes = parameter->indirection > 0 || dtype_bits(parameter->dtype) == 64 ? 8 : 4;
        VEC_PUSH(c, &out->parameters, (EntryParameter){.value = launch_leaf(c, LAUNCH_ARGUMENT, i), .bytes = bytes});
    }
    return out;
}

Launch lower_kernel(Compiler *c, const TileKernel *kernel, const Nodes *nodes, Workspaces *workspaces,
                    Variant *variant) {
    Lowering l = {.c = c,
                  .kernel = kernel,
                  .out = new_thread_kernel(c, kernel),
                  .variant = variant,
                  .active = kernel->body.threads,
                  .next_barrier_id = 1};
    l.launch = find_launch_values(c, kernel, nodes, workspaces);
    l.shared_offsets = plan_shared_memory(c, kernel, nodes, l.out);
    l.lowered = NEW_ARRAY(c, Lowered, kernel->num_nodes);
    l.b = builder_new(c, l.out);
    survey(&l, nodes);
    plan_registers(&l, nodes);

    Value *warp = build_immediate(l.b, THREAD_DIV, DTYPE_U32, thread_index(&l), WARP_SIZE);
    l.warp_index = build_shuffle(l.b, SHUFFLE_INDEX, warp, const32(l.b, 0), const32(l.b, -1));
    value_refine(l.warp_index, warp->facts);
    lower_region(&l, &kernel->body);
    add_prologue(&l);

    const LaunchExpr **grid = l.launch->grid;
    return (Launch){l.out,
                    {grid[0], grid[1], grid[2]},
                    kernel->overlaps_previous,
                    find_pointer_views(l.launch, nodes),
                    writes_elsewhere(c, kernel, nodes)};
}
