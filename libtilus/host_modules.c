/* The values are plain data and not a callback, so a variant that is built later, or on one of the tuner's threads,
 * sees the same ones as the first. */
#include "libtilus/host_modules.h"

#include <string.h>

/* Of two entries with one name, the first counts. */
static void add_first(Compiler *c, Map *map, const char *name, const void *value) {
    if (!map_find(map, name, strlen(name)))
        map_store(c, map, name, strlen(name), (void *)value);
}

HostModules host_modules_copy(Compiler *c, const tilus_options *options) {
    size_t count = options->num_modules;
    HostModules modules = {.copies = NEW_ARRAY(c, const tilus_host_module *, count)};
    for (size_t i = 0; i < count; i++) {
        const tilus_host_module *given = options->modules[i];
        const Source *source = source_new(c, given->path, given->text, strlen(given->text));
        tilus_binding *globals = NEW_ARRAY(c, tilus_binding, given->num_globals);
        Map *values = NEW(c, Map);
        for (size_t k = 0; k < given->num_globals; k++) {
            globals[k] =
                (tilus_binding){intern_string(c, given->globals[k].name), intern_string(c, given->globals[k].value)};
            add_first(c, values, globals[k].name, globals[k].value);
        }
        tilus_host_module *copy = NEW(c, tilus_host_module);
        *copy = (tilus_host_module){.struct_size = sizeof(*copy),
                                    .name = intern_string(c, given->name),
                                    .path = source->path,
                                    .text = source->text,
                                    .globals = globals,
                                    .num_globals = given->num_globals};
        modules.copies[i] = copy;
        add_first(c, &modules.sources, copy->name, source);
        map_put(c, &modules.globals, source, values);
    }
    return modules;
}

const Source *host_modules_find(const HostModules *modules, const char *name) {
    return map_find(&modules->sources, name, strlen(name));
}

const char *host_modules_resolve(const HostModules *modules, const Source *module, const char *name) {
    const Map *values = map_get(&modules->globals, module);
    return values ? map_find(values, name, strlen(name)) : NULL;
}

void host_modules_add_to_key(CacheKey *key, const tilus_options *options) {
    for (size_t i = 0; i < options->num_modules; i++) {
        const tilus_host_module *module = options->modules[i];
        cache_key_add(key, module->name);
        cache_key_add(key, module->text);
        for (size_t k = 0; k < module->num_globals; k++) {
            cache_key_add(key, module->globals[k].name);
            cache_key_add(key, module->globals[k].value);
        }
        cache_key_add(key, NULL);
    }
}
