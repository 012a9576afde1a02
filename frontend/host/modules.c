/* Modules and imports. A module never runs as a whole: asking for a name runs, in order, the top-level statements that
 * bind or change it, and an import is carried out when its name is first used.
 *
 * Statements therefore run out of the file's order. That shows only when one turns out to be needed after a later one
 * has changed a name that it uses. It is then recorded as one to run early, and the evaluation starts again. */
#include "frontend/host/outline.h"
#include "frontend/staging.h"

#include <limits.h>
#include <string.h>

typedef struct RunningStatement {
    struct RunningStatement *outer;
    Module *module;
    int index, outer_position;
} RunningStatement;

typedef struct PendingImport {
    const struct PendingImport *outer;
    const Import *import;
} PendingImport;

Module *module_of_source(Evaluator *ev, const char *name, const Source *source) {
    Module *module = source ? map_get(&ev->modules, source) : NULL;
    if (module)
        return module;
    module = NEW(ev->c, Module);
    *module = (Module){.name = name, .source = source, .position = INT_MAX};
    module->env = (Env){.kind = ENV_MODULE, .module = module};
    if (source)
        map_put(ev->c, &ev->modules, source, module);
    return module;
}

static Outline *module_outline(Evaluator *ev, Module *module) {
    if (!module->outline && module->source) {
        module->outline = outline_of(ev->script, module->source);
        module->has_run = NEW_ARRAY(ev->c, bool, module->outline->statements->count);
    }
    return module->outline;
}

/* Starts again if a statement after `index` has already changed the name. */
static void check_order(Evaluator *ev, Module *module, const char *name, int index) {
    const int *last = map_get(&module->last_run, name);
    if (!last || *last <= index)
        return;
    Outline *outline = module->outline;
    VEC_EACH (early, &outline->early)
        if (*early == index)
            return;
    VEC_PUSH(ev->c, &outline->early, index);
    int *items = outline->early.items;
    for (int i = outline->early.count - 1; i > 0 && items[i - 1] > index; i--) {
        items[i] = items[i - 1];
        items[i - 1] = index;
    }
    ev->must_restart = true;
    ev->thrown = NULL;
    compiler_fail(ev->c, FAILURE_SCRIPT);
}

