/* Statements by Python's rules. In staged code, assignment and control flow are handed on to kernel/. */
#include "frontend/staging.h"

static bool is_staged(const Evaluator *ev) {
    return ev->context.frame->is_staged;
}

List *unpack(Evaluator *ev, const Ast *target, Value value) {
    const NodeList *targets = &target->tuple.elts;
    List *items = items_of(ev, value);
    int star = 0;
    while (star < targets->count && targets->items[star]->kind != NODE_STARRED)
        star++;
    bool has_star = star < targets->count;
    int surplus = items->count - (targets->count - has_star);
    if (has_star ? surplus < 0 : surplus != 0)
        throw_error(ev, "ValueError", "cannot unpack %d value%s into %d names", items->count,
                    items->count == 1 ? "" : "s", targets->count);
    if (!has_star)
        return items;
    List *unpacked = new_sequence(ev, VALUE_LIST, items->items, star).list;
    list_push(ev, unpacked, new_sequence(ev, VALUE_LIST, surplus ? items->items + star : NULL, surplus));
    for (int i = star + surplus; i < items->count; i++)
        list_push(ev, unpacked, items->items[i]);
    return unpacked;
}

static void bind_name(Evaluator *ev, const char *name, Value value) {
    if (!ev->context.frame->env->module->is_library)
        name_tensor(value, name);
    value.binds_as_scalar = false;
    Env *env = env_to_assign(ev, name);
    if (env != ev->context.frame->env)
        warn_of_lost_update(ev, names_find(&env->names, name));
    names_set(ev, &env->names, name, value);
}

void assign_host(Evaluator *ev, const Ast *target, Value value) {
    if (target->kind == NODE_NAME) {
        bind_name(ev, target->name.id, value);
    } else if (target->kind == NODE_ATTRIBUTE) {
        set_attribute(ev, evaluate(ev, target->attribute.value), target->attribute.attr, value);
    } else if (target->kind == NODE_SUBSCRIPT) {
        Value container = evaluate(ev, target->subscript.value);
        set_item(ev, container, evaluate(ev, target->subscript.slice), value);
    } else if (target->kind == NODE_STARRED) {
        assign_host(ev, target->starred.value, value);
    } else {
        const List *items = unpack(ev, target, value);
        for (int i = 0; i < items->count; i++)
            assign_host(ev, target->tuple.elts.items[i], items->items[i]);
    }
}

static Flow execute_assign(Evaluator *ev, const Ast *statement) {
    if (is_staged(ev)) {
        stage_assignment(ev, statement);
        return FLOW_NEXT;
    }
    Value value = evaluate(ev, statement->assign.value);
    VEC_EACH (target, &statement->assign.targets)
        assign_host(ev, *target, value);
    return FLOW_NEXT;
}

/* A class keeps the text of its annotations, from which a dataclass learns its fields. */
static void record_annotation(Evaluator *ev, Names *names, const Ast *statement) {
    const char *key = intern_string(ev->c, "__annotations__");
    const Binding *annotations = names_find(names, key);
    if (!annotations || annotations->value.kind != VALUE_DICT)
        annotations = names_set(ev, names, key, new_dict(ev, VALUE_DICT));
    Value text = make_str(span_text(ev->c, statement->ann_assign.annotation->span));
    dict_store(ev, annotations->value.dict, make_str(statement->ann_assign.target->name.id), text);
}

static Flow execute_annotated(Evaluator *ev, const Ast *statement) {
    Env *env = ev->context.frame->env;
    if (env->kind == ENV_CLASS && statement->ann_assign.target->kind == NODE_NAME)
        record_annotation(ev, &env->names, statement);
    if (is_staged(ev))
        stage_assignment(ev, statement);
    else if (statement->ann_assign.value)
        assign_host(ev, statement->ann_assign.target, evaluate(ev, statement->ann_assign.value));
    return FLOW_NEXT;
}

