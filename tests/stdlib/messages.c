/* std/comm.gk, with several processes on this machine. */
#include <unistd.h>

#include "tests/compiler/reports.h"
#include "tests/runtime/support/platforms.h"

static const char *const objectives[] = {"latency", "memory", "balanced", "throughput", "pipeline"};

/* Open MPI would refuse root and more ranks than cores; and MPI keeps what it allocates. */
static void allow_jobs(void)
{
    setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 1);
    setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 1);
    setenv("OMPI_MCA_rmaps_base_oversubscribe", "1", 1);
    setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe", 1);
    setenv("OMPI_MCA_btl", "^tcp,openib", 1);
    setenv("ASAN_OPTIONS", "detect_leaks=0", 1);
}

static const char *target(void)
{
    return platform == HOST ? "--target=host" : "--target=cuda";
}

/* Rank 0 prints its results. */
static struct outcome run_pair(const char *graph, const char *first, const char *second)
{
    const char *options[] = {first, second};
    put_text("g.gk", format("import \"std/comm.gk\"; output i64 y[4];\n%s", graph));
    for (int rank = 0; rank < 2; rank++)
        ASSERT_SUCCEEDS(GKC("g.gk", target(), "--arch=sm_90", "-DRANKS=2",
                            format("-DRANK=%d", rank), "-o", format("%d.gkp", rank),
                            options[rank]));
    return RUN("mpirun", "-n", "1", gkc_path(), "run", "0.gkp", "--repeat=3", ":", "-n", "1",
               gkc_path(), "run", "1.gkp", "--repeat=3", "--out=y=y.bin");
}

START_TEST(the_stencil_is_the_same_on_any_number_of_ranks)
{
    struct outcome outcome =
        RUN("python3", "-B", source_path("examples/heat/check.py"), "--build", build_path("."),
            platform == HOST ? "--backend=host" : "--backend=cuda", "--size=32", "--steps=7");
    ASSERT_SUCCEEDS(outcome);
    ASSERT_CONTAINS(outcome.out, "with 4, the field equals NumPy's");
}
END_TEST

/* The messages are too large to be buffered, and what rank 0 sends first is ready last. */
START_TEST(ranks_with_other_objectives_agree)
{
    const char *graph = "temp i64 a[1 << 18]; temp i64 b[1 << 18]; temp i64 c[3]; temp i64 all[2];"
                        "if RANK == 0 {"
                        "    a = arange(1 << 18); b = 5; send(a + sum(a % 2), 1); send(b, 1);"
                        "    c = 0;"
                        "} else {"
                        "    a = receive(0); b = receive(0); c = a[:3] * b[:3];"
                        "}"
                        "broadcast(c, 1);"
                        "all = all_gather(c[RANK]);"
                        "y[:2] = all; y[2] = all_reduce(c[2] + RANK);"
                        "y[3] = all_reduce(c[0] - RANK, minimum=true);";
    struct outcome outcome = run_pair(graph, format("--objective=%s", objectives[_i]),
                                      format("--objective=%s", objectives[_i + 2]));
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.out, "y: i64[4] = 655360 655365 1310741 655359\n");
}
END_TEST

START_TEST(reductions_wrap_and_keep_nans)
{
    struct outcome outcome =
        run_pair("temp u8 a[67]; a = 200; s = all_reduce(a); y[0] = i64(s[0]); y[1] = i64(s[66]);"
                 "temp f32 f[2]; f = 1; f[RANK] = nan;"
                 "y[2] = sum(isnan(all_reduce(f, maximum=true))); y[3] = sum(isnan(all_reduce(f, "
                 "minimum=true)));",
                 NULL, NULL);
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.out, "y: i64[4] = 144 144 2 2\n");
}
END_TEST

START_TEST(one_rank_may_load_its_plan_again)
{
    ASSERT_SUCCEEDS(run_pair("y = RANK + 1; y = all_reduce(y);", NULL, NULL));
    put_text("again.py",
             format("import ctypes as c\n"
                    "rt, plan, instance = c.CDLL('%s'), c.c_void_p(), c.c_void_p()\n"
                    "for last in (False, True):\n"
                    "    assert not rt.gkrt_plan_open(b'1.gkp', c.byref(plan))\n"
                    "    assert not rt.gkrt_instance_create(plan, None, c.byref(instance))\n"
                    "    assert not (last and rt.gkrt_run(instance, None))\n"
                    "    rt.gkrt_instance_destroy(instance)\n"
                    "    rt.gkrt_plan_close(plan)\n",
                    build_path(".libs/libgkrt.so")));
    struct outcome outcome = RUN("mpirun", "--timeout", "100", "-n", "1", gkc_path(), "run",
                                 "0.gkp", ":", "-n", "1", "python3", "again.py");
    ASSERT_SUCCEEDS(outcome);
    ck_assert_str_eq(outcome.out, "y: i64[4] = 3 3 3 3\n");
}
END_TEST

