/* Divergence, barriers, the order of blocks, and launches that would never end. */
#include "tests/unit/sim_fixture.h"

static Value *all_lanes(Fixture *f) {
    return number(f, UINT32_MAX);
}

static void arrive(Fixture *f, Value *barrier) {
    synchronise(f, THREAD_MBARRIER_ARRIVE, (SyncInfo){0}, VALUES(barrier, number(f, 1)));
}

static void wait_for(Fixture *f, Value *barrier) {
    synchronise(f, THREAD_MBARRIER_WAIT, (SyncInfo){0}, VALUES(barrier, number(f, 0)));
}

static void test_lanes_meet_after_a_divergent_loop(SimOptions options) {
    Fixture *f = fixture_new((Shape){.threads = 64}, options);
    Buffer out = add_buffer(f, "out", 64 * 4);
    Value *total = build_variable(f->b, CLASS_32);
    build_assign(f->b, total, number(f, 0));
    Value *counter = begin_count(f, with(f, thread_index(f), THREAD_MUL, 20));
    Value *i = build_read(f->b, counter);
    build_jump(f->b, THREAD_CONTINUE, test(f, with(f, i, THREAD_AND, 1), COMPARE_EQ, 0));
    build_assign(f->b, total, sum(f, build_read(f->b, total), i));
    end_count(f, counter);
    Value *theirs = build_shuffle(f->b, SHUFFLE_XOR, build_read(f->b, total), number(f, 1), all_lanes(f));
    store(f, global_item(f, out, thread_index(f), 4), theirs);
    expect_success(f, 1);
    for (int thread = 0; thread < 64; thread++)
        CHECK_EQUAL(out.words[thread], 100 * (thread ^ 1) * (thread ^ 1));
    fixture_free(f);
}

/* Threads 0-47 wait for threads 48-63, which share a warp with some of them and come later in the text. */
static void test_lanes_progress_independently(SimOptions options) {
    Fixture *f = fixture_new((Shape){.threads = 64, .shared_bytes = 72}, options);
    Buffer out = add_buffer(f, "out", 48 * 4);
    Value *barrier = add_mbarrier(f, 64, 16), *thread = thread_index(f);
    Value *slot = shared_item(f, 0, with(f, thread, THREAD_AND, 15), 4);
    build_begin_if(f->b, test(f, thread, COMPARE_LT, 48));
    wait_for(f, barrier);
    Value *received = load(f, slot, CLASS_32);
    store(f, global_item(f, out, thread, 4), received);
    build_end_if(f->b);
    build_begin_if(f->b, test(f, thread, COMPARE_GE, 48));
    store(f, slot, thread);
    arrive(f, barrier);
    build_end_if(f->b);
    block_barrier(f);
    expect_success(f, 1);
    for (int i = 0; i < 48; i++)
        CHECK_EQUAL(out.words[i], 48 + i % 16);
    fixture_free(f);
}

static void spin_until_set(Fixture *f, Value *address) {
    build_begin_loop(f->b, 0);
    build_jump(f->b, THREAD_BREAK, test(f, load(f, address, CLASS_32), COMPARE_NE, 0));
    build_end_loop(f->b);
}

/* Each thread spins until the next one has written, so the last lane of the last block must run first. */
static void test_polling_starves_nobody(uint64_t seed) {
    enum { THREADS = 40, BLOCKS = 3 };
    Fixture *f = fixture_new((Shape){.threads = THREADS}, (SimOptions){.seed = seed});
    Buffer flags = add_buffer(f, "flags", (THREADS * BLOCKS + 1) * 4);
    flags.words[THREADS * BLOCKS] = 1;
    Value *first = with(f, build_special(f->b, SPECIAL_BLOCK_INDEX, 0), THREAD_MUL, THREADS);
    Value *index = sum(f, first, thread_index(f));
    Value *next = global_item(f, flags, with(f, index, THREAD_ADD, 1), 4);
    spin_until_set(f, next);
    Value *count = with(f, load(f, next, CLASS_32), THREAD_ADD, 1);
    store(f, global_item(f, flags, index, 4), count);
    expect_success(f, BLOCKS);
    CHECK_EQUAL(flags.words[0], THREADS * BLOCKS + 1);
    fixture_free(f);
}

