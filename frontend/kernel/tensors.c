/* Register, shared and global tensors as values: their storage, their attributes and their use as arguments. */
#include "frontend/staging.h"

#include <string.h>

Value make_tile(Evaluator *ev, Node *contents) {
    check_not_in_initializer(ev);
    Tile *tile = NEW(ev->c, Tile);
    *tile = (Tile){.type = contents->type, .origin = contents, .site = here(ev)};
    tile->variable = tile_variable(builder(ev), contents->type, NULL);
    tile_set(builder(ev), tile->variable, contents);
    return (Value){.kind = VALUE_TILE, .tile = tile};
}

bool is_temporary(Evaluator *ev, const Tile *tile) {
    const Site *now = here(ev);
    Span made = tile->site->span;
    return !tile->name && !tile->base && tile->site->caller == now->caller && made.source == now->span.source &&
           made.begin >= now->span.begin && made.end <= now->span.end;
}

Node *read_tile(Evaluator *ev, const Tile *tile) {
    check_not_in_initializer(ev);
    if (!tile->base)
        return tile_get(builder(ev), tile->variable);
    spend(ev, 1);
    Node *bits = read_tile(ev, tile->base);
    if (!tile->layout)
        return tile_arith(builder(ev), ARITH_BITCAST, tile->type.dtype, &bits);
    Node *view = emit(ev, TILE_VIEW, tile->type, &bits, 1);
    view->layout = tile->layout;
    view->name = tile->name;
    return view;
}

void write_tile(Evaluator *ev, const Tile *tile, Node *contents) {
    spend(ev, 1);
    const Tile *base = tile->base;
    if (!base) {
        tile_set(builder(ev), tile->variable, contents);
    } else if (!tile->layout) {
        write_tile(ev, base, tile_arith(builder(ev), ARITH_BITCAST, base->type.dtype, &contents));
    } else {
        Node *placed = emit(ev, TILE_CONVERT, tile->type, &contents, 1);
        placed->layout = tile->layout;
        Node *like = read_tile(ev, base);
        write_tile(ev, base, emit(ev, TILE_VIEW, base->type, (Node *[]){placed, like}, 2));
    }
}

static const char *tensor_name(Value tensor) {
    switch (tensor.kind) {
    case VALUE_TILE:
        return tensor.tile->name;
    case VALUE_SHARED:
    case VALUE_TMEM:
        return tensor.shared->name;
    case VALUE_GLOBAL:
        return tensor.global->root->name;
    default:
        return NULL;
    }
}

void name_tensor(Value tensor, const char *name) {
    if (!is_tensor(tensor) || tensor_name(tensor))
        return;
    if (tensor.kind != VALUE_TILE) {
        (tensor.kind == VALUE_GLOBAL ? tensor.global->root : tensor.shared)->name = name;
        return;
    }
    Tile *tile = tensor.tile;
    tile->name = name;
    if (tile->variable)
        tile->variable->name = name;
    if (tile->origin && !tile->origin->name)
        tile->origin->name = name;
}

const char *tensor_label(Evaluator *ev, Value tensor, const char *otherwise) {
    return tensor_name(tensor) ? format_string(ev->c, "'%s'", tensor_name(tensor)) : otherwise;
}

/* Says what a named tensor is and where it was made. */
static void note_tensor(Evaluator *ev, Value tensor) {
    if (!tensor_name(tensor))
        return;
    const Node *node = tensor.kind == VALUE_TILE     ? NULL
                       : tensor.kind == VALUE_GLOBAL ? tensor.global->root
                                                     : tensor.shared;
    const char *type = tensor.kind == VALUE_GLOBAL ? scalar_type_string(ev, tensor.global->element)
                                                   : type_string(ev->c, node ? &node->type : &tensor.tile->type);
    const Site *site = site_new(ev->c, (node ? node->site : tensor.tile->site)->span, NULL);
    report(ev->c, SEVERITY_NOTE, site, "'%s' is %s, made here", tensor_name(tensor), type);
}

