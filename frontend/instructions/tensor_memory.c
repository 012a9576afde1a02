/* Tensors in tensor memory: their allocation, their aliases, and transfers to and from them. */
#include "base/integer.h"
#include "frontend/instructions/transfer.h"

enum { COPY_ROW_BITS = 128 };

static Value make_tmem(Node *tensor) {
    return (Value){.kind = VALUE_TMEM, .shared = tensor};
}

Node *tmem_argument(Evaluator *ev, const char *name, Value value) {
    if (value.kind != VALUE_TMEM)
        bad_argument(ev, name, "a tensor in tensor memory", value);
    const Node *root = tmem_root(value.shared), *release = map_get(&ev->freed, root);
    if (release && region_is_open(ev, release->region))
        refuse(ev, "%s is used after tcgen05.dealloc", node_description(ev->c, root));
    return in_scope(ev, value.shared);
}

Node *tmem_matrix_argument(Evaluator *ev, const char *name, Value value) {
    Node *tensor = tmem_argument(ev, name, value);
    if (tensor->type.shape.rank != 2)
        bad_argument(ev, name, "a matrix; index its middle axes first", value);
    return tensor;
}

int cta_group_argument(Evaluator *ev, Value value) {
    return int_argument(ev, "cta_group", value, 1, 2);
}

void require_one_warp(Evaluator *ev) {
    ThreadRange threads = current_threads(ev);
    if (threads.count != WARP_SIZE || (threads.begin | threads.pitch) % WARP_SIZE != 0)
        refuse(ev, "%s needs a group of exactly one warp, as self.single_warp() makes, but it is run by %s",
               native_name(ev), range_string(ev->c, threads));
}

static void require_first_warp(Evaluator *ev) {
    ThreadRange threads = current_threads(ev);
    if (threads.count < WARP_SIZE || threads.begin % WARP_SIZE != 0 || threads.copies > 1)
        refuse(ev, "%s needs one group that starts with a whole warp, but it is run by %s", native_name(ev),
               range_string(ev->c, threads));
}

static void set_row_major(Node *tensor) {
    const Shape *shape = &tensor->type.shape;
    for (int axis = shape->rank - 1, stride = 1; axis > 0; stride *= shape->extent[axis--])
        tensor->tmem.strides[axis] = stride;
}

static int lane_bits(const Type *type) {
    return shape_size(&type->shape) / type->shape.extent[0] * dtype_bits(type->dtype);
}

static Type tmem_type(Evaluator *ev, Value dtype, Value shape) {
    Type type = {TYPE_TMEM, dtype_argument(ev, "dtype", dtype), shape_argument(ev, "shape", shape)};
    int bits = dtype_bits(type.dtype);
    if (bits != 8 && bits != 16 && bits != 32)
        bad_argument(ev, "dtype", "a type of 8, 16 or 32 bits", dtype);
    if (type.shape.rank < 2)
        bad_argument(ev, "shape", "the lanes and at least one more axis", shape);
    return type;
}

static void require_whole_columns(Evaluator *ev, const Type *type) {
    int extent = type->shape.extent[type->shape.rank - 1];
    if (extent * dtype_bits(type->dtype) % TMEM_CELL_BITS != 0)
        refuse(ev,
               "tensor memory needs a last axis that fills whole columns of 32 bits, but this has %d elements of %s",
               extent, dtype_name(type->dtype));
}

Value stage_tmem_alloc(Evaluator *ev, const Value *arg) {
    require_first_warp(ev);
    Type type = tmem_type(ev, arg[0], arg[1]);
    int lanes = type.shape.extent[0];
    if (lanes != 32 && lanes != 64 && lanes != TMEM_LANES)
        refuse(ev, "the first axis of a tensor in tensor memory counts its lanes, which are 32, 64 or 128, not %d",
               lanes);
    require_whole_columns(ev, &type);
    Node *tensor = emit(ev, TILE_TMEM_ALLOC, type, NULL, 0);
    tensor->tmem.cta_group = cta_group_argument(ev, arg[2]);
    set_row_major(tensor);
    return make_tmem(tensor);
}

Value stage_tmem_dealloc(Evaluator *ev, const Value *arg) {
    require_first_warp(ev);
    Node *tensor = tmem_argument(ev, "tensor", arg[0]);
    if (tensor->op != TILE_TMEM_ALLOC)
        bad_argument(ev, "tensor", "what tcgen05.alloc returned, and not a slice or a view", arg[0]);
    map_put(ev->c, &ev->freed, tensor, emit(ev, TILE_TMEM_FREE, NO_TYPE, &tensor, 1));
    return NONE;
}

