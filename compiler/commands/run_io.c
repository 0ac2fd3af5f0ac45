/* Gives an instance the values of --in and --set. */
#include "compiler/base/status.h"
#include "compiler/commands/run.h"
#include "compiler/emit/report.h"
#include "compiler/ir/module.h"
#include "compiler/tensors/scalar_text.h"
#include "compiler/tensors/tensor_values.h"
#include "compiler/tensors/tensor_writer.h"
#include "runtime/plan/shapes.h"

enum {
    SUPPLIED = 1 << KIND_TEMP, /* a bit that no tensor's kind has */
    WRITABLE = 1 << GKRT_KIND_INPUT | 1 << GKRT_KIND_INOUT | 1 << GKRT_KIND_STATE | SUPPLIED,
    READABLE = (1 << GKRT_KIND_SCALAR) - 1
};

static struct tensor_form form_of(gkrt_instance *instance, const struct gkp_tensor *tensor)
{
    gkrt_tensor_info info = {.size = sizeof info};
    struct tensor_form form = {
        gk_string(instance->plan, tensor->name), tensor->type, {.rank = tensor->axes.count}};
    gkrt_instance_find_tensor(instance, form.name, &info);
    for (uint32_t i = 0; i < form.shape.rank; i++)
        form.shape.extents[i] = (int64_t)info.shape[i];
    return form;
}

char *batch_memory(const gkrt_plan *plan, const struct gkp_tensor *tensor,
                   const struct batch *batch)
{
    return batch->stores ? batch->stores[tensor - plan->tensors.at].memory : NULL;
}

struct tensor_form form_in_file(gkrt_instance *instance, const struct gkp_tensor *tensor,
                                const struct batch *batch)
{
    struct tensor_form form = form_of(instance, tensor);
    if (!batch_memory(instance->plan, tensor, batch))
        return form;
    memmove(form.shape.extents + 1, form.shape.extents, form.shape.rank++ * sizeof(int64_t));
    form.shape.extents[0] = (int64_t)batch->count;
    return form;
}

/* The tensor that NAME=... names, if its kind is among the bits of `kinds`. */
static const struct gkp_tensor *find_named(const gkrt_plan *plan, const char *option,
                                           const char *assignment, unsigned kinds,
                                           struct diagnostics *d)
{
    struct pool pool = {0};
    const char *name = pool_copy(&pool, assignment, strcspn(assignment, "="));
    const struct gkp_tensor *tensor = gk_find_tensor(plan, name);
    if (!tensor) {
        struct suggestion suggestion = {.typed = name};
        for (size_t i = 0; i < plan->tensors.count; i++)
            consider_name(&suggestion, gk_string(plan, plan->tensors.at[i].name));
        report_error(d, NULL, "%s: %s%s", option, gkrt_last_error(), suggestion_text(&suggestion));
    } else if (!(kinds >> tensor->kind & 1) &&
               !((kinds & SUPPLIED) && tensor->storage == GKRT_STORAGE_SUPPLIED)) {
        report_error(d, NULL, "%s does not take '%s', which is declared '%s'%s", option, name,
                     kind_names[tensor->kind],
                     tensor->kind == GKRT_KIND_SCALAR ? "; use --set" : "");
        tensor = NULL;
    }
    pool_free(&pool);
    return tensor;
}

static bool read_scalar(const gkrt_plan *plan, const char *assignment, struct run_io *io,
                        struct diagnostics *d)
{
    const struct gkp_tensor *tensor =
        find_named(plan, "--set", assignment, 1 << GKRT_KIND_SCALAR, d);
    if (!tensor)
        return false;
    size_t index = (size_t)(tensor - plan->tensors.at);
    io->given[index] = true;
    return parse_scalar(value_of(assignment), tensor->type, io->values[index].bytes) ||
           FAIL(d, NULL, "--set: '%s' is %s, and '%s' is no value of that type%s",
                gk_string(plan, tensor->name), gk_types[tensor->type].name, value_of(assignment),
                strchr(value_of(assignment), ',') ? "; write it with a decimal point and no comma"
                                                  : "");
}

