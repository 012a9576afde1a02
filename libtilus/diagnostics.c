/* Diagnostics are rendered in memory of their own, so that an error can be made whatever state a compilation is in. */
#include "libtilus/diagnostics.h"

#include "base/vec.h"
#include "runtime/error.h"

#include <fenv.h>
#include <string.h>

typedef struct Batch {
    const Diagnostic *list;
    VEC(tilus_diagnostic) exported;
} Batch;

tilus_diagnostic diagnostic_export(Compiler *c, const Diagnostic *diagnostic) {
    static const tilus_severity severities[] = {
        [SEVERITY_NOTE] = TILUS_NOTE, [SEVERITY_WARNING] = TILUS_WARNING, [SEVERITY_ERROR] = TILUS_ERROR};
    Text text = {.c = c};
    diagnostic_render(&text, diagnostic);
    tilus_diagnostic out = {
        .severity = severities[diagnostic->severity], .message = diagnostic->message, .text = text_string(&text)};
    if (diagnostic->site && diagnostic->site->span.source) {
        Span span = diagnostic->site->span;
        Position begin = source_position(span.source, span.begin), end = source_position(span.source, span.end);
        out.path = span.source->path;
        out.line = begin.line;
        out.column = begin.column;
        out.end_line = end.line;
        out.end_column = end.column;
    }
    return out;
}

static void export_all(Compiler *c, void *data) {
    Batch *batch = data;
    for (const Diagnostic *diagnostic = batch->list; diagnostic; diagnostic = diagnostic->next)
        VEC_PUSH(c, &batch->exported, diagnostic_export(c, diagnostic));
}

tilus_status error_from_diagnostics(tilus_error **error, tilus_status status, const Diagnostic *list) {
    if (!list)
        return error_set(error, status, "the compiler failed and gave no reason, which is a bug in tilusc");
    Compiler scratch = {0};
    Batch batch = {.list = list};
    if (compiler_protect(&scratch, export_all, &batch) == FAILURE_NONE)
        error_set_diagnostics(error, status, batch.exported.items, (size_t)batch.exported.count);
    else
        status = error_out_of_memory(error);
    compiler_release(&scratch);
    return status;
}

tilus_status error_from_failure(tilus_error **error, Failure failure, const Diagnostic *list) {
    static const tilus_status statuses[] = {[FAILURE_SCRIPT] = TILUS_ERROR_SCRIPT,
                                            [FAILURE_TOOL] = TILUS_ERROR_TOOL,
                                            [FAILURE_INTERNAL] = TILUS_ERROR_INTERNAL};
    if (failure == FAILURE_MEMORY)
        return error_out_of_memory(error);
    return error_from_diagnostics(error, statuses[failure], list);
}

Failure protect_phase(Compiler *c, void (*phase)(Compiler *c, void *data), void *data) {
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    Failure failure = compiler_protect_bounded(c, phase, data);
    fesetenv(&host);
    return failure;
}

tilus_status run_phase(Compiler *c, void (*phase)(Compiler *c, void *data), void *data, tilus_error **error) {
    Diagnostic *mark = c->last_diagnostic;
    Failure failure = protect_phase(c, phase, data);
    return failure == FAILURE_NONE ? TILUS_OK : error_from_failure(error, failure, diagnostics_detach(c, mark));
}

typedef struct Writing {
    char **out;
    void (*write)(Text *text, void *data);
    void *data;
} Writing;

static void write_and_copy(Compiler *c, void *data) {
    const Writing *job = data;
    Text text = {.c = c};
    job->write(&text, job->data);
    if (!(*job->out = strdup(text_string(&text))))
        compiler_fail(c, FAILURE_MEMORY);
}

tilus_status write_new_text(char **out, void (*write)(Text *text, void *data), void *data, tilus_error **error) {
    Compiler c = {0};
    *out = NULL;
    tilus_status status = run_phase(&c, write_and_copy, &(Writing){out, write, data}, error);
    compiler_release(&c);
    return status;
}
