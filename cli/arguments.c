/* Only the form of a value is checked here. Whether a parameter's type can hold it is the library's question. */
#include "cli/arguments.h"

#include "cli/support.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NARROWEST_LAUNCH_FLOAT_BITS = 16 };

static bool find_parameter(const Subject *subject, const char *name, size_t *index) {
    const tilus_parameter *parameter;
    for (*index = 0; (parameter = subject_parameter(subject, *index)); ++*index)
        if (strcmp(parameter->name, name) == 0)
            return true;
    return false;
}

static void check_name(const Subject *subject, const char *name) {
    Suggestion suggestion = {.wanted = name, .takes_prefix = true};
    const char *known = "", *constant;
    const tilus_parameter *parameter;
    for (size_t i = 0; (parameter = subject_parameter(subject, i)); i++) {
        if (strcmp(parameter->name, name) == 0)
            return;
        suggest(&suggestion, parameter->name);
        known = format_text("%s%s%s", known, i == 0 ? "; at launch it takes " : ", ", parameter->name);
    }
    for (size_t i = 0; (constant = tilus_kernel_constant(subject->kernel, i)); i++) {
        if (strcmp(constant, name) == 0)
            return;
        suggest(&suggestion, constant);
    }
    fail("%s has no parameter '%s' in __call__%s", subject_info(subject)->name, name,
         suggestion.best ? suggestion_text(&suggestion) : known);
}

static const char *without_underscores(const char *text) {
    char *digits = format_text("%s", text), *next = digits;
    for (const char *at = text; *at; at++)
        if (*at != '_' || at == text || !isxdigit((unsigned char)at[-1]) || !isxdigit((unsigned char)at[1]))
            *next++ = *at;
    *next = '\0';
    return digits;
}

/* Decimal or hexadecimal, of up to 64 bits. */
static const char *parse_integer(const char *text, tilus_argument *out) {
    bool is_negative = *text == '-';
    const char *digits = text + (is_negative || *text == '+');
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(digits, &end, digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x' ? 16 : 10);
    if (!isdigit((unsigned char)*digits) || *end)
        return "expected an integer";
    if (errno || (is_negative && magnitude > (uint64_t)INT64_MAX + 1))
        return "it does not fit in 64 bits";
    *out = (tilus_argument){is_negative ? TILUS_ARGUMENT_INT : TILUS_ARGUMENT_UINT,
                            {.u = is_negative ? 0 - magnitude : magnitude}};
    return NULL;
}

static const char *parse_float(const char *text, const tilus_parameter *parameter, tilus_argument *out) {
    char *end;
    errno = 0;
    double value = strtod(text, &end);
    if (end == text || *end)
        return "expected a number";
    if (errno && isinf(value))
        return "it is too large for any float";
    *out = tilus_float(value);
    if (parameter->dtype_bits < NARROWEST_LAUNCH_FLOAT_BITS) {
        *out = (tilus_argument){.kind = TILUS_ARGUMENT_BITS};
        MUST(tilus_dtype_encode, &out->value.u, parameter->dtype, &value, 1);
    }
    return NULL;
}

static const char *parse_scalar(const char *text, const tilus_parameter *parameter, tilus_argument *out) {
    bool is_true = strcasecmp(text, "True") == 0;
    text = is_true ? "1" : strcasecmp(text, "False") == 0 ? "0" : without_underscores(text);
    if (strstr(parameter->dtype, "float"))
        return parse_float(text, parameter, out);
    const char *problem = parse_integer(text, out);
    return problem && strcmp(parameter->dtype, "boolean") == 0 ? "expected True or False" : problem;
}

static const char *parse_buffer(const char *text, const tilus_parameter *parameter, Array **out) {
    if (strcmp(text, "null") == 0 || strcmp(text, "None") == 0)
        return NULL;
    Array *array = *out = allocate(1, sizeof(Array));
    if (is_generator(text))
        return array_generate(array, text, parameter);
    const char *problem = npy_read(array, text);
    if (problem)
        return strchr(text, '.')
                   ? problem
                   : format_text("%s; a pointer takes a .npy file, or a generator such as zeros:128x64", problem);
    if (element_suits(array->type, parameter))
        return NULL;
    const char *expected = element_name(element_of(parameter));
    return format_text("it holds %s, but the pointer is to %s%s", element_name(array->type), parameter->dtype,
                       strcmp(expected, parameter->dtype) == 0 ? ""
                                                               : format_text(", which NumPy stores as %s", expected));
}

static void bind_parameter(Arguments *arguments, const Subject *subject, const Options *options, size_t index) {
    const tilus_parameter *parameter = subject_parameter(subject, index);
    const char *name = parameter->name, *text = bindings_find(&options->arguments, name);
    if (!text && parameter->has_default)
        return;
    if (!text)
        subject_blame(
            subject, index,
            format_text("argument '%s' is missing; give it as %s=%s", name, name,
                        parameter->indirection > 0 ? "FILE.npy, or a generator such as zeros:128x64" : "VALUE"));
    arguments->values[index] = tilus_pointer(0);
    const char *problem = parameter->indirection > 0 ? parse_buffer(text, parameter, &arguments->buffers[index])
                                                     : parse_scalar(text, parameter, &arguments->values[index]);
    if (problem)
        subject_blame(subject, index, format_text("argument '%s' cannot be '%s': %s", name, text, problem));
}

static void check_saves(const Arguments *arguments, const Subject *subject, const Options *options) {
    for (size_t i = 0, index; i < options->saves.count; i++) {
        const tilus_binding *save = &options->saves.items[i];
        check_name(subject, save->name);
        if (!find_parameter(subject, save->name, &index) || !arguments->buffers[index])
            fail("--save needs a buffer, and '%s' is not one", save->name);
    }
}

Arguments arguments_make(const Subject *subject, const Options *options, tilus_device *device) {
    for (size_t i = 0; i < options->arguments.count; i++)
        check_name(subject, options->arguments.items[i].name);
    size_t count = subject_info(subject)->num_parameters;
    Arguments arguments = {count, allocate(count, sizeof(tilus_argument)), allocate(count, sizeof(Array *))};
    for (size_t i = 0; i < count; i++)
        bind_parameter(&arguments, subject, options, i);
    check_saves(&arguments, subject, options);
    for (size_t i = 0; i < count; i++) {
        const Array *buffer = arguments.buffers[i];
        if (!buffer)
            continue;
        MUST(tilus_device_allocate, device, &arguments.values[i].value.u, buffer->data.size);
        MUST(tilus_device_upload, device, arguments.values[i].value.u, buffer->data.data, buffer->data.size);
    }
    return arguments;
}

void arguments_collect(const Arguments *arguments, const Subject *subject, tilus_device *device, Outputs *outputs) {
    const Options *options = outputs->options;
    for (size_t i = 0, index; i < options->saves.count; i++) {
        find_parameter(subject, options->saves.items[i].name, &index);
        const Array *buffer = arguments->buffers[index];
        MUST(tilus_device_download, device, buffer->data.data, arguments->values[index].value.u, buffer->data.size);
        outputs_add(outputs, npy_file(buffer, options->saves.items[i].value));
    }
}

void arguments_free(const Arguments *arguments, tilus_device *device) {
    for (size_t i = 0; i < arguments->count; i++)
        if (arguments->buffers[i])
            tilus_device_free(device, arguments->values[i].value.u);
}
