/* The simulator's outer shell: its memory, and the protected call around each launch. */
#include "sim/sim.h"

#include "sim/check/check.h"
#include "sim/cost/meter.h"
#include "sim/schedule.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

struct Simulator {
    SimOptions options;
    GlobalMemory global;
    Compiler reports; /* holds the last launch's diagnostics and costs */
    const Costs *costs;
    bool is_followed; /* the next launch, by another of its call */
    int num_earlier;  /* launches of the present call */
};

Simulator *sim_new(const SimOptions *options) {
    Simulator *sim = calloc(1, sizeof *sim);
    if (!sim)
        return NULL;
    if (options)
        sim->options = *options;
    if (sim->options.sm_count <= 0)
        sim->options.sm_count = SIM_DEFAULT_SM_COUNT;
    return sim;
}

void sim_free(Simulator *sim) {
    if (!sim)
        return;
    global_release(&sim->global);
    compiler_release(&sim->reports);
    free(sim);
}

int sim_sm_count(const Simulator *sim) {
    return sim->options.sm_count;
}

uint64_t sim_allocate(Simulator *sim, size_t bytes) {
    const Allocation *allocation = global_allocate(&sim->global, bytes);
    return allocation ? allocation->address : 0;
}

void sim_release(Simulator *sim, uint64_t address) {
    Allocation *allocation = global_region(&sim->global, address);
    if (allocation && allocation->address == address)
        global_free(allocation);
}

void *sim_memory(Simulator *sim, uint64_t address, size_t bytes) {
    const Allocation *allocation = global_region(&sim->global, address);
    if (!allocation || !allocation_holds(allocation, address, bytes))
        return NULL;
    return allocation->data + (address - allocation->address);
}

void sim_describe(Simulator *sim, uint64_t address, const char *name, SimContents contents) {
    sim->num_earlier = 0; /* a call starts, even if the last one broke off */
    Allocation *allocation = global_region(&sim->global, address);
    if (!allocation)
        return;
    snprintf(allocation->name, sizeof allocation->name, "%s", name ? name : "");
    allocation->described_at = address;
    allocation->contents = contents;
    allocation->written = false;
    free(allocation->first_writers);
    allocation->first_writers = NULL;
}

static void run_phase(Compiler *c, void *run) {
    check_prepare_workspaces(c, run);
    schedule_launch(run);
}

static void conclude_phase(Compiler *c, void *run) {
    (void)c;
    check_conclude(run);
}

static void copy_reports(Compiler *reports, void *first) {
    for (const Diagnostic *diagnostic = first; diagnostic; diagnostic = diagnostic->next)
        report(reports, diagnostic->severity, diagnostic->site, "%s", diagnostic->message);
}

typedef struct CostReading {
    const Run *run;
    const Costs *previous, *costs;
} CostReading;

static void copy_costs(Compiler *reports, void *data) {
    CostReading *reading = data;
    Costs *costs = COPY_ARRAY(reports, Costs, meter_read(reports, reading->run), 1);
    costs->previous = reading->previous;
    reading->costs = costs;
}

/* Rounds to nearest and keeps subnormals meanwhile, whatever the host had chosen. */
static Failure run_in_default_arithmetic(Run *run) {
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    Failure failure = compiler_protect(run->c, run_phase, run);
    fesetenv(&host);
    return failure;
}

SimStatus sim_launch(Simulator *sim, const ThreadKernel *kernel, const uint32_t grid[3], void *const *parameters) {
    Compiler c = {0};
    Run run = {.c = &c,
               .options = &sim->options,
               .global = &sim->global,
               .kernel = kernel,
               .grid = grid,
               .parameters = parameters,
               .number = sim->num_earlier + 1,
               .is_followed = sim->is_followed};
    sim->is_followed = false;
    bool exhausted = run_in_default_arithmetic(&run) == FAILURE_MEMORY;
    if (run.checker && !exhausted)
        exhausted = compiler_protect(&c, conclude_phase, &run) == FAILURE_MEMORY;

    if (run.number == 1)
        compiler_release(&sim->reports);
    exhausted |= compiler_protect(&sim->reports, copy_reports, c.first_diagnostic) == FAILURE_MEMORY;
    CostReading reading = {.run = &run, .previous = run.number > 1 ? sim->costs : NULL};
    if (run.meter && !exhausted && !c.first_diagnostic)
        exhausted = compiler_protect(&sim->reports, copy_costs, &reading) == FAILURE_MEMORY;
    sim->costs = reading.costs;
    sim->num_earlier = run.is_followed && !exhausted && !c.first_diagnostic ? run.number : 0;
    compiler_release(&c);
    if (exhausted)
        return SIM_NO_MEMORY;
    return sim->reports.first_diagnostic ? SIM_FAULT : SIM_OK;
}

void sim_continue_call(Simulator *sim) {
    sim->is_followed = true;
}

const Diagnostic *sim_diagnostics(const Simulator *sim) {
    return sim->reports.first_diagnostic;
}

const Costs *sim_costs(const Simulator *sim) {
    return sim->costs;
}
