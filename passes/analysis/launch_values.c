#include "passes/analysis/launch_values.h"

#include "base/diagnostic.h"
#include "base/integer.h"

enum { WORKSPACE_ALIGNMENT = 128 };

const LaunchExpr *launch_leaf(Compiler *c, LaunchOp op, int64_t value) {
    return launch_expr(c, op, value, NULL, NULL, NULL);
}

const LaunchExpr *launch_constant(Compiler *c, int64_t value) {
    return launch_leaf(c, LAUNCH_CONSTANT, value);
}

const LaunchExpr *launch_binary(Compiler *c, LaunchOp op, const LaunchExpr *x, const LaunchExpr *y) {
    return launch_expr(c, op, 0, x, y, NULL);
}

static const LaunchExpr *is_zero(Compiler *c, const LaunchExpr *x) {
    return launch_binary(c, LAUNCH_EQ, x, launch_constant(c, 0));
}

static const LaunchExpr *less(Compiler *c, Dtype dtype, const LaunchExpr *x, const LaunchExpr *y) {
    if (dtype == DTYPE_U64) {
        x = launch_binary(c, LAUNCH_XOR, x, launch_constant(c, INT64_MIN));
        y = launch_binary(c, LAUNCH_XOR, y, launch_constant(c, INT64_MIN));
    }
    return launch_binary(c, LAUNCH_LT, x, y);
}

static const LaunchExpr *choose(Compiler *c, const LaunchExpr *test, const LaunchExpr *x, const LaunchExpr *y) {
    return launch_expr(c, LAUNCH_SELECT, 0, test, x, y);
}

static const LaunchExpr *shift_in_zeros(Compiler *c, const LaunchExpr *x, const LaunchExpr *count) {
    const LaunchExpr *shorter = launch_binary(c, LAUNCH_SUB, count, launch_constant(c, 1));
    const LaunchExpr *kept = launch_binary(c, LAUNCH_SHR, launch_constant(c, INT64_MAX), shorter);
    return choose(c, count, launch_binary(c, LAUNCH_AND, launch_binary(c, LAUNCH_SHR, x, count), kept), x);
}

/* The launcher divides only with signs. Twice the quotient of half of `x` is right, or one too small. */
static const LaunchExpr *divide_uint64(Compiler *c, ArithOp op, const LaunchExpr *x, const LaunchExpr *y) {
    const LaunchExpr *zero = launch_constant(c, 0), *one = launch_constant(c, 1);
    const LaunchExpr *half = launch_binary(c, LAUNCH_DIV, shift_in_zeros(c, x, one), y);
    const LaunchExpr *quotient =
        choose(c, launch_binary(c, LAUNCH_LT, y, zero), zero, launch_binary(c, LAUNCH_SHL, half, one));
    const LaunchExpr *rest = launch_binary(c, LAUNCH_SUB, x, launch_binary(c, LAUNCH_MUL, quotient, y));
    const LaunchExpr *is_right = less(c, DTYPE_U64, rest, y);
    if (op == ARITH_MOD)
        return choose(c, is_right, rest, launch_binary(c, LAUNCH_SUB, rest, y));
    return choose(c, is_right, quotient, launch_binary(c, LAUNCH_ADD, quotient, one));
}

