/* Values as text: Python's repr and str, and the descriptions that messages use. */
#include "frontend/natives.h"

#include "base/plain_locale.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DOUBLE_DIGITS = 17, LONGEST_QUOTED_VALUE = 60, STEPS_OF_PRINTING_FLOAT = 500 };

const char *scalar_type_string(Evaluator *ev, ScalarType type) {
    bool is_untyped = type.dtype == DTYPE_VOID && type.indirection > 0;
    Text text = {.c = ev->c};
    for (int i = is_untyped; i < type.indirection; i++)
        text_append(&text, "~");
    text_append(&text, is_untyped ? "void_p" : dtype_name(type.dtype));
    return text_string(&text);
}

static void append_int(Text *text, Int integer) {
    char digits[sizeof(Int) * 3];
    size_t at = sizeof digits;
    for (Int rest = integer < 0 ? -integer : integer; rest > 0 || at == sizeof digits; rest /= 10)
        digits[--at] = (char)('0' + rest % 10);
    text_append(text, integer < 0 ? "-" : "");
    text_append_bytes(text, digits + at, sizeof digits - at);
}

/* The fewest digits that read back as the same number. */
static void append_float(Evaluator *ev, Text *text, double real) {
    spend(ev, STEPS_OF_PRINTING_FLOAT);
    if (!isfinite(real)) {
        text_append(text, isnan(real) ? "nan" : real < 0 ? "-inf" : "inf");
        return;
    }
    char scientific[2 * MAX_DOUBLE_DIGITS];
    int decimals = -1;
    locale_t host = plain_locale_enter();
    do {
        (void)snprintf(scientific, sizeof scientific, "%.*e", ++decimals, real);
    } while (decimals < MAX_DOUBLE_DIGITS - 1 && strtod(scientific, NULL) != real);
    plain_locale_leave(host);
    int exponent = (int)strtol(strchr(scientific, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= MAX_DOUBLE_DIGITS - 1)
        text_append(text, scientific);
    else
        text_printf(text, "%.*f", decimals > exponent ? decimals - exponent : 1, real);
}

static void append_quoted(Text *text, String string) {
    char quote = memchr(string.bytes, '\'', string.length) && !memchr(string.bytes, '"', string.length) ? '"' : '\'';
    text_printf(text, "%c", quote);
    for (size_t i = 0; i < string.length; i++) {
        char byte = string.bytes[i];
        if (byte == quote || byte == '\\')
            text_printf(text, "\\%c", byte);
        else if (byte == '\n' || byte == '\r' || byte == '\t')
            text_append(text, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t");
        else if ((unsigned char)byte < ' ' || byte == '\x7F')
            text_printf(text, "\\x%02x", byte);
        else
            text_append_bytes(text, &byte, 1);
    }
    text_printf(text, "%c", quote);
}

static void append_repr(Evaluator *ev, Text *text, Value value);

static void append_sequence(Evaluator *ev, Text *text, Value sequence) {
    text_append(text, sequence.kind == VALUE_LIST ? "[" : "(");
    for (int i = 0; i < sequence.list->count; i++) {
        text_append(text, i ? ", " : "");
        append_repr(ev, text, sequence.list->items[i]);
    }
    text_append(text, sequence.kind == VALUE_LIST ? "]" : sequence.list->count == 1 ? ",)" : ")");
}

static void append_entries(Evaluator *ev, Text *text, Value container) {
    bool is_empty_set = container.kind == VALUE_SET && container.dict->entries.count == 0;
    text_append(text, is_empty_set ? "set(" : "{");
    for (int i = 0; i < container.dict->entries.count; i++) {
        text_append(text, i ? ", " : "");
        append_repr(ev, text, container.dict->entries.items[i]->key);
        if (container.kind == VALUE_DICT) {
            text_append(text, ": ");
            append_repr(ev, text, container.dict->entries.items[i]->value);
        }
    }
    text_append(text, is_empty_set ? ")" : "}");
}

/* VALUE_UNBOUND unless the value is an object or class that has the method. */
static Value call_text_method(Evaluator *ev, Value value, const char *name) {
    Value method = value.kind == VALUE_OBJECT || value.kind == VALUE_CLASS ? find_special(ev, value, name) : UNBOUND;
    return is_bound(method) ? make_str(string_argument(ev, name, call_positional(ev, method, NULL, 0))) : UNBOUND;
}

static const char *other_repr(Evaluator *ev, Value value) {
    switch (value.kind) {
    case VALUE_NONE:
        return "None";
    case VALUE_ELLIPSIS:
        return "Ellipsis";
    case VALUE_BOOL:
        return value.integer ? "True" : "False";
    case VALUE_DTYPE:
        return scalar_type_string(ev, value.type);
    case VALUE_TYPED:
        return format_string(ev->c, "%s(%s)", dtype_name(value.typed.dtype), repr_of(ev, plain(value)).string.bytes);
    case VALUE_LAYOUT:
        return layout_string(ev->c, value.layout);
    case VALUE_SHARED_LAYOUT:
        return shared_string(ev->c, value.shared_layout);
    case VALUE_CLASS:
        return format_string(ev->c, "<class '%s'>", value.class->name);
    default:
        return format_string(ev->c, "<%s>", class_of(ev, value)->name);
    }
}

static void append_repr(Evaluator *ev, Text *text, Value value) {
    spend(ev, 1);
    check_length(ev, (Int)text->length);
    spend_on_text(ev, value);
    Value custom = call_text_method(ev, value, "__repr__");
    value = value.kind == VALUE_TYPED ? value : plain(value);
    if (is_bound(custom))
        text_append(text, custom.string.bytes);
    else if (value.kind == VALUE_INT)
        append_int(text, value.integer);
    else if (value.kind == VALUE_FLOAT)
        append_float(ev, text, value.real);
    else if (value.kind == VALUE_STR)
        append_quoted(text, value.string);
    else if (is_sequence(value))
        append_sequence(ev, text, value);
    else if (value.kind == VALUE_DICT || value.kind == VALUE_SET)
        append_entries(ev, text, value);
    else
        text_append(text, other_repr(ev, value));
}

Value repr_of(Evaluator *ev, Value value) {
    Text text = {.c = ev->c};
    append_repr(ev, &text, value);
    return text_to_str(ev, &text);
}

Value str_of(Evaluator *ev, Value value) {
    Value custom = call_text_method(ev, value, "__str__");
    if (is_bound(custom))
        return custom;
    return plain(value).kind == VALUE_STR ? plain(value) : repr_of(ev, is_scalar(value) ? plain(value) : value);
}

Value format_with(Evaluator *ev, Value value, Value specification) {
    if (!*string_argument(ev, "format_spec", specification))
        return str_of(ev, value);
    Value arguments[] = {is_scalar(value) ? plain(value) : value, specification};
    return str_of(ev, call_positional(ev, library_value(ev, "_strings", "format_by_specification"), arguments, 2));
}

static const char *describe_tensor(Evaluator *ev, const char *name, const char *type, const char *space) {
    if (name)
        return format_string(ev->c, "the %s tensor '%s' (%s)", space, name, type);
    return format_string(ev->c, "a %s tensor (%s)", space, type);
}

/* False if the repr is surely longer than `*room`. To make that of a huge value would run into a limit, which would
 * then be reported in place of the mistake. */
static bool may_fit(Value value, int *room) {
    *room -= 1 + (value.kind == VALUE_STR ? (int)value.string.length : 0);
    for (int i = 0; is_sequence(value) && i < value.list->count && *room >= 0; i++)
        may_fit(value.list->items[i], room);
    for (int i = 0;
         (value.kind == VALUE_DICT || value.kind == VALUE_SET) && i < value.dict->entries.count && *room >= 0; i++)
        if (may_fit(value.dict->entries.items[i]->key, room) && value.kind == VALUE_DICT)
            may_fit(value.dict->entries.items[i]->value, room);
    return *room >= 0;
}

const char *describe(Evaluator *ev, Value value) {
    Compiler *c = ev->c;
    switch (value.kind) {
    case VALUE_NONE:
        return "None";
    case VALUE_SCALAR:
        return format_string(c, "a run-time %s", scalar_type_string(ev, value.scalar.type));
    case VALUE_TILE:
        return describe_tensor(ev, value.tile->name, type_string(c, &value.tile->type), "register");
    case VALUE_SHARED:
        return describe_tensor(ev, value.shared->name, type_string(c, &value.shared->type), "shared");
    case VALUE_TMEM:
        return describe_tensor(ev, value.shared->name, type_string(c, &value.shared->type), "tensor-memory");
    case VALUE_GLOBAL:
        return describe_tensor(ev, value.global->root->name, scalar_type_string(ev, value.global->element), "global");
    case VALUE_MODULE:
        return format_string(c, starts_with(value.module->name, "self.") ? "%s" : "module '%s'", value.module->name);
    case VALUE_CLASS:
        return format_string(c, "the class '%s'", value.class->name);
    case VALUE_OBJECT:
        return format_string(c, "an instance of '%s'", value.object->class->name);
    case VALUE_FUNCTION:
    case VALUE_NATIVE:
    case VALUE_METHOD:
        return "a function";
    default:
        break;
    }
    const char *type = value.kind == VALUE_DTYPE ? "type" : class_of(ev, value)->name;
    int room = LONGEST_QUOTED_VALUE;
    String repr = may_fit(value, &room) ? repr_of(ev, value).string : (String){0};
    if (value.kind == VALUE_TYPED)
        return repr.bytes;
    if (!repr.bytes || repr.length > LONGEST_QUOTED_VALUE || repr.bytes[0] == '<')
        return format_string(c, "%s %s", strchr("aeiou", type[0]) ? "an" : "a", type);
    return format_string(c, "the %s %s", type, repr.bytes);
}

Value native_format_float(Evaluator *ev, const Value *arg) {
    static const Choice styles[] = {{"e", 'e'}, {"f", 'f'}, {"g", 'g'}, {0}};
    double real = number_to_double(number_argument(ev, "x", arg[0]));
    int precision = int_argument(ev, "precision", arg[1], 0, MAX_ITEMS);
    spend(ev, STEPS_OF_PRINTING_FLOAT + precision);
    int style = choice_argument(ev, "style", arg[2], styles);
    return make_str(format_string(ev->c, style == 'e' ? "%.*e" : style == 'f' ? "%.*f" : "%.*g", precision, real));
}

Value native_join(Evaluator *ev, const Value *arg) {
    const List *parts = items_of(ev, arg[1]);
    Text text = {.c = ev->c};
    for (int i = 0; i < parts->count; i++) {
        if (i > 0)
            text_append_bytes(&text, arg[0].string.bytes, arg[0].string.length);
        string_argument(ev, "parts", parts->items[i]);
        text_append_bytes(&text, plain(parts->items[i]).string.bytes, plain(parts->items[i]).string.length);
        check_length(ev, (Int)text.length);
    }
    return text_to_str(ev, &text);
}

enum { UTF8_PAYLOAD_BITS = 6, UTF8_PAYLOAD = 0x3F, UTF8_FOLLOWER = 0x80, LAST_CODE_POINT = 0x10FFFF };

Value native_ord(Evaluator *ev, const Value *arg) {
    const unsigned char *bytes = (const unsigned char *)string_argument(ev, "c", arg[0]);
    if (length_of(ev, arg[0]) != 1)
        bad_argument(ev, "c", "one character", arg[0]);
    size_t length = plain(arg[0]).string.length;
    Int code = length == 1 ? bytes[0] : bytes[0] & (0x7F >> length);
    for (size_t i = 1; i < length; i++)
        code = code << UTF8_PAYLOAD_BITS | (bytes[i] & UTF8_PAYLOAD);
    return make_int(code);
}

Value native_chr(Evaluator *ev, const Value *arg) {
    int code = int_argument(ev, "i", arg[0], 0, LAST_CODE_POINT);
    int length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char *bytes = NEW_ARRAY(ev->c, char, length + 1);
    for (int i = length - 1; i > 0; i--, code >>= UTF8_PAYLOAD_BITS)
        bytes[i] = (char)(UTF8_FOLLOWER | (code & UTF8_PAYLOAD));
    bytes[0] = (char)(length == 1 ? code : 0xFF00 >> length | code);
    return (Value){.kind = VALUE_STR, .string = {bytes, (size_t)length}};
}
