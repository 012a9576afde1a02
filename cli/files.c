/* An output replaces its file by a rename, which is atomic. A device or a pipe cannot be replaced, and is written. */
#define _GNU_SOURCE
#include "cli/files.h"

#include "cli/support.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pipe or a device tells no size, and may never end. */
enum { FIRST_STREAM_BYTES = 1 << 16, MAX_STREAM_BYTES = 1 << 28 };
enum { NEW_FILE_MODE = 0666, PERMISSION_BITS = 0777, MAX_LINKS = 40 };

typedef struct Replacement {
    const char *temporary, *target; /* NULL for a file that is written in place */
} Replacement;

/* Those of write_files, for a signal that ends the program meanwhile. */
static const Replacement *volatile pending;
static volatile size_t num_pending;

static int read_stream(FILE *file, Bytes *out) {
    struct stat status;
    bool is_regular = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode);
    for (size_t capacity = is_regular ? (size_t)status.st_size + 1 : FIRST_STREAM_BYTES;; capacity *= 2) {
        char *grown = allocate(capacity, 1);
        if (out->size > 0)
            memcpy(grown, out->data, out->size);
        out->data = grown;
        out->size += fread(grown + out->size, 1, capacity - out->size, file);
        if (out->size < capacity)
            return ferror(file) ? errno : 0;
        if (capacity >= MAX_STREAM_BYTES)
            return EFBIG;
    }
}

int read_file(const char *path, Bytes *out) {
    *out = (Bytes){0};
    FILE *file = fopen(path, "rb");
    if (!file)
        return errno;
    int result = read_stream(file, out);
    fclose(file);
    return result;
}

bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* The open descriptor that a path stands for, or -1. Replacing its file would lose what `>>` appends to. */
static int descriptor_named(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *digits = path + strlen(folders[i]);
        char *end;
        unsigned long number = strtoul(digits, &end, 10);
        return end > digits && !*end && number <= INT_MAX ? (int)number : -1;
    }
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

static const char *name_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* It ends with a slash. */
static const char *folder_of(const char *path) {
    return name_of(path) > path ? format_text("%.*s", (int)(name_of(path) - path), path) : "./";
}

/* A symbolic link stays, and what it points at is replaced or made. */
static const char *follow_links(const char *path) {
    char link[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < MAX_LINKS && (length = readlink(path, link, sizeof(link))) > 0; i++)
        path = format_text("%s%.*s", *link == '/' ? "" : folder_of(path), (int)length, link);
    return path;
}

static bool is_same_file(const char *a, const char *b) {
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

bool would_replace(const char *output, const char *other) {
    if (descriptor_named(output) >= 0)
        return false;
    if (access(output, F_OK) == 0)
        return is_regular_file(output) && is_same_file(output, other);
    output = follow_links(output);
    other = follow_links(other);
    return strcmp(name_of(output), name_of(other)) == 0 && is_same_file(folder_of(output), folder_of(other));
}

static int write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

static int write_and_close(int descriptor, const OutputFile *file) {
    if (descriptor < 0)
        return errno;
    int result = write_all(descriptor, file->header, file->header_size);
    if (result == 0)
        result = write_all(descriptor, file->body, file->body_size);
    return close(descriptor) != 0 && result == 0 ? errno : result;
}

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return NEW_FILE_MODE & ~mask;
}

/* Returns the mask to restore. */
static sigset_t hold_signals(void) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    return before;
}

static int stage(const OutputFile *file, Replacement *replacement) {
    if (descriptor_named(file->path) >= 0)
        return write_and_close(dup(descriptor_named(file->path)), file);
    struct stat status;
    bool exists = stat(file->path, &status) == 0;
    if (!exists && errno != ENOENT)
        return errno;
    if (exists && !S_ISREG(status.st_mode))
        return write_and_close(open(file->path, O_WRONLY), file);
    replacement->target = follow_links(file->path);
    char *temporary = format_text("%s.tilusc-XXXXXX", folder_of(replacement->target));
    sigset_t mask = hold_signals();
    int descriptor = mkstemp(temporary), reason = errno;
    replacement->temporary = descriptor < 0 ? NULL : temporary;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (descriptor < 0)
        return reason;
    fchmod(descriptor, exists ? status.st_mode & PERMISSION_BITS : default_mode());
    return write_and_close(descriptor, file);
}

static void remove_temporaries(void) {
    for (size_t i = 0; i < num_pending; i++)
        if (pending[i].temporary)
            unlink(pending[i].temporary);
}

static void end_by_signal(int signal_number) {
    remove_temporaries();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static _Noreturn void abandon(const char *path, int reason) {
    remove_temporaries();
    fail("cannot write '%s': %s", path, strerror(reason));
}

void write_files(const OutputFile *files, size_t count) {
    static const int endings[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    flush_output();
    Replacement *replacements = allocate(count, sizeof(*replacements));
    pending = replacements;
    num_pending = count;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], end_by_signal) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    for (size_t i = 0; i < count; i++) {
        int result = stage(&files[i], &replacements[i]);
        if (result != 0)
            abandon(files[i].path, result);
    }
    sigset_t mask = hold_signals();
    for (size_t i = 0; i < count; i++)
        if (replacements[i].temporary && rename(replacements[i].temporary, replacements[i].target) != 0)
            abandon(files[i].path, errno);
    num_pending = 0;
    sigprocmask(SIG_SETMASK, &mask, NULL);
}
