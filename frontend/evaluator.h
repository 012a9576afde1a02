/* The evaluator: one walk of the syntax tree, which computes constants and builds tile IR for everything else.
 *
 * host/ is the part that is plain Python, kernel/ adds run-time values and the rules of staged code, instructions/
 * holds the methods of `self`, and library/ the built-in modules that are written in the language itself. */
#pragma once

#include "base/diagnostic.h"
#include "base/spelling.h"
#include "frontend/frontend.h"
#include "frontend/value.h"

enum {
    MAX_CALL_DEPTH = 200,
    MAX_STACK_BYTES = 384 << 10,
    MAX_STEPS = 20 * 1000 * 1000,
    MAX_MEMORY_MIB = 256,
    MAX_OPERATIONS = 100 * 1000, /* nodes of one launch */
    MAX_PARAMETERS = 1000,
    MAX_LAUNCHES = 64,
    MAX_ITEMS = 1 << 20, /* of a list, and bytes of a str */
};

/* What all evaluations of a script share: its options, and caches of what depends only on the text. */
struct Script {
    Compiler *c;
    const Source *source;
    ScriptOptions options;
    Map outlines;          /* Source to Outline */
    Map library_sources;   /* interned name to Source */
    Map loaded_sources;    /* importer and interned name to Source */
    Map natives;           /* owner and interned name to Native */
    Map signatures;        /* Native to Signature */
    Map assignment_counts; /* function definition to a Map from name to count */
    Map generators;        /* function definition to whether it yields */
    const char *kernel_name;
    Site progress; /* the last statement that any evaluation began, for Compiler.working_on */
    struct {
        struct Evaluator *ev; /* NULL unless the last question was answered */
        Value object;
    } asked;
    bool refused_itself;
};

typedef enum EnvKind { ENV_MODULE, ENV_CLASS, ENV_FUNCTION, ENV_BLOCK } EnvKind;

struct Env {
    EnvKind kind;
    bool is_captured; /* by a function, which may outlive the call */
    Env *parent;
    Module *module;
    Class *class; /* that an ENV_CLASS builds */
    Names names;
};

typedef struct Outline Outline;

struct Module {
    const char *name;
    const Source *source; /* NULL if it has only native members, or is a package with only submodules */
    bool is_library;      /* built in, so errors point at the script's call and not into it */
    Module *members_of;   /* the built-in module that this is another path to */
    Env env;
    Outline *outline;
    bool *has_run; /* for each top-level statement */
    Map last_run;  /* name to the latest statement that has bound or changed it */
    Map settled;   /* the names for which no statement is left to run; see find_global */
    Map not_in_c;  /* the names that a built-in module has been asked for, and that are no native or constant */
    int position;  /* the top-level statement that is running, or INT_MAX */
};

struct Import {
    const char *module;
    const char *name; /* NULL for the module itself */
    const Module *importer;
    const Ast *alias;
};

typedef enum Flow {
    FLOW_NEXT,
    FLOW_BREAK,
    FLOW_CONTINUE,
    FLOW_RETURN,
    FLOW_LEFT, /* the threads have left the region at run time, so the rest of it is not staged */
} Flow;

typedef struct Loop Loop;

typedef struct Frame {
    const Function *function; /* NULL at a module's top level */
    Env *env;
    bool is_staged;
    bool guards_containers; /* staged code, or the library on its behalf */
    bool implies_imports;   /* text from the command line or an embedder, which sees the names of `tilus` */
    int depth;
    Value self, result;
    List *yielded;
    Value handled; /* the exception of the innermost `except` */
    Loop *loop;    /* the innermost staged one */
    const Region *region;
    int jumps;
    const Site *nested_return; /* one that ends the kernel */
    VEC(const Env *) ended_blocks;
} Frame;

