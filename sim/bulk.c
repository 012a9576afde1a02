/* TMA: copies of a box between global and shared memory. The box is dense in shared memory, dimension 0 fastest, and
 * then swizzled. Everything moves in chunks of 16 bytes, which a swizzle keeps whole. */
#include "sim/bulk.h"

#include "sim/async.h"
#include "sim/atomic.h"
#include "sim/check/check.h"
#include "sim/effort.h"
#include "sim/handlers.h"
#include "sim/im2col.h"
#include "sim/mbarrier.h"
#include "sim/report.h"
#include "sim/tensor_map.h"

#include <string.h>

enum { BOX_ALIGNMENT = 128, MULTICAST_MASK = 0xFFFF };

/* Only the first `bytes_inside` of the chunk are within the tensor; if none are, `global` is not set. */
typedef void ChunkVisitor(const Async *op, Place shared, Place global, int bytes_inside);

static int element_bytes(const SimTensorMap *map) {
    return dtype_bits(map->dtype) / 8;
}

static uint64_t box_bytes(const SimTensorMap *map) {
    uint64_t bytes = element_bytes(map);
    for (int axis = 0; axis < map->rank; axis++)
        bytes *= (uint32_t)map->box[axis];
    return bytes;
}

/* Finds the address of the tensor's row that row `row` of the box lies in. Returns false if it is outside. */
static bool row_address(const BulkCopy *copy, int row, uint64_t *address) {
    const SimTensorMap *map = &copy->map;
    *address = map->address;
    for (int axis = 1, rest = row; axis < map->rank; rest /= map->box[axis++]) {
        int64_t coordinate =
            map->im2col ? im2col_coordinate(copy, row, axis) : (int64_t)copy->coordinates[axis] + rest % map->box[axis];
        if ((uint64_t)coordinate >= map->extent[axis])
            return false;
        *address += (uint64_t)coordinate * map->stride_bytes[axis];
    }
    return map->address != 0;
}

static inline void visit_chunks(const Async *op, ChunkVisitor *visit) {
    const BulkCopy *copy = &op->bulk;
    const SimTensorMap *map = &copy->map;
    int size = element_bytes(map), row_bytes = map->box[0] * size, rows = (int)(box_bytes(map) / row_bytes);
    int64_t first = (int64_t)copy->coordinates[0] * size, end = (int64_t)map->extent[0] * size;
    op->warp->run->effort += (uint64_t)box_bytes(map) / TMA_CHUNK_BYTES * effort_of_chunk(op->warp->run);
    for (int row = 0; row < rows; row++) {
        uint64_t address;
        bool row_is_inside = row_address(copy, row, &address);
        for (int column = 0; column < row_bytes; column += TMA_CHUNK_BYTES) {
            int64_t at = first + column;
            int inside = 0;
            Place global = {0};
            if (row_is_inside && at >= 0 && at < end) {
                inside = end - at < TMA_CHUNK_BYTES ? (int)(end - at) : TMA_CHUNK_BYTES;
                Request request = {SPACE_GLOBAL, address + (uint64_t)at, inside, TMA_CHUNK_BYTES};
                global = locate(op->warp, op->step, copy->lane, request);
            }
            uint32_t offset = swizzle((uint32_t)copy->shared.offset + row * row_bytes + column, map->swizzle_bytes);
            Place shared = {.data = copy->shared.cta->shared + offset, .cta = copy->shared.cta, .offset = offset};
            visit(op, shared, global, inside);
        }
    }
}

/* To nearest, with ties to even. Infinities and NaNs stay as they are. */
static void round_chunk_to_tf32(void *chunk) {
    const uint32_t exponent = 0x7F800000, last_kept_bit = 1 << 13;
    uint32_t words[TMA_CHUNK_BYTES / sizeof(uint32_t)];
    memcpy(words, chunk, sizeof words);
    for (int i = 0; i < COUNT_OF(words); i++)
        if ((words[i] & exponent) != exponent)
            words[i] = (words[i] + last_kept_bit / 2 - !(words[i] & last_kept_bit)) & ~(last_kept_bit - 1);
    memcpy(chunk, words, sizeof words);
}

static void load_chunk(const Async *op, Place shared, Place global, int bytes_inside) {
    if (bytes_inside == TMA_CHUNK_BYTES) {
        memcpy(shared.data, global.data, TMA_CHUNK_BYTES);
    } else {
        memset(shared.data, 0, TMA_CHUNK_BYTES);
        if (bytes_inside > 0)
            memcpy(shared.data, global.data, bytes_inside);
    }
    if (op->bulk.map.dtype == DTYPE_TF32)
        round_chunk_to_tf32(shared.data);
}