static void test_endless_loop_ends(void) {
    Fixture *f = fixture_new((Shape){.threads = 64}, (SimOptions){.step_limit = 50000});
    spin_until_set(f, add_buffer(f, "flag", 4).pointer);
    expect_fault(f, 100, "has passed the simulator's step limit of 50000 warp instructions");
}

/* The blocks pass a semaphore from the last to the first, so all must be resident. One SM holds two of them. */
static Fixture *relay_backwards(int sm_count, uint32_t blocks) {
    Fixture *f = fixture_new((Shape){.threads = 1024}, (SimOptions){.sm_count = sm_count, .check = true});
    Buffer turn = add_buffer(f, "turn", 4);
    turn.words[0] = blocks - 1;
    Value *block = build_special(f->b, SPECIAL_BLOCK_INDEX, 0);
    build_begin_if(f->b, test(f, thread_index(f), COMPARE_EQ, 0));
    build_effect(f->b, THREAD_AWAIT_VALUE, NULL, VALUES(turn.pointer, block));
    Inst *release = store(f, turn.pointer, with(f, block, THREAD_SUB, 1));
    release->memory.order = ORDER_RELEASE;
    release->memory.scope = SCOPE_GPU;
    build_end_if(f->b);
    return f;
}

static void test_blocks_are_resident_up_to_occupancy(void) {
    Fixture *f = relay_backwards(10, 20);
    expect_success(f, 20);
    fixture_free(f);
    expect_fault(relay_backwards(2, 5), 5, "waits for the semaphore at byte 0 of 'turn' to become 0; it is 4");
}

static Fixture *barrier_after_exit(int count) {
    Fixture *f = fixture_new((Shape){.threads = 96}, (SimOptions){0});
    build_jump(f->b, THREAD_EXIT, test(f, thread_index(f), COMPARE_GE, 40));
    synchronise(f, THREAD_BARRIER, (SyncInfo){.count = count}, VALUES(number(f, 3)));
    return f;
}

static void test_exited_threads_count_only_for_whole_blocks(void) {
    Fixture *f = barrier_after_exit(0);
    expect_success(f, 2);
    fixture_free(f);
    expect_fault(barrier_after_exit(96), 1, "warps 0-1 of block 0 wait at barrier 3, which has 64 of its 96 threads");
}

static void test_missing_arrivals_are_counted(void) {
    Fixture *f = fixture_new((Shape){.threads = 64, .shared_bytes = 8}, (SimOptions){0});
    Value *barrier = add_mbarrier(f, 0, 65);
    arrive(f, barrier);
    wait_for(f, barrier);
    expect_fault(f, 1, "warps 0-1 of block 0 wait for phase 0 of 'full', which lacks 1 of its 65 arrivals");
}

static Fixture *shuffle_in_half_a_warp(int distance, uint32_t members) {
    Fixture *f = fixture_new((Shape){.threads = 32}, (SimOptions){0});
    build_begin_if(f->b, test(f, thread_index(f), COMPARE_LT, 16));
    build_shuffle(f->b, SHUFFLE_XOR, thread_index(f), number(f, distance), number(f, members));
    build_end_if(f->b);
    block_barrier(f);
    return f;
}

static void test_shuffles_need_their_members(void) {
    Fixture *f = shuffle_in_half_a_warp(8, 0xFFFF);
    expect_success(f, 1);
    fixture_free(f);
    expect_fault(shuffle_in_half_a_warp(16, 0xFFFF), 1, "reads lane 16, which its member mask leaves out");
    expect_fault(shuffle_in_half_a_warp(8, UINT32_MAX), 1, "wait for lanes 16-31 of the same warp");
}

