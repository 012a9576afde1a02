/* The instructions that create and free tensors, and those that fix or reinterpret their layouts. */
#include "frontend/staging.h"

#include <math.h>

Node *yield_from_call(Evaluator *ev, TileBuilder *inside, const char *name, Value function, const Value *arguments,
                      int count) {
    Outside outside = enter_region(ev, inside->region);
    bool was_in_initializer = ev->context.in_initializer;
    ev->context.in_initializer = true;
    Value element = call_positional(ev, function, arguments, count);
    if (!is_scalar(element) && !is_number(plain(element)))
        refuse(ev, "'%s' must give a number or a scalar, but it gives %s", name, describe(ev, element));
    Node *converted = to_node(ev, element, inside->region->parent->type.dtype);
    ev->context.in_initializer = was_in_initializer;
    leave_region(ev, outside);
    return tile_end_generate(inside, converted);
}

static Node *generate_with(Evaluator *ev, const Type *type, Value function) {
    check_not_in_initializer(ev);
    Node *arguments[MAX_RANK];
    TileBuilder inside = tile_begin_generate(builder(ev), type->dtype, &type->shape, arguments);
    Value indices[MAX_RANK];
    for (int axis = 0; axis < type->shape.rank; axis++)
        indices[axis] = from_node(ev, arguments[axis]);
    return yield_from_call(ev, &inside, "init", function, indices, type->shape.rank);
}

Value stage_register_tensor(Evaluator *ev, const Value *arg) {
    Dtype dtype = dtype_argument(ev, "dtype", arg[0]);
    Shape shape = shape_argument(ev, "shape", arg[1]);
    Type type = tile_type(dtype, &shape);
    Value init = arg[2];
    if (is_none(init))
        return make_tile(ev, emit(ev, TILE_UNDEFINED, type, NULL, 0));
    bool is_function = native_callable(ev, &init).integer && init.kind != VALUE_DTYPE;
    return trace_tensor(
        ev, make_tile(ev, is_function ? generate_with(ev, &type, init) : fill_argument(ev, "init", init, &type)));
}

Value stage_arange(Evaluator *ev, const Value *arg) {
    Value range = native_static_range(ev, arg);
    Int count = length_of(ev, range);
    if (count < 1 || count > MAX_TILE_ELEMENTS)
        refuse(ev, "arange must make from 1 to %d elements", MAX_TILE_ELEMENTS);
    Dtype dtype = is_none(arg[3]) ? DTYPE_I32 : dtype_argument(ev, "dtype", arg[3]);
    Int start = plain(range.range->start).integer, step = plain(range.range->step).integer;
    Int last = start + (count - 1) * step;
    number_constant(ev, make_int(start), dtype);
    number_constant(ev, make_int(last), dtype);
    Dtype counter = int_fits(start, DTYPE_I32) && int_fits(last, DTYPE_I32) ? DTYPE_I32 : DTYPE_I64;
    check_not_in_initializer(ev);
    Node *index;
    TileBuilder inside = tile_begin_generate(builder(ev), dtype, &(Shape){1, {(int)count}}, &index);
    index = tile_cast(&inside, index, counter);
    index = tile_binary(&inside, ARITH_MUL, index, tile_int(&inside, counter, (int64_t)step));
    index = tile_binary(&inside, ARITH_ADD, index, tile_int(&inside, counter, (int64_t)start));
    return make_tile(ev, tile_end_generate(&inside, tile_cast(&inside, index, dtype)));
}

Value stage_shared_tensor(Evaluator *ev, const Value *arg) {
    Dtype dtype = dtype_argument(ev, "dtype", arg[0]);
    Node *tensor = emit(ev, TILE_SHARED, (Type){TYPE_SHARED, dtype, shape_argument(ev, "shape", arg[1])}, NULL, 0);
    tensor->any_contents = bool_argument(ev, "any_contents", arg[2]);
    return make_shared(tensor);
}

