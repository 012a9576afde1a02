/* NumPy's .npy files, versions 1 to 3. The header is a Python dictionary with three keys, and is not trusted. */
#include "cli/array.h"

#include "cli/support.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
#define ZIP_MAGIC "PK\x03\x04"
#define DAMAGED "its header is damaged"

enum { MAGIC_BYTES = sizeof(MAGIC) - 1, LENGTH_OFFSET = MAGIC_BYTES + 2, NEWEST_VERSION = 3, DATA_ALIGNMENT = 64 };
enum { HAS_DESCR = 1, HAS_ORDER = 2, HAS_SHAPE = 4, HAS_ALL_KEYS = 7 };

static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

static const char *take_string(const char **at) {
    if (!take(at, "'") && !take(at, "\""))
        return NULL;
    const char *start = *at, *end = strchr(start, start[-1]);
    if (!end)
        return NULL;
    *at = end + 1;
    return format_text("%.*s", (int)(end - start), start);
}

static const char *parse_descr(const char **at, Array *array) {
    const char *descr = take_string(at);
    if (!descr)
        return "its dtype is not a plain number";
    const char *kind = descr + (*descr && strchr("<>|=", *descr));
    if (!*kind || !strchr("biufV", *kind) || !kind[1] || !strchr("1248", kind[1]) || kind[2])
        return format_text("its dtype, '%s', is not a boolean, an integer or a float of up to 64 bits", descr);
    array->type = (ElementType){*kind, kind[1] - '0'};
    array->was_big_endian = *descr == '>';
    return NULL;
}

static const char *parse_shape(const char **at, Array *array) {
    if (!take(at, "("))
        return DAMAGED;
    for (array->rank = 0; !take(at, ")");) {
        if (array->rank == MAX_ARRAY_RANK || !isdigit((unsigned char)**at))
            return DAMAGED;
        char *end;
        array->shape[array->rank++] = strtoull(*at, &end, 10);
        *at = end;
        take(at, "L"); /* from Python 2 */
        if (!take(at, ",") && **at != ')')
            return DAMAGED;
    }
    return NULL;
}

static const char *parse_order(const char **at, Array *array) {
    array->was_column_major = take(at, "True");
    return array->was_column_major || take(at, "False") ? NULL : DAMAGED;
}

static const char *parse_header(const char *at, Array *array) {
    unsigned keys = 0;
    if (!take(&at, "{"))
        return DAMAGED;
    while (!take(&at, "}")) {
        const char *key = take_string(&at), *problem = DAMAGED;
        if (!key || !take(&at, ":"))
            return DAMAGED;
        if (strcmp(key, "descr") == 0) {
            keys |= HAS_DESCR;
            problem = parse_descr(&at, array);
        } else if (strcmp(key, "fortran_order") == 0) {
            keys |= HAS_ORDER;
            problem = parse_order(&at, array);
        } else if (strcmp(key, "shape") == 0) {
            keys |= HAS_SHAPE;
            problem = parse_shape(&at, array);
        }
        if (problem)
            return problem;
        take(&at, ",");
    }
    return keys == HAS_ALL_KEYS ? NULL : DAMAGED;
}

/* Copies the elements from the file's order to ours, or back. */
static Bytes reordered(const Array *array, Bytes from, bool to_file) {
    if (!array->was_big_endian && !array->was_column_major)
        return from;
    Bytes to = {allocate(from.size, 1), from.size};
    size_t size = (size_t)array->type.bytes, count = from.size / size;
    for (size_t ours = 0; ours < count; ours++) {
        size_t theirs = array->was_column_major ? 0 : ours, rest = ours;
        for (int axis = array->rank - 1; array->was_column_major && axis >= 0; axis--) {
            theirs = theirs * array->shape[axis] + rest % array->shape[axis];
            rest /= array->shape[axis];
        }
        const char *source = from.data + (to_file ? ours : theirs) * size;
        char *target = to.data + (to_file ? theirs : ours) * size;
        for (size_t byte = 0; byte < size; byte++)
            target[byte] = source[array->was_big_endian ? size - 1 - byte : byte];
    }
    return to;
}

const char *npy_decode(Array *out, Bytes file) {
    *out = (Array){0};
    const unsigned char *bytes = (const unsigned char *)file.data;
    if (file.size >= strlen(ZIP_MAGIC) && memcmp(bytes, ZIP_MAGIC, strlen(ZIP_MAGIC)) == 0)
        return "it is a zip archive, as numpy.savez and torch.save write; save one array with numpy.save";
    if (file.size < LENGTH_OFFSET || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
        return "it is not a .npy file";
    int version = bytes[MAGIC_BYTES];
    if (version < 1 || version > NEWEST_VERSION)
        return format_text("it has version %d of the .npy format, and versions 1 to %d are known", version,
                           NEWEST_VERSION);

    size_t start = LENGTH_OFFSET + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t)), length = 0;
    for (size_t i = start; start <= file.size && i > LENGTH_OFFSET; i--)
        length = length << 8 | bytes[i - 1];
    if (start + length > file.size || length > INT32_MAX)
        return "it is cut short in its header";
    const char *problem = parse_header(format_text("%.*s", (int)length, file.data + start), out);
    if (problem)
        return problem;
    size_t count, present = file.size - start - length;
    if (!array_count(out, &count))
        return DAMAGED;
    size_t needed = count * (size_t)out->type.bytes;
    if (present < needed)
        return format_text("it is cut short: its shape needs %zu bytes, and it has %zu", needed, present);
    out->data = reordered(out, (Bytes){file.data + start + length, needed}, false);
    return NULL;
}

const char *npy_read(Array *out, const char *path) {
    Bytes file;
    int result = read_file(path, &file);
    return result == 0 ? npy_decode(out, file) : strerror(result);
}

OutputFile npy_file(const Array *array, const char *path) {
    const char *shape = "";
    for (int axis = 0; axis < array->rank; axis++)
        shape = format_text("%s%zu, ", shape, array->shape[axis]);
    const char *order = array->was_big_endian ? ">" : array->type.bytes == 1 || array->type.kind == 'V' ? "|" : "<";
    const char *dictionary =
        format_text("{'descr': '%s%c%d', 'fortran_order': %s, 'shape': (%s), }", order, array->type.kind,
                    array->type.bytes, array->was_column_major ? "True" : "False", shape);
    /* Version 1 has room for any shape that an Array can have. */
    size_t start = LENGTH_OFFSET + sizeof(uint16_t);
    size_t size = (start + strlen(dictionary) + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT,
           length = size - start;
    const char *header = format_text(MAGIC "%c%c%c%c%-*s\n", 1, 0, (int)(length & 0xFF), (int)(length >> 8),
                                     (int)length - 1, dictionary);
    Bytes body = reordered(array, array->data, true);
    return (OutputFile){.path = path, .header = header, .header_size = size, .body = body.data, .body_size = body.size};
}
