/* Puts questions to an operator's host methods. frontend/library/tilus._operators.tls is the other half. */
#include "backend_ptx/manifest.h"
#include "ir/constant.h"
#include "libtilus/diagnostics.h"
#include "libtilus/operators/operator.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ORACLE_BYTES = 16 << 20 };

typedef struct Question {
    tilus_operator *op;
    void (*ask)(Compiler *c, struct Question *question);
    /* Copies what must outlive the oracle's memory into the operator's. */
    void (*keep)(Compiler *c, void *question);
    Strings answer;
    Text manifest, identity;
    const int64_t *values;
    Ranking *ranking;
    int limit;
    const char *refusal;
} Question;

static void wake_and_ask(Compiler *c, void *data) {
    Question *question = data;
    const tilus_operator *op = question->op;
    Oracle *oracle = &question->op->oracle;
    if (!oracle->script) {
        oracle->importer = (Importer){0};
        ScriptOptions options =
            importer_start(c, &oracle->importer, OPERATOR_PATH, op->script, strlen(op->script), &op->options);
        oracle->script = script_load(c, oracle->importer.script, &options);
    }
    question->ask(c, question);
}

static void forget(Oracle *oracle) {
    compiler_release(&oracle->c);
    *oracle = (Oracle){0};
}

static tilus_status consult(Question *question, tilus_error **error) {
    tilus_operator *op = question->op;
    pthread_mutex_lock(&op->lock);
    tilus_status status = run_phase(&op->oracle.c, wake_and_ask, question, error);
    if (status == TILUS_OK && question->refusal)
        status = error_set_argument(error, -1, "%s", question->refusal);
    if (status == TILUS_OK)
        status = run_phase(&op->memory, question->keep, question, error);
    if (op->oracle.c.arena.total > MAX_ORACLE_BYTES)
        forget(&op->oracle);
    pthread_mutex_unlock(&op->lock);
    return status;
}

static Text write_signature(Compiler *c, const tilus_operator *op) {
    Script *script = op->oracle.script;
    Program program = {.name = script_kernel_name(script), .target = op->target};
    CallParameters parameters = script_call_parameters(script);
    VEC_EACH (each, &parameters)
        if (!each->is_constant)
            VEC_PUSH(c, &program.parameters, each->parameter);
    VEC_PUSH(c, &program.variants, (Variant){.name = "general"});
    Text manifest = {.c = c};
    manifest_write(&manifest, &program, NULL);
    return manifest;
}

static Text write_identity(Compiler *c, const tilus_operator *op) {
    CacheKey key = {.inputs = {.c = c}};
    const char *const inputs[] = {tilus_version(),  op->device ? op->device->info.name : NULL,
                                  op->target->name, op->model.name,
                                  op->script,       op->options.kernel,
                                  op->only,         op->filter};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        cache_key_add(&key, inputs[i]);
    for (size_t i = 0; i < op->options.num_bindings; i++) {
        cache_key_add(&key, op->options.bindings[i].name);
        cache_key_add(&key, op->options.bindings[i].value);
    }
    host_modules_add_to_key(&key, &op->options);
    VEC_EACH (module, &op->oracle.importer.modules)
        cache_key_add(&key, (*module)->text);
    return key.inputs;
}

static void ask_description(Compiler *c, Question *question) {
    const tilus_operator *op = question->op;
    const Definition arguments[] = {{"schedule", op->only}, {"filter", op->filter}};
    question->manifest = write_signature(c, op);
    question->answer = script_ask(op->oracle.script, &op->model, "list_schedules", arguments, COUNT_OF(arguments));
    question->identity = write_identity(c, op);
}

static void keep_description(Compiler *c, void *data) {
    Question *question = data;
    question->manifest.bytes = COPY_ARRAY(c, char, question->manifest.bytes, question->manifest.length);
    tilus_operator *op = question->op;
    VEC_EACH (text, &question->answer)
        VEC_PUSH(c, &op->listed, operator_schedule(op, *text));
    op->identity.c = c;
    text_append_bytes(&op->identity, question->identity.bytes, question->identity.length);
}

static void ask_with_names(Compiler *c, Question *question, const char *function) {
    const tilus_operator *op = question->op;
    Text names = {.c = c};
    const tilus_parameter *parameter;
    for (size_t i = 0; (parameter = tilus_operator_parameter(op, i)); i++)
        text_printf(&names, "'%s', ", parameter->name);
    Definition argument = {"names", format_string(c, "[%s]", text_string(&names))};
    question->answer = script_ask(op->oracle.script, &op->model, function, &argument, 1);
}