/* Where the evaluator stands. It is saved and restored as a whole. */
typedef struct Context {
    Frame *frame;
    const Ast *at;      /* the script's syntax that is being evaluated */
    const Site *caller; /* the calls that led there */
    const Native *native;
    Place place;
    bool in_kernel;
    bool in_initializer; /* in the `init` of a register tensor, or the `reference` of inline PTX */
    bool in_repeated_group;
    bool in_try;
    struct RunningStatement *running;
    const struct PendingImport *importing;
} Context;

/* An error that `except` can catch. */
typedef struct Thrown {
    const char *class_name; /* of a built-in exception; NULL when the script raised `object` */
    const char *message;
    Value object;
    bool is_deliberate; /* an assertion, or the script's own `raise` */
    Diagnostic *diagnostics;
} Thrown;

typedef struct Evaluator {
    Compiler *c;
    Script *script;
    Context context;
    Module *main, *builtins;
    Map modules; /* by interned name for the built-in ones, and by Source */
    Class *types[NUM_VALUE_KINDS], *script_class, *record_class;
    const Thrown *thrown; /* the failure under way, if it can be caught */
    bool must_restart;    /* see modules.c */
    bool has_ended;       /* see end_task */

    int64_t steps;
    size_t memory_at_start;
    Diagnostic *last_diagnostic_at_start;
    const char *stack_start;
    const Site *last_site;
    /* What finished calls leave for the next. A cost model makes thousands, and the arena frees nothing. */
    struct {
        VEC(Env *) envs;
        VEC(Binding *) bindings;
        VEC(Value *) arguments;
    } spare;

    TileBuilder builder;
    Names attrs;
    Nodes grids; /* the last one holds */
    bool has_counted_threads;
    struct {
        int wanted;                /* the block to stage, from 1; with 0 all are skipped */
        int count, num_workspaces; /* so far, the latter outside the blocks */
    } launches;
    Map freed;         /* SHARED to its FREE_SHARED */
    Value debug_block; /* None, or a scalar that is true in the block that traces its tiles */
} Evaluator;

/* Makes `syntax` the place that messages and nodes point at, unless it is the library's. Returns the former place. */
static inline const Ast *point_at(Evaluator *ev, const Ast *syntax) {
    const Ast *former = ev->context.at;
    if (!ev->context.frame->env->module->is_library)
        ev->context.at = syntax;
    return former;
}

/* script.c: unwinds to run_task, as a success. */
_Noreturn void end_task(Evaluator *ev);

/* host/errors.c */

/* The place being evaluated, with its chain of calls. */
const Site *here(Evaluator *ev);
/* Refuses the script. `except` cannot catch this. */
_Noreturn void refuse(Evaluator *ev, const char *format, ...) PRINTF_LIKE(2);
/* Raises one of Python's exceptions, such as "TypeError". */
_Noreturn void throw_error(Evaluator *ev, const char *class_name, const char *format, ...) PRINTF_LIKE(3);
_Noreturn void throw_object(Evaluator *ev, Value exception);
_Noreturn void rethrow(Evaluator *ev, const Thrown *thrown);
/* Runs `action`. Returns NULL, or the exception that it raised, with the context put back. */
const Thrown *attempt(Evaluator *ev, void (*action)(Evaluator *ev, void *data), void *data);
Value thrown_object(Evaluator *ev, const Thrown *thrown);
/* Counts work, and enforces the limits on steps, memory, operations and stack. */
void spend(Evaluator *ev, int64_t steps);
/* The steps of going through the value once, if it is a str. */
void spend_on_text(Evaluator *ev, Value value);
void check_length(Evaluator *ev, Int length);

void suggest_names(Suggestion *suggestion, const Names *names);
/* "; did you mean 'x'?", or nothing. */
const char *did_you_mean(Evaluator *ev, const Suggestion *suggestion);

/* host/containers.c */

