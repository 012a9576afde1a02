/* The order of the passes. */
#include "base/ascii.h"
#include "base/integer.h"
#include "base/map.h"
#include "passes/alignment.h"
#include "passes/analysis/ranges.h"
#include "passes/analysis/walk.h"
#include "passes/cleanup/cleanup.h"
#include "passes/layouts/layouts.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"
#include "passes/rename/rename.h"
#include "passes/tensor_memory/tensor_memory.h"

#include <string.h>

typedef void Pass(Compiler *c, TileKernel *kernel);

/* These do not depend on the arguments' alignment, so the variants share them. */
static Pass *const common_passes[] = {rename_variables,   check_accumulators,  legalize_dots,
                                      plan_tensor_memory, pad_narrow_operands, add_thread_sync_fences};
static Pass *const layout_passes[] = {infer_layouts, remove_dead_nodes, order_updates_in_place};

/* Work that is not about one node is put down to the whole launch. */
static void work_on_launch(Compiler *c, const TileKernel *kernel) {
    c->working_on = kernel->launch_site ? kernel->launch_site : kernel->site;
}

static void run_passes(Compiler *c, TileKernel *kernel, Pass *const *passes, int count, const PassOptions *options) {
    for (int i = 0; i < count; i++) {
        work_on_launch(c, kernel);
        passes[i](c, kernel);
        if (options->verify)
            tile_verify(c, kernel);
    }
}

/* Python's names may hold letters that PTX's may not. */
static const char *entry_name(Compiler *c, const char *class_name, const char *variant_name) {
    Text name = {.c = c};
    for (const unsigned char *at = (const unsigned char *)class_name; *at; at++)
        text_printf(&name, is_ascii_name_byte((char)*at) ? "%c" : "x%02x", *at);
    text_printf(&name, "_%s", variant_name);
    return text_string(&name);
}

/* Lowers `zeros`, an alignment, to what the code turns out to need. */
static Launch build_launch(Compiler *c, TileKernel *kernel, const int *least, int *zeros, Workspaces *workspaces,
                           Variant *variant, const PassOptions *options) {
    work_on_launch(c, kernel);
    Nodes nodes = list_nodes(c, kernel);
    analyse_ranges(c, kernel, &nodes, zeros);
    run_passes(c, kernel, layout_passes, COUNT_OF(layout_passes), options);
    nodes = list_nodes(c, kernel);
    relax_alignment(c, kernel, &nodes, least, zeros);
    choose_shared_layouts(c, kernel, &nodes);
    if (options->tile_dump)
        tile_print(options->tile_dump, kernel);
    return lower_kernel(c, kernel, &nodes, workspaces, variant);
}

static void finish_entry(Compiler *c, ThreadKernel *kernel, const char *name, const PassOptions *options) {
    work_on_launch(c, kernel->tiles);
    kernel->name = name;
    if (options->verify)
        thread_verify(c, kernel);
    cleanup_kernel(c, kernel);
    if (options->verify)
        thread_verify(c, kernel);
}

/* Builds the variant for an alignment of at most `greatest`. It requires whatever any of its launches needs. */
static Variant build_variant(Compiler *c, TileKernel *first, const int *least, const int *greatest,
                             const PassOptions *options) {
    int count = first->parameters.count, *needed = COPY_ARRAY(c, int, least, count);
    Variant variant = {0};
    Workspaces workspaces = {0};
    for (TileKernel *kernel = first; kernel; kernel = kernel->next) {
        int *zeros = COPY_ARRAY(c, int, greatest, count);
        Launch launch = build_launch(c, kernel, least, zeros, &workspaces, &variant, options);
        VEC_PUSH(c, &variant.launches, launch);
        for (int i = 0; i < count; i++)
            needed[i] = max_int(needed[i], zeros[i]);
    }
    memcpy(variant.workspace_bytes, workspaces.bytes, sizeof(workspaces.bytes));
    variant.name = memcmp(needed, least, (size_t)count * sizeof(*needed)) == 0 ? "general" : "aligned";
    add_guards(c, first, needed, &variant);
    const char *name = entry_name(c, first->name, variant.name);
    for (int i = 0; i < variant.launches.count; i++)
        finish_entry(c, variant.launches.items[i].kernel,
                     first->next ? format_string(c, "%s_launch%d", name, i + 1) : name, options);
    return variant;
}

static TileKernel *clone_launches(Compiler *c, const TileKernel *kernel) {
    TileKernel *clone = tile_clone(c, kernel);
    clone->next = kernel->next ? clone_launches(c, kernel->next) : NULL;
    return clone;
}

/* Returns whether it is the first of its kind. */
static bool note_assumption(Compiler *c, Map *made, const Assumption *assumption) {
    int64_t key[] = {assumption->parameter, assumption->divisor};
    bool is_new = !map_find(made, key, sizeof key);
    map_store(c, made, key, sizeof key, made);
    return is_new;
}

/* The guards are those of the whole call, so what one launch assumes holds for all. */
static void share_assumptions(Compiler *c, TileKernel *first) {
    Map made = {0};
    VEC_EACH (assumption, &first->assumptions)
        note_assumption(c, &made, assumption);
    for (const TileKernel *kernel = first->next; kernel; kernel = kernel->next)
        VEC_EACH (assumption, &kernel->assumptions)
            if (note_assumption(c, &made, assumption))
                VEC_PUSH(c, &first->assumptions, *assumption);
    for (TileKernel *kernel = first->next; kernel; kernel = kernel->next)
        kernel->assumptions = first->assumptions;
}

Program *compile_program(Compiler *c, TileKernel *kernel, const PassOptions *options) {
    Program *program = NEW(c, Program);
    *program = (Program){.name = kernel->name, .target = kernel->target, .parameters = kernel->parameters};
    int *least = NEW_ARRAY(c, int, kernel->parameters.count);
    share_assumptions(c, kernel);
    for (TileKernel *each = kernel; each; each = each->next) {
        if (options->verify)
            tile_verify(c, each);
        run_passes(c, each, common_passes, COUNT_OF(common_passes), options);
        Nodes nodes = list_nodes(c, each);
        require_least_alignment(each, &nodes, least);
    }

    if (options->variants & VARIANT_ALIGNED) {
        TileKernel *copy = options->variants & VARIANT_GENERAL ? clone_launches(c, kernel) : kernel;
        Variant variant = build_variant(c, copy, least, greatest_alignment(c, kernel, least), options);
        VEC_PUSH(c, &program->variants, variant);
        if (strcmp(variant.name, "general") == 0)
            return program;
    }
    if (options->variants & VARIANT_GENERAL)
        VEC_PUSH(c, &program->variants, build_variant(c, kernel, least, least, options));
    return program;
}
