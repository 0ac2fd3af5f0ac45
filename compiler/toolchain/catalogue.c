/* Keeps the requests for each library, and reads them with the builder that later builds it. */
#include "compiler/toolchain/catalogue.h"

#include "compiler/base/memory_file.h"
#include "compiler/toolchain/builder.h"

static bool is_usable(const struct catalogue *c, const struct library *library, enum code_kind kind)
{
    bool can_build = true;
    EACH(file, library->files[kind])
        can_build &= c->has_nvcc || !is_cuda_source(file->path);
    return library->files[kind].count > 0 && c->is_targeted[kind] && can_build;
}

bool speaks_for_library(const struct catalogue *c, const struct library *library,
                        enum code_kind kind)
{
    enum code_kind other = kind == HOST_CODE ? CUDA_CODE : HOST_CODE;
    return is_usable(c, library, kind) ||
           (library->files[kind].count > 0 && !is_usable(c, library, other) &&
            (kind == HOST_CODE || library->files[other].count == 0));
}

static struct listing *listing_of(struct catalogue *c, const struct library *library,
                                  enum listing_kind kind)
{
    struct pool *pool = &c->code->pool;
    EACH(listing, c->listings)
        if ((*listing)->kind == kind && strcmp((*listing)->library_name, library->name) == 0)
            return *listing;
    POOL_PUSH(pool, c->listings,
              POOL_INIT(pool, struct listing,
                        {pool_format(pool, "%s", library->name), kind, .pending = library}));
    return c->listings.items[c->listings.count - 1];
}

const struct listing *look_up_library(struct catalogue *c, const struct library *library,
                                      enum listing_kind kind, const struct wanted *wanted,
                                      unsigned details)
{
    struct listing *listing = listing_of(c, library, kind);
    /* A shared object shows all that it has at once. */
    bool is_new =
        kind == CUDA_KERNELS && wanted && want_kernel(&c->code->pool, &listing->wanted, *wanted);
    if (is_new || (kind == CUDA_KERNELS && (details & ~listing->details)))
        listing->pending = library;
    listing->details |= details;
    return listing->pending ? NULL : listing;
}

static void read_listing(struct catalogue *c, struct listing *listing)
{
    struct memory_file messages;
    struct diagnostics d = {.stream = open_memory_file(&messages), .is_quiet = true};
    struct builder b = new_builder(&(struct ir_context){0}, c->options, &d, c->code);
    b.library = listing->pending;
    b.kind = listing->kind == HOST_FUNCTIONS ? HOST_CODE : CUDA_CODE;
    b.wanted = listing->wanted;
    b.details = listing->details;
    b.only_lists = true;
    bool ok = open_workspace(&b.workspace) && supply_headers(&b) &&
              (b.kind == HOST_CODE || check_cuda_library(&b)) &&
              (listing->kind == CUDA_KERNELS ? build_cuda_library(&b) : build_host_library(&b));
    listing->images.count = 0;
    for (const struct artifact *a = b.artifacts.items;
         ok && a < b.artifacts.items + b.artifacts.count; a++)
        POOL_PUSH(b.pool, listing->images,
                  (struct listed_image){pool_format(b.pool, "%s", a->file), a->functions,
                                        a->variables, a->instances, a->image.source.ptx});
    drop_artifacts(&b);
    close_workspace(&b.workspace);
    char *text = close_memory_file(&messages);
    listing->failure = ok ? NULL : pool_format(b.pool, "%s", text);
    listing->pending = NULL;
    free(text);
}

bool read_requests(struct catalogue *c)
{
    bool has_any = false;
    EACH(listing, c->listings)
        if ((*listing)->pending) {
            read_listing(c, *listing);
            has_any = true;
        }
    return has_any;
}

bool report_listing(const struct listing *listing, struct diagnostics *d,
                    const struct location *location)
{
    if (d->stream)
        fputs(listing->failure, d->stream);
    return FAIL(d, location, "this needs the code of library '%s'", listing->library_name);
}

bool report_failed_listings(const struct catalogue *c, const struct ir_context *context,
                            struct diagnostics *d)
{
    EACH(listing, c->listings) {
        if (!(*listing)->failure || (*listing)->kind != CUDA_KERNELS ||
            !c->options->wanted[CUDA_CODE])
            continue;
        EACH(kernel, context->used_kernels)
            if ((*kernel)->library && (*kernel)->runs_as[CUDA_CODE] &&
                strcmp((*kernel)->library->name, (*listing)->library_name) == 0)
                return !report_listing(*listing, d, (*kernel)->location);
    }
    return false;
}

static void join_uses(struct memory_use *all, struct memory_use own)
{
    all->ways |= own.ways;
    all->certain_ways |= own.certain_ways;
    all->reads_first |= own.reads_first;
}

struct pointer_effect effect_on_pointer(const struct listing *listing, const char *symbol,
                                        uint32_t parameter, uint32_t offset)
{
    struct pointer_effect all = {parameter, offset, .alignment = 1};
    bool is_known = false;
    EACH(image, listing->images)
        EACH(function, image->functions) {
            if (!function->effects || strcmp(function->symbol, symbol) != 0)
                continue;
            is_known = true;
            EACH(own, function->effects->pointers)
                if (own->parameter == parameter && own->offset == offset) {
                    join_uses(&all.use, own->use);
                    join_uses(&all.indirect, own->indirect);
                    all.alignment = MAX(all.alignment, own->alignment);
                }
        }
    /* In a packed struct, a pointer lies across two of the pieces that are followed. */
    if (!is_known || offset % sizeof(void *))
        all.use.ways = all.indirect.ways = ESCAPES;
    return all;
}

/* TMA's transfers are reported at the map, or behind the pointer to it. */
struct memory_use use_of_tensor(struct pointer_effect effect, enum passed_as as)
{
    if (as == AS_TEXTURE)
        return (struct memory_use){.ways = IS_LOADED};
    if (as == AS_TENSOR_MAP)
        join_uses(&effect.use, effect.indirect);
    return as == AS_POINTERS ? effect.indirect : effect.use;
}
