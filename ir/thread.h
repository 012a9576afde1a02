/* Thread IR: what one thread runs, as typed PTX operations in structured control flow.
 * The PTX printer spells it and the simulator executes it; neither decides anything. */
#pragma once

#include "base/source.h"
#include "base/text.h"
#include "ir/facts.h"
#include "ir/instruction.h"
#include "ir/launch.h"
#include "ir/machine.h"
#include "ir/tensor_memory.h"

typedef enum ThreadOp {
#define THREAD_OP(id, ...) THREAD_##id,
#include "ir/thread_ops.def"
#undef THREAD_OP
    NUM_THREAD_OPS
} ThreadOp;

typedef enum RegisterClass { CLASS_PREDICATE, CLASS_32, CLASS_64 } RegisterClass;
typedef enum ValueKind { VALUE_CONSTANT, VALUE_RESULT, VALUE_VARIABLE } ValueKind;

typedef struct Inst Inst;

/* A result is defined once, and is visible after its instruction in that block and the blocks nested in it.
 * A variable belongs to the whole kernel, and holds garbage until it is assigned. */
typedef struct Value {
    ValueKind kind;
    RegisterClass class;
    int id;                 /* below ThreadKernel.num_values; not for constants */
    uint64_t bits;          /* of a constant, zero above its width */
    Inst *def;              /* of a result */
    Facts facts;            /* of the bits read as int32 or int64, or of a predicate as 0 or 1 */
    uint64_t possible_bits; /* every other bit is zero */
} Value;

/* On floats only NE and UNORDERED hold for a NaN. */
typedef enum Compare {
    COMPARE_EQ,
    COMPARE_NE,
    COMPARE_LT,
    COMPARE_LE,
    COMPARE_GT,
    COMPARE_GE,
    COMPARE_UNORDERED
} Compare;
typedef enum Rounding { ROUND_NEAREST, ROUND_ZERO, ROUND_DOWN, ROUND_UP } Rounding;
/* `up` gives a lane with no source its own value. */
typedef enum Shuffle { SHUFFLE_INDEX, SHUFFLE_XOR, SHUFFLE_UP } Shuffle;
/* The `.approx.ftz` instructions; tanh.approx has no ftz. */
typedef enum Approx {
    APPROX_RCP,
    APPROX_SQRT,
    APPROX_RSQRT,
    APPROX_EXP2,
    APPROX_LOG2,
    APPROX_SIN,
    APPROX_COS,
    APPROX_TANH
} Approx;

/* A conversion from `from` to the instruction's `type`:
 * - among I32, U32, I64, U64, F32 and F64. From a float to an integer it saturates; from a float type to itself it
 * rounds to a whole number; between integers it extends by the source's signedness, or keeps the low bits;
 * - F16 to F32, from half `half` of the pair;
 * - two F32 operands, low then high, to an F16, BF16, F8E4M3 or F8E5M2 pair. An 8-bit pair saturates and fills the low
 * 16 bits;
 * - an F8E4M3 or F8E5M2 pair in half `half` to an F16 pair. */
typedef struct ConvertInfo {
    Dtype from;
    Rounding rounding;
    int half;
} ConvertInfo;

typedef struct MemoryInfo {
    Space space;
    int bytes; /* 1, 2, 4, 8 or 16; the address is a multiple of it */
    int32_t offset, source_offset;
    Order order;
    Scope scope;
    Evict evict;
    AtomicOp atomic; /* on `type`; F16 or BF16 with 2 bytes is one element, in the low half */
    bool transposed; /* ldmatrix and stmatrix */
    bool scatters;   /* a store whose threads may have one address; any of them wins, and that is no race */
} MemoryInfo;