void refuse_pair(Evaluator *ev, Value first, Value second, const char *message) {
    report(ev->c, SEVERITY_ERROR, here(ev), "%s", message);
    note_tensor(ev, first);
    if (tensor_name(second) != tensor_name(first))
        note_tensor(ev, second);
    compiler_fail(ev->c, FAILURE_SCRIPT);
}

void check_same_type(Evaluator *ev, Value destination, const Type *source) {
    const Type *own = &destination.tile->type;
    if (own->dtype != source->dtype || !shape_equal(&own->shape, &source->shape))
        refuse_pair(
            ev, destination, NONE,
            format_string(
                ev->c,
                "%s is %s, so it cannot take a %s; assignment copies into the existing tensor, so use a new name",
                tensor_label(ev, destination, "the destination"), type_string(ev->c, own), type_string(ev->c, source)));
}

Value deliver(Evaluator *ev, Node *result, Value out) {
    if (is_none(out))
        return from_node(ev, result);
    if (out.kind != VALUE_TILE || result->type.kind != TYPE_TILE)
        bad_argument(ev, "out", result->type.kind == TYPE_TILE ? "a register tensor" : "None for a scalar result", out);
    check_same_type(ev, out, &result->type);
    write_tile(ev, out.tile, result);
    return out;
}

Node *tile_argument(Evaluator *ev, const char *name, Value value) {
    if (value.kind != VALUE_TILE)
        bad_argument(ev, name, "a register tensor", value);
    return read_tile(ev, value.tile);
}

Node *shared_root(Node *shared) {
    while (shared->op != TILE_SHARED)
        shared = shared->operands[0];
    return shared;
}

Node *shared_argument(Evaluator *ev, const char *name, Value value) {
    if (value.kind != VALUE_SHARED)
        bad_argument(ev, name, "a shared tensor", value);
    const Node *root = value.shared;
    for (; root->op != TILE_SHARED; root = root->operands[0])
        spend(ev, 1); /* the passes too go through every view of a view for each use */
    const Node *release = map_get(&ev->freed, root);
    if (release && region_is_open(ev, release->region))
        report(ev->c, SEVERITY_WARNING, here(ev),
               "%s is used after free_shared, so a later tensor may share its memory", node_description(ev->c, root));
    return in_scope(ev, value.shared);
}

const GlobalTensor *global_argument(Evaluator *ev, const char *name, Value value) {
    if (value.kind != VALUE_GLOBAL)
        bad_argument(ev, name, is_pointer(value) ? "a global tensor, as self.global_view makes" : "a global tensor",
                     value);
    in_scope(ev, value.global->root);
    return value.global;
}

bool broadcasts_to(const Shape *from, const Shape *to) {
    for (int axis = 0; axis < from->rank && from->rank <= to->rank; axis++)
        if (from->extent[axis] != 1 && from->extent[axis] != to->extent[to->rank - from->rank + axis])
            return false;
    return from->rank <= to->rank;
}

Node *fill_argument(Evaluator *ev, const char *name, Value value, const Type *type) {
    check_not_in_initializer(ev);
    if (!has_dtype(value) && !is_number(plain(value)))
        bad_argument(ev, name, "a number, a scalar or a register tensor", value);
    if (value.kind == VALUE_TILE && !broadcasts_to(&value.tile->type.shape, &type->shape))
        bad_argument(ev, name,
                     format_string(ev->c, "of a shape that broadcasts to %s", shape_string(ev->c, &type->shape)),
                     value);
    Node *node = to_node(ev, value, type->dtype);
    return tile_broadcast(builder(ev), node, &type->shape);
}

int global_axes(const GlobalTensor *tensor, int *axes) {
    int rank = 0;
    for (int axis = 0; axis < tensor->root_rank; axis++)
        if (!tensor->fixed[axis])
            axes[rank++] = axis;
    return rank;
}

