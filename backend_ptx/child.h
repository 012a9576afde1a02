/* Starts a program that holds nothing of the host's, and does not outlive it. */
#pragma once

#include <sys/types.h>

/* The child's descriptor i is our `descriptors[i]`, each of which is at least `count`, and it has no others. It is
 * killed if the calling thread ends, so that thread must wait for it. Returns 0, or an errno value. */
int child_start(pid_t *out, const char *const *words, const int *descriptors, int count);
