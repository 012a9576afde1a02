#include "libtilus/operators/operands.h"

#include "runtime/arguments.h"
#include "runtime/error.h"

#include <stdlib.h>
#include <string.h>

/* Along one axis. Two are enough where each stride spans the smaller ones, as in all views of one tensor. */
enum { TRIES = 3 };

/* No memory is so large, and sums of a few such numbers do not overflow. */
#define LARGEST_BYTES ((int64_t)1 << 56)

typedef struct Axis {
    int64_t extent, stride; /* in bytes */
} Axis;

/* It leaves out the axes of one element, and ends with one for the bytes of an element. */
typedef struct Placement {
    Footprint footprint;
    int rank;
    Axis axes[MAX_OPERAND_RANK + 1];
} Placement;

/* From `least` to `most` times a stride. */
typedef struct Step {
    int64_t stride, least, most;
} Step;

/* By falling stride, and none twice. */
typedef struct Steps {
    int count;
    Step items[2 * (MAX_OPERAND_RANK + 1)];
} Steps;

Operand operand_parse(Compiler *c, const char *line) {
    char *at;
    Operand operand = {.parameter = (int)strtol(line, &at, 10)};
    operand.element_bytes = (int)strtol(at, &at, 10);
    operand.is_written = strtol(at, &at, 10);
    operand.may_be = (uint32_t)strtol(at, &at, 10);
    while (*at == ' ') {
        Term term = {.op = at[1]};
        at += 2;
        if (term.op == '$' || term.op == '#')
            term.value = strtoll(at, &at, 10);
        VEC_PUSH(c, &operand.formula, term);
    }
    return operand;
}

static int64_t floor_quotient(int64_t x, int64_t y) {
    return x / y - (x % y != 0 && (x < 0) != (y < 0));
}

static int64_t combine(char op, int64_t x, int64_t y) {
    uint64_t ux = (uint64_t)x, uy = (uint64_t)y;
    if (op == '/')
        return y > 0 ? floor_quotient(x, y) : 0;
    return (int64_t)(op == '+' ? ux + uy : op == '-' ? ux - uy : ux * uy);
}

/* Returns how many values the formula leaves. */
static int evaluate(int64_t *stack, const Operand *operand, const Manifest *manifest, const int64_t *values) {
    int depth = 0;
    VEC_EACH (term, &operand->formula) {
        if (term->op == '#') {
            stack[depth++] = term->value;
        } else if (term->op == '$') {
            const ManifestParameter *parameter = &manifest->parameters[term->value];
            int64_t value = values[term->value];
            if (parameter->info.indirection > 0)
                value = value != 0;
            else if (parameter->kind == SCALAR_FLOAT)
                value = (uint64_t)value << (65 - parameter->info.dtype_bits) != 0; /* all but the sign */
            stack[depth++] = value;
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = combine(term->op, stack[depth - 1], stack[depth]);
        }
    }
    return depth;
}

static Placement place(const Operand *operand, const Manifest *manifest, const int64_t *values) {
    int64_t numbers[MAX_FORMULA_TERMS];
    int count = values[operand->parameter] ? evaluate(numbers, operand, manifest, values) : 0;
    Placement placement = {.footprint.bytes = values[operand->parameter] ? operand->element_bytes : 0};
    for (int i = 0; i + 1 < count; i += 2) {
        Axis axis = {.extent = numbers[i]};
        if (axis.extent == 1)
            continue;
        int64_t length;
        if (axis.extent <= 0 || __builtin_mul_overflow(numbers[i + 1], operand->element_bytes, &axis.stride) ||
            __builtin_mul_overflow(axis.extent - 1, axis.stride, &length) || length > LARGEST_BYTES ||
            length < -LARGEST_BYTES)
            return (Placement){0};
        placement.footprint.start += length < 0 ? length : 0;
        placement.footprint.bytes += llabs(length);
        placement.axes[placement.rank++] = axis;
    }
    placement.axes[placement.rank++] = (Axis){operand->element_bytes, 1};
    return placement;
}

static void add_step(Steps *steps, int64_t stride, int64_t least, int64_t most) {
    if (stride == 0)
        return;
    Step step = stride > 0 ? (Step){stride, least, most} : (Step){-stride, -most, -least};
    Step *at = steps->items, *end = at + steps->count;
    while (at < end && at->stride > step.stride)
        at++;
    if (at < end && at->stride == step.stride) {
        at->least += step.least;
        at->most += step.most;
        return;
    }
    memmove(at + 1, at, (size_t)(end - at) * sizeof(Step));
    *at = step;
    steps->count++;
}

