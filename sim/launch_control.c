/* Cluster launch control. A request gets the next cluster that has not started. One in four is refused although there
 * is one, as a GPU may do. The response is opaque, and travels as a bulk load does. */
#include "sim/bulk.h"
#include "sim/check/check.h"
#include "sim/handlers.h"
#include "sim/mbarrier.h"
#include "sim/progress.h"
#include "sim/report.h"
#include "sim/schedule.h"

#include <string.h>

enum { REFUSAL_ODDS = 4 };
/* A response is the index of the cluster's first block, and one of these. */
enum { VERDICT_WORD = 3, GRANTED = 0x7FFE7FF1, REFUSED = 0x7FFE7FF0 };

static void land_response(Async *op, Lanes lanes) {
    (void)lanes;
    memcpy(op->bulk.shared.data, op->bulk.coordinates, CANCEL_RESPONSE_BYTES);
    if (op->warp->check)
        check_load_landed(op);
    mbarrier_receive(op->bulk.barrier, CANCEL_RESPONSE_BYTES);
}

static void send_response(Warp *w, const Step *step, unsigned lane, const uint32_t *response, int rank) {
    uint32_t target = operand32(w, step, 0)[lane], barrier = operand32(w, step, 1)[lane];
    bool multicasts = step->inst->index;
    Space space = multicasts ? SPACE_CLUSTER : SPACE_SHARED;
    Request request = {space, multicasts ? address_in_block(target, rank) : target, CANCEL_RESPONSE_BYTES,
                       CANCEL_RESPONSE_BYTES};
    Async *op = async_new(w, step, lane_bit(lane), land_response);
    op->bulk.shared = locate(w, step, (int)lane, request);
    op->bulk.barrier = mbarrier_at(w, step, (int)lane, space, multicasts ? address_in_block(barrier, rank) : barrier);
    memcpy(op->bulk.coordinates, response, CANCEL_RESPONSE_BYTES);
    if (w->check) {
        check_issue(op);
        check_async_access(w, op->writes, ANY_LANE, op->bulk.shared, CANCEL_RESPONSE_BYTES);
        check_load_issued(op);
    }
    bulk_send_load(op);
}

Lanes run_try_cancel(Warp *w, const Step *step, Lanes active) {
    Run *run = w->run;
    EACH_LANE (lane, active) {
        if (w->cta->saw_refusal)
            fault(w, step, (int)lane,
                  "this clc.try_cancel comes after the block has seen a refusal, which is undefined");
        uint32_t response[] = {POISON, POISON, POISON, REFUSED};
        uint64_t id;
        if (random_below(&w->cta->cluster->random, REFUSAL_ODDS) != 0 && cancel_cluster(run, &id)) {
            block_index(run, id, 0, response);
            response[VERDICT_WORD] = GRANTED;
            progress_note(run);
        }
        for (int rank = 0; rank < (step->inst->index ? run->ctas_per_cluster : 1); rank++)
            send_response(w, step, lane, response, rank);
    }
    return 0;
}

Lanes run_query_cancel(Warp *w, const Step *step, Lanes active) {
    int field = step->inst->index;
    EACH_LANE (lane, active) {
        uint32_t verdict = operand32(w, step, VERDICT_WORD)[lane];
        if (verdict != GRANTED && verdict != REFUSED)
            fault(w, step, (int)lane,
                  "clc.query_response finds no response here; wait for the mbarrier of clc.try_cancel first");
        w->cta->saw_refusal |= verdict == REFUSED;
        uint32_t answer = field == CANCEL_GRANTED ? 1 : operand32(w, step, field)[lane];
        set_result_bits(w, step, 0, lane, verdict == GRANTED ? answer : 0);
    }
    return 0;
}
