/* The steps from a script's schedule to a cubin, and the outputs that can be taken on the way. */
#include "backend_ptx/manifest.h"
#include "backend_ptx/ptx.h"
#include "libtilus/diagnostics.h"
#include "libtilus/recall/recall.h"
#include "runtime/error.h"
#include "runtime/module.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct PhaseCall {
    tilus_kernel *kernel;
    tilus_stage stage;
    KernelPhase *phase;
    void *data;
} PhaseCall;

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

typedef struct ShownTexts {
    Origin *origin;
    Strings texts;
} ShownTexts;

static void remember_shown(Compiler *c, void *data) {
    const ShownTexts *shown = data;
    VEC_EACH (text, &shown->texts)
        map_store(c, &shown->origin->shown, *text, strlen(*text), shown->origin);
}

/* The user of a plan can do nothing about the library's code, such as a schedule that spills a few registers. */
static bool is_about_library(const tilus_kernel *kernel, const Diagnostic *warning) {
    return strcmp(kernel->state.importer.script->path, OPERATOR_PATH) == 0 && warning->site &&
           strncmp(warning->site->span.source->path, STDLIB_FOLDER, strlen(STDLIB_FOLDER)) == 0;
}

/* Warnings stay in the compiler's list, so that a later build does not repeat them. A recalled kernel and its twin have
 * no common list, and go by the texts. */
static void show_warnings(tilus_kernel *kernel, const Diagnostic *first) {
    Compiler *c = &kernel->state.c;
    const tilus_context_options *options = &kernel->context->options;
    ShownTexts shown = {.origin = kernel->origin};
    bool is_logged = false;
    for (const Diagnostic *d = first; d && options->on_warning; d = d->next) {
        is_logged = d->severity == SEVERITY_NOTE ? is_logged : is_about_library(kernel, d);
        tilus_diagnostic warning = diagnostic_export(c, d);
        if (map_find(&shown.origin->shown, warning.text, strlen(warning.text)))
            continue;
        if (is_logged)
            context_log(kernel->context, TILUS_LOG_INFO, "%s", warning.message);
        else
            options->on_warning(options->user, &warning);
        if (shown.origin->is_recalled)
            VEC_PUSH(c, &shown.texts, warning.text);
    }
    if (compiler_protect(&shown.origin->memory, remember_shown, &shown) != FAILURE_NONE)
        compiler_fail(c, FAILURE_MEMORY);
}

static Diagnostic *diagnostics_after(const Compiler *c, const Diagnostic *mark) {
    return mark ? mark->next : c->first_diagnostic;
}

static void call_phase(Compiler *c, void *data) {
    const PhaseCall *call = data;
    const Diagnostic *mark = c->last_diagnostic;
    call->phase(call->kernel, call->data);
    show_warnings(call->kernel, diagnostics_after(c, mark));
    for (Diagnostic *d = diagnostics_after(c, mark); d && call->stage == TILUS_STAGE_TO_PTX; d = d->next)
        VEC_PUSH(c, &call->kernel->state.warnings, d);
}

/* Adds a note that names the schedule, unless there is nothing to it but the class's name. */
static void note_schedule(Compiler *c, void *data) {
    const Compilation *state = data;
    if (state->schedule_string && strchr(state->schedule_string, '='))
        report(c, SEVERITY_NOTE, NULL, "while compiling %s", state->schedule_string);
}

tilus_status kernel_run(tilus_kernel *kernel, tilus_stage stage, KernelPhase *phase, void *data, tilus_error **error) {
    Compiler *c = &kernel->state.c;
    Diagnostic *mark = c->last_diagnostic;
    double start = now_seconds();
    Failure failure = protect_phase(c, call_phase, &(PhaseCall){kernel, stage, phase, data});
    kernel->seconds[stage] += now_seconds() - start;
    if (failure == FAILURE_NONE)
        return TILUS_OK;
    compiler_protect(c, note_schedule, &kernel->state);
    return error_from_failure(error, failure, diagnostics_detach(c, mark));
}

Program *kernel_make_program(tilus_kernel *kernel, VariantSet variants, Text *tile_dump) {
    Compilation *state = &kernel->state;
    TileKernel *staged = script_stage(state->script, state->schedule, state->target);
    state->site = staged->site;
    PassOptions options = {.variants = variants, .verify = kernel->context->verifies, .tile_dump = tile_dump};
    return compile_program(&state->c, staged, &options);
}

static void build_program(tilus_kernel *kernel, void *data) {
    Compilation *state = &kernel->state;
    VariantSet variants = *(VariantSet *)data;
    Program *program = kernel_make_program(kernel, variants, NULL);
    Text manifest = {.c = &state->c};
    manifest_write(&manifest, program, state->site);
    for (int i = state->parameter_sites.count; i < program->parameters.count; i++)
        VEC_PUSH(&state->c, &state->parameter_sites, program->parameters.items[i].site);
    state->builds[variants] = (Build){.program = program, .manifest = manifest};
}

