/* Operators and functions on scalars and register tensors: which dtype they work in, and the nodes that they become. */
#include "frontend/staging.h"

#include "base/integer.h"

#include <math.h>

enum { MAX_CONSTANT_EXPONENT = 64, MAX_FACTOR_DEPTH = 6 };

void check_arithmetic(Evaluator *ev, const char *name, Dtype dtype) {
    if (dtype_bits(dtype) < 8)
        refuse(ev, "%s cannot compute in %s, which is only for storage; cast to a wider type first", name,
               dtype_name(dtype));
}

Shape broadcast_shape(Evaluator *ev, const char *name, const Value *values, int count) {
    int extent[MAX_RANK] = {0}, owner[MAX_RANK] = {0}; /* counted from the last axis */
    Shape shape = {0};
    for (int i = 0; i < count; i++) {
        const Shape *own = values[i].kind == VALUE_TILE ? &values[i].tile->type.shape : &(Shape){0};
        shape.rank = max_int(shape.rank, own->rank);
        for (int back = 0; back < own->rank; back++) {
            int mine = own->extent[own->rank - 1 - back];
            if (extent[back] > 1 && mine > 1 && mine != extent[back])
                refuse_pair(ev, values[owner[back]], values[i],
                            format_string(ev->c, "%s needs shapes that broadcast, but they are %s and %s", name,
                                          shape_string(ev->c, &values[owner[back]].tile->type.shape),
                                          shape_string(ev->c, own)));
            owner[back] = mine > extent[back] ? i : owner[back];
            extent[back] = max_int(extent[back], mine);
        }
    }
    for (int axis = 0; axis < shape.rank; axis++)
        shape.extent[axis] = extent[shape.rank - 1 - axis];
    check_shape_size(ev, &shape);
    return shape;
}

ScalarType common_type(Evaluator *ev, const char *name, Value left, Value right) {
    ScalarType a = type_of_operand(ev, left), b = type_of_operand(ev, right);
    if (a.indirection > 0 && (b.indirection > 0 || is_integer(right)))
        return a;
    if (b.indirection > 0 && is_integer(left))
        return b;
    Dtype dtype = a.dtype == b.dtype ? a.dtype : dtype_promote(a.dtype, b.dtype);
    if (a.indirection > 0 || b.indirection > 0 || dtype == DTYPE_VOID)
        refuse(ev, "%s cannot combine %s and %s; cast one of them first", name, scalar_type_string(ev, a),
               scalar_type_string(ev, b));
    return (ScalarType){.dtype = dtype};
}

/* What a scalar may lose when it takes a tensor's dtype, or NULL. */
static const char *loss_in_conversion(Dtype from, Dtype to) {
    if (to == DTYPE_BOOL && from != DTYPE_BOOL)
        return "leaves only 0 or 1";
    if (dtype_is_float(from) && !dtype_is_float(to))
        return "drops its fraction";
    return (from == DTYPE_I64 || from == DTYPE_U64) && to == DTYPE_I32 ? "drops its upper half" : NULL;
}

Node *beside_tensor(Evaluator *ev, Value value, Dtype dtype) {
    Value number = value.kind == VALUE_SCALAR ? value : plain(value);
    if (is_pointer(value))
        refuse(ev,
               "a pointer cannot be combined with a register tensor; to gather, give load_global a tile of offsets");
    bool is_fraction = number.kind == VALUE_FLOAT && number.real != trunc(number.real);
    bool is_lost_in_boolean =
        dtype == DTYPE_BOOL && is_number(number) && number_to_double(number) != 0 && number_to_double(number) != 1;
    bool wraps = value.kind == VALUE_TYPED && is_integer(number) && !int_fits(number.integer, dtype) &&
                 (dtype_bits(value.typed.dtype) > dtype_bits(dtype));
    if (((is_fraction || wraps) && !dtype_is_float(dtype)) || is_lost_in_boolean)
        refuse(ev, "%s would be converted to the tensor's dtype %s and lose its value; cast the tensor first",
               repr_of(ev, number).string.bytes, dtype_name(dtype));
    const char *loss = value.kind == VALUE_SCALAR ? loss_in_conversion(value.scalar.type.dtype, dtype) : NULL;
    if (loss)
        report(ev->c, SEVERITY_WARNING, here(ev),
               "the %s scalar is first converted to the tensor's dtype %s, which %s; cast one of them",
               dtype_name(value.scalar.type.dtype), dtype_name(dtype), loss);
    return to_node(ev, value, dtype);
}