/* Each instance sums its own number over the ranks. In its run, `a` waits until a file appears. */
static struct outcome run_two_instances(const char *script, const char *linker)
{
    put_text("k.c", "#include <unistd.h>\n#include <fcntl.h>\n"
                    "void pass(long *y, long n) {"
                    "    close(creat(\"begun\", 0600));"
                    "    while (n == 1 && access(\"open\", F_OK)) usleep(1000);"
                    "    *y = n; }");
    put_text("g.gk", "import \"std/comm.gk\"; library k { host \"k.c\"; }"
                     "kernel k.pass(out i64 y[], i64 n); scalar i64 n; output i64 y[];"
                     "y = all_reduce(pass(n));");
    setenv("CC", format("cc %s", linker), 1);
    for (int rank = 0; rank < 2; rank++)
        ASSERT_SUCCEEDS(GKC("g.gk", "--target=host", "-DRANKS=2", format("-DRANK=%d", rank), "-o",
                            format("%d.gkp", rank)));
    put_text("two.py",
             format("import ctypes as c, os, sys, threading, time\n"
                    "rt, rank, size = c.CDLL('%s'), sys.argv[1], c.c_size_t(8)\n"
                    "rt.gkrt_last_error.restype = c.c_char_p\n"
                    "def load(n):\n"
                    "    plan, it = c.c_void_p(), c.c_void_p()\n"
                    "    assert not rt.gkrt_plan_open(f'{rank}.gkp'.encode(), c.byref(plan))\n"
                    "    assert not rt.gkrt_instance_create(plan, None, c.byref(it))\n"
                    "    assert not rt.gkrt_write(it, b'n', c.byref(c.c_int64(n)), size)\n"
                    "    return it\n"
                    "def y(it):\n"
                    "    value = c.c_int64()\n"
                    "    assert not rt.gkrt_instance_synchronize(it)\n"
                    "    assert not rt.gkrt_read(it, b'y', c.byref(value), size)\n"
                    "    return value.value\n"
                    "a, b = load(1), load(10)\n"
                    "os.mkdir(rank); os.chdir(rank)\n"
                    "def let_pass(): open('open', 'w').close()\n"
                    "%s"
                    "assert (y(a), y(b)) == (2, 20), (y(a), y(b))\n",
                    build_path(".libs/libgkrt.so"), script));
    return RUN("mpirun", "--timeout", "100", "-n", "1", "python3", "two.py", "0", ":", "-n", "1",
               "python3", "two.py", "1");
}

/* Left alone, `b` would overtake `a` on rank 0 only. */
START_TEST(one_threads_instances_run_in_its_order)
{
    ASSERT_SUCCEEDS(run_two_instances("threading.Timer(0.5 * (rank == '0'), let_pass).start()\n"
                                      "assert not rt.gkrt_enqueue(a, None, None, None)\n"
                                      "time.sleep(0.2)\n"
                                      "assert not rt.gkrt_enqueue(b, None, None, None)\n",
                                      ""));
}
END_TEST

START_TEST(two_threads_cannot_run_instances_at_once)
{
    ASSERT_SUCCEEDS(run_two_instances(
        "other = threading.Thread(target=rt.gkrt_run, args=(a, None)); other.start()\n"
        "while not os.path.exists('begun'): time.sleep(0.01)\n"
        "refusals = rt.gkrt_run(b, None), rt.gkrt_enqueue(b, None, None, None)\n"
        "let_pass(); other.join()\n"
        "assert all(refusals) and b'messages could cross' in rt.gkrt_last_error()\n"
        "assert not rt.gkrt_run(b, None)\n",
        _i ? "-fuse-ld=gold" : ""));
}
END_TEST

