/* Messages, exits and memory. Only this program prints and exits, never the library. */
#pragma once

#include "base/spelling.h"
#include "tilus.h"

#include <stdbool.h>

enum { EXIT_USAGE = 2 };

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* These print "tilusc: error: ..." and exit with 1 and 2. */
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_usage(const char *format, ...) PRINTF_LIKE(1);
/* Prints the error and exits with 1. */
_Noreturn void fail_with(const tilus_error *error);
/* The same for an error that has no place, and is about a file. */
_Noreturn void fail_about(const char *path, const tilus_error *error);
/* Ends the program if anything that it printed on standard output was lost. */
void flush_output(void);
void print_note(const char *format, ...) PRINTF_LIKE(1);
void print_diagnostic(void *user, const tilus_diagnostic *diagnostic);

/* Calls a function of the library, adding its last argument, and ends the program if it fails. */
#define MUST(function, ...)                             \
    do {                                                \
        tilus_error *error_ = NULL;                     \
        if (function(__VA_ARGS__, &error_) != TILUS_OK) \
            fail_with(error_);                          \
    } while (0)

/* Zeroed memory that lasts until the program ends. Never NULL. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* "; did you mean 'x'?", or "" if no candidate is close. */
const char *suggestion_text(const Suggestion *suggestion);
