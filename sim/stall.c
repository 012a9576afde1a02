#include "sim/stall.h"

#include "sim/barrier.h"
#include "sim/mbarrier.h"
#include "sim/report.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_BLOCKS_SHOWN = 4 };

/* Warps of one block that wait at one step for one thing. */
typedef struct Waiters {
    const Step *step;
    const char *reason;
    uint32_t warps;
    Lanes lanes; /* 0 for all that are live */
    const Mbarrier *suspect;
} Waiters;

static const Mbarrier *awaited_barrier(Warp *w, const Step *step, int lane) {
    return mbarrier_at(w, step, lane, SPACE_SHARED, operand32(w, step, 0)[lane]);
}

/* The mbarrier that the strand waits for, if its phase has got part of the way: then a count is probably wrong. */
static const Mbarrier *suspect_barrier(Warp *w, const Strand *strand) {
    const Step *step = &w->run->code.steps.items[strand->pc];
    if (step->inst->op != THREAD_MBARRIER_WAIT)
        return NULL;
    const Mbarrier *barrier = awaited_barrier(w, step, trailing_zeros(strand->lanes));
    return barrier->pending < barrier->expected || barrier->bytes != 0 ? barrier : NULL;
}

static void describe_suspect(const Run *run, const Mbarrier *barrier) {
    if (barrier->pending < barrier->expected)
        note_at(run->c, barrier->last_arrival->site, "its last arrival was here");
    VEC_EACH (region, &run->kernel->shared_regions)
        if (barrier->pending > 0 && region->site && region_holds(region, barrier->offset))
            note_at(run->c, region->site, "its count is set here");
}

static const char *mbarrier_reason(Warp *w, const Step *step, int lane) {
    const Mbarrier *barrier = awaited_barrier(w, step, lane);
    Text text = {.c = w->run->c};
    text_printf(&text, "for phase %u of %s, which ", barrier->phase, name_mbarrier(w->run, barrier));
    if (barrier->pending > 0)
        text_printf(&text, "lacks %d of its %d arrival%s%s", barrier->pending, barrier->expected,
                    plural(barrier->expected), barrier->bytes ? " and " : "");
    if (barrier->bytes > 0)
        text_printf(&text, "expects %d more bytes than were sent", barrier->bytes);
    if (barrier->bytes < 0)
        text_printf(&text, "was sent %d more bytes than it expects", -barrier->bytes);
    return text_string(&text);
}

static const char *cluster_reason(const Warp *w) {
    int missing = 0;
    for (int i = 0; i < w->run->warps_per_cluster; i++) {
        const Warp *other = &w->cta->cluster->warps[i];
        missing += __builtin_popcount(other->live & ~other->cluster_arrived);
    }
    return format_string(w->run->c, "at the cluster's barrier, which lacks %d thread%s", missing, plural(missing));
}

static const char *semaphore_reason(const Warp *w, const Step *step, int lane) {
    Place place = locate_semaphore(w, step, lane);
    return format_string(w->run->c, "for the semaphore at %s to become %d; it is %d",
                         name_place(w->run, step->inst, place), (int)operand32(w, step, 1)[lane],
                         *(const int32_t *)place.data);
}

static const char *warp_group_reason(Warp *w, const Step *step) {
    const Warp *first = warp_group_of(w);
    uint32_t absent = 0;
    for (const Warp *other = first; other < first + WARPS_PER_GROUP; other++)
        if (other->meeting != MEETING_WAITING || other->meeting_step != step)
            absent |= 1u << other->index;
    if (absent)
        return format_string(w->run->c, "for %s, since the whole warp group must run this",
                             name_set(w->run->c, "warp", absent));
    return format_string(w->run->c, "for %d more registers per thread, but the other warp groups have given up only %d",
                         step->inst->sync.count - w->registers, w->cta->free_registers);
}

static const char *waiting_reason(Warp *w, const Step *step, Lanes lanes) {
    Compiler *c = w->run->c;
    int lane = trailing_zeros(lanes);
    Lanes members = w->live;
    switch (step->inst->op) {
    case THREAD_MBARRIER_WAIT:
        return mbarrier_reason(w, step, lane);
    case THREAD_CLUSTER_WAIT:
        return cluster_reason(w);
    case THREAD_AWAIT_VALUE:
        return semaphore_reason(w, step, lane);
    case THREAD_SHUFFLE:
        members &= operand32(w, step, 2)[lane];
        break;
    case THREAD_WARP_SYNC:
        members &= w->sync_members[lane];
        break;
    default:
        break;
    }
    if (w->meeting != MEETING_WAITING)
        return format_string(c, "for %s of the same warp",
                             members & ~lanes ? name_set(c, "lane", members & ~lanes) : "lanes");
    if (step->inst->op != THREAD_BARRIER)
        return warp_group_reason(w, step);
    int id = w->meeting_barrier;
    return format_string(c, "at barrier %d, which has %d of its %d threads", id, w->cta->barriers[id].arrived,
                         barrier_threads(w->cta, id));
}

