/* Tables of names, and the lookup of a name through blocks, functions, the module and the built-ins. */
#include "frontend/host/outline.h"
#include "frontend/staging.h"

#include <limits.h>

enum { MAX_SCANNED_NAMES = 32 };

static Binding *find_slot(const Names *names, const char *name) {
    if (names->bindings.count > MAX_SCANNED_NAMES)
        return map_get(&names->index, name);
    VEC_EACH (binding, &names->bindings)
        if ((*binding)->name == name)
            return *binding;
    return NULL;
}

Binding *names_find(const Names *names, const char *name) {
    Binding *binding = find_slot(names, name);
    return binding && is_bound(binding->value) ? binding : NULL;
}

Binding *names_set(Evaluator *ev, Names *names, const char *name, Value value) {
    Binding *binding = find_slot(names, name);
    bool is_new = !binding;
    if (is_new)
        binding = ev->spare.bindings.count ? VEC_POP(&ev->spare.bindings) : NEW(ev->c, Binding);
    *binding = (Binding){.name = name, .value = value, .place = ev->context.place, .statement = ev->context.at};
    if (!is_new)
        return binding;
    VEC_PUSH(ev->c, &names->bindings, binding);
    if (names->bindings.count > MAX_SCANNED_NAMES)
        for (int i = (int)names->index.count; i < names->bindings.count; i++)
            map_put(ev->c, &names->index, names->bindings.items[i]->name, names->bindings.items[i]);
    return binding;
}

Value binding_read(Evaluator *ev, Binding *binding) {
    Value value = binding->value;
    if (value.kind == VALUE_IMPORT) {
        value = resolve_import(ev, value.import);
        binding->value = value;
    } else if (value.kind == VALUE_SCALAR && value.scalar.node->op == TILE_VARIABLE) {
        value.scalar.node = tile_get(builder(ev), value.scalar.node);
    } else if (binding->is_second_name) {
        warn_of_overwritten_alias(ev, binding);
    }
    return value;
}

Env *env_new(Evaluator *ev, EnvKind kind, Env *parent) {
    Env *env = ev->spare.envs.count ? VEC_POP(&ev->spare.envs) : NEW(ev->c, Env);
    *env = (Env){.kind = kind, .parent = parent, .module = parent->module, .names.bindings = env->names.bindings};
    return env;
}

void env_release(Evaluator *ev, Env *env) {
    if (env->is_captured)
        return;
    while (env->names.bindings.count)
        VEC_PUSH(ev->c, &ev->spare.bindings, VEC_POP(&env->names.bindings));
    VEC_PUSH(ev->c, &ev->spare.envs, env);
}

Binding *find_local(Evaluator *ev, const char *name) {
    for (Env *env = ev->context.frame->env;; env = env->parent) {
        Binding *binding = names_find(&env->names, name);
        if (binding)
            return binding->owner ? names_find(&binding->owner->names, name) : binding;
        if (env->kind != ENV_BLOCK)
            return NULL;
    }
}

Env *env_to_assign(Evaluator *ev, const char *name) {
    Env *env = ev->context.frame->env;
    const Binding *binding = names_find(&env->names, name);
    return binding && binding->owner ? binding->owner : env;
}

