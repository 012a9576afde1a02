#include "passes/layouts/matrix.h"

#include "base/diagnostic.h"
#include "base/integer.h"
#include "ir/tile_build.h"
#include "passes/analysis/walk.h"
#include "passes/layouts/hardware_access.h"
#include "passes/layouts/layouts.h"

enum { FRAGMENT_ROWS = 16, FRAGMENT_COLUMNS = 8 };

static bool is_float8(Dtype dtype) {
    return dtype_is_float(dtype) && dtype_bits(dtype) == 8;
}

static bool mma_takes(const Target *target, Dtype operand, Dtype accumulator) {
    if (operand == DTYPE_I8 || operand == DTYPE_U8)
        return accumulator == DTYPE_I32;
    if (operand == DTYPE_F64 || accumulator == DTYPE_F16)
        return operand == accumulator;
    bool is_native = operand == DTYPE_F16 || operand == DTYPE_BF16 || operand == DTYPE_TF32 ||
                     (is_float8(operand) && target_has(target, FEATURE_FP8));
    return is_native && accumulator == DTYPE_F32;
}

static bool whole_warps(ThreadRange threads) {
    return (threads.begin | threads.count | threads.pitch) % WARP_SIZE == 0;
}

bool dot_uses_tensor_cores(const Target *target, const Node *dot, ThreadRange threads) {
    return whole_warps(threads) && mma_takes(target, dot->operands[0]->type.dtype, dot->type.dtype);
}

/* float16 holds every 8-bit float, for tensor cores that take none. */
static Dtype widened_operand(const Target *target, Dtype dtype) {
    return is_float8(dtype) && !target_has(target, FEATURE_FP8) ? DTYPE_F16 : dtype;
}

static void legalize_dot(Compiler *c, TileKernel *kernel, Node *dot) {
    const Target *target = kernel->target;
    Dtype operand = widened_operand(target, dot->operands[0]->type.dtype), result = dot->type.dtype, sum = result;
    if (!mma_takes(target, operand, sum) && dtype_bits(sum) <= 32)
        sum = dtype_is_float(sum) ? DTYPE_F32 : DTYPE_I32;

    TileBuilder b = tile_builder_before(c, kernel, dot);
    for (int i = 0; i < 2; i++) {
        Node *factor = dot->operands[i];
        dot->operands[i] = tile_cast(&b, factor, widened_operand(target, factor->type.dtype));
    }
    if (sum == result)
        return;
    /* The node turns into the cast of a wider product, so that its readers need not change. */
    dot->operands[2] = tile_cast(&b, dot->operands[2], sum);
    dot->operands[0] = tile_add(&b, TILE_DOT, tile_type(sum, &dot->type.shape), dot->operands, 3);
    dot->num_operands = 1;
    dot->op = TILE_ARITH;
    dot->arith.op = ARITH_CAST;
}

void legalize_dots(Compiler *c, TileKernel *kernel) {
    Nodes nodes = list_nodes(c, kernel);
    VEC_EACH (node, &nodes)
        if ((*node)->op == TILE_DOT)
            legalize_dot(c, kernel, *node);
}

/* A tile that is just inside the limit may be past it once it is padded to whole fragments. */
static bool fits_a_layout(int rows, int columns) {
    return (int64_t)rows * columns <= MAX_TILE_ELEMENTS;
}

DotLayouts product_layouts(Compiler *c, const Layout *result, const Node *a, bool tensor_cores) {
    /* A multiply-add is a product of fragments of one element. */
    const Layout *element = layout_local(c, &(Shape){2, {1, 1}}, NULL);
    int bits = dtype_bits(a->type.dtype), k = a->type.shape.extent[1];
    const Layout *a_fragment = tensor_cores ? fragment_a(c, bits) : element;
    const Layout *b_fragment = tensor_cores ? fragment_b(c, bits) : element;
    const Layout *c_fragment = tensor_cores ? fragment_c(c) : element;
    const Layout *tiles = layout_divide_any_slots(c, result, c_fragment);
    int k_steps = ceil_div(k, a_fragment->shape.extent[1]), padded_k = k_steps * a_fragment->shape.extent[1];
    if (!tiles || !fits_a_layout(result->padded.extent[0], padded_k) ||
        !fits_a_layout(padded_k, result->padded.extent[1]))
        return (DotLayouts){0};
    DotLayouts padded = dot_layouts(c, tiles, a_fragment, b_fragment, c_fragment, k_steps);
    const Layout *a_layout = layout_with_shape(c, padded.a, &a->type.shape);
    const Layout *b_layout = layout_with_shape(c, padded.b, &(Shape){2, {k, result->shape.extent[1]}});
    return (DotLayouts){a_layout, b_layout, result};
}

/* `rows` by `columns` workers each take a block of fragments; the workers left over repeat their work.
 * NULL if the padding makes it too large. */
