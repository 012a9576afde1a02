/* Compile, run, tune, check and explain. */
#include "cli/commands.h"

#include "cli/arguments.h"
#include "cli/depfile.h"
#include "cli/support.h"
#include "cli/tune.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BENCH_REPEATS = 50 };

/* The driver starts only when no --arch is given. A compile then also takes what tuning found on that GPU. */
static const char *target_present(Subject *subject, const Options *options) {
    if (options->arch)
        return options->arch;
    tilus_device *gpu = NULL;
    tilus_device_open_cuda(&gpu, 0, NULL);
    const char *target = tilus_device_target(gpu);
    if (gpu && options->command == COMMAND_COMPILE)
        subject->gpu = format_text("%s", tilus_device_get_info(gpu)->name);
    tilus_device_close(gpu);
    return target;
}

/* Moves a string from the library into memory that lasts. */
static const char *keep_text(char *text) {
    const char *copy = format_text("%s", text);
    free(text);
    return copy;
}

static const char *describe_cubin(Subject *subject, const Options *options) {
    subject_load_cubin(subject, options, NULL);
    char *text;
    MUST(tilus_module_describe, subject->module, &text);
    return keep_text(text);
}

static void add_kernel_output(Outputs *outputs, tilus_kernel *kernel, tilus_output which) {
    const char *bytes;
    size_t size;
    MUST(tilus_kernel_output, kernel, which, &bytes, &size);
    outputs_add(outputs, (OutputFile){.path = output_path(outputs->options), .body = bytes, .body_size = size});
}

/* Comes last, since a kernel imports a module only once it needs it. */
static void write_outputs(Outputs *outputs, tilus_kernel *const *kernels, size_t count) {
    const Options *options = outputs->options;
    for (size_t i = 0; i < count; i++)
        outputs_spare_imports(outputs, kernels[i]);
    if (options->depfile)
        outputs_add_text(outputs, options->depfile, depfile_text(output_path(options), options->file, kernels, count));
    outputs_write(outputs);
}

static void finish(Subject *subject, Outputs *outputs) {
    write_outputs(outputs, &subject->kernel, subject->kernel ? 1 : 0);
    subject_close(subject, outputs->options);
}

static void compile_header(const Subject *script, const Options *options, Outputs *outputs) {
    size_t count = options->arch ? options->targets.count : 1;
    Subject *subjects = allocate(count, sizeof(*subjects));
    tilus_kernel **kernels = allocate(count, sizeof(*kernels));
    for (size_t i = 0; i < count; i++) {
        subjects[i] = *script;
        const char *target = options->arch ? options->targets.items[i] : target_present(&subjects[i], options);
        subject_compile(&subjects[i], options, target, TILUS_COMPILE_FOR_CUBIN);
        kernels[i] = subjects[i].kernel;
    }
    const char *name = options->header_name ? options->header_name : tilus_kernel_get_info(kernels[0])->name;
    if (tilus_header_check_name(name, NULL) != TILUS_OK)
        fail("the names of C functions cannot start with '%s'; choose another start with --name", name);
    char *header;
    MUST(tilus_kernel_header, kernels, count, name, &header);
    outputs_add_text(outputs, output_path(options), keep_text(header));
    write_outputs(outputs, kernels, count);
    for (size_t i = 0; i < count; i++)
        subject_close(&subjects[i], options);
}

void command_compile(const Options *options) {
    Subject subject = subject_read(options);
    if (subject.is_cubin && options->emit != TILUS_OUTPUT_MANIFEST)
        fail_usage("'%s' is already compiled; launch it with 'tilusc run', or read it with --emit manifest",
                   options->file);
    Outputs outputs = outputs_start(options);
    if (options->emits_header) {
        compile_header(&subject, options, &outputs);
        return;
    }
    if (subject.is_cubin) {
        outputs_add_text(&outputs, output_path(options), describe_cubin(&subject, options));
    } else {
        subject_compile(&subject, options, target_present(&subject, options),
                        options->emit == TILUS_OUTPUT_CUBIN ? TILUS_COMPILE_FOR_CUBIN : 0);
        add_kernel_output(&outputs, subject.kernel, options->emit);
    }
    finish(&subject, &outputs);
}

