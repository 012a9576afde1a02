/* Loading a script, finding its kernel classes and listing their schedules. */
#include "frontend/script.h"

#include "frontend/host/outline.h"

#include <string.h>

enum { MAX_SCHEDULES = 1 << 24, MAX_LISTED_KERNELS = 50 };

Script *script_load(Compiler *c, const Source *source, const ScriptOptions *options) {
    Script *script = NEW(c, Script);
    *script = (Script){.c = c, .source = source, .options = *options, .progress.span.source = source};
    script->options.definitions = (Definitions){0};
    VEC_EACH (definition, &options->definitions)
        script_define(script, definition->name, definition->expression);
    outline_of(script, source);
    return script;
}

void script_define(Script *script, const char *name, const char *expression) {
    Definition definition = {intern_string(script->c, name), intern_string(script->c, expression)};
    VEC_EACH (present, &script->options.definitions) {
        if (present->name == definition.name) {
            *present = definition;
            return;
        }
    }
    VEC_PUSH(script->c, &script->options.definitions, definition);
}

typedef struct Run {
    Evaluator *ev;
    Task *task;
    void *data;
    int64_t steps; /* of the starts that were given up */
} Run;

static void run_protected(Compiler *c, void *data) {
    Run *run = data;
    Evaluator *ev = run->ev;
    ev->context = (Context){0};
    c->working_on = &ev->script->progress;
    ev->steps = run->steps;
    ev->stack_start = __builtin_frame_address(0);
    ev->memory_at_start = c->arena.total;
    ev->last_diagnostic_at_start = c->last_diagnostic;
    ev->main = module_of_source(ev, "__script__", ev->script->source);
    ev->builtins = library_module(ev, "builtins");
    enter_frame(ev, NEW(c, Frame), &ev->main->env);
    run->task(ev, run->data);
}

static Evaluator *new_evaluator(Script *script, const Target *target) {
    Compiler *c = script->c;
    TileKernel *kernel = NEW(c, TileKernel);
    *kernel = (TileKernel){
        .target = target, .cluster = {1, 1, 1}, .fast_math = script->options.fast_math, .body.threads.copies = 1};
    Evaluator *ev = NEW(c, Evaluator);
    *ev = (Evaluator){.c = c, .script = script, .builder = {.c = c, .kernel = kernel, .region = &kernel->body}};
    return ev;
}

void run_task(Script *script, const Target *target, Task *task, void *data) {
    continue_with_task(new_evaluator(script, target), task, data);
}

void continue_with_task(Evaluator *ev, Task *task, void *data) {
    Script *script = ev->script;
    Compiler *c = script->c;
    for (int64_t steps = 0;; steps = ev->steps, ev = new_evaluator(script, ev->builder.kernel->target)) {
        Diagnostic *mark = c->last_diagnostic;
        Failure failure = compiler_protect(c, run_protected, &(Run){ev, task, data, steps});
        script->refused_itself = failure == FAILURE_SCRIPT && ev->thrown && ev->thrown->is_deliberate;
        if (failure == FAILURE_NONE || ev->has_ended)
            return;
        if (!ev->must_restart)
            compiler_fail(c, failure);
        diagnostics_detach(c, mark);
    }
}

_Noreturn void end_task(Evaluator *ev) {
    ev->has_ended = true;
    ev->thrown = NULL;
    compiler_fail(ev->c, FAILURE_SCRIPT);
}

static void show_value(Evaluator *ev, void *data) {
    const char **text = data;
    *text = repr_of(ev, evaluate_text(ev, "expression", *text)).string.bytes;
}

const char *script_evaluate_text(Script *script, const char *expression) {
    run_task(script, NULL, show_value, &expression);
    return expression;
}

bool script_refused_itself(const Script *script) {
    return script->refused_itself;
}

/* A search for the kernel classes that runs no class statement, since most of a file's classes may be host code. */
typedef struct Search {
    Map classes; /* name to Candidate */
    VEC(struct Candidate *) in_order;
    const Ast *base;
    Value value;
    const Thrown *unknown_base; /* of a class with a `__call__` */
} Search;

