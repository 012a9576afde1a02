/* Queries on tile IR nodes and thread ranges, and the cloning of a kernel. */
#include "ir/tile.h"

static const struct {
    const char *name;
    Effects effects;
} op_table[NUM_TILE_OPS] = {
#define TILE_OP(id, name, operands, effects) [TILE_##id] = {#name, effects},
#include "ir/tile_ops.def"
#undef TILE_OP
};

const char *tile_op_name(TileOp op) {
    return op_table[op].name;
}

bool node_runs_per_element(const Node *node) {
    return node->op == TILE_GENERATE || node->op == TILE_INLINE_PTX;
}

/* Branches and loops inside such a block end with it, so only a way out of the kernel counts as control. */
static Effects block_effects(const Region *block) {
    Effects effects = FX_NONE;
    for (const Node *node = block ? block->first : NULL; node; node = node->next) {
        Effects own = op_table[node->op].effects;
        effects |= node->op == TILE_EXIT ? own : own & ~FX_CONTROL;
        effects |= block_effects(node->blocks[0]) | block_effects(node->blocks[1]);
    }
    return effects;
}

Effects node_effects(const Node *node) {
    return node_runs_per_element(node) ? block_effects(node->blocks[0]) : op_table[node->op].effects;
}

const char *type_string(Compiler *c, const Type *type) {
    const char *dtype = dtype_name(type->dtype);
    switch (type->kind) {
    case TYPE_SCALAR:
        return dtype;
    case TYPE_TILE:
        return format_string(c, "%s%s", dtype, shape_string(c, &type->shape));
    case TYPE_SHARED:
        return format_string(c, "shared %s%s", dtype, shape_string(c, &type->shape));
    case TYPE_TMEM:
        return format_string(c, "tensor-memory %s%s", dtype, shape_string(c, &type->shape));
    case TYPE_GLOBAL:
        return format_string(c, "rank-%d global %s", type->shape.rank, dtype);
    default:
        return "nothing";
    }
}

const char *node_description(Compiler *c, const Node *node) {
    static const char *const nouns[] = {[TYPE_SCALAR] = "scalar",
                                        [TYPE_TILE] = "tile",
                                        [TYPE_SHARED] = "tensor",
                                        [TYPE_GLOBAL] = "tensor",
                                        [TYPE_TMEM] = "tensor"};
    if (node->name)
        return format_string(c, "'%s'", node->name);
    if (node->type.kind == TYPE_NONE)
        return format_string(c, "this %s", tile_op_name(node->op));
    return format_string(c, "this %s %s", type_string(c, &node->type), nouns[node->type.kind]);
}

bool node_is_transfer(const Node *node) {
    switch (node->op) {
    case TILE_LOAD:
    case TILE_STORE:
    case TILE_ATOMIC:
    case TILE_COPY_ASYNC:
    case TILE_TMA_LOAD:
    case TILE_TMA_STORE:
    case TILE_TMA_PREFETCH:
        return true;
    default:
        return false;
    }
}

const Shape *transfer_shape(const Node *transfer) {
    bool has_data = transfer->op != TILE_LOAD && transfer->op != TILE_ADDRESS;
    return has_data ? &transfer->operands[TRANSFER_DATA]->type.shape : &transfer->type.shape;
}

Node *im2col_operand(const Node *load, Im2colList list, int axis) {
    int rank = load->operands[TRANSFER_MEMORY]->type.shape.rank;
    return load->operands[TRANSFER_OFFSETS + rank + (int)list * im2col_spatial_rank(rank) + axis - 1];
}

Node *tmem_root(Node *tensor) {
    while (tensor->op != TILE_TMEM_ALLOC)
        tensor = tensor->operands[0];
    return tensor;
}

static int copy_begin(ThreadRange range, int copy) {
    return range.begin + copy * range.pitch;
}

bool range_equal(ThreadRange a, ThreadRange b) {
    return a.begin == b.begin && a.count == b.count && a.copies == b.copies && a.pitch == b.pitch;
}

/* The last copy that begins at or before the thread, or else the first. */
static int nearest_copy(ThreadRange range, int thread) {
    int copy = range.pitch > 0 && thread > range.begin ? (thread - range.begin) / range.pitch : 0;
    return copy < range.copies ? copy : range.copies - 1;
}

static bool one_copy_contains(ThreadRange range, int begin, int count) {
    int first = copy_begin(range, nearest_copy(range, begin));
    return range.copies > 0 && first <= begin && begin + count <= first + range.count;
}

bool range_contains(ThreadRange outer, ThreadRange inner) {
    if (range_equal(outer, inner))
        return true;
    for (int copy = 0; copy < inner.copies; copy++)
        if (!one_copy_contains(outer, copy_begin(inner, copy), inner.count))
            return false;
    return true;
}

bool range_overlaps(ThreadRange a, ThreadRange b) {
    for (int i = 0; i < a.copies; i++)
        for (int j = 0; j < b.copies; j++)
            if (copy_begin(a, i) < copy_begin(b, j) + b.count && copy_begin(b, j) < copy_begin(a, i) + a.count)
                return true;
    return false;
}

const char *range_string(Compiler *c, ThreadRange range) {
    const char *first = range.count == 1
                            ? format_string(c, "thread %d", range.begin)
                            : format_string(c, "threads %d..%d", range.begin, range.begin + range.count - 1);
    if (range.copies <= 1)
        return first;
    return format_string(c, "%s (%d times, %d apart)", first, range.copies, range.pitch);
}

/* `clones` is indexed by id. Every operand comes before its reader, so it has been cloned already. */
static Node *clone_node(Compiler *c, const Node *node, Node **clones) {
    Node *clone = COPY_ARRAY(c, Node, node, 1);
    clone->operands = NEW_ARRAY(c, Node *, node->num_operands);
    for (int i = 0; i < node->num_operands; i++)
        clone->operands[i] = node->operands[i] ? clones[node->operands[i]->id] : NULL;
    clones[node->id] = clone;
    return clone;
}

static void clone_region(Compiler *c, const Region *from, Region *to, Node *parent, Node **clones) {
    *to = (Region){.parent = parent, .threads = from->threads};
    for (const Node *node = from->first; node; node = node->next) {
        Node *clone = clone_node(c, node, clones);
        clone->region = to;
        clone->prev = to->last;
        *(to->last ? &to->last->next : &to->first) = clone;
        to->last = clone;
        for (int i = 0; i < COUNT_OF(node->blocks); i++) {
            if (!node->blocks[i])
                continue;
            clone->blocks[i] = NEW(c, Region);
            clone_region(c, node->blocks[i], clone->blocks[i], clone, clones);
        }
    }
}

TileKernel *tile_clone(Compiler *c, const TileKernel *kernel) {
    TileKernel *clone = COPY_ARRAY(c, TileKernel, kernel, 1);
    Node **clones = NEW_ARRAY(c, Node *, kernel->num_nodes);
    clone->parameters = (Parameters){0};
    for (int i = 0; i < kernel->parameters.count; i++)
        VEC_PUSH(c, &clone->parameters, kernel->parameters.items[i]);
    clone->assumptions = (__typeof__(clone->assumptions)){0};
    for (int i = 0; i < kernel->assumptions.count; i++)
        VEC_PUSH(c, &clone->assumptions, kernel->assumptions.items[i]);
    clone->variables = (Nodes){0};
    for (int i = 0; i < kernel->variables.count; i++)
        VEC_PUSH(c, &clone->variables, clone_node(c, kernel->variables.items[i], clones));
    clone_region(c, &kernel->body, &clone->body, NULL, clones);
    return clone;
}
