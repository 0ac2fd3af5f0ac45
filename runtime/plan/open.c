/* From a file to a validated plan. Nothing in the bytes is trusted, and none of their code runs. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/checks.h"
#include "runtime/plan/timeline.h"
#include "runtime/plan/validate.h"

enum { LEAST_MAPPED = 1 << 20 };

uint64_t gk_hash(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

uint64_t gk_plan_checksum(const void *bytes, size_t size)
{
    size_t skipped = offsetof(struct gkp_header, version);
    return gk_hash((const unsigned char *)bytes + skipped, size - skipped);
}

static bool has_magic(const unsigned char *bytes, size_t size)
{
    return size > 0 && memcmp(bytes, GKP_MAGIC, size < 8 ? size : 8) == 0;
}

static gkrt_status check_header(const unsigned char *bytes, size_t size, size_t copied)
{
    const struct gkp_header *header = (const void *)bytes;
    GK_REQUIRE(has_magic(bytes, size), "not a gkc plan");
    GK_REQUIRE(size >= sizeof *header, "the plan is truncated: it ends inside its header");
    GK_REQUIRE(size >= header->file_size, "the plan is truncated: it has %zu of its %llu bytes",
               size, (unsigned long long)header->file_size);
    GK_REQUIRE(size == header->file_size && header->checksum == gk_plan_checksum(bytes, size),
               "the plan is damaged: its checksum does not match");
    if (header->version != GKP_VERSION)
        return GK_FAIL(GKRT_UNSUPPORTED, "the plan has format version %u; this runtime reads %u",
                       header->version, GKP_VERSION);
    GK_REQUIRE(header->section_count <= (copied - sizeof *header) / sizeof(struct gkp_section),
               "the section table ends past the end of the file");
    return GKRT_OK;
}

/* Sections of unknown kinds are passed over: the features say what must be understood. */
static gkrt_status find_section(const gkrt_plan *plan, uint32_t kind, const char *name,
                                size_t record_size, const void **at, size_t *count)
{
    const struct gkp_header *header = (const void *)plan->bytes;
    const struct gkp_section *table = (const void *)(header + 1);
    size_t end = kind == GKP_CONSTANTS_SECTION ? plan->size : plan->copied;
    *at = plan->bytes;
    *count = 0;
    for (const struct gkp_section *s = table; s < table + header->section_count; s++) {
        if (s->kind != kind)
            continue;
        GK_REQUIRE(*count == 0, "there are two sections of %s", name);
        GK_REQUIRE(s->record_size == record_size && s->offset % GKP_SECTION_ALIGNMENT == 0,
                   "the section of %s has the wrong layout", name);
        GK_REQUIRE(s->offset <= end && s->count <= (end - s->offset) / record_size,
                   "the section of %s ends past the end of the file", name);
        GK_REQUIRE(s->count < GKP_NONE || record_size == 1, "there are too many %s", name);
        *at = plan->bytes + s->offset;
        *count = s->count;
    }
    return GKRT_OK;
}

