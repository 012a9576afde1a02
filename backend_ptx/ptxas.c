/* Reads the log of ptxas. Its notices of lost performance leave its exit status at 0, so the log is their only trace.
 */
#include "backend_ptx/ptxas_run.h"

#include "backend_ptx/ptx.h"
#include "base/diagnostic.h"

#include <stdio.h>
#include <string.h>

enum { MAX_LOG_LINES_SHOWN = 10 };

typedef struct Notice {
    const char *code;
    ThreadOp about; /* it points at the first such instruction, since ptxas names no line of the script */
    const char *message;
} Notice;

#define SERIALIZED "ptxas waits after every wgmma of this kernel, which makes it much slower, because "

static const Notice notices[] = {
    {"(C7508)", THREAD_SET_REGISTERS, "ptxas ignores setmaxnreg, because it does not know the registers on entry"},
    {"(C7510)", THREAD_WGMMA, SERIALIZED "the kernel calls a function, as printing does"},
    {"(C7511)", THREAD_WGMMA,
     SERIALIZED "the accumulators do not fit in the registers, or are copied between the operations of one group"},
    {"(C7512)", THREAD_WGMMA, SERIALIZED "the kernel has too few registers"},
    {"(C7513)", THREAD_WGMMA, SERIALIZED "a register operand is written while a wgmma may still read it"},
    {"(C7514)", THREAD_WGMMA, SERIALIZED "an accumulator is read before the wait that covers it"},
    {"(C7515)", THREAD_WGMMA, SERIALIZED "an accumulator is written before the wait that covers it"},
    {"(C7517)", THREAD_WGMMA, "ptxas added a wait, because an accumulator is read with no wgmma.wait_group before it"},
    {"(C7519)", THREAD_WGMMA,
     "ptxas added a fence, because registers of a wgmma are set with no wgmma.fence after that"},
    {"(C7520)", THREAD_WGMMA, SERIALIZED "one lies under a condition that may differ between the threads of a warp"},
};

typedef struct LogReader {
    Compiler *c;
    const Target *target;
    Assembly *assembly;
    const Site *site;
    EntryUsage *current; /* the entry that the last "Function properties" line named */
} LogReader;

static const Site *first_site(const Block *block, ThreadOp op) {
    EACH_INST (inst, block) {
        const Site *site = inst->op == op ? inst->site : NULL;
        for (int i = 0; !site && i < COUNT_OF(inst->blocks); i++)
            if (inst->blocks[i])
                site = first_site(inst->blocks[i], op);
        if (site)
            return site;
    }
    return NULL;
}

/* With no entry given, any will do. */
static const Site *site_of(const LogReader *r, const EntryUsage *entry, ThreadOp op) {
    VEC_EACH (each, &r->assembly->entries) {
        const Site *site = !entry || each == entry ? first_site(&each->kernel->body, op) : NULL;
        if (site)
            return site;
    }
    return r->site;
}

/* The entry whose name follows `prefix` in the line, or NULL. */
static EntryUsage *entry_after(const LogReader *r, const char *line, const char *prefix) {
    const char *name = strstr(line, prefix);
    if (!name)
        return NULL;
    name += strlen(prefix);
    size_t length = strcspn(name, "' ");
    VEC_EACH (entry, &r->assembly->entries)
        if (strlen(entry->kernel->name) == length && memcmp(entry->kernel->name, name, length) == 0)
            return entry;
    return NULL;
}

/* A line without its "ptxas info    : ". */
static const char *message_of(const char *line) {
    const char *colon = strstr(line, " : ");
    return colon ? colon + strlen(" : ") : line;
}

static void read_notice(const LogReader *r, const char *line) {
    const Notice *known = NULL;
    for (int i = 0; i < COUNT_OF(notices); i++)
        if (strstr(line, notices[i].code))
            known = &notices[i];
    EntryUsage *entry = entry_after(r, line, "function '");
    bool serializes = strstr(line, "serialized") != NULL;
    VEC_EACH (each, &r->assembly->entries)
        if (!entry || each == entry)
            each->wgmma_serialized |= serializes;
    const Site *site = site_of(r, entry, known ? known->about : THREAD_WGMMA);
    if (known)
        report(r->c, SEVERITY_WARNING, site, "%s %s", known->message, known->code);
    else
        report(r->c, SEVERITY_WARNING, site, "ptxas says: %s", message_of(line));
}

static void read_line(LogReader *r, const char *line) {
    static const char properties[] = "Function properties for ";
    int stores, loads, registers;
    if (strstr(line, "(C75")) {
        read_notice(r, line);
    } else if (strstr(line, properties)) {
        r->current = entry_after(r, line, properties);
    } else if (strstr(line, "Advisory: '.multicast::cluster'")) {
        report(r->c, SEVERITY_WARNING, site_of(r, NULL, THREAD_BULK_LOAD),
               "multicast copies may be much slower on %s than on sm_90a or sm_100a", r->target->name);
    } else if (strstr(line, "warning : ")) {
        report(r->c, SEVERITY_WARNING, r->site, "ptxas says: %s", message_of(line));
    } else if (r->current && sscanf(message_of(line), "Used %d registers", &registers) == 1) {
        r->current->registers = registers;
    } else if (r->current && sscanf(line, " %*d bytes stack frame, %d bytes spill stores, %d bytes spill loads",
                                    &stores, &loads) == 2) {
        r->current->spill_store_bytes = stores;
        r->current->spill_load_bytes = loads;
    }
}

