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

static bool set_scalar(gkrt_instance *instance, const char *assignment, bool *given,
                       struct diagnostics *d)
{
    const struct gkp_tensor *tensor =
        find_named(instance->plan, "--set", assignment, 1 << GKRT_KIND_SCALAR, d);
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    if (!tensor)
        return false;
    const char *name = gk_string(instance->plan, tensor->name);
    given[tensor - instance->plan->tensors.at] = true;
    if (!parse_scalar(value_of(assignment), tensor->type, bytes))
        return FAIL(d, NULL, "--set: '%s' is %s, and '%s' is no value of that type%s", name,
                    gk_types[tensor->type].name, value_of(assignment),
                    strchr(value_of(assignment), ',')
                        ? "; write it with a decimal point and no comma"
                        : "");
    return succeeded(gkrt_write(instance, name, bytes, tensor->size), d);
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
        return false;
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
static bool settle_scalars(gkrt_instance *instance, struct run_io *io, struct tensor_files *files,
                           bool *given, struct diagnostics *d)
{
    VECTOR(struct stored_shape) shapes = {0};
    bool ok = true;
    EACH(assignment, io->scalars)
        ok &= set_scalar(instance, *assignment, given, d);
    EACH(assignment, io->inputs) {
        const struct gkp_tensor *tensor =
            find_named(instance->plan, "--in", *assignment, WRITABLE, SILENTLY);
        size_t index = tensor ? (size_t)(tensor - instance->plan->tensors.at) : 0;
        if (!tensor || !gk_varies(instance->plan, instance->homes[index]))
            continue;
        struct tensor_form form = form_of(instance, tensor);
        struct tensor_request request = parse_tensor_request(&files->pool, value_of(*assignment));
        const struct stored_tensor *stored = find_stored_shape(files, &request, &form);
        if (stored && io->batch.count && form.shape.rank == tensor->axes.count + 1)
            memmove(form.shape.extents, form.shape.extents + 1,
                    --form.shape.rank * sizeof(int64_t));
        if (stored && form.shape.rank == tensor->axes.count)
            POOL_PUSH(io->pool, shapes, (struct stored_shape){index, stored->label, form.shape});
    }
    return ok &&
           infer_sizes(instance, shapes.items, shapes.count, given, io->inputs_are_optional, d);
}

bool load_inputs(gkrt_instance *instance, uint32_t block, struct run_io *io, struct diagnostics *d)
{
    const gkrt_plan *plan = instance->plan;
    bool *given = POOL_ARRAY(io->pool, bool, plan->tensors.count), ok = true;
    bool *read = find_used(io->pool, plan, block, GKP_READ),
         *written = find_used(io->pool, plan, block, GKP_WRITE);
    struct tensor_files files = {0};
    if (!settle_scalars(instance, io, &files, given, d) || !open_batch(instance, &io->batch, d) ||
        (io->inputs_are_optional && !synthesise_inputs(instance, d))) {
        close_tensor_files(&files);
        return false;
    }
    EACH(assignment, io->inputs)
        ok &= load_input(instance, *assignment, &files, &io->batch, given, d);
    close_tensor_files(&files);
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