/* Returns VALUE_UNBOUND when `current` has changed in place, so that nothing is left to store. */
static Value augment(Evaluator *ev, Operator op, Value current, Value operand) {
    if (current.kind == VALUE_TILE) {
        update_tile(ev, op, current, operand);
        return UNBOUND;
    }
    const char *method = NULL;
    if (current.kind == VALUE_LIST && op == OPERATOR_ADD)
        method = "extend";
    if ((current.kind == VALUE_DICT || current.kind == VALUE_SET) && op == OPERATOR_BIT_OR)
        method = "update";
    if (!method)
        return apply_binary(ev, op, current, operand);
    call_positional(ev, find_special(ev, current, method), &operand, 1);
    return UNBOUND;
}

static void augment_item(Evaluator *ev, const Ast *statement) {
    const Ast *target = statement->aug_assign.target;
    Value container = evaluate(ev, target->subscript.value);
    Value index = evaluate(ev, target->subscript.slice);
    Value current = get_item(ev, container, index);
    Value operand = evaluate(ev, statement->aug_assign.value);
    if (container.kind == VALUE_TILE) /* indexing gave a copy, which is written back */
        update_tile(ev, statement->aug_assign.op, current, operand);
    Value result = is_tensor(container) ? current : augment(ev, statement->aug_assign.op, current, operand);
    if (is_bound(result))
        set_item(ev, container, index, result);
}

static Flow execute_augmented(Evaluator *ev, const Ast *statement) {
    const Ast *target = statement->aug_assign.target;
    if (target->kind == NODE_SUBSCRIPT) {
        augment_item(ev, statement);
        return FLOW_NEXT;
    }
    bool is_name = target->kind == NODE_NAME;
    Value object = is_name ? NONE : evaluate(ev, target->attribute.value);
    Value current = is_name ? evaluate(ev, target) : get_attribute(ev, object, target->attribute.attr);
    Value result = augment(ev, statement->aug_assign.op, current, evaluate(ev, statement->aug_assign.value));
    if (!is_bound(result))
        return FLOW_NEXT;
    if (is_name)
        (is_staged(ev) ? assign_staged : assign_host)(ev, target, result);
    else
        (is_staged(ev) ? assign_staged_attribute : set_attribute)(ev, object, target->attribute.attr, result);
    return FLOW_NEXT;
}

static void delete_target(const Ast *target, void *data) {
    Evaluator *ev = data;
    if (target->kind == NODE_SUBSCRIPT) {
        Value container = evaluate(ev, target->subscript.value);
        delete_item(ev, container, evaluate(ev, target->subscript.slice));
    } else if (target->kind == NODE_ATTRIBUTE) {
        set_attribute(ev, evaluate(ev, target->attribute.value), target->attribute.attr, UNBOUND);
    } else if (target->kind != NODE_NAME) {
        ast_each_child(target, delete_target, ev);
    } else {
        Binding *binding = find_local(ev, target->name.id);
        if (!binding)
            throw_error(ev, "NameError", "cannot delete '%s', which is not bound here", target->name.id);
        binding->value = UNBOUND;
    }
}

static Flow execute_delete(Evaluator *ev, const Ast *statement) {
    ast_each_child(statement, delete_target, ev);
    return FLOW_NEXT;
}

static Flow execute_definition(Evaluator *ev, const Ast *statement) {
    bool is_class = statement->kind == NODE_CLASS_DEF;
    const NodeList *syntax = is_class ? &statement->class_def.decorator_list : &statement->function_def.decorator_list;
    const List *decorators = evaluate_all(ev, syntax);
    Value value = is_class ? define_class(ev, statement) : make_function(ev, statement);
    for (int i = decorators->count; i-- > 0;) {
        point_at(ev, syntax->items[i]);
        value = call_positional(ev, decorators->items[i], &value, 1);
    }
    bind_name(ev, is_class ? statement->class_def.name : statement->function_def.name, value);
    return FLOW_NEXT;
}

static Flow execute_if(Evaluator *ev, const Ast *statement) {
    if (is_staged(ev))
        return stage_if(ev, statement);
    point_at(ev, statement->if_.test);
    bool is_taken = truth_of(ev, evaluate(ev, statement->if_.test));
    return execute_all(ev, is_taken ? &statement->if_.body : &statement->if_.orelse);
}

