/* Flattens structured control flow into jumps, picks each instruction's handler, and packs values into few rows so
 * that a warp's registers stay in the host's cache.
 * Steps keep the order of the text, and every place where lanes meet again follows a jump. Warps rely on both. */
#include "sim/decode.h"

#include "base/map.h"
#include "sim/check/check.h"
#include "sim/effort.h"
#include "sim/handlers.h"

enum { NEVER = INT32_MAX, NUM_CLASSES = CLASS_64 + 1 };

/* The steps that leave a trip of the innermost loop, and do not know their targets yet. */
typedef struct Jumps {
    VEC(int) breaks, continues;
} Jumps;

typedef struct Lifetime {
    const Value *value;
    int born, dies; /* steps */
    Slot slot;
    bool in_wgmma;
    struct Lifetime *next_to_die;
} Lifetime;

typedef struct Decoder {
    Compiler *c;
    const Run *run;
    Code *code;
    int loop;
    Jumps jumps;
    Lifetime *lifetimes; /* by value id */
    VEC(Slot) free_slots[NUM_CLASSES];
    Map constants;
} Decoder;

static Handler *const effect_handlers[NUM_THREAD_OPS] = {
    [THREAD_SPECIAL] = run_special,
    [THREAD_PARAMETER] = run_parameter,
    [THREAD_MAP_SHARED] = run_map_shared,
    [THREAD_TO_GENERIC] = run_to_generic,
    [THREAD_FROM_GENERIC] = run_from_generic,
    [THREAD_SHUFFLE] = run_shuffle,
    [THREAD_ELECT] = run_elect,
    [THREAD_MMA] = run_mma,
    [THREAD_LOAD_MATRIX] = run_load_matrix,
    [THREAD_STORE_MATRIX] = run_store_matrix,
    [THREAD_LOAD] = run_load,
    [THREAD_STORE] = run_store,
    [THREAD_ATOMIC] = run_atomic,
    [THREAD_AWAIT_VALUE] = run_await_value,
    [THREAD_COPY_ASYNC] = run_copy_async,
    [THREAD_BULK_LOAD] = run_bulk_load,
    [THREAD_BULK_STORE] = run_bulk_store,
    [THREAD_BULK_PREFETCH] = run_bulk_prefetch,
    [THREAD_PREFETCH_MAP] = run_prefetch_map,
    [THREAD_COPY_MAP] = run_copy_map,
    [THREAD_EDIT_MAP] = run_edit_map,
    [THREAD_PUBLISH_MAP] = run_publish_map,
    [THREAD_WGMMA] = run_wgmma,
    [THREAD_TMEM_ALLOC] = run_tmem_alloc,
    [THREAD_TMEM_FREE] = run_tmem_free,
    [THREAD_TMEM_RELINQUISH] = run_tmem_relinquish,
    [THREAD_TMEM_LOAD] = run_tmem_transfer,
    [THREAD_TMEM_STORE] = run_tmem_transfer,
    [THREAD_TMEM_COPY] = run_tmem_copy,
    [THREAD_TMEM_MMA] = run_tmem_mma,
    [THREAD_TMEM_COMMIT] = run_tmem_commit,
    [THREAD_TRY_CANCEL] = run_try_cancel,
    [THREAD_QUERY_CANCEL] = run_query_cancel,
    [THREAD_COMMIT] = run_commit,
    [THREAD_WAIT] = run_wait,
    [THREAD_FENCE] = run_fence,
    [THREAD_BARRIER] = run_barrier,
    [THREAD_BARRIER_ARRIVE] = run_barrier,
    [THREAD_WARP_SYNC] = run_warp_sync,
    [THREAD_CLUSTER_ARRIVE] = run_cluster_arrive,
    [THREAD_CLUSTER_WAIT] = run_cluster_wait,
    [THREAD_MBARRIER_INIT] = run_mbarrier_init,
    [THREAD_MBARRIER_ARRIVE] = run_mbarrier_arrive,
    [THREAD_MBARRIER_EXPECT] = run_mbarrier_arrive,
    [THREAD_MBARRIER_WAIT] = run_mbarrier_wait,
    [THREAD_SET_REGISTERS] = run_set_registers,
    [THREAD_LAUNCH_DEPENDENTS] = run_grid_dependency,
    [THREAD_AWAIT_PREVIOUS_GRID] = run_grid_dependency,
    [THREAD_PRINT] = run_print,
    [THREAD_TRAP] = run_trap,
};

