/* Operators: scripts that list their own schedules and pick one for each call, such as those of `tilus.std`.
 *
 * This header is what all operators share. Each has a header of its own, such as tilus_gemm.h, which makes one from
 * element types and layouts. The rules of tilus_rt.h for errors and structures hold here too. */
#ifndef TILUS_OPS_H
#define TILUS_OPS_H

#include "tilus.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An operator in one configuration, for one device. It may be used from many threads at once, as far as its device may.
 * A schedule is the text of a dict, such as "{'kernel': 'mma', 'block_m': 128}". Those that an operator gives out are
 * valid as long as it is. */
typedef struct tilus_operator tilus_operator;

typedef struct tilus_operator_options {
    size_t struct_size;
    const char *module; /* such as "tilus.std.gemm"; NULL if `source` defines the class */
    const char *name;   /* of the class */
    const tilus_binding *bindings;
    size_t num_bindings;
    const char *source; /* NULL, or a script whose names the bindings and the filter may use, such as an activation */
    const char *const *import_paths;
    size_t num_import_paths;
    const tilus_host_module *const *modules;
    size_t num_modules;
    const char *target; /* NULL is tilus_device_target of the device */
    int32_t num_sms;    /* to choose for when there is no device; 0 is 132 */

    /* With all three NULL, the operator chooses among all its schedules. */
    const char *schedule; /* the only one to use, which need not be among those listed */
    /* A dict of the value, or the list of values, that a key must have, or a function that takes a schedule:
     * "{'kernel': 'simt'}", "lambda s: s['kernel'] != 'simt'". */
    const char *filter;
    const char *schedules_of; /* an older target, such as "sm_80", whose kernels are to be compiled for this one */
    size_t max_trials;        /* how many of the ranked schedules a tuning tries; 0 is 48 */
} tilus_operator_options;

/* Checks the configuration, and `schedule` if there is one. It runs no ptxas, and keeps no pointer into `options`. With
 * `device` NULL the operator can do all but prepare, launch and tune. */
TILUS_API tilus_status tilus_operator_create(tilus_operator **out, tilus_context *context, tilus_device *device,
                                             const tilus_operator_options *options, tilus_error **error);
/* Its launches must have finished. Free it before its context and its device. */
TILUS_API void tilus_operator_free(tilus_operator *op);
/* As tilus_kernel_retire. Its own workspaces are freed, so launches that are to outlast it must bring theirs. */
TILUS_API void tilus_operator_retire(tilus_operator *op);

TILUS_API const tilus_module_info *tilus_operator_get_info(const tilus_operator *op);
/* The parameters of a call, which are the same for all schedules. Returns NULL past the last. */
TILUS_API const tilus_parameter *tilus_operator_parameter(const tilus_operator *op, size_t index);
/* The dtype that a `void_p` parameter leads to in this configuration, or NULL if the operator does not say. */
TILUS_API const char *tilus_operator_pointer_dtype(const tilus_operator *op, size_t index);
/* Lists the schedules that the options allow. Returns NULL past the last. */
TILUS_API const char *tilus_operator_schedule(const tilus_operator *op, size_t index);

/* ---- Calls ---- */

enum { TILUS_MAX_CALL_ARGUMENTS = 64 };

/* The arguments of a call in the parameters' order, as each operator's header makes them from its own structure. */
typedef struct tilus_call {
    size_t count;
    tilus_argument arguments[TILUS_MAX_CALL_ARGUMENTS];
} tilus_call;

/* `count` is at most TILUS_MAX_CALL_ARGUMENTS. */
static inline tilus_call tilus_call_of(const tilus_argument *arguments, size_t count) {
    tilus_call call;
    for (call.count = 0; call.count < count; call.count++)
        call.arguments[call.count] = arguments[call.count];
    return call;
}

/* Lists the schedules that can run these arguments, in the order of their estimated times, and then NULL. If none can,
 * it fails with TILUS_ERROR_ARGUMENT and the reason. The caller releases the array with free(). */
TILUS_API tilus_status tilus_operator_rank(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                           const char ***schedules, tilus_error **error);
/* Gives the schedule that a launch on these arguments takes: one that won a tuning on sizes like these, or else the
 * first in rank. With a device it compiles and loads that, so the launch need not. `schedule` and `plan` may be NULL,
 * and `plan` must be without a device. */
TILUS_API tilus_status tilus_operator_prepare(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                              const char **schedule, tilus_plan *plan, tilus_error **error);
/* tilus_operator_prepare, for its status and its reason alone. */
TILUS_API tilus_status tilus_operator_supports(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                               tilus_error **error);
/* As tilus_module_launch. The choice is remembered, so a call like an earlier one only adds a look-up. Unless `options`
 * give a workspace or `workspaces`, the operator keeps its own for each stream and graph. It alone compares addresses:
 * a result that overlaps another operand is a TILUS_ERROR_ARGUMENT, unless the operator works in place on that one. */
TILUS_API tilus_status tilus_operator_launch(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                             const tilus_launch_options *options, tilus_error **error);

/* Tries the best ranked schedules as tilus_kernel_tune does, and gives the fastest, unless `winner` is NULL. Later
 * calls of like sizes take it, in this process and, through the cache, in others. */
TILUS_API tilus_status tilus_operator_tune(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                           const tilus_tune_options *options, const char **winner, tilus_error **error);

/* ---- Code ---- */

/* Compiles one schedule, or with NULL the general one. The kernel gives the PTX and the report of `explain`. It belongs
 * to the operator. */
TILUS_API tilus_status tilus_operator_kernel(tilus_operator *op, const char *schedule, tilus_kernel **kernel,
                                             tilus_error **error);
/* Gives a script for that kernel alone, which tilusc compiles unless it needs `modules`. The caller releases *text with
 * free(). */
TILUS_API tilus_status tilus_operator_script(const tilus_operator *op, const char *schedule, char **text,
                                             tilus_error **error);
/* Lists the files of `tilus.std`, which such a script imports: a name such as "gemm.tls" in *name, and its text as the
 * result. Returns NULL past the last. */
TILUS_API const char *tilus_std_file(size_t index, const char **name);

/* The calls whose integer arguments all lie between those of two valid calls. Of a pointer, only its alignment and
 * whether it is null count. */
typedef struct tilus_call_range {
    const tilus_argument *smallest, *largest;
    size_t count;
} tilus_call_range;

/* Makes one kernel with the schedule that each range's largest call takes, guarded by that range, and the general
 * schedule for all other calls. Its cubin, or its tilus_kernel_header, needs only libtilus_rt. The caller frees it.
 * With no ranges it has the one schedule of the options, or else the general one. */
TILUS_API tilus_status tilus_operator_export(tilus_kernel **out, tilus_operator *op, const tilus_call_range *ranges,
                                             size_t num_ranges, tilus_error **error);

#ifdef __cplusplus
}
#endif

#endif
