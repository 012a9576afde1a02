/* Addresses in shared memory. Where the layouts allow it, the thread's part of an offset is swizzled once and each
 * slot adds an XOR and an immediate, both worked out here. */
#include "passes/lower/access.h"

typedef struct SharedAddresser {
    Addresser common;
    SharedPlace place;
    Value *thread_offset; /* set if every offset is this plus a constant for the slot */
    /* Otherwise, by axis of the place: */
    int tile_axes[MAX_RANK];
    Value *indices[MAX_RANK]; /* of the thread's first element, less any gathered offset */
    Tile gathers[MAX_RANK];
    bool tests_bounds;
} SharedAddresser;

Value *axis_offset(Lowering *l, const SharedLayout *layout, int axis, Value *index) {
    Value *offset = const32(l->b, 0);
    for (int i = 0; i < layout->num_modes; i++) {
        Mode mode = layout->modes[i];
        if (mode.axis != axis)
            continue;
        bool is_top = mode.step * mode.size == layout->shape.extent[axis];
        Value *digit = is_top ? build_immediate(l->b, THREAD_DIV, DTYPE_U32, index, mode.step)
                              : digit_of(l, index, mode.step, mode.size);
        offset = add_values(l, offset, scale(l, digit, mode.stride));
    }
    return offset;
}

static Value *sum_of(Lowering *l, const Nodes *indices) {
    Value *sum = const32(l->b, 0);
    VEC_EACH (index, indices)
        sum = add_values(l, sum, index_of(l, *index));
    return sum;
}

SharedView shared_view_of(Lowering *l, const Node *tensor) {
    SharedView view;
    view_shared(l->c, tensor, shared_storage(tensor)->shared_layout, &view);
    return view;
}

SharedPlace place_of_view(Lowering *l, const SharedView *view) {
    SharedPlace place = {.space = view->peer ? SPACE_CLUSTER : SPACE_SHARED,
                         .dtype = view->storage->type.dtype,
                         .layout = view->layout,
                         .base = const32(l->b, 0),
                         .base_zeros = view_zeros(view)};
    place.storage = shared_address(l, l->shared_offsets[view->storage->id]);
    if (view->peer)
        place.storage = build_binary(l->b, THREAD_MAP_SHARED, DTYPE_U32, place.storage, index_of(l, view->peer));
    VEC_EACH (shift, &view->shifts)
        place.base = add_values(l, place.base, axis_offset(l, shift->layout, shift->axis, sum_of(l, &shift->indices)));
    return place;
}

static Value *apply_swizzle(Lowering *l, Swizzle swizzle, Value *offset) {
    Value *moved = build_binary(l->b, THREAD_SHR, DTYPE_U32, offset, const32(l->b, swizzle.shift));
    moved = build_immediate(l->b, THREAD_AND, DTYPE_U32, moved, (int64_t)low_bits(swizzle.bits) << swizzle.base);
    return build_binary(l->b, THREAD_XOR, DTYPE_U32, offset, moved);
}

/* The swizzle of `varying + constant`. It is linear over XOR, which is the sum where the two share no bit. */
static Value *swizzle_sum(Lowering *l, Swizzle swizzle, Value *varying, int64_t constant) {
    if (swizzle.bits == 0)
        return add_constant(l, varying, constant);
    int low = (int)((uint64_t)constant & low_bits(swizzle.base + swizzle.bits + swizzle.shift));
    if (value_possible_bits(varying) & (uint64_t)low)
        return add_constant(l, apply_swizzle(l, swizzle, add_constant(l, varying, low)), constant - low);
    int swizzled = swizzle_apply(swizzle, low), flips = swizzled & ((int)low_bits(swizzle.bits) << swizzle.base);
    Value *flipped = build_immediate(l->b, THREAD_XOR, DTYPE_U32, apply_swizzle(l, swizzle, varying), flips);
    return add_constant(l, flipped, swizzled - flips + constant - low);
}

/* Indices are not checked, so with the base added `constant` may be any number. It wraps as the address does. */
static Location location_of(SharedAddresser *self, Value *varying, int64_t constant, Value *guard) {
    Lowering *l = self->common.l;
    const SharedPlace *place = &self->place;
    if (place->window_count > 0) {
        int64_t from_window = constant - place->window_begin;
        if (varying->facts.min >= 0 &&
            (varying->facts.max + from_window < 0 || varying->facts.min + from_window >= place->window_count))
            return (Location){0};
        guard = build_and(l->b, guard, is_below(l, add_constant(l, varying, from_window), place->window_count));
    }
    /* A base that the swizzle cannot see, such as a pipeline stage's, is added after it. */
    Swizzle swizzle = place->layout->swizzle;
    Value *outside = const32(l->b, -place->window_begin);
    if (place->base->kind == VALUE_CONSTANT)
        constant += (int32_t)place->base->bits;
    else if (swizzle.bits == 0 || place->base_zeros >= swizzle.base + swizzle.bits + swizzle.shift)
        outside = add_values(l, outside, place->base);
    else
        varying = add_values(l, varying, place->base);

    int bytes = dtype_bits(place->dtype) / 8;
    if (bytes == 0) {
        Value *offset = add_values(l, swizzle_sum(l, swizzle, varying, constant), outside);
        return element_location(&self->common, place->storage, offset, guard);
    }
    swizzle.base += floor_log2((uint64_t)bytes);
    Value *start = add_values(l, place->storage, scale(l, outside, bytes));
    return (Location){add_values(l, start, swizzle_sum(l, swizzle, scale(l, varying, bytes), constant * bytes)), NULL,
                      guard};
}

