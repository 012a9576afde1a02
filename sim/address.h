/* Turns a kernel's addresses into the host's, and faults on those that the hardware would not accept. */
#pragma once

#include "sim/state.h"

/* Tensor memory follows shared memory in a block's offsets, lane after lane. */
enum {
    TMEM_OFFSET = 1 << 18,
    TMEM_LANE_BYTES = TMEM_COLUMNS * 4,
    BLOCK_OFFSETS = TMEM_OFFSET + TMEM_LANES * TMEM_LANE_BYTES
};

/* A byte of shared or tensor memory, if `cta` is set, or else of global memory. */
typedef struct Place {
    uint8_t *data;
    Cta *cta;
    Allocation *allocation;
    uint64_t offset;
} Place;

/* A range that one lane of a step is about to access. */
typedef struct Request {
    Space space;
    uint64_t address;
    uint32_t bytes, alignment;
} Request;

static inline bool space_is_shared(Space space) {
    return space == SPACE_SHARED || space == SPACE_CLUSTER;
}

static inline uint32_t shared_base(const Cta *cta) {
    return SHARED_START + ((uint32_t)cta->rank << RANK_SHIFT);
}

/* The same place in the block of this rank. */
static inline uint32_t address_in_block(uint32_t address, uint32_t rank) {
    return (address & SHARED_WINDOW_MASK) | rank << RANK_SHIFT;
}

static inline bool in_tensor_memory(Place place) {
    return place.cta && place.offset >= TMEM_OFFSET;
}

static inline Place place_after(Place place, uint64_t bytes) {
    place.data += bytes;
    place.offset += bytes;
    return place;
}

/* The XOR of TMA and wgmma for a span of 32, 64 or 128 bytes; a span of 0 leaves the address alone. */
static inline uint32_t swizzle(uint32_t address, int span) {
    return span ? address ^ ((address >> 7) & (span / 16 - 1)) << 4 : address;
}

/* parallel.c: gives up the attempt unless the warp's cluster may make this access to global memory. */
void claim_place(const Warp *w, const Step *step, Place place, uint32_t bytes);
/* progress.c: notes an access to global memory, which is progress if the place is new. */
void progress_touch(Run *run, const Step *step, Place place);

static inline Place enter_global(const Warp *w, const Step *step, Allocation *allocation, Request request) {
    uint64_t offset = request.address - allocation->address;
    Place place = {.data = allocation->data + offset, .allocation = allocation, .offset = offset};
    if (w->run->attempt)
        claim_place(w, step, place, request.bytes);
    if (w->run->watch)
        progress_touch(w->run, step, place);
    return place;
}

Place locate_any(const Warp *w, const Step *step, int lane, Request request);

/* The same, with the usual cases inline. */
static inline __attribute__((always_inline)) Place locate(const Warp *w, const Step *step, int lane, Request request) {
    bool aligned = (request.address & (request.alignment - 1)) == 0;
    if (space_is_shared(request.space)) {
        uint64_t offset = (uint32_t)request.address - shared_base(w->cta);
        if (aligned && offset + request.bytes <= (uint64_t)w->run->kernel->shared_bytes)
            return (Place){.data = w->cta->shared + offset, .cta = w->cta, .offset = offset};
    } else {
        Allocation *allocation = global_region(w->run->global, request.address);
        if (aligned && allocation && allocation_holds(allocation, request.address, request.bytes))
            return enter_global(w, step, allocation, request);
    }
    return locate_any(w, step, lane, request);
}

/* What operand 0 of a step that has a MemoryInfo addresses. */
static inline __attribute__((always_inline)) Place locate_operand(const Warp *w, const Step *step, unsigned lane,
                                                                  uint32_t bytes) {
    const MemoryInfo *memory = &step->inst->memory;
    uint64_t base = space_is_shared(memory->space) ? operand32(w, step, 0)[lane] : operand64(w, step, 0)[lane];
    return locate(w, step, (int)lane, (Request){memory->space, base + (uint64_t)memory->offset, bytes, bytes});
}

static inline Place locate_semaphore(const Warp *w, const Step *step, unsigned lane) {
    Request request = {SPACE_GENERIC, operand64(w, step, 0)[lane], sizeof(uint32_t), sizeof(uint32_t)};
    return locate(w, step, (int)lane, request);
}