/* The result before it wraps to its dtype, or NULL. */
static const LaunchExpr *arith_value(Compiler *c, const Node *node, const LaunchExpr *const *in) {
    static const LaunchOp direct[NUM_ARITH_OPS] = {
        [ARITH_ADD] = LAUNCH_ADD, [ARITH_SUB] = LAUNCH_SUB, [ARITH_MUL] = LAUNCH_MUL,
        [ARITH_DIV] = LAUNCH_DIV, [ARITH_MOD] = LAUNCH_MOD, [ARITH_FLOOR_DIV] = LAUNCH_FLOOR_DIV,
        [ARITH_AND] = LAUNCH_AND, [ARITH_OR] = LAUNCH_OR,   [ARITH_XOR] = LAUNCH_XOR,
        [ARITH_SHL] = LAUNCH_SHL, [ARITH_SHR] = LAUNCH_SHR, [ARITH_EQ] = LAUNCH_EQ,
    };
    Dtype dtype = node->operands[0]->type.dtype;
    const LaunchExpr *zero = launch_constant(c, 0);
    ArithOp op = node->arith.op;
    if (dtype == DTYPE_U64 && (op == ARITH_DIV || op == ARITH_FLOOR_DIV || op == ARITH_MOD))
        return divide_uint64(c, op, in[0], in[1]);
    if (dtype == DTYPE_U64 && op == ARITH_SHR)
        return shift_in_zeros(c, in[0], in[1]);
    switch (op) {
    case ARITH_NEG:
        return launch_binary(c, LAUNCH_SUB, zero, in[0]);
    case ARITH_ABS:
        return choose(c, less(c, dtype, in[0], zero), launch_binary(c, LAUNCH_SUB, zero, in[0]), in[0]);
    case ARITH_NOT:
        return launch_binary(c, LAUNCH_XOR, in[0], launch_constant(c, dtype == DTYPE_BOOL ? 1 : -1));
    case ARITH_MIN:
        return choose(c, less(c, dtype, in[0], in[1]), in[0], in[1]);
    case ARITH_MAX:
        return choose(c, less(c, dtype, in[0], in[1]), in[1], in[0]);
    case ARITH_NE:
        return is_zero(c, launch_binary(c, LAUNCH_EQ, in[0], in[1]));
    case ARITH_LT:
        return less(c, dtype, in[0], in[1]);
    case ARITH_GT:
        return less(c, dtype, in[1], in[0]);
    case ARITH_LE:
        return is_zero(c, less(c, dtype, in[1], in[0]));
    case ARITH_GE:
        return is_zero(c, less(c, dtype, in[0], in[1]));
    case ARITH_SELECT:
        return choose(c, in[0], in[1], in[2]);
    case ARITH_CAST:
    case ARITH_BITCAST:
        return in[0];
    default:
        return direct[op] ? launch_binary(c, direct[op], in[0], in[1]) : NULL;
    }
}

static bool is_comparison(ArithOp op) {
    return op == ARITH_EQ || op == ARITH_NE || op == ARITH_LT || op == ARITH_LE || op == ARITH_GT || op == ARITH_GE;
}

static bool compares_floats(const Node *node) {
    Dtype dtype = node->operands[0]->type.dtype;
    return (dtype == DTYPE_F32 || dtype == DTYPE_F64) && is_comparison(node->arith.op);
}

/* `op` is TRUNC, FLOOR or CEIL. A carry out of the mantissa raises the exponent, as it should. */
static const LaunchExpr *whole_float(Compiler *c, ArithOp op, Dtype dtype, const LaunchExpr *bits) {
    int mantissa_bits = dtype_table[dtype].mantissa_bits;
    const LaunchExpr *one = launch_constant(c, (int64_t)constant_from_double(dtype, 1).bits);
    const LaunchExpr *all_but_sign = launch_constant(c, (int64_t)low_bits(dtype_bits(dtype) - 1));
    const LaunchExpr *magnitude = launch_binary(c, LAUNCH_AND, bits, all_but_sign);
    const LaunchExpr *is_small = launch_binary(c, LAUNCH_LT, magnitude, one);
    const LaunchExpr *exponent =
        launch_binary(c, LAUNCH_SHR, launch_binary(c, LAUNCH_SUB, magnitude, one), launch_constant(c, mantissa_bits));
    const LaunchExpr *below_one =
        launch_binary(c, LAUNCH_SHR, launch_constant(c, (int64_t)low_bits(mantissa_bits)), exponent);
    const LaunchExpr *fraction = choose(c, is_small, magnitude, launch_binary(c, LAUNCH_AND, bits, below_one));
    const LaunchExpr *truncated = launch_binary(c, LAUNCH_SUB, bits, fraction);
    if (op == ARITH_TRUNC)
        return truncated;
    const LaunchExpr *step = choose(c, is_small, one, launch_binary(c, LAUNCH_ADD, below_one, launch_constant(c, 1)));
    const LaunchExpr *outwards = choose(c, fraction, launch_binary(c, LAUNCH_ADD, truncated, step), truncated);
    const LaunchExpr *is_positive = launch_binary(c, LAUNCH_EQ, bits, magnitude);
    return op == ARITH_CEIL ? choose(c, is_positive, outwards, truncated) : choose(c, is_positive, truncated, outwards);
}