/* The launcher computes the size of a workspace in 64 bits, and would reserve what that wraps to. */
static void check_workspace_size(Evaluator *ev, const GlobalTensor *tensor) {
    double bits = dtype_bits(storage_dtype(tensor->element));
    for (int axis = 0; axis < tensor->root_rank; axis++)
        bits *= is_integer(tensor->extent[axis]) ? (double)tensor->extent[axis].integer : 1;
    if (bits >= 0x1p63)
        refuse(ev, "this global tensor is larger than the limit of 2^60 bytes");
}

GlobalTensor *new_global(Evaluator *ev, Value pointer, ScalarType element, const List *shape, const List *strides) {
    int rank = shape->count;
    if (rank > MAX_RANK)
        refuse(ev, "a global tensor can have at most %d axes, and this has %d", MAX_RANK, rank);
    if (strides && strides->count != rank)
        refuse(ev, "the shape has %d entries, but the strides have %d", rank, strides->count);
    GlobalTensor *tensor = NEW(ev->c, GlobalTensor);
    *tensor = (GlobalTensor){.element = element, .root_rank = rank};
    Node *operands[1 + 2 * MAX_RANK] = {to_node(ev, pointer, DTYPE_U64)};
    Node **extent = operands + 1, **stride = extent + rank;
    for (int axis = 0; axis < rank; axis++) {
        extent[axis] = index_argument(ev, "shape", shape->items[axis]);
        Value known = plain(from_node(ev, extent[axis]));
        if (is_integer(known) && known.integer < 0)
            bad_argument(ev, "shape", "made of extents that are not negative", known);
        tensor->extent[axis] = known;
    }
    if (operands[0]->op == TILE_WORKSPACE)
        check_workspace_size(ev, tensor);
    TileBuilder *b = builder(ev);
    for (int axis = rank; axis-- > 0;) {
        if (strides)
            stride[axis] = integer_argument(ev, "strides", strides->items[axis], DTYPE_I64);
        else if (axis == rank - 1)
            stride[axis] = tile_int(b, DTYPE_I64, 1);
        else
            stride[axis] = tile_binary(b, ARITH_MUL, stride[axis + 1], tile_cast(b, extent[axis + 1], DTYPE_I64));
    }
    Type type = {.kind = TYPE_GLOBAL, .dtype = storage_dtype(element), .shape.rank = rank};
    tensor->root = emit(ev, TILE_GLOBAL, type, operands, 1 + 2 * rank);
    return tensor;
}

bool tensor_shape(Value tensor, Shape *shape) {
    if (tensor.kind != VALUE_GLOBAL) {
        *shape = tensor.kind == VALUE_TILE ? tensor.tile->type.shape : tensor.shared->type.shape;
        return true;
    }
    int axes[MAX_RANK];
    *shape = (Shape){.rank = global_axes(tensor.global, axes)};
    bool is_constant = true;
    for (int k = 0; k < shape->rank; k++) {
        Value extent = tensor.global->extent[axes[k]];
        shape->extent[k] = is_integer(extent) && extent.integer <= INT32_MAX ? (int)extent.integer : 0;
        is_constant &= shape->extent[k] > 0;
    }
    return is_constant;
}

Dtype tensor_dtype(Value tensor) {
    if (tensor.kind == VALUE_GLOBAL)
        return tensor.global->root->type.dtype;
    return tensor.kind == VALUE_TILE ? tensor.tile->type.dtype : tensor.shared->type.dtype;
}

Node *item_of(Evaluator *ev, Node *tile) {
    return emit(ev, TILE_ITEM, scalar_type(tile->type.dtype), &tile, 1);
}

Node *shared_subview(Evaluator *ev, Node *shared, Node *const *offsets, const int *dims, const Shape *shape) {
    Node *operands[1 + MAX_RANK] = {shared};
    int rank = shared->type.shape.rank;
    for (int axis = 0; axis < rank; axis++)
        operands[1 + axis] = offsets ? offsets[axis] : tile_int(builder(ev), DTYPE_I32, 0);
    Node *view = emit(ev, TILE_SUBVIEW, (Type){TYPE_SHARED, shared->type.dtype, *shape}, operands, 1 + rank);
    memcpy(view->dims, dims, (size_t)shape->rank * sizeof dims[0]);
    return view;
}

