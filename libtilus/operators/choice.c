/* Chooses the schedule for a call, remembers the choice, and launches it. */
#include "libtilus/diagnostics.h"
#include "libtilus/operators/operator.h"
#include "runtime/error.h"
#include "runtime/options.h"

#include <stdlib.h>

enum { MAX_REMEMBERED_CALLS = 1 << 14, KIND_BITS = 4, KINDS_PER_WORD = 64 / KIND_BITS };

/* All of a call that a choice may depend on: a word for each argument, and then their kinds. */
typedef struct CallKey {
    size_t bytes;
    uint64_t words[MANIFEST_MAX_PARAMETERS + MANIFEST_MAX_PARAMETERS / KINDS_PER_WORD + 1];
} CallKey;

typedef struct Remembering {
    Memo *memo;
    const CallKey *key;
    const Choice *choice;
} Remembering;

/* Returns false for arguments that no choice was ever made for. */
static bool make_key(CallKey *key, const tilus_argument *arguments, size_t count) {
    if (count > MANIFEST_MAX_PARAMETERS || (count > 0 && !arguments))
        return false;
    size_t length = count;
    for (size_t i = 0; i < count; i++) {
        tilus_argument_kind kind = arguments[i].kind;
        if ((unsigned)kind > TILUS_ARGUMENT_BITS)
            return false;
        key->words[i] = kind == TILUS_ARGUMENT_POINTER   ? pointer_class(arguments[i].value.u)
                        : kind == TILUS_ARGUMENT_FLOAT   ? float_class(arguments[i].value.f)
                        : kind == TILUS_ARGUMENT_DEFAULT ? 0
                                                         : arguments[i].value.u;
        if (i % KINDS_PER_WORD == 0)
            key->words[length++] = 0;
        key->words[length - 1] = key->words[length - 1] << KIND_BITS | kind;
    }
    key->bytes = length * sizeof(uint64_t);
    return true;
}

static void empty(Memo *memo) {
    compiler_release(&memo->c);
    memo->c = (Compiler){0};
    memo->choices = (Map){0};
}

void memo_forget(Memo *memo) {
    pthread_mutex_lock(&memo->lock);
    empty(memo);
    memo->age++;
    pthread_mutex_unlock(&memo->lock);
}

static bool recall(Memo *memo, const CallKey *key, Choice *out, uint64_t *age) {
    pthread_mutex_lock(&memo->lock);
    const Choice *found = map_find(&memo->choices, key->words, key->bytes);
    if (found)
        *out = *found;
    *age = memo->age;
    pthread_mutex_unlock(&memo->lock);
    return found != NULL;
}

static void store_choice(Compiler *c, void *data) {
    const Remembering *job = data;
    map_store(c, &job->memo->choices, job->key->words, job->key->bytes, COPY_ARRAY(c, Choice, job->choice, 1));
}

/* A choice that there is no memory for is only made again. */
static void remember(Memo *memo, const CallKey *key, const Choice *choice, uint64_t age) {
    pthread_mutex_lock(&memo->lock);
    if (memo->choices.count >= MAX_REMEMBERED_CALLS)
        empty(memo);
    if (memo->age == age)
        compiler_protect(&memo->c, store_choice, &(Remembering){memo, key, choice});
    pthread_mutex_unlock(&memo->lock);
}

static void warn_of_passing_over(const tilus_operator *op, const Schedule *schedule, const tilus_error *cause) {
    const tilus_context_options *options = &op->context->options;
    char message[1024], text[sizeof(message) + sizeof("warning: \n")];
    snprintf(message, sizeof(message), "%s passes over its first choice, %s: %s", op->options.kernel, schedule->text,
             tilus_error_diagnostic(cause, 0)->message);
    snprintf(text, sizeof(text), "warning: %s\n", message);
    if (options->on_warning)
        options->on_warning(options->user,
                            &(tilus_diagnostic){.severity = TILUS_WARNING, .message = message, .text = text});
}

static tilus_status try_schedule(tilus_operator *op, Schedule *schedule, const Ranking *call, tilus_device *device,
                                 Choice *out, tilus_error **error) {
    tilus_kernel *kernel;
    *out = (Choice){.schedule = schedule->text};
    TRY(schedule_kernel(op, schedule, &kernel, error));
    return device ? tilus_kernel_prepare(kernel, device, call->arguments, call->count, &out->module, NULL, error)
                  : TILUS_OK;
}

static bool is_fault_of_schedule(tilus_status status) {
    return status == TILUS_ERROR_SCRIPT || status == TILUS_ERROR_ARGUMENT;
}

