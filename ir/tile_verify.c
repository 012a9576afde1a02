/* Checks that a kernel is well formed: links, visibility, operands and the nesting of control. */
#include "base/diagnostic.h"
#include "ir/tile_build.h"

#include <string.h>

typedef struct Verifier {
    Compiler *c;
    const TileKernel *kernel;
    const Node **visible; /* by id */
    const Node *node;     /* being checked */
} Verifier;

#define REQUIRE(v, condition)      \
    do {                           \
        if (!(condition))          \
            reject(v, #condition); \
    } while (0)

static _Noreturn void reject(const Verifier *v, const char *requirement) {
    const Node *node = v->node;
    fail_internal(v->c, node->site, "malformed tile IR: %s (node %d, giving %s) needs %s",
                  node->op == TILE_ARITH ? arith_name(node->arith.op) : tile_op_name(node->op), node->id,
                  type_string(v->c, &node->type), requirement);
}

static const char *const operand_letters[NUM_TILE_OPS] = {
#define TILE_OP(id, name, operands, ...) [TILE_##id] = (operands),
#include "ir/tile_ops.def"
#undef TILE_OP
};

static bool is_optional(char letter) {
    return letter == 'I' || letter == 'T' || letter == 'N';
}

static bool fits_letter(const Node *operand, char letter) {
    static const char *const letters[] = {[TYPE_NONE] = "",       [TYPE_SCALAR] = "iIx", [TYPE_TILE] = "tTxa",
                                          [TYPE_SHARED] = "smao", [TYPE_GLOBAL] = "gm",  [TYPE_TMEM] = "nNo"};
    if (!operand)
        return is_optional(letter);
    if (operand->op == TILE_VARIABLE)
        return letter == 'v';
    return strchr(letters[operand->type.kind], letter) != NULL;
}

static void check_operands(const Verifier *v, const Node *node) {
    const char *letter = operand_letters[node->op];
    for (int i = 0; i < node->num_operands; i++) {
        const Node *operand = node->operands[i];
        if (!*letter)
            reject(v, "fewer operands");
        if (operand && v->visible[operand->id] != operand)
            reject(v, format_string(v->c, "operand %d, a %s, to be visible", i, tile_op_name(operand->op)));
        if (!fits_letter(operand, *letter))
            reject(v, format_string(v->c, "an operand %d of kind '%c'", i, *letter));
        letter += letter[1] != '*';
    }
    for (; *letter && letter[1] != '*'; letter++)
        if (!is_optional(*letter))
            reject(v, "more operands");
}

static bool same_shape(const Node *a, const Node *b) {
    return a->type.kind == b->type.kind && shape_equal(&a->type.shape, &b->type.shape);
}

static bool same_type(const Node *a, const Node *b) {
    return same_shape(a, b) && a->type.dtype == b->type.dtype;
}

static bool broadcasts_to(const Shape *from, const Shape *to) {
    for (int axis = 0; axis < from->rank; axis++)
        if (from->extent[axis] != 1 && from->extent[axis] != to->extent[axis])
            return false;
    return from->rank == to->rank;
}

static bool is_index(const Node *node) {
    return node->type.dtype == DTYPE_I32 || node->type.dtype == DTYPE_I64;
}

static void check_arith(const Verifier *v, const Node *node) {
    ArithOp op = node->arith.op;
    REQUIRE(v, node->num_operands == arith_arity(op));
    REQUIRE(v, !arith_yields_boolean(op) || node->type.dtype == DTYPE_BOOL);
    for (int i = 0; i < node->num_operands; i++) {
        Dtype expected = node->type.dtype;
        if (arith_yields_boolean(op) || op == ARITH_CAST || op == ARITH_BITCAST)
            expected = node->operands[0]->type.dtype;
        else if (op == ARITH_SELECT && i == 0)
            expected = DTYPE_BOOL;
        else if ((op == ARITH_SHL || op == ARITH_SHR) && i == 1)
            expected = DTYPE_U32;
        REQUIRE(v, same_shape(node->operands[i], node));
        REQUIRE(v, node->operands[i]->type.dtype == expected);
    }
}

static void check_transfer(const Verifier *v, const Node *node) {
    const Type *memory = &node->operands[TRANSFER_MEMORY]->type;
    int num_listed = node->transfer.im2col ? NUM_IM2COL_LISTS * im2col_spatial_rank(memory->shape.rank) : 0;
    REQUIRE(v, node->num_operands == TRANSFER_OFFSETS + memory->shape.rank + num_listed);
    REQUIRE(v, !node->transfer.im2col || (node->op == TILE_TMA_LOAD && num_listed > 0));
    const Shape *shape = transfer_shape(node);
    const Node *data = node->operands[TRANSFER_DATA], *mask = node->operands[TRANSFER_MASK];
    bool may_round = (node->op == TILE_TMA_LOAD || node->op == TILE_TMA_PREFETCH) && memory->dtype == DTYPE_F32;
    REQUIRE(v, !data || data->type.dtype == memory->dtype || (may_round && data->type.dtype == DTYPE_TF32));
    REQUIRE(v, !mask || (mask->type.dtype == DTYPE_BOOL && broadcasts_to(&mask->type.shape, shape)));
    for (int k = 0; k < shape->rank; k++)
        REQUIRE(v, node->transfer.dims[k] >= NO_AXIS && node->transfer.dims[k] < memory->shape.rank);
    for (int i = TRANSFER_OFFSETS; i < node->num_operands; i++) {
        const Node *offset = node->operands[i];
        REQUIRE(v, is_index(offset));
        REQUIRE(v, offset->type.kind == TYPE_SCALAR || broadcasts_to(&offset->type.shape, shape));
    }
}

static void check_product(const Verifier *v, const Node *node) {
    const Shape *a = &node->operands[0]->type.shape, *b = &node->operands[1]->type.shape;
    const Shape *sum = &node->operands[2]->type.shape;
    REQUIRE(v, a->rank == 2 && b->rank == 2 && sum->rank == 2);
    REQUIRE(v, a->extent[0] == sum->extent[0] && a->extent[1] == b->extent[0] && b->extent[1] == sum->extent[1]);
}

/* The ops whose result holds elements of their first operand. */
static void check_rearrangement(const Verifier *v, const Node *node) {
    const Type *x = &node->operands[0]->type;
    const Shape *shape = &node->type.shape;
    REQUIRE(v, node->type.dtype == x->dtype);
    switch (node->op) {
    case TILE_BROADCAST:
        REQUIRE(v, node->type.kind == TYPE_TILE);
        REQUIRE(v, x->kind == TYPE_SCALAR || broadcasts_to(&x->shape, shape));
        break;
    case TILE_REDUCE:
        REQUIRE(v, broadcasts_to(shape, &x->shape));
        break;
    case TILE_PERMUTE:
        REQUIRE(v, shape->rank == x->shape.rank);
        for (int k = 0; k < shape->rank; k++)
            REQUIRE(v, shape->extent[k] == x->shape.extent[node->dims[k]]);
        break;
    case TILE_SLICE:
    case TILE_SUBVIEW:
        REQUIRE(v, node->num_operands == 1 + x->shape.rank);
        REQUIRE(v, node->op == TILE_SUBVIEW || shape->rank == x->shape.rank);
        for (int i = 1; i < node->num_operands; i++)
            REQUIRE(v, node->operands[i]->type.dtype == DTYPE_I32);
        break;
    default:
        REQUIRE(v, shape_size(shape) == shape_size(&x->shape));
    }
}

/* A block that runs per element is a function of its own, so control does not leave it. */
static bool is_in_loop(const Node *node) {
    for (const Node *outer = node->region->parent; outer && !node_runs_per_element(outer);
         outer = outer->region->parent)
        if (outer->op == TILE_FOR || outer->op == TILE_LOOP)
            return true;
    return false;
}

static void check_control(const Verifier *v, const Node *node) {
    const Node *parent = node->region->parent;
    Node *const *operands = node->operands;
    switch (node->op) {
    case TILE_ARGUMENT:
        REQUIRE(v, parent && (parent->op == TILE_FOR || node_runs_per_element(parent)));
        break;
    case TILE_YIELD:
        REQUIRE(v, parent && node_runs_per_element(parent) && !node->next);
        REQUIRE(v, operands[0]->type.dtype == parent->type.dtype);
        break;
    case TILE_GENERATE:
    case TILE_INLINE_PTX:
        REQUIRE(v, node->blocks[0] && node->blocks[0]->last && node->blocks[0]->last->op == TILE_YIELD);
        break;
    case TILE_IF:
        REQUIRE(v, node->blocks[0] && operands[0]->type.dtype == DTYPE_BOOL);
        break;
    case TILE_FOR:
        REQUIRE(v, is_index(operands[0]) && same_type(operands[0], operands[1]) && same_type(operands[0], operands[2]));
        REQUIRE(v, node->blocks[0] && node->blocks[0]->first && node->blocks[0]->first->op == TILE_ARGUMENT);
        break;
    case TILE_LOOP:
        REQUIRE(v, node->blocks[0]);
        break;
    case TILE_GROUP:
        REQUIRE(v, node->blocks[0] && node->blocks[0]->threads.count > 0 && node->blocks[0]->threads.copies > 0);
        REQUIRE(v, range_contains(node->region->threads, node->blocks[0]->threads));
        break;
    case TILE_BREAK:
    case TILE_CONTINUE:
        REQUIRE(v, is_in_loop(node));
        break;
    default:
        REQUIRE(v, !node->blocks[0] && !node->blocks[1]);
    }
}

static void check_types(const Verifier *v, const Node *node) {
    Node *const *operands = node->operands;
    if (node_is_transfer(node) || node->op == TILE_ADDRESS)
        return check_transfer(v, node);
    switch (node->op) {
    case TILE_ARITH:
        return check_arith(v, node);
    case TILE_INLINE_PTX:
        for (int i = 0; i < node->num_operands; i++)
            REQUIRE(v, same_shape(operands[i], node));
        break;
    case TILE_PARAMETER:
        REQUIRE(v, node->index >= 0 && node->index < v->kernel->parameters.count);
        break;
    case TILE_GET:
    case TILE_CONVERT:
    case TILE_SCAN:
    case TILE_MAP_SHARED:
    case TILE_PEER:
        REQUIRE(v, same_type(node, operands[0]));
        break;
    case TILE_SET:
        REQUIRE(v, same_type(operands[0], operands[1]));
        break;
    case TILE_DOT:
        REQUIRE(v, same_type(node, operands[2]));
        return check_product(v, node);
    case TILE_WGMMA:
        REQUIRE(v, operands[3]->type.dtype == DTYPE_BOOL);
        return check_product(v, node);
    case TILE_GLOBAL:
    case TILE_DESCRIBE:
        REQUIRE(v, node->num_operands == 1 + 2 * node->type.shape.rank);
        break;
    case TILE_ITEM:
    case TILE_BROADCAST:
    case TILE_RESHAPE:
    case TILE_PERMUTE:
    case TILE_SLICE:
    case TILE_REDUCE:
    case TILE_SUBVIEW:
    case TILE_RESHAPE_SHARED:
        return check_rearrangement(v, node);
    default:
        break;
    }
}

static void make_visible(Verifier *v, const Node *node) {
    v->node = node;
    REQUIRE(v, node->id >= 0 && node->id < v->kernel->num_nodes && !v->visible[node->id]);
    REQUIRE(v, !node->layout || shape_equal(&node->layout->shape,
                                            node_is_transfer(node) ? transfer_shape(node) : &node->type.shape));
    v->visible[node->id] = node;
}

static void verify_region(Verifier *v, const Region *region) {
    for (const Node *node = region->first, *prev = NULL; node; prev = node, node = node->next) {
        v->node = node;
        REQUIRE(v, node->region == region && node->prev == prev && (node->next || region->last == node));
        REQUIRE(v, node->op != TILE_VARIABLE);
        check_operands(v, node);
        check_types(v, node);
        check_control(v, node);
        for (int i = 0; i < COUNT_OF(node->blocks) && node->blocks[i]; i++) {
            v->node = node;
            REQUIRE(v, node->blocks[i]->parent == node);
            REQUIRE(v, node->op == TILE_GROUP || range_equal(node->blocks[i]->threads, region->threads));
            verify_region(v, node->blocks[i]);
        }
        make_visible(v, node);
    }
    for (const Node *node = region->first; node; node = node->next)
        v->visible[node->id] = NULL;
}

void tile_verify(Compiler *c, const TileKernel *kernel) {
    Verifier verifier = {.c = c, .kernel = kernel, .visible = NEW_ARRAY(c, const Node *, kernel->num_nodes)};
    for (int i = 0; i < kernel->variables.count; i++)
        make_visible(&verifier, kernel->variables.items[i]);
    verify_region(&verifier, &kernel->body);
}
