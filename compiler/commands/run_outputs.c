/* What a run leaves: the files of --out, or else a few elements of each result. */
#include "compiler/base/destination.h"
#include "compiler/base/status.h"
#include "compiler/commands/run.h"
#include "compiler/tensors/tensor_writer.h"

enum { ELEMENTS_SHOWN = 8 };

/* Tensors that are given the same .npz or .safetensors, spelt alike, go into it together. */
static bool share_file(const char *a, const char *b)
{
    return strcmp(value_of(a), value_of(b)) == 0 && is_named_for_keys(value_of(a));
}

static bool is_first_in_file(const struct run_io *io, const char *const *output)
{
    for (const char *const *other = io->outputs.items; other < output; other++)
        if (share_file(*other, *output))
            return false;
    return true;
}

/* A tensor may go back to the file that it came from, unless that may hold others. */
static bool destroys_input(struct pool *pool, const char *output, const char *input)
{
    const char *path = value_of(output);
    return reads_file(pool, input, path) &&
           (strncmp(input, output, (size_t)(path - output)) != 0 || !can_be_written_back(path));
}

static bool claim_output_file(const struct run_io *io, const char *const *output,
                              const char *program, struct diagnostics *d)
{
    const char *path = value_of(*output);
    if (parse_tensor_request(io->pool, path).key)
        return FAIL(d, NULL, "'--out %s' takes no key; the tensor keeps its name", *output);
    bool is_input = is_same_file(path, program);
    EACH(input, io->inputs)
        is_input |= destroys_input(io->pool, *output, *input);
    if (is_input)
        return FAIL(d, NULL, "%s is an input, so it is not overwritten", path);
    for (const char *const *other = io->outputs.items; other < output; other++)
        if (strcmp(*other, *output) == 0 && is_named_for_keys(path))
            return FAIL(d, NULL, "'--out %s' is given twice", *output);
    return !is_first_in_file(io, output) || (can_write_format(d, path) && claim_output(d, path));
}

bool claim_output_files(const struct run_io *io, const char *program, struct diagnostics *d)
{
    EACH(output, io->outputs)
        if (!claim_output_file(io, output, program, d))
            return false;
    return true;
}

/* NULL after an error. A copy, if it needs one, is in the pool. */
static const void *fetch(gkrt_instance *instance, const struct gkp_tensor *tensor,
                         const struct batch *batch, struct pool *pool, struct diagnostics *d)
{
    const char *all = batch_memory(instance->plan, tensor, batch);
    if (all)
        return all;
    uint64_t size = gk_present_size(instance, (size_t)(tensor - instance->plan->tensors.at));
    void *copy = pool_allocate(pool, size, 1);
    const char *name = gk_string(instance->plan, tensor->name);
    return succeeded(gkrt_read(instance, name, copy, size), d) ? copy : NULL;
}

static bool save_file(gkrt_instance *instance, const struct run_io *io, const char *const *first,
                      struct diagnostics *d)
{
    struct pool pool = {0};
    VECTOR(struct tensor_data) tensors = {0};
    bool ok = true;
    EACH(output, io->outputs) {
        if (!ok || (output != first && !share_file(*output, *first)))
            continue;
        const struct gkp_tensor *tensor =
            gk_find_tensor(instance->plan, pool_copy(&pool, *output, strcspn(*output, "=")));
        const void *elements = fetch(instance, tensor, &io->batch, &pool, d);
        POOL_PUSH(&pool, tensors,
                  (struct tensor_data){form_in_file(instance, tensor, &io->batch), elements});
        ok = elements;
    }
    ok = ok && write_tensor_file(d, value_of(*first), tensors.items, tensors.count);
    pool_free(&pool);
    return ok;
}

static bool leads_to_stream(struct pool *pool, const char *path)
{
    struct destination to;
    return find_destination(pool, path, &to) == 0 && is_stream(&to);
}

/* What has gone into a pipe cannot be taken back, so files come first. */
bool save_outputs(gkrt_instance *instance, const struct run_io *io, struct diagnostics *d)
{
    for (int streams = 0; streams < 2; streams++)
        EACH(output, io->outputs)
            if (leads_to_stream(io->pool, value_of(*output)) == streams &&
                is_first_in_file(io, output) && !save_file(instance, io, output, d))
                return false;
    return true;
}

static void print_first_elements(const struct tensor_form *form, const char *elements, FILE *out)
{
    int64_t count = element_count(&form->shape);
    fprintf(out, "%s: %s =", form->name, shape_text(form->type, &form->shape).text);
    for (int64_t k = 0; k < MIN(count, ELEMENTS_SHOWN); k++)
        fprintf(out, " %s",
                gk_format_element(form->type, elements + k * gk_types[form->type].size).text);
    fputs(count > ELEMENTS_SHOWN ? " ...\n" : "\n", out);
}

bool print_outputs(gkrt_instance *instance, uint32_t block, const struct run_io *io, FILE *out,
                   struct diagnostics *d)
{
    const gkrt_plan *plan = instance->plan;
    bool *written = find_used(io->pool, plan, block, GKP_WRITE), ok = true;
    for (size_t i = 0; ok && i < plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        bool is_token = tensor->kind == GKRT_KIND_STATE && tensor->size == 0;
        if (!written[i] || is_token || tensor->storage == GKRT_STORAGE_GLOBAL)
            continue;
        struct tensor_form form = form_in_file(instance, tensor, &io->batch);
        struct pool pool = {0};
        const char *elements = fetch(instance, tensor, &io->batch, &pool, d);
        if ((ok = elements))
            print_first_elements(&form, elements, out);
        pool_free(&pool);
    }
    return ok;
}
