/* The twin of a dispatcher, which follows the description in runtime/plan/merges.h. It finds each
 * block's record as the real one does, and then runs the records' twins from the last to the first.
 */
#include <stdio.h>

#include "runtime/plan/merges.h"
#include "tests/runtime/standin/insides.h"

static const struct twin *find_twin(const char *name)
{
    for (const struct twin *twin = twins; twin < twins + MAX_TWINS; twin++)
        if (twin->name && strcmp(twin->name, name) == 0)
            return twin;
    return NULL;
}

/* Its name is "gkc_merged", and then "$NUMBER$SYMBOL" for each member. */
bool read_dispatcher(const char *name, struct dispatcher *d)
{
    int length;
    char symbol[256];
    d->twin = (struct twin){"gkc_merged", .sizes = {0}};
    for (name += strlen(d->twin.name); *name; name += length) {
        struct dispatched *member = &d->members[d->count++];
        if (sscanf(name, "$%u$%255[^$]%n", &member->number, symbol, &length) != 2) /* NOLINT */
            return false;
        const char *original = read_loading(symbol, &member->loading);
        if (!(member->kernel.twin = find_twin(original ? original : symbol)))
            return false;
        if (original)
            make_loading_copy(&member->kernel, &member->loading);
    }
    return true;
}

static size_t count_records(const struct gk_merge_table *table)
{
    size_t count = 0;
    for (const struct gk_bucket *b = table->buckets; b < table->buckets + GK_BUCKETS; b++)
        count = b->count ? (size_t)b->first + b->count : count;
    return count;
}

CUresult take_table(struct launch *launch, const void *given)
{
    const struct gk_merge_table *table = given;
    size_t size = sizeof *table + count_records(table) * table->stride;
    EXPECT(size <= sizeof launch->parameters && table->start.zero == 0);
    EXPECT(table->start.release < GKP_RELEASE_COUNT && (!launch->overlaps || table->start.release));
    memcpy(launch->parameters, table, size);
    EXPECT(table->start.release || !table->start.gate);
    launch->start = table->start;
    return CUDA_SUCCESS;
}

static const struct gk_merge_record *record_at(const struct gk_merge_table *table, size_t index)
{
    return (const void *)((const char *)(table + 1) + index * table->stride);
}

static bool leads_to(const struct gk_merge_table *table, uint32_t block, size_t record)
{
    struct gk_bucket bucket = table->buckets[block >> table->shift];
    return record - bucket.first < bucket.count;
}

static void call_member(const struct launch *merged, const struct gk_merge_record *record,
                        size_t room)
{
    struct dispatcher *d = merged->function->kernel->dispatcher;
    struct dispatched *member = d->members;
    while (member < d->members + d->count && member->number != record->member)
        member++;
    if (!require(member < d->members + d->count, "a dispatcher", "only its own members"))
        return;
    struct CUfunc_st function = {&member->kernel, merged->function->context, .loaded = true};
    struct launch launch = {.function = &function,
                            .grid = {record->grid_x, record->grid_y, record->grid_z},
                            .block = {record->block[0], record->block[1], record->block[2]},
                            .shared_bytes = merged->shared_bytes};
    const struct twin *twin = member->kernel.twin;
    member->kernel.library = merged->function->kernel->library;
    for (uint32_t i = 0, end = sizeof *record; twin->sizes[i]; i++) {
        uint32_t size = (uint32_t)abs(twin->sizes[i]), at = gk_place_argument(end, size);
        end = at + size;
        memcpy(launch.parameters + parameter_offset(twin, i), (const char *)record + at,
               end <= room ? size : room - at);
    }
    call_twin(&launch);
}

void call_dispatcher(const struct launch *launch)
{
    const struct gk_merge_table *table = (const void *)launch->parameters;
    uint32_t end = launch->grid[0];
    for (size_t i = count_records(table); i-- > 0;) {
        const struct gk_merge_record *r = record_at(table, i);
        bool sound = end - r->first_block == r->grid_x * r->grid_y * r->grid_z &&
                     r->threads == r->block[0] * r->block[1] * r->block[2] &&
                     r->threads <= launch->block[0];
        for (; sound && end > r->first_block; end--)
            sound = leads_to(table, end - 1, i);
        if (require(sound, "a dispatcher", "a record for each block"))
            call_member(launch, r, table->stride);
    }
    require(end == 0, "a dispatcher", "a record for its first block");
}