static bool is_bitwise(ArithOp op) {
    return op == ARITH_AND || op == ARITH_OR || op == ARITH_XOR;
}

static bool is_shift(ArithOp op) {
    return op == ARITH_SHL || op == ARITH_SHR;
}

/* A comparison with a constant that the other side's type holds needs no promotion. VOID if this is not one. */
static Dtype comparison_dtype(Evaluator *ev, Value constant, Value other) {
    Dtype dtype = type_of_operand(ev, other).dtype;
    if (!is_number(constant) || is_pointer(other) || dtype_bits(dtype) < 8)
        return DTYPE_VOID;
    if (dtype_is_float(dtype) && dtype_bits(dtype) == 8)
        return DTYPE_F32;
    return is_integer(constant) && dtype_is_integer(dtype) && int_fits(constant.integer, dtype) ? dtype : DTYPE_VOID;
}

static Dtype operating_dtype(Evaluator *ev, ArithOp op, const char *name, Value left, Value right) {
    Dtype a = storage_dtype(type_of_operand(ev, left)), b = storage_dtype(type_of_operand(ev, right));
    bool left_is_tile = left.kind == VALUE_TILE, right_is_tile = right.kind == VALUE_TILE;
    if (has_dtype(left))
        check_arithmetic(ev, name, a);
    if (has_dtype(right))
        check_arithmetic(ev, name, b);
    if ((is_bitwise(op) || is_shift(op)) && (dtype_is_float(a) || dtype_is_float(b)))
        refuse(ev, "%s takes integers, but one side is %s", name, dtype_name(dtype_is_float(a) ? a : b));
    if (arith_yields_boolean(op)) {
        Dtype dtype = is_number(left) ? comparison_dtype(ev, left, right) : comparison_dtype(ev, right, left);
        return dtype ? dtype : storage_dtype(common_type(ev, name, left, right));
    }
    if (is_shift(op)) {
        Dtype dtype = right_is_tile && !left_is_tile ? b : a;
        return dtype == DTYPE_BOOL ? DTYPE_I32 : dtype;
    }
    if (left_is_tile != right_is_tile)
        return left_is_tile ? a : b;
    if (is_bitwise(op) && !left_is_tile && a != DTYPE_BOOL)
        return a;
    if ((op == ARITH_ADD || op == ARITH_SUB) && !left_is_tile && a == DTYPE_BOOL && b == DTYPE_BOOL)
        return DTYPE_I32; /* truths count, as in Python */
    return storage_dtype(common_type(ev, name, left, right));
}

/* Whether it is a constant, or a left shift by a constant, that can set a bit beyond the dtype's width. */
static bool reaches_beyond(Value value, Dtype dtype) {
    Int span = (Int)1 << dtype_bits(dtype);
    Value known = plain(value);
    if (is_integer(known))
        return known.integer < -span || known.integer >= span;
    const Node *node = value.kind == VALUE_SCALAR ? value.scalar.node : NULL;
    return node && node->op == TILE_ARITH && node->arith.op == ARITH_SHL && node->operands[1]->op == TILE_CONSTANT &&
           node->operands[1]->bits >= (uint64_t)dtype_bits(dtype);
}