static Location locate(Addresser *common, const int *coords, Value *guard) {
    SharedAddresser *self = (SharedAddresser *)common;
    Lowering *l = common->l;
    const SharedLayout *layout = self->place.layout;
    if (self->thread_offset) {
        int constant = 0;
        for (int axis = 0; axis < layout->shape.rank; axis++)
            constant += shared_axis_offset(layout, axis, coords[axis]);
        return location_of(self, self->thread_offset, constant, guard);
    }
    Value *offset = const32(l->b, 0);
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        const Tile *gather = &self->gathers[axis];
        Value *index =
            add_constant(l, self->indices[axis], self->tile_axes[axis] == NO_AXIS ? 0 : coords[self->tile_axes[axis]]);
        if (gather->elements) {
            Value *gathered = element_value(l->b, gather->dtype, broadcast_element(gather, coords));
            index = add_values(l, index, convert_scalar(l, gathered, gather->dtype, DTYPE_I32));
        }
        if (self->tests_bounds)
            guard = build_and(l->b, guard, is_below(l, index, layout->shape.extent[axis]));
        offset = add_values(l, offset, axis_offset(l, layout, axis, index));
    }
    return location_of(self, offset, 0, guard);
}

/* Whether an element's offset is that of its thread's coordinates plus that of its slot's. */
static bool is_additive(const Layout *registers, const SharedLayout *memory) {
    for (int axis = 0; axis < memory->shape.rank; axis++) {
        int shared_modes = 0;
        for (int i = 0; i < memory->num_modes; i++)
            shared_modes += memory->modes[i].axis == axis;
        for (int index = 0; shared_modes > 1 && index < memory->shape.extent[axis]; index++) {
            int by_thread = 0;
            for (const Mode *mode = registers->modes; mode < registers->modes + registers->num_modes; mode++)
                if (mode->axis == axis && mode->in_threads)
                    by_thread += index / mode->step % mode->size * mode->step;
            if (shared_axis_offset(memory, axis, index) !=
                shared_axis_offset(memory, axis, by_thread) + shared_axis_offset(memory, axis, index - by_thread))
                return false;
        }
    }
    return true;
}

static SharedAddresser *new_addresser(Lowering *l, const SharedPlace *place, const Layout *layout, ThreadRange owner) {
    SharedAddresser *self = NEW(l->c, SharedAddresser);
    self->common = (Addresser){.l = l,
                               .space = place->space,
                               .dtype = place->dtype,
                               .layout = layout,
                               .owner = owner,
                               .run = {NO_AXIS, 1},
                               .locate = locate};
    self->place = *place;
    return self;
}

static SharedAddresser *axis_for_axis(Lowering *l, const SharedPlace *place, const Tile *tile) {
    SharedAddresser *self = new_addresser(l, place, tile->layout, tile->owner);
    for (int axis = 0; axis < tile->layout->shape.rank; axis++) {
        self->tile_axes[axis] = axis;
        self->indices[axis] = thread_coordinate(l, tile->layout, tile->owner, axis);
    }
    return self;
}

Addresser *place_addresser(Lowering *l, const SharedPlace *place, const Tile *tile, Run run) {
    SharedAddresser *self = axis_for_axis(l, place, tile);
    self->common.run = run;
    if (is_additive(tile->layout, place->layout)) {
        self->thread_offset = const32(l->b, 0);
        for (int axis = 0; axis < tile->layout->shape.rank; axis++)
            self->thread_offset =
                add_values(l, self->thread_offset, axis_offset(l, place->layout, axis, self->indices[axis]));
    }
    return &self->common;
}

Addresser *shifted_addresser(Lowering *l, const SharedPlace *place, const Tile *tile, Value *const *offsets) {
    SharedAddresser *self = axis_for_axis(l, place, tile);
    for (int axis = 0; axis < tile->layout->shape.rank; axis++)
        self->indices[axis] = add_values(l, self->indices[axis], offsets[axis]);
    self->tests_bounds = true;
    return &self->common;
}

Addresser *indexed_addresser(Lowering *l, const Node *transfer, const Node *tensor) {
    SharedView view = shared_view_of(l, tensor);
    SharedPlace place = place_of_view(l, &view);
    SharedAddresser *self = new_addresser(l, &place, transfer->layout, transfer->owner);
    bool is_memory = tensor == transfer->operands[TRANSFER_MEMORY];
    if (is_memory) {
        Addresser of_transfer = transfer_addresser(l, transfer);
        self->common.mask = of_transfer.mask;
        self->common.scatters = of_transfer.scatters;
    }
    for (int axis = 0; axis < view.shape.rank; axis++) {
        self->indices[axis] = sum_of(l, &view.pending[axis]);
        self->tile_axes[axis] = is_memory ? NO_AXIS : axis;
        for (int k = 0; is_memory && k < transfer_shape(transfer)->rank; k++)
            self->tile_axes[axis] = transfer->transfer.dims[k] == axis ? k : self->tile_axes[axis];
        if (self->tile_axes[axis] != NO_AXIS) {
            Value *coordinate = thread_coordinate(l, transfer->layout, transfer->owner, self->tile_axes[axis]);
            self->indices[axis] = add_values(l, self->indices[axis], coordinate);
        }
        const Node *offset = is_memory ? transfer_offset(transfer, axis) : NULL;
        if (offset && offset->type.kind == TYPE_TILE)
            self->gathers[axis] = tile_of(l, offset);
        else if (offset)
            self->indices[axis] = add_values(l, self->indices[axis], index_of(l, offset));
    }
    return &self->common;
}
