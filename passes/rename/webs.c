/* Finds the writes that reach each read of a variable, in one walk that builds SSA form on the side.
 *
 * A read whose definition is a SET of a visible value becomes that value. Every other read joins its definition, and
 * through merges all that reach it, into a web, which gets a variable of its own. A write in no web is dropped.
 *
 * The work at a branch, a loop or a jump is in proportion to the variables written there, never to all of them. */
#include "passes/rename/steps.h"

typedef struct Def Def;

typedef struct Input {
    Def *def;
    struct Input *next;
} Input;

/* The contents of a variable at some point: what a SET or WGMMA wrote, or a merge of such. NULL is undefined. */
struct Def {
    Node *write;   /* NULL for a merge */
    Input *inputs; /* of a merge, or what a WGMMA adds to */
    int number;    /* in order of creation */
    Node *last_get;
    int last_get_epoch;
    bool is_read;
    Def *web;       /* union-find link; NULL at the root */
    Node *variable; /* at the root */
};

typedef struct Carried Carried;

typedef struct Variable {
    Def *now;
    Carried *carried; /* in the innermost loop, if that writes it */
    Def *after_else;
    int stamp; /* marks it as seen by one scan */
} Variable;

typedef VEC(Variable *) Variables;

/* A loop goes to its head by CONTINUE and at the end of its body, and to its exit by BREAK. */
enum { TO_HEAD, TO_EXIT, NUM_TARGETS };

struct Carried {
    Variable *variable;
    Def *merge[NUM_TARGETS];
    Carried *outer;
};

typedef struct Loop {
    VEC(Carried) carried;
    int journal_seen[NUM_TARGETS]; /* how much of the journal each target has merged */
    bool exits;
} Loop;

typedef struct Binding {
    Variable *variable;
    Def *def;
} Binding;

typedef VEC(Binding) Bindings;

typedef struct Access {
    Node *node;
    Def *def;
} Access;

typedef struct Webs {
    Rewriter rewriter;
    Compiler *c;
    Variable **variables; /* by id */
    Bindings trail;       /* earlier definitions, with which a branch undoes its arm */
    Variables journal;    /* every change of a definition, undoing included */
    VEC(Access) accesses;
    Map written; /* a loop, to the Variables that its body writes */
    Loop *loop;
    bool is_reachable;
    Node *generate; /* the outermost one that the walk is in */
    int defs_before_generate;
    int num_defs, num_stamps;
    int epoch; /* advances wherever a wgmma may have finished, which changes its accumulator without a write */
} Webs;

static void walk(Webs *w, Region *region);

static Variable *variable_of(const Webs *w, const Node *access) {
    return w->variables[(*variable_operand(access))->id];
}

static Def *new_def(Webs *w, Node *write) {
    Def *def = NEW(w->c, Def);
    def->write = write;
    def->number = w->num_defs++;
    return def;
}

/* An undefined input adds nothing: any contents will do for it. */
static void add_input(Webs *w, Def *merge, Def *def) {
    if (!def || def == merge || (merge->inputs && merge->inputs->def == def))
        return;
    Input *input = NEW(w->c, Input);
    *input = (Input){def, merge->inputs};
    merge->inputs = input;
}

static Def *merge_two(Webs *w, Def *a, Def *b) {
    if (!a || !b || a == b)
        return a ? a : b;
    Def *merge = new_def(w, NULL);
    add_input(w, merge, a);
    add_input(w, merge, b);
    return merge;
}

static void set_now(Webs *w, Variable *variable, Def *def) {
    variable->now = def;
    VEC_PUSH(w->c, &w->journal, variable);
}

static void define(Webs *w, Variable *variable, Def *def) {
    VEC_PUSH(w->c, &w->trail, (Binding){variable, variable->now});
    set_now(w, variable, def);
}

static Def *find_web(Def *def) {
    for (; def->web; def = def->web)
        if (def->web->web)
            def->web = def->web->web;
    return def;
}

