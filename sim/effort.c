#include "sim/effort.h"

/* The checker and the meter follow every access to memory. */
static int access_effort(const Run *run, int plain, int followed) {
    return run->options->check || run->options->count_costs ? followed : plain;
}

int effort_of_chunk(const Run *run) {
    return access_effort(run, 5, 32);
}

int effort_of(const Run *run, const Inst *inst) {
    switch (inst->op) {
    case THREAD_LOAD:
    case THREAD_STORE:
    case THREAD_ATOMIC:
        return access_effort(run, 50 + 3 * inst->memory.bytes, 150 + 24 * inst->memory.bytes);
    case THREAD_COPY_ASYNC:
        return access_effort(run, 200, 1000);
    case THREAD_LOAD_MATRIX:
    case THREAD_STORE_MATRIX:
        return access_effort(run, 40, 500);
    case THREAD_MBARRIER_ARRIVE:
    case THREAD_MBARRIER_EXPECT:
    case THREAD_MBARRIER_WAIT:
    case THREAD_AWAIT_VALUE:
        return access_effort(run, 25, 100);
    case THREAD_MMA:
    case THREAD_PRINT:
        return 150;
    case THREAD_WGMMA:
        return (16 + inst->mma.n) * (dtype_bits(inst->mma.a) == 8 ? 50 : access_effort(run, 12, 40));
    case THREAD_APPROX:
    case THREAD_CONVERT:
    case THREAD_BARRIER:
    case THREAD_CLUSTER_ARRIVE:
        return 20;
    case THREAD_DIV:
    case THREAD_REM:
    case THREAD_BIT_EXTRACT:
    case THREAD_BIT_INSERT:
    case THREAD_PERMUTE:
    case THREAD_SHUFFLE:
        return 8;
    default:
        return inst->type == DTYPE_F16 || inst->type == DTYPE_BF16 ? 20 : inst->type == DTYPE_F64 ? 4 : 2;
    }
}