Value stage_tmem_relinquish(Evaluator *ev, const Value *arg) {
    require_first_warp(ev);
    int cta_group = cta_group_argument(ev, arg[0]);
    emit(ev, TILE_TMEM_RELINQUISH, NO_TYPE, NULL, 0)->tmem.cta_group = cta_group;
    return NONE;
}

static void check_inside(Evaluator *ev, const Node *whole, int axis, const Node *offset, int extent) {
    Constant constant;
    int64_t first = node_constant(offset, &constant) ? constant_to_int(constant) : 0;
    if (first < 0 || first + extent > whole->type.shape.extent[axis])
        refuse(ev, "this takes %d element%s from %lld on along axis %d of %s, which has %d", extent,
               extent == 1 ? "" : "s", (long long)first, axis, node_description(ev->c, whole),
               whole->type.shape.extent[axis]);
}

Value tmem_subview(Evaluator *ev, Node *whole, Node *const *offsets, const int *dims, const Shape *shape) {
    int rank = whole->type.shape.rank;
    if (shape->rank < 2 || dims[0] != 0 || dims[shape->rank - 1] != rank - 1)
        refuse(ev, "a part of a tensor in tensor memory keeps the first axis first and the last axis last");
    Constant lane;
    if (!node_constant(offsets[0], &lane) || (constant_to_int(lane) | shape->extent[0]) % WARP_SIZE != 0)
        refuse(ev,
               "the first lane of a part of tensor memory and its number of lanes must be constant multiples of 32");
    TileBuilder *b = builder(ev);
    Node *start = tile_int(b, DTYPE_I32, 0);
    for (int axis = 0; axis < rank; axis++) {
        int extent = 1;
        for (int k = 0; k < shape->rank; k++)
            extent = dims[k] == axis ? shape->extent[k] : extent;
        check_inside(ev, whole, axis, offsets[axis], extent);
        Node *step = tile_binary(b, ARITH_MUL, offsets[axis], tile_int(b, DTYPE_I32, whole->tmem.strides[axis]));
        start = axis == 0 ? start : tile_binary(b, ARITH_ADD, start, step);
    }
    Type type = {TYPE_TMEM, whole->type.dtype, *shape};
    require_whole_columns(ev, &type);
    Node *part = emit(ev, TILE_TMEM_VIEW, type, (Node *[]){whole, start}, 2);
    part->tmem.lane = whole->tmem.lane + (int)constant_to_int(lane);
    for (int k = 0; k < shape->rank; k++)
        part->tmem.strides[k] = whole->tmem.strides[dims[k]];
    return make_tmem(part);
}

Value stage_tmem_slice(Evaluator *ev, const Value *arg) {
    Node *whole = tmem_argument(ev, "tensor", arg[0]), *offsets[MAX_RANK] = {0};
    const List *starts = sequence_argument(ev, "offsets", arg[1]), *axes = sequence_argument(ev, "dims", arg[2]);
    Shape shape = shape_argument(ev, "shape", arg[3]);
    int rank = whole->type.shape.rank, dims[MAX_RANK];
    if (starts->count != rank)
        bad_argument(ev, "offsets", format_string(ev->c, "one offset for each of the tensor's %d axes", rank), arg[1]);
    if (axes->count != shape.rank)
        bad_argument(ev, "dims", "one axis for each entry of 'shape'", arg[2]);
    axes_argument(ev, "dims", arg[2], rank);
    for (int axis = 0; axis < rank; axis++)
        offsets[axis] = integer_argument(ev, "offsets", starts->items[axis], DTYPE_I32);
    for (int k = 0; k < shape.rank; k++)
        dims[k] = axis_argument(ev, "dims", axes->items[k], rank);
    return tmem_subview(ev, whole, offsets, dims, &shape);
}

static bool is_contiguous(const Node *tensor) {
    const Shape *shape = &tensor->type.shape;
    for (int axis = shape->rank - 1, stride = 1; axis > 0; stride *= shape->extent[axis--])
        if (shape->extent[axis] > 1 && tensor->tmem.strides[axis] != stride)
            return false;
    return true;
}