static void print_kernel_text(void *user, const char *text, size_t length) {
    (void)user;
    fwrite(text, 1, length, stdout);
}

static tilus_device *open_simulator(const Options *options, uint64_t flags) {
    tilus_simulator_options settings = options->simulator;
    settings.flags = flags;
    settings.on_print = print_kernel_text;
    tilus_device *device;
    MUST(tilus_device_open_simulator, &device, &settings);
    return device;
}

static tilus_device *open_device(const Options *options, bool needs_gpu) {
    if (options->device == DEVICE_SIM)
        return open_simulator(options, 0);
    tilus_device *gpu;
    tilus_error *error = NULL;
    if (tilus_device_open_cuda(&gpu, 0, &error) == TILUS_OK) {
        if (options->device == DEVICE_AUTO)
            print_note("running on %s", tilus_device_get_info(gpu)->name);
        return gpu;
    }
    if (options->device == DEVICE_CUDA || needs_gpu)
        fail_with(error);
    tilus_error_free(error);
    print_note("running on the simulator, since no GPU can be used; --device cuda says why");
    return open_simulator(options, 0);
}

static const tilus_module *prepare(const Subject *subject, tilus_device *device, const Arguments *arguments,
                                   tilus_plan *plan) {
    const tilus_module *module = subject->module;
    if (subject->kernel)
        MUST(tilus_kernel_prepare, subject->kernel, device, arguments->values, arguments->count, &module, plan);
    else
        MUST(tilus_module_plan, module, arguments->values, arguments->count, plan);
    return module;
}

static void launch(Subject *subject, const Options *options, tilus_device *device, Outputs *outputs) {
    Arguments arguments = arguments_make(subject, options, device);
    if (options->command == COMMAND_TUNE)
        tune_subject(subject, device, &arguments);
    tilus_plan plan = {.struct_size = sizeof(plan)};
    const tilus_module *module = prepare(subject, device, &arguments, &plan);
    tilus_launch_options how = {
        .struct_size = sizeof(how), .clean_bytes = plan.clean_bytes, .scratch_bytes = plan.scratch_bytes};
    MUST(tilus_device_allocate, device, &how.clean_workspace, how.clean_bytes);
    MUST(tilus_device_allocate, device, &how.scratch_workspace, how.scratch_bytes);
    MUST(tilus_device_zero, device, how.clean_workspace, how.clean_bytes);

    MUST(tilus_module_launch, module, arguments.values, arguments.count, &how);
    MUST(tilus_device_synchronize, device, NULL);
    /* What is saved is the result of this one launch, however many are timed after it. */
    arguments_collect(&arguments, subject, device, outputs);
    if (options->bench) {
        double seconds;
        MUST(tilus_module_time, module, arguments.values, arguments.count, &how, BENCH_REPEATS, &seconds);
        printf("%.2f us (median of %d launches of the %s variant with a cold L2, on %s)\n", 1e6 * seconds,
               BENCH_REPEATS, plan.variant, tilus_device_get_info(device)->name);
    }

    tilus_device_free(device, how.clean_workspace);
    tilus_device_free(device, how.scratch_workspace);
    arguments_free(&arguments, device);
}

void command_run(const Options *options) {
    Subject subject = subject_read(options);
    Outputs outputs = outputs_start(options);
    bool is_cubin = subject.is_cubin;
    if (is_cubin && options->device == DEVICE_SIM)
        fail("'%s' is a cubin, which runs only on a GPU; give the simulator the script", options->file);
    /* A damaged cubin is reported as such, even where there is no GPU. */
    if (is_cubin)
        subject_load_cubin(&subject, options, NULL);
    tilus_device *device = open_device(options, is_cubin || options->bench);
    const char *target = options->arch ? options->arch : tilus_device_target(device);
    bool is_gpu = tilus_device_get_info(device)->capability > 0;
    subject.gpu = is_gpu ? tilus_device_get_info(device)->name : NULL;
    if (is_cubin)
        subject_load_cubin(&subject, options, device);
    else if (target)
        subject_compile(&subject, options, target, TILUS_COMPILE_ON_DEMAND | (is_gpu ? TILUS_COMPILE_FOR_CUBIN : 0));
    else
        fail("%s is sm_%d, which tilusc does not compile for; use --device sim", tilus_device_get_info(device)->name,
             tilus_device_get_info(device)->capability);
    launch(&subject, options, device, &outputs);
    finish(&subject, &outputs);
    tilus_device_close(device);
}

