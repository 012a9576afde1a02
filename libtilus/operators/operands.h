/* The memory that a call of an operator reads and writes, and the check that no result lies on any of it. */
#pragma once

#include "base/vec.h"
#include "runtime/manifest.h"

/* frontend/library/tilus._operators.tls holds a script to these. */
enum { MAX_OPERANDS = 16, MAX_OPERAND_RANK = 6, MAX_FORMULA_TERMS = 256 };

typedef struct Term {
    char op; /* one of + - * / on the last two values, '$' for parameter number `value`, or '#' for `value` itself */
    int64_t value;
} Term;

typedef struct Operand {
    int parameter;
    int element_bytes;
    bool is_written;
    uint32_t may_be;   /* a bit for each operand that may be the very same tensor */
    VEC(Term) formula; /* in postfix order. It leaves the extent and the stride of each axis. */
} Operand;

typedef VEC(Operand) Operands;

/* The bytes from an operand's first to its last, which are none if it is empty or null. */
typedef struct Footprint {
    int64_t start; /* from its pointer */
    int64_t bytes;
} Footprint;

/* Reads one line of the answer of `describe_operands`. */
Operand operand_parse(Compiler *c, const char *line);

/* For bound arguments that the ranking has accepted. It refuses a result that overlaps itself. The footprints hold for
 * all calls with these sizes and the same null pointers. */
tilus_status operands_measure(Footprint *footprints, const Operands *operands, const Manifest *manifest,
                              const int64_t *values, tilus_error **error);

/* Refuses only a result that does share a byte with another operand. It can miss that if their strides are unrelated.
 */
tilus_status operands_check_apart(const Footprint *footprints, const Operands *operands, const Manifest *manifest,
                                  const tilus_argument *arguments, size_t count, tilus_error **error);