/* The operators whose result in `dtype` is not the number that Python would give, for no reason that the text shows. */
static void warn_of_narrow_result(Evaluator *ev, ArithOp op, const char *name, Value left, Value right, Dtype dtype) {
    if (op == ARITH_DIV && !dtype_is_float(dtype) && (left.kind == VALUE_FLOAT || right.kind == VALUE_FLOAT))
        report(ev->c, SEVERITY_WARNING, here(ev),
               "the float takes the tensor's dtype %s, so this division truncates; cast the tensor first",
               dtype_name(dtype));
    if ((op == ARITH_ADD || op == ARITH_SUB) && dtype == DTYPE_BOOL)
        report(ev->c, SEVERITY_WARNING, here(ev),
               "%s on a boolean tensor gives a boolean; to count, cast it with .to(int32) first", name);
    if ((op == ARITH_OR || op == ARITH_XOR) && (reaches_beyond(left, dtype) || reaches_beyond(right, dtype)))
        report(ev->c, SEVERITY_WARNING, here(ev),
               "%s works in %s here, which drops the high bits of one side; convert the other side first", name,
               dtype_name(dtype));
}

static Node *operand_node(Evaluator *ev, ArithOp op, Value value, Value other, Dtype dtype) {
    if (is_bitwise(op) && value.kind == VALUE_INT && dtype != DTYPE_BOOL) /* a mask is its low bits, of either sign */
        return tile_int(builder(ev), dtype, (int64_t)(uint64_t)value.integer);
    if (other.kind == VALUE_TILE && value.kind != VALUE_TILE && !arith_yields_boolean(op))
        return beside_tensor(ev, value, dtype);
    return to_node(ev, value, dtype);
}

Node *arith_node(Evaluator *ev, ArithOp op, Node *x, Node *y, bool approx) {
    TileBuilder *b = builder(ev);
    Dtype dtype = x->type.dtype, result = arith_yields_boolean(op) ? DTYPE_BOOL : dtype;
    if (dtype != DTYPE_BOOL || is_bitwise(op))
        return tile_arith_approx(b, op, approx, result, (Node *[]){x, y});
    x = tile_cast(b, x, DTYPE_I32);
    y = tile_cast(b, y, DTYPE_I32);
    return tile_cast(b, tile_binary(b, op, x, y), result);
}

static bool is_uint64(Evaluator *ev, Value value) {
    return storage_dtype(type_of_operand(ev, value)) == DTYPE_U64;
}

/* A uint64 and a signed integer meet in int64, where the upper half of the first looks negative. `x` and `y` are both
 * int64 here, and one of them holds a uint64. */
static Node *compare_mixed(TileBuilder *b, ArithOp op, Node *x, Node *y, bool x_is_unsigned) {
    bool holds_if_x_is_greater = op == ARITH_GT || op == ARITH_GE;
    bool holds_if_huge = op == ARITH_NE || (op != ARITH_EQ && holds_if_x_is_greater == x_is_unsigned);
    Node *is_huge = tile_binary(b, ARITH_LT, x_is_unsigned ? x : y, tile_int(b, DTYPE_I64, 0));
    return tile_select(b, is_huge, tile_int(b, DTYPE_BOOL, holds_if_huge), tile_binary(b, op, x, y));
}

/* Likewise: the magnitudes are divided, and the sign is put back. */
static Node *divide_mixed(TileBuilder *b, ArithOp op, Node *x, Node *y, bool x_is_unsigned) {
    Node *zero = tile_int(b, DTYPE_I64, 0), *with_sign = x_is_unsigned ? y : x;
    Node *is_negative = tile_binary(b, ARITH_LT, with_sign, zero);
    Node *magnitude = tile_select(b, is_negative, tile_unary(b, ARITH_NEG, with_sign), with_sign);
    Node *dividend = tile_cast(b, x_is_unsigned ? x : magnitude, DTYPE_U64);
    Node *divisor = tile_cast(b, x_is_unsigned ? magnitude : y, DTYPE_U64);
    Node *rest = tile_cast(b, tile_binary(b, ARITH_MOD, dividend, divisor), DTYPE_I64);
    Node *rounds_down = tile_binary(b, ARITH_AND, is_negative, tile_binary(b, ARITH_NE, rest, zero));
    if (op == ARITH_MOD)
        return tile_select(b, rounds_down, tile_binary(b, x_is_unsigned ? ARITH_ADD : ARITH_SUB, y, rest), rest);
    Node *quotient = tile_cast(b, tile_binary(b, ARITH_DIV, dividend, divisor), DTYPE_I64);
    quotient = tile_select(b, is_negative, tile_unary(b, ARITH_NEG, quotient), quotient);
    return op == ARITH_DIV ? quotient : tile_binary(b, ARITH_SUB, quotient, tile_cast(b, rounds_down, DTYPE_I64));
}

