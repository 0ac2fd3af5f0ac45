/* The sections that all targets share, and the file around the sections. */
#include <ctype.h>
#include <malloc.h>

#include "compiler/emit/plan_writer.h"
#include "compiler/tensors/tensor_values.h"

#include "runtime/plan/plan.h"
struct known_string {
    uint32_t offset;
    UT_hash_handle hh;
};

uint32_t add_string(struct writer *w, const char *text)
{
    struct known_string *known;
    size_t length = strlen(text);
    HASH_FIND(hh, w->known_strings, text, length, known);
    if (known)
        return known->offset;
    if (w->strings.count + length >= UINT32_MAX)
        out_of_memory();
    known = POOL_NEW(&w->pool, struct known_string);
    known->offset = (uint32_t)w->strings.count;
    HASH_ADD_KEYPTR(hh, w->known_strings, text, length, known);
    /* A file's name may hold control characters, and a plan's strings may not. */
    for (size_t i = 0; i <= length; i++)
        PUSH(w->strings, (char)(text[i] && iscntrl((unsigned char)text[i]) ? '?' : text[i]));
    return known->offset;
}

static uint64_t add_data(struct writer *w, const void *bytes, size_t size)
{
    while (w->data.count % GKP_SECTION_ALIGNMENT)
        PUSH(w->data, 0);
    APPEND(w->data, bytes, size);
    return w->data.count - size;
}

static struct gkp_entry_point add_entry_point(struct writer *w, struct entry_point point)
{
    return point.symbol ? (struct gkp_entry_point){point.image, add_string(w, point.symbol)}
                        : (struct gkp_entry_point){GKP_NONE, GKP_NONE};
}

static void add_function(struct writer *w, uint32_t kernel, enum gkp_backend backend,
                         const struct function_code *code)
{
    struct gkp_function record = {.kernel = kernel, .backend = backend};
    if (!code->real)
        return;
    record.caller = add_entry_point(w, code->caller);
    record.call = add_entry_point(w, code->call);
    record.setup = add_entry_point(w, code->setup);
    record.open = add_entry_point(w, code->open);
    PUSH(w->functions, record);
}

static uint64_t constant_alignment(uint64_t size)
{
    return size < GKP_LARGE_CONSTANT ? GKP_SECTION_ALIGNMENT : GKP_LARGE_ALIGNMENT;
}

/* An embedded constant is only given its offset here: its bytes go straight into the file. */
static void add_tensor(struct writer *w, const struct buffer *b)
{
    const struct origin *origin = b->origin;
    struct gkp_tensor record = {.name = add_string(w, b->name),
                                .kind = b->kind,
                                .storage = origin         ? (uint8_t)origin->storage
                                           : b->is_global ? GKRT_STORAGE_GLOBAL
                                                          : GKRT_STORAGE_EMBEDDED,
                                .type = b->declared.type,
                                .axes = {b->declared.layout, b->declared.rank},
                                .size = b->size,
                                .alignment = MAX(b->alignment, 1)};
    if (b->kind == GKRT_KIND_SCALAR) {
        record.data = add_data(w, b->data, b->size);
    } else if (origin && origin->storage == GKRT_STORAGE_EXTERNAL) {
        uint32_t file = add_string(w, origin->file),
                 key = add_string(w, origin->stored->key ? origin->stored->key : "");
        record.data = w->externals.count;
        PUSH(w->externals, (struct gkp_external){file, key, origin->stored->offset, origin->hash});
    } else if (b->kind == GKRT_KIND_CONST && record.storage == GKRT_STORAGE_EMBEDDED) {
        record.data = gk_align_up(w->constants.count, constant_alignment(b->size));
        w->constants.count = record.data + b->size;
        PUSH(w->embedded, *b);
    }
    PUSH(w->tensors, record);
}

static void copy_constants(const struct writer *w, unsigned char *section)
{
    uint64_t end = 0;
    EACH(b, w->embedded) {
        uint64_t start = w->tensors.items[b->tensor].data;
        memset(section + end, 0, start - end);
        if (b->origin)
            copy_elements(b->origin->stored, b->declared.type, section + start);
        else
            memcpy(section + start, b->data, b->size);
        end = start + b->size;
    }
}

static void add_binding(struct writer *w, const struct binding *b)
{
    uint32_t symbol = add_string(w, b->symbol),
             caller = b->caller ? add_string(w, b->caller) : GKP_NONE,
             prepared = b->prepared ? add_string(w, b->prepared) : GKP_NONE;
    PUSH(w->bindings, (struct gkp_binding){b->image, symbol, b->caller_image, caller, prepared});
}