static void describe_block(Run *run, Cta *cta) {
    Compiler *c = run->c;
    VEC(Waiters) groups = {0};
    uint32_t exited = 0;
    for (Warp *w = cta->warps; w < cta->warps + run->warps_per_cta; w++) {
        exited |= w->live ? 0 : 1u << w->index;
        for (const Strand *strand = w->strands; strand < w->strands + w->num_strands; strand++) {
            const Step *step = &run->code.steps.items[strand->pc];
            Waiters fresh = {step, waiting_reason(w, step, strand->lanes), 1u << w->index,
                             strand->lanes == w->live ? 0 : strand->lanes, suspect_barrier(w, strand)};
            Waiters *last = groups.count > 0 ? &groups.items[groups.count - 1] : NULL;
            if (last && last->step == step && last->lanes == fresh.lanes && strcmp(last->reason, fresh.reason) == 0)
                last->warps |= fresh.warps;
            else
                VEC_PUSH(c, &groups, fresh);
        }
    }
    const char *block = name_block(run, cta->index);
    VEC_EACH (group, &groups) {
        const char *lanes = group->lanes ? format_string(c, "%s of ", name_set(c, "lane", group->lanes)) : "";
        bool one = is_power_of_two(group->lanes ? group->lanes : group->warps);
        note_at(c, group->step->inst->site, "%s%s of %s wait%s %s", lanes, name_set(c, "warp", group->warps), block,
                one ? "s" : "", group->reason);
        if (group->suspect)
            describe_suspect(run, group->suspect);
    }
    if (exited)
        report(c, SEVERITY_NOTE, NULL, "%s of %s %s exited", name_set(c, "warp", exited), block,
               is_power_of_two(exited) ? "has" : "have");
}

/* A wait at a plain barrier is more often a consequence of another wait than the cause. */
static int suspicion(Warp *w, const Strand *strand) {
    ThreadOp op = w->run->code.steps.items[strand->pc].inst->op;
    bool is_plain = op == THREAD_BARRIER || op == THREAD_CLUSTER_WAIT || op == THREAD_WARP_SYNC;
    return !is_plain + (suspect_barrier(w, strand) != NULL);
}

static const Site *likeliest_cause(const Run *run, const Cluster *cluster) {
    const Site *chosen = NULL;
    int highest = -1;
    for (Warp *w = cluster->warps; w < cluster->warps + run->warps_per_cluster; w++) {
        for (const Strand *strand = w->strands; strand < w->strands + w->num_strands; strand++) {
            if (suspicion(w, strand) > highest) {
                highest = suspicion(w, strand);
                chosen = run->code.steps.items[strand->pc].inst->site;
            }
        }
    }
    return chosen;
}

void fail_deadlock(Run *run, uint64_t unstarted) {
    Compiler *c = run->c;
    report(c, SEVERITY_ERROR, likeliest_cause(run, run->resident.items[0]),
           "deadlock: every warp that has not exited waits for something that will never happen");
    int blocks = 0, shown = max_int(MAX_BLOCKS_SHOWN / run->ctas_per_cluster, 1) * run->ctas_per_cluster;
    VEC_EACH (cluster, &run->resident)
        for (int rank = 0; rank < run->ctas_per_cluster; rank++)
            if (blocks++ < shown)
                describe_block(run, &(*cluster)->ctas[rank]);
    if (blocks > shown)
        report(c, SEVERITY_NOTE, NULL, "not shown: %d more resident block%s", blocks - shown, plural(blocks - shown));
    if (run->options->num_blocks > 0)
        report(c, SEVERITY_NOTE, NULL, "only the chosen blocks were run; they may be waiting for others");
    else if (unstarted > 0)
        report(c, SEVERITY_NOTE, NULL,
               "the simulator's %d SM%s hold%s only these; %" PRIu64 " more cannot start until one ends",
               run->options->sm_count, plural(run->options->sm_count), run->options->sm_count == 1 ? "s" : "",
               unstarted * run->ctas_per_cluster);
    compiler_fail(c, FAILURE_SCRIPT);
}
