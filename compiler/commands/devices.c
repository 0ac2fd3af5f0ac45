/* gkc devices: what this machine has to run plans on. */
#include "compiler/base/files.h"
#include "compiler/base/status.h"
#include "compiler/commands/commands.h"
#include "compiler/commands/measure.h"
#include "compiler/emit/json_writer.h"

struct device {
    int number; /* GKRT_DEVICE_HOST, or a GPU's */
    gkrt_device_info info;
    index_list peers; /* the GPUs whose memory it can reach */
};

struct inventory {
    gkrt_version_info versions;
    struct device host;
    VECTOR(struct device) gpus;
    const char *why_no_gpu;
};

static bool describe_device(struct pool *pool, int number, int gpu_count, struct device *device)
{
    *device = (struct device){number, .info.size = sizeof device->info};
    for (int peer = 0; peer < gpu_count; peer++) {
        int possible = 0;
        if (peer != number && gkrt_device_can_access(number, peer, &possible) != GKRT_OK)
            return false;
        if (possible)
            POOL_PUSH(pool, device->peers, (uint32_t)peer);
    }
    return gkrt_device_describe(number, &device->info) == GKRT_OK;
}

static bool take_inventory(struct invocation *v, struct inventory *inventory)
{
    int count = 0;
    *inventory = (struct inventory){.versions.size = sizeof inventory->versions};
    if (gkrt_device_count(&count) != GKRT_OK)
        inventory->why_no_gpu = pool_format(&v->pool, "%s", gkrt_last_error());
    else if (count == 0)
        inventory->why_no_gpu = "the driver finds none";
    bool ok = gkrt_version_describe(&inventory->versions) == GKRT_OK &&
              describe_device(&v->pool, GKRT_DEVICE_HOST, 0, &inventory->host);
    for (int i = 0; ok && i < count; i++) {
        struct device gpu;
        ok = describe_device(&v->pool, i, count, &gpu);
        POOL_PUSH(&v->pool, inventory->gpus, gpu);
    }
    return ok || report_runtime_error(&v->diagnostics);
}

/* 13.0 for 13000. */
static struct text version_text(int32_t version)
{
    struct text out = {"none"};
    if (version)
        snprintf(out.text, sizeof out.text, "%d.%d", version / 1000, version % 1000 / 10);
    return out;
}

static void print_resources(const gkrt_device_info *info, const char *processor, FILE *out)
{
    fprintf(out, "  %d %s%s", info->processors, processor, plural((uint64_t)info->processors));
    if (info->clock_hz > 0)
        fprintf(out, " at %.3g GHz", info->clock_hz / 1e9);
    if (info->peak_gflops > 0)
        fprintf(out, ", up to %.0f GFLOP/s in f32", info->peak_gflops);
    fprintf(out, "\n  %s of memory", size_text(info->memory_bytes).text);
    if (info->peak_gbps > 0)
        fprintf(out, ", up to %.0f GB/s", info->peak_gbps);
    if (info->cache_bytes > 0)
        fprintf(out, "; %s of cache", size_text(info->cache_bytes).text);
    fputc('\n', out);
}

static void print_gpu(const struct device *gpu, bool has_company, FILE *out)
{
    const gkrt_device_info *info = &gpu->info;
    fprintf(out, "\nGPU %d: %s, sm_%d\n", gpu->number, info->name, info->architecture);
    print_resources(info, "multiprocessor", out);
    fprintf(out, "  in a block: %d threads, %s of shared memory\n", info->threads_per_block,
            size_text(info->shared_per_block).text);
    fprintf(out, "  on a multiprocessor: %d threads, %s of shared memory\n",
            info->threads_per_processor, size_text(info->shared_per_processor).text);
    fprintf(out, "  %d copy engine%s\n", info->copy_engines, plural((uint64_t)info->copy_engines));
    if (!has_company)
        return;
    fprintf(out, "  peer access to %sGPU%s", gpu->peers.count ? "" : "no other ",
            gpu->peers.count > 1 ? "s" : "");
    EACH(peer, gpu->peers)
        fprintf(out, "%s %u", peer == gpu->peers.items ? "" : ",", *peer);
    fputc('\n', out);
}

static void print_inventory(const struct inventory *inventory, FILE *out)
{
    const gkrt_version_info *versions = &inventory->versions;
    fprintf(out, "runtime %s, plan format %d, CUDA toolkit %s, CUDA driver %s\n", versions->runtime,
            versions->plan_format, version_text(versions->toolkit).text,
            version_text(versions->driver).text);
    fprintf(out, "\nhost: %s\n", inventory->host.info.name);
    print_resources(&inventory->host.info, "core", out);
    EACH(gpu, inventory->gpus)
        print_gpu(gpu, inventory->gpus.count > 1, out);
    if (inventory->why_no_gpu)
        fprintf(out, "\nno GPU: %s\n", inventory->why_no_gpu);
}

