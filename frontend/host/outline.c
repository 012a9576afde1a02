/* Finds what each top-level statement binds or changes: directly, through a second name, or by calling the module's
 * own functions. */
#include "frontend/host/outline.h"

#include "lang/parse.h"

#include <string.h>

enum { MAX_SCANNED_CALL_DEPTH = 8 };

/* What calling a function does to its module. */
typedef struct CallEffects {
    NameList names;
    bool changes_arguments;
} CallEffects;

typedef struct Scan {
    Compiler *c;
    Outline *outline;
    Map functions, effects, imported, same_as; /* each by name */
    Map last_mention;                          /* name to the last assignment whose value reads it */
    const Ast *statement;
    int depth;

    /* Of the statement or function being scanned. */
    NameList bound, changed, declared_global;
} Scan;

static Map set_of(Compiler *c, const NameList *names) {
    Map set = {0};
    VEC_EACH (name, names)
        map_put(c, &set, *name, (void *)*name);
    return set;
}

const char *alias_bound_name(Compiler *c, const Ast *alias) {
    const char *name = alias->alias.name;
    return alias->alias.asname ? alias->alias.asname : intern(c, name, strcspn(name, "."));
}

static void note_mentions(const Ast *node, void *data) {
    Scan *scan = data;
    if (node->kind == NODE_NAME)
        map_put(scan->c, &scan->last_mention, node->name.id, (void *)scan->statement);
    ast_each_child(node, note_mentions, scan);
}

/* Notes the name at the root of `a.b[c]`. */
static void note_changed(Scan *scan, const Ast *object) {
    while (object->kind == NODE_ATTRIBUTE || object->kind == NODE_SUBSCRIPT)
        object = object->kind == NODE_ATTRIBUTE ? object->attribute.value : object->subscript.value;
    if (object->kind == NODE_NAME)
        VEC_PUSH(scan->c, &scan->changed, object->name.id);
}

static void note_target(const Ast *target, void *data) {
    Scan *scan = data;
    if (target->kind == NODE_NAME)
        VEC_PUSH(scan->c, &scan->bound, target->name.id);
    else if (target->kind == NODE_ATTRIBUTE || target->kind == NODE_SUBSCRIPT)
        note_changed(scan, target);
    else
        ast_each_child(target, note_target, scan);
}

static void scan_node(const Ast *node, void *data);

static void note_parameter(const Ast *node, void *data) {
    Scan *scan = data;
    if (node->kind == NODE_ARG)
        VEC_PUSH(scan->c, &scan->bound, node->arg.arg);
}

/* Inner functions count as if they were called, as those of a decorator will be. */
static void scan_function(Scan *scan, const Ast *definition, CallEffects *effects) {
    NameList bound = scan->bound, changed = scan->changed, declared_global = scan->declared_global;
    scan->bound = scan->changed = scan->declared_global = (NameList){0};
    ast_each_child(definition->function_def.args, note_parameter, scan);
    Map parameters = set_of(scan->c, &scan->bound);
    scan->depth++;
    VEC_EACH (statement, &definition->function_def.body)
        scan_node(*statement, scan);
    scan->depth--;
    effects->names = scan->declared_global;
    Map accounted = set_of(scan->c, &scan->bound);
    VEC_EACH (name, &effects->names)
        map_put(scan->c, &accounted, *name, effects);
    VEC_EACH (name, &scan->changed) {
        effects->changes_arguments |= map_get(&parameters, *name) != NULL;
        if (!map_get(&accounted, *name))
            VEC_PUSH(scan->c, &effects->names, *name);
        map_put(scan->c, &accounted, *name, effects);
    }
    scan->bound = bound;
    scan->changed = changed;
    scan->declared_global = declared_global;
}