/* The IR's count is a uint32, which a wider one must not wrap into. */
static Node *shift_count(Evaluator *ev, Value count) {
    enum { WIDEST_BITS = 64 };
    if (dtype_bits(type_of_operand(ev, count).dtype) < WIDEST_BITS)
        return to_node(ev, count, DTYPE_U32);
    Node *wide = to_node(ev, count, DTYPE_U64);
    TileBuilder *b = builder(ev);
    return tile_cast(b, tile_binary(b, ARITH_MIN, wide, tile_int(b, DTYPE_U64, WIDEST_BITS)), DTYPE_U32);
}

Value apply_arith(Evaluator *ev, ArithOp op, const char *name, Value left, Value right, bool approx) {
    broadcast_shape(ev, name, (Value[]){left, right}, 2);
    Dtype dtype = operating_dtype(ev, op, name, left, right);
    bool divides = op == ARITH_DIV || op == ARITH_FLOOR_DIV || op == ARITH_MOD;
    if (divides && !dtype_is_float(dtype) && right.kind != VALUE_SCALAR && is_number(plain(right)) &&
        number_to_double(plain(right)) == 0)
        throw_error(ev, "ZeroDivisionError", "division by zero");
    warn_of_narrow_result(ev, op, name, left, right, dtype);
    if (is_shift(op) && is_integer(right) && right.integer < 0)
        throw_error(ev, "ValueError", "a shift count cannot be negative");
    Node *x = operand_node(ev, op, left, right, dtype);
    Node *y = is_shift(op) ? shift_count(ev, right) : operand_node(ev, op, right, left, dtype);
    bool is_mixed = dtype == DTYPE_I64 && (is_uint64(ev, left) || is_uint64(ev, right));
    if (is_mixed && (op == ARITH_MIN || op == ARITH_MAX)) {
        Node *takes_x = compare_mixed(builder(ev), op == ARITH_MIN ? ARITH_LT : ARITH_GT, x, y, is_uint64(ev, left));
        return result_of(ev, tile_select(builder(ev), takes_x, x, y), left, right);
    }
    if (is_mixed && arith_yields_boolean(op))
        return result_of(ev, compare_mixed(builder(ev), op, x, y, is_uint64(ev, left)), left, right);
    if (is_mixed && divides)
        return result_of(ev, divide_mixed(builder(ev), op, x, y, is_uint64(ev, left)), left, right);
    Node *result = arith_node(ev, op, x, y, approx);
    if (is_bitwise(op) && result->type.kind == TYPE_SCALAR)
        result = tile_cast(builder(ev), result, storage_dtype(type_of_operand(ev, left)));
    return result_of(ev, result, left, right);
}

/* How many low bits of an integer are certainly zero. */
static int known_zero_bits(const Node *node, int depth) {
    if (node->op == TILE_CONSTANT)
        return trailing_zeros(node->bits);
    if (node->op != TILE_ARITH || depth == MAX_FACTOR_DEPTH)
        return 0;
    ArithOp op = node->arith.op;
    int first = known_zero_bits(node->operands[0], depth + 1);
    if (op == ARITH_CAST)
        return dtype_is_integer(node->operands[0]->type.dtype) ? first : 0;
    if (op == ARITH_MUL)
        return first + known_zero_bits(node->operands[1], depth + 1);
    if (op == ARITH_SHL)
        return first + (node->operands[1]->op == TILE_CONSTANT ? (int)(node->operands[1]->bits & INT8_MAX) : 0);
    return op == ARITH_ADD || op == ARITH_SUB ? min_int(first, known_zero_bits(node->operands[1], depth + 1)) : 0;
}

static int pointee_bits(ScalarType pointer) {
    Dtype dtype = storage_dtype((ScalarType){pointer.dtype, pointer.indirection - 1});
    return dtype == DTYPE_VOID ? 8 : dtype_bits(dtype);
}