static void add_feature(struct writer *w, const char *name, bool is_needed)
{
    if (!is_needed)
        return;
    uint32_t string = add_string(w, name);
    EACH(feature, w->features)
        if (*feature == string)
            return;
    PUSH(w->features, string);
}

static void add_kernel(struct writer *w, const struct kernel *kernel,
                       const struct kernel_code *code)
{
    struct gkp_kernel record = {
        add_string(w, kernel->name),
        {(uint32_t)w->parameters.count, argument_count(kernel)},
        {(uint32_t)w->bindings.count, code ? (uint32_t)code->bindings.count : 0},
        (uint8_t)kernel->cache,
        kernel->is_asked ? GKP_ASKED : kernel->is_function,
        kernel->carveout};
    PUSH(w->kernels, record);
    EACH_PASSING(p, kernel) {
        struct gkp_passing passing = *p;
        passing.kernel = kernel->number;
        if (p->kind <= GKP_PASS_GRID && !kernel->is_function && !(code && code->host_loads))
            passing.flags |= GKP_PASS_LOADED;
        w->has_textures |= p->kind == GKP_PASS_TEXTURE;
        PUSH(w->passings, passing);
    }
    w->has_extra_memory |= kernel->is_asked || w->has_textures;
    add_feature(w, GKP_FEATURE_PASSING, kernel->passing_count > 0);
    add_feature(w, GKP_FEATURE_SUPPLIED, kernel->is_supplied);
    add_feature(w, GKP_FEATURE_ASKED, kernel->is_asked);
    if (code) {
        add_function(w, kernel->number, GKP_HOST, &code->functions[HOST_CODE]);
        add_function(w, kernel->number, GKP_CUDA, &code->functions[CUDA_CODE]);
    }
    for (const struct kernel_parameter *p = kernel->parameters;
         p < kernel->parameters + argument_count(kernel); p++)
        PUSH(w->parameters,
             (struct gkp_parameter){add_string(w, p->name), (uint16_t)p->type,
                                    p->mode != MODE_VALUE, (uint16_t)p->offset,
                                    (uint16_t)(p->within ? passed_struct(p)->size : 0)});
    for (uint32_t i = 0; i < record.bindings.count; i++)
        add_binding(w, &code->bindings.items[i]);
}

static void add_globals(struct writer *w, const struct code *code)
{
    static const uint16_t backends[CODE_KINDS] = {GKP_HOST, GKP_CUDA};
    if (w->context->globals.count > 0)
        PUSH(w->features, add_string(w, GKP_FEATURE_GLOBALS));
    for (size_t i = 0; i < code->globals.count; i++)
        for (int kind = 0; kind < CODE_KINDS; kind++) {
            const struct global *global = w->context->globals.items[i];
            uint32_t first = (uint32_t)w->bindings.count;
            EACH(binding, code->globals.items[i].bindings[kind])
                add_binding(w, binding);
            if (w->bindings.count > first)
                PUSH(w->globals, (struct gkp_global){global->tensor,
                                                     backends[kind],
                                                     global->starts_as_zeros,
                                                     {first, (uint32_t)w->bindings.count - first}});
        }
}

static void add_dispatcher_records(struct writer *w, const struct code *code)
{
    EACH(d, code->dispatchers) {
        PUSH(w->dispatchers,
             (struct gkp_dispatcher){{(uint32_t)w->bindings.count, (uint32_t)d->bindings.count},
                                     d->table_size});
        EACH(binding, d->bindings) {
            add_binding(w, binding);
            w->bindings.items[w->bindings.count - 1].image += (uint32_t)code->images.count;
        }
    }
}

/* glibc holds on to freed memory in the middle of its heap, but maps a large plan's tables anew, so
 * both would count towards the peak. */
static void release_free_memory(size_t plan_size)
{
#ifdef __GLIBC__
    if (plan_size > 16 << 20)
        malloc_trim(0);
#else
    (void)plan_size;
#endif
}