static json_t *version_json(int32_t version)
{
    return version ? json_string(version_text(version).text) : json_null();
}

static json_t *figure_if_known(double value)
{
    return value > 0 ? json_figure(value) : json_null();
}

static json_t *resources_json(const gkrt_device_info *info)
{
    return json_pack("{so si sI sI so so so}", "name", json_text(info->name), "processors",
                     info->processors, "memory_size", (json_int_t)info->memory_bytes, "cache_size",
                     (json_int_t)info->cache_bytes, "clock_hz", figure_if_known(info->clock_hz),
                     "peak_gbps", figure_if_known(info->peak_gbps), "peak_gflops",
                     figure_if_known(info->peak_gflops));
}

static json_t *gpu_json(const void *gpus, size_t index)
{
    const struct device *gpu = (const struct device *)gpus + index;
    const gkrt_device_info *info = &gpu->info;
    json_t *object = resources_json(info), *peers = json_array();
    EACH(peer, gpu->peers)
        json_array_append_new(peers, json_integer(*peer));
    json_t *more = json_pack(
        "{si so si si sI sI si so}", "device", gpu->number, "arch",
        json_sprintf("sm_%d", info->architecture), "threads_per_block", info->threads_per_block,
        "threads_per_processor", info->threads_per_processor, "shared_per_block",
        (json_int_t)info->shared_per_block, "shared_per_processor",
        (json_int_t)info->shared_per_processor, "copy_engines", info->copy_engines, "peers", peers);
    json_object_update(object, more);
    json_decref(more);
    return object;
}

static void print_inventory_json(const struct inventory *inventory, FILE *out)
{
    const gkrt_version_info *versions = &inventory->versions;
    fputs("{\n", out);
    emit_field(out, "versions",
               json_pack("{ss si so so}", "runtime", versions->runtime, "plan_format",
                         versions->plan_format, "toolkit", version_json(versions->toolkit),
                         "driver", version_json(versions->driver)));
    emit_field(out, "host", resources_json(&inventory->host.info));
    emit_field(out, "why_no_gpu",
               inventory->why_no_gpu ? json_text(inventory->why_no_gpu) : json_null());
    emit_list(out, "gpus", inventory->gpus.count, gpu_json, inventory->gpus.items);
    fputs("\n}\n", out);
}

static bool write_inventory(struct invocation *v, const struct inventory *inventory)
{
    struct output output;
    if (!open_output(&output, &v->diagnostics, v->output))
        return false;
    (v->format == FORMAT_JSON ? print_inventory_json : print_inventory)(inventory, output.stream);
    return finish_output(&output, &v->diagnostics);
}

/* NULL after an error. The host stands in only for a GPU that was not asked for. */
static const struct device *choose_device(struct invocation *v, const struct inventory *inventory)
{
    size_t count = inventory->gpus.count;
    if (v->runtime.backend == GKRT_BACKEND_HOST)
        return &inventory->host;
    if ((size_t)v->runtime.device < count)
        return &inventory->gpus.items[v->runtime.device];
    if (count > 0) {
        report_error(&v->diagnostics, NULL, "there is no GPU %d; the driver finds %zu",
                     (int)v->runtime.device, count);
    } else if (v->names_gpu || v->runtime.backend == GKRT_BACKEND_CUDA) {
        report_error(&v->diagnostics, NULL, "there is no GPU to measure: %s",
                     inventory->why_no_gpu);
    } else {
        fprintf(stderr, "measuring the host (%s)\n", inventory->why_no_gpu);
        return &inventory->host;
    }
    return NULL;
}

static bool write_machine(struct invocation *v, const struct inventory *inventory)
{
    const struct device *device = choose_device(v, inventory);
    struct machine machine;
    struct output output;
    if (!device || !measure_machine(device->number, &device->info, &v->diagnostics, &machine) ||
        !open_output(&output, &v->diagnostics, v->output))
        return false;
    print_measured_machine(&machine, &device->info, output.stream);
    return finish_output(&output, &v->diagnostics);
}

int command_devices(struct invocation *v)
{
    struct inventory inventory;
    bool ok = take_inventory(v, &inventory) &&
              ((v->format == FORMAT_YAML) ? write_machine : write_inventory)(v, &inventory);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
