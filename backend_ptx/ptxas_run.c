/* ptxas reads and writes files that exist only in memory and have no name, so no other user can reach them and none is
 * left behind, even if we are killed. No shell is involved. */
#define _GNU_SOURCE
#include "backend_ptx/ptxas_run.h"

#include "backend_ptx/child.h"
#include "base/diagnostic.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LOG_POLL_MILLISECONDS = 20, EXIT_POLL_MICROSECONDS = 100, MAX_LOG_BYTES = 4 << 20 };
enum { INPUT, OUTPUT, LOG_READ, LOG_WRITE, NUM_DESCRIPTORS };

/* The child's descriptors have fixed numbers, so that no path in a cubin depends on ours. Ours lie above them. */
enum { FIRST_OWN_DESCRIPTOR = 4 };
#define INPUT_PATH "/proc/self/fd/0"
#define OUTPUT_PATH "/proc/self/fd/3"

typedef struct Job {
    const Ptxas *ptxas;
    const Target *target;
    const Text *ptx;
    const Site *site;
    int descriptors[NUM_DESCRIPTORS];
    pid_t child;
    PtxasRun result;
} Job;

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static const char *find_on_path(Compiler *c, const char *name) {
    for (const char *folder = getenv("PATH"); folder && *folder;) {
        size_t length = strcspn(folder, ":");
        const char *path = format_string(c, "%.*s/%s", (int)length, folder, name);
        if (length > 0 && is_program(path))
            return path;
        folder += length + (folder[length] == ':');
    }
    return NULL;
}

static const char *find_installed(Compiler *c) {
    static const char *const homes[] = {"CUDA_HOME", "CUDA_PATH"};
    static const char *const places[] = {"/usr/local/cuda/bin/ptxas", "/opt/cuda/bin/ptxas", TILUS_FALLBACK_PTXAS};
    const char *path = find_on_path(c, "ptxas");
    if (path)
        return path;
    for (int i = 0; i < COUNT_OF(homes); i++) {
        const char *home = getenv(homes[i]);
        if (home && *home && is_program(path = format_string(c, "%s/bin/ptxas", home)))
            return path;
    }
    for (int i = 0; i < COUNT_OF(places); i++)
        if (is_program(places[i]))
            return places[i];
    return NULL;
}

const char *ptxas_find(Compiler *c, const char *chosen, bool is_from_environment) {
    const char *origin = is_from_environment ? "that TILUS_PTXAS names" : "that was asked for";
    bool is_chosen = *chosen;
    const char *path = !is_chosen ? find_installed(c) : strchr(chosen, '/') ? chosen : find_on_path(c, chosen);
    if (path && is_program(path))
        return format_string(c, "%s", path);
    if (is_chosen)
        report(c, SEVERITY_ERROR, NULL, "the ptxas %s, '%s', is not a program that can be run", origin, chosen);
    else
        report(c, SEVERITY_ERROR, NULL,
               "a cubin needs ptxas, which is not on PATH, under CUDA_HOME or in /usr/local/cuda");
    report(c, SEVERITY_NOTE, NULL,
           "ptxas comes with the CUDA toolkit, and with `pip install nvidia-cuda-nvcc`; give its path with --ptxas or "
           "TILUS_PTXAS. PTX output and the simulator work without it");
    compiler_fail(c, FAILURE_TOOL);
}

static _Noreturn void fail_to_run(Compiler *c, const Job *job, int error_number) {
    if (error_number == ENOMEM)
        compiler_fail(c, FAILURE_MEMORY);
    report(c, SEVERITY_ERROR, NULL, "cannot run %s: %s", job->ptxas->path, strerror(error_number));
    compiler_fail(c, FAILURE_TOOL);
}

static void open_descriptors(Compiler *c, Job *job) {
    int *own = job->descriptors;
    if ((own[INPUT] = memfd_create("ptx", MFD_CLOEXEC)) < 0 || (own[OUTPUT] = memfd_create("cubin", MFD_CLOEXEC)) < 0 ||
        pipe2(&own[LOG_READ], O_CLOEXEC) != 0 || fcntl(own[LOG_READ], F_SETFL, O_NONBLOCK) != 0)
        fail_to_run(c, job, errno);
    for (int i = 0; i < NUM_DESCRIPTORS; i++) {
        int moved = fcntl(own[i], F_DUPFD_CLOEXEC, FIRST_OWN_DESCRIPTOR);
        if (moved < 0)
            fail_to_run(c, job, errno);
        close(own[i]);
        own[i] = moved;
    }
}

static void write_input(Compiler *c, const Job *job) {
    for (size_t done = 0; done < job->ptx->length;) {
        ssize_t written = pwrite(job->descriptors[INPUT], job->ptx->bytes + done, job->ptx->length - done, (off_t)done);
        if (written < 0 && errno != EINTR)
            fail_to_run(c, job, errno);
        done += written > 0 ? (size_t)written : 0;
    }
}