/* NULL unless it is a constant, a parameter, or a parameter made whole. */
static const LaunchExpr *float_bits(Compiler *c, const Node *node) {
    if (node->op == TILE_CONSTANT)
        return launch_constant(c, (int64_t)node->bits);
    if (node->op == TILE_PARAMETER)
        return launch_leaf(c, LAUNCH_ARGUMENT, node->index);
    if (node->op != TILE_ARITH || node->operands[0]->op != TILE_PARAMETER)
        return NULL;
    ArithOp op = node->arith.op;
    if (op != ARITH_TRUNC && op != ARITH_FLOOR && op != ARITH_CEIL)
        return NULL;
    return whole_float(c, op, node->type.dtype, launch_leaf(c, LAUNCH_ARGUMENT, node->operands[0]->index));
}

/* Floats other than NaN are ordered as their bits are when read as a sign and a magnitude. NULL if the launcher does
 * not know those of both sides. */
static const LaunchExpr *float_comparison(Compiler *c, const Node *node) {
    bool is_wide = node->operands[0]->type.dtype == DTYPE_F64;
    const LaunchExpr *all_but_sign = launch_constant(c, is_wide ? INT64_MAX : INT32_MAX);
    const LaunchExpr *infinity = launch_constant(c, is_wide ? 0x7FF0000000000000 : 0x7F800000);
    const LaunchExpr *zero = launch_constant(c, 0), *has_nan = zero, *ranks[3] = {NULL};
    for (int i = 0; i < 2; i++) {
        const LaunchExpr *bits = float_bits(c, node->operands[i]);
        if (!bits)
            return NULL;
        const LaunchExpr *magnitude = launch_binary(c, LAUNCH_AND, bits, all_but_sign);
        const LaunchExpr *negated = launch_binary(c, LAUNCH_SUB, zero, magnitude);
        ranks[i] = choose(c, launch_binary(c, LAUNCH_EQ, bits, magnitude), magnitude, negated);
        has_nan = launch_binary(c, LAUNCH_OR, has_nan, launch_binary(c, LAUNCH_LT, infinity, magnitude));
    }
    const LaunchExpr *ordered = arith_value(c, node, ranks);
    return choose(c, has_nan, launch_constant(c, node->arith.op == ARITH_NE), ordered);
}

static const LaunchExpr *wrap(Compiler *c, const Node *node, const LaunchExpr *exact) {
    Dtype dtype = node->type.dtype;
    if (!exact || dtype_bits(dtype) == 64)
        return exact;
    ArithOp arith = node->arith.op;
    bool is_zero_or_one = is_comparison(arith) || arith == ARITH_AND || arith == ARITH_OR || arith == ARITH_NOT;
    if (dtype == DTYPE_BOOL)
        return is_zero_or_one ? exact : is_zero(c, is_zero(c, exact));
    LaunchOp op = dtype_is_signed(dtype) ? LAUNCH_WRAP_SIGNED : LAUNCH_WRAP_UNSIGNED;
    return launch_expr(c, op, dtype_bits(dtype), exact, NULL, NULL);
}

const LaunchExpr *reserve_workspace(LaunchValues *values, WorkspaceKind kind, const LaunchExpr *bytes) {
    Compiler *c = values->c;
    bytes = launch_binary(c, LAUNCH_MAX, bytes, launch_constant(c, 0));
    bytes = launch_binary(c, LAUNCH_ADD, bytes, launch_constant(c, WORKSPACE_ALIGNMENT - 1));
    bytes = launch_binary(c, LAUNCH_AND, bytes, launch_constant(c, -WORKSPACE_ALIGNMENT));
    const LaunchExpr **total = &values->workspaces->bytes[kind], *offset = *total ? *total : launch_constant(c, 0);
    *total = launch_binary(c, LAUNCH_ADD, offset, bytes);
    return launch_binary(c, LAUNCH_ADD, launch_leaf(c, LAUNCH_WORKSPACE, kind), offset);
}