void begin_plan(struct writer *w, const struct module *module, const struct code *code)
{
    *w = (struct writer){.context = module->context};
    release_free_memory(module->accesses.count * sizeof(struct gkp_access));
    add_feature(w, GKP_FEATURE_CORE, true);
    add_feature(w, GKP_FEATURE_VIEWS, module->has_reshaped_views);
    /* This adds the expressions that `add_memory` will ask for. */
    EACH(shape, module->context->shapes)
        for (uint32_t axis = 0; axis < (*shape)->rank; axis++)
            if ((*shape)->lengths[axis])
                greatest_under_bounds(module, (*shape)->lengths[axis]->expression);
    EACH(e, module->context->expressions)
        add_feature(w, GKP_FEATURE_MATHEMATICS, e->operation == GKP_APPLY);
    EACH(term, module->context->dynamic_offsets)
        PUSH(w->shifts, (struct gkp_shift){term->expression, term->next, term->most, term->stride});
    APPEND(w->words, module->context->words.items, module->context->words.count);
    add_feature(w, GKP_FEATURE_FEEDS, w->words.count > 0);
    EACH(bound, module->context->scalar_bounds)
        PUSH(w->limits, (struct gkp_limit){bound->tensor, bound->has_value ? 0 : GKP_LIMIT_NO_VALUE,
                                           bound->least, bound->most});
    EACH(e, module->context->expressions)
        PUSH(w->expressions,
             (struct gkp_expression){
                 e->operation, {e->operands[0], e->operands[1], e->operands[2]}, e->bits});
    EACH(b, module->buffers)
        if (b->kind != KIND_TEMP && !b->is_constant_clone)
            add_tensor(w, b);
    for (size_t i = 0; i < code->images.count + code->merged_images.count; i++) {
        const struct image *image = image_at(code, i);
        PUSH(w->images, (struct gkp_image){.library = add_string(w, image->library),
                                           .kind = (uint16_t)image->kind,
                                           .flags = image->exact ? GKP_IMAGE_EXACT : 0,
                                           .architecture = image->architecture,
                                           .data = add_data(w, image->bytes.at, image->bytes.size),
                                           .size = image->bytes.size});
    }
    for (size_t i = 0; i < module->context->used_kernels.count; i++)
        add_kernel(w, module->context->used_kernels.items[i],
                   i < code->kernels.count ? &code->kernels.items[i] : NULL);
    add_globals(w, code);
    add_dispatcher_records(w, code);
    EACH(binding, w->bindings)
        add_feature(w, GKP_FEATURE_GATES, code->has_gates && binding->prepared != GKP_NONE);
}

void *finish_plan(struct writer *w, size_t *size)
{
    unsigned flags = 0;
    EACH(op, w->ops)
        flags |= op->flags;
    add_feature(w, GKP_FEATURE_ALIASES, flags & GKP_OP_ALIASES);
    add_feature(w, GKP_FEATURE_SHAPES,
                w->lengths.count + w->requirements.count > 0 ||
                    (flags & (GKP_OP_DIVISIBLE | GKP_OP_SIZED)));
    add_feature(w, GKP_FEATURE_MERGES, w->merges.count > 0);
    EACH(axis, w->context->axes)
        PUSH(w->axes, (struct gkp_axis){axis->extent, axis->stride});
#define DESCRIBE(kind, name, type, record_size) {kind, record_size, 0, w->name.count},
#define ITEMS(kind, name, type, record_size) w->name.items,
    struct gkp_section table[] = {GKP_SECTIONS(DESCRIBE)};
    void *items[] = {GKP_SECTIONS(ITEMS)};
    struct gkp_header header = {.version = GKP_VERSION, .section_count = COUNT_OF(table)};
    memcpy(header.magic, GKP_MAGIC, sizeof header.magic);
    header.file_size = sizeof header + sizeof table;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        bool is_constants = table[i].kind == GKP_CONSTANTS_SECTION;
        table[i].offset =
            gk_align_up(header.file_size, constant_alignment(is_constants ? table[i].count : 0));
        header.file_size = table[i].offset + table[i].count * table[i].record_size;
    }
    unsigned char *bytes =
        aligned_alloc(GKP_LARGE_ALIGNMENT, gk_align_up(header.file_size, GKP_LARGE_ALIGNMENT));
    if (!bytes)
        out_of_memory();
    *size = header.file_size;
    copy_constants(w, bytes + *size - w->constants.count);
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, table, sizeof table);
    /* Each table is freed before the next one's pages are touched, which keeps the peak low. */
    for (size_t i = 0, end = sizeof header + sizeof table; i < COUNT_OF(table); i++) {
        release_free_memory(*size);
        memset(bytes + end, 0, table[i].offset - end);
        end = table[i].offset + table[i].count * table[i].record_size;
        if (items[i])
            memcpy(bytes + table[i].offset, items[i], table[i].count * table[i].record_size);
        free(items[i]);
    }
    ((struct gkp_header *)bytes)->checksum = gk_plan_checksum(bytes, *size);
    HASH_CLEAR(hh, w->known_strings);
    HASH_CLEAR(hh, w->known_contexts);
    pool_free(&w->pool);
    free(w->buffer_numbers);
    free(w->embedded.items);
    return bytes;
}