static tilus_status compile_build(tilus_kernel *kernel, VariantSet variants, tilus_error **error) {
    static const char *const names[] = {[VARIANT_ALIGNED] = "the first variant",
                                        [VARIANT_GENERAL] = "the general variant",
                                        [VARIANTS_ALL] = "all variants"};
    const Compilation *state = &kernel->state;
    TRY(context_check_compiling(kernel->context, state->schedule_string, error));
    double start = now_seconds();
    TRY(kernel_run(kernel, TILUS_STAGE_TO_PTX, build_program, &variants, error));
    context_log(kernel->context, TILUS_LOG_INFO, "compiled %s of %s for %s in %.1f ms", names[variants],
                state->schedule_string, state->target->name, 1e3 * (now_seconds() - start));
    return TILUS_OK;
}

tilus_status kernel_build(tilus_kernel *kernel, VariantSet variants, Build **out, tilus_error **error) {
    Build *build = &kernel->state.builds[variants];
    if (!build->manifest.bytes)
        TRY(compile_build(kernel, variants, error));
    if (!build->summary)
        TRY(module_create(&build->summary, NULL, build->manifest.bytes, build->manifest.length, NULL, 0, error));
    *out = build;
    return TILUS_OK;
}

static void look_for_build(tilus_kernel *kernel, void *variants) {
    recall_build(kernel, *(VariantSet *)variants);
}

tilus_status kernel_find_build(tilus_kernel **kernel, VariantSet variants, Build **out, tilus_error **error) {
    const Compilation *state = &(*kernel)->state;
    const tilus_kernel *twin = (*kernel)->twin;
    const Text *manifest = &state->builds[variants].manifest;
    if (!manifest->bytes && !state->script && !(twin && twin->state.builds[variants].is_assembled))
        TRY(kernel_run(*kernel, TILUS_STAGE_TO_PTX, look_for_build, &variants, error));
    if (!manifest->bytes)
        TRY(kernel_awaken(kernel, error));
    return kernel_build(*kernel, variants, out, error);
}

static void print_ptx(tilus_kernel *kernel, void *data) {
    Build *build = data;
    Text ptx = {.c = &kernel->state.c};
    ptx_print_program(&ptx, build->program, &(PtxData){MANIFEST_SYMBOL, build->manifest.bytes, build->manifest.length});
    build->ptx = ptx;
}

tilus_status build_print(tilus_kernel *kernel, Build *build, tilus_error **error) {
    return build->ptx.bytes ? TILUS_OK : kernel_run(kernel, TILUS_STAGE_TO_PTX, print_ptx, build, error);
}

static AssembledCode run_ptxas(tilus_kernel *kernel, const Build *build) {
    Compiler *c = &kernel->state.c;
    const Diagnostic *mark = c->last_diagnostic;
    Assembly assembly = ptxas_assemble(c, &kernel->context->ptxas, build->program, &build->ptx, kernel->state.site);
    AssembledCode code = {.cubin = assembly.cubin};
    VEC_EACH (usage, &assembly.entries)
        VEC_PUSH(c, &code.entries,
                 (tilus_entry_info){.name = usage->kernel->name,
                                    .registers = usage->registers,
                                    .spill_store_bytes = usage->spill_store_bytes,
                                    .spill_load_bytes = usage->spill_load_bytes,
                                    .shared_bytes = usage->kernel->shared_bytes,
                                    .wgmma_serialized = usage->wgmma_serialized});
    for (Diagnostic *d = diagnostics_after(c, mark); d; d = d->next)
        VEC_PUSH(c, &code.warnings, d);
    return code;
}

static void assemble(tilus_kernel *kernel, void *data) {
    Build *build = data;
    Compiler *c = &kernel->state.c;
    if (build->program)
        build->code = run_ptxas(kernel, build);
    else
        VEC_EACH (warning, &build->code.warnings)
            diagnostics_attach(c, COPY_ARRAY(c, Diagnostic, *warning, 1));
    VEC_EACH (entry, &build->code.entries)
        VEC_PUSH(c, &kernel->state.entries, entry);
}

