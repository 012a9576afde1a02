/* Tells the simulator which of the script's tensors each instruction is meant for. No code depends on it. */
#include "passes/analysis/global_access.h"
#include "passes/analysis/walk.h"
#include "passes/layouts/hardware_access.h"
#include "passes/lower/lowering.h"

static const GlobalView *view_of(Lowering *l, const Node *global) {
    GlobalView *view = map_get(&l->global_views, global);
    if (view)
        return view;
    const LaunchExpr **known = l->launch->known;
    view = NEW(l->c, GlobalView);
    *view = (GlobalView){.name = global->name,
                         .element_bits = dtype_bits(global->type.dtype),
                         .rank = global->type.shape.rank,
                         .address = known[global->operands[0]->id]};
    view->extent = NEW_ARRAY(l->c, const LaunchExpr *, view->rank);
    view->stride = NEW_ARRAY(l->c, const LaunchExpr *, view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        view->extent[axis] = known[global_extent(global, axis)->id];
        view->stride[axis] = known[global_stride(global, axis)->id];
    }
    map_put(l->c, &l->global_views, global, view);
    VEC_PUSH(l->c, &l->out->global_views, view);
    return view;
}

static SharedUse shared_use(Lowering *l, const Node *user, const Node *tensor) {
    tensor = shared_storage(tensor);
    SharedUse use = {.region = l->lowered[tensor->id].region};
    const Node *release = map_get(&l->releases, tensor);
    if (release && region_encloses(release->region, user->region))
        use.freed_at = release->site;
    return use;
}

const TensorUses *tensor_uses(Lowering *l, const Node *node) {
    if (!node_is_transfer(node) && !reads_by_descriptor(node))
        return NULL;
    TensorUses *uses = NEW(l->c, TensorUses);
    for (int i = 0; i < node->num_operands; i++) {
        const Node *operand = node->operands[i];
        if (operand && operand->type.kind == TYPE_GLOBAL)
            uses->global = view_of(l, operand);
        else if (operand && operand->type.kind == TYPE_SHARED)
            uses->shared[uses->num_shared++] = shared_use(l, node, operand);
    }
    return uses;
}

void lower_free_shared(Lowering *l, const Node *node) {
    map_put(l->c, &l->releases, node->operands[0], (void *)node);
}
