#include "cli/outputs.h"

#include "cli/support.h"

#include <string.h>

/* -o and the depfile, or -o and the summary of explain. */
enum { MAX_OUTPUTS_BESIDE_SAVES = 2 };

typedef struct Destination {
    const char *what, *path;
    bool is_array; /* and so may replace one that was read */
} Destination;

/* Code goes to FILE's stem in the current folder, and what is only for reading to standard output. */
const char *output_path(const Options *options) {
    if (options->output || options->command != COMMAND_COMPILE)
        return options->output;
    if (options->emit != TILUS_OUTPUT_CUBIN && options->emit != TILUS_OUTPUT_PTX)
        return "-";
    const char *slash = strrchr(options->file, '/'), *name = slash ? slash + 1 : options->file;
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    const char *extension = options->emits_header ? "h" : options->emit == TILUS_OUTPUT_CUBIN ? "cubin" : "ptx";
    return format_text("%.*s.%s", stem, name, extension);
}

/* The list ends with a NULL path. */
static const Destination *list_destinations(const Options *options) {
    Destination *list = allocate(MAX_OUTPUTS_BESIDE_SAVES + options->saves.count + 1, sizeof(*list)), *next = list;
    if (output_path(options))
        *next++ = (Destination){"the output", output_path(options), false};
    if (options->depfile)
        *next++ = (Destination){"--depfile", options->depfile, false};
    for (const tilus_binding *save = options->saves.items; save < options->saves.items + options->saves.count; save++)
        *next++ = (Destination){format_text("--save %s", save->name), save->value, true};
    return list;
}

static void spare(const Destination *destination, const char *input) {
    if (would_replace(destination->path, input))
        fail_usage("%s would overwrite '%s'", destination->what, input);
}

Outputs outputs_start(const Options *options) {
    if (options->depfile && strcmp(output_path(options), "-") == 0)
        fail_usage("--depfile needs an output that is a file; name one with -o");
    const Destination *list = list_destinations(options);
    for (const Destination *each = list; each->path; each++) {
        spare(each, options->file);
        for (size_t i = 0; !each->is_array && i < options->arguments.count; i++)
            if (is_regular_file(options->arguments.items[i].value))
                spare(each, options->arguments.items[i].value);
        for (const Destination *earlier = list; earlier < each; earlier++)
            if (would_replace(each->path, earlier->path))
                fail_usage("%s would overwrite %s '%s'", each->what,
                           earlier->is_array ? "the saved array" : earlier->what, earlier->path);
    }
    return (Outputs){options, allocate(MAX_OUTPUTS_BESIDE_SAVES + options->saves.count, sizeof(OutputFile)), 0};
}

void outputs_spare_imports(const Outputs *outputs, tilus_kernel *kernel) {
    const char *path;
    for (const Destination *each = list_destinations(outputs->options); each->path; each++)
        for (size_t i = 0; (path = tilus_kernel_import(kernel, i)); i++)
            spare(each, path);
}

void outputs_add(Outputs *outputs, OutputFile file) {
    outputs->files[outputs->count++] = file;
}

void outputs_add_text(Outputs *outputs, const char *path, const char *text) {
    outputs_add(outputs, (OutputFile){.path = path, .body = text, .body_size = strlen(text)});
}

void outputs_write(const Outputs *outputs) {
    write_files(outputs->files, outputs->count);
}