tilus_status build_assemble(tilus_kernel *kernel, Build *build, tilus_error **error) {
    if (build->is_assembled)
        return TILUS_OK;
    const char *ptxas;
    if (build->program) {
        TRY(tilus_context_find_ptxas(kernel->context, &ptxas, error));
        TRY(context_check_compiling(kernel->context, kernel->state.schedule_string, error));
        TRY(build_print(kernel, build, error));
    }
    double start = now_seconds();
    TRY(kernel_run(kernel, TILUS_STAGE_PTXAS, assemble, build, error));
    build->is_assembled = true;
    if (build->program)
        context_log(kernel->context, TILUS_LOG_INFO, "assembled %s in %.1f ms", kernel->state.schedule_string,
                    1e3 * (now_seconds() - start));
    recall_store(kernel, build);
    return TILUS_OK;
}

static void dump_tile_ir(tilus_kernel *kernel, void *data) {
    (void)data;
    Text dump = {.c = &kernel->state.c};
    kernel_make_program(kernel, VARIANTS_ALL, &dump);
    kernel->state.dumps[TILUS_OUTPUT_TILE_IR] = dump;
}

static void dump_thread_ir(tilus_kernel *kernel, void *data) {
    const Build *build = data;
    Text dump = {.c = &kernel->state.c};
    VEC_EACH (variant, &build->program->variants)
        VEC_EACH (launch, &variant->launches)
            thread_print(&dump, launch->kernel);
    kernel->state.dumps[TILUS_OUTPUT_THREAD_IR] = dump;
}

static void keep_manifest_text(tilus_kernel *kernel, void *data) {
    Text dump = {.c = &kernel->state.c};
    text_append(&dump, data);
    kernel->state.dumps[TILUS_OUTPUT_MANIFEST] = dump;
}

static tilus_status dump_manifest(tilus_kernel *kernel, const Build *build, tilus_error **error) {
    char *text;
    TRY(tilus_module_describe(build->summary, &text, error));
    tilus_status status = kernel_run(kernel, TILUS_STAGE_TO_PTX, keep_manifest_text, text, error);
    free(text);
    return status;
}

static tilus_status make_output(tilus_kernel *kernel, tilus_output which, const Text **out, tilus_error **error) {
    Build *build;
    if (which != TILUS_OUTPUT_CUBIN && which != TILUS_OUTPUT_MANIFEST)
        TRY(kernel_awaken(&kernel, error));
    TRY(kernel_find_build(&kernel, VARIANTS_ALL, &build, error));
    if (which == TILUS_OUTPUT_CUBIN) {
        *out = &build->code.cubin;
        return build_assemble(kernel, build, error);
    }
    *out = which == TILUS_OUTPUT_PTX ? &build->ptx : &kernel->state.dumps[which];
    if ((*out)->bytes)
        return TILUS_OK;
    switch (which) {
    case TILUS_OUTPUT_PTX:
        return build_print(kernel, build, error);
    case TILUS_OUTPUT_MANIFEST:
        return dump_manifest(kernel, build, error);
    case TILUS_OUTPUT_TILE_IR:
        TRY(context_check_compiling(kernel->context, kernel->state.schedule_string, error));
        return kernel_run(kernel, TILUS_STAGE_TO_PTX, dump_tile_ir, NULL, error);
    default:
        return kernel_run(kernel, TILUS_STAGE_TO_PTX, dump_thread_ir, build, error);
    }
}

tilus_status tilus_kernel_output(tilus_kernel *kernel, tilus_output which, const char **bytes, size_t *size,
                                 tilus_error **error) {
    if (!kernel || !bytes || !size)
        return error_null(error, __func__);
    if ((unsigned)which >= NUM_OUTPUTS)
        return error_set(error, TILUS_ERROR_USAGE, "there is no output number %d", (int)which);
    const Text *text = NULL;
    pthread_mutex_lock(&kernel->lock);
    tilus_status status = make_output(kernel, which, &text, error);
    *bytes = status == TILUS_OK ? text_string(text) : NULL;
    *size = status == TILUS_OK ? text->length : 0;
    pthread_mutex_unlock(&kernel->lock);
    return status;
}

const tilus_entry_info *tilus_kernel_entry(tilus_kernel *kernel, size_t index) {
    if (!kernel)
        return NULL;
    pthread_mutex_lock(&kernel->lock);
    const Compilation *state = &kernel->state;
    if (kernel->twin && index >= (size_t)state->entries.count) {
        index -= (size_t)state->entries.count;
        state = &kernel->twin->state;
    }
    const tilus_entry_info *entry = index < (size_t)state->entries.count ? state->entries.items[index] : NULL;
    pthread_mutex_unlock(&kernel->lock);
    return entry;
}

double tilus_kernel_seconds(tilus_kernel *kernel, tilus_stage stage) {
    if (!kernel || (unsigned)stage >= NUM_STAGES)
        return 0;
    pthread_mutex_lock(&kernel->lock);
    double seconds = kernel->seconds[stage] + (kernel->twin ? kernel->twin->seconds[stage] : 0);
    pthread_mutex_unlock(&kernel->lock);
    return seconds;
}
