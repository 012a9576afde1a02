/* Walks the program until the facts of its variables settle. A bound that keeps moving is widened to the dtype's
 * limit; one more walk then wins back what a remainder or a minimum guarantees. */
#include "passes/analysis/ranges.h"

#include "base/integer.h"

enum { WALKS_BEFORE_WIDENING = 2, WALKS_BEFORE_GIVING_UP = 10, MAX_GRID_YZ = 65535, MAX_SM_COUNT = 1 << 16 };
enum { WORKSPACE_ZEROS = 7, BARRIER_ZEROS = 3 };
enum { MASK_BITS = 64 };

typedef struct Stored {
    bool seen;
    Facts facts;
} Stored;

typedef struct Analysis {
    const TileKernel *kernel;
    const int *parameter_zeros;
    Stored *assumed, *stored; /* by `slot`: what GETs read in this walk, and what its SETs have stored */
    int first_variable;       /* the least of their ids, which the rename pass has left close together */
    const Node *grid;         /* once the walk has passed it */
} Analysis;

static int slot(const Analysis *a, const Node *variable) {
    return variable->id - a->first_variable;
}

static Facts between(int64_t min, int64_t max) {
    return (Facts){min, max, min == max ? trailing_zeros((uint64_t)min) : 0};
}

static Facts multiple_of(Dtype dtype, int zeros) {
    Facts facts = facts_unknown(dtype);
    facts.zeros = zeros;
    return facts;
}

static Facts special_facts(const Analysis *a, const Node *node) {
    const TileKernel *kernel = a->kernel;
    int axis = node->special.axis;
    int64_t max_blocks = axis == 0 ? INT32_MAX : MAX_GRID_YZ;
    if (a->grid && a->grid->operands[axis]->facts.max > 0 && a->grid->operands[axis]->facts.max < max_blocks)
        max_blocks = a->grid->operands[axis]->facts.max;
    switch (node->special.which) {
    case SPECIAL_BLOCK_INDEX:
        return between(0, max_blocks - 1);
    case SPECIAL_GRID_DIM:
        return between(1, max_blocks);
    case SPECIAL_BLOCK_IN_CLUSTER:
        return between(0, kernel->cluster[axis] - 1);
    case SPECIAL_CLUSTER_DIM:
        return between(kernel->cluster[axis], kernel->cluster[axis]);
    case SPECIAL_CLUSTER_RANK:
        return between(0, kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2] - 1);
    default:
        return facts_unknown(node->type.dtype);
    }
}

static Facts counter_facts(const Node *loop) {
    Facts start = loop->operands[0]->facts, stop = loop->operands[1]->facts, step = loop->operands[2]->facts;
    Facts facts = {start.min, start.max, min_int(start.zeros, step.zeros)};
    if (step.max > 0 && stop.max > facts.max)
        facts.max = stop.max - 1;
    if (step.min < 0 && stop.min < facts.min)
        facts.min = stop.min + 1;
    return facts;
}

static Facts argument_facts(const Node *node) {
    const Node *parent = node->region->parent;
    if (parent->op == TILE_INLINE_PTX)
        return facts_unknown(node->type.dtype);
    return parent->op == TILE_FOR ? counter_facts(parent) : between(0, parent->type.shape.extent[node->index] - 1);
}

static Facts arith_facts(const Node *node) {
    Facts operands[3] = {{0}};
    for (int i = 0; i < node->num_operands; i++)
        operands[i] = node->operands[i]->facts;
    const Node *typed = node->operands[node->arith.op == ARITH_SELECT];
    return facts_of_arith(node->arith.op, node->type.dtype, typed->type.dtype, operands);
}

static Facts variable_facts(Analysis *a, const Node *variable) {
    Stored *assumed = &a->assumed[slot(a, variable)];
    if (!assumed->seen) {
        const Stored *so_far = &a->stored[slot(a, variable)];
        *assumed = (Stored){true, so_far->seen ? so_far->facts : facts_unknown(variable->type.dtype)};
    }
    return assumed->facts;
}

static Facts node_facts(Analysis *a, const Node *node) {
    switch (node->op) {
    case TILE_CONSTANT:
        return facts_constant((Constant){node->type.dtype, node->bits});
    case TILE_PARAMETER:
        return multiple_of(node->type.dtype, a->parameter_zeros[node->index]);
    case TILE_SPECIAL:
        return special_facts(a, node);
    case TILE_SM_COUNT:
        return between(1, MAX_SM_COUNT);
    case TILE_GROUP_INDEX:
        return between(0, node->region->threads.copies - 1);
    case TILE_ARGUMENT:
        return argument_facts(node);
    case TILE_FAST_DIV:
        return between(0, INT32_MAX);
    case TILE_QUERY_CANCEL:
        return between(0, node->index == CANCEL_GRANTED ? 1 : INT32_MAX - 1);
    case TILE_BARRIERS:
        return multiple_of(node->type.dtype, BARRIER_ZEROS);
    case TILE_WORKSPACE:
        return multiple_of(node->type.dtype, WORKSPACE_ZEROS);
    case TILE_ARITH:
        return arith_facts(node);
    case TILE_GET:
        return node->type.kind == TYPE_SCALAR ? variable_facts(a, node->operands[0]) : facts_unknown(node->type.dtype);
    case TILE_BROADCAST:
    case TILE_RESHAPE:
    case TILE_PERMUTE:
    case TILE_CONVERT:
    case TILE_ITEM:
        return node->operands[0]->facts;
    default:
        return facts_unknown(node->type.dtype);
    }
}