Value new_sequence(Evaluator *ev, ValueKind kind, const Value *items, int count);
Value new_int_tuple(Evaluator *ev, const int *items, int count);
void list_push(Evaluator *ev, List *list, Value item);
Value new_dict(Evaluator *ev, ValueKind kind);
Entry *dict_find(Evaluator *ev, const Dict *dict, Value key);
void dict_store(Evaluator *ev, Dict *dict, Value key, Value value);
uint64_t hash_of(Evaluator *ev, Value key);
Value text_to_str(Evaluator *ev, const Text *text);
/* Refuses staged code that changes a container made outside the present run-time branch or loop. A plain function
 * gets a warning, since the container may be only a cache. */
void check_mutable(Evaluator *ev, Place made_at);

typedef struct Cursor {
    List *list; /* NULL for a range */
    bool consumes;
    Int next, stop, step;
} Cursor;

Cursor cursor_over(Evaluator *ev, Value iterable);
bool cursor_next(Cursor *cursor, Value *item);
/* A new list of the items. */
List *items_of(Evaluator *ev, Value iterable);
Int length_of(Evaluator *ev, Value value);
bool contains(Evaluator *ev, Value container, Value item);

/* host/subscripts.c */

Value get_item(Evaluator *ev, Value container, Value index);
void set_item(Evaluator *ev, Value container, Value index, Value item);
void delete_item(Evaluator *ev, Value container, Value index);

/* host/names.c */

Binding *names_find(const Names *names, const char *name);
/* Binds the name anew, whatever it held. */
Binding *names_set(Evaluator *ev, Names *names, const char *name, Value value);
/* What the name holds now: a scalar variable is read, and an import is carried out. */
Value binding_read(Evaluator *ev, Binding *binding);
Env *env_new(Evaluator *ev, EnvKind kind, Env *parent);
/* Lets later scopes have its memory, unless a function has captured it. */
void env_release(Evaluator *ev, Env *env);
/* The binding within the running function, or NULL. */
Binding *find_local(Evaluator *ev, const char *name);
/* The scope that an assignment to the name writes in host code. */
Env *env_to_assign(Evaluator *ev, const char *name);
Value look_up(Evaluator *ev, const char *name);
void declare_outer(Evaluator *ev, const Ast *statement);

/* host/modules.c and host/library.c */

Module *module_of_source(Evaluator *ev, const char *name, const Source *source);
/* These return VALUE_UNBOUND for a name that the module lacks. */
Value module_find(Evaluator *ev, Module *module, const char *name);
Value module_attribute(Evaluator *ev, Module *module, const char *name);
void suggest_module_names(Evaluator *ev, Suggestion *suggestion, Module *module);
void execute_import(Evaluator *ev, const Ast *statement);
Value resolve_import(Evaluator *ev, const Import *import);
/* Undoes the top-level statements that a caught exception cut short. */
void abandon_statements(Evaluator *ev, const struct RunningStatement *until);
/* The built-in module of that name, or NULL. */
Module *library_module(Evaluator *ev, const char *name);
Value library_value(Evaluator *ev, const char *module, const char *name);
/* The names of built-in modules that are made in C: types and dtypes. */
Value library_constant(Evaluator *ev, const Module *module, const char *name);
void suggest_library_modules(Suggestion *suggestion);
void suggest_library_constants(Suggestion *suggestion, const Module *module);

/* host/classes.c */

Class *builtin_class(Evaluator *ev, ValueKind kind);
Class *role_class(Evaluator *ev, Role role);
Class *class_of(Evaluator *ev, Value value);
bool is_subclass(const Class *class, const Class *base);
/* `classes` is a class or a tuple of them. */
bool is_instance(Evaluator *ev, Value value, Value classes);
bool derives_from(Evaluator *ev, const Class *class, Value classes);
Value define_class(Evaluator *ev, const Ast *definition);
Value new_object(Evaluator *ev, Class *class, Value base);

/* host/attributes.c. The `find` functions return VALUE_UNBOUND where there is none. */

