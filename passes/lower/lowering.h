/* What the files of the lowering share. A tile becomes one Element per slot, and a scalar one Value. */
#pragma once

#include "base/diagnostic.h"
#include "base/integer.h"
#include "base/map.h"
#include "ir/tile.h"
#include "passes/analysis/launch_values.h"
#include "passes/numerics/numerics.h"

typedef struct Tile {
    Dtype dtype;
    const Layout *layout;
    ThreadRange owner;
    Element *elements; /* by slot */
} Tile;

typedef struct Lowered {
    Value *scalar;
    Element *elements;
    Value **words; /* the variables that hold a VARIABLE, packed in slot order */
    int region;    /* of a SHARED, among the kernel's shared_regions */
    bool is_read;
} Lowered;

/* What a range of threads synchronises and exchanges data with. Ranges share none of it, as they may run concurrently.
 */
typedef struct Group {
    ThreadRange threads;
    int barrier_id;      /* the first of its named barriers, or 0 */
    int mbarrier_offset; /* where there is no named barrier to be had */
    Value *phase;        /* of that mbarrier; NULL if it has none */
    int scratch_offset, scratch_bytes;
} Group;

/* An mbarrier that the prologue initialises. */
typedef struct BarrierInit {
    int offset, count;
} BarrierInit;

typedef struct Lowering {
    Compiler *c;
    const TileKernel *kernel;
    ThreadKernel *out;
    Builder *b;
    Variant *variant;
    LaunchValues *launch;
    Lowered *lowered;    /* by node id */
    int *shared_offsets; /* by node id */
    const Node *node;    /* being lowered */
    ThreadRange active;  /* the threads that run the code being built */
    Value *warp_index;   /* known to ptxas to be the same in all lanes */
    VEC(Group *) groups;
    Map groups_by_threads;
    VEC(BarrierInit) barrier_inits;
    int next_barrier_id;
    int single_use_scratch;  /* bytes handed out so far */
    bool maps_addresses;     /* the script computes addresses in other blocks */
    bool points_to_shared;   /* it makes pointers into shared memory */
    bool stores_global_bits; /* it stores sub-byte elements in global memory */
    Map map_parameters;      /* what describes a tensor map, to its entry parameter */
    Map described_maps;      /* or to its address, if the kernel builds it */
    Map global_views;        /* a global tensor, to its GlobalView */
    Map releases;            /* a SHARED, to the last FREE_SHARED of it so far */
    int warp_group_registers[MAX_BLOCK_THREADS / WARP_GROUP_SIZE];
} Lowering;

/* One function for each op, in the file for its kind. */
typedef void LowerOp(Lowering *l, const Node *node);
#define TILE_OP(id, name, ...) LowerOp lower_##name;
#include "ir/tile_ops.def"
#undef TILE_OP

/* lower.c */
void lower_region(Lowering *l, const Region *region);
Value *scalar_of(Lowering *l, const Node *node);
void define_scalar(Lowering *l, const Node *node, Value *value);
Tile tile_of(Lowering *l, const Node *node);
/* Gives a tile node its elements, which the caller fills in. */
Tile define_tile(Lowering *l, const Node *node);
Tile new_tile(Lowering *l, Dtype dtype, const Layout *layout, ThreadRange owner);

/* tensor_uses.c */
/* NULL for a node that accesses no tensor in memory. */
const TensorUses *tensor_uses(Lowering *l, const Node *node);

/* scalars.c */
/* Adds an entry parameter that the launcher computes. */
Value *launch_parameter(Lowering *l, const LaunchExpr *value, int bytes);
Value *shared_address(Lowering *l, int offset);
Value *convert_scalar(Lowering *l, Value *value, Dtype from, Dtype to);
/* An int32 or int64 scalar node as an I32. */
Value *index_of(Lowering *l, const Node *node);
/* On U32, as indices are. */
Value *add_values(Lowering *l, Value *x, Value *y);
Value *add_constant(Lowering *l, Value *x, int64_t constant);
Value *scale(Lowering *l, Value *x, int factor);
Value *digit_of(Lowering *l, Value *x, int weight, int size);
Value *is_below(Lowering *l, Value *x, int limit);
Value *equals(Lowering *l, Value *x, int constant);