static void join_webs(Def *a, Def *b) {
    a = find_web(a);
    b = find_web(b);
    if (a->number < b->number)
        b->web = a;
    else if (a != b)
        a->web = b;
}

/* An earlier read of the same contents by the same threads. */
static Node *equal_get(const Webs *w, const Node *get, const Variable *variable) {
    Node *earlier = variable->now->last_get;
    bool is_equal = earlier && rewriter_sees(&w->rewriter, earlier) &&
                    range_equal(earlier->region->threads, get->region->threads) &&
                    (get->type.kind == TYPE_SCALAR || variable->now->last_get_epoch == w->epoch);
    return is_equal ? earlier : NULL;
}

static void visit_get(Webs *w, Node *get) {
    Variable *variable = variable_of(w, get);
    Def *def = variable->now;
    if (!get->name)
        get->name = get->operands[0]->name;
    if (!def) {
        get->op = TILE_UNDEFINED;
        get->num_operands = 0;
        return;
    }
    bool is_set = def->write && def->write->op == TILE_SET;
    Node *value = is_set && rewriter_sees(&w->rewriter, def->write->operands[1]) ? def->write->operands[1]
                                                                                 : equal_get(w, get, variable);
    if (value)
        return rewriter_replace(&w->rewriter, get, value);
    /* A GENERATE that reads no variable is pure, and can be computed again anywhere. */
    if (w->generate && def->number < w->defs_before_generate) {
        TileBuilder outside = tile_builder_before(w->c, w->rewriter.kernel, w->generate);
        tile_move(&outside, get);
    }
    def->last_get = get;
    def->last_get_epoch = w->epoch;
    VEC_PUSH(w->c, &w->accesses, (Access){get, def});
}

static void add_write(Webs *w, Node *write) {
    Def *def = new_def(w, write);
    define(w, variable_of(w, write), def);
    VEC_PUSH(w->c, &w->accesses, (Access){write, def});
}

static void visit_set(Webs *w, Node *set) {
    Node *variable = set->operands[0], *value = set->operands[1];
    if (value->op == TILE_UNDEFINED) {
        define(w, variable_of(w, set), NULL);
        return node_unlink(set);
    }
    if (!value->name && value->op != TILE_CONSTANT)
        value->name = variable->name;
    if (variable->layout &&
        !(value->op == TILE_CONVERT && value->layout && layout_equal(value->layout, variable->layout))) {
        TileBuilder b = tile_builder_before(w->c, w->rewriter.kernel, set);
        Node *pinned = tile_add(&b, TILE_CONVERT, value->type, &value, 1);
        pinned->layout = variable->layout;
        pinned->name = variable->name;
        set->operands[1] = pinned;
    }
    add_write(w, set);
}

/* A wgmma works in place, so what it accumulates onto is an input of its definition, as of a merge. */
static void visit_wgmma(Webs *w, Node *wgmma) {
    Variable *variable = variable_of(w, wgmma);
    Def *old = variable->now;
    add_write(w, wgmma);
    if (!node_is_int(wgmma->operands[wgmma->num_operands - 1], 0))
        add_input(w, variable->now, old);
}

static void walk_block(Webs *w, Region *block) {
    rewriter_enter(&w->rewriter, block);
    walk(w, block);
    rewriter_leave(&w->rewriter, block);
}

/* Walks a block that may be skipped, and undoes it. Fills `changes` with the definitions at its end, and returns
 * whether that end can be reached. */
static bool walk_arm(Webs *w, Region *block, Bindings *changes) {
    int mark = w->trail.count;
    bool was_reachable = w->is_reachable;
    if (block)
        walk_block(w, block);
    bool falls_through = w->is_reachable;
    int stamp = ++w->num_stamps;
    while (w->trail.count > mark) {
        Binding earlier = w->trail.items[--w->trail.count];
        if (earlier.variable->stamp != stamp)
            VEC_PUSH(w->c, changes, (Binding){earlier.variable, earlier.variable->now});
        earlier.variable->stamp = stamp;
        set_now(w, earlier.variable, earlier.def);
    }
    w->is_reachable = was_reachable;
    return falls_through;
}

