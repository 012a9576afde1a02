/* PTX for barriers, fences and waits. */
#include "backend_ptx/ptx_printer.h"

static const struct {
    const char *prefix, *suffix;
} queues[] = {
    [QUEUE_COPY_ASYNC] = {"cp.async", ""},
    [QUEUE_BULK] = {"cp.async.bulk", ""},
    [QUEUE_WGMMA] = {"wgmma", ".sync.aligned"},
};

static bool has_sm90(const Printer *p) {
    return target_has(p->entry.kernel->target, FEATURE_SM90);
}

/* Before sm_90 an mbarrier has only its usual order, which is the stronger one, and the block is the only scope. */
static void write_mbarrier_order(Printer *p, Order usual) {
    const SyncInfo *sync = &p->inst->sync;
    Order order = sync->order == ORDER_RELAXED ? ORDER_RELAXED : usual;
    if (has_sm90(p) && (order != usual || sync->scope != SCOPE_CTA))
        ptx_write(p, ".#s.#s", order_words[order], scope_words[sync->scope]);
}

static void print_mbarrier_arrive(Printer *p) {
    const Inst *inst = p->inst;
    bool expects = inst->op == THREAD_MBARRIER_EXPECT;
    const Value *count = inst->operands[1];
    ptx_write(p, "\t#gmbarrier.arrive#s", expects ? ".expect_tx" : "");
    write_mbarrier_order(p, ORDER_RELEASE);
    ptx_write(p, ".shared#s.b64 _, [#r]", inst->sync.remote ? "::cluster" : "", inst->operands[0]);
    if (expects || !value_is_constant(count) || count->bits != 1)
        ptx_write(p, ", #v", count);
    ptx_write(p, ";\n");
}

/* Repeats a test until it sets `done`. Lanes whose guard fails go past the loop. */
static void print_wait_loop(Printer *p) {
    const Inst *inst = p->inst;
    int again = ptx_new_label(p), past = ptx_new_label(p);
    if (inst->guard)
        ptx_write(p, "\t@!#r bra #L;\n", inst->guard, past);
    ptx_write(p, "#L:\n\t{ .reg .pred done; ", again);
    if (inst->op == THREAD_AWAIT_VALUE) {
        ptx_write(p, ".reg .b32 t; ld.acquire.gpu.b32 t, [#r]; setp.eq.b32 done, t, #v", inst->operands[0],
                  inst->operands[1]);
    } else {
        ptx_write(p, "mbarrier.#s.parity", has_sm90(p) ? "try_wait" : "test_wait");
        write_mbarrier_order(p, ORDER_ACQUIRE);
        ptx_write(p, ".shared.b64 done, [#r], #v", inst->operands[0], inst->operands[1]);
    }
    ptx_write(p, "; @!done bra #L; }\n", again);
    if (inst->guard)
        ptx_write(p, "#L:\n", past);
}

/* Indices are not checked, and ptxas refuses such a number even in a branch that is never taken. */
static bool names_no_barrier(const Inst *inst) {
    return (inst->op == THREAD_BARRIER || inst->op == THREAD_BARRIER_ARRIVE) &&
           inst->operands[0]->kind == VALUE_CONSTANT && inst->operands[0]->bits >= NUM_NAMED_BARRIERS;
}

bool ptx_print_sync(Printer *p) {
    const Inst *inst = p->inst;
    const SyncInfo *sync = &inst->sync;
    Value *const *x = inst->operands;
    if (names_no_barrier(inst)) {
        ptx_line(p, "trap");
        return true;
    }
    switch (inst->op) {
    case THREAD_COMMIT:
        ptx_line(p, "#s.commit_group#s", queues[sync->queue].prefix, queues[sync->queue].suffix);
        break;
    case THREAD_WAIT:
        if (sync->queue >= QUEUE_TMEM_LOAD)
            ptx_line(p, "tcgen05.wait::#s.sync.aligned", sync->queue == QUEUE_TMEM_LOAD ? "ld" : "st");
        else
            ptx_line(p, "#s.wait_group#s#s #d", queues[sync->queue].prefix, queues[sync->queue].suffix,
                     sync->queue == QUEUE_BULK && sync->read_only ? ".read" : "", sync->count);
        break;
    case THREAD_FENCE:
        if (sync->fence >= FENCE_BEFORE_SYNC)
            ptx_line(p, "tcgen05.fence::#s", fence_words[sync->fence]);
        else
            ptx_line(p, sync->fence == FENCE_WGMMA ? "#s.fence.sync.aligned" : "fence.#s", fence_words[sync->fence]);
        break;
    case THREAD_BARRIER:
        if (inst->num_results == 0)
            ptx_line(p, sync->count ? "bar.sync #v, #d" : "bar.sync #v", x[0], sync->count);
        else if (sync->count)
            ptx_line(p, "bar.red.or.pred #v, #v, #d, #r", inst->results[0], x[0], sync->count, x[1]);
        else
            ptx_line(p, "bar.red.or.pred #v, #v, #r", inst->results[0], x[0], x[1]);
        break;
    case THREAD_BARRIER_ARRIVE:
        ptx_line(p, "bar.arrive #v, #d", x[0], sync->count);
        break;
    case THREAD_WARP_SYNC:
        ptx_line(p, "bar.warp.sync #v", x[0]);
        break;
    case THREAD_CLUSTER_ARRIVE:
        ptx_line(p, "barrier.cluster.arrive.#s", sync->order == ORDER_RELAXED ? "relaxed" : "release");
        break;
    case THREAD_CLUSTER_WAIT:
        ptx_line(p, "barrier.cluster.wait.acquire");
        break;
    case THREAD_MBARRIER_INIT:
        ptx_line(p, "mbarrier.init.shared.b64 [#r], #v", x[0], x[1]);
        break;
    case THREAD_MBARRIER_ARRIVE:
    case THREAD_MBARRIER_EXPECT:
        print_mbarrier_arrive(p);
        break;
    case THREAD_MBARRIER_WAIT:
    case THREAD_AWAIT_VALUE:
        print_wait_loop(p);
        break;
    case THREAD_SET_REGISTERS:
        ptx_line(p, "setmaxnreg.#s.sync.aligned.u32 #d", sync->increase ? "inc" : "dec", sync->count);
        break;
    case THREAD_LAUNCH_DEPENDENTS:
        ptx_line(p, "griddepcontrol.launch_dependents");
        break;
    case THREAD_AWAIT_PREVIOUS_GRID:
        ptx_line(p, "griddepcontrol.wait");
        break;
    default:
        return false;
    }
    return true;
}
