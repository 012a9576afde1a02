/* Script text, and places in it. */
#pragma once

#include "base/compiler.h"

enum { MAX_SOURCE_BYTES = 4 << 20 };

typedef struct Source {
    const char *path; /* labels diagnostics */
    const char *text; /* NUL-terminated */
    uint32_t length;
    const uint32_t *line_starts;
    int num_lines;
    const uint32_t *character_counts; /* ahead of each stretch of the text, so that no column needs a whole line read */
    bool had_byte_order_mark;
} Source;

/* The bytes [begin, end) of a source. */
typedef struct Span {
    const Source *source;
    uint32_t begin, end;
} Span;

/* A span, and the chain of inlined calls that led to it. */
struct Site {
    Span span;
    const Site *caller;
};

/* Both count from 1, the column in characters. */
typedef struct Position {
    int line, column;
} Position;

/* Copies the text. A UTF-8 byte-order mark is dropped, and CRLF and CR become LF, as Python reads them. */
const Source *source_new(Compiler *c, const char *path, const char *text, size_t length);
Position source_position(const Source *source, uint32_t offset);
/* The span of a line, without its line break. */
Span source_line(const Source *source, int line);
const char *span_text(Compiler *c, Span span);
const Site *site_new(Compiler *c, Span span, const Site *caller);

static inline bool starts_character(char byte) {
    return ((unsigned char)byte & 0xC0) != 0x80;
}