Value stage_free_shared(Evaluator *ev, const Value *arg) {
    if (arg[0].kind != VALUE_SHARED)
        bad_argument(ev, "tensor", "a shared tensor", arg[0]);
    Node *root = in_scope(ev, shared_root(arg[0].shared));
    if (shape_size(&root->type.shape) != shape_size(&arg[0].shared->type.shape))
        refuse(ev, "free_shared takes a whole tensor, and this is only a part of %s", node_description(ev->c, root));
    const Node *earlier = map_get(&ev->freed, root);
    if (earlier && region_is_open(ev, earlier->region))
        refuse(ev, "%s is already freed", node_description(ev->c, root));
    map_put(ev->c, &ev->freed, root, emit(ev, TILE_FREE_SHARED, NO_TYPE, &root, 1));
    return NONE;
}

static Value make_global(const GlobalTensor *tensor) {
    return (Value){.kind = VALUE_GLOBAL, .global = tensor};
}

Value stage_global_view(Evaluator *ev, const Value *arg) {
    Value pointer = arg[0], element = arg[1], strides = arg[3];
    Dtype address = is_scalar(pointer) ? storage_dtype(type_of_operand(ev, pointer)) : DTYPE_VOID;
    if (address != DTYPE_U64 && address != DTYPE_I64)
        bad_argument(ev, "ptr", "a pointer or a 64-bit address", pointer);
    if (element.kind != VALUE_DTYPE)
        dtype_argument(ev, "dtype", element);
    const List *shape = sequence_argument(ev, "shape", arg[2]);
    return make_global(new_global(ev, pointer, element.type, shape,
                                  is_none(strides) ? NULL : sequence_argument(ev, "strides", strides)));
}

static Value layout_field(Evaluator *ev, Value layout, const char *name) {
    return get_attribute(ev, layout, intern_string(ev->c, name));
}

/* A size that wrapped could be a small one, and be allocated. This one stops growing beyond all memory. */
static Node *saturating_product(TileBuilder *b, Node *size, Node *factor) {
    Node *one = tile_int(b, DTYPE_I64, 1), *ceiling = tile_int(b, DTYPE_I64, (int64_t)1 << 52);
    Node *room = tile_binary(b, ARITH_DIV, ceiling, tile_binary(b, ARITH_MAX, size, one));
    return tile_binary(b, ARITH_MUL, size, tile_binary(b, ARITH_MIN, factor, tile_binary(b, ARITH_ADD, room, one)));
}

static Value allocate_workspace(Evaluator *ev, Dtype dtype, const List *extents, bool is_clean) {
    TileBuilder *b = builder(ev);
    int bits = dtype_bits(dtype);
    Node *bytes = tile_int(b, DTYPE_I64, bits % 8 ? bits : bits / 8);
    double most = bits;
    VEC_EACH (extent, extents) {
        Node *factor = integer_argument(ev, "shape", *extent, DTYPE_I64);
        most *=
            is_integer(*extent) ? (double)extent->integer : ldexp(1, dtype_bits(type_of_operand(ev, *extent).dtype));
        bytes = most < 0x1p62 ? tile_binary(b, ARITH_MUL, bytes, factor) : saturating_product(b, bytes, factor);
    }
    if (bits % 8) {
        bytes = tile_binary(b, ARITH_ADD, bytes, tile_int(b, DTYPE_I64, 7));
        bytes = tile_binary(b, ARITH_FLOOR_DIV, bytes, tile_int(b, DTYPE_I64, 8));
    }
    Node *workspace = emit(ev, TILE_WORKSPACE, scalar_type(DTYPE_U64), &bytes, 1);
    workspace->workspace.kind = is_clean ? WORKSPACE_CLEAN : WORKSPACE_SCRATCH;
    workspace->workspace.number = ev->context.place.in_launch ? 0 : ++ev->launches.num_workspaces;
    return from_node(ev, workspace);
}