static const LaunchExpr *workspace_address(LaunchValues *values, const Node *node) {
    const LaunchExpr *bytes =
        require_launch_value(values, node->operands[0], node->site, "the shape of a global_tensor");
    const int *number = &node->workspace.number;
    const LaunchExpr *address = map_find(&values->workspaces->shared, number, sizeof(*number));
    if (address)
        return address;
    address = reserve_workspace(values, node->workspace.kind, bytes);
    if (*number > 0)
        map_store(values->c, &values->workspaces->shared, number, sizeof(*number), (void *)address);
    return address;
}

static const LaunchExpr *node_value(LaunchValues *values, const Node *node) {
    Compiler *c = values->c;
    const LaunchExpr *in[3] = {NULL};
    switch (node->op) {
    case TILE_CONSTANT:
        return launch_constant(c, constant_to_int((Constant){node->type.dtype, node->bits}));
    case TILE_PARAMETER:
        return launch_leaf(c, LAUNCH_ARGUMENT, node->index);
    case TILE_SM_COUNT:
        return launch_leaf(c, LAUNCH_SM_COUNT, 0);
    case TILE_WORKSPACE:
        return workspace_address(values, node);
    case TILE_SPECIAL:
        if (node->special.which == SPECIAL_CLUSTER_DIM)
            return launch_constant(c, values->kernel->cluster[node->special.axis]);
        return node->special.which == SPECIAL_GRID_DIM ? values->grid[node->special.axis] : NULL;
    case TILE_ARITH:
    case TILE_FAST_DIV:
        if (node->op == TILE_ARITH && compares_floats(node))
            return float_comparison(c, node);
        for (int i = 0; i < node->num_operands; i++) {
            in[i] = values->known[node->operands[i]->id];
            if (!in[i])
                return NULL;
        }
        if (node->op == TILE_FAST_DIV)
            return launch_binary(c, LAUNCH_DIV, in[0], in[1]);
        return wrap(c, node, arith_value(c, node, in));
    default:
        return NULL;
    }
}

LaunchValues *find_launch_values(Compiler *c, const TileKernel *kernel, const Nodes *nodes, Workspaces *workspaces) {
    LaunchValues *values = NEW(c, LaunchValues);
    *values = (LaunchValues){.c = c, .kernel = kernel, .known = NEW_ARRAY(c, const LaunchExpr *, kernel->num_nodes)};
    values->workspaces = workspaces;
    VEC_EACH (item, nodes) {
        const Node *node = *item;
        if (node->type.kind == TYPE_SCALAR && !dtype_is_float(node->type.dtype))
            values->known[node->id] = node_value(values, node);
        for (int axis = 0; node->op == TILE_GRID && axis < 3; axis++)
            values->grid[axis] = require_launch_value(values, node->operands[axis], node->site, "attrs.blocks");
    }
    if (!values->grid[0])
        fail_at(c, kernel->site, "the kernel never sets self.attrs.blocks");
    return values;
}

const LaunchExpr *require_launch_value(const LaunchValues *values, const Node *node, const Site *site,
                                       const char *what) {
    if (values->known[node->id])
        return values->known[node->id];
    report(values->c, SEVERITY_ERROR, site, "%s must be computed from the kernel's parameters by integer arithmetic",
           what);
    for (int i = 0; node->op == TILE_ARITH && !dtype_is_float(node->type.dtype) && i < node->num_operands; i++) {
        if (!values->known[node->operands[i]->id]) {
            node = node->operands[i];
            i = -1;
        }
    }
    report(values->c, SEVERITY_NOTE, node->site, "the launcher cannot compute this value");
    compiler_fail(values->c, FAILURE_SCRIPT);
}