static Flow execute_for(Evaluator *ev, const Ast *statement) {
    if (is_staged(ev))
        return stage_for(ev, statement);
    point_at(ev, statement->for_.iter);
    Cursor cursor = cursor_over(ev, evaluate(ev, statement->for_.iter));
    for (Value item; cursor_next(&cursor, &item);) {
        assign_host(ev, statement->for_.target, item);
        Flow flow = execute_all(ev, &statement->for_.body);
        if (flow == FLOW_BREAK || flow == FLOW_RETURN)
            return flow == FLOW_BREAK ? FLOW_NEXT : flow;
    }
    return execute_all(ev, &statement->for_.orelse);
}

static Flow execute_while(Evaluator *ev, const Ast *statement) {
    if (is_staged(ev))
        return stage_while(ev, statement);
    point_at(ev, statement->while_.test);
    while (truth_of(ev, evaluate(ev, statement->while_.test))) {
        Flow flow = execute_all(ev, &statement->while_.body);
        if (flow == FLOW_BREAK || flow == FLOW_RETURN)
            return flow == FLOW_BREAK ? FLOW_NEXT : flow;
    }
    return execute_all(ev, &statement->while_.orelse);
}

static Flow execute_with(Evaluator *ev, const Ast *statement) {
    point_at(ev, statement->with.items.items[0]->withitem.context_expr);
    if (!is_staged(ev))
        refuse(ev, "'with' takes a thread group, so it can stand only in a kernel's staged code");
    return stage_with(ev, statement);
}

static Flow execute_jump(Evaluator *ev, const Ast *statement) {
    if (is_staged(ev))
        return stage_jump(ev, statement);
    return statement->kind == NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
}

static Flow execute_return(Evaluator *ev, const Ast *statement) {
    if (is_staged(ev))
        return stage_return(ev, statement);
    ev->context.frame->result = statement->return_.value ? evaluate(ev, statement->return_.value) : NONE;
    return FLOW_RETURN;
}

static Flow execute_assert(Evaluator *ev, const Ast *statement) {
    const Ast *test = statement->assert_.test;
    Value condition = evaluate(ev, test);
    point_at(ev, test);
    if (plain(condition).kind == VALUE_SCALAR)
        refuse(ev, "'assert' is checked at compile time, so it needs a constant, but this is known only at run time");
    if (truth_of(ev, condition))
        return FLOW_NEXT;
    if (!statement->assert_.msg)
        throw_error(ev, "AssertionError", "assertion failed");
    const char *message = str_of(ev, evaluate(ev, statement->assert_.msg)).string.bytes;
    throw_error(ev, "AssertionError", "assertion failed: %s", message);
}

static Flow execute_raise(Evaluator *ev, const Ast *statement) {
    Value handled = ev->context.frame->handled;
    if (!statement->raise.exc && is_none(handled))
        refuse(ev, "a bare 'raise' must stand in an 'except' clause");
    throw_object(ev, statement->raise.exc ? evaluate(ev, statement->raise.exc) : handled);
}

typedef struct Try {
    const Ast *statement;
    Flow flow;
} Try;

static void run_try_body(Evaluator *ev, void *data) {
    Try *job = data;
    bool was_in_try = ev->context.in_try;
    ev->context.in_try = true;
    job->flow = execute_all(ev, &job->statement->try_.body);
    ev->context.in_try = was_in_try;
}

static Flow handle(Evaluator *ev, const Ast *statement, const Thrown *thrown) {
    Value exception = thrown_object(ev, thrown);
    VEC_EACH (each, &statement->try_.handlers) {
        const Ast *handler = *each, *type = handler->except_handler.type;
        if (type && !is_instance(ev, exception, evaluate(ev, type)))
            continue;
        if (handler->except_handler.name)
            bind_name(ev, handler->except_handler.name, exception);
        Frame *frame = ev->context.frame;
        Value outer = frame->handled;
        frame->handled = exception;
        Flow flow = execute_all(ev, &handler->except_handler.body);
        frame->handled = outer;
        return flow;
    }
    rethrow(ev, thrown);
}

static void run_try_clauses(Evaluator *ev, void *data) {
    Try *job = data;
    const Thrown *thrown = attempt(ev, run_try_body, job);
    if (thrown)
        job->flow = handle(ev, job->statement, thrown);
    else if (job->flow == FLOW_NEXT)
        job->flow = execute_all(ev, &job->statement->try_.orelse);
}