/* tiles.c */
/* out[i] = x[i] op y[i] */
void combine(Lowering *l, ArithOp op, Dtype dtype, const Element *x, const Element *y, int count, Element *out);
Element select_element(Lowering *l, Dtype dtype, Value *condition, Element if_true, Element if_false);
/* The element of `tile` for these slot coordinates of a tile that it broadcasts to. */
Element broadcast_element(const Tile *tile, const int *coords);
void fill_with_zeros(Lowering *l, Tile *tile);
/* The tile with `filler` in its padding along `axes`. */
Tile fill_padding(Lowering *l, Tile tile, unsigned axes, Constant filler);
/* The tile's elements in words, as memory would hold them. */
Value **pack_tile(Lowering *l, const Tile *tile, int *num_words);
Value **variable_words(Lowering *l, const Node *variable);

/* threads.c */
Value *thread_index(Lowering *l);
Value *in_range(Lowering *l, ThreadRange range);
/* The thread's number in the range, apart from a multiple of its count. */
Value *thread_number(Lowering *l, ThreadRange range);
Value *copy_index(Lowering *l, ThreadRange range);
/* The lanes of this thread's warp that are in the range. */
Value *lanes_in_range(Lowering *l, ThreadRange range);
ThreadRange first_thread(ThreadRange range);
/* What the thread adds to each of its slots' coordinates along an axis. */
Value *thread_coordinate(Lowering *l, const Layout *layout, ThreadRange owner, int axis);
/* Whether the slot with these coordinates holds an element of the shape, looking only at `axes`. */
Value *inside_shape(Lowering *l, const Layout *layout, ThreadRange owner, const int *coords, unsigned axes);
/* Whether this thread is the lowest of those that hold the same elements. */
Value *is_first_replica(Lowering *l, const Layout *layout, ThreadRange owner);

typedef struct Restriction {
    ThreadRange outer;
    bool opened_branch;
} Restriction;

/* Between these two, only `range` runs. `result`, if not NULL, is a tile computed in between that stays usable. */
Restriction restrict_to(Lowering *l, ThreadRange range);
void lift_restriction(Lowering *l, Restriction restriction, Tile *result);
/* Opens an IF for one lane of the active warp, always the same. ptxas keeps what it reads in uniform registers. */
void begin_elected(Lowering *l);

/* groups.c */
void sync_active(Lowering *l);
/* Whether the predicate holds in any active thread, or NULL, with nothing emitted, if no barrier can tell. */
Value *vote_active(Lowering *l, Value *vote);

typedef struct Scratch {
    Value *address;
    int bytes;      /* may be fewer than wanted, and then is a multiple of 128 */
    bool is_reused; /* so the last read of it must be followed by a sync */
} Scratch;

Scratch take_scratch(Lowering *l, int64_t wanted_bytes);
/* Puts the code that initialises barriers ahead of the kernel's body. */
void add_prologue(Lowering *l);

/* registers.c */
/* Fixes the registers that threads start with, and refuses a budget that setmaxnreg would wait for in vain. */
void plan_registers(Lowering *l, const Nodes *nodes);

/* exchange.c */
/* Fills `to` from `from`. With `offsets`, element i comes from i + offsets, or is garbage if there is none; without,
 * the two are matched in row-major order. Returns whether that went through shared memory. */
bool exchange(Lowering *l, Tile from, Tile *to, Value *const *offsets);

/* scratch.c */
/* The same, and always from the first replica of each element. */
void exchange_through_memory(Lowering *l, Tile from, Tile *to, Value *const *offsets);