Value offset_pointer(Evaluator *ev, Value pointer, Value elements) {
    Node *count = integer_argument(ev, "offset of a pointer", elements, DTYPE_I64);
    TileBuilder *b = builder(ev);
    int bits = pointee_bits(pointer.scalar.type), common = gcd_int(bits, 8);
    if (known_zero_bits(count, 0) < floor_log2(8 / common))
        refuse(ev,
               "a pointer to %s can move only by whole bytes, and this offset is not certainly a multiple of %d "
               "elements; put it in the offsets of the load or store",
               dtype_name(pointer.scalar.type.dtype), 8 / common);
    count = tile_binary(b, ARITH_FLOOR_DIV, count, tile_int(b, DTYPE_I64, 8 / common));
    Node *bytes = tile_cast(b, tile_binary(b, ARITH_MUL, count, tile_int(b, DTYPE_I64, bits / common)), DTYPE_U64);
    Node *address = own_node(ev, pointer);
    return make_scalar(tile_binary(b, ARITH_ADD, address, bytes), pointer.scalar.type);
}

static Value pointer_binary(Evaluator *ev, Operator op, Value left, Value right) {
    const ScalarType int64 = {.dtype = DTYPE_I64};
    if (left.kind == VALUE_TILE || right.kind == VALUE_TILE)
        beside_tensor(ev, is_pointer(left) ? left : right, DTYPE_I64);
    if (op == OPERATOR_ADD && is_pointer(left) != is_pointer(right))
        return is_pointer(left) ? offset_pointer(ev, left, right) : offset_pointer(ev, right, left);
    if (op == OPERATOR_SUB && !is_pointer(right))
        return offset_pointer(
            ev, left,
            apply_unary(ev, OPERATOR_USUB,
                        from_node(ev, integer_argument(ev, "offset of a pointer", right, DTYPE_I64))));
    if (op == OPERATOR_SUB && is_pointer(left)) {
        Value address = convert_value(ev, left, int64);
        Value bytes = apply_binary(ev, op, address, convert_value(ev, right, int64));
        return apply_binary(ev, OPERATOR_FLOOR_DIV, apply_binary(ev, OPERATOR_MULT, bytes, make_int(8)),
                            make_int(pointee_bits(left.scalar.type)));
    }
    if (op == OPERATOR_MOD && !is_pointer(right)) /* a test of alignment, in bytes */
        return apply_binary(ev, op, convert_value(ev, left, int64), right);
    refuse(ev, "'%s' cannot combine %s and %s", operator_spelling(op), describe(ev, left), describe(ev, right));
}

static Value power(Evaluator *ev, Value base, Value exponent) {
    exponent = plain(exponent);
    if (is_number(plain(base)) && is_number(exponent) && !is_integer(exponent))
        return number_binary(ev, OPERATOR_POW, plain(base), exponent);
    if (!is_integer(exponent) || exponent.integer < 0 || exponent.integer > MAX_CONSTANT_EXPONENT)
        refuse(ev,
               "at run time '**' takes a constant integer exponent from 0 to %d; write other powers with exp and log",
               MAX_CONSTANT_EXPONENT);
    Node *x = own_node(ev, base);
    check_arithmetic(ev, "'**'", x->type.dtype);
    Node *result = tile_int(builder(ev), x->type.dtype, 1);
    if (base.kind == VALUE_TILE)
        result = tile_broadcast(builder(ev), result, &x->type.shape);
    for (int i = 0; i < exponent.integer; i++)
        result = i == 0 ? x : arith_node(ev, ARITH_MUL, result, x, false);
    return result_of(ev, result, base, exponent);
}