tilus_status choose_first(tilus_operator *op, const Ranking *ranking, tilus_device *device, Choice *out,
                          tilus_error **error) {
    tilus_error *cause = NULL;
    tilus_status status = try_schedule(op, ranking->schedules[0], ranking, device, out, &cause);
    for (int i = 1; i < ranking->num_schedules && is_fault_of_schedule(status); i++) {
        tilus_status next = try_schedule(op, ranking->schedules[i], ranking, device, out, NULL);
        if (next == TILUS_OK) {
            warn_of_passing_over(op, ranking->schedules[0], cause);
            status = TILUS_OK;
        } else if (!is_fault_of_schedule(next)) {
            break;
        }
    }
    if (status != TILUS_OK && error)
        *error = cause;
    else
        tilus_error_free(cause);
    return status;
}

static tilus_status choose_anew(tilus_operator *op, const tilus_argument *arguments, size_t count, Choice *out,
                                tilus_error **error) {
    Ranking ranking;
    /* A winner for like sizes may rank somewhat lower here than where it was tried. */
    tilus_status status = rank_for_call(op, arguments, count, 2 * op->max_trials, &ranking, error);
    if (status == TILUS_OK)
        status = winners_promote(op, &ranking, error);
    if (status == TILUS_OK)
        status = choose_first(op, &ranking, op->device, out, error);
    if (status == TILUS_OK)
        status = operands_measure(out->footprints, &op->operands, op->signature->manifest, ranking.values, error);
    if (status == TILUS_OK)
        context_log(op->context, TILUS_LOG_INFO, "%s chose %s", op->options.kernel, out->schedule);
    free(ranking.schedules);
    return status;
}

static tilus_status choose(tilus_operator *op, const tilus_argument *arguments, size_t count, Choice *out,
                           tilus_error **error) {
    CallKey key;
    uint64_t age = 0;
    bool has_key = make_key(&key, arguments, count);
    if (has_key && recall(&op->memo, &key, out, &age))
        return TILUS_OK;
    TRY(choose_anew(op, arguments, count, out, error));
    if (has_key)
        remember(&op->memo, &key, out, age);
    return TILUS_OK;
}

tilus_status tilus_operator_rank(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                 const char ***schedules, tilus_error **error) {
    if (schedules)
        *schedules = NULL;
    if (!op || !schedules)
        return error_null(error, __func__);
    Ranking ranking;
    tilus_status status = rank_for_call(op, arguments, count, ALL_SCHEDULES, &ranking, error);
    if (status == TILUS_OK && !(*schedules = calloc((size_t)ranking.num_schedules + 1, sizeof(const char *))))
        status = error_out_of_memory(error);
    for (int i = 0; *schedules && i < ranking.num_schedules; i++)
        (*schedules)[i] = ranking.schedules[i]->text;
    free(ranking.schedules);
    return status;
}

tilus_status tilus_operator_prepare(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                    const char **schedule, tilus_plan *plan, tilus_error **error) {
    if (schedule)
        *schedule = NULL;
    if (!op)
        return error_null(error, __func__);
    if (plan && !op->device)
        return error_set(error, TILUS_ERROR_USAGE, "only an operator with a device can fill a plan");
    Choice choice;
    tilus_plan unused = {.struct_size = sizeof(unused)};
    TRY(choose(op, arguments, count, &choice, error));
    if (choice.module)
        TRY(tilus_module_plan(choice.module, arguments, count, plan ? plan : &unused, error));
    if (schedule)
        *schedule = choice.schedule;
    return TILUS_OK;
}

tilus_status tilus_operator_supports(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                     tilus_error **error) {
    return tilus_operator_prepare(op, arguments, count, NULL, NULL, error);
}

tilus_status tilus_operator_launch(tilus_operator *op, const tilus_argument *arguments, size_t count,
                                   const tilus_launch_options *options, tilus_error **error) {
    if (!op)
        return error_null(error, __func__);
    if (!op->device)
        return error_set(error, TILUS_ERROR_USAGE, "an operator with no device cannot launch");
    tilus_launch_options how;
    TRY(options_copy(&how, sizeof(how), options, "tilus_launch_options", error));
    how.struct_size = sizeof(how);
    if (!how.workspaces && !how.clean_workspace && !how.scratch_workspace)
        how.workspaces = op->workspaces;
    Choice choice;
    TRY(choose(op, arguments, count, &choice, error));
    TRY(operands_check_apart(choice.footprints, &op->operands, op->signature->manifest, arguments, count, error));
    return tilus_module_launch(choice.module, arguments, count, &how, error);
}