static void store_chunk(const Async *op, Place shared, Place global, int bytes_inside) {
    Update update = {
        .op = op->step->inst->bulk.reduce, .type = op->bulk.map.dtype, .bytes = element_bytes(&op->bulk.map)};
    if (update.op == ATOMIC_NONE && bytes_inside > 0)
        memcpy(global.data, shared.data, bytes_inside);
    for (int at = 0; update.op != ATOMIC_NONE && at < bytes_inside; at += update.bytes) {
        memcpy(&update.value, shared.data + at, update.bytes);
        apply_update(place_after(global, at), update);
    }
}

static void check_chunk(const Async *op, Place shared, Place global, int bytes_inside) {
    bool is_load = op->step->inst->op == THREAD_BULK_LOAD;
    check_async_access(op->warp, is_load ? op->writes : op->reads, ANY_LANE, shared,
                       is_load ? TMA_CHUNK_BYTES : bytes_inside);
    if (bytes_inside > 0)
        check_async_access(op->warp, is_load ? op->reads : op->writes, ANY_LANE, global, bytes_inside);
}

static void perform_load(Async *op, Lanes lanes) {
    (void)lanes;
    visit_chunks(op, load_chunk);
    if (op->warp->check)
        check_load_landed(op);
    mbarrier_receive(op->bulk.barrier, (int)box_bytes(&op->bulk.map));
}

static void perform_store(Async *op, Lanes lanes) {
    (void)lanes;
    visit_chunks(op, store_chunk);
}

static void describe_plain_copy(const Warp *w, const Step *step, BulkCopy *copy) {
    const Inst *inst = step->inst;
    uint64_t address = operand64(w, step, BULK_GLOBAL)[copy->lane];
    uint32_t bytes = operand32(w, step, BULK_BYTES)[copy->lane];
    if (bytes == 0 || bytes % TMA_CHUNK_BYTES != 0 || bytes > INT32_MAX)
        fault(w, step, copy->lane, "this %s needs a positive multiple of 16 bytes, not %d", name_operation(inst),
              (int)bytes);
    locate(w, step, copy->lane, (Request){SPACE_GLOBAL, address, bytes, TMA_CHUNK_BYTES});
    copy->map = (SimTensorMap){.dtype = inst->bulk.reduce ? inst->type : DTYPE_U8, .rank = 1, .address = address};
    copy->map.box[0] = (int)bytes / element_bytes(&copy->map);
    copy->map.extent[0] = copy->map.box[0];
}

static void describe_tensor_copy(const Warp *w, const Step *step, BulkCopy *copy) {
    const Inst *inst = step->inst;
    int lane = copy->lane;
    copy->map = tensor_map_at(w, step, lane, operand64(w, step, BULK_GLOBAL)[lane]);
    if (copy->map.rank != inst->bulk.rank)
        fault(w, step, lane, "this %s has %d coordinates, but its tensor map has rank %d", name_operation(inst),
              inst->bulk.rank, copy->map.rank);
    for (int axis = 0; axis < copy->map.rank; axis++) {
        copy->coordinates[axis] = (int32_t)operand32(w, step, BULK_COORDS + axis)[lane];
        if (inst->op == THREAD_BULK_STORE && copy->coordinates[axis] < 0)
            fault(w, step, lane, "a TMA store cannot start at a negative offset, but this one has %d",
                  copy->coordinates[axis]);
    }
    /* An H100 can fault on a map that starts in unmapped memory, although the box lies in a buffer. */
    const Allocation *allocation = global_region(w->run->global, copy->map.address);
    if (copy->map.address != 0 && !(allocation && allocation_holds(allocation, copy->map.address, 1)))
        fault(w, step, lane,
              "the global tensor of this %s must start inside a buffer, even if the tile lies further on",
              name_operation(inst));
    if (copy->map.im2col != inst->bulk.im2col)
        fault(w, step, lane, "this %s and its tensor map disagree on im2col", name_operation(inst));
    if (inst->bulk.im2col)
        im2col_describe(w, step, copy);
    int size = element_bytes(&copy->map);
    if ((int64_t)copy->coordinates[0] * size % TMA_CHUNK_BYTES != 0)
        fault(w, step, lane,
              "this %s must start at a multiple of 16 bytes along the last axis, but its offset there "
              "is %d elements of %d byte%s",
              name_operation(inst), copy->coordinates[0], size, plural(size));
}

static BulkCopy describe_copy(const Warp *w, const Step *step, int lane) {
    BulkCopy copy = {.lane = lane};
    if (step->inst->bulk.rank == 0)
        describe_plain_copy(w, step, &copy);
    else
        describe_tensor_copy(w, step, &copy);
    return copy;
}

/* A swizzle moves chunks within their span, so the box needs all of its last span. */
static Place locate_box(const Warp *w, const Step *step, const BulkCopy *copy, Space space, uint32_t address) {
    uint64_t bytes = box_bytes(&copy->map);
    int span = max_int(copy->map.swizzle_bytes, TMA_CHUNK_BYTES);
    Request request = {space, address, bytes < SHARED_WINDOW_MASK ? round_up((int)bytes, span) : SHARED_WINDOW_MASK,
                       step->inst->bulk.rank ? BOX_ALIGNMENT : TMA_CHUNK_BYTES};
    return locate(w, step, copy->lane, request);
}

