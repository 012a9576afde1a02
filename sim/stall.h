/* The report of a deadlock. */
#pragma once

#include "sim/state.h"

/* Says what each resident warp waits for. `unstarted` clusters found no room. */
_Noreturn void fail_deadlock(Run *run, uint64_t unstarted);
