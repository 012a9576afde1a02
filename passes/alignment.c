#include "passes/alignment.h"

#include "base/integer.h"
#include "passes/analysis/global_access.h"
#include "passes/analysis/launch_values.h"
#include "passes/analysis/ranges.h"

/* 16 bytes for an address. An extent may be halved or count single bits on its way to a stride, so it needs more. */
enum { POINTER_ZEROS = 4, INTEGER_ZEROS = 10 };

void require_least_alignment(const TileKernel *kernel, const Nodes *nodes, int *zeros) {
    VEC_EACH (assumption, &kernel->assumptions) {
        int *promised = &zeros[assumption->parameter];
        *promised = max_int(*promised, trailing_zeros((uint64_t)assumption->divisor));
    }
    VEC_EACH (item, nodes) {
        const Node *view = *item;
        const Node *parameter = view->op == TILE_GLOBAL ? base_pointer(view) : NULL;
        if (!parameter || parameter->op != TILE_PARAMETER)
            continue;
        const Parameter *declared = &kernel->parameters.items[parameter->index];
        int bits = dtype_bits(view->type.dtype);
        if (parameter != view->operands[0]) /* an offset in smaller units may make up the difference */
            bits = min_int(bits, dtype_bits(declared->dtype));
        if (declared->indirection > 0 && bits >= 8)
            zeros[parameter->index] = max_int(zeros[parameter->index], floor_log2((uint64_t)bits / 8));
    }
}

int *greatest_alignment(Compiler *c, const TileKernel *kernel, const int *least) {
    int *zeros = COPY_ARRAY(c, int, least, kernel->parameters.count);
    for (int i = 0; i < kernel->parameters.count; i++) {
        const Parameter *parameter = &kernel->parameters.items[i];
        if (parameter->indirection > 0)
            zeros[i] = max_int(zeros[i], POINTER_ZEROS);
        else if (dtype_is_integer(parameter->dtype))
            zeros[i] = max_int(zeros[i], min_int(INTEGER_ZEROS, dtype_bits(parameter->dtype) - 2));
    }
    return zeros;
}

/* No width grows when alignment is lowered, so an equal sum means equal widths. */
static int64_t total_width(const Nodes *nodes) {
    int64_t total = 0;
    VEC_EACH (node, nodes)
        if (is_global_access(*node))
            total += global_run_in_layout(*node).count;
    return total;
}

static void reanalyse(Compiler *c, TileKernel *kernel, const Nodes *nodes, const Dependents *dependents,
                      const int *zeros) {
    if (dependents->are_all)
        analyse_ranges(c, kernel, nodes, zeros);
    else
        update_ranges(kernel, &dependents->nodes, zeros);
}

void relax_alignment(Compiler *c, TileKernel *kernel, const Nodes *nodes, const int *least, int *zeros) {
    Dependents dependents = {0};
    analyse_ranges(c, kernel, nodes, zeros);
    for (int i = 0; i < kernel->parameters.count; i++) {
        if (zeros[i] <= least[i])
            continue;
        find_dependents(c, kernel, nodes, i, &dependents);
        const Nodes *affected = dependents.are_all ? nodes : &dependents.nodes;
        int64_t widest = total_width(affected);
        int too_few = least[i] - 1, enough = zeros[i], analysed = enough;
        /* Most parameters need nothing, so that is tried first; then bisection. */
        for (zeros[i] = least[i]; zeros[i] < enough; zeros[i] = (too_few + enough + 1) / 2) {
            reanalyse(c, kernel, nodes, &dependents, zeros);
            analysed = zeros[i];
            if (total_width(affected) >= widest)
                enough = zeros[i];
            else
                too_few = zeros[i];
        }
        zeros[i] = enough;
        if (analysed != enough)
            reanalyse(c, kernel, nodes, &dependents, zeros);
    }
}

/* Words that point to the script's `assume`, if that is what asks for the divisor. */
static const char *cite(Compiler *c, const TileKernel *kernel, const Assumption *assumption) {
    if (!assumption || assumption->site->span.source != kernel->site->span.source)
        return "";
    Span span = assumption->site->span;
    return format_string(c, " (assumed on line %d)", source_position(span.source, span.begin).line);
}

static const Assumption *find_assumption(const TileKernel *kernel, int parameter, int64_t divisor) {
    VEC_EACH (assumption, &kernel->assumptions)
        if (assumption->parameter == parameter && assumption->divisor % divisor == 0 &&
            assumption->site->span.source == kernel->site->span.source)
            return assumption;
    return NULL;
}

static void require_multiple(Compiler *c, const TileKernel *kernel, int parameter, int64_t divisor,
                             const Assumption *reason, Variant *variant) {
    if (divisor == 1)
        return;
    const LaunchExpr *argument = launch_leaf(c, LAUNCH_ARGUMENT, parameter);
    const LaunchExpr *rest = is_power_of_two(divisor)
                                 ? launch_binary(c, LAUNCH_AND, argument, launch_constant(c, divisor - 1))
                                 : launch_binary(c, LAUNCH_MOD, argument, launch_constant(c, divisor));
    const char *requirement = kernel->parameters.items[parameter].indirection > 0
                                  ? format_string(c, "be aligned to %lld bytes", (long long)divisor)
                                  : format_string(c, "be a multiple of %lld", (long long)divisor);
    requirement = format_string(c, "%s%s", requirement, cite(c, kernel, reason));
    VEC_PUSH(c, &variant->guards,
             (Guard){launch_binary(c, LAUNCH_EQ, rest, launch_constant(c, 0)), parameter, requirement});
}

void add_guards(Compiler *c, const TileKernel *kernel, const int *zeros, Variant *variant) {
    VEC_EACH (assumption, &kernel->assumptions)
        if (!is_power_of_two(assumption->divisor))
            require_multiple(c, kernel, assumption->parameter, assumption->divisor, assumption, variant);
    for (int i = 0; i < kernel->parameters.count; i++) {
        int64_t divisor = (int64_t)1 << zeros[i];
        require_multiple(c, kernel, i, divisor, find_assumption(kernel, i, divisor), variant);
    }
}