static _Noreturn void fail_on_name(Evaluator *ev, const char *name) {
    const Frame *frame = ev->context.frame;
    for (int i = frame->ended_blocks.count; i-- > 0;) {
        const Binding *ended = names_find(&frame->ended_blocks.items[i]->names, name);
        if (!ended)
            continue;
        report(ev->c, SEVERITY_ERROR, here(ev),
               "'%s' was bound inside a branch, loop or thread group that has ended; to carry a value out of one, "
               "declare the variable before it",
               name);
        report(ev->c, SEVERITY_NOTE, site_new(ev->c, ended->statement->span, NULL), "'%s' was bound here", name);
        compiler_fail(ev->c, FAILURE_SCRIPT);
    }
    Suggestion suggestion = {.wanted = name};
    for (const Env *env = frame->env; env->kind != ENV_MODULE; env = env->parent)
        suggest_names(&suggestion, &env->names);
    suggest_module_names(ev, &suggestion, frame->env->module);
    suggest_module_names(ev, &suggestion, ev->builtins);
    /* A name that is not imported may be the nearest: 'flaot16' is no misspelling of an imported bfloat16. */
    suggest_module_names(ev, &suggestion, library_module(ev, "tilus"));
    suggest_module_names(ev, &suggestion, library_module(ev, "tilus.utils"));
    static const char *const constants[] = {"True", "False", "None"};
    for (int i = 0; i < COUNT_OF(constants); i++)
        suggest(&suggestion, constants[i]);
    const char *advice = did_you_mean(ev, &suggestion);
    if (is_bound(module_find(ev, library_module(ev, "tilus"), name)))
        advice = format_string(ev->c, "; add 'from tilus import %s'", name);
    else if (is_bound(module_find(ev, library_module(ev, "tilus.utils"), name)))
        advice = format_string(ev->c, "; add 'from tilus.utils import %s'", name);
    throw_error(ev, "NameError", "name '%s' is not defined%s", name, advice);
}

static Value find_implied(Evaluator *ev, const char *name) {
    static const char *const implied[] = {"tilus", "tilus.ir.layout.ops"};
    Value value = UNBOUND;
    for (int i = 0; i < COUNT_OF(implied) && !is_bound(value); i++)
        value = module_find(ev, library_module(ev, implied[i]), name);
    return value;
}

/* A finished module with no `import *` needs to be searched only once. After that the name is bound in it or built in.
 */
static Value find_global(Evaluator *ev, Module *module, const char *name) {
    bool is_idle = module->position == INT_MAX;
    if (is_idle && map_get(&module->settled, name)) {
        Binding *binding = names_find(&module->env.names, name);
        return binding ? binding_read(ev, binding) : UNBOUND;
    }
    Value value = module_find(ev, module, name);
    bool is_stored = is_bound(value) == (names_find(&module->env.names, name) != NULL);
    if (is_idle && is_stored && !module->is_library && module->outline && module->outline->star_imports.count == 0)
        map_put(ev->c, &module->settled, name, module);
    return value;
}

Value look_up(Evaluator *ev, const char *name) {
    Env *env = ev->context.frame->env;
    while (env->kind != ENV_MODULE) {
        Binding *binding = names_find(&env->names, name);
        if (binding && !binding->owner)
            return binding_read(ev, binding);
        env = binding ? binding->owner : env->parent;
    }
    Value value = find_global(ev, env->module, name);
    if (!is_bound(value) && ev->context.frame->implies_imports)
        value = find_implied(ev, name);
    if (!is_bound(value))
        value = module_find(ev, ev->builtins, name);
    if (!is_bound(value))
        fail_on_name(ev, name);
    return value;
}

static Env *enclosing_owner(Evaluator *ev, Env *env, const char *name) {
    while (env->kind == ENV_BLOCK)
        env = env->parent;
    for (env = env->parent; env && env->kind != ENV_MODULE; env = env->parent) {
        const Binding *binding = names_find(&env->names, name);
        if (binding)
            return binding->owner ? binding->owner : env;
    }
    refuse(ev, "no enclosing function has bound '%s' yet", name);
}

void declare_outer(Evaluator *ev, const Ast *statement) {
    Env *env = ev->context.frame->env;
    bool is_global = statement->kind == NODE_GLOBAL;
    if (is_global && env->kind == ENV_MODULE)
        return;
    VEC_EACH (name, &statement->global.names) {
        if (is_global) /* the statements that bind it run now, so that they do not undo an assignment later */
            module_find(ev, env->module, *name);
        Env *owner = is_global ? &env->module->env : enclosing_owner(ev, env, *name);
        names_set(ev, &env->names, *name, NONE)->owner = owner;
    }
}