typedef struct Candidate {
    const char *name;
    bool is_script, has_call, is_base;
} Candidate;

static void evaluate_base(Evaluator *ev, void *data) {
    Search *search = data;
    search->value = evaluate(ev, search->base);
}

/* Whether the name at the root of `a.b.c` comes from an import, or is another name for something that does. */
static bool is_imported(Evaluator *ev, const Ast *base, int before) {
    while (base->kind == NODE_ATTRIBUTE)
        base = base->attribute.value;
    if (base->kind != NODE_NAME)
        return false;
    const Outline *outline = outline_of(ev->script, ev->script->source);
    const Changes *changes = map_get(&outline->changes, base->name.id);
    for (int i = changes ? changes->count : 0; i-- > 0;) {
        const Ast *statement = outline->statements->items[changes->items[i].statement];
        if (changes->items[i].statement >= before)
            continue;
        if (statement->kind == NODE_ASSIGN)
            return is_imported(ev, statement->assign.value, changes->items[i].statement);
        return statement->kind == NODE_IMPORT || statement->kind == NODE_IMPORT_FROM;
    }
    return true;
}

static void add_base(Evaluator *ev, Search *search, Candidate *candidate, const Ast *base, int index) {
    Candidate *local = base->kind == NODE_NAME ? map_get(&search->classes, base->name.id) : NULL;
    if (local) {
        candidate->is_script |= local->is_script;
        candidate->has_call |= local->has_call;
        local->is_base = true;
        return;
    }
    const char *last = base->kind == NODE_ATTRIBUTE ? base->attribute.attr
                       : base->kind == NODE_NAME    ? base->name.id
                                                    : "";
    if (strcmp(last, "Script") != 0 && !is_imported(ev, base, index))
        return;
    search->base = base;
    const Thrown *thrown = attempt(ev, evaluate_base, search);
    if (thrown && candidate->has_call)
        search->unknown_base = thrown;
    if (thrown || search->value.kind != VALUE_CLASS || search->value.class->role != ROLE_SCRIPT)
        return;
    candidate->is_script = true;
    candidate->has_call |= script_method(ev, search->value.class, "__call__") != NULL;
}

static Search search_classes(Evaluator *ev) {
    Search search = {0};
    const NodeList *statements = outline_of(ev->script, ev->script->source)->statements;
    for (int i = 0; i < statements->count; i++) {
        const Ast *statement = statements->items[i];
        if (statement->kind != NODE_CLASS_DEF)
            continue;
        Candidate *candidate = NEW(ev->c, Candidate);
        candidate->name = statement->class_def.name;
        VEC_EACH (member, &statement->class_def.body)
            candidate->has_call |=
                (*member)->kind == NODE_FUNCTION_DEF && strcmp((*member)->function_def.name, "__call__") == 0;
        VEC_EACH (base, &statement->class_def.bases)
            add_base(ev, &search, candidate, *base, i);
        map_put(ev->c, &search.classes, candidate->name, candidate);
        VEC_PUSH(ev->c, &search.in_order, candidate);
    }
    return search;
}

static Strings kernel_names(Evaluator *ev, const Search *search, bool with_bases) {
    Strings names = {0};
    VEC_EACH (each, &search->in_order) {
        const Candidate *candidate = *each;
        if (candidate->is_script && candidate->has_call && (with_bases || !candidate->is_base) &&
            map_get(&search->classes, candidate->name) == candidate)
            VEC_PUSH(ev->c, &names, candidate->name);
    }
    return names;
}

static _Noreturn void fail_to_select(Evaluator *ev, const Search *search) {
    const char *wanted = ev->script->options.kernel;
    Strings names = kernel_names(ev, search, true);
    if (names.count == 0 && search->unknown_base)
        rethrow(ev, search->unknown_base);
    const Site *site = site_new(ev->c, (Span){.source = ev->script->source}, NULL);
    if (names.count == 0)
        fail_at(ev->c, site, "the file has no kernel: a class that derives from tilus.Script and has a __call__");
    Text list = {.c = ev->c};
    for (int i = 0; i < names.count && i < MAX_LISTED_KERNELS; i++)
        text_printf(&list, "%s%s", i > 0 ? ", " : "", names.items[i]);
    if (names.count > MAX_LISTED_KERNELS)
        text_printf(&list, " and %d more", names.count - MAX_LISTED_KERNELS);
    if (wanted)
        fail_at(ev->c, site, "the file has no kernel '%s'; its kernels are %s", wanted, text_string(&list));
    fail_at(ev->c, site, "the file has several kernels; choose one with --kernel: %s", text_string(&list));
}