/* Any of a tensor's buffers has its lengths. GKP_NONE if its shape is fixed. */
static uint32_t find_varying_buffer(const gkrt_plan *plan, const struct gkp_tensor *tensor)
{
    for (size_t i = 0; tensor && i < plan->lengths.count; i++)
        if (plan->buffers.at[plan->lengths.at[i].buffer].tensor == tensor - plan->tensors.at)
            return plan->lengths.at[i].buffer;
    return GKP_NONE;
}

/* A message gives a tensor's present shape, which may only follow from the scalars' defaults. */
static bool note_declared_shape(const gkrt_plan *plan, const struct gkp_tensor *tensor,
                                struct pool *pool, struct diagnostics *d)
{
    uint32_t buffer = find_varying_buffer(plan, tensor);
    const char *axes = "";
    if (buffer == GKP_NONE)
        return false;
    for (uint32_t i = 0; i < tensor->axes.count; i++) {
        const char *length = pool_format(
            pool, "%llu", (unsigned long long)plan->axes.at[tensor->axes.first + i].extent);
        GK_EACH_LENGTH(l, plan, buffer)
            length = l->axis == i ? gk_string(plan, l->name) : length;
        axes = pool_format(pool, "%s%s%s", axes, i ? ", " : "", length);
    }
    report_note(d, NULL,
                "'%s' is declared %s[%s]; use --set for the sizes that no file's shape gives",
                gk_string(plan, tensor->name), gk_types[tensor->type].name, axes);
    return false;
}

static bool load_input(gkrt_instance *instance, const char *assignment, struct tensor_files *files,
                       struct batch *batch, bool *given, struct diagnostics *d)
{
    const struct gkp_tensor *tensor = find_named(instance->plan, "--in", assignment, WRITABLE, d);
    if (!tensor)
        return false;
    struct tensor_form form = form_of(instance, tensor);
    if (given[tensor - instance->plan->tensors.at])
        return FAIL(d, NULL, "--in gives '%s' twice", form.name);
    given[tensor - instance->plan->tensors.at] = true;
    struct tensor_request request = parse_tensor_request(&files->pool, value_of(assignment));
    /* An input whose file has no axis for frames is the same in them all. */
    if (batch_memory(instance->plan, tensor, batch) && tensor->kind == GKRT_KIND_INPUT &&
        has_shape_of(files, &request, &form))
        batch->stores[tensor - instance->plan->tensors.at].memory = NULL;
    form = form_in_file(instance, tensor, batch);
    const struct stored_tensor *stored = find_stored_tensor(files, d, &request, &form);
    if (!stored)
        return note_declared_shape(instance->plan, tensor, &files->pool, d);
    if (batch_memory(instance->plan, tensor, batch)) {
        copy_elements(stored, form.type,
                      (unsigned char *)batch_memory(instance->plan, tensor, batch));
        return true;
    }
    unsigned char *copy =
        needs_conversion(stored, form.type) ? allocate(form_size(&form), 1) : NULL;
    if (copy)
        copy_elements(stored, form.type, copy);
    bool ok = succeeded(
        gkrt_write(instance, form.name, copy ? copy : stored->bytes, form_size(&form)), d);
    free(copy);
    if (stored->is_mapped)
        gk_drop_pages(stored->bytes, stored->size);
    return ok;
}

bool *find_used(struct pool *pool, const gkrt_plan *plan, uint32_t block, unsigned mode)
{
    bool *used = POOL_ARRAY(pool, bool, plan->tensors.count);
    use_list uses = {0};
    GK_EACH_OP(op, plan, plan->blocks.at[block].ops) {
        uses.count = 0;
        list_accesses(plan, op, &uses);
        EACH(use, uses)
            if (((*use)->mode & mode) && plan->buffers.at[(*use)->buffer].tensor != GKP_NONE)
                used[plan->buffers.at[(*use)->buffer].tensor] = true;
    }
    free(uses.items);
    return used;
}

static bool can_save(gkrt_instance *instance, const char *assignment, const bool *written,
                     struct diagnostics *d)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_tensor *tensor = find_named(plan, "--out", assignment, READABLE, d);
    if (!tensor)
        return false;
    struct tensor_form form = form_of(instance, tensor);
    if (tensor->kind == GKRT_KIND_OUTPUT && tensor->size > 0 && !written[tensor - plan->tensors.at])
        return FAIL(d, NULL, "--out: this entry does not write '%s'; --entry chooses another",
                    form.name);
    return can_write_tensor(d, value_of(assignment), &form);
}