static void land(Async **link) {
    Async *op = *link;
    *link = op->next;
    op->perform(op, op->unperformed);
    async_free(op);
}

void bulk_send_load(Async *op) {
    Async **link = &op->warp->cta->cluster->loads;
    while (*link)
        link = &(*link)->next;
    *link = op;
    if (async_completes_now(op->warp->run))
        land(link);
}

uint32_t multicast_barrier(const Inst *load, uint32_t address, uint32_t rank) {
    if (load->bulk.in_pair)
        rank = (rank & ~1U) | (address >> RANK_SHIFT & 1);
    return address_in_block(address, rank);
}

static void issue_load(Warp *w, const Step *step, BulkCopy copy, uint32_t target, uint32_t barrier) {
    Place box = locate_box(w, step, &copy, SPACE_CLUSTER, target);
    copy.shared = box;
    copy.barrier = mbarrier_at(w, step, copy.lane, SPACE_CLUSTER, barrier);
    bool in_pair = step->inst->bulk.in_pair;
    if (copy.barrier->cta->rank >> in_pair != box.cta->rank >> in_pair)
        fault(w, step, copy.lane, "a TMA load must signal an mbarrier in the %s that it writes to",
              in_pair ? "pair of blocks" : "block");
    Async *op = async_new(w, step, lane_bit(copy.lane), perform_load);
    op->bulk = copy;
    if (w->check) {
        check_issue(op);
        visit_chunks(op, check_chunk);
        check_load_issued(op);
    }
    bulk_send_load(op);
}

Lanes run_bulk_load(Warp *w, const Step *step, Lanes active) {
    EACH_LANE (lane, active) {
        BulkCopy copy = describe_copy(w, step, (int)lane);
        uint32_t target = operand32(w, step, BULK_SHARED)[lane], barrier = operand32(w, step, BULK_BARRIER)[lane];
        if (step->inst->num_operands <= BULK_MULTICAST || !step->inst->operands[BULK_MULTICAST]) {
            issue_load(w, step, copy, target, barrier);
            continue;
        }
        EACH_LANE (rank, operand32(w, step, BULK_MULTICAST)[lane] & MULTICAST_MASK)
            issue_load(w, step, copy, address_in_block(target, rank), multicast_barrier(step->inst, barrier, rank));
    }
    return 0;
}

static bool ends_inside_chunk(const BulkCopy *copy) {
    int size = element_bytes(&copy->map);
    int64_t first = copy->coordinates[0], end = (int64_t)copy->map.extent[0];
    return copy->map.address != 0 && end * size % TMA_CHUNK_BYTES != 0 && first < end && end < first + copy->map.box[0];
}

Lanes run_bulk_store(Warp *w, const Step *step, Lanes active) {
    EACH_LANE (lane, active) {
        Async *op = async_new(w, step, lane_bit(lane), perform_store);
        op->bulk = describe_copy(w, step, (int)lane);
        op->bulk.shared = locate_box(w, step, &op->bulk, SPACE_SHARED, operand32(w, step, BULK_SHARED)[lane]);
        if (ends_inside_chunk(&op->bulk))
            fault(w, step, (int)lane, "a TMA store writes 16 bytes at a time, so it would pass the end of these rows");
        if (w->check) {
            check_issue(op);
            visit_chunks(op, check_chunk);
        }
        async_issue(op, QUEUE_BULK);
    }
    return 0;
}

/* A prefetch changes nothing that a kernel can see, but has the rules of a load. */
Lanes run_bulk_prefetch(Warp *w, const Step *step, Lanes active) {
    EACH_LANE (lane, active)
        describe_copy(w, step, (int)lane);
    return 0;
}

Lanes run_prefetch_map(Warp *w, const Step *step, Lanes active) {
    EACH_LANE (lane, active)
        tensor_map_at(w, step, (int)lane, operand64(w, step, 0)[lane]);
    return 0;
}

void bulk_land_loads(Mbarrier *barrier) {
    uint32_t phase = barrier->phase;
    for (Async **link = &barrier->cta->cluster->loads; *link && barrier->phase == phase;) {
        if ((*link)->bulk.barrier == barrier)
            land(link);
        else
            link = &(*link)->next;
    }
}

bool bulk_advance(Run *run, Cluster *cluster, bool all) {
    bool landed = false;
    for (Async **link = &cluster->loads; *link;) {
        if (all || async_completes_now(run)) {
            land(link);
            landed = true;
        } else {
            link = &(*link)->next;
        }
    }
    return landed;
}

void bulk_drop_loads(Cta *cta) {
    for (Async **link = &cta->cluster->loads, *op; (op = *link);) {
        if (op->bulk.shared.cta == cta) {
            *link = op->next;
            async_free(op);
        } else {
            link = &op->next;
        }
    }
}
