#include "tests/fuzz/targets.h"

#include "compiler/base/memory_file.h"
#include "compiler/driver/compile.h"
#include "compiler/emit/c_source.h"
#include "compiler/emit/page.h"
#include "compiler/tensors/tensor_values.h"

static FILE *nowhere(void)
{
    static FILE *stream;
    return stream = stream ? stream : fopen("/dev/null", "we");
}

static void put_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wbe");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
}

static void report_in_every_form(const gkrt_plan *plan, const char *target, const char *entry)
{
    struct diagnostics d = {.stream = nowhere()};
    struct report r = {0};
    if (make_report(plan, target, entry, &d, &r)) {
        print_summary(&r, nowhere());
        print_dot(&r, nowhere());
        print_trace(&r, nowhere());
        print_page(&r, "", &(string_list){0}, NULL, nowhere());
        if (!schedule_header_fault(&r))
            print_schedule_header(&r, "g", nowhere());
        if (r.op_count > 0)
            explain(&r, gk_string(plan, r.ops[r.op_count - 1].name), &d, nowhere());
        if (r.buffers.count > 0)
            explain(&r,
                    gk_string(plan, plan->buffers.at[r.buffers.items[r.buffers.count - 1]].name),
                    &d, nowhere());
    }
    report_free(&r);
}

/* A plan that gkc's own verifier refutes is a fault too. */
static gkrt_plan *compile_quietly(const char *path, struct compile_options options)
{
    struct memory_file messages;
    struct diagnostics d = {.stream = open_memory_file(&messages)};
    fputc('\n', d.stream);
    options.purpose = FOR_REPORT;
    options.effort = 0;
    gkrt_plan *plan = compile_graph(path, &options, &d);
    char *text = close_memory_file(&messages);
    if (strstr(text, "\ngkc: error: the plan fails") || (!plan && !text[1])) {
        fputs(text, stderr);
        abort();
    }
    free(text);
    return plan;
}

/* The length chooses the options. With GK_FUZZ_PLANS, the plans are left there as seeds. */
static void fuzz_graph(const uint8_t *data, size_t size)
{
    static const char *const targets[] = {"cuda", "host", "abstract"};
    const char *target = targets[size % 3], *plans = getenv("GK_FUZZ_PLANS");
    struct compile_options options = usual_compile_options();
    options.targets = (string_list){&target, 1, 1};
    options.goal.objective = (enum objective)(size % 5);
    options.goal.memory_limit = size % 7 ? UNLIMITED : 256U << size % 4;
    put_file("g.gk", data, size);
    gkrt_plan *plan = compile_quietly("g.gk", options);
    struct pool pool = {0};
    if (plan && plans)
        put_file(pool_format(&pool, "%s/%llx", plans, (unsigned long long)gk_hash(data, size)),
                 plan->bytes, plan->size);
    pool_free(&pool);
    gkrt_plan_close(plan);
}

static void list_plan(const gkrt_plan *plan)
{
    for (gkrt_backend backend = GKRT_BACKEND_AUTO; backend <= GKRT_BACKEND_CUDA; backend++) {
        gkrt_op_info op = {.size = sizeof op};
        gkrt_plan_describe(plan, backend, &(gkrt_plan_info){.size = sizeof(gkrt_plan_info)});
        for (size_t i = 0; gkrt_plan_op(plan, backend, NULL, i, &op) == GKRT_OK;)
            i++;
    }
    gkrt_tensor_info tensor = {.size = sizeof tensor};
    for (size_t i = 0; gkrt_plan_tensor(plan, i, &tensor) == GKRT_OK;)
        i++;
}

/* The size and the checksum are put right, or they would stop everything. */
static void fuzz_plan(const uint8_t *data, size_t size)
{
    gkrt_plan *plan;
    if (size < sizeof(struct gkp_header))
        return;
    struct gkp_header *header = memcpy(allocate(size, 1), data, size);
    header->file_size = size;
    header->checksum = gk_plan_checksum(header, size);
    if (gk_plan_adopt(header, size, &plan) != GKRT_OK)
        return;
    if (gkrt_plan_verify(plan) == GKRT_OK)
        print_plan_header(plan, "g", nowhere());
    list_plan(plan);
    const struct gkp_target *last = &plan->targets.at[plan->targets.count - 1];
    report_in_every_form(plan, gk_string(plan, last->name),
                         gk_string(plan, plan->entries.at[gk_end(last->entries) - 1].name));
    gkrt_plan_close(plan);
}

/* An index finds its shards among the files that earlier inputs have left. */
static const char *name_tensor_file(const uint8_t *data, size_t size)
{
    static const char *const names[UINT8_MAX + 1] = {
        [0x93] = "t.npy", ['P'] = "t.npz", ['{'] = "t.safetensors.index.json"};
    return size > 0 && names[data[0]] ? names[data[0]] : size % 8 ? "t.safetensors" : "t.bin";
}

static void fuzz_tensors(const uint8_t *data, size_t size)
{
    const char *path = name_tensor_file(data, size);
    struct diagnostics d = {.stream = nowhere()};
    struct tensor_files files = {0};
    put_file(path, data, size);
    for (int i = 0; i < 3 * GK_TYPE_COUNT; i++) {
        struct tensor_form form = {"w", (gkrt_type)(i / 3), {0}};
        const struct tensor_request request = {
            .path = path, .any_shape = true, .transposes = i % 3 == 1, .is_external = i % 3 == 2};
        const struct stored_tensor *t = find_stored_tensor(&files, &d, &request, &form);
        if (!t)
            continue;
        unsigned char *elements = allocate(form_size(&form), 1);
        copy_elements(t, form.type, elements);
        hash_stored_bytes(t);
        free(elements);
    }
    close_tensor_files(&files);
}

/* As a machine and as a profile, each used to schedule a graph. */
static void fuzz_yaml(const uint8_t *data, size_t size)
{
    static const char module[] =
        "library fan { cuda \"k.cu\"; host \"k.c\"; } inout f32 x[4096]; output f32 y[4096];"
        "kernel fan.f(out f32 y[n], in f32 x[n], i32 n) { threads n; flops n; }"
        "y = f(f(x)); on host { x = f(x); }";
    const char *targets[] = {"m.yaml", "cuda"};
    put_file("g.gk", module, sizeof module - 1);
    put_file("m.yaml", data, size);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct compile_options options = usual_compile_options();
        options.targets = (string_list){&targets[i], 1, 1};
        options.costs = i ? targets[0] : NULL;
        gkrt_plan_close(compile_quietly("g.gk", options));
    }
}

fuzz_target *find_fuzz_target(const char *name)
{
    static const struct {
        const char *name;
        fuzz_target *run;
    } all[] = {
        {"graph", fuzz_graph}, {"plan", fuzz_plan}, {"tensors", fuzz_tensors}, {"yaml", fuzz_yaml}};
    for (size_t i = 0; name && i < COUNT_OF(all); i++)
        if (strncmp(name, all[i].name, strlen(all[i].name)) == 0)
            return all[i].run;
    abort();
}
