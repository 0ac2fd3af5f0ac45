/* Machine files: the YAML reader, faults in a machine, and the machines that ship with gkc. */
#include <glob.h>

#include "compiler/base/yaml_file.h"
#include "compiler/schedule/machine.h"
#include "compiler/toolchain/code.h"
#include "compiler/toolchain/gpus.h"
#include "tests/compiler/outcomes.h"
#include "tests/compiler/reports.h"

static const char graph[] = "output u8 y[1]; op work(out y) flops 1e12;";

static const char *const faults[][2] = {
    {"backend: host\n\n\tstreams: 2\n", "3:1: error: this is not YAML"},
    {"backend: host\nname: a: b\n", "2:8: error: this is not YAML"},
    {"backend: host\n# note\nname: \x01\n", "3:7: error: this is not YAML"},
    {"# caf\xc3\xa9 \xe2\x82\xac\nbackend: host\nstreams: x\n", "3:10: error: 'streams'"},
    {"backend: host\r\nstreams: x\r\n", "2:10: error: 'streams'"},
    {"\xef\xbb\xbf# note\nbackend: tpu\n", "2:10: error: 'backend'"},
    {"backend: &b host\nname: *b\n", "2:7: error: aliases are not read"},
    {"backend: host\nname: \"a\\0b\"\n", "2:7: error: a value cannot hold a NUL"},
    {"backend: host\n[a]: b\n", "2:1: error: expected a key"},
    {"name: a\nbackend: host\nname: b\n", "3:1: error: 'name' is given twice"},
    {"backend: host\n---\nbackend: host\n", "2:1: error: expected the end of the file"},
    {"arch: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]\n",
     "1:38: error: this is nested more than 32 deep"},
    {"backend: host\ncolour: red\n", "2:1: error: a machine has no key 'colour'; it has backend,"},
    {"backend: host\nflops: inf\n", "2:8: error: 'flops'"},
    {"backend: host\nflops: nan\n", "2:8: error: 'flops'"},
    {"backend: host\nflops:\n", "2:7: error: 'flops'"},
    {"backend: host\nstreams: [2]\n", "2:10: error: 'streams'"},
    {"backend: host\nlaunch: -1us\n", "2:9: error: 'launch'"},
    {"backend: host\nrun: 1us\n", "2:1: error: 'run' describes a GPU"},
    {"backend: cuda\nissue: 2s\n", "2:8: error: 'issue' is a duration of up to 1 s"},
    {"backend: cuda\nsaturation: 0\n", "2:13: error: 'saturation' is a number from 1"},
    {"backend: cuda\ncache: big\n", "2:8: error: expected a size"},
    {"backend: cuda\ncache: [1]\n", "2:8: error: expected a size"},
    {"backend: cuda\nprocessors: 1.5\n", "2:13: error: 'processors'"},
};

START_TEST(a_fault_is_reported_at_its_place)
{
    put_text("g.gk", graph);
    put_text("m.yaml", faults[_i][0]);
    ASSERT_FAILS(GKC("schedule", "g.gk", "--target=m.yaml"), 1, format("m.yaml:%s", faults[_i][1]));
}
END_TEST

START_TEST(written_text_is_read_back)
{
    static const char *const texts[][2] = {
        {"a: \"b\" \\ #c", "a: \"b\" \\ #c"},
        {"\n\t\x7f\xc2\x85\xe2\x80\xa8\xf0\x9f\x99\x82",
         "\n\t\x7f\xc2\x85\xe2\x80\xa8\xf0\x9f\x99\x82"},
        {"x\xffy\xc0\x80\xe2", "x?y???"},
    };
    struct pool pool = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        FILE *file = fopen("t.yaml", "w");
        ck_assert_ptr_nonnull(file);
        write_yaml_string(file, texts[i][0]);
        ck_assert_int_eq(fclose(file), 0);
        const struct yaml_node *root =
            read_yaml_file(&pool, &(struct diagnostics){.stream = stderr}, "t.yaml");
        ck_assert_ptr_nonnull(root);
        ck_assert_str_eq(root->text, texts[i][1]);
    }
    pool_free(&pool);
}
END_TEST

