/* The command line: usage, reports, output files and machine files. */
#include <dirent.h>
#include <sys/resource.h>

#include "tests/compiler/outcomes.h"
#include "tests/compiler/reports.h"

static const char example[] = "input u8 x[602112];  temp u8 a[3211264];  output u8 y[4000];\n"
                              "op conv1(in x, out a) cost 12.5us;\n"
                              "op head(in a, out y) cost 3us;\n";

static double number_in(struct outcome outcome, const char *field)
{
    json_t *report = report_of(outcome);
    double number = number_at(report, field);
    return number;
}

/* Objects may have more fields than are wanted. */
static void assert_includes(json_t *found, json_t *wanted, const char *path)
{
    const char *key;
    size_t index;
    json_t *part;
    if (json_is_object(wanted)) {
        json_object_foreach(wanted, key, part)
            assert_includes(json_object_get(found, key), part, format("%s.%s", path, key));
    } else if (json_is_array(wanted)) {
        ck_assert_msg(json_is_array(found) && json_array_size(found) == json_array_size(wanted),
                      "%s has another length", path);
        json_array_foreach(wanted, index, part)
            assert_includes(json_array_get(found, index), part, format("%s[%zu]", path, index));
    } else {
        ck_assert_msg(json_equal(found, wanted), "%s differs", path);
    }
}

