/* A script may update memory in place with no sync: load a tile, compute, store it back. That is safe while one thread
 * does both for each element. Where inference has several threads load an element, or another thread store it, the
 * store could overtake a load, and the script cannot see that. So the barrier is the compiler's to add. */
#include "base/integer.h"
#include "base/map.h"
#include "ir/tile_build.h"
#include "passes/analysis/walk.h"
#include "passes/layouts/layouts.h"
#include "passes/layouts/shared_view.h"

/* Loads that no sync has followed yet, and that differ only in where they stand, so that a store is compared with all
 * of them at once. They are in the order of the text, so those that the present node's region encloses come last. */
typedef struct Batch {
    const Node *sample;
    Nodes loads;
    int num_synced;    /* the first so many have a sync of their own after them */
    int first_in_loop; /* an index into `loads`, or their count */
} Batch;

typedef VEC(Batch *) Batches;

/* What has been loaded from one storage, in tiles of one size. */
typedef struct Loaded {
    Batches replicated; /* each element is read by several threads */
    Map by_tensor;      /* the others: a tensor and an owner, to Batches */
    Map by_threads;     /* the threads of a region, to the Nodes that they have loaded there */
} Loaded;

typedef struct Mark {
    Batch *batch; /* of a load, while it is in one */
    bool has_sync_before, has_sync_after;
} Mark;

typedef struct Ordering {
    Compiler *c;
    TileKernel *kernel;
    Mark *marks; /* by id */
    Map loaded;
    Nodes loads;
} Ordering;

static void *find_or_make(Compiler *c, Map *map, const void *key, size_t key_bytes, size_t value_bytes) {
    void *value = map_find(map, key, key_bytes);
    if (!value)
        map_store(c, map, key, key_bytes, value = compiler_alloc(c, 1, value_bytes));
    return value;
}

/* Any two pointers may be equal, so all global memory counts as one storage. */
static Loaded *loaded_like(Ordering *o, const Node *transfer) {
    const Node *memory = transfer->operands[TRANSFER_MEMORY];
    int64_t key[] = {memory->type.kind == TYPE_SHARED ? shared_storage(memory)->id : -1, dtype_bits(memory->type.dtype),
                     shape_size(transfer_shape(transfer))};
    return find_or_make(o->c, &o->loaded, key, sizeof key, sizeof(Loaded));
}

static Batches *batches_of_tensor(Ordering *o, Loaded *loaded, const Node *transfer) {
    ThreadRange owner = transfer->owner;
    int key[] = {transfer->operands[TRANSFER_MEMORY]->id, owner.begin, owner.count, owner.copies, owner.pitch};
    return find_or_make(o->c, &loaded->by_tensor, key, sizeof key, sizeof(Batches));
}

static bool has_several_readers(const Node *load) {
    return layout_has_replicas(load->layout) || load->transfer.is_repeated;
}

/* For a load with one reader of each element, the store must be to its tensor and have its owner. */
static bool crosses_threads(const Node *load, const Node *store) {
    if (has_several_readers(load))
        return range_overlaps(load->owner, store->owner);
    return shape_equal(transfer_shape(load), transfer_shape(store)) &&
           !layout_same_threads(load->layout, store->layout);
}

/* Drops the loads inside `region`, in which the present node stands. */
static void forget(Ordering *o, Batch *batch, const Region *region) {
    Nodes *loads = &batch->loads;
    while (loads->count > 0 && region_encloses(region, loads->items[loads->count - 1]->region))
        o->marks[VEC_POP(loads)->id].batch = NULL;
    batch->num_synced = min_int(batch->num_synced, loads->count);
    batch->first_in_loop = min_int(batch->first_in_loop, loads->count);
}

