/* Writes a measured machine as a file for people to read and edit. */
#include <inttypes.h>

#include "compiler/base/text.h"
#include "compiler/base/yaml_file.h"
#include "compiler/commands/measure.h"
#include "compiler/toolchain/code.h"

enum { COMMENT_COLUMN = 28 };

static void end_line(FILE *out, int width, const char *comment)
{
    fprintf(out, "%*s # %s\n", MAX(COMMENT_COLUMN - 1 - width, 0), "", comment);
}

static void print_count(FILE *out, const char *key, uint32_t count, const char *comment)
{
    end_line(out, fprintf(out, "%s: %u", key, count), comment);
}

static void print_rate(FILE *out, const char *key, double rate, const char *comment)
{
    end_line(out, fprintf(out, "%s: %.2e", key, rate), comment);
}

static void print_time(FILE *out, const char *key, uint64_t picoseconds, const char *comment)
{
    end_line(out, fprintf(out, "%s: %s", key, time_text(picoseconds).text), comment);
}

static void print_host(const struct machine *m, FILE *out)
{
    print_count(out, "streams", m->streams, "the cores that the process could use");
    print_rate(out, "flops", m->flops, "f32 on one core; a multiply-add counts as two");
    print_rate(out, "bandwidth", m->bandwidth, "bytes read plus written, in one core's large copy");
    print_time(out, "launch", m->launch, "for each tiny op of a chain");
}

static void print_gpu(const struct machine *m, int architecture, FILE *out)
{
    fprintf(out, "arch: sm_%d\n", architecture);
    print_count(out, "streams", m->streams, "the most to use; not measured");
    print_count(out, "processors", m->processors, "multiprocessors");
    print_count(out, "saturation", m->saturation, "threads that one needs to reach its full rate");
    print_rate(out, "flops", m->flops, "f32; a multiply-add counts as two");
    print_rate(out, "bandwidth", m->bandwidth, "bytes read plus written, in a large copy");
    end_line(out, fprintf(out, "cache: %" PRIu64 "KiB", m->cache >> 10),
             "the L2 cache, as the driver says");
    print_rate(out, "cache_bandwidth", m->cache_bandwidth,
               "bytes, in a copy that fits in that cache");
    print_rate(out, "clock", m->clock, "cycles, as the driver says");
    print_time(out, "launch", m->launch, "for each tiny kernel of a chain, in a graph");
    print_time(out, "dependent_launch", m->dependent_launch,
               architecture >= FIRST_WITH_DEPENDENT_LAUNCH ? "the same, with dependent launch"
                                                           : "there is none before sm_90");
    print_time(out, "issue", m->issue, "between independent launches");
    print_time(out, "block", m->block, "between the blocks of one launch");
    print_time(out, "run", m->run, "to start a graph and to learn of its end");
}

void print_measured_machine(const struct machine *machine, const gkrt_device_info *info, FILE *out)
{
    fputs("# ", out);
    write_yaml_string(out, info->name);
    fprintf(out, ", measured by `gkc devices --yaml`. Rates are for a second.\nbackend: %s\n",
            backend_names[machine->backend]);
    if (machine->backend == GKP_CUDA)
        print_gpu(machine, info->architecture, out);
    else
        print_host(machine, out);
}
