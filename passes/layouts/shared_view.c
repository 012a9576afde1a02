#include "passes/layouts/shared_view.h"

#include "base/integer.h"

#include <string.h>

/* More zeros than any offset in shared memory can use. */
enum { ALL_ZEROS = 24 };

/* `constant` plus a run-time multiple of 2^zeros. */
typedef struct Index {
    int constant, zeros;
} Index;

static Index sum_of(const Nodes *indices) {
    Index sum = {0, ALL_ZEROS};
    VEC_EACH (item, indices) {
        Facts facts = (*item)->facts;
        if (facts.min == facts.max && facts.min >= 0 && facts.min <= MAX_TILE_ELEMENTS)
            sum.constant += (int)facts.min;
        else
            sum.zeros = min_int(sum.zeros, min_int(facts.zeros, ALL_ZEROS - 1));
    }
    return sum;
}

static void add_shift(Compiler *c, SharedView *view, int axis, Nodes indices) {
    const SharedLayout *layout = view->layout;
    VEC_PUSH(c, &view->shifts, (Shift){layout, axis, indices});
    Index index = sum_of(&indices);
    if (index.zeros == ALL_ZEROS && index.constant < layout->shape.extent[axis]) {
        view->base += shared_axis_offset(layout, axis, index.constant);
        return;
    }
    int multiple = gcd_int(1 << index.zeros, index.constant);
    for (int i = 0; i < layout->num_modes; i++) {
        Mode mode = layout->modes[i];
        if (mode.axis != axis || multiple % (mode.step * mode.size) == 0)
            continue;
        int digit = multiple % mode.step == 0 ? gcd_int(multiple / mode.step, mode.size) : 1;
        view->base_zeros = min_int(view->base_zeros, trailing_zeros((uint64_t)digit * (uint64_t)mode.stride));
    }
}

/* Whether `extent` elements from `index` on lie as the first `extent` do, and those form whole modes. */
static bool moves_rigidly(const SharedLayout *layout, int axis, Index index, int extent) {
    for (int i = 0; i < layout->num_modes; i++) {
        int step = layout->modes[i].step;
        if (layout->modes[i].axis != axis)
            continue;
        int period = index.zeros == ALL_ZEROS ? step : gcd_int(step, 1 << index.zeros);
        bool on_boundary = period == step && index.constant % step == 0 && extent % step == 0;
        if (!on_boundary && index.constant % period + extent > period)
            return false;
    }
    return true;
}

static const SharedLayout *truncated(Compiler *c, const SharedLayout *layout, int axis, int extent) {
    Shape shape = layout->shape;
    if (shape.extent[axis] == extent)
        return layout;
    shape.extent[axis] = extent;
    Mode *modes = NEW_ARRAY(c, Mode, layout->num_modes);
    int count = 0;
    for (int i = 0; i < layout->num_modes; i++) {
        Mode mode = layout->modes[i];
        if (mode.axis == axis)
            mode.size = min_int(mode.size, extent / mode.step);
        if (mode.size > 1)
            modes[count++] = mode;
    }
    return shared_from_modes(c, &shape, modes, count, layout->swizzle);
}

static SharedView narrow(Compiler *c, const SharedView *whole, Node *const *offsets, const int *dims,
                         const Shape *shape) {
    SharedView view = *whole;
    view.shifts.capacity = view.shifts.count; /* so that a push copies */
    Nodes pending[MAX_RANK] = {{0}};
    view.is_exact = true;
    for (int axis = 0; axis < whole->shape.rank; axis++) {
        int kept = NO_AXIS;
        for (int k = 0; k < shape->rank; k++)
            kept = dims[k] == axis ? k : kept;
        int extent = kept == NO_AXIS ? 1 : shape->extent[kept];
        Nodes indices = whole->pending[axis];
        indices.capacity = indices.count;
        VEC_PUSH(c, &indices, offsets[axis]);
        if (extent == 1 || moves_rigidly(view.layout, axis, sum_of(&indices), extent)) {
            add_shift(c, &view, axis, indices);
            view.layout = truncated(c, view.layout, axis, extent);
        } else {
            pending[kept] = indices;
            view.is_exact = false;
        }
    }
    for (int k = 0; k < MAX_RANK; k++)
        view.pending[k] = pending[k];
    view.shape = *shape;
    view.layout = shared_select(c, view.layout, dims, shape->rank);
    return view;
}

const Node *shared_storage(const Node *tensor) {
    while (tensor->op != TILE_SHARED)
        tensor = tensor->operands[0];
    return tensor;
}

bool view_shared(Compiler *c, const Node *tensor, const SharedLayout *storage_layout, SharedView *view) {
    if (tensor->op == TILE_SHARED) {
        *view = (SharedView){.storage = tensor,
                             .shape = tensor->type.shape,
                             .layout = storage_layout,
                             .is_exact = true,
                             .base_zeros = ALL_ZEROS};
        return true;
    }
    compiler_check_stack(c);
    if (!view_shared(c, tensor->operands[0], storage_layout, view))
        return false;
    if (tensor->op == TILE_PEER) {
        view->peer = tensor->operands[1];
    } else if (tensor->op == TILE_SUBVIEW) {
        *view = narrow(c, view, tensor->operands + 1, tensor->dims, &tensor->type.shape);
    } else {
        view->shape = tensor->type.shape;
        view->layout = view->is_exact ? shared_reshape(c, view->layout, &view->shape) : NULL;
    }
    return view->layout != NULL;
}

SharedView view_transfer(Compiler *c, const SharedView *whole, const Node *transfer) {
    const Shape *shape = transfer_shape(transfer);
    bool gathers = false;
    for (int i = TRANSFER_OFFSETS; i < transfer->num_operands; i++)
        gathers = gathers || transfer->operands[i]->type.kind == TYPE_TILE;
    for (int axis = 0; axis < shape->rank; axis++)
        gathers = gathers || transfer->transfer.dims[axis] == NO_AXIS;
    if (gathers)
        return (SharedView){.storage = whole->storage, .shape = *shape};
    return narrow(c, whole, transfer->operands + TRANSFER_OFFSETS, transfer->transfer.dims, shape);
}

int view_zeros(const SharedView *view) {
    return min_int(view->base_zeros, trailing_zeros((uint64_t)view->base));
}

static int annotated_contiguous_axis(const Node *tensor) {
    const SharedLayout *layout = tensor->shared_layout;
    for (int i = 0; layout && i < layout->num_modes; i++)
        if (layout->modes[i].stride == 1)
            return layout->modes[i].axis;
    return NO_AXIS;
}

int likely_contiguous_axis(const Node *tensor) {
    int answers[MAX_RANK]; /* by the axis that is contiguous in `tensor`, which walks towards the storage */
    for (int axis = 0; axis < MAX_RANK; axis++)
        answers[axis] = axis;
    for (; tensor->op == TILE_SUBVIEW && annotated_contiguous_axis(tensor) == NO_AXIS; tensor = tensor->operands[0]) {
        int rank = tensor->type.shape.rank, for_parent[MAX_RANK];
        for (int axis = 0; axis < MAX_RANK; axis++)
            for_parent[axis] = rank > 0 ? answers[rank - 1] : NO_AXIS;
        for (int axis = rank - 1; axis >= 0; axis--)
            for_parent[tensor->dims[axis]] = answers[axis];
        memcpy(answers, for_parent, sizeof answers);
    }
    int axis = annotated_contiguous_axis(tensor);
    axis = axis == NO_AXIS ? tensor->type.shape.rank - 1 : axis;
    return axis == NO_AXIS ? NO_AXIS : answers[axis];
}
