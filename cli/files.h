/* Reading whole files, and writing them so that a failure leaves the old ones as they were. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Bytes {
    char *data;
    size_t size;
} Bytes;

/* A NUL follows the bytes. Returns 0 or an errno value. */
int read_file(const char *path, Bytes *out);

typedef struct OutputFile {
    const char *path; /* "-" is standard output */
    const void *header, *body;
    size_t header_size, body_size;
} OutputFile;

/* Writes every file under a temporary name, and only then puts them in place. Ends the program on failure. */
void write_files(const OutputFile *files, size_t count);

bool is_regular_file(const char *path);
/* Whether writing `output` would replace the file `other`, which need not exist yet. */
bool would_replace(const char *output, const char *other);