static void apply(Webs *w, Bindings *changes) {
    VEC_EACH (change, changes)
        define(w, change->variable, change->def);
}

static void visit_if(Webs *w, Node *branch) {
    Bindings then = {0}, otherwise = {0};
    bool then_ends = walk_arm(w, branch->blocks[0], &then), else_ends = walk_arm(w, branch->blocks[1], &otherwise);
    w->is_reachable = then_ends || else_ends;
    if (!then_ends || !else_ends)
        return apply(w, then_ends ? &then : &otherwise);
    int stamp = ++w->num_stamps;
    VEC_EACH (change, &then) {
        change->variable->stamp = stamp;
        change->variable->after_else = change->variable->now;
    }
    VEC_EACH (change, &otherwise) {
        if (change->variable->stamp == stamp)
            change->variable->after_else = change->def;
        else
            define(w, change->variable, merge_two(w, change->variable->now, change->def));
    }
    VEC_EACH (change, &then)
        define(w, change->variable, merge_two(w, change->def, change->variable->after_else));
}

/* The other threads keep the old contents, unless no thread outside the group had any. */
static void visit_group(Webs *w, Node *group) {
    Bindings changes = {0};
    if (!walk_arm(w, group->blocks[0], &changes))
        return;
    VEC_EACH (change, &changes) {
        Def *old = change->variable->now;
        bool is_covered = old && old->write && range_contains(group->blocks[0]->threads, old->write->region->threads);
        define(w, change->variable, is_covered ? change->def : merge_two(w, old, change->def));
    }
}

/* Adds the present definitions to the merges at a target. Those that have not changed since the last jump there are
 * inputs already. */
static void jump(Webs *w, int target) {
    Loop *loop = w->loop;
    if (!w->is_reachable)
        return;
    for (; loop->journal_seen[target] < w->journal.count; loop->journal_seen[target]++) {
        Variable *variable = w->journal.items[loop->journal_seen[target]];
        add_input(w, variable->carried->merge[target], variable->now);
    }
    loop->exits |= target == TO_EXIT;
}

static const Variables *written_in(Webs *w, const Node *loop);

static void list_writes(Webs *w, const Region *block, Variables *written) {
    for (Node *node = block ? block->first : NULL; node; node = node->next) {
        if (node->op == TILE_SET || node->op == TILE_WGMMA)
            VEC_PUSH(w->c, written, variable_of(w, node));
        if (is_loop(node)) {
            const Variables *inner = written_in(w, node);
            VEC_EACH (variable, inner)
                VEC_PUSH(w->c, written, *variable);
        } else {
            list_writes(w, node->blocks[0], written);
            list_writes(w, node->blocks[1], written);
        }
    }
}

/* The answer is kept, so that the loops of a nest do not each go through the innermost body. */
static const Variables *written_in(Webs *w, const Node *loop) {
    Variables *written = map_get(&w->written, loop);
    if (written)
        return written;
    written = NEW(w->c, Variables);
    list_writes(w, loop->blocks[0], written);
    int stamp = ++w->num_stamps, kept = 0;
    VEC_EACH (variable, written) {
        Variable *each = *variable;
        if (each->stamp != stamp)
            written->items[kept++] = each;
        each->stamp = stamp;
    }
    written->count = kept;
    map_put(w->c, &w->written, loop, written);
    return written;
}

