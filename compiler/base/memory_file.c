#include "compiler/base/memory_file.h"

static ssize_t append_text(void *cookie, const char *bytes, size_t size)
{
    struct memory_file *file = cookie;
    RESERVE(file->text, size + 1);
    APPEND(file->text, bytes, size);
    file->text.items[file->text.count] = '\0';
    return (ssize_t)size;
}

FILE *open_memory_file(struct memory_file *file)
{
    *file = (struct memory_file){
        .stream = fopencookie(file, "w", (cookie_io_functions_t){.write = append_text})};
    if (!file->stream)
        out_of_memory();
    setvbuf(file->stream, NULL, _IONBF, 0);
    append_text(file, "", 0);
    return file->stream;
}

char *close_memory_file(struct memory_file *file)
{
    fclose(file->stream);
    return file->text.items;
}