Value native_tensor_dtype(Evaluator *ev, const Value *arg) {
    (void)ev;
    return arg[0].kind == VALUE_GLOBAL ? (Value){.kind = VALUE_DTYPE, .type = arg[0].global->element}
                                       : make_dtype(tensor_dtype(arg[0]));
}

Value native_tensor_shape(Evaluator *ev, const Value *arg) {
    Shape shape;
    tensor_shape(arg[0], &shape);
    Value extents = new_int_tuple(ev, shape.extent, shape.rank);
    if (arg[0].kind != VALUE_GLOBAL)
        return extents;
    int axes[MAX_RANK];
    global_axes(arg[0].global, axes);
    for (int k = 0; k < shape.rank; k++) {
        extents.list->items[k] = arg[0].global->extent[axes[k]];
        extents.list->items[k].binds_as_scalar = is_integer(extents.list->items[k]);
    }
    return extents;
}

Value native_tensor_size(Evaluator *ev, const Value *arg) {
    const List *extents = native_tensor_shape(ev, arg).list;
    Value size = make_int(1);
    VEC_EACH (extent, extents) {
        Value factor = is_integer(*extent) ? *extent : convert_value(ev, *extent, (ScalarType){.dtype = DTYPE_I64});
        size = apply_binary(ev, OPERATOR_MULT, size, factor);
    }
    return size;
}

Value native_tensor_bytes(Evaluator *ev, const Value *arg) {
    return make_int((native_tensor_size(ev, arg).integer * dtype_bits(tensor_dtype(arg[0])) + 7) / 8);
}

Value native_global_layout(Evaluator *ev, const Value *arg) {
    const GlobalTensor *tensor = arg[0].global;
    int axes[MAX_RANK], rank = global_axes(tensor, axes);
    if (!is_none(tensor->layout) && rank == tensor->root_rank)
        return tensor->layout;
    if (!is_none(tensor->layout))
        refuse(ev, "a part of a tensor with a composed layout has no layout of its own");
    Value strides = new_sequence(ev, VALUE_LIST, NULL, 0);
    for (int k = 0; k < rank; k++)
        list_push(ev, strides.list, plain(from_node(ev, tensor->root->operands[1 + tensor->root_rank + axes[k]])));
    Value arguments[] = {native_tensor_shape(ev, arg), strides};
    return call_positional(ev, library_value(ev, "tilus.ir.layout.ops", "global_strides"), arguments, 2);
}

Value native_item(Evaluator *ev, const Value *arg) {
    Shape shape;
    bool is_single = tensor_shape(arg[0], &shape);
    for (int axis = 0; axis < shape.rank; axis++)
        is_single &= shape.extent[axis] == 1;
    if (!is_single)
        refuse(ev, "item() needs a tensor of one element, but this is %s; index it first", describe(ev, arg[0]));
    Node *tile = arg[0].kind == VALUE_TILE ? read_tile(ev, arg[0].tile) : load_whole(ev, arg[0]);
    return make_scalar(item_of(ev, tile), native_tensor_dtype(ev, arg).type);
}

Value native_tolist(Evaluator *ev, const Value *arg) {
    Node *tile = read_tile(ev, arg[0].tile);
    const Shape *shape = &tile->type.shape;
    if (shape->rank == 0)
        return from_node(ev, item_of(ev, tile));
    Shape one = {.rank = shape->rank};
    Value list = new_sequence(ev, VALUE_LIST, NULL, 0);
    for (int position = 0; position < shape_size(shape); position++) {
        spend(ev, 1);
        Node *offsets[MAX_RANK];
        for (int axis = shape->rank, rest = position; axis-- > 0; rest /= shape->extent[axis]) {
            offsets[axis] = tile_int(builder(ev), DTYPE_I32, rest % shape->extent[axis]);
            one.extent[axis] = 1;
        }
        list_push(ev, list.list, from_node(ev, item_of(ev, tile_slice(builder(ev), tile, offsets, &one))));
    }
    return list;
}
