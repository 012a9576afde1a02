#include "ir/thread.h"

static const struct {
    const char *name, *results;
    Effects effects;
} op_table[] = {
#define THREAD_OP(id, name, operands, results, types, effects, ...) [THREAD_##id] = {#name, results, effects},
#include "ir/thread_ops.def"
#undef THREAD_OP
};

const char *const compare_words[] = {
    [COMPARE_EQ] = "eq", [COMPARE_NE] = "ne", [COMPARE_LT] = "lt",         [COMPARE_LE] = "le",
    [COMPARE_GT] = "gt", [COMPARE_GE] = "ge", [COMPARE_UNORDERED] = "nan",
};
const char *const rounding_words[] = {
    [ROUND_NEAREST] = "rn",
    [ROUND_ZERO] = "rz",
    [ROUND_DOWN] = "rm",
    [ROUND_UP] = "rp",
};
const char *const shuffle_words[] = {
    [SHUFFLE_INDEX] = "idx",
    [SHUFFLE_XOR] = "bfly",
    [SHUFFLE_UP] = "up",
};
const char *const approx_words[] = {
    [APPROX_RCP] = "rcp",  [APPROX_SQRT] = "sqrt", [APPROX_RSQRT] = "rsqrt", [APPROX_EXP2] = "ex2",
    [APPROX_LOG2] = "lg2", [APPROX_SIN] = "sin",   [APPROX_COS] = "cos",     [APPROX_TANH] = "tanh",
};
const char *const map_field_words[] = {
    [MAP_FIELD_ADDRESS] = "global_address",
    [MAP_FIELD_EXTENT] = "global_dim",
    [MAP_FIELD_STRIDE] = "global_stride",
};

const char *thread_op_name(ThreadOp op) {
    return op_table[op].name;
}

Effects thread_op_effects(ThreadOp op) {
    return op_table[op].effects;
}

RegisterClass register_class(Dtype type) {
    return type == DTYPE_BOOL ? CLASS_PREDICATE : dtype_bits(type) == 64 ? CLASS_64 : CLASS_32;
}

RegisterClass lettered_class(char letter, Dtype type) {
    return letter == 't' ? register_class(type) : letter == 'p' ? CLASS_PREDICATE : letter == 'w' ? CLASS_32 : CLASS_64;
}

Sum value_as_sum(Value *value) {
    if (value_is_constant(value))
        return (Sum){NULL, value->facts.min};
    const Inst *add = integer_def(value, THREAD_ADD);
    if (add && value_is_constant(add->operands[1]))
        return (Sum){add->operands[0], add->operands[1]->facts.min};
    return (Sum){value, 0};
}

void block_insert(Block *block, Inst *position, Inst *inst) {
    inst->next = position;
    inst->prev = position ? position->prev : block->last;
    *(inst->prev ? &inst->prev->next : &block->first) = inst;
    *(position ? &position->prev : &block->last) = inst;
}

void block_remove(Block *block, Inst *inst) {
    *(inst->prev ? &inst->prev->next : &block->first) = inst->next;
    *(inst->next ? &inst->next->prev : &block->last) = inst->prev;
}

RegisterClass pure_result_class(const Inst *inst) {
    return lettered_class(op_table[inst->op].results[0], inst->type);
}