START_TEST(a_mistake_ends_the_job)
{
    struct outcome outcome =
        run_pair("y = 1; if RANK == 0 { send(y[:3], 1); y = receive(1); } else { y = receive(0); }",
                 NULL, NULL);
    ck_assert_int_ne(outcome.status, 0);
    ASSERT_CONTAINS(outcome.err, "rank 0 sent 24 bytes, not 32");
    ASSERT_CONTAINS(GKC("run", "1.gkp").err, "-D RANK=1 -D RANKS=2, but this is rank 0 of 1");
}
END_TEST

static const char *const disagreements[][2] = {
    {"broadcast(y[:3 + RANK], 0);", "they pass from 24 to 32 bytes"},
    {"broadcast(y[:4 - RANK], 0);", "they pass from 24 to 32 bytes"},
    {"broadcast(y, RANK);", "do not agree on the root"},
    {"y[:2 + 2 * RANK] = all_gather(y[:1 + RANK]);", "they pass from 8 to 16 bytes"},
    {"y[:3 + RANK] = all_reduce(y[:3 + RANK]);", "they pass from 24 to 32 bytes"},
    {"if RANK == 0 { y = all_reduce(y); } else { y = i64(all_reduce(f64(y))); }", "on the type"},
    {"y = all_reduce(y, maximum=RANK == 1);", "do not agree on the collective"},
};

START_TEST(ranks_that_disagree_in_a_collective_fail)
{
    struct outcome outcome = run_pair(format("y = 1; %s", disagreements[_i][0]), NULL, NULL);
    ck_assert_int_ne(outcome.status, 0);
    ASSERT_CONTAINS(outcome.err, disagreements[_i][1]);
}
END_TEST

static double end_of(const json_t *op)
{
    return number_at(op, "start") + number_at(op, "cost");
}

START_TEST(the_interior_overlaps_the_exchange)
{
    json_t *report =
        report_of(GKC("schedule", source_path("examples/heat/heat.gk"), "--json",
                      _i ? "--target=cuda" : "--target=host", "-DRANKS=4", "-DRANK=1", "-DN=4096"));
    json_t *op, *ops = NULL, *longest = NULL, *exchange = NULL;
    size_t i;
    json_array_foreach(json_object_get(report, "ops"), i, op)
        if (!ops)
            ops = json_object_get(json_object_get(op, "body"), "ops");
    json_array_foreach(ops, i, op) {
        if (strncmp(text_at(op, "name"), "exchange", strlen("exchange")) == 0 && !exchange)
            exchange = op;
        if (strcmp(text_at(op, "name"), "v") == 0 &&
            (!longest || number_at(op, "alone") > number_at(longest, "alone")))
            longest = op;
    }
    ck_assert(number_at(longest, "start") < end_of(exchange));
    ck_assert(number_at(exchange, "start") < end_of(longest));
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("messages");
    tcase_add_loop_test(add_case(suite, "schedules"), the_interior_overlaps_the_exchange, 0, 2);
    if (!has_package("mpi-c") || !python_agrees("u.find_spec('numpy')")) {
        skip_visibly(SKIP_TOOL, "MPI", "its development files or NumPy are missing");
        return suite;
    }
    for (enum platform place = HOST; place <= GPU; place += GPU) {
        if (!is_available(place, "messages"))
            continue;
        TCase *tests = add_platform_case(suite, place);
        tcase_add_checked_fixture(tests, allow_jobs, NULL);
        tcase_add_test(tests, the_stencil_is_the_same_on_any_number_of_ranks);
        tcase_add_loop_test(tests, ranks_with_other_objectives_agree, 0, COUNT_OF(objectives) - 2);
        tcase_add_test(tests, a_mistake_ends_the_job);
        tcase_add_loop_test(tests, ranks_that_disagree_in_a_collective_fail, 0,
                            place == HOST ? COUNT_OF(disagreements) : 1);
        tcase_add_test(tests, reductions_wrap_and_keep_nans);
        if (place != HOST)
            continue;
        if (access(build_path(".libs/libgkrt.so"), F_OK) != 0) {
            skip_visibly(SKIP_BUILD, "MPI in an application", "no shared library was built");
            continue;
        }
        bool has_gold = access("/usr/bin/ld.gold", X_OK) == 0;
        if (!has_gold)
            skip_visibly(SKIP_TOOL, "MPI code that gold links", "there is no ld.gold");
        tcase_add_test(tests, one_rank_may_load_its_plan_again);
        tcase_add_test(tests, one_threads_instances_run_in_its_order);
        tcase_add_loop_test(tests, two_threads_cannot_run_instances_at_once, 0, 1 + has_gold);
    }
    return suite;
}