Value arithmetic_binary(Evaluator *ev, Operator op, Value left, Value right) {
    static const struct {
        ArithOp op;
        const char *name;
    } operations[] = {
        [OPERATOR_ADD] = {ARITH_ADD, "'+'"},     [OPERATOR_SUB] = {ARITH_SUB, "'-'"},
        [OPERATOR_MULT] = {ARITH_MUL, "'*'"},    [OPERATOR_DIV] = {ARITH_DIV, "'/'"},
        [OPERATOR_MOD] = {ARITH_MOD, "'%'"},     [OPERATOR_FLOOR_DIV] = {ARITH_FLOOR_DIV, "'//'"},
        [OPERATOR_LSHIFT] = {ARITH_SHL, "'<<'"}, [OPERATOR_RSHIFT] = {ARITH_SHR, "'>>'"},
        [OPERATOR_BIT_OR] = {ARITH_OR, "'|'"},   [OPERATOR_BIT_XOR] = {ARITH_XOR, "'^'"},
        [OPERATOR_BIT_AND] = {ARITH_AND, "'&'"}, [OPERATOR_EQ] = {ARITH_EQ, "'=='"},
        [OPERATOR_NOT_EQ] = {ARITH_NE, "'!='"},  [OPERATOR_LT] = {ARITH_LT, "'<'"},
        [OPERATOR_LT_E] = {ARITH_LE, "'<='"},    [OPERATOR_GT] = {ARITH_GT, "'>'"},
        [OPERATOR_GT_E] = {ARITH_GE, "'>='"},
    };
    if (op == OPERATOR_MAT_MULT)
        refuse(ev, "'@' needs to be told the accumulator; write self.dot(a, b, acc_dtype=...)");
    if ((is_pointer(left) || is_pointer(right)) && (op == OPERATOR_POW || !arith_yields_boolean(operations[op].op)))
        return pointer_binary(ev, op, left, right);
    if (op == OPERATOR_POW)
        return power(ev, left, right);
    return apply_arith(ev, operations[op].op, operations[op].name, left, right, false);
}

Value arithmetic_unary(Evaluator *ev, Operator op, Value operand) {
    if (op == OPERATOR_NOT) {
        Node *truth = to_node(ev, operand, DTYPE_BOOL);
        return result_of(ev, tile_unary(builder(ev), ARITH_NOT, truth), operand, NONE);
    }
    Node *x = own_node(ev, operand);
    Dtype dtype = x->type.dtype;
    if (is_pointer(operand) || (op == OPERATOR_INVERT && dtype_is_float(dtype)))
        refuse(ev, "'%s' cannot be applied to %s", operator_spelling(op), describe(ev, operand));
    check_arithmetic(ev, op == OPERATOR_INVERT ? "'~'" : "a sign", dtype);
    if (op == OPERATOR_USUB && dtype == DTYPE_BOOL)
        return apply_arith(ev, ARITH_SUB, "'-'", make_bool(false), operand, false);
    if (op == OPERATOR_INVERT || op == OPERATOR_USUB)
        x = tile_unary(builder(ev), op == OPERATOR_INVERT ? ARITH_NOT : ARITH_NEG, x);
    return result_of(ev, x, operand, NONE);
}

bool rounds_to_integer(ArithOp op) {
    return op == ARITH_ROUND || op == ARITH_FLOOR || op == ARITH_CEIL || op == ARITH_TRUNC;
}

Node *function_node(Evaluator *ev, ArithOp op, const char *name, Value operand, bool approx) {
    if (is_pointer(operand))
        refuse(ev, "%s cannot be applied to %s", name, describe(ev, operand));
    Node *x = own_node(ev, operand);
    Dtype dtype = x->type.dtype;
    check_arithmetic(ev, name, dtype);
    if (!dtype_is_float(dtype)) {
        if (rounds_to_integer(op) || (op == ARITH_ABS && !dtype_is_signed(dtype)))
            return x;
        if (op != ARITH_ABS && operand.kind == VALUE_TILE)
            refuse(ev, "%s needs a float tensor, but this is %s; cast it first", name, describe(ev, operand));
        dtype = op == ARITH_ABS ? dtype : DTYPE_F32;
        x = to_node(ev, operand, dtype);
    }
    return tile_arith_approx(builder(ev), op, approx, arith_yields_boolean(op) ? DTYPE_BOOL : dtype, &x);
}

Value apply_function(Evaluator *ev, ArithOp op, const char *name, Value operand, bool approx) {
    return result_of(ev, function_node(ev, op, name, operand, approx), operand, NONE);
}