typedef enum BulkOperand {
    BULK_SHARED,    /* address */
    BULK_GLOBAL,    /* the tensor map's address, or with rank 0 the data's */
    BULK_BYTES,     /* only with rank 0 */
    BULK_BARRIER,   /* loads */
    BULK_MULTICAST, /* mask, in the low 16 bits */
    BULK_POLICY,    /* 64-bit cache policy */
    BULK_COORDS,    /* `rank` I32 coordinates, the contiguous dimension first; then the taps of an im2col load */
} BulkOperand;

typedef struct BulkInfo {
    int rank;        /* 0 for a plain copy with no tensor map */
    AtomicOp reduce; /* of a store; a plain one reduces in `type` */
    bool im2col;     /* of a load, which then has a tap for each of the dimensions 1 to rank - 2 */
    bool in_pair;    /* a load whose mbarrier may be in the other block of the pair */
} BulkInfo;

/* An extent has 32 bits, and the others 64. A stride counts bytes, and dimension 0 has none. */
typedef enum MapField { MAP_FIELD_ADDRESS, MAP_FIELD_EXTENT, MAP_FIELD_STRIDE } MapField;

typedef struct MapEdit {
    MapField field;
    int dim;
} MapEdit;

/* The text names the result `$0`, and the operands from `$1` on. */
typedef struct InlinePtx {
    const char *text;
    const bool *is_half; /* by that number: the text sees a 16-bit register, the low half of the value */
} InlinePtx;

/* The accumulator has the instruction's `type`. */
typedef struct MmaInfo {
    Dtype a, b;
    bool is_m8n8k4; /* mma.sync only: the one float64 shape before sm_90 */
    int n;          /* wgmma only, as are the rest */
    bool a_in_registers;
    bool a_transposed, b_transposed; /* MN-major */
} MmaInfo;

/* Of the TMEM ops. Each reads the fields that its row names. */
typedef struct TmemAccess {
    int cta_group;
    int columns;
    const char *name; /* the script's words for an allocation */
    TmemShape shape;
    bool packs; /* a register holds the low halves of two columns */
    int rows;   /* of a copy: 32, 64 or 128, which repeat to fill the lanes */
    MmaKind kind;
} TmemAccess;

/* A global tensor of the script, for reports. An expression is NULL where the launcher could not compute it. */
typedef struct GlobalView {
    const char *name; /* may be NULL */
    int element_bits, rank;
    const LaunchExpr *address, **extent, **stride;
} GlobalView;

typedef struct SharedUse {
    int region;           /* in ThreadKernel.shared_regions */
    const Site *freed_at; /* if free_shared comes first on every path */
} SharedUse;

/* The tensors that an instruction is meant to access, for checks and reports. A wgmma has two shared ones. */
typedef struct TensorUses {
    const GlobalView *global;
    SharedUse shared[2];
    int num_shared;
} TensorUses;

typedef struct Block {
    Inst *first, *last;
} Block;

struct Inst {
    Inst *prev, *next;
    ThreadOp op;
    Dtype type;
    int num_operands, num_results;
    Value **operands, **results;
    Value *guard; /* if set, only lanes where this predicate holds run it. Not on pure or convergent ops, IF or LOOP. */
    Block *blocks[2];
    const Site *site;          /* may be NULL in the prologue */
    const TensorUses *tensors; /* NULL unless it is part of a transfer or a wgmma */
    bool exact;                /* a float MUL whose product must be rounded, and so is never fused */
    bool collective; /* a BARRIER that no thread joins from another instruction, so a repeat of it may be dropped */
    union {
        int index;
        int unroll; /* 0 leaves it to ptxas, 1 forbids it */
        struct {
            Special which;
            int axis;
        } special;
        Compare compare;
        ConvertInfo convert;
        Approx approx;
        Shuffle shuffle;
        MemoryInfo memory;
        BulkInfo bulk;
        MapEdit edit;
        InlinePtx inline_ptx;
        MmaInfo mma;
        TmemAccess tmem;
        SyncInfo sync;
        const char *text;
    };
};

/* A digit of an element's index along `axis`, where it weighs `step`. In the element's offset it weighs `stride`. */
typedef struct IndexDigit {
    int size, axis, step, stride;
} IndexDigit;

