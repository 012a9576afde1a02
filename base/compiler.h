/* The state of one compilation: its memory, its diagnostics and the point that a failure unwinds to.
 * The arena owns every allocation, so unwinding leaks nothing and no caller checks for NULL. */
#pragma once

#include "base/arena.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum Failure {
    FAILURE_NONE,
    FAILURE_SCRIPT,   /* the script, or an argument bound to it, is wrong */
    FAILURE_MEMORY,   /* the system has no more memory */
    FAILURE_TOOL,     /* ptxas is missing or failed */
    FAILURE_INTERNAL, /* a broken invariant of the compiler itself */
} Failure;

typedef struct Diagnostic Diagnostic;
typedef struct Map Map;
typedef struct Site Site;

/* What one phase of a compilation may use. The evaluator's own limits are lower. */
enum { MAX_PHASE_MIB = 384, MAX_PHASE_STACK_KIB = 448 };

typedef struct Allowance {
    size_t arena_bytes;  /* the greatest `arena.total`; 0 is no limit */
    uintptr_t stack_end; /* the lowest address of a frame */
} Allowance;

/* A zeroed Compiler is ready. */
typedef struct Compiler {
    Arena arena;
    jmp_buf *on_error;
    Failure failure;
    Diagnostic *first_diagnostic, *last_diagnostic;
    Map *names; /* interned strings */
    Allowance allowance;
    const Site *working_on; /* what to blame when the allowance runs out; it lives in the arena */
    bool is_exhausted;      /* a script has passed a limit on its work, which took long and would again */
} Compiler;

void compiler_release(Compiler *c);

/* Runs `phase` and returns how it ended. Calls nest, and the compiler stays usable after a failure. */
Failure compiler_protect(Compiler *c, void (*phase)(Compiler *c, void *data), void *data);
/* The same, for work that grows with a script. An allocation refuses the script if the phase is past its limits. */
Failure compiler_protect_bounded(Compiler *c, void (*phase)(Compiler *c, void *data), void *data);
/* Unwinds to the innermost compiler_protect. Report the reason first. */
_Noreturn void compiler_fail(Compiler *c, Failure failure);

/* Refuses the script if the phase is past its stack. Allocating does too, so this is for recursion that does not. */
void compiler_check_stack(Compiler *c);

/* Returns zeroed memory that lives as long as the compilation. Never returns NULL. */
void *compiler_alloc(Compiler *c, size_t count, size_t size) __attribute__((returns_nonnull));
void *compiler_copy(Compiler *c, const void *items, size_t count, size_t size) __attribute__((returns_nonnull));

#define NEW(c, Type) ((Type *)compiler_alloc(c, 1, sizeof(Type)))
#define NEW_ARRAY(c, Type, count) ((Type *)compiler_alloc(c, (size_t)(count), sizeof(Type)))
#define COPY_ARRAY(c, Type, items, count) ((Type *)compiler_copy(c, items, (size_t)(count), sizeof(Type)))