static gkrt_status decode(gkrt_plan *plan)
{
    const void *at;
    GK_TRY(check_header(plan->bytes, plan->size, plan->copied));
#define FIND(kind, name, type, size)                                       \
    GK_TRY(find_section(plan, kind, #name, size, &at, &plan->name.count)); \
    plan->name.at = at;
    GKP_SECTIONS(FIND)
#undef FIND
    size_t numbers = 2 * plan->blocks.count + plan->expressions.count + plan->kernels.count +
                     gk_name_slots(plan);
    GK_TRY_NEW(&plan->heap, plan->owners, numbers);
    memset(plan->owners, 0xff, numbers * sizeof(uint32_t));
    plan->parents = plan->owners + plan->blocks.count;
    plan->innermost = plan->parents + plan->blocks.count;
    plan->passing_ends = plan->innermost + plan->expressions.count;
    plan->names = plan->passing_ends + plan->kernels.count;
    if (plan->lengths.count > 0)
        GK_TRY_NEW(&plan->heap, plan->length_ends, plan->buffers.count);
    GK_TRY(gk_validate_tables(plan));
    GK_TRY(gk_validate_targets(plan));
    gk_index_names(plan);
    return GKRT_OK;
}

static void release_bytes(void *bytes, size_t size, size_t copied)
{
    if (copied < size)
        gk_unmap(&(struct gk_mapping){bytes, size});
    else
        free(bytes);
}

static gkrt_status adopt(void *bytes, size_t size, size_t copied, gkrt_plan **plan)
{
    gkrt_plan *made = calloc(1, sizeof *made);
    *plan = NULL;
    if (!made) {
        release_bytes(bytes, size, copied);
        return GK_OUT_OF_MEMORY();
    }
    made->bytes = bytes;
    made->size = size;
    made->copied = copied;
    atomic_init(&made->references, 1);
    pthread_mutex_init(&made->lock, NULL);
    gkrt_status status = decode(made);
    if (status == GKRT_OK)
        *plan = made;
    else
        gkrt_plan_close(made);
    return status;
}

gkrt_status gk_plan_adopt(void *bytes, size_t size, gkrt_plan **plan)
{
    return adopt(bytes, size, size, plan);
}

/* Where the sections other than the constants end. The table is not validated yet, and may lie. */
static size_t end_of_tables(struct gk_mapping file)
{
    const struct gkp_header *header = (const void *)file.bytes;
    const struct gkp_section *table = (const void *)(header + 1);
    size_t count = header->section_count, end = sizeof *header + count * sizeof *table;
    for (size_t i = 0; end < file.size && i < count; i++) {
        size_t own = table[i].offset + table[i].count * table[i].record_size;
        end = table[i].kind != GKP_CONSTANTS_SECTION && own > end ? own : end;
    }
    return end;
}

/* Only constants stay mapped: what has been validated must not change with the file. */
static gkrt_status load(const char *path, gkrt_plan **plan)
{
    struct gk_mapping file;
    if (gk_map_file(path, &file) == 0 && file.size > LEAST_MAPPED &&
        has_magic(file.bytes, file.size)) {
        size_t copied = end_of_tables(file);
        if (copied < file.size - LEAST_MAPPED && gk_detach_start(file, copied))
            return adopt(file.bytes, file.size, copied, plan);
    }
    gk_unmap(&file);
    GK_TRY(gk_read_file(path, has_magic, &file.bytes, &file.size));
    return gk_plan_adopt(file.bytes, file.size, plan);
}

/* It is absolute, since the working directory may change before an instance is made. */
static gkrt_status note_folder(const char *path, gkrt_plan **plan)
{
    char *copy = strdup(path);
    (*plan)->folder = copy ? realpath(dirname(copy), NULL) : NULL;
    bool lacks_memory = !(*plan)->folder && errno == ENOMEM;
    free(copy);
    if (!lacks_memory)
        return GKRT_OK;
    gkrt_plan_close(*plan);
    *plan = NULL;
    return GK_OUT_OF_MEMORY();
}

gkrt_status gkrt_plan_open(const char *path, gkrt_plan **plan)
{
    if (plan)
        *plan = NULL;
    GK_NEED(path && plan);
    GK_TRY(GK_EXPLAIN(load(path, plan), "%s", path));
    return (*plan)->externals.count > 0 ? GK_EXPLAIN(note_folder(path, plan), "%s", path) : GKRT_OK;
}

gkrt_status gkrt_plan_open_memory(const void *data, size_t bytes, gkrt_plan **plan)
{
    if (plan)
        *plan = NULL;
    GK_NEED(data && plan);
    GK_REQUIRE(has_magic(data, bytes), "not a gkc plan");
    void *copy = malloc(bytes);
    return copy ? gk_plan_adopt(memcpy(copy, data, bytes), bytes, plan) : GK_OUT_OF_MEMORY();
}

void gkrt_plan_close(gkrt_plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) > 1)
        return;
    gk_free_heap(&plan->heap);
    pthread_mutex_destroy(&plan->lock);
    release_bytes(plan->bytes, plan->size, plan->copied);
    free(plan->folder);
    free(plan);
}