Value stage_global_tensor(Evaluator *ev, const Value *arg) {
    ScalarType element = {.dtype = dtype_argument(ev, "dtype", arg[0])};
    const List *shape = sequence_argument(ev, "shape", arg[1]);
    Value layout = arg[2];
    bool is_clean = bool_argument(ev, "requires_clean", arg[3]);
    if (is_none(layout))
        return make_global(
            new_global(ev, allocate_workspace(ev, element.dtype, shape, is_clean), element, shape, NULL));
    if (!is_instance(ev, layout, library_value(ev, "tilus.ir.layout.ops", "GlobalLayout")) ||
        length_of(ev, layout_field(ev, layout, "shape")) != shape->count)
        bad_argument(ev, "layout", "a global layout of the tensor's rank", layout);
    Value size = layout_field(ev, layout, "size"), strides = layout_field(ev, layout, "strides");
    const List *flat = new_sequence(ev, VALUE_LIST, &size, 1).list;
    Value pointer = allocate_workspace(ev, element.dtype, flat, is_clean);
    GlobalTensor *tensor =
        new_global(ev, pointer, element, shape, is_none(strides) ? NULL : sequence_argument(ev, "strides", strides));
    if (is_none(strides)) {
        tensor->root = new_global(ev, pointer, element, flat, NULL)->root;
        tensor->layout = layout;
    }
    return make_global(tensor);
}

static const Layout *layout_argument(Evaluator *ev, Value layout, const Shape *shape) {
    if (layout.kind != VALUE_LAYOUT)
        bad_argument(ev, "layout", "a register layout", layout);
    if (shape && !shape_equal(shape, &layout.layout->shape))
        refuse(ev, "the layout has shape %s, but the tensor has shape %s", shape_string(ev->c, &layout.layout->shape),
               shape_string(ev->c, shape));
    int threads = ev->builder.kernel->body.threads.count;
    if (threads > 0 && layout.layout->num_threads > threads)
        refuse(ev, "the layout spans %d threads, but the block has only %d", layout.layout->num_threads, threads);
    return layout.layout;
}

/* The tensor whose layout this one has. */
static const Tile *layout_owner(const Tile *tile) {
    while (tile->base && !tile->layout)
        tile = tile->base;
    return tile;
}

static const Layout *fixed_layout(const Tile *tile) {
    tile = layout_owner(tile);
    return tile->base ? tile->layout : tile->variable->layout;
}

Value native_fixed_layout(Evaluator *ev, const Value *arg) {
    const Layout *layout = fixed_layout(arg[0].tile);
    if (!layout)
        throw_error(ev, "AttributeError",
                    "%s has no layout yet, since layouts are chosen after staging; fix one with self.annotate_layout",
                    tensor_label(ev, arg[0], "the tensor"));
    return (Value){.kind = VALUE_LAYOUT, .layout = layout};
}

Value native_storage_bytes(Evaluator *ev, const Value *arg) {
    const Node *shared = arg[0].shared;
    if (shared->op != TILE_SHARED && shared_root(arg[0].shared)->shared_layout)
        refuse(ev, "a view of an annotated shared tensor has no storage of its own; ask the whole tensor");
    if (shared->op != TILE_SHARED || !shared->shared_layout)
        return native_tensor_bytes(ev, arg);
    return make_int((shared_count(shared->shared_layout) * dtype_bits(shared->type.dtype) + 7) / 8);
}

/* The layout of the tensor that `alias` was taken from. The axes that it indexes go outermost. */
static const SharedLayout *layout_of_parent(Evaluator *ev, const Node *alias, const SharedLayout *layout) {
    const Shape *shape = &alias->operands[0]->type.shape;
    if (alias->op != TILE_SUBVIEW)
        return shared_reshape(ev->c, layout, shape);
    Mode *modes = NEW_ARRAY(ev->c, Mode, layout->num_modes + shape->rank);
    int count = 0;
    for (; count < layout->num_modes; count++) {
        modes[count] = layout->modes[count];
        modes[count].axis = alias->dims[modes[count].axis];
    }
    int64_t stride = shared_count(layout);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int kept = 1;
        for (int k = 0; k < layout->shape.rank; k++)
            kept = alias->dims[k] == axis ? layout->shape.extent[k] : kept;
        int parts = shape->extent[axis] / kept;
        if (parts * kept != shape->extent[axis] || stride * parts > MAX_TILE_ELEMENTS)
            return NULL;
        if (parts > 1)
            modes[count++] = (Mode){parts, axis, kept, (int)stride, false};
        stride *= parts;
    }
    return shared_from_modes(ev->c, shape, modes, count, layout->swizzle);
}