const Function *script_method(Evaluator *ev, const Class *class, const char *name) {
    Value method = class_find(ev, class, intern_string(ev->c, name));
    return method.kind == VALUE_FUNCTION ? method.function : NULL;
}

Class *select_kernel(Evaluator *ev) {
    Script *script = ev->script;
    if (!script->kernel_name && script->options.kernel)
        script->kernel_name = intern_string(ev->c, script->options.kernel);
    if (!script->kernel_name) {
        Search search = search_classes(ev);
        Strings names = kernel_names(ev, &search, false);
        if (names.count != 1)
            fail_to_select(ev, &search);
        script->kernel_name = names.items[0];
    }
    Value class = module_find(ev, ev->main, script->kernel_name);
    if (class.kind != VALUE_CLASS || class.class->role != ROLE_SCRIPT || !script_method(ev, class.class, "__call__")) {
        Search search = search_classes(ev);
        fail_to_select(ev, &search);
    }
    ev->context.caller = class.class->site;
    return class.class;
}

static void name_kernel(Evaluator *ev, void *data) {
    *(const char **)data = select_kernel(ev)->name;
}

const char *script_kernel_name(Script *script) {
    const char *name = NULL;
    run_task(script, NULL, name_kernel, &name);
    return name;
}

Value evaluate_definitions(Evaluator *ev) {
    Value values = new_dict(ev, VALUE_DICT);
    const Site *caller = ev->context.caller;
    ev->context.caller = NULL;
    VEC_EACH (definition, &ev->script->options.definitions) {
        const char *label = format_string(ev->c, "value of %s", definition->name);
        dict_store(ev, values.dict, make_str(definition->name), evaluate_text(ev, label, definition->expression));
    }
    ev->context.caller = caller;
    return values;
}

int find_schedule(Evaluator *ev, Class *class, Value definitions, int index, Value *schedule) {
    Value arguments[] = {make_class(class), definitions, make_int(index)};
    const List *found =
        call_positional(ev, library_value(ev, "tilus", "_find_schedule"), arguments, COUNT_OF(arguments)).list;
    *schedule = found->items[1];
    return int_argument(ev, "number of schedules", found->items[0], index + 1, MAX_SCHEDULES);
}

typedef struct ScheduleQuery {
    int index, count;
    const char *text;
} ScheduleQuery;

static void describe_schedule(Evaluator *ev, void *data) {
    ScheduleQuery *query = data;
    Class *class = select_kernel(ev);
    Value schedule;
    query->count = find_schedule(ev, class, evaluate_definitions(ev), query->index, &schedule);
    Text text = {.c = ev->c};
    VEC_EACH (entry, &schedule.dict->entries) {
        Value value = (*entry)->value;
        const char *name = string_argument(ev, "tuned name", (*entry)->key);
        Value shown = (value.kind == VALUE_OBJECT ? str_of : repr_of)(ev, value);
        text_printf(&text, "%s%s=%s", text.length ? ", " : "", name, shown.string.bytes);
    }
    VEC_EACH (definition, &ev->script->options.definitions)
        if (!dict_find(ev, schedule.dict, make_str(definition->name)))
            text_printf(&text, "%s%s=%s", text.length ? ", " : "", definition->name, definition->expression);
    query->text = format_string(ev->c, "%s(%s)", class->name, text_string(&text));
}

static ScheduleQuery query_schedule(Script *script, int index) {
    ScheduleQuery query = {.index = index};
    run_task(script, NULL, describe_schedule, &query);
    return query;
}

int script_count_schedules(Script *script) {
    return query_schedule(script, 0).count;
}

const char *script_schedule_string(Script *script, int index) {
    return query_schedule(script, index).text;
}
