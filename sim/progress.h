/* Tells a launch that takes long from one that will not end. */
#pragma once

#include "sim/state.h"

/* The effort between two reviews, about a tenth of a second. */
enum { REVIEW_EFFORT = 12 << 20 };

typedef enum Pace {
    PACE_NORMAL,
    PACE_SLOW,  /* another cluster would only delay the end of those that are resident */
    PACE_STUCK, /* they may be waiting for clusters that have not started */
} Pace;

/* Progress has been made: a block has finished, or has taken over the work of another. */
void progress_note(Run *run);
/* The lanes are about to take the jump back of a loop. Only while `run->watch` is set. */
void progress_repeat(Warp *w, const Step *jump, Lanes lanes);
/* Fails the launch if it has passed the step limit or is bound to. Every resident cluster must have had a slice since
 * the last call. */
Pace progress_review(Run *run);
