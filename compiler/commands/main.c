#include "compiler/commands/commands.h"

int main(int count, char **arguments)
{
    static int (*const commands[COMMAND_COUNT])(struct invocation *) = {
        [COMPILE] = command_compile, [SCHEDULE] = command_schedule, [INSPECT] = command_inspect,
        [VERIFY] = command_verify,   [RUN] = command_run,
    };
    struct invocation invocation;
    int status = read_command_line(count, arguments, &invocation);
    if (status < 0)
        status = commands[invocation.command](&invocation);
    invocation_free(&invocation);
    return status;
}
