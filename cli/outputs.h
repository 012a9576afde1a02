/* The files that a command writes. None may replace an input or another output, and all appear at once. */
#pragma once

#include "cli/files.h"
#include "cli/options.h"

typedef struct Outputs {
    const Options *options;
    OutputFile *files;
    size_t count;
} Outputs;

/* Where the command's own output goes, or NULL if it has none. */
const char *output_path(const Options *options);

/* Refuses outputs that would replace FILE, an array that is an argument, or each other. */
Outputs outputs_start(const Options *options);
/* Refuses outputs that would replace a module that the kernel has imported. */
void outputs_spare_imports(const Outputs *outputs, tilus_kernel *kernel);

/* The bytes must last until outputs_write. */
void outputs_add(Outputs *outputs, OutputFile file);
void outputs_add_text(Outputs *outputs, const char *path, const char *text);
void outputs_write(const Outputs *outputs);