static size_t files_here(void)
{
    DIR *folder = opendir(".");
    ck_assert_ptr_nonnull(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count - 2;
}

START_TEST(help_and_version)
{
    static const char *const commands[] = {"compile", "schedule", "inspect", "verify",
                                           "run",     "profile",  "devices"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct outcome own = GKC(commands[i], "--help");
        ASSERT_SUCCEEDS(own);
        ASSERT_CONTAINS(own.out, commands[i]);
        ASSERT_CONTAINS(GKC("--help").out, commands[i]);
    }
    ASSERT_CONTAINS(GKC("--version").out, PACKAGE_VERSION);
}
END_TEST

START_TEST(bad_usage_is_status_2)
{
    put_text("g.gk", example);
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_FAILS(RUN(gkc_path()), 2, "no input file");
    ASSERT_FAILS(GKC("shedule", "g.gk"), 2, "did you mean 'schedule'?");
    ASSERT_FAILS(GKC("device"), 2, "did you mean 'devices'?");
    ASSERT_FAILS(GKC("devices", "g.gk"), 2, "takes no input file");
    ASSERT_FAILS(GKC("g.gk", "g.gk"), 2, "one input file");
    ASSERT_FAILS(GKC("g.gk", "--strems", "2"), 2, "did you mean '--streams'?");
    ASSERT_FAILS(GKC("g.gk", "-Z"), 2, "'-Z'");
    ASSERT_FAILS(GKC("g.gk", "-o"), 2, "needs a value");
    ASSERT_FAILS(GKC("verify", "g.gkp", "--streams", "2"), 2, "--streams");
    ASSERT_FAILS(GKC("run", "g.gkp", "-DN=1"), 2, "is a plan");
    static const char *const values[][2] = {
        {"--streams", "0"},   {"--streams", "2x"},  {"--align", "48"}, {"--objective", "speed"},
        {"--target", "gpu"},  {"--arch", "hopper"}, {"--define", "N"}, {"--repeat", "-1"},
        {"--backend", "tpu"}, {"--in", "x"},        {"--set", "=1"},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        ASSERT_FAILS(GKC("run", "g.gk", values[i][0], values[i][1]), 2, values[i][0]);
}
END_TEST

START_TEST(bad_input_is_status_1)
{
    put_text("g.gk", example);
    put_text("junk.gkp", "junk");
    put_bytes("wide.gk", "l\0e\0t\0", 6);
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_FAILS(GKC("absent.gk"), 1, "cannot read absent.gk");
    ASSERT_FAILS(GKC("schedule", "."), 1, "cannot read .");
    ASSERT_FAILS(GKC("schedule", "wide.gk"), 1, "UTF-16");
    ASSERT_FAILS(GKC("schedule", "g.gkp"), 1, "is a plan");
    ASSERT_FAILS(GKC("verify", "junk.gkp"), 1, "junk.gkp");
    ASSERT_FAILS(GKC("inspect", "g.gk"), 1, "gkc schedule");
    ASSERT_FAILS(GKC("run", "g.gk"), 1, "has no code");
    ASSERT_FAILS(GKC("run", "g.gkp"), 1, "error");
}
END_TEST

START_TEST(a_diagnostic_shows_its_line_and_a_caret)
{
    put_text("g.gk", "param N = 1;\r\n\tlet a = N + oops;\r\n");
    struct outcome outcome = GKC("g.gk");
    ck_assert_str_eq(outcome.out, "");
    ck_assert_str_eq(outcome.err, "g.gk:2:14: error: 'oops' is not defined\n"
                                  "    2 | \tlet a = N + oops;\n"
                                  "      | \t            ^~~~\n");
}
END_TEST

START_TEST(the_report_has_the_documented_fields)
{
    static const char documented[] =
        "{'objective': 'latency', 'execution_order': [0, 1], 'parallel_stages': [[0], [1]],"
        " 'stage_costs': [12.5, 3], 'total_cost': 15.5, 'peak_memory': 3211264,"
        " 'arena_size': 3211264, 'num_stages': 2, 'max_parallelism': 1, 'avg_parallelism': 1,"
        " 'bounds': {'cost': 15.5, 'memory': 3211264},"
        " 'ops': [{'name': 'conv1', 'stream': 0, 'after': [], 'reads': [0], 'writes': [1]},"
        "         {'name': 'head', 'stream': 0, 'after': [], 'reads': [1], 'writes': [2]}],"
        " 'buffers': [{'name': 'x', 'kind': 'input', 'size': 602112},"
        "             {'name': 'a', 'kind': 'temp', 'size': 3211264, 'offset': 0},"
        "             {'name': 'y', 'kind': 'output', 'size': 4000}]}";
    char text[sizeof documented];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = documented[i] == '\'' ? '"' : documented[i];
    put_text("g.gk", example);
    json_t *wanted = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);
    json_t *found = report_of(GKC("schedule", "g.gk", "--json"));
    assert_includes(found, wanted, "report");
    json_decref(wanted);
}
END_TEST

START_TEST(the_report_has_places_and_segments)
{
    put_text("g.gk", "input u8 x[1000] on host; output u8 y[1000]; temp u8 t[3000];"
                     "op a(in x, out t) cost 100us; on device 1 { op b(in t, out y) cost 100us; }");
    json_t *report =
        report_of(GKC("schedule", "g.gk", "--json", "--target", "cuda", "--align", "1"));
    json_t *wanted = json_loads(
        "{\"arena_size\": 8000, \"in_flight\": 1,"
        " \"arenas\": [{\"place\": \"device 0\", \"size\": 4000},"
        "  {\"place\": \"device 1\", \"size\": 4000}, {\"place\": \"pinned\", \"size\": 0}],"
        " \"ops\": [{\"name\": \"upload\"}, {\"name\": \"a\", \"place\": \"device 0\"},"
        "  {\"name\": \"peer copy\"}, {\"name\": \"b\", \"place\": \"device 1\"},"
        "  {\"name\": \"peer copy\"}]}",
        JSON_DECODE_INT_AS_REAL, NULL);
    assert_includes(report, wanted, "report");
    json_decref(wanted);
    put_text("g.gk",
             "input u8 x[9]; output u8 y[9]; temp u8 t[9]; temp u8 u[9];"
             "op a(in x, out t) cost 3us; op b(in t, out u) cost 2us; op c(in u, out y) cost 4us;");
    report =
        report_of(GKC("schedule", "g.gk", "--json", "--objective", "pipeline", "--in-flight", "2"));
    wanted = json_loads("{\"total_cost\": 9, \"interval\": 5, \"in_flight\": 2, \"segments\":"
                        " [{\"cost\": 5, \"ops\": [0, 1]}, {\"cost\": 4, \"ops\": [2]}]}",
                        JSON_DECODE_INT_AS_REAL, NULL);
    assert_includes(report, wanted, "report");
    json_decref(wanted);
}
END_TEST

START_TEST(schedule_and_inspect_agree)
{
    put_text("g.gk", "state f32 s[8];  temp f32 t[8];\n"
                     "entry a { for i in 0..8 { op f(in s, out t[i]) cost (i + 1) * 1us; }\n"
                     "          op g(in t, out s) cost 1us; }\n"
                     "entry b { op h(inout s) cost 77us; }\n");
    static const char *const objectives[] = {"latency", "memory", "cost"};
    for (size_t i = 0; i < COUNT_OF(objectives); i++) {
        const char *objective = format("--objective=%s", objectives[i]);
        ASSERT_SUCCEEDS(GKC("compile", "g.gk", objective, "--streams=3", "-o", "p.gkp"));
        ASSERT_SUCCEEDS(GKC("verify", "p.gkp"));
        ASSERT_PRINTS(GKC("inspect", "p.gkp", "--json"),
                      GKC("schedule", "g.gk", objective, "--streams=3", "--json").out);
    }
    ck_assert_double_eq(number_in(GKC("inspect", "p.gkp", "--json", "--entry=b"), "total_cost"),
                        77);
    ck_assert_double_eq(number_in(GKC("schedule", "g.gk", "--json", "--streams=1"), "total_cost"),
                        37);
    ASSERT_FAILS(GKC("inspect", "p.gkp", "--entry=c"), 1, "'c'");
    ASSERT_FAILS(GKC("inspect", "p.gkp", "--target=cuda"), 1, "cuda");
}
END_TEST

START_TEST(scheduling_needs_no_code)
{
    put_text("g.gk", "library l { host \"absent.c\"; cuda \"absent.cu\"; }\n"
                     "kernel l.f(out f32 y[]) { threads 1; cost 5us; }\n"
                     "output f32 y[];  y = f();\n");
    setenv("CC", "./absent", 1);
    setenv("NVCC", "./absent", 1);
    ck_assert_double_eq(number_in(GKC("schedule", "g.gk", "--json"), "total_cost"), 5 + 5.5);
    ASSERT_SUCCEEDS(GKC("g.gk", "--target", "abstract"));
    ASSERT_FAILS(GKC("g.gk", "--target", "host"), 1, "g.gk:1:18: error: cannot read absent.c");
}
END_TEST

START_TEST(buffers_are_aligned_as_asked)
{
    put_text("g.gk", "temp u8 a[1];  temp u8 b[1];  op both(out a, out b) cost 1us effect;");
    json_t *report = report_of(_i ? GKC("schedule", "g.gk", "--json", "--align", "4096")
                                  : GKC("schedule", "g.gk", "--json"));
    json_t *buffers = json_object_get(report, "buffers");
    ck_assert_double_eq(
        json_number_value(json_object_get(json_array_get(buffers, 0), "offset")) +
            json_number_value(json_object_get(json_array_get(buffers, 1), "offset")),
        _i ? 4096 : 256);
}
END_TEST

START_TEST(reports_go_where_asked)
{
    put_text("g.gk", example);
    ASSERT_PRINTS(GKC("schedule", "g.gk", "--json", "-o", "r.json"), "");
    ck_assert_str_eq(get_bytes("r.json", NULL), GKC("schedule", "g.gk", "--json").out);
    ASSERT_FAILS(GKC("schedule", "g.gk", "-o", "absent/r"), 1, "cannot write absent/r");
}
END_TEST

START_TEST(a_failure_keeps_the_old_output)
{
    put_text("bad.gk", "y = x;");
    put_text("big.gk", "const u8 c[100000] = 1;  output u8 y[100000];  y = c;");
    put_text("old", "old");
    ASSERT_FAILS(GKC("bad.gk", "-o", "old"), 1, "not defined");
    /* As a full disk would, this makes the writing itself fail part way. */
    ck_assert_int_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, 50000}), 0);
    ASSERT_FAILS(GKC("big.gk", "-o", "old"), 1, "cannot write old");
    ASSERT_FAILS(GKC("big.gk", "-o", "new"), 1, "cannot write new");
    ck_assert_str_eq(get_bytes("old", NULL), "old");
    ck_assert_uint_eq(files_here(), 3);
}
END_TEST