/* A range of dynamic shared memory, so that reports can name what an address belongs to. */
typedef struct SharedRegion {
    const char *name;
    const Site *site;
    int offset, bytes;
    /* The rest is set only for a tensor of the script. */
    int element_bits, rank;
    VEC(IndexDigit) digits;
    int swizzle_shift, swizzle_mask; /* an element lies at offset ^ (offset >> shift & mask) */
    int node;                        /* its id in the tile IR */
    bool any_contents;
} SharedRegion;

/* How elements get from one layout to another, cheapest first. */
typedef enum Means { MEANS_RENAMING, MEANS_SELECTS, MEANS_SHUFFLES, MEANS_SHARED_MEMORY } Means;

typedef struct Movement {
    int node; /* the id of the tile IR node that needs it */
    Means means;
} Movement;

struct ThreadKernel {
    const char *name; /* a valid PTX identifier, unique in the program */
    const Target *target;
    VEC(EntryParameter) parameters;
    int num_threads;
    int cluster[3];
    int blocks_per_sm;   /* the least that registers must allow, or 0 */
    int entry_registers; /* what each thread starts with if the kernel uses SET_REGISTERS, otherwise 0 */
    int shared_bytes;
    VEC(SharedRegion) shared_regions;
    VEC(const GlobalView *) global_views;
    const struct TileKernel *tiles; /* what it was lowered from; this and `movements` are only for reports */
    VEC(Movement) movements;
    Block body;
    int num_values;
};

/* The class of the registers that hold an instruction's `type`. */
RegisterClass register_class(Dtype type);
/* The class that a letter of thread_ops.def stands for in an instruction of that `type`. */
RegisterClass lettered_class(char letter, Dtype type);
RegisterClass pure_result_class(const Inst *inst);

static inline bool value_is_constant(const Value *value) {
    return value->kind == VALUE_CONSTANT;
}

/* The instruction that defines `value`, if it is an `op` on integers or predicates. */
static inline Inst *integer_def(const Value *value, ThreadOp op) {
    Inst *def = value->def;
    return def && def->op == op && !dtype_is_float(def->type) ? def : NULL;
}

/* An integer as `base + offset`, wrapping. A constant has no base. */
typedef struct Sum {
    Value *base;
    int64_t offset;
} Sum;

Sum value_as_sum(Value *value);

static inline bool kernel_has_clusters(const ThreadKernel *kernel) {
    return kernel->cluster[0] > 1 || kernel->cluster[1] > 1 || kernel->cluster[2] > 1;
}

/* How many operands of an MMA hold A, and B. */
static inline int mma_a_registers(const Inst *inst) {
    return inst->mma.is_m8n8k4 ? 1 : 4;
}

static inline int mma_b_registers(const Inst *inst) {
    return inst->mma.is_m8n8k4 ? 1 : 2;
}

static inline int bulk_num_taps(const Inst *inst) {
    return inst->bulk.im2col ? im2col_spatial_rank(inst->bulk.rank) : 0;
}

/* The position of a WGMMA's first accumulator among its operands. */
static inline int wgmma_first_accumulator(const Inst *inst) {
    return inst->mma.a_in_registers ? 6 : 3;
}

/* Links `inst` before `position`, or at the end if that is NULL. */
void block_insert(Block *block, Inst *position, Inst *inst);
void block_remove(Block *block, Inst *inst);

/* Attributes, in PTX's words. */
extern const char *const compare_words[], *const rounding_words[], *const shuffle_words[], *const approx_words[];
extern const char *const map_field_words[];

const char *thread_op_name(ThreadOp op);
Effects thread_op_effects(ThreadOp op);
void thread_print(Text *out, const ThreadKernel *kernel);
/* Fails with an internal error on a malformed kernel, or on an instruction that its target lacks. */
void thread_verify(Compiler *c, const ThreadKernel *kernel);
