/* Allocation, loads and stores. These move their data at once, and only the checker sees them as asynchronous. */
#include "sim/tensor_memory.h"

#include "sim/check/check.h"
#include "sim/collective.h"
#include "sim/handlers.h"
#include "sim/report.h"

enum { HALF_WARP = WARP_SIZE / 2, HALF_BITS = 16, HALF_MASK = 0xFFFF };

static const Inst *owner_of(const Cta *cta, int column) {
    return cta->tmem && column < TMEM_COLUMNS ? cta->tmem->owners[column / TMEM_MIN_COLUMNS] : NULL;
}

TmemArea tmem_locate(const Warp *w, const Step *step, Cta *cta, uint32_t address, int lanes, int columns) {
    TmemArea area = {cta, (int)(address >> TMEM_LANE_SHIFT), lanes, (int)(address & HALF_MASK), columns};
    const char *operation = name_operation(step->inst);
    if (area.lane + lanes > TMEM_LANES)
        fault(w, step, WHOLE_WARP, "%s out of bounds: lanes %d..%d of tensor memory, which has %d", operation,
              area.lane, area.lane + lanes - 1, TMEM_LANES);
    const Inst *owner = owner_of(cta, area.column);
    if (!owner)
        fault(w, step, WHOLE_WARP, "this %s uses column %d of the tensor memory of %s, which is not allocated",
              operation, area.column, name_block(w->run, cta->index));
    int first = area.column % owner->tmem.columns;
    if (first + columns > owner->tmem.columns)
        fault(w, step, WHOLE_WARP, "%s out of bounds: columns %d..%d of %s, which has %d", operation, first,
              first + columns - 1, owner->tmem.name, owner->tmem.columns);
    w->run->effort += (uint64_t)lanes * columns;
    return area;
}

const char *name_tmem_place(const Run *run, Place place) {
    int byte = (int)place.offset - TMEM_OFFSET, column = byte % TMEM_LANE_BYTES / (int)sizeof(uint32_t);
    const Inst *owner = owner_of(place.cta, column);
    return format_string(run->c, "lane %d, column %d of %s", byte / TMEM_LANE_BYTES, column % owner->tmem.columns,
                         owner->tmem.name);
}

static TensorMemory *memory_of(const Warp *w) {
    if (!w->cta->tmem)
        w->cta->tmem = NEW(w->run->c, TensorMemory);
    return w->cta->tmem;
}

static void set_owner(TmemArea area, const Inst *owner) {
    for (int column = area.column; column < area.column + area.columns; column += TMEM_MIN_COLUMNS)
        area.cta->tmem->owners[column / TMEM_MIN_COLUMNS] = owner;
}

/* The highest free columns, so that code which takes the address for 0 fails here too. */
static int find_room(const Warp *w, const Step *step, int columns) {
    for (int first = TMEM_COLUMNS - columns; first >= 0; first -= columns) {
        int column = first;
        while (column < first + columns && !owner_of(w->cta, column))
            column += TMEM_MIN_COLUMNS;
        if (column == first + columns)
            return first;
    }
    fault(w, step, WHOLE_WARP, "this tcgen05.alloc would wait for ever: the block has no %d free columns left",
          columns);
}

Lanes run_tmem_alloc(Warp *w, const Step *step, Lanes active) {
    if (!whole_warp_present(w, step, active))
        return active;
    TensorMemory *memory = memory_of(w);
    int columns = step->inst->tmem.columns;
    if (!is_power_of_two(columns) || columns < TMEM_MIN_COLUMNS || columns > TMEM_COLUMNS)
        fault(w, step, WHOLE_WARP, "tcgen05.alloc takes a power of two from 32 to 512 columns, not %d", columns);
    if (memory->relinquish)
        fault(w, step, WHOLE_WARP, "this tcgen05.alloc comes after the block has given up the right to allocate");
    if (memory->last_alloc && memory->last_alloc->tmem.columns < columns)
        fault(w, step, WHOLE_WARP, "this tcgen05.alloc takes %d columns, more than the %d of the one before it",
              columns, memory->last_alloc->tmem.columns);
    TmemArea area = {w->cta, 0, TMEM_LANES, find_room(w, step, columns), columns};
    set_owner(area, memory->last_alloc = step->inst);
    for (int lane = 0; lane < TMEM_LANES; lane++)
        for (int column = 0; column < columns; column++)
            tmem_row(area, lane)[column] = POISON;
    Place slot = locate(w, step, WHOLE_WARP,
                        (Request){SPACE_SHARED, operand32(w, step, 0)[0], sizeof(uint32_t), sizeof(uint32_t)});
    if (w->check)
        check_access(w, step, ANY_LANE, slot, sizeof(uint32_t), NULL);
    *(uint32_t *)slot.data = (uint32_t)area.column;
    return 0;
}

static uint32_t uniform_address(const Warp *w, const Step *step) {
    const uint32_t *address = operand32(w, step, 0);
    for (int lane = 1; lane < WARP_SIZE; lane++)
        if (address[lane] != address[0])
            fault(w, step, lane, "the lanes of a warp give this %s different parts of tensor memory",
                  name_operation(step->inst));
    return address[0];
}

