/* The register layouts of matrix products. */
#pragma once

#include "ir/fragment.h"
#include "ir/tile.h"

/* Whether mma.sync can do this DOT on these threads. If not, it becomes multiply-adds. */
bool dot_uses_tensor_cores(const Target *target, const Node *dot, ThreadRange threads);
/* The layouts of a product's operands, given that of its result. All are NULL if tensor cores cannot work in it,
 * or if an operand would be padded past the limit on a tile. */
DotLayouts product_layouts(Compiler *c, const Layout *result, const Node *a, bool tensor_cores);
/* The cheapest layout for the result. `whole_rows` asks that a row stay in one warp where that is free. */
const Layout *best_dot_layout(Compiler *c, const Node *dot, int num_threads, bool whole_rows);
/* Whether to compute the result in a layout that its readers want, rather than in the best one with a conversion after.
 */
bool dot_accepts_layout(Compiler *c, const Node *dot, int num_threads, const Layout *layout);
/* Warp groups take equal bands of rows. */
const Layout *wgmma_accumulator_layout(Compiler *c, const Shape *shape, int num_threads);