/* Whether the distance is a sum of the steps from `index` on. */
static bool can_reach(int64_t distance, const Steps *steps, int index) {
    if (index == steps->count)
        return distance == 0;
    int64_t nearest = 0, farthest = 0;
    for (const Step *rest = &steps->items[index + 1]; rest < steps->items + steps->count; rest++) {
        nearest += rest->stride * rest->least;
        farthest += rest->stride * rest->most;
    }
    Step step = steps->items[index];
    int64_t first = -floor_quotient(farthest - distance, step.stride);
    int64_t last = floor_quotient(distance - nearest, step.stride);
    first = first > step.least ? first : step.least;
    for (int64_t times = first; times <= last && times <= step.most && times < first + TRIES; times++)
        if (can_reach(distance - times * step.stride, steps, index + 1))
            return true;
    return false;
}

/* `distance` leads from the pointer of `one` to that of `other`. */
static bool share_bytes(const Placement *one, const Placement *other, int64_t distance) {
    Steps steps = {0};
    for (const Axis *axis = one->axes; axis < one->axes + one->rank; axis++)
        add_step(&steps, axis->stride, 0, axis->extent - 1);
    for (const Axis *axis = other->axes; axis < other->axes + other->rank; axis++)
        add_step(&steps, axis->stride, 1 - axis->extent, 0);
    return can_reach(distance, &steps, 0);
}

/* Two indices differ first along some axis. */
static bool overlaps_itself(const Placement *placement) {
    const Axis *end = placement->axes + placement->rank;
    for (const Axis *first = placement->axes; first + 1 < end; first++) {
        Steps steps = {0};
        add_step(&steps, first->stride, 1, first->extent - 1);
        for (const Axis *axis = first + 1; axis < end; axis++)
            add_step(&steps, axis->stride, 1 - axis->extent, axis->extent - 1);
        if (can_reach(0, &steps, 0))
            return true;
    }
    return false;
}

static const char *name_of(const Operand *operand, const Manifest *manifest) {
    return manifest->parameters[operand->parameter].info.name;
}

tilus_status operands_measure(Footprint *footprints, const Operands *operands, const Manifest *manifest,
                              const int64_t *values, tilus_error **error) {
    VEC_EACH (operand, operands) {
        Placement placement = place(operand, manifest, values);
        if (operand->is_written && placement.footprint.bytes > 0 && overlaps_itself(&placement))
            return error_set_argument(error, operand->parameter,
                                      "argument '%s' is written, so its strides cannot put two elements in one place",
                                      name_of(operand, manifest));
        *footprints++ = placement.footprint;
    }
    return TILUS_OK;
}

/* For two operands whose footprints meet. */
static tilus_status check_pair(const Operands *operands, int result, int other, const Manifest *manifest,
                               const int64_t *values, tilus_error **error) {
    const Operand *written = &operands->items[result], *neighbour = &operands->items[other];
    Placement one = place(written, manifest, values), two = place(neighbour, manifest, values);
    int64_t distance = (int64_t)((uint64_t)values[neighbour->parameter] - (uint64_t)values[written->parameter]);
    bool is_same =
        distance == 0 && one.rank == two.rank && memcmp(one.axes, two.axes, (size_t)one.rank * sizeof(Axis)) == 0;
    if (is_same ? written->may_be >> other & 1 : !share_bytes(&one, &two, distance))
        return TILUS_OK;
    if (is_same)
        return error_set_argument(error, written->parameter,
                                  "argument '%s' is also '%s', which is still in use when it is written",
                                  name_of(written, manifest), name_of(neighbour, manifest));
    return error_set_argument(error, written->parameter, "argument '%s' is written, so it cannot overlap '%s'",
                              name_of(written, manifest), name_of(neighbour, manifest));
}

tilus_status operands_check_apart(const Footprint *footprints, const Operands *operands, const Manifest *manifest,
                                  const tilus_argument *arguments, size_t count, tilus_error **error) {
    uint64_t starts[MAX_OPERANDS];
    for (int i = 0; i < operands->count; i++) {
        size_t parameter = (size_t)operands->items[i].parameter;
        starts[i] = (parameter < count ? arguments[parameter].value.u : 0) + (uint64_t)footprints[i].start;
    }
    int64_t values[MANIFEST_MAX_PARAMETERS];
    bool is_bound = false;
    for (int i = 0; i < operands->count; i++) {
        for (int k = 0; operands->items[i].is_written && footprints[i].bytes > 0 && k < operands->count; k++) {
            bool meet = starts[k] - starts[i] < (uint64_t)footprints[i].bytes ||
                        starts[i] - starts[k] < (uint64_t)footprints[k].bytes;
            if (!meet || footprints[k].bytes == 0 || (operands->items[k].is_written && k >= i))
                continue;
            if (!is_bound)
                TRY(arguments_bind(values, manifest, arguments, count, error));
            is_bound = true;
            TRY(check_pair(operands, i, k, manifest, values, error));
        }
    }
    return TILUS_OK;
}