Lanes run_tmem_free(Warp *w, const Step *step, Lanes active) {
    if (!whole_warp_present(w, step, active))
        return active;
    TmemArea area = tmem_locate(w, step, w->cta, uniform_address(w, step), TMEM_LANES, step->inst->tmem.columns);
    if (area.columns != owner_of(w->cta, area.column)->tmem.columns)
        fault(w, step, WHOLE_WARP, "this tcgen05.dealloc frees only a part of an allocation");
    if (w->check)
        check_tmem_free(w, step, area);
    set_owner(area, NULL);
    return 0;
}

Lanes run_tmem_relinquish(Warp *w, const Step *step, Lanes active) {
    if (!whole_warp_present(w, step, active))
        return active;
    memory_of(w)->relinquish = step->inst;
    return 0;
}

void tmem_finish_block(Cta *cta) {
    if (!cta->tmem)
        return;
    const Run *run = cta->warps->run;
    for (int unit = 0; unit < TMEM_UNITS; unit++) {
        const Inst *owner = cta->tmem->owners[unit];
        if (owner)
            fail_at(run->c, owner->site,
                    "leak: %s exits with the %d columns of %s allocated; tcgen05.dealloc must run on every path",
                    name_block(run, cta->index), owner->tmem.columns, owner->tmem.name);
    }
    cta->tmem->last_alloc = cta->tmem->relinquish = NULL;
}

typedef struct CellIndex {
    int row, column;
} CellIndex;

/* The cell of register `i` of a lane, from the instruction's address. With packing, columns count pairs of cells. */
static CellIndex cell_of(TmemShape shape, int lane, int i) {
    int g = lane / 4, q = lane % 4;
    switch (shape) {
    case TMEM_32X32B:
        return (CellIndex){lane, i};
    case TMEM_16X64B:
        return (CellIndex){g + 8 * (lane & 1), 2 * i + (lane >> 1 & 1)};
    case TMEM_16X128B:
        return (CellIndex){g + 8 * (i & 1), 4 * (i >> 1) + q};
    case TMEM_16X256B:
        return (CellIndex){g + 8 * (i >> 1 & 1), 8 * (i >> 2) + 2 * q + (i & 1)};
    default:
        return (CellIndex){lane % HALF_WARP, i};
    }
}

static void move_register(const Step *step, uint32_t *word, uint32_t *cells) {
    bool packs = step->inst->tmem.packs;
    if (step->inst->op == THREAD_TMEM_LOAD) {
        *word = packs ? (cells[0] & HALF_MASK) | cells[1] << HALF_BITS : cells[0];
    } else if (packs) {
        cells[0] = *word & HALF_MASK;
        cells[1] = *word >> HALF_BITS;
    } else {
        cells[0] = *word;
    }
}

static TmemArea locate_own_lanes(const Warp *w, const Step *step, uint32_t address, int lanes, int columns) {
    TmemArea area = tmem_locate(w, step, w->cta, address, lanes, columns);
    int first = w->index % WARPS_PER_GROUP * WARP_SIZE;
    if (area.lane < first || area.lane + lanes > first + WARP_SIZE || area.lane % lanes != 0)
        fault(w, step, WHOLE_WARP, "foreign lane: this %s uses lanes %d..%d of tensor memory, but the warp has %d..%d",
              name_operation(step->inst), area.lane, area.lane + lanes - 1, first, first + WARP_SIZE - 1);
    return area;
}

static void already_moved(Async *op, Lanes lanes) {
    (void)op, (void)lanes;
}

static void check_transfer(Warp *w, const Step *step, const TmemArea *areas, int count) {
    bool loads = step->inst->op == THREAD_TMEM_LOAD;
    Async *op = async_new(w, step, ALL_LANES, already_moved);
    check_issue(op);
    for (int i = 0; i < count; i++)
        check_tmem_access(w, loads ? op->reads : op->writes, areas[i]);
    async_issue(op, loads ? QUEUE_TMEM_LOAD : QUEUE_TMEM_STORE);
}

Lanes run_tmem_transfer(Warp *w, const Step *step, Lanes active) {
    if (!whole_warp_present(w, step, active))
        return active;
    const Inst *inst = step->inst;
    TmemShape shape = inst->tmem.shape;
    bool loads = inst->op == THREAD_TMEM_LOAD, is_split = shape == TMEM_16X32BX2;
    int count = loads ? inst->num_results : inst->num_operands - 1, width = inst->tmem.packs ? 2 : 1;
    int lanes = shape == TMEM_32X32B ? WARP_SIZE : HALF_WARP;
    int columns = count * width * (shape == TMEM_32X32B || is_split ? 1 : 2);
    uint32_t address = uniform_address(w, step);
    TmemArea halves[] = {locate_own_lanes(w, step, address, lanes, columns),
                         locate_own_lanes(w, step, address + (is_split ? inst->tmem.columns : 0), lanes, columns)};
    if (w->check)
        check_transfer(w, step, halves, is_split ? 2 : 1);
    for (int i = 0; i < count; i++) {
        uint32_t *words = slot_row(w, loads ? step->results[i] : step->operands[1 + i]);
        for (int lane = 0; lane < WARP_SIZE; lane++) {
            CellIndex cell = cell_of(shape, lane, i);
            move_register(step, &words[lane], &tmem_row(halves[lane / HALF_WARP], cell.row)[cell.column * width]);
        }
    }
    return 0;
}
