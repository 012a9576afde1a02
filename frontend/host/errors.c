/* Errors, Python's exceptions, the evaluator's limits, and suggestions for misspelt names.
 * An exception is an ordinary failure with a record of what was thrown, so one that nobody catches needs no more work.
 */
#include "frontend/evaluator.h"

#include <string.h>

/* Work that evaluates no syntax counts for as many steps as take the same time. */
enum { BYTES_PER_STEP = 2, STEPS_OF_SUGGESTION = 5000 };

const Site *here(Evaluator *ev) {
    const Context *context = &ev->context;
    if (!context->at)
        return context->caller;
    const Site *last = ev->last_site;
    Span span = context->at->span;
    if (!last || last->caller != context->caller || last->span.source != span.source ||
        last->span.begin != span.begin || last->span.end != span.end)
        ev->last_site = site_new(ev->c, span, context->caller);
    return ev->last_site;
}

#define FORMAT_MESSAGE(text, format)              \
    do {                                          \
        va_list arguments;                        \
        va_start(arguments, format);              \
        text_vprintf(&(text), format, arguments); \
        va_end(arguments);                        \
    } while (0)

void refuse(Evaluator *ev, const char *format, ...) {
    Text message = {.c = ev->c};
    FORMAT_MESSAGE(message, format);
    ev->thrown = NULL;
    fail_at(ev->c, here(ev), "%s", text_string(&message));
}

static _Noreturn void throw(Evaluator * ev, Thrown thrown, const char *report_as) {
    ev->thrown = COPY_ARRAY(ev->c, Thrown, &thrown, 1);
    fail_at(ev->c, here(ev), "%s", report_as);
}

void throw_error(Evaluator *ev, const char *class_name, const char *format, ...) {
    Text message = {.c = ev->c};
    FORMAT_MESSAGE(message, format);
    Thrown thrown = {.class_name = class_name, .message = text_string(&message)};
    thrown.is_deliberate = strcmp(class_name, "AssertionError") == 0;
    throw(ev, thrown, thrown.message);
}

void throw_object(Evaluator *ev, Value exception) {
    if (exception.kind == VALUE_CLASS)
        exception = call_positional(ev, exception, NULL, 0);
    const Class *class = class_of(ev, exception);
    if (!is_subclass(class, library_value(ev, "builtins", "BaseException").class))
        throw_error(ev, "TypeError", "only an exception can be raised, and this is %s", describe(ev, exception));
    const char *message = str_of(ev, exception).string.bytes;
    bool is_deliberate = !ev->context.frame->env->module->is_library;
    if (!*message)
        message = format_string(ev->c, "%s was raised", class->name);
    else if (is_deliberate)
        message = format_string(ev->c, "%s: %s", class->name, message);
    if (ev->context.frame->is_staged && ev->context.place.branch)
        message = format_string(ev->c, "%s ('raise' acts at compile time, even inside a run-time branch)", message);
    throw(ev, (Thrown){.object = exception, .is_deliberate = is_deliberate}, message);
}

void rethrow(Evaluator *ev, const Thrown *thrown) {
    diagnostics_attach(ev->c, thrown->diagnostics);
    ev->thrown = thrown;
    compiler_fail(ev->c, FAILURE_SCRIPT);
}

typedef struct Attempt {
    Evaluator *ev;
    void (*action)(Evaluator *ev, void *data);
    void *data;
} Attempt;

static void run_attempt(Compiler *c, void *data) {
    (void)c;
    Attempt *job = data;
    job->action(job->ev, job->data);
}

const Thrown *attempt(Evaluator *ev, void (*action)(Evaluator *ev, void *data), void *data) {
    Context context = ev->context;
    Env *env = context.frame->env;
    Region *region = ev->builder.region;
    Diagnostic *mark = ev->c->last_diagnostic;
    Failure failure = compiler_protect(ev->c, run_attempt, &(Attempt){ev, action, data});
    if (failure == FAILURE_NONE)
        return NULL;
    /* What was raised inside a run-time branch cannot be caught outside it: the branch is half built. */
    if (failure != FAILURE_SCRIPT || !ev->thrown || ev->builder.region != region)
        compiler_fail(ev->c, failure);
    Thrown *thrown = COPY_ARRAY(ev->c, Thrown, ev->thrown, 1);
    thrown->diagnostics = diagnostics_detach(ev->c, mark);
    ev->thrown = NULL;
    abandon_statements(ev, context.running);
    ev->context = context;
    context.frame->env = env;
    return thrown;
}

Value thrown_object(Evaluator *ev, const Thrown *thrown) {
    if (!thrown->class_name)
        return thrown->object;
    Value message = make_str(thrown->message);
    return call_positional(ev, library_value(ev, "builtins", thrown->class_name), &message, 1);
}

static _Noreturn void exhaust(Evaluator *ev, const char *what, int limit, const char *unit) {
    ev->c->is_exhausted = true;
    ev->thrown = NULL;
    diagnostics_abridge(ev->c, ev->last_diagnostic_at_start); /* an endless loop may have printed on every trip */
    /* Between statements, as when the evaluation starts again, the last of them is to blame. */
    const Site *site = ev->context.at ? here(ev) : &ev->script->progress;
    fail_at(ev->c, site, "%s more than the limit of %d %s", what, limit, unit);
}

void spend(Evaluator *ev, int64_t steps) {
    ev->steps += steps;
    if (ev->steps > MAX_STEPS)
        exhaust(ev, "evaluating the script's constants takes", MAX_STEPS, "steps");
    if ((ev->c->arena.total - ev->memory_at_start) >> 20 >= MAX_MEMORY_MIB)
        exhaust(ev, "evaluating the script takes", MAX_MEMORY_MIB, "MiB of memory");
    if (ev->builder.kernel->num_nodes > MAX_OPERATIONS)
        exhaust(ev, "with its calls inlined and its compile-time loops expanded, the kernel has", MAX_OPERATIONS,
                "operations");
    if (ev->stack_start - (const char *)__builtin_frame_address(0) > MAX_STACK_BYTES)
        refuse(ev, "calls and expressions nest too deeply here for the limit of %d KiB of stack",
               MAX_STACK_BYTES >> 10);
}

void spend_on_text(Evaluator *ev, Value value) {
    if (value.kind == VALUE_STR)
        spend(ev, (int64_t)value.string.length / BYTES_PER_STEP);
}

void check_length(Evaluator *ev, Int length) {
    if (length > MAX_ITEMS)
        refuse(ev, "this makes a sequence longer than the limit of %d items", MAX_ITEMS);
}

void suggest_names(Suggestion *suggestion, const Names *names) {
    VEC_EACH (binding, &names->bindings)
        suggest(suggestion, (*binding)->name);
}

const char *did_you_mean(Evaluator *ev, const Suggestion *suggestion) {
    ev->steps += STEPS_OF_SUGGESTION;
    return suggestion->best ? format_string(ev->c, "; did you mean '%s'?", suggestion->best) : "";
}
