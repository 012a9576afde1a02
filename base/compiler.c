#include "base/compiler.h"

#include "base/diagnostic.h"

#include <string.h>

void compiler_release(Compiler *c) {
    arena_release(&c->arena);
    *c = (Compiler){0};
}

Failure compiler_protect(Compiler *c, void (*phase)(Compiler *c, void *data), void *data) {
    jmp_buf here;
    jmp_buf *outer = c->on_error;
    c->on_error = &here;
    if (setjmp(here) == 0) {
        phase(c, data);
        c->failure = FAILURE_NONE;
    }
    c->on_error = outer;
    return c->failure;
}

Failure compiler_protect_bounded(Compiler *c, void (*phase)(Compiler *c, void *data), void *data) {
    Allowance outer = c->allowance;
    if (outer.arena_bytes == 0)
        c->allowance = (Allowance){c->arena.total + ((size_t)MAX_PHASE_MIB << 20),
                                   (uintptr_t)__builtin_frame_address(0) - (MAX_PHASE_STACK_KIB << 10)};
    Failure failure = compiler_protect(c, phase, data);
    c->allowance = outer;
    return failure;
}

void compiler_fail(Compiler *c, Failure failure) {
    c->failure = failure;
    longjmp(*c->on_error, 1);
}

static _Noreturn __attribute__((cold)) void fail_past_allowance(Compiler *c, int limit, const char *unit) {
    Allowance allowance = c->allowance;
    c->allowance = (Allowance){0}; /* the report takes memory too */
    report(c, SEVERITY_ERROR, c->working_on, "compiling the script takes more than the limit of %d %s", limit, unit);
    c->allowance = allowance;
    c->is_exhausted = true;
    compiler_fail(c, FAILURE_SCRIPT);
}

void compiler_check_stack(Compiler *c) {
    if ((uintptr_t)__builtin_frame_address(0) < c->allowance.stack_end)
        fail_past_allowance(c, MAX_PHASE_STACK_KIB, "KiB of stack");
}

void *compiler_alloc(Compiler *c, size_t count, size_t size) {
    size_t bytes, allowed = c->allowance.arena_bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        compiler_fail(c, FAILURE_MEMORY);
    if (allowed > 0 && (bytes > allowed || c->arena.total > allowed - bytes))
        fail_past_allowance(c, MAX_PHASE_MIB, "MiB of memory");
    compiler_check_stack(c);
    void *memory = arena_take(&c->arena, bytes);
    if (!memory)
        compiler_fail(c, FAILURE_MEMORY);
    return memory;
}

void *compiler_copy(Compiler *c, const void *items, size_t count, size_t size) {
    void *copy = compiler_alloc(c, count, size);
    if (count > 0)
        memcpy(copy, items, count * size);
    return copy;
}
