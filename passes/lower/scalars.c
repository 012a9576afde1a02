/* Scalars that are not arithmetic of the script, and the index arithmetic that the rest of the lowering builds on. */
#include "passes/lower/lowering.h"

Value *add_values(Lowering *l, Value *x, Value *y) {
    return build_binary(l->b, THREAD_ADD, DTYPE_U32, x, y);
}

Value *add_constant(Lowering *l, Value *x, int64_t constant) {
    return constant ? build_immediate(l->b, THREAD_ADD, x->class == CLASS_64 ? DTYPE_U64 : DTYPE_U32, x, constant) : x;
}

Value *scale(Lowering *l, Value *x, int factor) {
    return build_immediate(l->b, THREAD_MUL, x->class == CLASS_64 ? DTYPE_I64 : DTYPE_U32, x, factor);
}

Value *digit_of(Lowering *l, Value *x, int weight, int size) {
    Value *high = build_immediate(l->b, THREAD_DIV, DTYPE_U32, x, weight);
    return build_immediate(l->b, THREAD_REM, DTYPE_U32, high, size);
}

Value *is_below(Lowering *l, Value *x, int limit) {
    return build_compare(l->b, COMPARE_LT, DTYPE_U32, x, const32(l->b, max_int(limit, 0)));
}

Value *equals(Lowering *l, Value *x, int constant) {
    return build_compare(l->b, COMPARE_EQ, DTYPE_U32, x, const32(l->b, constant));
}

Value *convert_scalar(Lowering *l, Value *value, Dtype from, Dtype to) {
    if (from == to)
        return value;
    Element in = {.word = value}, out;
    emit_arith(l->b, (Arith){ARITH_CAST, to, from, false}, (const Element *[]){&in}, 1, &out);
    return element_value(l->b, to, out);
}

Value *index_of(Lowering *l, const Node *node) {
    return convert_scalar(l, scalar_of(l, node), node->type.dtype, DTYPE_I32);
}

/* Looks no deeper than `depth`, since an expression is a graph whose paths may be far more than its nodes. */
static bool look_alike(const LaunchExpr *x, const LaunchExpr *y, int depth) {
    if (x == y || !x || !y || depth == 0 || x->op != y->op || x->value != y->value)
        return x == y;
    for (int i = 0; i < COUNT_OF(x->operands); i++)
        if (!look_alike(x->operands[i], y->operands[i], depth - 1))
            return false;
    return true;
}

Value *launch_parameter(Lowering *l, const LaunchExpr *value, int bytes) {
    enum { COMPARED_DEPTH = 10, MAX_ENTRY_PARAMETERS = 512 };
    for (int i = 0; i < l->out->parameters.count; i++) {
        const EntryParameter *earlier = &l->out->parameters.items[i];
        if (earlier->bytes == bytes && look_alike(earlier->value, value, COMPARED_DEPTH))
            return build_parameter(l->b, i);
    }
    /* The manifest would refuse it too, but with no line and only after every search above. */
    if (l->out->parameters.count >= MAX_ENTRY_PARAMETERS)
        fail_at(
            l->c, l->b->site,
            "the kernel has more than %d values that are computed at launch, which is the most that can be launched",
            MAX_ENTRY_PARAMETERS);
    VEC_PUSH(l->c, &l->out->parameters, (EntryParameter){.value = value, .bytes = bytes});
    return build_parameter(l->b, l->out->parameters.count - 1);
}

Value *shared_address(Lowering *l, int offset) {
    return add_constant(l, build_special(l->b, SPECIAL_SHARED_BASE, 0), offset);
}

void lower_constant(Lowering *l, const Node *node) {
    Element element = element_constant(l->b, (Constant){node->type.dtype, node->bits});
    define_scalar(l, node, element_value(l->b, node->type.dtype, element));
}

void lower_parameter(Lowering *l, const Node *node) {
    Value *raw = build_parameter(l->b, node->index);
    if (dtype_is_integer(node->type.dtype))
        value_refine(raw, (Facts){raw->facts.min, raw->facts.max, node->facts.zeros});
    define_scalar(l, node, element_value(l->b, node->type.dtype, (Element){.word = raw}));
}

void lower_special(Lowering *l, const Node *node) {
    /* Without a cluster these are constants, which targets that have no clusters need. */
    bool is_known = node->facts.min == node->facts.max;
    Value *value =
        is_known ? const32(l->b, node->facts.min) : build_special(l->b, node->special.which, node->special.axis);
    value_refine(value, node->facts);
    define_scalar(l, node, value);
}

void lower_sm_count(Lowering *l, const Node *node) {
    Value *count = launch_parameter(l, l->launch->known[node->id], 4);
    value_refine(count, node->facts);
    define_scalar(l, node, count);
}

void lower_group_index(Lowering *l, const Node *node) {
    define_scalar(l, node, copy_index(l, node->region->threads));
}

/* With s = ceil(log2(d)) and m = 2^(31 + s) / d + 1, which fits in 32 bits, a / d = a * m >> (31 + s) for all a < 2^31.
 */
void lower_fast_div(Lowering *l, const Node *node) {
    Compiler *c = l->c;
    Value *dividend = scalar_of(l, node->operands[0]), *divisor = scalar_of(l, node->operands[1]), *quotient;
    const LaunchExpr *d = l->launch->known[node->operands[1]->id];
    const LaunchExpr *a = l->launch->known[node->operands[0]->id];
    if (a && d && divisor->kind != VALUE_CONSTANT) {
        d = launch_binary(c, LAUNCH_MAX, d, launch_constant(c, 1));
        quotient = launch_parameter(l, launch_binary(c, LAUNCH_DIV, a, d), 4);
    } else if (d && divisor->kind != VALUE_CONSTANT) {
        const LaunchExpr *one = launch_constant(c, 1);
        d = launch_binary(c, LAUNCH_MAX, d, one);
        const LaunchExpr *s = launch_expr(c, LAUNCH_CEIL_LOG2, 0, d, NULL, NULL);
        const LaunchExpr *power = launch_binary(c, LAUNCH_SHL, launch_constant(c, (int64_t)1 << 31), s);
        Value *multiplier =
            launch_parameter(l, launch_binary(c, LAUNCH_ADD, launch_binary(c, LAUNCH_DIV, power, d), one), 4);
        Value *shift = launch_parameter(l, s, 4);
        Value *high = build_binary(l->b, THREAD_MUL_HIGH, DTYPE_U32, scale(l, dividend, 2), multiplier);
        quotient = build_binary(l->b, THREAD_SHR, DTYPE_U32, high, shift);
    } else {
        quotient = build_binary(l->b, THREAD_DIV, DTYPE_U32, dividend, divisor);
    }
    /* The range analysis has counted on this, whatever the script passes. */
    define_scalar(l, node, build_immediate(l->b, THREAD_AND, DTYPE_U32, quotient, INT32_MAX));
}

void lower_to_generic(Lowering *l, const Node *node) {
    define_scalar(l, node, build_to_generic(l->b, node->space, scalar_of(l, node->operands[0])));
}

void lower_from_generic(Lowering *l, const Node *node) {
    define_scalar(l, node, build_from_generic(l->b, node->space, scalar_of(l, node->operands[0])));
}

void lower_barriers(Lowering *l, const Node *node) {
    define_scalar(l, node, shared_address(l, l->shared_offsets[node->id]));
}

void lower_workspace(Lowering *l, const Node *node) {
    define_scalar(l, node, launch_parameter(l, l->launch->known[node->id], 8));
}
