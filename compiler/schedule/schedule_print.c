/* A module's schedule as text: each block's ops in the order of issue, and its temporaries'
 * offsets. */
#include <inttypes.h>

#include "compiler/ir/print.h"
#include "compiler/schedule/scheduler.h"

static void print_ops(const struct module *module, const struct block *block,
                      const struct scheduled_block *made, FILE *out)
{
    const struct schedule *s = &made->schedule;
    const struct merged_launch *next = made->merges.items, *end = next + made->merges.count;
    for (uint32_t position = 0; position < block->ops.count; position++) {
        uint32_t op = s->order[position];
        if (next < end && next->ops.first == position)
            fprintf(out, "     the next %u ops are one launch\n", next++->ops.count);
        fprintf(out, "%3u: ", op);
        print_op(module, &block->ops.items[op], out);
        fprintf(out, "\n       stream %u, takes %s", s->stream[op], time_text(made->cost[op]).text);
        for (uint32_t i = s->first_wait[position]; i < s->first_wait[position + 1]; i++)
            fprintf(out, ", waits for %u%s", s->waits.items[i].op,
                    s->waits.items[i].for_reuse ? " to reuse its memory" : "");
        if (made->releases && made->releases[op] != GKP_PLAIN)
            fprintf(out, ", dependent launch (%s)", release_name(made->releases[op]));
        fputs(made->priorities && made->priorities[op] ? ", high priority\n" : "\n", out);
    }
}

void print_schedule(const struct scheduler *scheduler, FILE *out)
{
    const struct module *module = scheduler->module;
    for (uint32_t block = 0; block < module->blocks.count; block++) {
        const struct scheduled_block *made = &scheduler->blocks[block];
        const struct schedule *s = &made->schedule;
        print_block_name(module, block, out);
        fprintf(out, ": takes %s (at least %s), arena %s (at least %s)%s\n",
                time_text(s->length).text, time_text(s->cost_bound).text, size_text(s->arena).text,
                size_text(s->memory_bound).text, made->fits ? "" : ", over the limit");
        print_ops(module, &module->blocks.items[block], made, out);
        for (uint32_t temp = 0; temp < made->input.problem.temp_count; temp++) {
            fputs("  ", out);
            print_buffer_name(module, made->input.temp_buffers[temp], out);
            fprintf(out, " has bytes %" PRIu64 ":%" PRIu64 "\n", s->offset[temp],
                    s->offset[temp] + made->input.problem.size[temp]);
        }
    }
}