void command_tune(const Options *options) {
    Subject subject = subject_read(options);
    if (subject.is_cubin)
        fail_usage("tune needs a script, and '%s' is already compiled", options->file);
    if (options->output && strcmp(options->output, "-") == 0)
        fail_usage("tune prints its results on standard output; give -o a file");
    Outputs outputs = outputs_start(options);
    tilus_device *gpu;
    MUST(tilus_device_open_cuda, &gpu, 0);
    const char *target = options->arch ? options->arch : tilus_device_target(gpu);
    if (!target)
        fail("tilusc does not compile for %s", tilus_device_get_info(gpu)->name);
    subject_compile(&subject, options, target, TILUS_COMPILE_ON_DEMAND | TILUS_COMPILE_FOR_CUBIN);
    launch(&subject, options, gpu, &outputs);
    if (options->output)
        add_kernel_output(&outputs, subject.kernel, TILUS_OUTPUT_CUBIN);
    finish(&subject, &outputs);
    tilus_device_close(gpu);
}

/* Constants alone describe no launch, unless the kernel needs nothing else. */
static bool describes_launch(const Subject *subject, const Options *options) {
    size_t constants = 0;
    const char *name;
    for (size_t i = 0; (name = tilus_kernel_constant(subject->kernel, i)); i++)
        constants += bindings_find(&options->arguments, name) != NULL;
    return options->arguments.count > constants || options->saves.count > 0 ||
           (constants > 0 && subject_info(subject)->num_parameters == 0);
}

static void check_assembles(const Subject *subject, const Options *options) {
    const char *ptxas, *bytes;
    size_t size;
    bool assembles = options->ptxas || tilus_context_find_ptxas(subject->context, &ptxas, NULL) == TILUS_OK;
    MUST(tilus_kernel_output, subject->kernel, assembles ? TILUS_OUTPUT_CUBIN : TILUS_OUTPUT_PTX, &bytes, &size);
    if (!assembles)
        print_note("ptxas was not found, so the PTX was not assembled");
}

void command_check(const Options *options) {
    Subject subject = subject_read(options);
    if (subject.is_cubin)
        fail_usage("check needs a script, and '%s' is already compiled", options->file);
    Outputs outputs = outputs_start(options);
    subject_compile(&subject, options, target_present(&subject, options),
                    options->arguments.count ? 0 : TILUS_COMPILE_FOR_CUBIN);
    tilus_device *simulator = NULL;
    if (describes_launch(&subject, options)) {
        simulator = open_simulator(options, TILUS_SIMULATOR_CHECK_ALL);
        launch(&subject, options, simulator, &outputs);
    } else {
        check_assembles(&subject, options);
    }
    finish(&subject, &outputs);
    tilus_device_close(simulator);
}

static const char *report_text(const Subject *subject, tilus_device *simulator, tilus_report format) {
    char *text;
    MUST(tilus_kernel_explain, subject->kernel, simulator, format, &text);
    return keep_text(text);
}

void command_explain(const Options *options) {
    Subject subject = subject_read(options);
    if (subject.is_cubin)
        fail_usage("explain needs a script, and '%s' is already compiled", options->file);
    Outputs outputs = outputs_start(options);
    subject_compile(&subject, options, target_present(&subject, options),
                    TILUS_COMPILE_ON_DEMAND | TILUS_COMPILE_FOR_CUBIN);
    const char *ptxas;
    if (options->ptxas)
        MUST(tilus_context_find_ptxas, subject.context, &ptxas);
    tilus_device *simulator = NULL;
    if (describes_launch(&subject, options)) {
        simulator = open_simulator(options, TILUS_SIMULATOR_COUNT_COSTS);
        launch(&subject, options, simulator, &outputs);
    }
    if (!options->output || strcmp(options->output, "-") != 0)
        outputs_add_text(&outputs, "-", report_text(&subject, simulator, TILUS_REPORT_TEXT));
    if (options->output)
        outputs_add_text(&outputs, options->output, report_text(&subject, simulator, TILUS_REPORT_HTML));
    finish(&subject, &outputs);
    tilus_device_close(simulator);
}
