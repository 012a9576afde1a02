/* Prints the schedule that the operator in a folder takes for 1000 elements. It first plants the record that follows
 * the folder in the cache, as plant_record.c does a script's, or with no record it tunes. */
#include "libtilus/operators/operator.h"
#include "tests/unit/check_error.h"

enum { ELEMENTS = 1000 };

typedef struct Planting {
    const tilus_operator *op;
    const char *record;
} Planting;

static void plant(Compiler *c, void *data) {
    const Planting *planting = data;
    CacheKey key = {"operators", {.c = c}};
    text_append_bytes(&key.inputs, planting->op->identity.bytes, planting->op->identity.length);
    cache_key_add(&key, format_string(c, "0: %d", ELEMENTS)); /* as libtilus/operators/winners.c names exact sizes */
    Text record = {.c = c};
    text_append(&record, planting->record);
    CHECK(cache_write(&planting->op->context->ptxas.cache, &key, &record));
}

int main(int argc, char **argv) {
    CHECK(argc == 2 || argc == 3);
    tilus_context *context;
    tilus_device *device;
    tilus_operator *op;
    uint64_t x;
    MUST(tilus_context_create, &context, NULL);
    MUST(tilus_device_open_cuda, &device, 0);
    MUST(tilus_device_allocate, device, &x, ELEMENTS * sizeof(float));
    tilus_operator_options options = {.struct_size = sizeof(options),
                                      .module = "doubler",
                                      .name = "Doubler",
                                      .import_paths = (const char *const *)&argv[1],
                                      .num_import_paths = 1};
    MUST(tilus_operator_create, &op, context, device, &options);
    const tilus_argument arguments[] = {tilus_int(ELEMENTS), tilus_pointer(x)};
    const size_t bytes[] = {0, ELEMENTS * sizeof(float)};
    if (argc == 3)
        CHECK(compiler_protect(&op->memory, plant, &(Planting){op, argv[2]}) == FAILURE_NONE);
    else
        MUST(tilus_operator_tune, op, arguments, 2,
             &(tilus_tune_options){.struct_size = sizeof(tilus_tune_options), .buffer_bytes = bytes}, NULL);
    const char *schedule;
    MUST(tilus_operator_prepare, op, arguments, 2, &schedule, NULL);
    puts(schedule);
    tilus_operator_free(op);
    tilus_device_free(device, x);
    tilus_device_close(device);
    tilus_context_free(context);
    return 0;
}
