/* Reads the kernels in PTX: names, parameters, launch bounds and static shared memory. */
#include "compiler/ptx/tokens.h"
#include "compiler/toolchain/functions.h"

struct shared_variable {
    struct tokens name;
    uint64_t bytes;
    bool is_used; /* by the current kernel */
};

struct ptx_module {
    struct pool *pool;
    struct gpu_build build;
    VECTOR(struct shared_variable) shared; /* those in scope */
};

/* 4 for .f32, and 0 for what is no such type. */
static uint32_t size_of_type(const struct tokens *t)
{
    bool is_type = t->length > 2 && t->at[0] == '.' && strchr("busf", t->at[1]) &&
                   isdigit((unsigned char)t->at[2]);
    return is_type ? (uint32_t)strtoul(t->at + 2, NULL, 10) / 8 : 0;
}

static struct real_parameter read_parameter(struct pool *pool, struct tokens *t)
{
    struct real_parameter p = {0};
    for (; t->length && !is(t, ",") && !is(t, ")"); advance(t)) {
        if (size_of_type(t)) {
            p.size = p.element_size = size_of_type(t);
            p.element_class = t->at[1] == 'f'   ? REAL_FLOAT
                              : t->at[1] == 'b' ? REAL_UNKNOWN
                                                : REAL_INTEGER;
            p.passing = t->at[1] == 'f' ? PASSED_BY_VALUE : PASSED_SOMEHOW;
            p.text = pool_copy(pool, t->at, t->length);
        } else if (is(t, ".ptr")) {
            p = (struct real_parameter){
                .text = ".ptr", .size = p.size, .passing = PASSED_BY_POINTER};
        } else if (is(t, "[")) {
            p = (struct real_parameter){.size = p.size * (uint32_t)strtoul(t->at + 1, NULL, 10)};
        }
    }
    return p;
}

static void read_block(struct tokens *t, uint32_t block[3])
{
    block[0] = block[1] = block[2] = 1;
    for (int i = 0; i < 3 && (i == 0 || is(t, ",")); i++) {
        advance(t);
        block[i] = (uint32_t)strtoul(t->at, NULL, 0);
        advance(t);
    }
}

/* As in ".shared .align 4 .b8 tile[400];". Dynamic memory has no extent, and so no bytes. */
static void read_shared_variable(struct ptx_module *m, struct tokens *t)
{
    struct shared_variable variable = {.bytes = 0};
    for (; t->length && !is(t, ";") && !is(t, ","); advance(t)) {
        if (size_of_type(t))
            variable.bytes = size_of_type(t);
        else if (is(t, "["))
            variable.bytes *= strtoul(t->at + 1, NULL, 0);
        else if (is_word_character(*t->at) && !isdigit((unsigned char)*t->at))
            variable.name = *t;
    }
    if (variable.name.length)
        PUSH(m->shared, variable);
}

/* Sums the shared variables that a body names. Padding, and those of its callees, are missed. */
static uint32_t read_body(struct ptx_module *m, struct tokens *t)
{
    size_t outer_count = m->shared.count;
    for (size_t depth = 0; t->length && (depth += is(t, "{")) > is(t, "}"); advance(t)) {
        depth -= is(t, "}");
        if (declares(t, ".shared"))
            read_shared_variable(m, t);
        EACH(variable, m->shared)
            variable->is_used |= same_tokens(&variable->name, t);
    }
    uint64_t bytes = 0;
    EACH(variable, m->shared) {
        bytes += variable->is_used ? MIN(variable->bytes, UINT32_MAX) : 0;
        variable->is_used = false;
    }
    m->shared.count = outer_count;
    return (uint32_t)MIN(bytes, UINT32_MAX);
}

static void read_bounds(struct tokens *t, struct launch_bounds *bounds)
{
    while (t->length && !is(t, "{") && !is(t, ";")) {
        uint32_t most[3];
        if (is(t, ".maxntid")) {
            read_block(t, most);
            bounds->most_threads = most[0] * most[1] * most[2];
        } else if (is(t, ".reqntid")) {
            read_block(t, bounds->block);
        } else if (is(t, ".maxclusterrank")) {
            read_block(t, most);
            bounds->most_cluster_blocks = most[0];
        } else if (is(t, ".reqnctapercluster")) {
            read_block(t, bounds->cluster);
        } else if (is(t, ".pragma")) {
            skip_past(t, ";");
        } else {
            bounds->needs_cluster |= is(t, ".explicitcluster");
            advance(t);
        }
    }
}

static void read_entry(struct ptx_module *m, struct tokens *t, function_list *found)
{
    struct pool *pool = m->pool;
    struct function function = {
        .symbol = pool_copy(pool, t->at, t->length), .has_parameters = true, .build = m->build};
    VECTOR(struct real_parameter) parameters = {0};
    advance(t);
    while (is(t, "(") || is(t, ",")) {
        advance(t);
        if (is(t, ".param"))
            PUSH(parameters, read_parameter(pool, t));
    }
    function.parameter_count = (uint32_t)parameters.count;
    function.parameters =
        (void *)pool_copy(pool, parameters.items, parameters.count * sizeof *parameters.items);
    free(parameters.items);
    read_bounds(t, &function.bounds);
    /* Without a body, it only declares what comes later. */
    if (is(t, "{")) {
        function.build.static_shared = read_body(m, t);
        apply_mangling(pool, &function);
        PUSH(*found, function);
    }
}

uint32_t ptx_target(const char *text, char *suffix)
{
    struct tokens t = {text, 0};
    advance(&t);
    if (!skip_past(&t, ".target") || strncmp(t.at, "sm_", 3) != 0)
        return 0;
    char *end;
    uint32_t target = (uint32_t)strtoul(t.at + 3, &end, 10);
    *suffix = *end == 'a' || *end == 'f' ? *end : '\0';
    return target;
}

bool read_ptx(struct pool *pool, const char *text, function_list *found)
{
    struct tokens t = {text, 0};
    advance(&t);
    if (!is(&t, ".version"))
        return false;
    struct ptx_module module = {.pool = pool};
    module.build.architecture = ptx_target(text, &module.build.suffix);
    for (; t.length; advance(&t)) {
        if (declares(&t, ".shared")) {
            read_shared_variable(&module, &t);
        } else if (is(&t, ".entry")) {
            advance(&t);
            read_entry(&module, &t, found);
        }
    }
    free(module.shared.items);
    return true;
}
