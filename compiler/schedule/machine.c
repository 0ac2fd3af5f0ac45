/* The built-in machines, and the reader of a machine's file, which is one flat YAML mapping. */
#include "compiler/schedule/machine.h"
#include "compiler/base/text.h"
#include "compiler/base/yaml_file.h"
#include "compiler/toolchain/gpus.h"

const char *const backend_names[] = {"abstract", "host", "cuda", NULL};

/* Round figures for one core of a typical host, and for an H100. They are fixed, not measured here,
 * so that a plan does not depend on where it was compiled. */
struct machine builtin_machine(enum gkp_backend backend)
{
    static const struct machine machines[] = {
        {"abstract", GKP_ABSTRACT, .streams = 64, .flops = 1e12, .bandwidth = 1e12, .launch = 0},
        {"host", GKP_HOST, .streams = 8, .flops = 1e10, .bandwidth = 1e10, .launch = 50000},
        {"cuda", GKP_CUDA, .streams = 32, .flops = 3e13, .bandwidth = 3e12, .launch = 1250000,
         .processors = 132, .saturation = 512, .dependent_launch = 950000, .issue = 180000,
         .block = 600, .run = 5500000, .tensor_flops = 6e14, .link = 5e10, .peer_link = 5e10,
         .cache = 50 << 20, .cache_bandwidth = 5.5e12, .miss = 200000, .clock = 1.9e9},
    };
    return machines[backend];
}

#define ONE_SECOND UINT64_C(1000000000000)
enum {
    MAX_PROCESSORS = 65536,
    MAX_SATURATION = 65536,
    USUAL_TENSOR_GAIN = 10,
    USUAL_CACHE_GAIN = 2
};
enum { USUAL_ARCHITECTURE = 90 };
#define MAX_CACHE (UINT64_C(1) << 40)

static const char *const keys[] = {"backend",    "name",
                                   "streams",    "flops",
                                   "bandwidth",  "launch",
                                   "arch",       "processors",
                                   "saturation", "dependent_launch",
                                   "issue",      "block",
                                   "run",        "link",
                                   "peer_link",  "tensor_flops",
                                   "cache",      "cache_bandwidth",
                                   "miss",       "clock",
                                   NULL};
static const char *const *const gpu_keys = keys + 7; /* from "processors" on */

uint32_t architecture_of(const struct machine *machine)
{
    struct architecture first = {0};
    if (machine->architectures.count > 0)
        parse_architecture(machine->architectures.items[0], &first);
    return find_gpu(first.number).processors ? first.number : USUAL_ARCHITECTURE;
}

unsigned single_lanes(uint32_t architecture)
{
    return architecture <= 80 && architecture != 61 ? 64 : 128;
}

unsigned double_lanes(uint32_t architecture)
{
    bool is_for_doubles = architecture % 10 == 0 && architecture <= 100;
    return is_for_doubles ? single_lanes(architecture) / 2 : 2;
}

/* The node is a list of them, or just one. */
static bool read_architectures(struct pool *pool, struct diagnostics *d,
                               const struct yaml_node *node, string_list *architectures)
{
    bool is_list = node && node->kind == YAML_SEQUENCE;
    for (size_t i = 0; node && i < (is_list ? node->count : 1); i++) {
        const struct yaml_node *item = is_list ? &node->items[i] : node;
        if (!parse_architecture(item->text, &(struct architecture){0}))
            return FAIL(d, &item->location, "expected an architecture, such as sm_90");
        POOL_PUSH(pool, *architectures, item->text);
    }
    return true;
}

static bool read_time(struct diagnostics *d, const struct yaml_node *root, const char *key,
                      uint64_t *picoseconds)
{
    return read_yaml_duration(d, yaml_value(root, key), ONE_SECOND, picoseconds);
}

/* The built-in cache and clock go with the built-in rates, so a file's own rates replace them. */
static bool read_cache_and_clock(struct diagnostics *d, const struct yaml_node *root,
                                 struct machine *m)
{
    const struct yaml_node *cache = yaml_value(root, "cache");
    if (m->backend == GKP_CUDA && yaml_value(root, "bandwidth")) {
        m->cache = 0;
        m->cache_bandwidth = USUAL_CACHE_GAIN * m->bandwidth;
    }
    if (m->processors > 0 && yaml_value(root, "flops"))
        m->clock = m->flops / (2.0 * single_lanes(architecture_of(m)) * m->processors);
    if (cache && (!parse_size(cache->text, &m->cache) || m->cache > MAX_CACHE))
        return FAIL(d, &cache->location, "expected a size of at most 1 TiB, such as 50MiB");
    return read_yaml_rate(d, yaml_value(root, "cache_bandwidth"), "bytes", &m->cache_bandwidth) &&
           read_time(d, root, "miss", &m->miss) &&
           read_yaml_rate(d, yaml_value(root, "clock"), "cycles", &m->clock);
}

