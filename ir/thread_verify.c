/* Checks thread IR: that values are visible where they are used, that each instruction has the operands, results and
 * types of its op, and that the target has it. */
#include "base/diagnostic.h"
#include "base/integer.h"
#include "ir/thread.h"

enum { WORD_BYTES = 4, MAX_ACCESS_BYTES = 16, MAX_WGMMA_N = 256, MIN_SET_REGISTERS = 24, MAX_SET_REGISTERS = 256 };

/* The sets of instruction types that rows name. */
enum {
    PREDICATE = 1 << 0,
    WORD = 1 << 1,
    LONG = 1 << 2,
    REAL = 1 << 3,
    PAIR = 1 << 4,
    INTEGER = WORD | LONG,
    NUMBER = INTEGER | REAL | PAIR,
};

typedef struct Signature {
    const char *operands, *results;
    unsigned types, feature;
} Signature;

static const Signature signatures[NUM_THREAD_OPS] = {
#define THREAD_OP(id, name, operands, results, types, effects, feature) \
    [THREAD_##id] = {operands, results, types, feature},
#include "ir/thread_ops.def"
#undef THREAD_OP
};

typedef struct Verifier {
    Compiler *c;
    const ThreadKernel *kernel;
    bool *visible; /* by value id */
    int loop_depth;
    bool is_simulated; /* the code being checked */
    const Inst *inst;
    int next_operand;
    bool results_checked;
} Verifier;

static void require(const Verifier *v, bool holds, const char *fault) {
    if (!holds)
        fail_internal(v->c, v->inst->site, "thread IR: %s %s", thread_op_name(v->inst->op), fault);
}

static void require_feature(const Verifier *v, bool needed, Feature feature) {
    if (needed && !target_has(v->kernel->target, feature))
        fail_internal(v->c, v->inst->site, "thread IR: %s lacks this form of %s", v->kernel->target->name,
                      thread_op_name(v->inst->op));
}

static void check_value(const Verifier *v, const Value *value, RegisterClass class) {
    require(v, value && value->class == class, "has an operand of the wrong class");
    if (value_is_constant(value))
        return;
    require(v, value->id >= 0 && value->id < v->kernel->num_values, "uses a value of another kernel");
    require(v, value->kind == VALUE_VARIABLE || v->visible[value->id], "uses a value that is not visible");
}

static int operands_left(const Verifier *v) {
    return v->inst->num_operands - v->next_operand;
}

static void take_operands(Verifier *v, RegisterClass class, int count) {
    require(v, count <= operands_left(v), "has too few operands");
    while (count-- > 0)
        check_value(v, v->inst->operands[v->next_operand++], class);
}

static void expect_results(Verifier *v, RegisterClass class, int count) {
    require(v, v->inst->num_results == count, "has the wrong number of results");
    for (int i = 0; i < count; i++)
        require(v, v->inst->results[i]->class == class, "has a result of the wrong class");
    v->results_checked = true;
}

static unsigned type_set(Dtype type) {
    switch (type) {
    case DTYPE_BOOL:
        return PREDICATE;
    case DTYPE_I32:
    case DTYPE_U32:
        return WORD;
    case DTYPE_I64:
    case DTYPE_U64:
        return LONG;
    case DTYPE_F32:
    case DTYPE_F64:
        return REAL;
    default:
        return type == DTYPE_F16 || type == DTYPE_BF16 ? PAIR : 0;
    }
}

static bool is_float8(Dtype dtype) {
    return dtype == DTYPE_F8E4M3 || dtype == DTYPE_F8E5M2;
}

static void check_signature(Verifier *v, Signature signature) {
    Dtype type = v->inst->type;
    require(v, !signature.types || (signature.types & type_set(type)), "does not take this type");
    require_feature(v, signature.feature, (Feature)signature.feature);
    for (const char *letter = signature.operands; *letter && *letter != '*'; letter++)
        take_operands(v, lettered_class(*letter, type), 1);
    if (*signature.results != '*')
        expect_results(v, lettered_class(*signature.results, type), *signature.results ? 1 : 0);
}

static void check_convert(Verifier *v) {
    Dtype from = v->inst->convert.from, to = v->inst->type;
    bool is_scalar = (type_set(from) & (INTEGER | REAL)) && (type_set(to) & (INTEGER | REAL));
    bool packs = from == DTYPE_F32 && (type_set(to) == PAIR || is_float8(to));
    bool widens = (from == DTYPE_F16 && to == DTYPE_F32) || (is_float8(from) && to == DTYPE_F16);
    require(v, is_scalar || packs || widens, "cannot convert between these types");
    require_feature(v, is_float8(from) || is_float8(to), FEATURE_FP8);
    take_operands(v, register_class(from), packs ? 2 : 1);
}

static void check_mma(Verifier *v) {
    const Inst *inst = v->inst;
    int accumulators = inst->mma.is_m8n8k4 || inst->type == DTYPE_F16 ? 2 : 4;
    require(v, inst->type == DTYPE_F64 || !inst->mma.is_m8n8k4, "only float64 has this shape");
    require_feature(v, inst->type == DTYPE_F64 && !inst->mma.is_m8n8k4, FEATURE_SM90);
    require_feature(v, is_float8(inst->mma.a), FEATURE_FP8);
    take_operands(v, register_class(inst->type), mma_a_registers(inst) + mma_b_registers(inst) + accumulators);
    expect_results(v, register_class(inst->type), accumulators);
}

static void check_wgmma(Verifier *v) {
    const MmaInfo *mma = &v->inst->mma;
    require(v, mma->n > 0 && mma->n <= MAX_WGMMA_N && mma->n % 8 == 0, "has no such N");
    require(v, dtype_bits(mma->a) == 16 || !(mma->a_transposed || mma->b_transposed), "cannot transpose this type");
    take_operands(v, mma->a_in_registers ? CLASS_32 : CLASS_64, mma->a_in_registers ? 4 : 1);
    take_operands(v, CLASS_64, 1);
    take_operands(v, CLASS_PREDICATE, 1);
    take_operands(v, CLASS_32, mma->n / (v->inst->type == DTYPE_F16 ? 4 : 2));
    for (int i = wgmma_first_accumulator(v->inst); i < v->inst->num_operands; i++)
        require(v, v->inst->operands[i]->kind == VALUE_VARIABLE, "accumulates into something that is not a variable");
}

static void check_matrix_access(Verifier *v) {
    bool loads = v->inst->op == THREAD_LOAD_MATRIX;
    int count = loads ? v->inst->num_results : operands_left(v);
    require(v, count == 1 || count == 2 || count == 4, "moves 1, 2 or 4 matrices");
    take_operands(v, CLASS_32, loads ? 0 : count);
    expect_results(v, CLASS_32, loads ? count : 0);
}

static void take_address(Verifier *v) {
    const MemoryInfo *memory = &v->inst->memory;
    require(v, is_power_of_two(memory->bytes) && memory->bytes <= MAX_ACCESS_BYTES, "has no such width");
    require_feature(v, memory->space == SPACE_CLUSTER || memory->scope == SCOPE_CLUSTER, FEATURE_SM90);
    take_operands(v, memory->space == SPACE_SHARED || memory->space == SPACE_CLUSTER ? CLASS_32 : CLASS_64, 1);
}

static void check_load_store(Verifier *v) {
    const Inst *inst = v->inst;
    take_address(v);
    bool loads = inst->op == THREAD_LOAD, is_long = inst->type == DTYPE_U64 && inst->memory.bytes > WORD_BYTES;
    require(v, inst->memory.order != ORDER_ACQ_REL && inst->memory.order != (loads ? ORDER_RELEASE : ORDER_ACQUIRE),
            "cannot have this memory order");
    RegisterClass class = is_long ? CLASS_64 : CLASS_32;
    int count = ceil_div(inst->memory.bytes, is_long ? 2 * WORD_BYTES : WORD_BYTES);
    take_operands(v, class, !loads || inst->guard ? count : 0);
    expect_results(v, class, loads ? count : 0);
}

static void check_atomic(Verifier *v) {
    const Inst *inst = v->inst;
    AtomicOp op = inst->memory.atomic;
    take_address(v);
    bool takes_floats = op == ATOMIC_ADD || op == ATOMIC_EXCHANGE || op == ATOMIC_CAS;
    require(v, op != ATOMIC_NONE && (type_set(inst->type) & (takes_floats ? NUMBER : INTEGER)),
            "does not take this type");
    RegisterClass class = register_class(inst->type);
    bool is_half = inst->memory.bytes == 2 && type_set(inst->type) == PAIR && op != ATOMIC_EXCHANGE;
    require(v, is_half || inst->memory.bytes == (class == CLASS_64 ? 2 : 1) * WORD_BYTES, "has no such width");
    require_feature(v, inst->type == DTYPE_BF16 && op == ATOMIC_ADD, FEATURE_SM90);
    take_operands(v, class, op == ATOMIC_CAS ? 2 : 1);
    expect_results(v, class, min_int(inst->num_results, 1));
}

static void check_copy_async(Verifier *v) {
    int bytes = v->inst->memory.bytes;
    require(v, is_power_of_two(bytes) && bytes >= WORD_BYTES && bytes <= MAX_ACCESS_BYTES, "has no such width");
    take_operands(v, CLASS_32, min_int(operands_left(v), 1));
}

/* Takes the next operand, which must be there exactly if `present`. */
static void take_optional_operand(Verifier *v, RegisterClass class, bool present) {
    if (present)
        take_operands(v, class, 1);
    else
        require(v, !v->inst->operands[v->next_operand++], "has an operand that it does not read");
}

static void check_bulk(Verifier *v) {
    const Inst *inst = v->inst;
    int rank = inst->bulk.rank;
    bool loads = inst->op == THREAD_BULK_LOAD;
    require(v, rank >= 0 && rank <= MAX_MAP_RANK && inst->num_operands >= BULK_COORDS, "has the wrong rank");
    require(v, !inst->bulk.im2col || (loads && bulk_num_taps(inst) > 0), "has no such im2col form");
    take_optional_operand(v, CLASS_32, inst->op != THREAD_BULK_PREFETCH);
    take_optional_operand(v, CLASS_64, true);
    take_optional_operand(v, CLASS_32, rank == 0);
    take_optional_operand(v, CLASS_32, loads);
    take_optional_operand(v, CLASS_32, loads && inst->operands[BULK_MULTICAST]);
    take_optional_operand(v, CLASS_64, inst->operands[BULK_POLICY] != NULL);
    take_operands(v, CLASS_32, rank + bulk_num_taps(inst));
}

static void check_tmem_transfer(Verifier *v) {
    enum { MAX_REGISTERS = 128 };
    bool loads = v->inst->op == THREAD_TMEM_LOAD;
    int count = loads ? v->inst->num_results : operands_left(v);
    require(v, is_power_of_two(count) && count >= tmem_shape_registers(v->inst->tmem.shape) && count <= MAX_REGISTERS,
            "has no such number of repeats");
    take_operands(v, CLASS_32, loads ? 0 : count);
    expect_results(v, CLASS_32, loads ? count : 0);
}

static void check_tmem_mma(Verifier *v) {
    require(v, v->inst->num_operands > MMA_DESCRIPTOR, "has too few operands");
    take_operands(v, v->inst->operands[MMA_A]->class == CLASS_32 ? CLASS_32 : CLASS_64, 1);
    take_operands(v, CLASS_64, 1);
    take_operands(v, CLASS_32, 1);
    take_operands(v, CLASS_PREDICATE, 1);
    for (int operand = MMA_SCALE_A; operand <= MMA_SCALE_B; operand++)
        take_optional_operand(v, CLASS_32, mma_kinds[v->inst->tmem.kind].scale_block > 0);
    take_operands(v, CLASS_32, 1);
}

static void check_edit_map(Verifier *v) {
    MapEdit edit = v->inst->edit;
    require(v, edit.dim >= (edit.field == MAP_FIELD_STRIDE) && edit.dim < MAX_MAP_RANK, "has no such dimension");
    take_operands(v, edit.field == MAP_FIELD_EXTENT ? CLASS_32 : CLASS_64, 1);
}

static void check_inline_ptx(Verifier *v) {
    const Inst *inst = v->inst;
    require(v, !v->is_simulated, "has no substitute for the simulator");
    for (int i = 0; i < inst->num_operands; i++)
        take_operands(v, inst->inline_ptx.is_half[1 + i] ? CLASS_32 : inst->operands[i]->class, 1);
}

static void check_sync(Verifier *v) {
    const Inst *inst = v->inst;
    const SyncInfo *sync = &inst->sync;
    switch (inst->op) {
    case THREAD_COMMIT:
    case THREAD_WAIT:
        require_feature(v, sync->queue != QUEUE_COPY_ASYNC, sync->queue == QUEUE_WGMMA ? FEATURE_WGMMA : FEATURE_SM90);
        require_feature(v, sync->queue >= QUEUE_TMEM_LOAD, FEATURE_TCGEN05);
        break;
    case THREAD_FENCE:
        require_feature(v, true, sync->fence == FENCE_WGMMA ? FEATURE_WGMMA : FEATURE_SM90);
        require_feature(v, sync->fence >= FENCE_BEFORE_SYNC, FEATURE_TCGEN05);
        break;
    case THREAD_BARRIER:
    case THREAD_BARRIER_ARRIVE:
        require(v, sync->count % WARP_SIZE == 0 && (sync->count > 0 || inst->op == THREAD_BARRIER),
                "needs a number of whole warps");
        if (inst->op == THREAD_BARRIER) {
            int votes = min_int(operands_left(v), 1);
            take_operands(v, CLASS_PREDICATE, votes);
            expect_results(v, CLASS_PREDICATE, votes);
        }
        break;
    case THREAD_MBARRIER_ARRIVE:
    case THREAD_MBARRIER_EXPECT:
    case THREAD_MBARRIER_WAIT:
        require(v, sync->scope <= SCOPE_CLUSTER, "cannot reach beyond the cluster");
        require_feature(v, sync->remote || (inst->op == THREAD_MBARRIER_ARRIVE && inst->operands[1]->bits != 1),
                        FEATURE_SM90);
        break;
    case THREAD_SET_REGISTERS:
        require(v, sync->count >= MIN_SET_REGISTERS && sync->count <= MAX_SET_REGISTERS && sync->count % 8 == 0,
                "has no such count");
        require(v, v->kernel->entry_registers > 0, "needs the kernel's register count at entry");
        break;
    default:
        break;
    }
}

/* What a row cannot say. */
static void check_particulars(Verifier *v) {
    const Inst *inst = v->inst;
    switch (inst->op) {
    case THREAD_PARAMETER:
        require(v, inst->index >= 0 && inst->index < v->kernel->parameters.count, "does not exist");
        break;
    case THREAD_ADD:
    case THREAD_SUB:
    case THREAD_MUL:
        require_feature(v, inst->type == DTYPE_BF16, FEATURE_SM90);
        break;
    case THREAD_LOP3:
        require(v, value_is_constant(inst->operands[3]), "needs a constant table");
        break;
    case THREAD_CONVERT:
        check_convert(v);
        break;
    case THREAD_TO_GENERIC:
    case THREAD_FROM_GENERIC:
        require_feature(v, inst->memory.space == SPACE_CLUSTER, FEATURE_SM90);
        break;
    case THREAD_READ:
    case THREAD_ASSIGN:
        require(v, inst->operands[0]->kind == VALUE_VARIABLE, "needs a variable");
        break;
    case THREAD_MMA:
        check_mma(v);
        break;
    case THREAD_WGMMA:
        check_wgmma(v);
        break;
    case THREAD_LOAD_MATRIX:
    case THREAD_STORE_MATRIX:
        check_matrix_access(v);
        break;
    case THREAD_LOAD:
    case THREAD_STORE:
        check_load_store(v);
        break;
    case THREAD_ATOMIC:
        check_atomic(v);
        break;
    case THREAD_COPY_ASYNC:
        check_copy_async(v);
        break;
    case THREAD_BULK_LOAD:
    case THREAD_BULK_STORE:
    case THREAD_BULK_PREFETCH:
        check_bulk(v);
        break;
    case THREAD_TMEM_LOAD:
    case THREAD_TMEM_STORE:
        check_tmem_transfer(v);
        break;
    case THREAD_TMEM_MMA:
        check_tmem_mma(v);
        break;
    case THREAD_TMEM_COMMIT:
        take_operands(v, CLASS_32, min_int(operands_left(v), 1));
        break;
    case THREAD_EDIT_MAP:
        check_edit_map(v);
        break;
    case THREAD_INLINE_PTX:
        check_inline_ptx(v);
        break;
    case THREAD_PRINT:
        require(v, inst->text != NULL, "has no format");
        while (operands_left(v) > 0)
            take_operands(v, inst->operands[v->next_operand]->class == CLASS_64 ? CLASS_64 : CLASS_32, 1);
        break;
    case THREAD_BREAK:
    case THREAD_CONTINUE:
        require(v, v->loop_depth > 0, "is outside any loop");
        break;
    default:
        check_sync(v);
    }
}

static void check_inst(Verifier *v, const Inst *inst) {
    v->inst = inst;
    v->next_operand = 0;
    v->results_checked = false;
    Effects effects = thread_op_effects(inst->op);
    bool nests = inst->op == THREAD_IF || inst->op == THREAD_LOOP || inst->op == THREAD_SUBSTITUTE;
    require(v, nests == (inst->blocks[0] != NULL) && nests == (inst->blocks[1] != NULL), "has the wrong blocks");
    if (inst->guard) {
        require(v, effects != FX_NONE && !(effects & FX_CONVERGENT) && !nests, "cannot be guarded");
        check_value(v, inst->guard, CLASS_PREDICATE);
    }
    check_signature(v, signatures[inst->op]);
    check_particulars(v);
    require(v, operands_left(v) == 0, "has too many operands");
    require(v, v->results_checked, "has no rule for its results");
}

static void check_block(Verifier *v, const Block *block) {
    EACH_INST (inst, block) {
        check_inst(v, inst);
        require(v, (inst->next ? inst->next->prev : block->last) == inst, "is badly linked");
        for (int i = 0; i < inst->num_results; i++) {
            const Value *result = inst->results[i];
            require(v, result->def == inst && !v->visible[result->id], "has a result that is defined twice");
            v->visible[result->id] = true;
        }
        if (!inst->blocks[0])
            continue;
        v->loop_depth += inst->op == THREAD_LOOP;
        bool is_simulated = v->is_simulated;
        v->is_simulated = is_simulated && inst->op != THREAD_SUBSTITUTE;
        check_block(v, inst->blocks[0]);
        v->is_simulated = is_simulated;
        check_block(v, inst->blocks[1]);
        v->loop_depth -= inst->op == THREAD_LOOP;
    }
    EACH_INST (inst, block)
        for (int i = 0; i < inst->num_results; i++)
            v->visible[inst->results[i]->id] = false;
}

void thread_verify(Compiler *c, const ThreadKernel *kernel) {
    if (kernel->num_threads <= 0 || kernel->num_threads > MAX_BLOCK_THREADS)
        fail_internal(c, NULL, "thread IR: %s has %d threads", kernel->name, kernel->num_threads);
    if (kernel_has_clusters(kernel) && !target_has(kernel->target, FEATURE_SM90))
        fail_internal(c, NULL, "thread IR: %s lacks clusters", kernel->target->name);
    Verifier v = {.c = c, .kernel = kernel, .is_simulated = true, .visible = NEW_ARRAY(c, bool, kernel->num_values)};
    check_block(&v, &kernel->body);
}