START_TEST(outputs_appear_all_or_none)
{
    setenv("GKC", gkc_path(), 1);
    ASSERT_SUCCEEDS(RUN("python3", "-B", source_path("tests/files/outputs.py")));
}
END_TEST

START_TEST(an_output_keeps_its_link_and_mode)
{
    put_text("g.gk", example);
    put_text("real", "");
    ck_assert(chmod("real", 0640) == 0 && symlink("real", "link") == 0);
    ASSERT_SUCCEEDS(GKC("g.gk", "-o", "link"));
    ASSERT_SUCCEEDS(GKC("verify", "real"));
    struct stat facts;
    ck_assert(stat("real", &facts) == 0 && (facts.st_mode & 0777) == 0640);
}
END_TEST

START_TEST(inputs_are_never_overwritten)
{
    static const char *const files[][2] = {
        {"g.gk", "import \"i.gk\";  output u8 y[2];  y = c;"},
        {"i.gk", "library l { host \"k.c\"; }  const u8 c[2] = file(\"c.bin\");"},
        {"k.c", "int k;"},
        {"c.bin", "ab"},
        {"m.yaml", "backend: host"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        put_text(files[i][0], files[i][1]);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = format("./%s", files[i][0]);
        ASSERT_FAILS(GKC("g.gk", "--target=m.yaml", "-o", path), 1, "not overwritten");
        ASSERT_FAILS(GKC("schedule", "g.gk", "--target=m.yaml", "-o", path), 1, "not overwritten");
        ASSERT_FAILS(GKC("run", "g.gk", "--target=m.yaml", "--out", format("y=%s", path)), 1,
                     strstr(path, ".yaml") ? "does not write" : "not overwritten");
        ck_assert_str_eq(get_bytes(path, NULL), files[i][1]);
    }
    ASSERT_SUCCEEDS(GKC("g.gk"));
    ASSERT_FAILS(GKC("inspect", "g.gkp", "-o", "g.gkp"), 1, "not overwritten");
    ASSERT_FAILS(GKC("run", "g.gkp", "--out", "y=g.gkp"), 1, "not overwritten");
}
END_TEST

START_TEST(a_graph_may_come_from_windows)
{
    make_folder("my graphs");
    put_text("my graphs/a b.gk", "\xef\xbb\xbf# note\r\nimport \"c d.gk\"; // more\r\ny = 3;\r\n");
    put_text("my graphs/c d.gk", "\xef\xbb\xbfoutput i32 y[];\r\n");
    ASSERT_PRINTS(GKC("run", "my graphs/a b.gk", "--backend=host"), "y: i32[] = 3\n");
}
END_TEST

START_TEST(a_machine_turns_work_into_time)
{
    put_text("m.yaml", "# A comment.\nbackend: abstract\nstreams: 1\n"
                       "flops: 1e9\nbandwidth: 2.0e9\nlaunch: 1.5us\n");
    put_text("g.gk", "input f32 x[1000];  output f32 y[1000];  state u8 s[1];\n"
                     "kernel f(out f32 y[n], in f32 x[n]) { flops n; }\n"
                     "entry computes { op o(inout s) flops 7000 bytes 2000; }\n"
                     "entry moves { op o(inout s) flops 7000 bytes 20000; }\n"
                     "entry sized { y = f(x); }\n"
                     "entry told { op o(inout s) flops 1e9 cost 2us; op p(out y) cost 1us; }\n");
    static const struct {
        const char *entry;
        double cost;
    } wanted[] = {{"computes", 1.5 + 7}, {"moves", 1.5 + 10}, {"sized", 1.5 + 4}, {"told", 2 + 1}};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        ck_assert_double_eq_tol(number_in(GKC("schedule", "g.gk", "--json", "--target=m.yaml",
                                              "--entry", wanted[i].entry),
                                          "total_cost"),
                                wanted[i].cost, 1e-6);
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=abstract,m.yaml"));
    ck_assert_double_eq(number_in(GKC("inspect", "g.gkp", "--json", "--target=m"), "total_cost"),
                        8.5);
}
END_TEST

START_TEST(bad_machines_are_refused_with_their_place)
{
    static const char *const machines[][2] = {
        {"backend: host\nstrems: 2\n", "m.yaml:2:1: error: a machine has no key 'strems'; did you"},
        {"backend: tpu\n", "m.yaml:1:10: error: 'backend'"},
        {"backend: host\nstreams: 0\n", "m.yaml:2:10: error: 'streams'"},
        {"backend: host\nflops: fast\n", "m.yaml:2:8: error: 'flops'"},
        {"backend: host\nbandwidth: -1\n", "m.yaml:2:12: error: 'bandwidth'"},
        {"backend: host\nlaunch: 3\n", "m.yaml:2:9: error: 'launch'"},
        {"backend: host\nbackend: host\n", "m.yaml:2:1: error: 'backend' is given twice"},
        {"backend: cuda\narch: [sm_90, hopper]\n", "m.yaml:2:15: error: expected an architecture"},
        {"backend: cuda\narch: 9.0\n", "m.yaml:2:7: error: expected an architecture"},
        {"backend: host\nname: {a: b}\n", "m.yaml:2:7: error: expected one plain value"},
        {"backend: host\nname: \"open", "this is not YAML"},
        {"- backend\n", "m.yaml:1:1: error: expected a machine"},
        {"", "expected a machine"},
        {"streams: 2\n", "must give 'backend'"},
    };
    put_text("g.gk", example);
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        put_text("m.yaml", machines[i][0]);
        ASSERT_FAILS(GKC("schedule", "g.gk", "--target=m.yaml"), 1, machines[i][1]);
    }
}
END_TEST