static Fixture *hand_over_registers(int consumer_count) {
    Fixture *f = fixture_new((Shape){.threads = 384, .entry_registers = 168}, (SimOptions){0});
    build_begin_if(f->b, test(f, thread_index(f), COMPARE_LT, 256));
    synchronise(f, THREAD_SET_REGISTERS, (SyncInfo){.count = consumer_count, .increase = true}, NULL, 0);
    build_begin_else(f->b);
    synchronise(f, THREAD_SET_REGISTERS, (SyncInfo){.count = 40}, NULL, 0);
    build_end_if(f->b);
    return f;
}

static void test_register_pool(void) {
    Fixture *f = hand_over_registers(232);
    expect_success(f, 3);
    fixture_free(f);
    expect_fault(hand_over_registers(240), 1, "for 72 more registers per thread");
}

static Fixture *read_from_peer(bool syncs_at_end, SimOptions options, Buffer *out) {
    Fixture *f = fixture_new((Shape){.threads = 32, .shared_bytes = 128, .cluster = 2}, options);
    *out = add_buffer(f, "out", 4 * 32 * 4);
    Value *first = with(f, build_special(f->b, SPECIAL_BLOCK_INDEX, 0), THREAD_MUL, 32);
    Value *index = sum(f, first, thread_index(f));
    Value *own = shared_item(f, 0, thread_index(f), 4);
    store(f, own, index);
    cluster_barrier(f);
    Value *peer = with(f, build_special(f->b, SPECIAL_CLUSTER_RANK, 0), THREAD_XOR, 1);
    Value *theirs = load(f, build_binary(f->b, THREAD_MAP_SHARED, DTYPE_I32, own, peer), CLASS_32);
    store(f, global_item(f, *out, index, 4), theirs);
    if (syncs_at_end)
        cluster_barrier(f);
    return f;
}

static void test_peer_memory(SimOptions options) {
    Buffer out;
    Fixture *f = read_from_peer(true, options, &out);
    expect_success(f, 4);
    for (int i = 0; i < 4 * 32; i++)
        CHECK_EQUAL(out.words[i], i ^ 32);
    fixture_free(f);
    expect_fault(read_from_peer(false, options, &out), 2, "exited");
}

static Fixture *mark_blocks(uint64_t first, uint64_t count, Buffer *out) {
    Fixture *f =
        fixture_new((Shape){.threads = 1, .cluster = 2}, (SimOptions){.first_block = first, .num_blocks = count});
    *out = add_buffer(f, "out", 8 * 4);
    store(f, global_item(f, *out, build_special(f->b, SPECIAL_BLOCK_INDEX, 0), 4), number(f, 1));
    return f;
}

static void test_chosen_blocks_bring_their_clusters(void) {
    Buffer out;
    Fixture *f = mark_blocks(3, 2, &out);
    expect_success(f, 8);
    for (int block = 0; block < 8; block++)
        CHECK_EQUAL(out.words[block], block >= 2 && block < 6);
    fixture_free(f);
    expect_fault(mark_blocks(8, 1, &out), 8, "there is no block 8 to run");
}

int main(void) {
    for (uint64_t seed = 0; seed < 8; seed++) {
        SimOptions options = {.seed = seed, .check = seed % 2 == 0};
        test_lanes_meet_after_a_divergent_loop(options);
        test_lanes_progress_independently(options);
        test_polling_starves_nobody(seed);
        test_peer_memory(options);
    }
    test_endless_loop_ends();
    test_blocks_are_resident_up_to_occupancy();
    test_exited_threads_count_only_for_whole_blocks();
    test_missing_arrivals_are_counted();
    test_shuffles_need_their_members();
    test_register_pool();
    test_chosen_blocks_bring_their_clusters();
    return 0;
}
