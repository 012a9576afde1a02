/* The program is short-lived, so it ends at its first error, and leaves its own memory for the system to take back. */
#include "cli/support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRINT_MESSAGE(label, format)          \
    do {                                      \
        va_list arguments;                    \
        va_start(arguments, format);          \
        fflush(stdout);                       \
        fputs("tilusc: " label ": ", stderr); \
        vfprintf(stderr, format, arguments);  \
        fputs("\n", stderr);                  \
        va_end(arguments);                    \
    } while (0)

/* Each allocation is on a list, so that a leak checker blames the library's leaks alone. */
typedef union Allocation {
    union Allocation *previous;
    max_align_t alignment;
} Allocation;

static Allocation *volatile last_allocation;

/* Skips the exit handlers, so a leak checker does not count the handles that are still open. */
static _Noreturn void end_program(int status) {
    fflush(NULL);
    _Exit(status);
}

void fail(const char *format, ...) {
    PRINT_MESSAGE("error", format);
    end_program(EXIT_FAILURE);
}

void fail_usage(const char *format, ...) {
    PRINT_MESSAGE("error", format);
    fputs("Run 'tilusc --help' for the usage.\n", stderr);
    end_program(EXIT_USAGE);
}

void flush_output(void) {
    if (fflush(stdout) != 0)
        fail("cannot write to standard output: %s", strerror(errno));
    if (ferror(stdout))
        fail("cannot write to standard output");
}

void print_note(const char *format, ...) {
    PRINT_MESSAGE("note", format);
}

void print_diagnostic(void *user, const tilus_diagnostic *diagnostic) {
    (void)user;
    fflush(stdout);
    fprintf(stderr, "%s%s", diagnostic->path || diagnostic->severity == TILUS_NOTE ? "" : "tilusc: ", diagnostic->text);
}

static _Noreturn void end_with_diagnostics(const tilus_error *error, size_t first) {
    const tilus_diagnostic *diagnostic;
    for (size_t i = first; (diagnostic = tilus_error_diagnostic(error, i)); i++)
        print_diagnostic(NULL, diagnostic);
    end_program(EXIT_FAILURE);
}

void fail_with(const tilus_error *error) {
    end_with_diagnostics(error, 0);
}

void fail_about(const char *path, const tilus_error *error) {
    fprintf(stderr, "tilusc: error: %s: %s\n", path, tilus_error_diagnostic(error, 0)->message);
    end_with_diagnostics(error, 1);
}

void *allocate(size_t count, size_t size) {
    size_t bytes;
    bool overflows =
        __builtin_mul_overflow(count, size, &bytes) || __builtin_add_overflow(bytes, sizeof(Allocation), &bytes);
    Allocation *allocation = overflows ? NULL : calloc(1, bytes);
    if (!allocation)
        fail("out of memory");
    allocation->previous = last_allocation;
    last_allocation = allocation;
    return allocation + 1;
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = allocate(size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

const char *suggestion_text(const Suggestion *suggestion) {
    return suggestion->best ? format_text("; did you mean '%s'?", suggestion->best) : "";
}
