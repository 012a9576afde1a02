#include "base/source.h"

#include "base/diagnostic.h"
#include "base/vec.h"

#include <string.h>

enum { STRETCH_BYTES = 64 };

static uint32_t count_characters(const char *text, uint32_t begin, uint32_t end) {
    uint32_t count = 0;
    for (uint32_t at = begin; at < end; at++)
        count += starts_character(text[at]);
    return count;
}

static const uint32_t *count_by_stretch(Compiler *c, const char *text, uint32_t length) {
    uint32_t *counts = NEW_ARRAY(c, uint32_t, length / STRETCH_BYTES + 1);
    for (uint32_t i = 0; i < length / STRETCH_BYTES; i++)
        counts[i + 1] = counts[i] + count_characters(text, i * STRETCH_BYTES, (i + 1) * STRETCH_BYTES);
    return counts;
}

static uint32_t characters_before(const Source *source, uint32_t offset) {
    return source->character_counts[offset / STRETCH_BYTES] +
           count_characters(source->text, offset - offset % STRETCH_BYTES, offset);
}

static const Source *copy_source(Compiler *c, const char *path, const char *text, size_t length) {
    bool has_mark = length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0;
    char *copy = NEW_ARRAY(c, char, length + 1);
    uint32_t size = 0;
    VEC(uint32_t) starts = {0};
    VEC_PUSH(c, &starts, 0);
    for (size_t at = has_mark ? 3 : 0; at < length; at++) {
        if (text[at] == '\r' && at + 1 < length && text[at + 1] == '\n')
            continue;
        copy[size++] = (char)(text[at] == '\r' ? '\n' : text[at]);
        if (copy[size - 1] == '\n')
            VEC_PUSH(c, &starts, size);
    }
    Source *source = NEW(c, Source);
    *source = (Source){COPY_ARRAY(c, char, path, strlen(path) + 1),
                       copy,
                       size,
                       starts.items,
                       starts.count,
                       count_by_stretch(c, copy, size),
                       has_mark};
    return source;
}

const Source *source_new(Compiler *c, const char *path, const char *text, size_t length) {
    if (length <= MAX_SOURCE_BYTES)
        return copy_source(c, path, text, length);
    size_t kept = MAX_SOURCE_BYTES;
    for (int i = 0; i < 3 && !starts_character(text[kept]); i++)
        kept--;
    const Source *start = copy_source(c, path, text, kept);
    fail_at(c, &(Site){.span = {start, start->length, start->length}},
            "%s is larger than the limit of %d MiB for a script, which it reaches here", path, MAX_SOURCE_BYTES >> 20);
}

Position source_position(const Source *source, uint32_t offset) {
    int low = 0, high = source->num_lines;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (source->line_starts[middle] <= offset)
            low = middle;
        else
            high = middle;
    }
    uint32_t ahead = characters_before(source, offset < source->length ? offset : source->length) -
                     characters_before(source, source->line_starts[low]);
    return (Position){low + 1, (int)ahead + 1};
}

Span source_line(const Source *source, int line) {
    uint32_t end = line < source->num_lines ? source->line_starts[line] - 1 : source->length;
    return (Span){source, source->line_starts[line - 1], end};
}

const char *span_text(Compiler *c, Span span) {
    char *text = NEW_ARRAY(c, char, span.end - span.begin + 1);
    memcpy(text, span.source->text + span.begin, span.end - span.begin);
    return text;
}

const Site *site_new(Compiler *c, Span span, const Site *caller) {
    Site *site = NEW(c, Site);
    *site = (Site){span, caller};
    return site;
}