static void ask_about_parameters(Compiler *c, Question *question) {
    ask_with_names(c, question, "describe_parameters");
}

static void ask_about_operands(Compiler *c, Question *question) {
    ask_with_names(c, question, "describe_operands");
}

static void keep_operands(Compiler *c, void *data) {
    const Question *question = data;
    VEC_EACH (line, &question->answer) {
        Operand operand = operand_parse(c, *line);
        VEC_PUSH(c, &question->op->operands, operand);
    }
}

static void keep_parameters(Compiler *c, void *data) {
    const Question *question = data;
    tilus_operator *op = question->op;
    int count = question->answer.count / 2;
    op->pointer_dtypes = NEW_ARRAY(c, const char *, count);
    op->size_steps = NEW_ARRAY(c, int64_t, count);
    for (int i = 0; i < count; i++) {
        op->pointer_dtypes[i] = *question->answer.items[i] ? intern_string(c, question->answer.items[i]) : NULL;
        op->size_steps[i] = strtoll(question->answer.items[count + i], NULL, 10);
    }
}

tilus_status oracle_describe(tilus_operator *op, tilus_error **error) {
    Question question = {.op = op, .ask = ask_description, .keep = keep_description};
    TRY(consult(&question, error));
    TRY(module_create(&op->signature, NULL, question.manifest.bytes, question.manifest.length, NULL, 0, error));
    TRY(consult(&(Question){.op = op, .ask = ask_about_parameters, .keep = keep_parameters}, error));
    TRY(consult(&(Question){.op = op, .ask = ask_about_operands, .keep = keep_operands}, error));
    forget(&op->oracle); /* many operators are made only to check their settings */
    return TILUS_OK;
}

double float_value(const ManifestParameter *parameter, int64_t bits) {
    Dtype dtype = 0;
    while (strcmp(dtype_name(dtype), parameter->info.dtype) != 0)
        dtype++;
    return constant_to_double((Constant){dtype, (uint64_t)bits});
}

static void write_value(Text *out, const ManifestParameter *parameter, int64_t value) {
    if (parameter->info.indirection > 0)
        text_printf(out, "%" PRIu64, pointer_class((uint64_t)value));
    else if (parameter->kind == SCALAR_FLOAT)
        text_printf(out, "float('%.17g')", float_value(parameter, value));
    else if (parameter->kind == SCALAR_UNSIGNED)
        text_printf(out, "%" PRIu64, (uint64_t)value);
    else
        text_printf(out, "%" PRId64, value);
}

static void ask_ranking(Compiler *c, Question *question) {
    const tilus_operator *op = question->op;
    const Manifest *manifest = op->signature->manifest;
    Text values = {.c = c};
    for (size_t i = 0; i < manifest->info.num_parameters; i++) {
        text_printf(&values, "'%s': ", manifest->parameters[i].info.name);
        write_value(&values, &manifest->parameters[i], question->values[i]);
        text_append(&values, ", ");
    }
    const Definition arguments[] = {{"schedule", op->only},
                                    {"filter", op->filter},
                                    {"num_sms", format_string(c, "%d", op->num_sms)},
                                    {"arguments", format_string(c, "{%s}", text_string(&values))},
                                    {"limit", format_string(c, "%d", question->limit)}};
    question->answer = script_ask(op->oracle.script, &op->model, "rank_schedules", arguments, COUNT_OF(arguments));
    if (*question->answer.items[0])
        question->refusal = question->answer.items[0];
}

static void keep_ranking(Compiler *c, void *data) {
    const Question *question = data;
    Ranking *ranking = question->ranking;
    ranking->schedules = calloc((size_t)question->answer.count, sizeof(Schedule *));
    if (!ranking->schedules)
        compiler_fail(c, FAILURE_MEMORY);
    for (int i = 1; i < question->answer.count; i++)
        ranking->schedules[ranking->num_schedules++] = operator_schedule(question->op, question->answer.items[i]);
}

tilus_status oracle_rank(tilus_operator *op, const int64_t *values, int limit, Ranking *out, tilus_error **error) {
    Question question = {
        .op = op, .ask = ask_ranking, .keep = keep_ranking, .values = values, .ranking = out, .limit = limit};
    return consult(&question, error);
}
