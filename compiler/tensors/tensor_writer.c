#include "compiler/tensors/tensor_writer.h"

#include "compiler/tensors/tensor_formats.h"

bool can_write_format(struct diagnostics *d, const char *path)
{
    const char *kind = foreign_by_name(path);
    return !kind || FAIL(d, NULL,
                         "by its name %s would be %s, which gkc does not write; name it .npy, .npz "
                         "or .safetensors, or .raw for the bytes alone",
                         path, kind);
}

bool can_write_tensor(struct diagnostics *d, const char *path, const struct tensor_form *form)
{
    const char *lack = format_by_name(path) == SAFETENSORS ? safetensors_lacks(form) : NULL;
    return !lack || FAIL(d, NULL, "cannot write %s: the format has no %s; .npz does", path, lack);
}

bool write_tensor_file(struct diagnostics *d, const char *path, const struct tensor_data *tensors,
                       size_t count)
{
    struct output output;
    if (!open_output(&output, d, path))
        return false;
    struct pool pool = {0};
    const char *fault = NULL;
    enum tensor_format format = format_by_name(path);
    if (format == NPZ) {
        fault = write_npz(&pool, output.stream, tensors, count);
    } else if (format == SAFETENSORS) {
        write_safetensors(output.stream, tensors, count);
    } else {
        struct bytes header = make_npy_header(&pool, &tensors->form);
        if (format == NPY)
            fwrite(header.at, 1, header.size, output.stream);
        fwrite(tensors->elements, 1, form_size(&tensors->form), output.stream);
    }
    if (fault)
        discard_output(&output);
    bool ok = fault ? FAIL(d, NULL, "cannot write %s: %s", path, fault) : finish_output(&output, d);
    pool_free(&pool);
    return ok;
}
