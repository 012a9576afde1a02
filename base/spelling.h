/* Finds the nearest of some names to a misspelt one. It needs nothing else of base/, so `tilusc` and Python use it. */
#pragma once

#include <stdbool.h>

/* Start one as `Suggestion suggestion = {.wanted = word};`. `best` is NULL until a candidate is close. */
typedef struct Suggestion {
    const char *wanted, *best;
    int distance;
    bool takes_prefix; /* the word may be a candidate cut short */
} Suggestion;

void suggest(Suggestion *suggestion, const char *candidate);