Value stage_tmem_view(Evaluator *ev, const Value *arg) {
    Node *whole = tmem_argument(ev, "tensor", arg[0]);
    Type type = tmem_type(ev, arg[1], arg[2]);
    require_whole_columns(ev, &type);
    if (type.shape.extent[0] != whole->type.shape.extent[0] || lane_bits(&type) != lane_bits(&whole->type))
        refuse(ev, "tcgen05.view keeps each lane's bits, but %s has %d lanes of %d bits and the view has %d of %d",
               node_description(ev->c, whole), whole->type.shape.extent[0], lane_bits(&whole->type),
               type.shape.extent[0], lane_bits(&type));
    if (!is_contiguous(whole))
        bad_argument(ev, "tensor", "made of neighbouring columns", arg[0]);
    Node *start = tile_int(builder(ev), DTYPE_I32, 0);
    Node *view = emit(ev, TILE_TMEM_VIEW, type, (Node *[]){whole, start}, 2);
    view->tmem.lane = whole->tmem.lane;
    set_row_major(view);
    return make_tmem(view);
}

/* Warp w of a warp group reaches only lanes 32w to 32w + 31. */
static Node *own_lanes_argument(Evaluator *ev, Value value) {
    Node *tensor = tmem_matrix_argument(ev, "tensor", value);
    ThreadRange threads = current_threads(ev);
    int first = tensor->tmem.lane, count = tensor->type.shape.extent[0];
    if (threads.count != count || threads.begin % TMEM_LANES != first || threads.pitch % TMEM_LANES != 0)
        refuse(ev,
               "%s has lanes %d..%d, so %s needs those threads of a warp group, one for each lane, but it is run by %s",
               node_description(ev->c, tensor), first, first + count - 1, native_name(ev),
               range_string(ev->c, threads));
    return tensor;
}

Value stage_tmem_load(Evaluator *ev, const Value *arg) {
    Node *tensor = own_lanes_argument(ev, arg[0]);
    return make_tile(ev, emit(ev, TILE_TMEM_LOAD, tile_type(tensor->type.dtype, &tensor->type.shape), &tensor, 1));
}

Value stage_tmem_store(Evaluator *ev, const Value *arg) {
    Node *operands[2] = {own_lanes_argument(ev, arg[0])};
    operands[1] = tile_argument(ev, "src", arg[1]);
    check_same_dtype(ev, arg[1], arg[0]);
    if (!shape_equal(&operands[0]->type.shape, &operands[1]->type.shape))
        bad_argument(ev, "src", format_string(ev->c, "of the shape %s", shape_string(ev->c, &operands[0]->type.shape)),
                     arg[1]);
    emit(ev, TILE_TMEM_STORE, NO_TYPE, operands, COUNT_OF(operands));
    return NONE;
}

Value stage_tmem_wait(Evaluator *ev, const Value *arg) {
    (void)arg;
    ThreadRange threads = current_threads(ev);
    if ((threads.begin | threads.count | threads.pitch) % WARP_SIZE != 0)
        refuse(ev, "%s needs whole warps, but it is run by %s", native_name(ev), range_string(ev->c, threads));
    emit_sync(ev, TILE_WAIT, (SyncInfo){.queue = (Queue)native_variant(ev)}, NULL, 0);
    return NONE;
}

Value stage_tmem_copy(Evaluator *ev, const Value *arg) {
    require_one_warp(ev);
    Node *operands[2] = {shared_argument(ev, "src", arg[0])};
    operands[1] = tmem_matrix_argument(ev, "dst", arg[1]);
    check_same_dtype(ev, arg[0], arg[1]);
    const Shape *from = &operands[0]->type.shape, *to = &operands[1]->type.shape;
    if (to->extent[0] != TMEM_LANES)
        bad_argument(ev, "dst", "a matrix of 128 lanes", arg[1]);
    if (from->rank != 2 || from->extent[1] != to->extent[1] || from->extent[0] < WARP_SIZE ||
        TMEM_LANES % from->extent[0] != 0)
        bad_argument(ev, "src", format_string(ev->c, "a matrix of 32, 64 or 128 rows and %d columns", to->extent[1]),
                     arg[0]);
    if (lane_bits(&operands[1]->type) % COPY_ROW_BITS != 0)
        bad_argument(ev, "src", "a matrix whose rows are a multiple of 16 bytes", arg[0]);
    emit(ev, TILE_TMEM_COPY, NO_TYPE, operands, COUNT_OF(operands));
    return NONE;
}