/* As it is stored in the class or a base, not bound to anything. The name is interned. */
Value class_find(Evaluator *ev, const Class *class, const char *name);
Value find_attribute(Evaluator *ev, Value value, const char *name);
Value get_attribute(Evaluator *ev, Value value, const char *name);
void set_attribute(Evaluator *ev, Value target, const char *name, Value value);
/* What assigning the attribute would replace or hide, or NULL. A class's default counts only for an object that is
 * older than the present run-time branch or loop. */
const Binding *stored_attribute(const Evaluator *ev, const Object *object, const char *name);
/* A method such as `__len__`, looked up on the value's type and bound. */
Value find_special(Evaluator *ev, Value value, const char *name);

/* host/calls.c */

typedef struct Keyword {
    const char *name; /* interned */
    Value value;
} Keyword;

typedef struct Call {
    List positional;
    VEC(Keyword) keywords;
} Call;

/* Room for the arguments of one call, which `return_arguments` takes back. */
enum { USUAL_ARGUMENTS = 8 };
Value *borrow_arguments(Evaluator *ev, int count);
void return_arguments(Evaluator *ev, Value *arguments);
Signature make_signature(Evaluator *ev, const char *name, const Arguments *arguments);
int signature_find(const Signature *signature, const char *name);
Value make_function(Evaluator *ev, const Ast *definition);
Value call_with(Evaluator *ev, Value callee, const Call *call);
Value call_positional(Evaluator *ev, Value callee, const Value *arguments, int count);
/* Calls with `first` ahead of the other arguments. */
Value call_bound(Evaluator *ev, Value callee, Value first, const Call *call);
/* Runs a function on one value for each of its parameters. */
Value run_function(Evaluator *ev, const Function *function, const Value *arguments);
/* Makes `frame` the running one, with `env` as its scope. Restore the context to leave it. */
void enter_frame(Evaluator *ev, Frame *frame, Env *env);

/* host/expressions.c, host/statements.c and host/patterns.c */

Value evaluate(Evaluator *ev, const Ast *expression);
/* For text that stands in no file. It is evaluated in the script's module. */
const Ast *parse_text(Evaluator *ev, const char *label, const char *text);
Value evaluate_text(Evaluator *ev, const char *label, const char *text);
List *evaluate_all(Evaluator *ev, const NodeList *expressions);
Flow execute(Evaluator *ev, const Ast *statement);
Flow execute_all(Evaluator *ev, const NodeList *statements);
/* Binds by Python's rules, as host code and comprehensions do. */
void assign_host(Evaluator *ev, const Ast *target, Value value);
/* One value for each element of a tuple or list target. */
List *unpack(Evaluator *ev, const Ast *target, Value value);
Flow execute_match(Evaluator *ev, const Ast *statement);

/* host/operators.c and host/numbers.c */

/* A Python number for a scalar whose value is known, and the int, str or tuple that an object also is. */
Value plain(Value value);
/* Python's truth. A run-time value has none. */
bool truth_of(Evaluator *ev, Value value);
bool are_equal(Evaluator *ev, Value a, Value b);
Value apply_unary(Evaluator *ev, Operator op, Value operand);
Value apply_binary(Evaluator *ev, Operator op, Value left, Value right);
Value apply_comparison(Evaluator *ev, Operator op, Value left, Value right);
/* VALUE_UNBOUND if the operator does not take such numbers. */
Value number_binary(Evaluator *ev, Operator op, Value left, Value right);
bool number_compare(Operator op, Value left, Value right);
Int parse_digits(Evaluator *ev, const char *digits, int base);
Int truncate_to_int(Evaluator *ev, double real);

/* host/strings.c */

const char *scalar_type_string(Evaluator *ev, ScalarType type);
Value repr_of(Evaluator *ev, Value value);
Value str_of(Evaluator *ev, Value value);
Value format_with(Evaluator *ev, Value value, Value specification);
/* What a message calls the value: "the int 3", "a run-time int32", "'a', a float16[64, 32] register tensor". */
const char *describe(Evaluator *ev, Value value);