static const Layout *split_layout(Compiler *c, const Shape *shape, const Layout *fragment, int workers, int rows,
                                  int columns) {
    Shape repeats = {2,
                     {ceil_div(shape->extent[0], rows * fragment->shape.extent[0]),
                      ceil_div(shape->extent[1], columns * fragment->shape.extent[1])}};
    if (!fits_a_layout(repeats.extent[0] * rows * fragment->shape.extent[0],
                       repeats.extent[1] * columns * fragment->shape.extent[1]))
        return NULL;
    const Layout *layout = layout_spatial(c, &(Shape){2, {rows, columns}}, NULL);
    layout = layout_replicate(c, layout, workers / (rows * columns));
    layout = layout_compose(c, layout, layout_local(c, &repeats, NULL));
    return layout_with_shape(c, layout_compose(c, layout, fragment), shape);
}

/* In slots per thread. Work counts most, then operands that would have to change threads, then operand registers. */
static int64_t split_cost(const Node *dot, DotLayouts layouts, bool splits_rows) {
    enum { WORK = 1 << 12, CONVERSION = 1 << 10, SPLIT_ROWS = 1 << 8 };
    int64_t cost = (int64_t)layouts.c->num_slots * (WORK + (splits_rows ? SPLIT_ROWS : 0));
    const Layout *wanted[] = {layouts.a, layouts.b};
    for (int i = 0; i < 2; i++) {
        const Layout *present = dot->operands[i]->layout;
        cost += wanted[i]->num_slots;
        if (present && !layout_same_threads(present, wanted[i]))
            cost += (int64_t)layouts.c->num_slots * CONVERSION;
    }
    return cost;
}

const Layout *best_dot_layout(Compiler *c, const Node *dot, int num_threads, bool whole_rows) {
    bool tensor_cores = dot->on_tensor_cores;
    const Layout *fragment = tensor_cores ? fragment_c(c) : layout_local(c, &(Shape){2, {1, 1}}, NULL);
    int workers = num_threads / fragment->num_threads;
    const Layout *best = NULL;
    int64_t best_cost = INT64_MAX;
    for (int rows = 1; rows <= workers; rows++) {
        for (int columns = 1; rows * columns <= workers; columns++) {
            /* A prime number of threads splits only one way, so multiply-adds may also leave a few threads idle. */
            bool nearly_fills = !tensor_cores && !is_power_of_two(workers) && rows <= dot->type.shape.extent[0] &&
                                columns == min_int(workers / rows, dot->type.shape.extent[1]);
            if (workers % (rows * columns) != 0 && !nearly_fills)
                continue;
            const Layout *layout = split_layout(c, &dot->type.shape, fragment, workers, rows, columns);
            DotLayouts layouts = layout ? product_layouts(c, layout, dot->operands[0], tensor_cores) : (DotLayouts){0};
            if (!layouts.c)
                continue;
            int64_t cost = split_cost(dot, layouts, tensor_cores && whole_rows && columns > 1);
            if (cost < best_cost) {
                best = layout;
                best_cost = cost;
            }
        }
    }
    if (!best)
        fail_at(c, dot->site,
                "padded to whole fragments, a tile of this product of %s and %s has more elements than the limit of "
                "%d; use smaller tiles and a loop",
                shape_string(c, &dot->operands[0]->type.shape), shape_string(c, &dot->operands[1]->type.shape),
                MAX_TILE_ELEMENTS);
    return best;
}

static int64_t total_slots(Compiler *c, const Node *dot, const Layout *layout, bool tensor_cores) {
    DotLayouts layouts = product_layouts(c, layout, dot->operands[0], tensor_cores);
    return layouts.c ? (int64_t)layouts.a->num_slots + layouts.b->num_slots + layouts.c->num_slots : INT64_MAX;
}

/* A layout with many replicas would have each thread repeat most of the work, and hold most of both operands. */
bool dot_accepts_layout(Compiler *c, const Node *dot, int num_threads, const Layout *layout) {
    enum { HARMLESS_SLOTS = 256, MAX_WASTE = 3 };
    bool tensor_cores = dot->on_tensor_cores;
    int64_t slots = total_slots(c, dot, layout, tensor_cores);
    return slots <= HARMLESS_SLOTS ||
           slots <= MAX_WASTE * total_slots(c, dot, best_dot_layout(c, dot, num_threads, false), tensor_cores);
}

const Layout *wgmma_accumulator_layout(Compiler *c, const Shape *shape, int num_threads) {
    const Layout *slab = layout_spatial(c, &(Shape){2, {WGMMA_ROWS / FRAGMENT_ROWS, 1}}, NULL);
    slab = layout_compose(c, slab, layout_local(c, &(Shape){2, {1, shape->extent[1] / FRAGMENT_COLUMNS}}, NULL));
    slab = layout_compose(c, slab, fragment_c(c));
    int groups = num_threads / WARP_GROUP_SIZE;
    return split_layout(c, shape, slab, groups, groups, 1);
}
