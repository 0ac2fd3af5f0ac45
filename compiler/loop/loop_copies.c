/* What the passes need that run a loop's body in a second way. */
#include "compiler/ir/edit.h"
#include "compiler/loop/loops.h"

uint32_t own_temporary(struct module *module, struct renaming *names, uint32_t buffer,
                       uint32_t block)
{
    EACH(pair, names->pairs)
        if (pair->from == buffer)
            return pair->to;
    struct buffer clone = module->buffers.items[buffer];
    clone.block = block;
    PUSH(module->buffers, clone);
    PUSH(names->pairs, (struct renamed){buffer, (uint32_t)module->buffers.count - 1});
    return (uint32_t)module->buffers.count - 1;
}

struct op with_count(struct module *module, const struct op *loop, uint32_t count)
{
    struct op made = *loop;
    struct control control = module->controls.items[loop->control];
    clone_accesses(module, &made);
    made.arguments.first = (uint32_t)module->arguments.count;
    for (uint32_t i = 0; i < loop->arguments.count; i++) {
        struct argument argument = module->arguments.items[loop->arguments.first + i];
        argument.index = i ? argument.index : count;
        PUSH(module->arguments, argument);
    }
    control.counts = (struct counts){0};
    control.flags &= range_of(module, count).least > 0 ? ~0U : ~(uint32_t)NEVER_SKIPPED;
    made.control = (uint32_t)module->controls.count;
    PUSH(module->controls, control);
    return made;
}
