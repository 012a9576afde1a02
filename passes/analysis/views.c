#include "passes/analysis/views.h"

#include "passes/analysis/global_access.h"

/* Of following addresses from variable to variable. After them, every variable may hold any address. */
enum { ROUNDS_BEFORE_GIVING_UP = 32 };

/* The pointer parameter that a scalar was computed from. */
typedef struct Origin {
    const Node *parameter;
    bool has_moved;
} Origin;

/* Marks the arguments that an expression reads. Returns whether any was not marked yet. */
static bool mark_arguments(Compiler *c, const LaunchExpr *expr, bool *is_marked, Map *seen) {
    if (!expr || map_get(seen, expr))
        return false;
    map_put(c, seen, expr, is_marked);
    bool is_new = expr->op == LAUNCH_ARGUMENT && !is_marked[expr->value];
    if (is_new)
        is_marked[expr->value] = true;
    for (int i = 0; i < COUNT_OF(expr->operands); i++)
        is_new |= mark_arguments(c, expr->operands[i], is_marked, seen);
    return is_new;
}

static bool takes_strides(const LaunchValues *values, const PointerView *view) {
    bool *is_marked = NEW_ARRAY(values->c, bool, values->kernel->parameters.count), found = false;
    Map seen = {0};
    for (int axis = 0; axis < view->rank; axis++)
        mark_arguments(values->c, view->extents[axis], is_marked, &seen);
    for (int axis = 0; axis < view->rank; axis++)
        found |= mark_arguments(values->c, view->strides[axis], is_marked, &seen);
    return found;
}

static bool describe_view(const LaunchValues *values, const Node *global, PointerView *view) {
    view->element_bits = dtype_bits(global->type.dtype);
    view->rank = global->type.shape.rank;
    view->extents = NEW_ARRAY(values->c, const LaunchExpr *, view->rank);
    view->strides = NEW_ARRAY(values->c, const LaunchExpr *, view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        view->extents[axis] = values->known[global_extent(global, axis)->id];
        view->strides[axis] = values->known[global_stride(global, axis)->id];
        if (!view->extents[axis] || !view->strides[axis])
            return false;
    }
    view->takes_strides = takes_strides(values, view);
    return true;
}

/* Follows one use of a pointer. Returns false if what it reaches is not known at launch. */
static bool follow(const LaunchValues *values, const Node *user, int operand, Origin *origins, PointerViews *views) {
    Origin origin = origins[user->operands[operand]->id], *result = &origins[user->id];
    if (user->op == TILE_GLOBAL || user->op == TILE_DESCRIBE) {
        PointerView view = {.parameter = origin.parameter->index};
        if (operand > 0 || origin.has_moved || !describe_view(values, user, &view))
            return false;
        VEC_PUSH(values->c, views, view);
        return true;
    }
    if (user->op != TILE_ARITH || result->parameter)
        return false;
    origin.has_moved |= user->arith.op != ARITH_CAST && user->arith.op != ARITH_BITCAST;
    if (user->type.dtype != DTYPE_BOOL) /* a test for null or of alignment reaches nothing */
        *result = origin;
    return true;
}

PointerViews find_pointer_views(const LaunchValues *values, const Nodes *nodes) {
    const Parameters *parameters = &values->kernel->parameters;
    Origin *origins = NEW_ARRAY(values->c, Origin, values->kernel->num_nodes);
    bool *is_unknown = NEW_ARRAY(values->c, bool, parameters->count);
    PointerViews views = {0};
    VEC_EACH (item, nodes) {
        const Node *node = *item;
        if (node->op == TILE_PARAMETER && parameters->items[node->index].indirection > 0)
            origins[node->id].parameter = node;
        for (int i = 0; i < node->num_operands; i++) {
            const Node *parameter = node->operands[i] ? origins[node->operands[i]->id].parameter : NULL;
            if (parameter && !follow(values, node, i, origins, &views))
                is_unknown[parameter->index] = true;
        }
    }
    for (int i = 0; i < parameters->count; i++)
        if (is_unknown[i])
            VEC_PUSH(values->c, &views, (PointerView){.parameter = i});
    return views;
}

/* Whether a value may be an address that the kernel has found for itself, given that of the nodes before it. */
static bool is_foreign(const TileKernel *kernel, const Node *node, const bool *foreign) {
    switch (node->op) {
    case TILE_PARAMETER:
        return kernel->parameters.items[node->index].indirection == 0;
    case TILE_WORKSPACE:
        return false;
    case TILE_GLOBAL:
    case TILE_DESCRIBE:
    case TILE_ADDRESS:
    case TILE_GET:
        return foreign[node->operands[0]->id];
    case TILE_ARITH:
        if (node->arith.op == ARITH_SELECT)
            return foreign[node->operands[1]->id] || foreign[node->operands[2]->id];
        for (int i = 0; i < node->num_operands; i++)
            if (!foreign[node->operands[i]->id])
                return node->type.dtype == DTYPE_BOOL;
        return true;
    default:
        return true;
    }
}

bool writes_elsewhere(Compiler *c, const TileKernel *kernel, const Nodes *nodes) {
    bool *foreign = NEW_ARRAY(c, bool, kernel->num_nodes);
    /* A loop may carry an address from a later assignment to an earlier use. */
    bool has_changed = true;
    for (int round = 0; has_changed; round++) {
        has_changed = false;
        for (int i = 0; round == ROUNDS_BEFORE_GIVING_UP && i < kernel->variables.count; i++)
            foreign[kernel->variables.items[i]->id] = true;
        VEC_EACH (item, nodes) {
            const Node *node = *item;
            foreign[node->id] = is_foreign(kernel, node, foreign);
            if (node->op == TILE_SET && foreign[node->operands[1]->id] && !foreign[node->operands[0]->id])
                has_changed = foreign[node->operands[0]->id] = true;
            bool writes = node->op == TILE_STORE || node->op == TILE_ATOMIC || node->op == TILE_TMA_STORE;
            const Node *memory = writes ? node->operands[TRANSFER_MEMORY] : NULL;
            if (memory && memory->type.kind == TYPE_GLOBAL && foreign[memory->id])
                return true;
        }
    }
    return false;
}