/* Whatever is wrong with a file is reported when it is loaded. Raw bytes have no shape. */
bool choose_scalars(const gkrt_plan *plan, struct run_io *io, struct diagnostics *d)
{
    VECTOR(struct stored_shape) shapes = {0};
    bool ok = true;
    if (io->values)
        return true;
    io->values = POOL_ARRAY(io->pool, union gk_slot, plan->tensors.count + 1);
    io->given = POOL_ARRAY(io->pool, bool, plan->tensors.count);
    for (size_t i = 0; i < plan->tensors.count; i++)
        if (plan->tensors.at[i].kind == GKRT_KIND_SCALAR)
            memcpy(io->values[i].bytes, plan->data.at + plan->tensors.at[i].data,
                   plan->tensors.at[i].size);
    EACH(assignment, io->scalars)
        ok &= read_scalar(plan, *assignment, io, d);
    EACH(assignment, io->inputs) {
        const struct gkp_tensor *tensor = find_named(plan, "--in", *assignment, WRITABLE, SILENTLY);
        uint32_t buffer = find_varying_buffer(plan, tensor);
        if (buffer == GKP_NONE)
            continue;
        struct tensor_form form = {
            gk_string(plan, tensor->name), tensor->type, {.rank = tensor->axes.count}};
        for (uint32_t i = 0; i < form.shape.rank; i++)
            form.shape.extents[i] = (int64_t)plan->axes.at[tensor->axes.first + i].extent;
        struct tensor_request request =
            parse_tensor_request(&io->files.pool, value_of(*assignment));
        const struct stored_tensor *stored = find_stored_shape(&io->files, &request, &form);
        if (stored && io->batch.count && form.shape.rank == tensor->axes.count + 1)
            memmove(form.shape.extents, form.shape.extents + 1,
                    --form.shape.rank * sizeof(int64_t));
        if (stored && form.shape.rank == tensor->axes.count)
            POOL_PUSH(io->pool, shapes, (struct stored_shape){buffer, stored->label, form.shape});
    }
    return ok && infer_sizes(plan, shapes.items, shapes.count, io, d);
}

static bool write_scalars(gkrt_instance *instance, const struct run_io *io, struct diagnostics *d)
{
    bool ok = true;
    for (uint32_t i = 0; i < instance->scalars.count; i++) {
        const struct gkp_tensor *tensor = &instance->plan->tensors.at[instance->scalars.ops[i]];
        ok &= succeeded(gkrt_write(instance, gk_string(instance->plan, tensor->name),
                                   io->values[instance->scalars.ops[i]].bytes, tensor->size),
                        d);
    }
    return ok;
}

bool load_inputs(gkrt_instance *instance, uint32_t block, struct run_io *io, struct diagnostics *d)
{
    const gkrt_plan *plan = instance->plan;
    bool *given = POOL_ARRAY(io->pool, bool, plan->tensors.count), ok = true;
    bool *read = find_used(io->pool, plan, block, GKP_READ),
         *written = find_used(io->pool, plan, block, GKP_WRITE);
    if (!choose_scalars(plan, io, d) || !write_scalars(instance, io, d) ||
        !open_batch(instance, &io->batch, d) ||
        (io->inputs_are_optional && !synthesise_inputs(instance, d))) {
        close_tensor_files(&io->files);
        return false;
    }
    EACH(assignment, io->inputs)
        ok &= load_input(instance, *assignment, &io->files, &io->batch, given, d);
    close_tensor_files(&io->files);
    EACH(assignment, io->outputs)
        ok &= can_save(instance, *assignment, written, d);
    for (size_t i = 0; !io->inputs_are_optional && i < plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        struct tensor_form form = form_in_file(instance, tensor, &io->batch);
        if (comes_from_caller(tensor->kind, tensor->storage) && form_size(&form) > 0 && read[i] &&
            !given[i])
            ok = FAIL(d, NULL, "the run reads '%s', which is %s; give it with --in %s=FILE",
                      form.name, shape_text(form.type, &form.shape).text, form.name);
    }
    return ok;
}

bool reads_file(struct pool *pool, const char *input, const char *path)
{
    return tensor_file_includes(parse_tensor_request(pool, value_of(input)).path, path);
}
