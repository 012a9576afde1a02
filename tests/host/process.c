/* Whatever state a host has put its process in, every output is the same, that state stays, and no descriptor or child
 * is left. The argument, if there is one, names a locale with a decimal comma. */
#define _GNU_SOURCE
#include "tests/host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

enum { NUM_STANDARD = 3, MANY_DESCRIPTORS = 256, TICK_MICROSECONDS = 500 };

/* Its constants are inexact, subnormal and infinite. */
static const char script[] =
    "import math, tilus\n"
    "class Inexact(tilus.Script):\n"
    "    def __call__(self, x_ptr: ~tilus.float64, gain: tilus.float32 = 0.7):\n"
    "        self.attrs.blocks = self.attrs.warps = 1\n"
    "        x = self.global_view(x_ptr, dtype=tilus.float64, shape=[32])\n"
    "        y = self.load_global(x, offsets=[0], shape=[32]) * gain + 1 / 3 + 0.1 + math.log(3)\n"
    "        self.store_global(x, (y + 1e-320 * 1e300) / (1e308 * 10), offsets=[0])\n";

static const char *locale_name;
static volatile sig_atomic_t ticks;

static tilus_context *open_context(const char *ptxas) {
    tilus_context *context;
    MUST(tilus_context_create, &context,
         &(tilus_context_options){.struct_size = sizeof(tilus_context_options),
                                  .ptxas = ptxas,
                                  .cache_dir = "",
                                  .settings = &(tilus_binding){"ptxas_timeout", "1"},
                                  .num_settings = ptxas ? 1 : 0});
    return context;
}

/* The header holds the cubin and the PTX. */
static char *all_outputs(tilus_context *context) {
    tilus_kernel *kernel;
    tilus_options options = {.struct_size = sizeof(options), .target = "sm_80"};
    MUST(tilus_kernel_compile, &kernel, context, "inexact.tls", script, strlen(script), &options);
    char *header, *page, *all;
    const char *manifest, *tile_ir, *thread_ir;
    MUST(tilus_kernel_header, &kernel, 1, NULL, &header);
    MUST(tilus_kernel_explain, kernel, NULL, TILUS_REPORT_HTML, &page);
    MUST(tilus_kernel_output, kernel, TILUS_OUTPUT_MANIFEST, &manifest, &(size_t){0});
    MUST(tilus_kernel_output, kernel, TILUS_OUTPUT_TILE_IR, &tile_ir, &(size_t){0});
    MUST(tilus_kernel_output, kernel, TILUS_OUTPUT_THREAD_IR, &thread_ir, &(size_t){0});
    uint32_t encoded[2];
    MUST(tilus_dtype_encode, encoded, "float32", (double[]){0.7, 1e-40}, 2);
    CHECK(asprintf(&all, "%s%s%s%s%s%x %x", header, page, manifest, tile_ir, thread_ir, encoded[0], encoded[1]) > 0);
    free(header);
    free(page);
    tilus_kernel_free(kernel);
    return all;
}

static int count_descriptors(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < MANY_DESCRIPTORS; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void check_nothing_is_left(int descriptors) {
    CHECK_EQUAL(count_descriptors(), descriptors);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static void close_standard_descriptors(void) {
    for (int descriptor = 0; descriptor < NUM_STANDARD; descriptor++)
        close(descriptor);
}

static void ignore_children(void) {
    signal(SIGCHLD, SIG_IGN);
}

static void collect(int number) {
    int saved = errno;
    ticks += number == SIGALRM;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    errno = saved;
}

/* With no SA_RESTART, so calls that wait fail with EINTR. */
static void take_signals_and_collect_children(void) {
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = collect}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = collect}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, TICK_MICROSECONDS}, {0, TICK_MICROSECONDS}}, NULL);
}

static void round_upwards(void) {
    fesetround(FE_UPWARD);
}

static void flush_subnormals_and_trap(void) {
#ifdef __x86_64__
    _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
    _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#endif
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
}

static void use_locale(void) {
    CHECK(!locale_name || (setlocale(LC_ALL, locale_name) && *localeconv()->decimal_point == ','));
}

/* Each state gets a fork of its own, which goes on using the parent's context. */
static void check_in_fork(tilus_context *context, void (*enter)(void), const char *name, const char *expected) {
    pid_t child = fork();
    if (child == 0) {
        enter();
        int descriptors = count_descriptors(), rounding = fegetround(), traps = fegetexcept();
        CHECK(strcmp(all_outputs(context), expected) == 0);
        CHECK(fegetround() == rounding && fegetexcept() == traps);
        sigset_t blocked;
        CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGALRM));
        CHECK((ticks > 0) == (enter == take_signals_and_collect_children));
        check_nothing_is_left(descriptors);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    if (status != 0)
        fprintf(stderr, "after %s:\n", name);
    CHECK_EQUAL(status, 0);
}

static void check_broken_ptxas(const char *program, const char *words) {
    write_file("broken", program);
    CHECK(chmod("broken", S_IRWXU) == 0);
    int descriptors = count_descriptors();
    tilus_context *context = open_context("./broken");
    tilus_kernel *kernel;
    MUST(tilus_kernel_compile, &kernel, context, "inexact.tls", script, strlen(script), NULL);
    CHECK_FAILS(tilus_kernel_output(kernel, TILUS_OUTPUT_CUBIN, &(const char *){NULL}, &(size_t){0}, &error),
                TILUS_ERROR_TOOL, words);
    tilus_kernel_free(kernel);
    tilus_context_free(context);
    check_nothing_is_left(descriptors);
}

int main(int argc, char **argv) {
    locale_name = argc > 1 ? argv[1] : NULL;
    tilus_context *context = open_context(NULL);
    char *expected = all_outputs(context);
#define CHECK_AFTER(enter) check_in_fork(context, enter, #enter, expected)
    CHECK_AFTER(close_standard_descriptors);
    CHECK_AFTER(ignore_children);
    CHECK_AFTER(take_signals_and_collect_children);
    CHECK_AFTER(round_upwards);
    CHECK_AFTER(flush_subnormals_and_trap);
    CHECK_AFTER(use_locale);
    free(expected);
    tilus_context_free(context);

    check_broken_ptxas("#!/bin/sh\nkill -9 $$\n", "ended by signal 9");
    check_broken_ptxas("#!/bin/sh\nexec yes\n", "did not finish in 1 s");
    check_broken_ptxas("#!/absent/sh\n", "./broken");
    return 0;
}
