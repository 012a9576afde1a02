/* posix_spawn cannot tie a child's life to ours, and fork would copy the page tables of a large host, so this uses
 * vfork. Until its exec the child shares the host's memory, and so makes only system calls. */
#define _GNU_SOURCE
#include "backend_ptx/child.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_NOT_STARTED = 127 };

typedef struct Start {
    const char *const *words;
    const int *descriptors;
    int count;
    pid_t parent;
    sigset_t mask; /* the host's */
    volatile int error_number;
} Start;

static void drop_signal_handlers(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN && action.sa_handler != SIG_DFL)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
}

/* Returns only if it fails. */
static void execute(const Start *start) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != start->parent && getppid() != 0) /* 0 is a parent outside the child's namespace */
        return;
    for (int i = 0; i < start->count; i++)
        if (dup2(start->descriptors[i], i) < 0)
            return;
#ifdef SYS_close_range
    /* A socket or a pipe that the host closes would otherwise stay open. Linux has this call since 5.9. */
    syscall(SYS_close_range, start->count, ~0u, 0);
#endif
    drop_signal_handlers();
    sigprocmask(SIG_SETMASK, &start->mask, NULL);
    execv(start->words[0], (char *const *)start->words);
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
static __attribute__((noinline)) pid_t spawn(Start *start) {
    pid_t child = vfork();
    if (child == 0) {
        execute(start);
        start->error_number = errno;
        _exit(EXIT_NOT_STARTED);
    }
    return child;
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */

int child_start(pid_t *out, const char *const *words, const int *descriptors, int count) {
    Start start = {.words = words, .descriptors = descriptors, .count = count, .parent = getpid()};
    sigset_t all;
    sigfillset(&all);
    /* No handler of the host's may run in the child. */
    pthread_sigmask(SIG_SETMASK, &all, &start.mask);
    pid_t child = spawn(&start);
    int result = child < 0 ? errno : start.error_number;
    if (result == 0)
        *out = child;
    else if (child > 0)
        waitpid(child, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &start.mask, NULL);
    return result;
}