static Flow execute_try(Evaluator *ev, const Ast *statement) {
    if (is_staged(ev) || statement->try_.is_star)
        refuse(ev, is_staged(ev) ? "a kernel's staged code cannot use 'try'" : "'except*' is not supported");
    Try job = {.statement = statement};
    const Thrown *thrown = attempt(ev, run_try_clauses, &job);
    Flow flow = execute_all(ev, &statement->try_.finalbody);
    if (flow != FLOW_NEXT)
        return flow;
    if (thrown)
        rethrow(ev, thrown);
    return job.flow;
}

static void warn_if_unused(Evaluator *ev, const Ast *expression, Value value) {
    const char *mistake = NULL;
    bool is_call = expression->kind == NODE_CALL;
    if (value.kind == VALUE_GROUP)
        mistake = value.group->is_launch ? "self.launch() does nothing outside a 'with' statement"
                                         : "a thread group does nothing outside a 'with' statement";
    else if (!is_call && (value.kind == VALUE_NATIVE || value.kind == VALUE_METHOD))
        mistake = "this is never called; add ()";
    else if (value.kind == VALUE_TILE && is_temporary(ev, value.tile) && value.tile->origin->op != TILE_ATOMIC)
        mistake = "this makes a new tensor that nothing uses; assign it, or pass 'out'";
    if (mistake)
        report(ev->c, SEVERITY_WARNING, here(ev), "%s", mistake);
}

static Flow execute_expression(Evaluator *ev, const Ast *statement) {
    const Ast *expression = statement->expr.value;
    if (expression->kind != NODE_CONSTANT)
        warn_if_unused(ev, expression, evaluate(ev, expression));
    return FLOW_NEXT;
}

static Flow execute_simple(Evaluator *ev, const Ast *statement) {
    if (statement->kind == NODE_IMPORT || statement->kind == NODE_IMPORT_FROM)
        execute_import(ev, statement);
    else if (statement->kind == NODE_GLOBAL || statement->kind == NODE_NONLOCAL)
        declare_outer(ev, statement);
    else if (statement->kind == NODE_TYPE_ALIAS)
        bind_name(ev, statement->type_alias.name->name.id, evaluate(ev, statement->type_alias.value));

    return FLOW_NEXT;
}

static Flow (*const executors[])(Evaluator *ev, const Ast *statement) = {
    [NODE_FUNCTION_DEF] = execute_definition,
    [NODE_CLASS_DEF] = execute_definition,
    [NODE_RETURN] = execute_return,
    [NODE_DELETE] = execute_delete,
    [NODE_ASSIGN] = execute_assign,
    [NODE_TYPE_ALIAS] = execute_simple,
    [NODE_AUG_ASSIGN] = execute_augmented,
    [NODE_ANN_ASSIGN] = execute_annotated,
    [NODE_FOR] = execute_for,
    [NODE_WHILE] = execute_while,
    [NODE_IF] = execute_if,
    [NODE_WITH] = execute_with,
    [NODE_MATCH] = execute_match,
    [NODE_RAISE] = execute_raise,
    [NODE_TRY] = execute_try,
    [NODE_ASSERT] = execute_assert,
    [NODE_IMPORT] = execute_simple,
    [NODE_IMPORT_FROM] = execute_simple,
    [NODE_GLOBAL] = execute_simple,
    [NODE_NONLOCAL] = execute_simple,
    [NODE_EXPR] = execute_expression,
    [NODE_PASS] = execute_simple,
    [NODE_BREAK] = execute_jump,
    [NODE_CONTINUE] = execute_jump,
};

Flow execute(Evaluator *ev, const Ast *statement) {
    const Ast *outer = point_at(ev, statement);
    if (ev->context.at == statement)
        ev->script->progress = (Site){statement->span, ev->context.caller};
    spend(ev, 1);
    Flow flow = executors[statement->kind](ev, statement);
    ev->context.at = outer;
    return flow;
}

Flow execute_all(Evaluator *ev, const NodeList *statements) {
    Flow flow = FLOW_NEXT;
    for (int i = 0; i < statements->count && flow == FLOW_NEXT; i++)
        flow = execute(ev, statements->items[i]);
    return flow;
}
