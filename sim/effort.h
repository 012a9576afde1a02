/* How long the simulator itself takes over a step, in units of its cheapest. The figures need only be right within a
 * small factor. Unlike a clock, they make every run end at the same place. */
#pragma once

#include "sim/state.h"

/* Of one run of the instruction, but for what its handler adds because it depends on the operands. */
int effort_of(const Run *run, const Inst *inst);
/* Of moving one chunk of a bulk copy. */
int effort_of_chunk(const Run *run);