static int count_changes_before(const Changes *changes, int statement) {
    int low = 0, high = changes ? changes->count : 0;
    while (low < high) {
        int middle = (low + high) / 2;
        if (changes->items[middle].statement < statement)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void run_statement(Evaluator *ev, Module *module, int index);

/* Runs those of a name's first `end` changes that its value depends on. */
static void run_changes(Evaluator *ev, Module *module, const Changes *changes, int end) {
    int begin = end > 0 ? end - 1 : 0;
    while (begin > 0 && !changes->items[begin].replaces && !module->has_run[changes->items[begin].statement])
        begin--;
    for (int i = begin; i < end; i++)
        run_statement(ev, module, changes->items[i].statement);
}

static void run_statement(Evaluator *ev, Module *module, int index) {
    spend(ev, 1);
    if (module->has_run[index])
        return;
    const Outline *outline = module->outline;
    for (int i = 0; i < outline->early.count && outline->early.items[i] < index; i++)
        run_statement(ev, module, outline->early.items[i]);
    VEC_EACH (name, &outline->changed_names[index]) {
        const Changes *changes = map_get(&outline->changes, *name);
        int own = count_changes_before(changes, index);
        if (!changes->items[own].replaces)
            run_changes(ev, module, changes, own);
    }
    RunningStatement *running = NEW(ev->c, RunningStatement);
    *running = (RunningStatement){ev->context.running, module, index, module->position};
    VEC_EACH (name, &outline->changed_names[index]) {
        check_order(ev, module, *name, index);
        map_put(ev->c, &module->last_run, *name, &running->index);
    }
    module->has_run[index] = true;
    module->position = index;

    Context outer = ev->context;
    ev->context = (Context){.frame = outer.frame, .running = running};
    ev->context.at = module->is_library ? outer.at : outline->statements->items[index];
    ev->context.caller = module->is_library ? outer.caller : NULL;
    Frame frame = {0};
    enter_frame(ev, &frame, &module->env);
    if (execute(ev, outline->statements->items[index]) != FLOW_NEXT)
        fail_at(ev->c, site_new(ev->c, outline->statements->items[index]->span, NULL),
                "'return', 'break' and 'continue' cannot leave a module");
    ev->context = outer;
    module->position = running->outer_position;
}

void abandon_statements(Evaluator *ev, const RunningStatement *until) {
    for (const RunningStatement *running = ev->context.running; running != until; running = running->outer) {
        running->module->has_run[running->index] = false;
        running->module->position = running->outer_position;
    }
}

static const char *imported_module_name(Evaluator *ev, const Ast *statement) {
    Text name = {.c = ev->c};
    for (int i = 0; i < statement->import_from.level; i++)
        text_append(&name, ".");
    text_append(&name, statement->import_from.module ? statement->import_from.module : "");
    return text_string(&name);
}

static const Source *load_source(Evaluator *ev, const char *name, const Module *importer) {
    Script *script = ev->script;
    const Source *from = importer->source && !importer->is_library ? importer->source : script->source;
    const void *key[] = {from, intern_string(ev->c, name)};
    const Source *source = map_find(&script->loaded_sources, key, sizeof key);
    if (source || !script->options.load_module)
        return source;
    source = script->options.load_module(ev->c, name, from, script->options.data);
    if (!source)
        return NULL;
    map_store(ev->c, &script->loaded_sources, key, sizeof key, (void *)source);
    return source;
}

static Module *find_module(Evaluator *ev, const char *name, const Module *importer) {
    Module *module = library_module(ev, name);
    if (module)
        return module;
    const Source *source = load_source(ev, name, importer);
    return source ? module_of_source(ev, name, source) : NULL;
}

/* What the last `from m import *` between the two statements gives for the name. Unknown modules give nothing. */
static Value find_starred(Evaluator *ev, Module *module, const char *name, int after) {
    const Outline *outline = module->outline;
    for (int i = outline->star_imports.count; i-- > 0 && name[0] != '_';) {
        int index = outline->star_imports.items[i];
        if (index <= after || index >= module->position)
            continue;
        Module *from = find_module(ev, imported_module_name(ev, outline->statements->items[index]), module);
        if (!from)
            continue;
        int position = module->position;
        module->position = index; /* so that modules which import one another this way come to an end */
        Value value = module_find(ev, from, name);
        module->position = position;
        if (is_bound(value))
            return value;
    }
    return UNBOUND;
}

static Value find_in_source(Evaluator *ev, Module *module, const char *name) {
    const Changes *changes = map_get(&module->outline->changes, name);
    int end = count_changes_before(changes, module->position);
    const int *last = map_get(&module->last_run, name);
    bool is_being_bound = last && *last == module->position;
    if (!is_being_bound || !names_find(&module->env.names, name)) {
        Value starred = find_starred(ev, module, name, end > 0 ? changes->items[end - 1].statement : -1);
        if (is_bound(starred))
            return starred;
    }
    check_order(ev, module, name, module->position);
    run_changes(ev, module, changes, end);
    Binding *binding = names_find(&module->env.names, name);
    return binding ? binding_read(ev, binding) : UNBOUND;
}

/* The expression runs as library code, so that an error in it points at the use of the name. */
static Value ask_embedder(Evaluator *ev, Module *module, const char *name) {
    const ScriptOptions *options = &ev->script->options;
    const char *text = options->resolve_name ? options->resolve_name(ev->c, module->source, name, options->data) : NULL;
    if (!text)
        return UNBOUND;
    Context outer = ev->context;
    Frame frame = {.implies_imports = true};
    ev->context = (Context){.frame = outer.frame, .at = outer.at, .caller = outer.caller, .running = outer.running};
    enter_frame(ev, &frame, env_new(ev, ENV_FUNCTION, &library_module(ev, "_native")->env));
    Value value = evaluate(ev, parse_text(ev, name, text));
    names_set(ev, &module->env.names, name, value);
    ev->context = outer;
    return value;
}

Value module_find(Evaluator *ev, Module *module, const char *name) {
    spend(ev, 1);
    if (module->members_of)
        module = module->members_of;
    if (module->is_library) {
        Binding *known = names_find(&module->env.names, name);
        if (known)
            return binding_read(ev, known);
    }
    if (module->is_library && !map_get(&module->not_in_c, name)) {
        const Native *native = native_find(ev, module->name, name);
        if (native)
            return native_member(ev, native, NONE);
        Value constant = library_constant(ev, module, name);
        if (is_bound(constant))
            return names_set(ev, &module->env.names, name, constant)->value;
        map_put(ev->c, &module->not_in_c, name, module);
    }
    if (strcmp(name, "__name__") == 0)
        return make_str(module->name);
    if (!module_outline(ev, module))
        return UNBOUND;
    Value value = find_in_source(ev, module, name);
    return is_bound(value) || module->is_library ? value : ask_embedder(ev, module, name);
}

static Module *find_submodule(Evaluator *ev, const char *package, const char *name, const Module *importer) {
    bool ends_in_dot = package[strlen(package) - 1] == '.';
    return find_module(ev, format_string(ev->c, "%s%s%s", package, ends_in_dot ? "" : ".", name), importer);
}

Value module_attribute(Evaluator *ev, Module *module, const char *name) {
    if (strcmp(module->name, ATTRS_MODULE) == 0)
        return kernel_attribute(ev, name);
    Binding *assigned = module->source ? NULL : names_find(&module->env.names, name);
    Value value = assigned ? assigned->value : module_find(ev, module, name);
    if (is_bound(value))
        return value;
    const Module *importer = ev->context.frame->env->module;
    Module *submodule = find_submodule(ev, module->name, name, importer);
    return submodule ? make_module(submodule) : UNBOUND;
}

void suggest_module_names(Evaluator *ev, Suggestion *suggestion, Module *module) {
    if (module->members_of)
        module = module->members_of;
    if (module->is_library) {
        suggest_natives(suggestion, module->name);
        suggest_library_constants(suggestion, module);
    }
    if (module_outline(ev, module))
        VEC_EACH (name, &module->outline->names)
            suggest(suggestion, *name);
}

/* `import a.b.c` binds `a`, and neither it nor `a.b` need have a file of its own. */
static Value import_package(Evaluator *ev, const Import *import, Module *leaf) {
    const char *name = import->module;
    Module *inner = leaf;
    for (size_t end = strlen(name), dot = end; dot-- > 0;) {
        if (name[dot] != '.')
            continue;
        const char *package = intern(ev->c, name, dot);
        Module *outer = find_module(ev, package, import->importer);
        if (!outer) {
            outer = map_get(&ev->modules, package);
            outer = outer ? outer : module_of_source(ev, package, NULL);
            map_put(ev->c, &ev->modules, package, outer);
            names_set(ev, &outer->env.names, intern(ev->c, name + dot + 1, end - dot - 1), make_module(inner));
        }
        inner = outer;
        end = dot;
    }
    return make_module(inner);
}

static void point_at_import(Evaluator *ev, const Import *import) {
    if (!import->importer->is_library) {
        ev->context.at = import->alias;
        ev->context.caller = NULL;
    }
}

static _Noreturn void fail_import(Evaluator *ev, const Import *import, Module *module) {
    point_at_import(ev, import);
    Suggestion suggestion = {.wanted = module ? import->name : import->module};
    if (!module) {
        suggest_library_modules(&suggestion);
        throw_error(ev, "ModuleNotFoundError",
                    "the kernel needs module '%s', which is neither built in nor a .tls file on the import path%s",
                    import->module, suggestion.distance <= 2 ? did_you_mean(ev, &suggestion) : "");
    }
    suggest_module_names(ev, &suggestion, module);
    throw_error(ev, "ImportError", "module '%s' has no name '%s'%s", import->module, import->name,
                did_you_mean(ev, &suggestion));
}

static Value find_imported(Evaluator *ev, const Import *import, Module *module) {
    PendingImport pending = {ev->context.importing, import};
    for (const PendingImport *each = pending.outer; each; each = each->outer) {
        if (each->import != import)
            continue;
        point_at_import(ev, import);
        throw_error(ev, "ImportError", "the modules import each other in a cycle, and none of them defines '%s'",
                    import->name);
    }
    ev->context.importing = &pending;
    Value value = module_find(ev, module, import->name);
    ev->context.importing = pending.outer;
    return value;
}

Value resolve_import(Evaluator *ev, const Import *import) {
    Module *module = find_module(ev, import->module, import->importer);
    if (module && !import->name)
        return import->alias->alias.asname ? make_module(module) : import_package(ev, import, module);
    if (import->name) {
        Value value = module && module != import->importer ? find_imported(ev, import, module) : UNBOUND;
        if (is_bound(value))
            return value;
        Module *submodule = find_submodule(ev, import->module, import->name, import->importer);
        if (submodule)
            return make_module(submodule);
    }
    fail_import(ev, import, module);
}

Value native_import(Evaluator *ev, const Value *arg) {
    const char *name = intern_string(ev->c, string_argument(ev, "name", arg[0]));
    Import import = {.module = name, .importer = ev->context.frame->env->module, .alias = ev->context.at};
    Module *module = *name && *name != '.' ? find_module(ev, name, import.importer) : NULL;
    if (!module)
        fail_import(ev, &import, NULL);
    return import_package(ev, &import, module);
}

/* Like a module that is missing, such a value may still stand in an annotation. */
Value native_unavailable(Evaluator *ev, const Value *arg) {
    throw_error(ev, "ModuleNotFoundError", "%s", string_argument(ev, "message", arg[0]));
}

void execute_import(Evaluator *ev, const Ast *statement) {
    bool is_from = statement->kind == NODE_IMPORT_FROM;
    VEC_EACH (each, is_from ? &statement->import_from.names : &statement->import.names) {
        const Ast *alias = *each;
        if (strcmp(alias->alias.name, "*") == 0)
            refuse(ev, "'import *' must stand by itself at the top level of a module");
        Import *import = NEW(ev->c, Import);
        *import = (Import){.module = is_from ? imported_module_name(ev, statement) : alias->alias.name,
                           .name = is_from ? alias->alias.name : NULL,
                           .importer = ev->context.frame->env->module,
                           .alias = alias};
        const char *name = alias_bound_name(ev->c, alias);
        Value value = {.kind = VALUE_IMPORT, .import = import};
        if (ev->context.in_try) /* the script wants to know whether it works */
            value = resolve_import(ev, import);
        names_set(ev, &env_to_assign(ev, name)->names, name, value);
    }
}