static void note_call(Scan *scan, const Ast *callee, const NodeList *arguments) {
    const Ast *definition = callee->kind == NODE_NAME ? map_get(&scan->functions, callee->name.id) : NULL;
    if (!definition || scan->depth >= MAX_SCANNED_CALL_DEPTH)
        return;
    CallEffects *effects = map_get(&scan->effects, definition);
    if (!effects) {
        effects = NEW(scan->c, CallEffects);
        map_put(scan->c, &scan->effects, definition, effects);
        scan_function(scan, definition, effects);
    }
    VEC_EACH (name, &effects->names)
        VEC_PUSH(scan->c, &scan->changed, *name);
    if (effects->changes_arguments && arguments)
        VEC_EACH (argument, arguments)
            note_changed(scan, *argument);
}

static void scan_definition(Scan *scan, const char *name, const NodeList *decorators) {
    VEC_PUSH(scan->c, &scan->bound, name);
    VEC_EACH (decorator, decorators) {
        note_call(scan, *decorator, NULL);
        scan_node(*decorator, scan);
    }
}

static bool is_main_guard(const Ast *test) {
    if (test->kind != NODE_COMPARE || test->compare.ops.items[0] != OPERATOR_EQ)
        return false;
    const Ast *left = test->compare.left, *right = test->compare.comparators.items[0];
    return left->kind == NODE_NAME && strcmp(left->name.id, "__name__") == 0 && right->kind == NODE_CONSTANT &&
           right->constant.kind == LITERAL_STR && strcmp(right->constant.bytes, "__main__") == 0;
}

static bool is_mutating_method(const char *name) {
    static const char *const methods[] = {"pop", "popitem", "setdefault", "append", "add"};
    for (int i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(name, methods[i]) == 0)
            return true;
    return false;
}

static void scan_imports(Scan *scan, const NodeList *aliases) {
    VEC_EACH (alias, aliases) {
        const char *name = alias_bound_name(scan->c, *alias);
        VEC_PUSH(scan->c, &scan->bound, name);
        map_put(scan->c, &scan->imported, name, *alias);
    }
}

/* A method that is called for nothing but its effect presumably changes its object, unless that is imported. */
static void scan_call(Scan *scan, const Ast *call, bool result_is_unused) {
    const Ast *callee = call->call.func;
    note_call(scan, callee, &call->call.args);
    if (callee->kind != NODE_ATTRIBUTE || !(result_is_unused || is_mutating_method(callee->attribute.attr)))
        return;
    int count = scan->changed.count;
    note_changed(scan, callee);
    if (scan->changed.count > count && map_get(&scan->imported, scan->changed.items[count]))
        scan->changed.count = count;
}

static void scan_node(const Ast *node, void *data) {
    Scan *scan = data;
    switch (node->kind) {
    case NODE_FUNCTION_DEF:
        scan_definition(scan, node->function_def.name, &node->function_def.decorator_list);
        if (scan->depth > 0)
            break;
        map_put(scan->c, &scan->functions, node->function_def.name, (void *)node);
        return;
    case NODE_CLASS_DEF:
        scan_definition(scan, node->class_def.name, &node->class_def.decorator_list);
        return;
    case NODE_LAMBDA:
        return;
    case NODE_IF:
        if (!is_main_guard(node->if_.test))
            break;
        VEC_EACH (statement, &node->if_.orelse)
            scan_node(*statement, scan);
        return;
    case NODE_IMPORT:
    case NODE_IMPORT_FROM:
        scan_imports(scan, node->kind == NODE_IMPORT ? &node->import.names : &node->import_from.names);
        return;
    case NODE_GLOBAL:
        VEC_EACH (name, &node->global.names)
            VEC_PUSH(scan->c, &scan->declared_global, *name);
        return;
    case NODE_ASSIGN:
    case NODE_DELETE:
        VEC_EACH (target, &node->assign.targets)
            note_target(*target, scan);
        break;
    case NODE_AUG_ASSIGN:
    case NODE_ANN_ASSIGN:
    case NODE_FOR:
    case NODE_NAMED_EXPR:
    case NODE_TYPE_ALIAS: /* each has its target first */
        note_target(node->named_expr.target, scan);
        break;
    case NODE_WITHITEM:
        if (node->withitem.optional_vars)
            note_target(node->withitem.optional_vars, scan);
        break;
    case NODE_EXPR:
        if (node->expr.value->kind == NODE_CALL)
            scan_call(scan, node->expr.value, true);
        break;
    case NODE_CALL:
        scan_call(scan, node, false);
        break;
    default:
        break;
    }
    ast_each_child(node, scan_node, scan);
}

