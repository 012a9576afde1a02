/* Lets the commands treat a script and a cubin alike. */
#include "cli/subject.h"

#include "cli/support.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One that is empty or damaged, or a fatbin, would only get a syntax error as a script. */
static bool is_meant_as_cubin(const char *path, Bytes file) {
    const char *extension = strrchr(path, '.');
    return strncmp(file.data, ELFMAG, SELFMAG) == 0 ||
           (extension && (strcmp(extension, ".cubin") == 0 || strcmp(extension, ".fatbin") == 0));
}

Subject subject_read(const Options *options) {
    Subject subject = {0};
    int result = read_file(options->file, &subject.file);
    if (result != 0)
        fail("cannot read '%s': %s", options->file, strerror(result));
    subject.is_cubin = is_meant_as_cubin(options->file, subject.file);
    return subject;
}

static void print_log(void *user, tilus_log_level level, const char *message) {
    (void)user;
    fprintf(stderr, "tilusc: %s: %s\n", level == TILUS_LOG_WARNING ? "warning" : "note", message);
}

void subject_compile(Subject *subject, const Options *options, const char *target, uint64_t flags) {
    tilus_context_options settings = {.struct_size = sizeof(settings),
                                      .ptxas = options->ptxas,
                                      .on_warning = print_diagnostic,
                                      .on_log = getenv("TILUS_LOG") ? print_log : NULL};
    MUST(tilus_context_create, &subject->context, &settings);
    tilus_options how = {.struct_size = sizeof(how),
                         .target = target,
                         .kernel = options->kernel,
                         .bindings = options->definitions.items,
                         .num_bindings = options->definitions.count,
                         .import_paths = options->import_paths.items,
                         .num_import_paths = options->import_paths.count,
                         .assumptions = options->assumptions.items,
                         .num_assumptions = options->assumptions.count,
                         .flags = flags | (options->fast_math ? TILUS_COMPILE_FAST_MATH : 0),
                         .call_bindings = options->arguments.items,
                         .num_call_bindings = options->arguments.count,
                         .tuned_for = subject->gpu};
    MUST(tilus_kernel_compile, &subject->kernel, subject->context, options->file, subject->file.data,
         subject->file.size, &how);
}

void subject_load_cubin(Subject *subject, const Options *options, tilus_device *device) {
    if (options->script_flag)
        fail_usage("%s needs a script, and '%s' is already compiled", options->script_flag, options->file);
    tilus_error *error = NULL;
    tilus_module_free(subject->module);
    if (tilus_module_load(&subject->module, device, subject->file.data, subject->file.size, &error) != TILUS_OK)
        fail_about(options->file, error);
    const tilus_module_info *info = subject_info(subject);
    if (options->kernel && strcmp(options->kernel, info->name) != 0)
        fail("'%s' holds the kernel %s, not %s", options->file, info->name, options->kernel);
    if (options->arch && strcmp(options->arch, info->target) != 0)
        fail("'%s' was compiled for %s, not %s", options->file, info->target, options->arch);
}

static void print_timings(tilus_kernel *kernel) {
    fprintf(stderr, "script to PTX: %.2f ms\n", 1e3 * tilus_kernel_seconds(kernel, TILUS_STAGE_TO_PTX));
    if (tilus_kernel_entry(kernel, 0))
        fprintf(stderr, "ptxas: %.2f ms\n", 1e3 * tilus_kernel_seconds(kernel, TILUS_STAGE_PTXAS));
    const tilus_entry_info *entry;
    for (size_t i = 0; (entry = tilus_kernel_entry(kernel, i)); i++)
        fprintf(stderr, "%s: %d registers, %d bytes spilled, %d bytes of shared memory\n", entry->name,
                entry->registers, entry->spill_store_bytes, entry->shared_bytes);
}

void subject_close(Subject *subject, const Options *options) {
    if (options->timings && subject->kernel)
        print_timings(subject->kernel);
    tilus_module_free(subject->module);
    tilus_kernel_free(subject->kernel);
    tilus_context_free(subject->context);
}

const tilus_module_info *subject_info(const Subject *subject) {
    return subject->kernel ? tilus_kernel_get_info(subject->kernel) : tilus_module_get_info(subject->module);
}

const tilus_parameter *subject_parameter(const Subject *subject, size_t index) {
    return subject->kernel ? tilus_kernel_parameter(subject->kernel, index)
                           : tilus_module_parameter(subject->module, index);
}

void subject_blame(const Subject *subject, size_t index, const char *message) {
    if (!subject->kernel)
        fail("%s", message);
    tilus_error *error = NULL;
    tilus_kernel_blame(subject->kernel, index, message, &error);
    fail_with(error);
}
