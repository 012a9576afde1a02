/* Turns NAME=VALUE into a launch's arguments, and writes buffers back. */
#pragma once

#include "cli/array.h"
#include "cli/outputs.h"
#include "cli/subject.h"

/* Both arrays are in the parameters' order. */
typedef struct Arguments {
    size_t count;
    tilus_argument *values;
    Array **buffers; /* NULL for a scalar and for a null pointer */
} Arguments;

/* Checks every name and value, --save's too, and then copies the buffers to the device. */
Arguments arguments_make(const Subject *subject, const Options *options, tilus_device *device);
/* Copies the buffers that --save names back from the device, and adds their files to the outputs. */
void arguments_collect(const Arguments *arguments, const Subject *subject, tilus_device *device, Outputs *outputs);
void arguments_free(const Arguments *arguments, tilus_device *device);