static const Ast *assigned_value(const Ast *statement) {
    if (statement->kind == NODE_ASSIGN)
        return statement->assign.value;
    return statement->kind == NODE_ANN_ASSIGN ? statement->ann_assign.value : NULL;
}

static bool replaces(const Scan *scan, const char *name) {
    switch (scan->statement->kind) {
    case NODE_IMPORT:
    case NODE_IMPORT_FROM:
    case NODE_FUNCTION_DEF:
    case NODE_CLASS_DEF:
        return true;
    default:
        return assigned_value(scan->statement) && map_get(&scan->last_mention, name) != scan->statement;
    }
}

static void record_change(Scan *scan, const char *name, Change change) {
    Outline *outline = scan->outline;
    Changes *changes = map_get(&outline->changes, name);
    if (!changes) {
        changes = NEW(scan->c, Changes);
        map_put(scan->c, &outline->changes, name, changes);
        VEC_PUSH(scan->c, &outline->names, name);
    }
    if (changes->count > 0 && changes->items[changes->count - 1].statement == change.statement)
        return;
    VEC_PUSH(scan->c, changes, change);
    VEC_PUSH(scan->c, &outline->changed_names[change.statement], name);
}

/* After `a = b`, what changes `a` changes `b`. */
static void note_second_name(Scan *scan, const Ast *statement) {
    if (statement->kind != NODE_ASSIGN || statement->assign.value->kind != NODE_NAME)
        return;
    const char *first = statement->assign.value->name.id, *earlier = map_get(&scan->same_as, first);
    VEC_EACH (name, &scan->bound)
        map_put(scan->c, &scan->same_as, *name, (void *)(earlier ? earlier : first));
}

static void note_special_import(Scan *scan, const Ast *statement, int index) {
    if (statement->kind != NODE_IMPORT_FROM)
        return;
    const char *module = statement->import_from.module;
    VEC_EACH (alias, &statement->import_from.names) {
        if (strcmp((*alias)->alias.name, "*") == 0)
            VEC_PUSH(scan->c, &scan->outline->star_imports, index);
        if (module && strcmp(module, "__future__") == 0 && strcmp((*alias)->alias.name, "annotations") == 0)
            scan->outline->postpones_annotations = true;
    }
}

static void scan_statement(Scan *scan, int index) {
    const Ast *statement = scan->outline->statements->items[index];
    scan->bound.count = scan->changed.count = 0;
    scan->statement = statement;
    scan_node(statement, scan);
    if (assigned_value(statement))
        note_mentions(assigned_value(statement), scan);
    VEC_EACH (name, &scan->bound) {
        record_change(scan, *name, (Change){index, replaces(scan, *name)});
        if (map_get(&scan->same_as, *name))
            map_put(scan->c, &scan->same_as, *name, NULL);
    }
    VEC_EACH (name, &scan->changed) {
        record_change(scan, *name, (Change){.statement = index});
        const char *first = map_get(&scan->same_as, *name);
        if (first)
            record_change(scan, first, (Change){.statement = index});
    }
    note_second_name(scan, statement);
    note_special_import(scan, statement, index);
}

Outline *outline_of(Script *script, const Source *source) {
    Outline *outline = map_get(&script->outlines, source);
    if (outline)
        return outline;
    Compiler *c = script->c;
    const Site *outer = c->working_on;
    Site *progress = NEW(c, Site);
    progress->span.source = source;
    c->working_on = progress;
    outline = NEW(c, Outline);
    outline->statements = &parse_module(c, source)->module.body;
    outline->changed_names = NEW_ARRAY(c, NameList, outline->statements->count);
    Scan scan = {.c = c, .outline = outline};
    for (int i = 0; i < outline->statements->count; i++) {
        progress->span = outline->statements->items[i]->span;
        scan_statement(&scan, i);
    }
    c->working_on = outer;
    map_put(c, &script->outlines, source, outline);
    return outline;
}