/* Also takes a GENERATE, whose block runs once for each element. */
static void visit_loop(Webs *w, Node *node) {
    Loop loop = {.journal_seen = {w->journal.count, w->journal.count}}, *outer = w->loop;
    const Variables *written = written_in(w, node);
    VEC_EACH (variable, written)
        VEC_PUSH(w->c, &loop.carried, (Carried){.variable = *variable, .outer = (*variable)->carried});
    VEC_EACH (carried, &loop.carried) {
        carried->merge[TO_HEAD] = new_def(w, NULL);
        carried->merge[TO_EXIT] = new_def(w, NULL);
        add_input(w, carried->merge[TO_HEAD], carried->variable->now);
        carried->variable->carried = carried;
        define(w, carried->variable, carried->merge[TO_HEAD]);
    }
    w->loop = &loop;
    w->epoch += is_loop(node);
    if (node->op != TILE_LOOP)
        jump(w, TO_EXIT);
    walk_block(w, node->blocks[0]);
    jump(w, TO_HEAD);
    w->loop = outer;
    w->is_reachable = loop.exits;
    VEC_EACH (carried, &loop.carried) {
        Def *exit = carried->merge[TO_EXIT];
        carried->variable->carried = carried->outer;
        define(w, carried->variable, !exit->inputs ? NULL : exit->inputs->next ? exit : exit->inputs->def);
    }
}

static void visit_generate(Webs *w, Node *generate) {
    if (!w->generate) {
        w->generate = generate;
        w->defs_before_generate = w->num_defs;
    }
    visit_loop(w, generate);
    if (w->generate == generate)
        w->generate = NULL;
}

static void visit(Webs *w, Node *node) {
    switch (node->op) {
    case TILE_GET:
        return visit_get(w, node);
    case TILE_SET:
        return visit_set(w, node);
    case TILE_WGMMA:
        return visit_wgmma(w, node);
    case TILE_IF:
        return visit_if(w, node);
    case TILE_GROUP:
        return visit_group(w, node);
    case TILE_FOR:
    case TILE_LOOP:
        return visit_loop(w, node);
    case TILE_GENERATE:
    case TILE_INLINE_PTX:
        return visit_generate(w, node);
    case TILE_WAIT:
        w->epoch += node->sync.queue == QUEUE_WGMMA;
        break;
    case TILE_BREAK:
    case TILE_CONTINUE:
        jump(w, node->op == TILE_BREAK ? TO_EXIT : TO_HEAD);
        w->is_reachable = false;
        break;
    case TILE_EXIT:
        w->is_reachable = false;
        break;
    default:
        break;
    }
}

static void walk(Webs *w, Region *region) {
    EACH_INST (node, region) {
        rewriter_update_operands(&w->rewriter, node);
        visit(w, node);
    }
}

/* Joins what each GET and WGMMA reads with all the definitions that reach it. */
static void join_read_defs(Webs *w) {
    VEC(Def *) pending = {0};
    VEC_EACH (access, &w->accesses)
        if (access->node->op != TILE_SET)
            VEC_PUSH(w->c, &pending, access->def);
    while (pending.count > 0) {
        Def *def = pending.items[--pending.count];
        if (def->is_read)
            continue;
        def->is_read = true;
        for (Input *input = def->inputs; input; input = input->next) {
            join_webs(def, input->def);
            VEC_PUSH(w->c, &pending, input->def);
        }
    }
}

static void give_webs_variables(Webs *w, TileKernel *kernel) {
    kernel->variables = (Nodes){0};
    VEC_EACH (access, &w->accesses) {
        if (!access->def->is_read) {
            node_unlink(access->node);
            continue;
        }
        Node **operand = variable_operand(access->node);
        Def *web = find_web(access->def);
        if (!web->variable)
            web->variable = copy_variable(w->c, kernel, *operand);
        *operand = web->variable;
    }
}

void form_webs(Compiler *c, TileKernel *kernel) {
    Webs webs = {.rewriter = {.c = c, .kernel = kernel}, .c = c, .is_reachable = true};
    webs.variables = NEW_ARRAY(c, Variable *, kernel->num_nodes);
    VEC_EACH (variable, &kernel->variables)
        webs.variables[(*variable)->id] = NEW(c, Variable);
    walk(&webs, &kernel->body);
    join_read_defs(&webs);
    give_webs_variables(&webs, kernel);
}
