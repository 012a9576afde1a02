/* A launch makes progress when a block finishes, or global memory is touched anew. The step limit counts from there.
 * Running up to it can take minutes, so the loops are watched meanwhile. A loop is closing if an integer comparison
 * that it ends on gets nearer to flipping with every trip, fast enough to flip within the limit. A launch that neither
 * progresses nor closes a loop for a few reviews in a row is given up. */
#include "sim/progress.h"

#include "sim/address.h"
#include "sim/report.h"

#include <inttypes.h>

enum {
    UNWATCHED_EFFORT = REVIEW_EFFORT / 4, /* most blocks finish within this, and pay nothing for the watch */
    MAX_STUCK_REVIEWS = 4,
    LINE_SHIFT = 8,
};

/* When a line of global memory was last touched, as values of Watch's counters. */
typedef struct Line {
    uint32_t written, touched;
} Line;

/* One warp's trips around one loop, since it entered it or the launch last progressed. Times are `Run.steps`. */
typedef struct Trips {
    uint64_t count, first_time, last_time;
    int lane;
    uint64_t first_gaps[MAX_LOOP_EXITS], last_gaps[MAX_LOOP_EXITS];
    bool wanders[MAX_LOOP_EXITS];
} Trips;

typedef struct Watch {
    Line **lines; /* by allocation */
    /* A line is new to write once in each era. Inputs are read again for each tile of an output, so every new write
     * makes all lines new to read. */
    uint32_t era, writes;
    uint64_t reviewed_time, reviewed_effort;
    bool met_new_loop; /* a warp has gone on from one loop to another, since the last review */
    int stuck_reviews;
} Watch;

static void restart_count(Run *run) {
    run->steps_at_progress = run->steps;
    run->effort_at_progress = run->effort;
}

void progress_note(Run *run) {
    restart_count(run);
    if (run->watch) {
        run->watch->era++;
        run->watch->writes++;
    }
}

void progress_touch(Run *run, const Step *step, Place place) {
    Watch *watch = run->watch;
    Line **lines = &watch->lines[place.allocation - run->global->allocations];
    if (!*lines)
        *lines = NEW_ARRAY(run->c, Line, (place.allocation->bytes >> LINE_SHIFT) + 1);
    Line *line = &(*lines)[place.offset >> LINE_SHIFT];
    ThreadOp op = step->inst->op;
    if ((op == THREAD_STORE || op == THREAD_ATOMIC || op == THREAD_BULK_STORE) && line->written != watch->era) {
        line->written = watch->era;
        watch->writes++;
    }
    if (line->touched != watch->writes) {
        line->touched = watch->writes;
        restart_count(run);
    }
}

/* The distance between the two sides of a comparison. */
static uint64_t gap_of(const Warp *w, const Step *comparison, int lane) {
    Dtype type = comparison->inst->type;
    uint64_t sign = dtype_is_signed(type) ? (uint64_t)1 << (dtype_bits(type) - 1) : 0;
    uint64_t a = operand_bits(w, comparison, 0, lane) ^ sign, b = operand_bits(w, comparison, 1, lane) ^ sign;
    return a > b ? a - b : b - a;
}

static bool are_current(const Warp *w, int loop) {
    const Loop *loops = w->run->code.loops.items;
    uint64_t time = w->trips[loop].last_time;
    for (int outer = loops[loop].outer; outer != NO_LOOP; outer = loops[outer].outer)
        if (w->trips[outer].last_time > time)
            return false;
    return time > w->run->steps_at_progress;
}

void progress_repeat(Warp *w, const Step *jump, Lanes lanes) {
    Run *run = w->run;
    if (w->trips)
        run->watch->met_new_loop |= w->trips[jump->loop].count == 0;
    else
        w->trips = NEW_ARRAY(run->c, Trips, run->code.loops.count);
    const Loop *loop = &run->code.loops.items[jump->loop];
    Trips *trips = &w->trips[jump->loop];
    if (!are_current(w, jump->loop) || !(lanes & lane_bit(trips->lane)))
        *trips = (Trips){.first_time = run->steps, .lane = trailing_zeros(lanes)};
    for (int i = 0; i < loop->num_exits; i++) {
        uint64_t gap = gap_of(w, &run->code.steps.items[loop->exits[i]], trips->lane);
        if (trips->count == 0)
            trips->first_gaps[i] = gap;
        else
            trips->wanders[i] |= gap >= trips->last_gaps[i];
        trips->last_gaps[i] = gap;
    }
    trips->count++;
    trips->last_time = run->steps;
}

static uint64_t step_limit(const Run *run) {
    return run->options->step_limit ? run->options->step_limit : SIM_DEFAULT_STEP_LIMIT;
}

