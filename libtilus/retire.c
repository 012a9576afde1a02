/* Freeing kernels whose launches may still be running, or be part of a graph. */
#include "libtilus/kernel.h"
#include "libtilus/operators/operator.h"

static void keep_code(const tilus_kernel *kernel) {
    for (; kernel; kernel = kernel->twin) {
        for (int i = 0; i < COUNT_OF(kernel->state.builds); i++) {
            VEC_EACH (each, &kernel->state.builds[i].modules) {
                const tilus_module *module = each->module;
                if (module->device->ops->keep)
                    module->device->ops->keep(module->loaded);
            }
        }
    }
}

void tilus_kernel_retire(tilus_kernel *kernel) {
    keep_code(kernel);
    tilus_kernel_free(kernel);
}

void tilus_operator_retire(tilus_operator *op) {
    if (!op)
        return;
    VEC_EACH (schedule, &op->schedules)
        keep_code((*schedule)->kernel);
    tilus_operator_free(op);
}