/* Returns the next line and moves past it, or returns NULL at the end. */
static const char *next_line(Compiler *c, const char **rest) {
    if (**rest == '\0')
        return NULL;
    size_t length = strcspn(*rest, "\n");
    const char *line = format_string(c, "%.*s", (int)length, *rest);
    *rest += length + ((*rest)[length] == '\n');
    return line;
}

/* Fails if the first error, such as "ptxas FILE, line 7; error   : ...", is about PTX that the script wrote. */
static void blame_inline_ptx(Compiler *c, const Program *program, const Text *ptx, const char *log) {
    for (const char *line; (line = next_line(c, &log));) {
        const char *place = strstr(line, ", line ");
        int number;
        if (!place || strstr(place, "; warning") || sscanf(place, ", line %d;", &number) != 1)
            continue;
        const Inst *inst = ptx_inline_at_line(c, program, ptx, number);
        if (inst)
            fail_at(c, inst->site, "ptxas refuses this inline PTX for %s: %s", program->target->name,
                    message_of(place));
        return;
    }
}

static bool says_any(const char *log, const char *const *phrases) {
    while (*phrases && !strstr(log, *phrases))
        phrases++;
    return *phrases != NULL;
}

/* Whether ptxas itself found fault with the kernel. A wrapper or a host may hide that a signal ended it. */
static bool refuses_kernel(const PtxasRun *run) {
    static const char *const refusals[] = {"error   : ", "fatal   : ", NULL};
    static const char *const troubles[] = {"Memory allocation failure", "could not be opened", "Unknown option", NULL};
    const char *log = text_string(&run->log);
    return !run->signal && says_any(log, refusals) && !says_any(log, troubles);
}

static _Noreturn void explain_failure(Compiler *c, const Ptxas *ptxas, const Target *target, const PtxasRun *run,
                                      const Site *site) {
    const char *log = text_string(&run->log);
    bool is_too_old = strstr(log, "Unsupported .version") || strstr(log, "is not defined for option 'gpu-name'");
    if (is_too_old)
        report(c, SEVERITY_ERROR, NULL,
               "%s is too old: %s needs PTX ISA %s; install a newer CUDA toolkit, and give the path of its ptxas with "
               "--ptxas or TILUS_PTXAS",
               ptxas->path, target->name, target->ptx_version);
    else if (strstr(log, "(C7602)") || strstr(log, "Register allocation failed"))
        report(
            c, SEVERITY_ERROR, site,
            "a thread has too few registers for this kernel; use a smaller accumulator, fewer warps, or fewer blocks "
            "per SM");
    else if (run->signal)
        report(c, SEVERITY_ERROR, site, "%s was ended by signal %d", ptxas->path, run->signal);
    else if (refuses_kernel(run))
        report(c, SEVERITY_ERROR, site, "%s failed on this kernel; `--emit ptx` writes what it was given", ptxas->path);
    else
        report(c, SEVERITY_ERROR, NULL, "%s ended without a whole cubin; it is broken, was killed, or lacks memory",
               ptxas->path);
    int shown = 0;
    for (const char *line; shown < MAX_LOG_LINES_SHOWN && (line = next_line(c, &log));) {
        if (strstr(line, "ptxas info") || line[0] == ' ' || line[0] == '\0')
            continue;
        report(c, SEVERITY_NOTE, NULL, "%s", line);
        shown++;
    }
    /* A ptxas that works and refuses this kernel may yet take another schedule of it. */
    compiler_fail(c, !is_too_old && refuses_kernel(run) ? FAILURE_SCRIPT : FAILURE_TOOL);
}

static void add_entry(Compiler *c, Assembly *assembly, const ThreadKernel *kernel) {
    VEC_EACH (entry, &assembly->entries)
        if (entry->kernel == kernel)
            return;
    VEC_PUSH(c, &assembly->entries, (EntryUsage){.kernel = kernel});
}

Assembly ptxas_assemble(Compiler *c, const Ptxas *ptxas, const Program *program, const Text *ptx, const Site *site) {
    if (ptxas->keep_folder)
        ptxas_keep(c, ptxas, program, ptx);
    PtxasRun run = ptxas_run_cached(c, ptxas, program->target, ptx, site);
    if (!run.succeeded) {
        blame_inline_ptx(c, program, ptx, text_string(&run.log));
        explain_failure(c, ptxas, program->target, &run, site);
    }

    Assembly assembly = {.cubin = run.cubin};
    VEC_EACH (variant, &program->variants)
        VEC_EACH (launch, &variant->launches)
            add_entry(c, &assembly, launch->kernel);
    LogReader reader = {.c = c, .target = program->target, .assembly = &assembly, .site = site};
    const char *log = text_string(&run.log);
    for (const char *line; (line = next_line(c, &log));)
        read_line(&reader, line);
    VEC_EACH (entry, &assembly.entries)
        if (entry->spill_store_bytes > 0)
            report(c, SEVERITY_WARNING, site,
                   "%s does not fit in %d registers a thread, and spills to memory (%d bytes of stores, %d of loads); "
                   "use smaller register tiles or more warps",
                   entry->kernel->name, entry->registers, entry->spill_store_bytes, entry->spill_load_bytes);
    return assembly;
}