static bool has_passed_limit(const Run *run) {
    return run->steps - run->steps_at_progress > step_limit(run);
}

static bool is_closing(const Warp *w, int loop) {
    const Run *run = w->run;
    const Trips *trips = &w->trips[loop];
    if (!are_current(w, loop))
        return true;
    if (trips->count == 1) /* which shows nothing yet */
        return !has_passed_limit(run);
    double spent = (double)(run->steps - run->steps_at_progress), time = (double)(trips->last_time - trips->first_time);
    for (int i = 0; i < run->code.loops.items[loop].num_exits; i++) {
        double left = (double)trips->last_gaps[i], closed = (double)(trips->first_gaps[i] - trips->last_gaps[i]);
        if (!trips->wanders[i] && spent + left / closed * time <= (double)step_limit(run))
            return true;
    }
    return false;
}

typedef struct Verdict {
    bool is_closing;
    const Warp *suspect;
    int loop; /* the suspect's */
} Verdict;

/* Judges the outermost loop that has repeated since the last review, and those around it. The loops inside have ended
 * since, so they are not endless. */
static void judge_strand(Verdict *verdict, const Warp *w, const Strand *strand) {
    const Run *run = w->run;
    int culprit = NO_LOOP;
    bool has_repeated = false;
    for (int loop = run->code.steps.items[strand->pc].loop; loop != NO_LOOP; loop = run->code.loops.items[loop].outer) {
        if (w->trips[loop].last_time > run->watch->reviewed_time) {
            has_repeated = true;
            culprit = NO_LOOP;
        }
        if (!is_closing(w, loop))
            culprit = loop;
    }
    verdict->is_closing |= has_repeated && culprit == NO_LOOP;
    if (culprit != NO_LOOP && !verdict->suspect) {
        verdict->suspect = w;
        verdict->loop = culprit;
    }
}

static Verdict judge_launch(const Run *run) {
    Verdict verdict = {.is_closing = run->watch->met_new_loop};
    VEC_EACH (cluster, &run->resident)
        for (const Warp *w = (*cluster)->warps; w < (*cluster)->warps + run->warps_per_cluster; w++)
            for (int i = 0; w->trips && i < w->num_strands; i++)
                judge_strand(&verdict, w, &w->strands[i]);
    return verdict;
}

static _Noreturn void give_up(const Run *run, Verdict verdict, const char *passes, const char *advice) {
    fault(verdict.suspect, &run->code.steps.items[run->code.loops.items[verdict.loop].end], WHOLE_WARP,
          "this loop seems endless: it %s the simulator's step limit of %" PRIu64
          " warp instructions in which no block finishes and no new global memory is touched%s",
          passes, step_limit(run), advice);
}

static void begin_watch(Run *run) {
    run->watch = NEW(run->c, Watch);
    *run->watch = (Watch){.lines = NEW_ARRAY(run->c, Line *, run->global->count), .era = 1, .writes = 1};
    restart_count(run);
}

Pace progress_review(Run *run) {
    Watch *watch = run->watch;
    if (!watch) {
        uint64_t steps = run->steps - run->steps_at_progress;
        if (run->effort - run->effort_at_progress > UNWATCHED_EFFORT || steps > step_limit(run) / 16)
            begin_watch(run);
        return PACE_NORMAL;
    }
    if (has_passed_limit(run)) {
        Verdict verdict = judge_launch(run);
        if (verdict.suspect)
            give_up(run, verdict, "has passed", "");
    }
    if (run->effort_at_progress > watch->reviewed_effort) {
        watch->reviewed_time = run->steps_at_progress;
        watch->reviewed_effort = run->effort_at_progress;
        watch->stuck_reviews = 0;
    }
    if (run->effort - watch->reviewed_effort < REVIEW_EFFORT)
        return run->effort - run->effort_at_progress > UNWATCHED_EFFORT ? PACE_SLOW : PACE_NORMAL;

    Verdict verdict = judge_launch(run);
    watch->reviewed_time = run->steps;
    watch->reviewed_effort = run->effort;
    watch->met_new_loop = false;
    watch->stuck_reviews = verdict.is_closing ? 0 : watch->stuck_reviews + 1;
    /* A limit that the user has chosen is run up to. An attempt that is given up is only run again on one thread. */
    int allowed = run->attempt ? 1 : MAX_STUCK_REVIEWS;
    if (watch->stuck_reviews >= allowed && verdict.suspect && !run->options->step_limit)
        give_up(run, verdict, "shows no sign of ending within", "; if it does end, set the step limit yourself");
    return verdict.is_closing ? PACE_NORMAL : PACE_STUCK;
}
