/* An operator: a script whose host methods list and rank its schedules, and the kernels compiled from it so far. */
#pragma once

#include "libtilus/context.h"
#include "libtilus/include/tilus_ops.h"
#include "libtilus/operators/operands.h"
#include "libtilus/sources.h"
#include "runtime/module.h"

#include <pthread.h>

/* A schedule that has been listed, ranked or compiled. It lives as long as the operator. */
typedef struct Schedule {
    const char *text;     /* "None" for the general one */
    pthread_mutex_t lock; /* guards the kernel, so that several schedules compile at once */
    tilus_kernel *kernel;
} Schedule;

typedef VEC(Schedule *) Schedules;

/* The parsed script that answers questions. Each answer takes memory, so it is dropped from time to time. */
typedef struct Oracle {
    Compiler c;
    Importer importer;
    Script *script;
} Oracle;

typedef struct Rankings {
    Compiler c;
    Map by_call; /* to Schedules */
} Rankings;

typedef struct Choice {
    const char *schedule;
    const tilus_module *module; /* NULL without a device */
    Footprint footprints[MAX_OPERANDS];
} Choice;

/* The choices that were made for earlier calls. */
typedef struct Memo {
    pthread_mutex_t lock;
    Compiler c;
    Map choices;
    uint64_t age; /* grows when a tuning outdates them */
} Memo;

struct tilus_operator {
    tilus_context *context;
    tilus_device *device;
    tilus_workspaces *workspaces;
    const char *script;
    tilus_options options;
    const char *only, *filter; /* expressions, "None" if not given */
    const Target *target;
    Target model; /* what the schedules are listed and ranked for */
    int num_sms;
    int max_trials;
    tilus_module *signature; /* has the parameters, and no launch */
    const char **pointer_dtypes;
    int64_t *size_steps; /* a power of two for each parameter */
    Operands operands;
    Schedules listed;
    Text identity; /* of all that tuning depends on, for the cache */

    pthread_mutex_t lock; /* guards what follows, up to the memo */
    Compiler memory;
    Oracle oracle;
    Rankings rankings;
    Map schedules_by_text;
    Schedules schedules;
    Map winners; /* as in the cache, which may be off */

    Memo memo;
};

enum { ALL_SCHEDULES = 1 << 20 };

/* A call's checked arguments, and the schedules that can run them. */
typedef struct Ranking {
    const tilus_argument *arguments;
    size_t count;
    int64_t values[MANIFEST_MAX_PARAMETERS];
    Schedule **schedules; /* at least one; release with free() */
    int num_schedules;
} Ranking;

static inline bool is_size_parameter(const ManifestParameter *parameter) {
    return parameter->info.indirection == 0 && parameter->kind != SCALAR_FLOAT;
}

/* All that a choice may know of a pointer. */
static inline uint64_t pointer_class(uint64_t address) {
    return address ? 256 + address % 256 : 0;
}

/* operator.c */

/* The caller holds the lock. It unwinds in op->memory. */
Schedule *operator_schedule(tilus_operator *op, const char *text);
/* A new kernel whose script offers these schedules through `autotune`. */
tilus_status operator_compile_several(tilus_kernel **out, const tilus_operator *op, const Strings *schedules,
                                      tilus_error **error);
tilus_status schedule_kernel(tilus_operator *op, Schedule *schedule, tilus_kernel **out, tilus_error **error);

/* oracle.c. These take the lock. */

/* Sets the signature, its dtypes, steps and operands, the listed schedules and the identity. */
tilus_status oracle_describe(tilus_operator *op, tilus_error **error);
/* Sets only the schedules of `out`, which has none yet. */
tilus_status oracle_rank(tilus_operator *op, const int64_t *values, int limit, Ranking *out, tilus_error **error);
double float_value(const ManifestParameter *parameter, int64_t bits);

/* rankings.c */

/* All that a choice may know of a float, so that a scale which changes from call to call costs no ranking. */
uint64_t float_class(double value);
/* Gives at most `limit` schedules. It takes the lock. */
tilus_status rank_for_call(tilus_operator *op, const tilus_argument *arguments, size_t count, int limit, Ranking *out,
                           tilus_error **error);

/* choice.c */

/* Takes the first of the ranking that compiles and, if `device` is not NULL, accepts the arguments there. */
tilus_status choose_first(tilus_operator *op, const Ranking *ranking, tilus_device *device, Choice *out,
                          tilus_error **error);
void memo_forget(Memo *memo);

/* winners.c. These take the lock. */

/* Moves the winner of a tuning on like sizes, if there is one, to the front. */
tilus_status winners_promote(tilus_operator *op, Ranking *ranking, tilus_error **error);
tilus_status winners_add(tilus_operator *op, const Ranking *ranking, const Schedule *winner, tilus_error **error);
