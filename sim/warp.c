/* Lanes that are at the same step form a strand, and the strand that is earliest in the program runs first. Since steps
 * are in the order of the text, lanes that leave an IF or a LOOP are caught up by the rest and merge with them. They go
 * on alone only while the earlier lanes wait or spin, which gives every lane the independent progress that it has on
 * the GPU. */
#include "sim/warp.h"

#include "sim/async.h"
#include "sim/barrier.h"
#include "sim/bulk.h"
#include "sim/check/check.h"
#include "sim/progress.h"
#include "sim/tensor_memory.h"
#include "sim/tensor_pipe.h"

enum { TURN_EFFORT = REVIEW_EFFORT / 256 }; /* so that all resident warps have a turn between two reviews */

void warp_start(Warp *w) {
    const Run *run = w->run;
    int threads = min_int(run->kernel->num_threads - w->index * WARP_SIZE, WARP_SIZE);
    w->live = (Lanes)low_bits(threads);
    w->strands[0] = (Strand){.lanes = w->live};
    w->num_strands = 1;
    w->meeting = MEETING_NONE;
    if (w->poll)
        *w->poll = (Poll){0};
    w->syncing = w->synced = w->cluster_arrived = w->cluster_released = 0;
    w->registers = run->kernel->entry_registers;
    for (Row *row = w->rows, *end = row + run->code.num_rows; row < end; row++)
        for (int lane = 0; lane < WARP_SIZE; lane++)
            row->words[lane] = POISON;
}

typedef enum Pause {
    PAUSE_NONE,
    PAUSE_WAIT,  /* unless it finds other lanes there, which may be the ones that it waits for */
    PAUSE_YIELD, /* its time is up */
} Pause;

static void park(Warp *w, int pc, Lanes lanes, Pause pause) {
    for (Strand *other = w->strands; other < w->strands + w->num_strands; other++) {
        if (other->pc == pc) {
            other->lanes |= lanes;
            other->paused = pause == PAUSE_YIELD;
            return;
        }
    }
    w->strands[w->num_strands++] = (Strand){pc, lanes, pause != PAUSE_NONE};
}

/* Removes the earliest strand that can run. Returns false if there is none. */
static bool take_earliest(Warp *w, Strand *out) {
    Strand *earliest = NULL;
    for (Strand *strand = w->strands; strand < w->strands + w->num_strands; strand++)
        if (!strand->paused && (!earliest || strand->pc < earliest->pc))
            earliest = strand;
    if (!earliest)
        return false;
    *out = *earliest;
    *earliest = w->strands[--w->num_strands];
    return true;
}

static void finish_block(Run *run, Cta *cta) {
    pipe_drain(cta);
    tmem_finish_block(cta);
    for (int i = 0; i < run->warps_per_cta; i++)
        async_drain(&cta->warps[i]);
    if (cta->check)
        check_block_exit(cta);
    bulk_drop_loads(cta);
    cta->cluster->live_ctas--;
    progress_note(run);
}

static void exit_lanes(Warp *w, Lanes lanes) {
    w->live &= ~lanes;
    if (!w->live && --w->cta->live_warps == 0)
        finish_block(w->run, w->cta);
    barriers_note_exit(w);
}

/* Sends the `taken` lanes to the jump's target, and the rest to the next step. */
static void split_at_jump(Warp *w, int pc, Lanes lanes, Lanes taken, bool time_is_up) {
    Run *run = w->run;
    const Step *step = &run->code.steps.items[pc];
    if (lanes & ~taken)
        park(w, pc + 1, lanes & ~taken, PAUSE_NONE);
    if (!taken)
        return;
    if (step->target == TARGET_EXIT) {
        exit_lanes(w, taken);
        return;
    }
    bool yields = step->target <= pc && time_is_up;
    park(w, step->target, taken, yields ? PAUSE_YIELD : PAUSE_NONE);
}

typedef struct Deadline {
    uint64_t steps, effort;
} Deadline;

/* Runs until the lanes wait, or come to a jump at which another strand might be the one to go on. */
static void run_strand(Warp *w, int pc, Lanes lanes, Deadline deadline) {
    Run *run = w->run;
    const Step *steps = run->code.steps.items;
    for (;;) {
        const Step *step = &steps[pc];
        Lanes active = lanes;
        if (step->guard != NO_SLOT)
            active &= step->unless ? ~predicate(w, step->guard) : predicate(w, step->guard);
        if (step->run) {
            Lanes waiting = active ? step->run(w, step, active) : 0;
            if (waiting) {
                park(w, pc, waiting, PAUSE_WAIT);
                if (!(lanes &= ~waiting))
                    return;
            }
            run->steps++;
            run->effort += active ? step->effort : 1;
            pc++;
            continue;
        }
        run->steps++;
        run->effort++;
        if (run->watch && active && step->target != TARGET_EXIT && step->target <= pc)
            progress_repeat(w, step, active);
        bool time_is_up = run->steps > deadline.steps || run->effort > deadline.effort;
        bool stays_together = active == 0 || (active == lanes && step->target != TARGET_EXIT);
        if (w->num_strands > 0 || !stays_together || time_is_up) {
            split_at_jump(w, pc, lanes, active, time_is_up);
            return;
        }
        pc = active ? step->target : pc + 1;
    }
}

void warp_take_turn(Warp *w, int steps) {
    Deadline deadline = {w->run->steps + (uint64_t)steps, w->run->watch ? w->run->effort + TURN_EFFORT : UINT64_MAX};
    for (int i = 0; i < w->num_strands; i++)
        w->strands[i].paused = false;
    for (Strand strand; take_earliest(w, &strand);)
        run_strand(w, strand.pc, strand.lanes, deadline);
}