/* `bump` counts its calls in x[0], and in call `at` writes out of bounds, or in call -`at` crashes.
 */
static const struct {
    const char *graph, *at, *notes;
} passes[] = {
    {"for i in 3..9 { bump(x, at); }", "2", "g.gk:2: note: in the pass with i = 5\n"},
    {"for i in 0..9 backwards { bump(x, at); }", "2", "g.gk:2: note: in the pass with i = 6\n"},
    {"def f(inout v) { for k in 0..2 { bump(v, at); } }\nfor i in 0..3 {\nf(x); }", "5",
     "g.gk:2: note: in the pass with k = 1\ng.gk:4: note: in this call of 'f'\n"
     "g.gk:3: note: in the pass with i = 2\n"},
    {"repeat n { bump(x, at); }", "6", "g.gk:2: note: in pass 6 of this loop, counting from 0\n"},
    {"repeat i in n..n + 3 {\nrepeat j in i..i + 4 { bump(x, at); } }", "9",
     "g.gk:3: note: in the pass with j = 10\ng.gk:2: note: in the pass with i = 9\n"},
    {"for k in 0..2 {\nrepeat i in 0..n { if i > 4 { bump(x, at); } } }", "3",
     "g.gk:3: note: in the pass with i = 6\ng.gk:2: note: in the pass with k = 1\n"},
    {"repeat n { y = x; bump(y, at); swap x, y; }", "3",
     "g.gk:2: note: in pass 3 of this loop, counting from 0\n"},
    {"repeat i in 1..n + 1 { y = x; bump(y, at); swap x, y; }", "6",
     "g.gk:2: note: in the pass with i = 7\n"},
    {"repeat 5 { y = x; bump(y, at); swap x, y; }", "4",
     "g.gk:2: note: in pass 4 of this loop, counting from 0\n"},
    {"while x[0] < 50 max 99 { y = x; bump(y, at); swap x, y; }", "5",
     "g.gk:2: note: in pass 5 of this loop, counting from 0\n"},
    {"for i in 0..9 { bump(x, 99); check x[0] < at; }", "4",
     "g.gk:2: note: in the pass with i = 3\n"},
    {"repeat i in 1..20 by 3 { bump(x, at); }", "4", "g.gk:2: note: in the pass with i = 13\n"},
    {"repeat i in 0..n backwards { y = x; bump(y, at); swap x, y; }", "1",
     "g.gk:2: note: in the pass with i = 5\n"},
    {"repeat i in 0..n { bump(x, at); }", "-4", "g.gk:2: note: in the pass with i = 4\n"},
};

