/* The modules that a host supplies in memory, and the values that it gives their free names. */
#pragma once

#include "base/cache.h"
#include "base/map.h"
#include "frontend/frontend.h"
#include "libtilus/include/tilus.h"

typedef struct HostModules {
    const tilus_host_module **copies;
    Map sources; /* by name */
    Map globals; /* by Source: a Map of values by name */
} HostModules;

HostModules host_modules_copy(Compiler *c, const tilus_options *options);
/* Each returns NULL if the host gave none. */
const Source *host_modules_find(const HostModules *modules, const char *name);
const char *host_modules_resolve(const HostModules *modules, const Source *module, const char *name);

/* Adds every text and value, used or not, so that the key does not depend on the schedule. */
void host_modules_add_to_key(CacheKey *key, const tilus_options *options);
