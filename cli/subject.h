/* What FILE holds: a script, or a cubin that was compiled before. */
#pragma once

#include "cli/files.h"
#include "cli/options.h"

typedef struct Subject {
    Bytes file;
    bool is_cubin;   /* or meant as one */
    const char *gpu; /* the model whose tuning results to use, or NULL */
    tilus_context *context;
    tilus_kernel *kernel; /* of a script */
    tilus_module *module; /* of a cubin */
} Subject;

/* Reads FILE, and nothing more. */
Subject subject_read(const Options *options);
/* Compiles the script for `target`. `flags` are those of tilus_options. */
void subject_compile(Subject *subject, const Options *options, const char *target, uint64_t flags);
/* `device` may be NULL. */
void subject_load_cubin(Subject *subject, const Options *options, tilus_device *device);
/* Prints the timings, if they were asked for, and frees the handles. */
void subject_close(Subject *subject, const Options *options);

const tilus_module_info *subject_info(const Subject *subject);
const tilus_parameter *subject_parameter(const Subject *subject, size_t index);
/* Ends the program with an error that points at the parameter, if there is a script to point into. */
_Noreturn void subject_blame(const Subject *subject, size_t index, const char *message);
