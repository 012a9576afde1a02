/* Which top-level statements of a module bind or change each name. This is found from the text alone. */
#pragma once

#include "frontend/evaluator.h"

typedef struct Change {
    int statement;
    bool replaces; /* it always binds the name, and has no use for the old value */
} Change;

typedef VEC(Change) Changes;

struct Outline {
    const NodeList *statements;
    NameList names;
    Map changes;             /* name to Changes, in the module's order */
    NameList *changed_names; /* for each statement */
    VEC(int) star_imports;
    bool postpones_annotations; /* from __future__ import annotations */
    VEC(int) early;             /* statements known to be needed before some later one runs, in order */
};

/* Parses the source the first time that it is asked for. */
Outline *outline_of(Script *script, const Source *source);
/* The name that an alias of an `import` or `from` statement binds. */
const char *alias_bound_name(Compiler *c, const Ast *alias);
