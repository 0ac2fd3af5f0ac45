#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

#include "compiler/base/interrupts.h"
#include "compiler/commands/commands.h"
#include "compiler/toolchain/workspace.h"

/* When an allocation fails, Jansson silently leaves values out. This exits instead. */
static void *allocate_json(size_t size)
{
    return allocate(1, size);
}

/* If a standard descriptor is closed, the next file to be opened would take its number and get what
 * is printed. So /dev/null takes it, opened the wrong way so that using it still fails. */
static void fill_standard_descriptors(void)
{
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++)
        if (fcntl(number, F_GETFD) < 0 && open("/dev/null", number ? O_RDONLY : O_WRONLY) != number)
            exit(EXIT_FAILURE);
}

int main(int count, char **arguments)
{
    static int (*const commands[COMMAND_COUNT])(struct invocation *) = {
        [COMPILE] = command_compile, [SCHEDULE] = command_schedule, [INSPECT] = command_inspect,
        [VERIFY] = command_verify,   [RUN] = command_run,           [PROFILE] = command_profile,
        [TUNE] = command_tune,       [DEVICES] = command_devices,   [EXPLAIN] = command_explain,
        [HEADER] = command_compile,  [DECLARE] = command_declare,
    };
    fill_standard_descriptors();
    catch_write_signals();
    /* Running out of memory exits from anywhere. */
    atexit(abandon_outputs);
    atexit(abandon_workspaces);
    json_set_alloc_funcs(allocate_json, free);
    struct invocation invocation;
    int status = read_command_line(count, arguments, &invocation);
    if (status < 0)
        status =
            claim_outputs(&invocation) ? commands[invocation.command](&invocation) : EXIT_FAILURE;
    if (status == EXIT_SUCCESS && !commit_outputs(&invocation.diagnostics))
        status = EXIT_FAILURE;
    pool_free(&invocation.pool);
    return status;
}
