/* Tries each candidate layout of a shared tensor against every use of it. TMA, wgmma and reshapes may rule a candidate
 * out; among the rest, the fewest instructions and bank conflicts win. */
#include "base/diagnostic.h"
#include "base/integer.h"
#include "passes/analysis/walk.h"
#include "passes/layouts/hardware_access.h"
#include "passes/layouts/layouts.h"
#include "passes/layouts/shared_access.h"

/* Costs are in the cycles of shared_access_cost. */
enum { BULK_COPY_COST = 8, SYNCHRONOUS_COPY_FACTOR = 4, LOOP_WEIGHT_BITS = 3, MAX_WEIGHTED_DEPTH = 4 };

typedef struct Use {
    const Node *user;
    int operand;
} Use;

typedef VEC(Use) Uses;

typedef struct Verdict {
    int64_t cost;
    const Use *refuser; /* or NULL */
    const char *reason;
} Verdict;

static bool is_bulk(const Node *node) {
    return node->op == TILE_TMA_LOAD || node->op == TILE_TMA_STORE || node->op == TILE_TMA_PREFETCH;
}

static bool is_launch_control(const Node *node) {
    return node->op == TILE_TRY_CANCEL || node->op == TILE_QUERY_CANCEL;
}

static int64_t thread_access_cost(Compiler *c, const Target *target, const Node *user, const SharedView *whole) {
    bool is_copy = user->op == TILE_COPY_ASYNC;
    SharedView view = is_copy ? *whole : view_transfer(c, whole, user);
    if (!view.is_exact)
        return (int64_t)user->layout->num_slots * SYNCHRONOUS_COPY_FACTOR;
    AccessRequest request = {user->layout, view.layout, view.storage->type.dtype, view_zeros(&view), 0, false};
    Run source = {NO_AXIS, 1};
    if (is_copy)
        source = global_run_in_layout(user);
    if (is_copy || user->op == TILE_ATOMIC)
        request.max_count = source.count;
    else
        request.use_matrices = may_use_matrices(target, user->layout, user->owner, user->op == TILE_STORE);
    SharedAccess access = plan_shared_access(c, &request);
    bool is_narrowed = source.count > 1 && (access.run.axis != source.axis || access.run.count < source.count);
    return shared_access_cost(&request, &access) * (is_narrowed ? SYNCHRONOUS_COPY_FACTOR : 1);
}

static const char *judge_use(Compiler *c, const Target *target, const Use *use, const SharedLayout *layout,
                             int64_t *cost) {
    const Node *user = use->user;
    c->working_on = user->site;
    SharedView view;
    if (!view_shared(c, user->operands[use->operand], layout, &view))
        return "the elements that reshape_shared regroups are not evenly spaced";
    const char *reason = NULL;
    if (is_bulk(user)) {
        BoxPlan plan;
        reason = plan_boxes(c, user, &view, &plan);
        *cost = reason ? 0 : (int64_t)plan.num_copies * BULK_COPY_COST;
    } else if (is_launch_control(user)) {
        reason = plan_response(&view);
    } else if (reads_by_descriptor(user)) {
        /* Tensor cores read, and TMA fills, narrow rows more slowly than wide ones. */
        OperandPlan plan;
        reason = plan_operand(c, user, use->operand, &view, &plan);
        *cost = reason ? 0 : shape_size(&view.shape) / plan.span_bytes;
    } else if (user->op != TILE_ADDRESS) {
        *cost = thread_access_cost(c, target, user, &view);
    } else if (layout->swizzle.bits > 0) {
        *cost = 1; /* a script may go on to step the pointer */
    }
    return reason;
}

static Verdict judge(Compiler *c, const Target *target, const Uses *uses, const SharedLayout *layout, int64_t to_beat) {
    Verdict verdict = {0};
    VEC_EACH (use, uses) {
        int64_t cost = 0;
        verdict.reason = judge_use(c, target, use, layout, &cost);
        verdict.refuser = verdict.reason ? use : NULL;
        verdict.cost += cost << (LOOP_WEIGHT_BITS * min_int(loop_depth(use->user), MAX_WEIGHTED_DEPTH));
        if (verdict.refuser || verdict.cost >= to_beat)
            break;
    }
    return verdict;
}

static const char *user_name(const Node *user) {
    return is_bulk(user)               ? "TMA"
           : user->op == TILE_WGMMA    ? "wgmma"
           : reads_by_descriptor(user) ? "tcgen05"
                                       : "this instruction";
}

_Noreturn static void refuse(Compiler *c, const Node *storage, const Uses *uses, Verdict verdict) {
    const Node *user = verdict.refuser->user;
    report(c, SEVERITY_ERROR, user->site, "%s cannot use %s: %s", user_name(user), node_description(c, storage),
           verdict.reason);
    if (storage->shared_layout)
        report(c, SEVERITY_NOTE, storage->site, "it is annotated with %s", shared_string(c, storage->shared_layout));
    for (const Use *use = uses->items; !storage->shared_layout && use < verdict.refuser; use++)
        if (is_bulk(use->user) || reads_by_descriptor(use->user))
            report(c, SEVERITY_NOTE, use->user->site, "its layout must also suit %s here", user_name(use->user));
    compiler_fail(c, FAILURE_SCRIPT);
}

static void choose(Compiler *c, const Target *target, Node *storage, const Uses *uses) {
    bool for_hardware = false, for_tensor_cores = false;
    VEC_EACH (use, uses) {
        for_tensor_cores = for_tensor_cores || reads_by_descriptor(use->user);
        for_hardware = for_hardware || for_tensor_cores || is_bulk(use->user);
    }
    SharedLayouts candidates = {0};
    if (storage->shared_layout)
        VEC_PUSH(c, &candidates, storage->shared_layout);
    else
        candidates = shared_candidates(c, &storage->type.shape, storage->type.dtype, for_hardware);
    /* Only the tensor cores gain from swizzled strips of narrow elements. */
    if (!storage->shared_layout && for_tensor_cores && dtype_bits(storage->type.dtype) < 8)
        add_operand_strips(c, &candidates, &storage->type.shape, storage->type.dtype);

    const SharedLayout *best = NULL;
    int64_t best_cost = INT64_MAX;
    Verdict nearest = {0}; /* the refusal that satisfied the most uses before it */
    VEC_EACH (candidate, &candidates) {
        Verdict verdict = judge(c, target, uses, *candidate, best_cost);
        if (verdict.refuser && (!nearest.refuser || verdict.refuser > nearest.refuser))
            nearest = verdict;
        if (!verdict.refuser && verdict.cost < best_cost) {
            best = *candidate;
            best_cost = verdict.cost;
        }
    }
    if (!best && nearest.refuser)
        refuse(c, storage, uses, nearest);
    storage->shared_layout = best;
}

void choose_shared_layouts(Compiler *c, TileKernel *kernel, const Nodes *nodes) {
    Uses *uses = NEW_ARRAY(c, Uses, kernel->num_nodes);
    VEC_EACH (item, nodes) {
        const Node *user = *item;
        for (int i = 0; user->type.kind != TYPE_SHARED && user->op != TILE_FREE_SHARED && i < user->num_operands; i++)
            if (user->operands[i] && user->operands[i]->type.kind == TYPE_SHARED)
                VEC_PUSH(c, &uses[shared_storage(user->operands[i])->id], (Use){user, i});
    }
    const Site *outer = c->working_on;
    VEC_EACH (node, nodes)
        if ((*node)->op == TILE_SHARED)
            choose(c, kernel->target, *node, &uses[(*node)->id]);
    c->working_on = outer;
}
