/* Range and divisibility analysis on tile IR. */
#pragma once

#include "ir/tile.h"

/* Sets `facts` on every node of `nodes`, the kernel's in program order.
 * Parameter i is taken to be a multiple of 2^parameter_zeros[i]. */
void analyse_ranges(Compiler *c, TileKernel *kernel, const Nodes *nodes, const int *parameter_zeros);

/* What the facts of one parameter may bear on. A zeroed one is ready, and serves each parameter of a kernel in turn. */
typedef struct Dependents {
    Nodes nodes;
    bool are_all; /* it reaches a variable or the grid, so `nodes` is cut short and only a new analysis can tell */

    uint64_t *by_id, *by_position;
    int first;
} Dependents;

void find_dependents(Compiler *c, const TileKernel *kernel, const Nodes *nodes, int parameter, Dependents *dependents);
/* Does what a new analysis would after the zeros of their parameter have changed. */
void update_ranges(const TileKernel *kernel, const Nodes *dependents, const int *parameter_zeros);