static bool read_gpu(struct diagnostics *d, const struct yaml_node *root, struct machine *m)
{
    for (size_t i = 0; m->backend != GKP_CUDA && gpu_keys[i]; i++) {
        const struct yaml_node *value = yaml_value(root, gpu_keys[i]);
        if (value)
            return FAIL(d, &value->key->location,
                        "'%s' describes a GPU, so it needs 'backend: cuda'", gpu_keys[i]);
    }
    /* If a file only shortens `launch`, dependent launches must not become the slower kind. */
    m->dependent_launch = MIN(m->dependent_launch, m->launch);
    if (m->backend == GKP_CUDA && yaml_value(root, "flops"))
        m->tensor_flops = USUAL_TENSOR_GAIN * m->flops;
    return read_yaml_rate(d, yaml_value(root, "tensor_flops"), "operations", &m->tensor_flops) &&
           read_yaml_small(d, yaml_value(root, "processors"), 0, MAX_PROCESSORS, &m->processors) &&
           read_yaml_small(d, yaml_value(root, "saturation"), 1, MAX_SATURATION, &m->saturation) &&
           read_time(d, root, "dependent_launch", &m->dependent_launch) &&
           read_time(d, root, "issue", &m->issue) && read_time(d, root, "block", &m->block) &&
           read_time(d, root, "run", &m->run) &&
           read_yaml_rate(d, yaml_value(root, "link"), "bytes", &m->link) &&
           read_yaml_rate(d, yaml_value(root, "peer_link"), "bytes", &m->peer_link) &&
           read_cache_and_clock(d, root, m);
}

/* What the file leaves out comes from the back end's built-in machine. */
static bool interpret(struct pool *pool, struct diagnostics *d, const struct yaml_node *root,
                      struct machine *m)
{
    const struct source *source = root->location.source;
    if (!check_yaml_keys(d, root, "a machine", keys))
        return false;
    const struct yaml_node *given = yaml_value(root, "backend");
    if (!given)
        return FAIL(d, NULL, "%s must give 'backend': host, cuda or abstract", source->path);
    int backend = word_index(backend_names, given->text);
    if (backend < 0)
        return FAIL(d, &given->location, "'backend' is host, cuda or abstract");
    *m = builtin_machine((enum gkp_backend)backend);
    const char *name = "", *file = source->label;
    if (!read_yaml_text(d, yaml_value(root, "name"), &name))
        return false;
    m->name = *name ? name : pool_copy(pool, file, (size_t)(strrchr(file, '.') - file));
    return read_yaml_small(d, yaml_value(root, "streams"), 1, GKP_MAX_STREAMS, &m->streams) &&
           read_yaml_rate(d, yaml_value(root, "flops"), "operations", &m->flops) &&
           read_yaml_rate(d, yaml_value(root, "bandwidth"), "bytes", &m->bandwidth) &&
           read_time(d, root, "launch", &m->launch) &&
           read_architectures(pool, d, yaml_value(root, "arch"), &m->architectures) &&
           read_gpu(d, root, m);
}

static const struct yaml_node *read_shipped(struct pool *pool, struct diagnostics *d, int index)
{
    struct source *source = POOL_NEW(pool, struct source);
    source->path = source->label = pool_format(pool, "%s.yaml", shipped_machine_names[index]);
    source->text = shipped_machine_texts[index];
    source->size = strlen(source->text);
    return parse_yaml(pool, d, source);
}

bool find_machine(struct pool *pool, struct diagnostics *d, const char *name,
                  struct machine *machine)
{
    int backend = word_index(backend_names, name);
    *machine = builtin_machine((enum gkp_backend)MAX(backend, 0));
    if (backend >= 0)
        return true;
    int shipped = word_index(shipped_machine_names, name);
    const struct yaml_node *root =
        shipped >= 0 ? read_shipped(pool, d, shipped) : read_yaml_file(pool, d, name);
    return root && interpret(pool, d, root, machine);
}