START_TEST(every_key_is_read)
{
    put_text("m.yaml", "backend: cuda\narch: [sm_80, sm_90]\nstreams: 3\nflops: 4e9\n"
                       "bandwidth: 5e9\nlaunch: 6us\nprocessors: 7\nsaturation: 8\n"
                       "dependent_launch: 0.9 us\nissue: 10ns\nblock: 0.011ns\nrun: 0\n"
                       "cache: 2MiB\ncache_bandwidth: 6e9\nmiss: 12ns\nclock: 1e9\n");
    struct pool pool = {0};
    struct machine m;
    ck_assert(find_machine(&pool, &(struct diagnostics){.stream = stderr}, "m.yaml", &m));
    ck_assert_str_eq(format("%s %zu %u %g %g %u %u", m.name, m.architectures.count, m.streams,
                            m.flops, m.bandwidth, m.processors, m.saturation),
                     "m 2 3 4e+09 5e+09 7 8");
    ck_assert(m.launch == 6000000 && m.dependent_launch == 900000 && m.issue == 10000 &&
              m.block == 11 && m.run == 0);
    ck_assert(m.cache == 2 << 20 && m.cache_bandwidth == 6e9 && m.miss == 12000 && m.clock == 1e9);
    pool_free(&pool);
}
END_TEST

static void assert_is_a_known_gpu(const char *name)
{
    struct pool pool = {0};
    struct machine m;
    struct architecture architecture;
    ck_assert(find_machine(&pool, &(struct diagnostics){.stream = stderr}, name, &m));
    ck_assert(m.backend == GKP_CUDA && m.architectures.count == 1);
    ck_assert(parse_architecture(m.architectures.items[0], &architecture));
    struct gpu largest = find_gpu(architecture.number);
    ck_assert(m.processors > 0 && m.processors <= largest.processors);
    ck_assert(m.cache > 0 && m.cache_bandwidth > m.bandwidth);
    double peak = 2.0 * single_lanes(architecture.number) * m.processors * m.clock;
    ck_assert(m.flops > 0.8 * peak && m.flops < peak);
    ck_assert(m.saturation <= largest.threads_per_processor);
    ck_assert(architecture.number >= FIRST_WITH_DEPENDENT_LAUNCH || m.dependent_launch == m.launch);
    pool_free(&pool);
}

/* The copy of gkc has no tree around it, as an installed one has not. */
START_TEST(each_shipped_file_is_known_by_its_name)
{
    glob_t files;
    ck_assert_int_eq(glob(source_path("machines/*.yaml"), 0, NULL, &files), 0);
    put_text("g.gk", graph);
    ASSERT_SUCCEEDS(RUN("/bin/cp", gkc_path(), "gkc"));
    const char *help = GKC("--help").out,
               *manual = get_bytes(source_path("docs/reference/machine-files.md"), NULL);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i], *file = strrchr(path, '/') + 1;
        const char *name = format("%.*s", (int)strcspn(file, "."), file);
        struct outcome by_path = GKC("schedule", "g.gk", "--json", "--target", path);
        json_t *report = report_of(by_path);
        ck_assert_str_eq(text_at(report, "target"), name);
        ASSERT_PRINTS(RUN("./gkc", "schedule", "g.gk", "--json", "--target", name), by_path.out);
        assert_is_a_known_gpu(name);
        ASSERT_CONTAINS(help, format(" %s", name));
        ASSERT_CONTAINS(manual, format("`%s`", name));
    }
    globfree(&files);
}
END_TEST

START_TEST(a_misspelt_target_gets_a_suggestion)
{
    put_text("g.gk", graph);
    ASSERT_FAILS(GKC("g.gk", "--target=rtx-4090"), 2, "did you mean 'rtx4090'?");
    ASSERT_FAILS(GKC("g.gk", "--target=host,H100"), 2, "did you mean 'h100'?");
    ASSERT_FAILS(GKC("g.gk", "--target=hots,t4"), 2, "did you mean 'host'?");
    ASSERT_FAILS(GKC("g.gk", "--target=t4,"), 2, "not 't4,'\n");
    ASSERT_FAILS(GKC("g.gk", "--target=t4,l4"), 1, "one cuda target");
}
END_TEST

START_TEST(options_for_measuring_must_agree)
{
    ASSERT_FAILS(GKC("devices", "--yaml", "--json"), 2, "one too many");
    ASSERT_FAILS(GKC("devices", "--device=0"), 2, "what --yaml measures");
    ASSERT_FAILS(GKC("devices", "--backend=host"), 2, "what --yaml measures");
    ASSERT_FAILS(GKC("devices", "--yaml", "--backend=host", "--device=0"), 2, "names a GPU");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("machine files");
    TCase *tests = add_case(suite, "files");
    tcase_add_loop_test(tests, a_fault_is_reported_at_its_place, 0, COUNT_OF(faults));
    tcase_add_test(tests, written_text_is_read_back);
    tcase_add_test(tests, every_key_is_read);
    tcase_add_test(tests, each_shipped_file_is_known_by_its_name);
    tcase_add_test(tests, a_misspelt_target_gets_a_suggestion);
    tcase_add_test(tests, options_for_measuring_must_agree);
    return suite;
}
