/* Hands the compiler's diagnostics to the public interface. */
#pragma once

#include "base/diagnostic.h"
#include "libtilus/include/tilus.h"

/* Its strings live in `c`. */
tilus_diagnostic diagnostic_export(Compiler *c, const Diagnostic *diagnostic);

/* Stores an error with copies of a list of diagnostics, and returns `status`. It never unwinds. */
tilus_status error_from_diagnostics(tilus_error **error, tilus_status status, const Diagnostic *list);
/* The same for a phase that failed. */
tilus_status error_from_failure(tilus_error **error, Failure failure, const Diagnostic *list);

/* Runs a phase within the limits of one, and in the default arithmetic: a host may round otherwise, flush subnormals or
 * trap, and none of that may reach a script's constants. */
Failure protect_phase(Compiler *c, void (*phase)(Compiler *c, void *data), void *data);
/* Runs a phase that may unwind, and moves its diagnostics to the error if it does. */
tilus_status run_phase(Compiler *c, void (*phase)(Compiler *c, void *data), void *data, tilus_error **error);
/* Runs `write` in an arena of its own. The caller releases *out with free(). */
tilus_status write_new_text(char **out, void (*write)(Text *text, void *data), void *data, tilus_error **error);
