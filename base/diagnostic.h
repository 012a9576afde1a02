/* Errors, warnings and notes. They collect in the Compiler as data; whoever drives it renders or drops them. */
#pragma once

#include "base/source.h"
#include "base/text.h"

typedef enum Severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR } Severity;

struct Diagnostic {
    Diagnostic *next;
    Severity severity;
    const Site *site; /* NULL when no place in a script is to blame */
    const char *message;
};

/* Records a diagnostic and returns. A warning equal to an earlier one at the same span is dropped, and so are
 * all that come after a flood of them. */
void report(Compiler *c, Severity severity, const Site *site, const char *format, ...) PRINTF_LIKE(4);
/* Records an error and unwinds with FAILURE_SCRIPT. To add notes, use report and then compiler_fail. */
_Noreturn void fail_at(Compiler *c, const Site *site, const char *format, ...) PRINTF_LIKE(3);
/* The same for a broken invariant, which is never the script's fault. */
_Noreturn void fail_internal(Compiler *c, const Site *site, const char *format, ...) PRINTF_LIKE(3);

/* Unlinks and returns the diagnostics recorded after `mark`, an earlier value of c->last_diagnostic. */
Diagnostic *diagnostics_detach(Compiler *c, Diagnostic *mark);
/* Of many diagnostics after `mark`, keeps only the first and the last few, and a note of how many are left out. */
void diagnostics_abridge(Compiler *c, Diagnostic *mark);
/* Appends a list that diagnostics_detach returned. */
void diagnostics_attach(Compiler *c, Diagnostic *list);

/* Appends `file:line:column: error: message`, the source line with a caret, and a note for each inlined call. */
void diagnostic_render(Text *out, const Diagnostic *diagnostic);