static void annotate_shared(Evaluator *ev, Value tensor, Value layout) {
    Node *shared = tensor.shared;
    if (layout.kind != VALUE_SHARED_LAYOUT)
        bad_argument(ev, "layout", "a shared layout", layout);
    if (!shape_equal(&shared->type.shape, &layout.shared_layout->shape))
        refuse(ev, "the layout has shape %s, but the tensor has shape %s",
               shape_string(ev->c, &layout.shared_layout->shape), shape_string(ev->c, &shared->type.shape));
    const SharedLayout *whole = layout.shared_layout;
    for (; whole && shared->op != TILE_SHARED; shared = shared->operands[0])
        whole = layout_of_parent(ev, shared, whole);
    const char *name = node_description(ev->c, shared_root(shared));
    if (!whole)
        refuse(ev, "no layout of %s gives this part of it that layout; annotate the whole tensor", name);
    if (shared->shared_layout && !shared_equal(shared->shared_layout, whole))
        refuse(ev, "%s already has the layout %s", name, shared_string(ev->c, shared->shared_layout));
    shared->shared_layout = whole;
}

Value stage_annotate_layout(Evaluator *ev, const Value *arg) {
    Value tensor = arg[0];
    if (tensor.kind == VALUE_SHARED) {
        annotate_shared(ev, tensor, arg[1]);
        return NONE;
    }
    if (tensor.kind != VALUE_TILE)
        bad_argument(ev, "tensor", "a register or shared tensor", tensor);
    const Layout *layout = layout_argument(ev, arg[1], &tensor.tile->type.shape), *present = fixed_layout(tensor.tile);
    if (present && !layout_equal(present, layout))
        refuse(ev, "%s already has the layout %s", tensor_label(ev, tensor, "the tensor"),
               layout_string(ev->c, present));
    if (!present)
        layout_owner(tensor.tile)->variable->layout = layout;
    return NONE;
}

Value stage_convert_layout(Evaluator *ev, const Value *arg) {
    Node *x = tile_argument(ev, "x", arg[0]);
    const Layout *layout = layout_argument(ev, arg[1], &x->type.shape);
    Node *converted = emit(ev, TILE_CONVERT, x->type, &x, 1);
    converted->layout = layout;
    return make_tile(ev, converted);
}

Value stage_view(Evaluator *ev, const Value *arg) {
    const Type *from = &tile_argument(ev, "x", arg[0])->type;
    Tile *lens = NEW(ev->c, Tile);
    *lens = (Tile){.type = *from, .base = arg[0].tile, .site = here(ev)};
    lens->type.dtype = is_none(arg[2]) ? from->dtype : dtype_argument(ev, "dtype", arg[2]);
    int old_bits = dtype_bits(from->dtype), new_bits = dtype_bits(lens->type.dtype);
    if (is_none(arg[1])) {
        if (old_bits != new_bits)
            refuse(ev, "view needs a layout to go from %s to %s, which differ in width", dtype_name(from->dtype),
                   dtype_name(lens->type.dtype));
        return lens->type.dtype == from->dtype ? arg[0] : (Value){.kind = VALUE_TILE, .tile = lens};
    }
    const Layout *layout = lens->layout = layout_argument(ev, arg[1], NULL), *old = fixed_layout(lens->base);
    lens->type.shape = layout->shape;
    if (old && (old->num_threads != layout->num_threads || old->num_slots * old_bits != layout->num_slots * new_bits))
        refuse(ev,
               "view keeps each thread's bits, but %s has %d bits in each of %d threads and the view %d in each of %d",
               tensor_label(ev, arg[0], "the tensor"), old->num_slots * old_bits, old->num_threads,
               layout->num_slots * new_bits, layout->num_threads);
    return (Value){.kind = VALUE_TILE, .tile = lens};
}
