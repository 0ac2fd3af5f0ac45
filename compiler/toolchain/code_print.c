/* What is known of the real kernels, as text; and a check that it hangs together. */
#include "compiler/base/text.h"
#include "compiler/toolchain/code.h"

static void print_kernel(const struct kernel *kernel, const struct kernel_code *code, FILE *out)
{
    const struct launch_bounds *bounds = &code->bounds;
    fprintf(out, "%s %s", kernel->is_function ? "function" : "kernel", kernel->name);
    if (bounds->most_threads)
        fprintf(out, ", at most %u threads in a block", bounds->most_threads);
    if (bounds->block[0])
        fprintf(out, ", block (%u, %u, %u)", bounds->block[0], bounds->block[1], bounds->block[2]);
    if (bounds->cluster[0])
        fprintf(out, ", cluster (%u, %u, %u)", bounds->cluster[0], bounds->cluster[1],
                bounds->cluster[2]);
    fputs(code->copy_may_be_slower ? ", may be slower as a dependent launch\n" : "\n", out);
    if (code->merge_obstacle)
        fprintf(out, "  cannot be merged: %s\n", code->merge_obstacle);
    EACH(binding, code->bindings)
        fprintf(out, "  %s in image %u%s\n", visible_text(binding->symbol).text, binding->image,
                binding->prepared ? ", with a copy for dependent launches" : "");
    for (const struct function_code *f = code->functions; f < code->functions + CODE_KINDS; f++)
        if (f->real)
            fprintf(out, "  %s in image %u\n", visible_text(f->call.symbol).text, f->call.image);
}

void print_code(const struct ir_context *context, const struct code *code, FILE *out)
{
    static const char *const kinds[] = {"shared object", "cubin", "PTX", "fatbin"};
    for (size_t i = 0; i < code->kernels.count; i++)
        print_kernel(context->used_kernels.items[i], &code->kernels.items[i], out);
    EACH(image, code->images) {
        fprintf(out, "image %td: %s of %s", image - code->images.items, kinds[image->kind],
                image->library);
        if (image->kind == GKP_CUBIN || image->kind == GKP_PTX)
            fprintf(out, " for sm_%u", image->architecture);
        fputs(image->bytes.size ? "\n" : ", not built yet\n", out);
    }
    EACH(dispatcher, code->dispatchers) {
        fprintf(out, "dispatcher %td, with a table of %u bytes\n",
                dispatcher - code->dispatchers.items, dispatcher->table_size);
        EACH(binding, dispatcher->bindings)
            fprintf(out, "  %s for sm_%u\n", visible_text(binding->symbol).text,
                    code->merged_images.items[binding->image].architecture);
    }
    if (code->images.count == 0 && code->dispatchers.count == 0)
        fputs("no code\n", out);
}

bool check_code(const struct ir_context *context, const struct code *code, struct diagnostics *d)
{
    if (code->kernels.count > 0 && code->kernels.count != context->used_kernels.count)
        return FAIL(d, NULL, "some kernel that is called has not been read");
    for (size_t i = 0; i < code->kernels.count; i++) {
        const struct kernel *kernel = context->used_kernels.items[i];
        bool ok = kernel->number == i;
        EACH(binding, code->kernels.items[i].bindings)
            ok &= binding->symbol && binding->image < code->images.count;
        if (!ok)
            return FAIL(d, kernel->location, "'%s' is bound to code that does not exist",
                        kernel->name);
    }
    return true;
}
