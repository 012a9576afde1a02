#include "base/diagnostic.h"

#include <string.h>

enum { MAX_CALLERS_SHOWN = 8, MAX_CONTEXT_BYTES = 160, MAX_WARNINGS = 200, KEPT_AT_EACH_END = 100 };

static bool same_place(const Site *a, const Site *b) {
    return a && b ? a->span.source == b->span.source && a->span.begin == b->span.begin : a == b;
}

static void __attribute__((format(printf, 4, 0)))
record(Compiler *c, Severity severity, const Site *site, const char *format, va_list arguments) {
    Text message = {.c = c};
    text_vprintf(&message, format, arguments);
    int count = 0;
    if (severity == SEVERITY_WARNING)
        for (const Diagnostic *old = c->first_diagnostic; old; old = old->next)
            if (++count == MAX_WARNINGS ||
                (same_place(old->site, site) && strcmp(old->message, text_string(&message)) == 0))
                return;
    Diagnostic *diagnostic = NEW(c, Diagnostic);
    diagnostic->severity = severity;
    diagnostic->site = site ? site_new(c, site->span, site->caller) : NULL; /* the site may be on the stack */
    diagnostic->message = text_string(&message);
    diagnostics_attach(c, diagnostic);
}

void report(Compiler *c, Severity severity, const Site *site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(c, severity, site, format, arguments);
    va_end(arguments);
}

void fail_at(Compiler *c, const Site *site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(c, SEVERITY_ERROR, site, format, arguments);
    va_end(arguments);
    compiler_fail(c, FAILURE_SCRIPT);
}

void fail_internal(Compiler *c, const Site *site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(c, SEVERITY_ERROR, site, format, arguments);
    va_end(arguments);
    report(c, SEVERITY_NOTE, NULL, "this is a bug in tilusc, not in the script; please report it with the script");
    compiler_fail(c, FAILURE_INTERNAL);
}

Diagnostic *diagnostics_detach(Compiler *c, Diagnostic *mark) {
    Diagnostic **link = mark ? &mark->next : &c->first_diagnostic;
    Diagnostic *list = *link;
    *link = NULL;
    c->last_diagnostic = mark;
    return list;
}

void diagnostics_attach(Compiler *c, Diagnostic *list) {
    *(c->last_diagnostic ? &c->last_diagnostic->next : &c->first_diagnostic) = list;
    for (; list; list = list->next)
        c->last_diagnostic = list;
}

void diagnostics_abridge(Compiler *c, Diagnostic *mark) {
    Diagnostic *first = mark ? mark->next : c->first_diagnostic, *gap = first;
    int left_out = -2 * KEPT_AT_EACH_END;
    for (const Diagnostic *each = first; each; each = each->next)
        left_out++;
    if (left_out <= 1)
        return;
    for (int i = 0; i < KEPT_AT_EACH_END; i++)
        gap = gap->next;
    Diagnostic *resumed = gap;
    for (int i = 0; i < left_out; i++)
        resumed = resumed->next;
    *gap = (Diagnostic){resumed, SEVERITY_NOTE, NULL, format_string(c, "%d messages are left out here", left_out)};
}

/* Cuts a very long line down to the part around `at`, between characters. */
static Span shown_part(Span line, uint32_t at) {
    const char *text = line.source->text;
    if (at > line.begin + MAX_CONTEXT_BYTES)
        for (line.begin = at - MAX_CONTEXT_BYTES; line.begin < at && !starts_character(text[line.begin]);)
            line.begin++;
    if (line.end > at + MAX_CONTEXT_BYTES)
        for (line.end = at + MAX_CONTEXT_BYTES; line.end > at && !starts_character(text[line.end]);)
            line.end--;
    return line;
}

static void render_excerpt(Text *out, Span span, int line_number) {
    const char *text = span.source->text;
    Span line = shown_part(source_line(span.source, line_number), span.begin);
    text_printf(out, "%5d | ", line_number);
    for (uint32_t at = line.begin; at < line.end; at++) {
        bool is_control = (unsigned char)text[at] < ' ' && text[at] != '\t';
        text_append_bytes(out, is_control ? "?" : &text[at], 1);
    }
    text_append(out, "\n      | ");
    for (uint32_t at = line.begin; at < span.begin && at < line.end; at++)
        if (starts_character(text[at]))
            text_append(out, text[at] == '\t' ? "\t" : " ");
    text_append(out, "^");
    for (uint32_t at = span.begin + 1; at < span.end && at < line.end; at++)
        if (starts_character(text[at]))
            text_append(out, "~");
    text_append(out, "\n");
}

static void render_one(Text *out, Severity severity, const Site *site, const char *message) {
    static const char *const labels[] = {"note", "warning", "error"};
    if (!site || !site->span.source) {
        text_printf(out, "%s: %s\n", labels[severity], message);
        return;
    }
    Position at = source_position(site->span.source, site->span.begin);
    text_printf(out, "%s:%d:%d: %s: %s\n", site->span.source->path, at.line, at.column, labels[severity], message);
    render_excerpt(out, site->span, at.line);
}

void diagnostic_render(Text *out, const Diagnostic *diagnostic) {
    render_one(out, diagnostic->severity, diagnostic->site, diagnostic->message);
    if (!diagnostic->site || diagnostic->severity == SEVERITY_NOTE)
        return;
    const Site *caller = diagnostic->site->caller;
    for (int shown = 0; caller && shown < MAX_CALLERS_SHOWN; caller = caller->caller, shown++)
        render_one(out, SEVERITY_NOTE, caller, "called from here");
}