static Handler *handler_for(Decoder *d, const Inst *inst) {
    Handler *handler = effect_handlers[inst->op];
    if (!handler)
        handler = inst->op == THREAD_CONVERT ? convert_handler(inst) : arithmetic_handler(inst);
    if (!handler)
        fail_internal(d->c, inst->site, "the simulator has no '%s' on %s", thread_op_name(inst->op),
                      dtype_name(inst->type));
    return handler;
}

static int here(const Decoder *d) {
    return d->code->steps.count;
}

static int add_step(Decoder *d, Step step) {
    step.loop = d->loop;
    VEC_PUSH(d->c, &d->code->steps, step);
    return here(d) - 1;
}

static int add_jump(Decoder *d, const Inst *inst, int target) {
    return add_step(d, (Step){.inst = inst, .target = target});
}

static void add_meeting_point(Decoder *d, const Inst *inst) {
    add_jump(d, inst, here(d) + 1);
}

static void land_here(Decoder *d, int jump) {
    d->code->steps.items[jump].target = here(d);
}

static void flatten_block(Decoder *d, const Block *block);

static void flatten_if(Decoder *d, const Inst *inst) {
    int skip = add_step(d, (Step){.inst = inst, .unless = true});
    flatten_block(d, inst->blocks[0]);
    if (inst->blocks[1] && inst->blocks[1]->first) {
        int skip_else = add_jump(d, inst, 0);
        land_here(d, skip);
        skip = skip_else;
        flatten_block(d, inst->blocks[1]);
    }
    add_meeting_point(d, inst);
    land_here(d, skip);
}

static void flatten_loop(Decoder *d, const Inst *inst) {
    Jumps outer_jumps = d->jumps;
    VEC_PUSH(d->c, &d->code->loops, (Loop){.outer = d->loop, .head = here(d)});
    d->loop = d->code->loops.count - 1;
    d->jumps = (Jumps){0};
    flatten_block(d, inst->blocks[0]);
    if (d->jumps.continues.count > 0)
        add_meeting_point(d, inst);
    VEC_EACH (jump, &d->jumps.continues)
        land_here(d, *jump);
    flatten_block(d, inst->blocks[1]);

    Loop *loop = &d->code->loops.items[d->loop];
    loop->end = add_jump(d, inst, loop->head);
    VEC_EACH (jump, &d->jumps.breaks)
        land_here(d, *jump);
    d->loop = loop->outer;
    d->jumps = outer_jumps;
}

static bool names_wgmma_register(const Decoder *d, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (values[i] && values[i]->kind != VALUE_CONSTANT && d->lifetimes[values[i]->id].in_wgmma)
            return true;
    return false;
}

static void flatten_instruction(Decoder *d, const Inst *inst) {
    if (d->run->options->check && inst->op != THREAD_WGMMA &&
        (names_wgmma_register(d, inst->operands, inst->num_operands) ||
         names_wgmma_register(d, inst->results, inst->num_results)))
        add_step(d, (Step){.run = check_wgmma_registers, .inst = inst});
    if (inst->op == THREAD_LOAD && inst->guard)
        add_step(d, (Step){.run = run_load_fallback, .inst = inst});
    add_step(d, (Step){.run = handler_for(d, inst), .inst = inst, .effort = (uint16_t)effort_of(d->run, inst)});
}