/* Drops those of `loads` that a sync has ordered, or that a load with several readers now stands for. */
static void forget_covered(Ordering *o, Nodes *loads, const Node *node) {
    int kept = loads->count;
    while (kept > 0 && region_encloses(node->region, loads->items[kept - 1]->region))
        kept--;
    for (int i = kept; i < loads->count; i++) {
        Node *load = loads->items[i];
        Batch *batch = o->marks[load->id].batch;
        if (!batch)
            continue;
        if (node->op == TILE_SYNC ? range_contains(node->region->threads, load->owner)
                                  : range_overlaps(node->owner, load->owner))
            forget(o, batch, node->region);
        else
            loads->items[kept++] = load;
    }
    loads->count = kept;
}

static void add_sync(TileBuilder b, bool *is_added) {
    if (!*is_added)
        tile_add(&b, TILE_SYNC, NO_TYPE, NULL, 0);
    *is_added = true;
}

static void add_sync_after(Ordering *o, Node *node) {
    add_sync(tile_builder_after(o->c, o->kernel, node), &o->marks[node->id].has_sync_after);
}

static void order(Ordering *o, Batch *batch, Node *store) {
    Node *statement = store;
    while (statement && !range_equal(statement->region->threads, batch->sample->region->threads))
        statement = statement->region->parent;
    if (!statement) {
        while (batch->num_synced < batch->loads.count)
            add_sync_after(o, batch->loads.items[batch->num_synced++]);
        return;
    }
    add_sync(tile_builder_before(o->c, o->kernel, statement), &o->marks[statement->id].has_sync_before);
    /* The next trip's loads must see what this one stored. */
    if (batch->first_in_loop < batch->loads.count && loop_depth(statement) > 0)
        add_sync_after(o, statement);
    if (statement == store)
        forget(o, batch, store->region);
}

static void order_all(Ordering *o, const Batches *batches, Node *store) {
    VEC_EACH (batch, batches)
        if ((*batch)->loads.count > 0 && crosses_threads((*batch)->sample, store))
            order(o, *batch, store);
}

static Batch *batch_for(Ordering *o, Batches *batches, const Node *load) {
    VEC_EACH (batch, batches) {
        const Node *sample = (*batch)->sample;
        if (range_equal(sample->region->threads, load->region->threads) && range_equal(sample->owner, load->owner) &&
            (has_several_readers(load) || layout_equal(sample->layout, load->layout)))
            return *batch;
    }
    Batch *batch = NEW(o->c, Batch);
    batch->sample = load;
    VEC_PUSH(o->c, batches, batch);
    return batch;
}

static void note_load(Ordering *o, Node *load) {
    Loaded *loaded = loaded_like(o, load);
    Nodes *of_threads =
        find_or_make(o->c, &loaded->by_threads, &load->region->threads, sizeof(ThreadRange), sizeof(Nodes));
    bool is_replicated = has_several_readers(load);
    Batch *batch = batch_for(o, is_replicated ? &loaded->replicated : batches_of_tensor(o, loaded, load), load);
    if (is_replicated)
        forget_covered(o, of_threads, load);
    else
        forget(o, batch, load->region);
    if (batch->first_in_loop == batch->loads.count && loop_depth(load) == 0)
        batch->first_in_loop++;
    o->marks[load->id].batch = batch;
    VEC_PUSH(o->c, &batch->loads, load);
    VEC_PUSH(o->c, of_threads, load);
    VEC_PUSH(o->c, &o->loads, load);
}

void order_updates_in_place(Compiler *c, TileKernel *kernel) {
    Ordering o = {.c = c, .kernel = kernel, .marks = NEW_ARRAY(c, Mark, kernel->num_nodes)};
    Nodes nodes = list_nodes(c, kernel);
    VEC_EACH (item, &nodes) {
        Node *node = *item;
        if (node->op == TILE_LOAD) {
            note_load(&o, node);
        } else if (node->op == TILE_SYNC) {
            forget_covered(&o, &o.loads, node);
        } else if (node->op == TILE_STORE || node->op == TILE_ATOMIC) {
            Loaded *loaded = loaded_like(&o, node);
            order_all(&o, &loaded->replicated, node);
            order_all(&o, batches_of_tensor(&o, loaded, node), node);
        }
    }
}