static void walk(Analysis *a, const Nodes *nodes) {
    a->grid = NULL;
    VEC_EACH (variable, &a->kernel->variables)
        a->stored[slot(a, *variable)].seen = false;
    VEC_EACH (item, nodes) {
        Node *node = *item;
        if (node->type.kind == TYPE_SCALAR || node->type.kind == TYPE_TILE)
            node->facts = node_facts(a, node);
        if (node->op == TILE_GRID)
            a->grid = node;
        if (node->op == TILE_SET) {
            Stored *stored = &a->stored[slot(a, node->operands[0])];
            Facts value = node->operands[1]->facts;
            *stored = (Stored){true, stored->seen ? facts_join(stored->facts, value) : value};
        }
    }
}

/* Makes each variable's assumption cover what was stored. Returns whether any had to change. */
static bool widen(Analysis *a, int walks) {
    bool changed = false;
    VEC_EACH (variable, &a->kernel->variables) {
        Stored *assumed = &a->assumed[slot(a, *variable)];
        const Stored *stored = &a->stored[slot(a, *variable)];
        if (!assumed->seen || !stored->seen)
            continue;
        Facts old = assumed->facts, joined = facts_join(old, stored->facts);
        if (joined.min == old.min && joined.max == old.max && joined.zeros == old.zeros)
            continue;
        Facts limit = facts_unknown((*variable)->type.dtype);
        if (walks >= WALKS_BEFORE_WIDENING) {
            joined.min = joined.min < old.min ? limit.min : joined.min;
            joined.max = joined.max > old.max ? limit.max : joined.max;
        }
        assumed->facts = joined;
        changed = true;
    }
    return changed;
}

void analyse_ranges(Compiler *c, TileKernel *kernel, const Nodes *nodes, const int *parameter_zeros) {
    int first = kernel->num_nodes, end = 0;
    VEC_EACH (variable, &kernel->variables) {
        first = min_int(first, (*variable)->id);
        end = max_int(end, (*variable)->id + 1);
    }
    int count = max_int(end - first, 0);
    Analysis a = {kernel, parameter_zeros, NEW_ARRAY(c, Stored, count), NEW_ARRAY(c, Stored, count), first, NULL};
    int walks = 0;
    do {
        walk(&a, nodes);
        walks++;
    } while (widen(&a, walks) && walks < WALKS_BEFORE_GIVING_UP);
    if (walks == 1)
        return;
    VEC_EACH (variable, &kernel->variables) {
        const Stored *stored = &a.stored[slot(&a, *variable)];
        bool settled = walks < WALKS_BEFORE_GIVING_UP && stored->seen;
        a.assumed[slot(&a, *variable)] =
            (Stored){true, settled ? stored->facts : facts_unknown((*variable)->type.dtype)};
    }
    walk(&a, nodes);
}

/* The parameters, among 64 from `first`, that the facts of each node's operands may follow from. */
static void trace_parameters(Dependents *d, const Nodes *nodes, int first) {
    for (int at = 0; at < nodes->count; at++) {
        const Node *node = nodes->items[at];
        const Node *reader = node->op == TILE_ARGUMENT ? node->region->parent : node;
        uint64_t mask = 0;
        for (int i = 0; i < reader->num_operands; i++)
            if (reader->operands[i])
                mask |= d->by_id[reader->operands[i]->id];
        if (node->op == TILE_PARAMETER && node->index >= first && node->index < first + MASK_BITS)
            mask = (uint64_t)1 << (node->index - first);
        d->by_position[at] = mask;
        d->by_id[node->id] = node->op == TILE_LOAD || node->op == TILE_ATOMIC ? 0 : mask;
    }
}

void find_dependents(Compiler *c, const TileKernel *kernel, const Nodes *nodes, int parameter, Dependents *d) {
    int first = parameter - parameter % MASK_BITS;
    if (!d->by_id) {
        d->by_id = NEW_ARRAY(c, uint64_t, kernel->num_nodes);
        d->by_position = NEW_ARRAY(c, uint64_t, nodes->count);
        d->first = -1;
    }
    if (d->first != first)
        trace_parameters(d, nodes, first);
    d->first = first;
    d->nodes.count = 0;
    d->are_all = false;
    for (int at = 0; at < nodes->count && !d->are_all; at++) {
        if (!(d->by_position[at] >> (parameter - first) & 1))
            continue;
        VEC_PUSH(c, &d->nodes, nodes->items[at]);
        d->are_all = nodes->items[at]->op == TILE_SET || nodes->items[at]->op == TILE_GRID;
    }
}

void update_ranges(const TileKernel *kernel, const Nodes *dependents, const int *parameter_zeros) {
    Analysis a = {.kernel = kernel, .parameter_zeros = parameter_zeros};
    VEC_EACH (node, dependents)
        if ((*node)->op != TILE_GET && ((*node)->type.kind == TYPE_SCALAR || (*node)->type.kind == TYPE_TILE))
            (*node)->facts = node_facts(&a, *node);
}
