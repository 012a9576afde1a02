/* Reading, writing and deleting `container[index]`. Tensors are handed on to kernel/indexing.c. */
#include "frontend/staging.h"

#include <string.h>

static Int position_in(Evaluator *ev, Int length, Value index) {
    if (index.kind == VALUE_SCALAR && !is_integer(plain(index)))
        refuse(ev,
               "a list exists only at compile time, so its index must be a constant, but this is %s; a loop over "
               "self.static_range gives constants",
               describe(ev, index));
    Int position = constant_argument(ev, "index", index);
    if (position < -length || position >= length)
        throw_error(ev, "IndexError", "index %s is out of range for a length of %s",
                    repr_of(ev, plain(index)).string.bytes, repr_of(ev, make_int(length)).string.bytes);
    return position < 0 ? position + length : position;
}

static Int clamp_bound(Evaluator *ev, Value bound, Int if_none, int length, bool backwards) {
    if (is_none(bound))
        return if_none;
    Int position = constant_argument(ev, "slice bound", bound);
    position += position < 0 ? length : 0;
    Int lowest = backwards ? -1 : 0, highest = lowest + length;
    return position < lowest ? lowest : position > highest ? highest : position;
}

/* The positions that a slice selects. */
static Cursor slice_positions(Evaluator *ev, const Interval *slice, int length) {
    int step = is_none(slice->step) ? 1 : int_argument(ev, "slice step", slice->step, INT32_MIN, INT32_MAX);
    if (step == 0)
        throw_error(ev, "ValueError", "a slice's step cannot be zero");
    bool backwards = step < 0;
    return (Cursor){.next = clamp_bound(ev, slice->start, backwards ? length - 1 : 0, length, backwards),
                    .stop = clamp_bound(ev, slice->stop, backwards ? -1 : length, length, backwards),
                    .step = step};
}

static Value sequence_item(Evaluator *ev, Value container, Value index) {
    if (container.kind == VALUE_RANGE && index.kind != VALUE_SLICE) {
        Cursor range = cursor_over(ev, container);
        return make_int(range.next + position_in(ev, length_of(ev, container), index) * range.step);
    }
    const List *items = is_sequence(container) ? container.list : items_of(ev, container);
    if (index.kind != VALUE_SLICE)
        return items->items[position_in(ev, items->count, index)];
    Value part = new_sequence(ev, container.kind == VALUE_TUPLE ? VALUE_TUPLE : VALUE_LIST, NULL, 0);
    Cursor positions = slice_positions(ev, index.range, items->count);
    for (Value position; cursor_next(&positions, &position);)
        list_push(ev, part.list, items->items[position.integer]);
    if (container.kind != VALUE_STR)
        return part;
    Text text = {.c = ev->c};
    VEC_EACH (character, part.list)
        text_append_bytes(&text, character->string.bytes, character->string.length);
    return text_to_str(ev, &text);
}

static Entry *existing_entry(Evaluator *ev, const Dict *dict, Value key) {
    Entry *entry = dict_find(ev, dict, key);
    if (!entry)
        throw_error(ev, "KeyError", "the dict has no key %s", repr_of(ev, key).string.bytes);
    return entry;
}

Value get_item(Evaluator *ev, Value container, Value index) {
    if (is_tensor(container))
        return index_tensor(ev, container, index);
    if (is_sequence(container) || container.kind == VALUE_STR || container.kind == VALUE_RANGE)
        return sequence_item(ev, container, index);
    if (container.kind == VALUE_DICT)
        return existing_entry(ev, container.dict, index)->value;
    if (is_pointer(container))
        refuse(ev, "a pointer cannot be indexed; read memory through self.global_view");
    Value method = find_special(ev, container, "__getitem__");
    if (is_bound(method))
        return call_positional(ev, method, &index, 1);
    if (container.kind == VALUE_CLASS)
        return container; /* a generic type, such as list[int] */
    if (container.kind == VALUE_OBJECT && !is_none(container.object->base))
        return get_item(ev, container.object->base, index);
    throw_error(ev, "TypeError", "%s cannot be indexed", describe(ev, container));
}

/* Replaces the items [begin, end) of a list. */
static void splice(Evaluator *ev, List *list, int begin, int end, const List *replacement) {
    int tail = list->count - end, count = begin + replacement->count + tail;
    spend(ev, tail);
    while (list->count < count)
        list_push(ev, list, NONE);
    if (tail > 0)
        memmove(list->items + count - tail, list->items + end, (size_t)tail * sizeof(Value));
    for (int i = 0; i < replacement->count; i++)
        list->items[begin + i] = replacement->items[i];
    list->count = count;
}

static void replace_slice(Evaluator *ev, List *list, const Interval *slice, const List *replacement) {
    Cursor positions = slice_positions(ev, slice, list->count);
    if (positions.step != 1)
        refuse(ev, "a slice with a step cannot be assigned or deleted");
    int begin = (int)positions.next;
    splice(ev, list, begin, positions.stop > begin ? (int)positions.stop : begin, replacement);
}

static void call_item_method(Evaluator *ev, Value container, const char *name, const Value *arguments, int count) {
    Value method = find_special(ev, container, name);
    if (!is_bound(method))
        throw_error(ev, "TypeError", "the items of %s cannot be changed", describe(ev, container));
    call_positional(ev, method, arguments, count);
}

void set_item(Evaluator *ev, Value container, Value index, Value item) {
    if (is_tensor(container)) {
        assign_tensor_index(ev, container, index, item);
    } else if (container.kind == VALUE_LIST) {
        check_mutable(ev, container.list->place);
        if (index.kind == VALUE_SLICE)
            replace_slice(ev, container.list, index.range, items_of(ev, item));
        else
            container.list->items[position_in(ev, container.list->count, index)] = item;
    } else if (container.kind == VALUE_DICT) {
        check_mutable(ev, container.dict->place);
        dict_store(ev, container.dict, index, item);
    } else {
        call_item_method(ev, container, "__setitem__", (Value[]){index, item}, 2);
    }
}

static void remove_key(Evaluator *ev, Dict *dict, Value key) {
    check_mutable(ev, dict->place);
    Entry *removed = existing_entry(ev, dict, key);
    removed->key = UNBOUND; /* it stays in its chain, equal to nothing */
    int kept = 0;
    VEC_EACH (entry, &dict->entries)
        if (*entry != removed)
            dict->entries.items[kept++] = *entry;
    dict->entries.count = kept;
    spend(ev, kept);
}

void delete_item(Evaluator *ev, Value container, Value index) {
    if (container.kind == VALUE_DICT) {
        remove_key(ev, container.dict, index);
    } else if (container.kind != VALUE_LIST) {
        call_item_method(ev, container, "__delitem__", &index, 1);
    } else if (index.kind == VALUE_SLICE) {
        check_mutable(ev, container.list->place);
        replace_slice(ev, container.list, index.range, &(List){0});
    } else {
        check_mutable(ev, container.list->place);
        int position = position_in(ev, container.list->count, index);
        splice(ev, container.list, position, position + 1, &(List){0});
    }
}

Value native_list_append(Evaluator *ev, const Value *arg) {
    check_mutable(ev, arg[0].list->place);
    list_push(ev, arg[0].list, arg[1]);
    return NONE;
}

Value native_set_add(Evaluator *ev, const Value *arg) {
    check_mutable(ev, arg[0].dict->place);
    dict_store(ev, arg[0].dict, arg[1], NONE);
    return NONE;
}

Value native_set_remove(Evaluator *ev, const Value *arg) {
    remove_key(ev, arg[0].dict, arg[1]);
    return NONE;
}