const char *const *ptxas_command(Compiler *c, const Ptxas *ptxas, const Target *target, const char *input,
                                 const char *output) {
    const char *words[] = {ptxas->path,
                           "--gpu-name",
                           target->name,
                           "--opt-level",
                           format_string(c, "%d", ptxas->opt_level),
                           "--generate-line-info",
                           "--verbose",
                           "--output-file",
                           output,
                           input,
                           NULL};
    return COPY_ARRAY(c, const char *, words, COUNT_OF(words));
}

static void start_child(Compiler *c, Job *job) {
    int *own = job->descriptors;
    const int given[FIRST_OWN_DESCRIPTOR] = {own[INPUT], own[LOG_WRITE], own[LOG_WRITE], own[OUTPUT]};
    const char *const *words = ptxas_command(c, job->ptxas, job->target, INPUT_PATH, OUTPUT_PATH);
    int result = child_start(&job->child, words, given, COUNT_OF(given));
    if (result != 0)
        fail_to_run(c, job, result);
    close(own[LOG_WRITE]);
    own[LOG_WRITE] = -1;
}

/* Reads without waiting, and drops what lies beyond `most` bytes. Returns false at the end of the file. */
static bool read_present(Compiler *c, const Job *job, int descriptor, Text *out, size_t most) {
    do {
        char chunk[16384];
        ssize_t length = read(descriptor, chunk, sizeof(chunk));
        if (length < 0 && errno != EAGAIN)
            fail_to_run(c, job, errno);
        if (length <= 0)
            return length < 0;
        if (out->length < most)
            text_append_bytes(out, chunk, (size_t)length);
    } while (out->length < most);
    return true;
}

static int64_t now_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static _Noreturn void fail_to_finish(Compiler *c, const Job *job) {
    report(c, SEVERITY_ERROR, job->site, "ptxas did not finish in %d s", job->ptxas->limit_seconds);
    report(c, SEVERITY_NOTE, NULL,
           "large register tiles and long unrolled loops make it slow; TILUS_PTXAS_TIMEOUT sets the limit in seconds");
    compiler_fail(c, FAILURE_TOOL);
}

/* The end of the log usually marks the child's, but not if the host has forked meanwhile, which copies the pipe.
 * Returns false if the host ignores SIGCHLD or has collected the status itself. */
static bool await_child(Compiler *c, Job *job, int *status) {
    int64_t deadline = now_milliseconds() + (int64_t)job->ptxas->limit_seconds * 1000;
    struct pollfd log = {.fd = job->descriptors[LOG_READ], .events = POLLIN};
    pid_t ended;
    for (bool is_log_open = true; (ended = waitpid(job->child, status, WNOHANG)) == 0;) {
        if (now_milliseconds() >= deadline)
            fail_to_finish(c, job);
        if (is_log_open) {
            poll(&log, 1, LOG_POLL_MILLISECONDS);
            is_log_open = read_present(c, job, log.fd, &job->result.log, MAX_LOG_BYTES);
        } else {
            usleep(EXIT_POLL_MICROSECONDS);
        }
    }
    job->child = 0;
    return ended > 0;
}

/* The tables of sections and segments are the last things in the file. */
static bool is_whole(const Text *cubin) {
    Elf64_Ehdr header;
    if (cubin->length < sizeof(header) || memcmp(cubin->bytes, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&header, cubin->bytes, sizeof(header));
    return header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize <= cubin->length &&
           header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize <= cubin->length;
}

static void run_job(Compiler *c, void *data) {
    Job *job = data;
    open_descriptors(c, job);
    write_input(c, job);
    start_child(c, job);
    int status = 0;
    bool has_status = await_child(c, job, &status);
    read_present(c, job, job->descriptors[LOG_READ], &job->result.log, MAX_LOG_BYTES);
    read_present(c, job, job->descriptors[OUTPUT], &job->result.cubin, SIZE_MAX);
    job->result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    job->result.succeeded = (!has_status || status == 0) && is_whole(&job->result.cubin);
}

PtxasRun ptxas_run(Compiler *c, const Ptxas *ptxas, const Target *target, const Text *ptx, const Site *site) {
    Job job = {ptxas, target, ptx, site, .descriptors = {-1, -1, -1, -1}, .result = {.cubin.c = c, .log.c = c}};
    Failure failure = compiler_protect(c, run_job, &job);
    if (job.child > 0) {
        kill(job.child, SIGKILL);
        while (waitpid(job.child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    for (int i = 0; i < NUM_DESCRIPTORS; i++)
        if (job.descriptors[i] >= 0)
            close(job.descriptors[i]);
    if (failure != FAILURE_NONE)
        compiler_fail(c, failure);
    return job.result;
}