START_TEST(check_names_the_pass)
{
    put_text("k.c", "void bump(int *x, int at) { x[*x == at] += 1;\n"
                    "    if (*x == 1 - at && at < 0) __builtin_trap(); }\n");
    put_text("g.gk", format("library k { host \"k.c\"; } kernel k.bump(inout i32 x[1], i32 at); "
                            "state i32 x[1]; state i32 y[1]; scalar i32 at; scalar i32 n = 7;\n%s",
                            passes[_i].graph));
    ASSERT_SUCCEEDS(GKC("g.gk", "--target=host"));
    struct outcome outcome = GKC("run", "g.gkp", "--check", format("--set=at=%s", passes[_i].at));
    ASSERT_FAILS(outcome, 1, "error");
    ck_assert_str_eq(strchr(outcome.err, '\n') + 1, passes[_i].notes);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("commands");
    TCase *tests = add_case(suite, "commands");
    tcase_add_test(tests, help_and_version);
    tcase_add_test(tests, bad_usage_is_status_2);
    tcase_add_test(tests, bad_input_is_status_1);
    tcase_add_test(tests, a_diagnostic_shows_its_line_and_a_caret);
    tcase_add_test(tests, the_report_has_the_documented_fields);
    tcase_add_test(tests, the_report_has_places_and_segments);
    tcase_add_test(tests, schedule_and_inspect_agree);
    tcase_add_test(tests, scheduling_needs_no_code);
    tcase_add_loop_test(tests, buffers_are_aligned_as_asked, 0, 2);
    tcase_add_test(tests, reports_go_where_asked);
    tcase_add_test(tests, a_failure_keeps_the_old_output);
    if (python_agrees("True"))
        tcase_add_test(tests, outputs_appear_all_or_none);
    else
        skip_visibly(SKIP_TOOL, "failed writes", "there is no python3");
    tcase_add_test(tests, an_output_keeps_its_link_and_mode);
    tcase_add_test(tests, inputs_are_never_overwritten);
    tcase_add_test(tests, a_graph_may_come_from_windows);
    tcase_add_test(tests, a_machine_turns_work_into_time);
    tcase_add_test(tests, bad_machines_are_refused_with_their_place);
    tcase_add_loop_test(tests, check_names_the_pass, 0, COUNT_OF(passes));
    return suite;
}