static void flatten_block(Decoder *d, const Block *block) {
    for (const Inst *inst = block ? block->first : NULL; inst; inst = inst->next) {
        if (inst->op == THREAD_IF)
            flatten_if(d, inst);
        else if (inst->op == THREAD_LOOP)
            flatten_loop(d, inst);
        else if (inst->op == THREAD_SUBSTITUTE)
            flatten_block(d, inst->blocks[1]);
        else if (inst->op == THREAD_BREAK)
            VEC_PUSH(d->c, &d->jumps.breaks, add_jump(d, inst, 0));
        else if (inst->op == THREAD_CONTINUE)
            VEC_PUSH(d->c, &d->jumps.continues, add_jump(d, inst, 0));
        else if (inst->op == THREAD_EXIT)
            add_jump(d, inst, TARGET_EXIT);
        else
            flatten_instruction(d, inst);
    }
}

/* wgmma reads and writes its matrix registers long after its own step, so nothing else may have their rows. */
static void mark_wgmma_registers(Decoder *d, const Block *block) {
    for (const Inst *inst = block ? block->first : NULL; inst; inst = inst->next) {
        if (inst->op == THREAD_IF || inst->op == THREAD_LOOP) {
            mark_wgmma_registers(d, inst->blocks[0]);
            mark_wgmma_registers(d, inst->blocks[1]);
        }
        for (int i = 0; inst->op == THREAD_WGMMA && i < inst->num_operands; i++)
            if (inst->operands[i]->kind != VALUE_CONSTANT && inst->operands[i]->class == CLASS_32)
                d->lifetimes[inst->operands[i]->id].in_wgmma = true;
    }
}

static const Value *guard_of(const Step *step) {
    /* A guarded load writes its results in every lane. */
    if (!step->inst || (step->inst->op == THREAD_LOAD && step->run != run_load))
        return NULL;
    return step->unless ? step->inst->operands[0] : step->inst->guard;
}

static void note_mention(Decoder *d, const Value *value, int at) {
    if (!value || value->kind == VALUE_CONSTANT)
        return;
    Lifetime *life = &d->lifetimes[value->id];
    if (!life->value) {
        life->value = value;
        life->born = at;
        life->slot = NO_SLOT;
    }
    /* A value from outside a loop is needed again by the next iteration. */
    int until = at;
    const Loop *loops = d->code->loops.items;
    for (int loop = d->code->steps.items[at].loop; loop != NO_LOOP && loops[loop].head > life->born;
         loop = loops[loop].outer)
        until = loops[loop].end;
    life->dies = value->kind == VALUE_VARIABLE || life->in_wgmma ? NEVER : max_int(life->dies, until);
}

static void find_lifetimes(Decoder *d) {
    for (int at = 0; at < here(d); at++) {
        const Step *step = &d->code->steps.items[at];
        note_mention(d, guard_of(step), at);
        for (int i = 0; step->run && i < step->inst->num_operands; i++)
            note_mention(d, step->inst->operands[i], at);
        for (int i = 0; step->run && i < step->inst->num_results; i++)
            note_mention(d, step->inst->results[i], at);
    }
}

/* Adds the comparisons that a condition is made of, but for those from outside the loop, which no trip changes. */
static void add_exits(Decoder *d, Loop *loop, const Value *condition, int depth) {
    enum { MAX_DEPTH = 6 };
    const Inst *def = condition && condition->kind == VALUE_RESULT ? condition->def : NULL;
    if (!def || d->lifetimes[condition->id].born < loop->head || depth > MAX_DEPTH || loop->num_exits == MAX_LOOP_EXITS)
        return;
    if (def->op == THREAD_COMPARE && !dtype_is_float(def->type)) {
        loop->exits[loop->num_exits++] = d->lifetimes[condition->id].born;
        note_mention(d, def->operands[0], loop->end);
        note_mention(d, def->operands[1], loop->end);
    } else if (def->op == THREAD_AND || def->op == THREAD_OR || def->op == THREAD_NOT) {
        for (int i = 0; i < def->num_operands; i++)
            add_exits(d, loop, def->operands[i], depth + 1);
    }
}

/* Backwards, because a `for` tests its counter last. */
static void find_exits(Decoder *d) {
    for (int at = here(d) - 1; at >= 0; at--) {
        const Step *step = &d->code->steps.items[at];
        if (step->inst && step->inst->op == THREAD_BREAK)
            add_exits(d, &d->code->loops.items[step->loop], step->inst->guard, 0);
    }
}

static Slot constant_slot(Decoder *d, RegisterClass class, uint64_t bits) {
    const uint64_t key[] = {class, bits};
    Slot *slot = map_find(&d->constants, key, sizeof key);
    if (slot)
        return *slot;
    slot = NEW(d->c, Slot);
    *slot = ~d->code->constants.count;
    map_store(d->c, &d->constants, key, sizeof key, slot);

    Row row;
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        if (class == CLASS_64)
            ((uint64_t *)row.words)[lane / 2] = bits;
        else
            row.words[lane] = class == CLASS_PREDICATE && bits ? ALL_LANES : (uint32_t)bits;
    }
    VEC_PUSH(d->c, &d->code->constants, row);
    if (class == CLASS_64)
        VEC_PUSH(d->c, &d->code->constants, row);
    return *slot;
}

static Slot slot_of(Decoder *d, const Value *value) {
    if (!value)
        return constant_slot(d, CLASS_64, 0);
    if (value->kind == VALUE_CONSTANT)
        return constant_slot(d, value->class, value->bits);
    Lifetime *life = &d->lifetimes[value->id];
    if (life->slot != NO_SLOT)
        return life->slot;
    if (life->dies != NEVER && d->free_slots[value->class].count > 0) {
        life->slot = d->free_slots[value->class].items[--d->free_slots[value->class].count];
    } else {
        life->slot = d->code->num_rows;
        d->code->num_rows += value->class == CLASS_64 ? 2 : 1;
    }
    return life->slot;
}

static void assign_step_slots(Decoder *d, Step *step, Slot zero) {
    const Value *guard = guard_of(step);
    step->guard = guard ? slot_of(d, guard) : NO_SLOT;
    if (!step->run)
        return;
    const Inst *inst = step->inst;
    int num_operands = max_int(inst->num_operands, MIN_STEP_OPERANDS);
    Slot *slots = NEW_ARRAY(d->c, Slot, num_operands + inst->num_results);
    for (int i = 0; i < num_operands; i++)
        slots[i] = i < inst->num_operands ? slot_of(d, inst->operands[i]) : zero;
    for (int i = 0; i < inst->num_results; i++)
        slots[num_operands + i] = slot_of(d, inst->results[i]);
    step->operands = slots;
    step->results = slots + num_operands;
    if (inst->op == THREAD_ASSIGN) {
        step->results = slots;
        step->operands = COPY_ARRAY(d->c, Slot, ((Slot[]){slots[1], zero, zero, zero}), MIN_STEP_OPERANDS);
    }
}

/* A row is freed after the step that last names it, so a step's results never overlap its operands. */
static void assign_slots(Decoder *d, int num_values) {
    Lifetime **dying = NEW_ARRAY(d->c, Lifetime *, here(d));
    for (Lifetime *life = d->lifetimes; life < d->lifetimes + num_values; life++) {
        if (life->value && life->dies != NEVER) {
            life->next_to_die = dying[life->dies];
            dying[life->dies] = life;
        }
    }
    Slot zero = slot_of(d, NULL);
    for (int at = 0; at < here(d); at++) {
        assign_step_slots(d, &d->code->steps.items[at], zero);
        for (const Lifetime *life = dying[at]; life; life = life->next_to_die)
            VEC_PUSH(d->c, &d->free_slots[life->value->class], life->slot);
    }
}

void decode_kernel(Run *run) {
    const ThreadKernel *kernel = run->kernel;
    Decoder d = {.c = run->c, .run = run, .code = &run->code, .loop = NO_LOOP};
    d.lifetimes = NEW_ARRAY(d.c, Lifetime, kernel->num_values);
    mark_wgmma_registers(&d, &kernel->body);
    flatten_block(&d, &kernel->body);
    add_jump(&d, NULL, TARGET_EXIT);
    find_lifetimes(&d);
    find_exits(&d);
    assign_slots(&d, kernel->num_values);
}
