#include "compiler/commands/usage.h"

const char *const command_names[] = {"compile", "schedule", "inspect", "explain",
                                     "header",  "verify",   "run",     "profile",
                                     "tune",    "devices",  "declare", NULL};

const struct command_form command_forms[COMMAND_COUNT] = {
    {"GRAPH.gk [-o PLAN.gkp]", "write a plan"},
    {"GRAPH.gk [--json|--yaml|--header|--html|--dot|--trace]",
     "report a schedule; needs no kernel code, compiler or GPU"},
    {"PLAN.gkp [--json|--yaml|--header|--html|--dot|--trace]", "the same report, from a plan"},
    {"PLAN.gkp|GRAPH.gk NAME", "say why an op waits, or why a buffer is live"},
    {"PLAN.gkp|GRAPH.gk", "write a C header of its names, shapes and sizes"},
    {"PLAN.gkp", "prove that a plan is in bounds and free of races"},
    {"PLAN.gkp|GRAPH.gk", "run a plan or a graph on tensors in files"},
    {"PLAN.gkp|GRAPH.gk [--json|--trace]", "time a plan or a graph, and each of its ops"},
    {"GRAPH.gk [-o PROFILE.yaml]", "measure ops and candidate plans here, for --costs"},
    {"[--json|--yaml]", "describe the host and the GPUs, or measure one for --target"},
    {"CODE.cu|CODE.c|GRAPH.gk", "print first drafts of its kernels' declarations"},
};

enum {
    RUNS = 1 << RUN | 1 << PROFILE | 1 << TUNE,
    BUILDS = 1 << COMPILE | 1 << SCHEDULE | 1 << HEADER,
    COMPILES = BUILDS | 1 << EXPLAIN | RUNS,
    READS_CODE = COMPILES | 1 << DECLARE,
    REPORTS = 1 << SCHEDULE | 1 << INSPECT,
    PRINTS = REPORTS | 1 << PROFILE | 1 << DEVICES,
    ALL = (1 << COMMAND_COUNT) - 1
};

const struct option_form option_forms[] = {
    {'o', BUILDS | 1 << TUNE | 1 << EXPLAIN | 1 << DECLARE | PRINTS, "output", "FILE",
     "write to FILE"},
    {'D', READS_CODE, "define", "NAME=VALUE",
     "override a param; for a file of code, define a macro"},
    {'I', READS_CODE | 1 << INSPECT, "include", "DIR",
     "search DIR for imports and for kernels' headers"},
    {TARGET, COMPILES | REPORTS, "target", "LIST",
     "host, cuda, abstract, a GPU or MACHINE.yaml; several with commas"},
    {OBJECTIVE, COMPILES, "objective", "NAME",
     "latency (the default), memory, balanced, throughput or pipeline"},
    {IN_FLIGHT, COMPILES, "in-flight", "N", "for the last two: how many runs may overlap (4)"},
    {MEMORY_LIMIT, COMPILES, "memory-limit", "SIZE",
     "the most a device's arena may take, in bytes or as 512MiB"},
    {DEVICE_MEMORY, COMPILES, "device-memory", "SIZE",
     "the most that its arena and tensors may take"},
    {HOST_MEMORY, COMPILES, "host-memory", "SIZE",
     "the most pinned memory to use in meeting those"},
    {NO_RECOMPUTE, COMPILES, "no-recompute", NULL, "run no op again to meet them"},
    {NO_SPILL, COMPILES, "no-spill", NULL, "move nothing to the host to meet them"},
    {EFFORT, COMPILES, "effort", "0..3", "how long to search; 0 is instant (2)"},
    {MATH, COMPILES, "math", "MODE", "exact, fast or tf32; the last two may change last digits"},
    {NO_FUSE, COMPILES, "no-fuse", NULL, "give each statement's expression its own kernels"},
    {NO_MERGE, COMPILES, "no-merge", NULL, "give each op on a GPU its own launch"},
    {NO_BLAS, COMPILES, "no-blas", NULL, "use no library for products unless it is imported"},
    {KEEP, COMPILES, "keep", "DIR", "leave the generated C and CUDA in DIR"},
    {STREAMS, COMPILES, "streams", "N", "use at most N streams for a device's kernels"},
    {ALIGN, COMPILES, "align", "BYTES",
     "align what the runtime allocates to this power of two (256)"},
    {ARCH, READS_CODE, "arch", "LIST", "build CUDA code for these GPUs only, such as sm_90"},
    {DEPENDENT_LAUNCH, COMPILES, "dependent-launch", "WHEN",
     "auto (the default), off, exit, started, waited or early"},
    {COSTS, COMPILES & ~(1 << TUNE), "costs", "FILE", "schedule with a profile from 'gkc tune'"},
    {WEIGHTS, COMPILES, "weights", "DIR", "find external constants here, not beside the input"},
    {FRONTIER, 1 << SCHEDULE, "frontier", NULL, "list the trade-offs between time and memory"},
    {JSON, PRINTS, "json", NULL, "report as JSON"},
    {YAML, REPORTS | 1 << DEVICES, "yaml", NULL,
     "report as YAML; for a device, measure it and write its machine file"},
    {HTML, REPORTS, "html", NULL, "report as one web page"},
    {PROFILE_FILE, REPORTS, "profile", "FILE", "show there the times from 'gkc profile --json'"},
    {DOT, REPORTS, "dot", NULL, "report as a graph for Graphviz"},
    {TRACE, REPORTS | 1 << PROFILE, "trace", NULL, "report as a trace for Perfetto"},
    {AS_HEADER, REPORTS, "header", NULL, "report as a C header, for your own executor"},
    {EMIT, 1 << COMPILE, "emit", "FORM", "plan (the default), or c for the plan as an array"},
    {PREFIX, BUILDS | REPORTS, "prefix", "NAME",
     "begin names in C with this, not the input's name"},
    {DEPFILE, BUILDS, "depfile", "FILE", "list the files that were read, for Make and Ninja"},
    {DEPFILE_TARGET, BUILDS, "depfile-target", "NAME", "as needed by NAME, not by the output"},
    {NO_CACHE, READS_CODE, "no-cache", NULL, "build all kernels anew, and keep none"},
    {DUMP_AFTER, COMPILES, "dump-after", "PASS",
     "print what that pass leaves; several with commas, or all"},
    {TIME_PASSES, COMPILES, "time-passes", NULL, "print each pass's time and memory"},
    {VERIFY_EACH, COMPILES, "verify-each", NULL,
     "check what each pass leaves, to find a fault in gkc"},
    {'W', COMPILES, "warnings", "error", "make errors of warnings; also -Werror"},
    {QUIET, ALL, "quiet", NULL, "print no warnings, progress or word of success"},
    {ENTRY, REPORTS | RUNS | 1 << EXPLAIN, "entry", "NAME", "this entry, not the first"},
    {BACKEND, RUNS | 1 << DEVICES, "backend", "NAME",
     "host or cuda; by default CUDA where it works"},
    {REPLAY, RUNS, "replay", "MODE", "graph, streams or stages"},
    {DEVICE, RUNS | 1 << DEVICES, "device", "LIST",
     "which GPU (0), or one for each of the graph's devices"},
    {IN, RUNS, "in", "NAME=FILE",
     "read a tensor from .npy, .npz[:KEY], safetensors[:KEY] or raw bytes"},
    {OUT, 1 << RUN, "out", "NAME=FILE",
     "write a tensor afterwards; without any, print a few elements"},
    {SET, COMPILES, "set", "NAME=VALUE", "set a scalar; when compiling, plan for that value"},
    {REPEAT, 1 << RUN, "repeat", "N", "run N times"},
    {FRAMES, 1 << RUN, "frames", "N",
     "the files hold N frames, on a first axis; run once for each"},
    {ITERATIONS, 1 << PROFILE | 1 << TUNE, "iterations", "N", "how many runs to time"},
    {VERBOSE, 1 << TUNE, "verbose", NULL, "list each candidate, as on a terminal"},
    {NVTX, RUNS & ~(1 << TUNE), "nvtx", NULL, "name runs and ops for Nsight"},
    {CHECK, 1 << RUN, "check", NULL, "test that each kernel keeps to its declaration"},
    {HASH, 1 << RUN, "hash", NULL, "print a hash of what each op writes, and of each tensor"},
    {'h', ALL, "help", NULL, "show this help"},
    {SHOW_VERSION, ALL, "version", NULL, "show the version"},
    {0},
};

void print_help(int command)
{
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (command < 0 || command == i)
            printf("%s gkc %s%s%s %s\n           %s\n", i == MAX(command, 0) ? "usage:" : "      ",
                   i == COMPILE ? "[" : "", command_names[i], i == COMPILE ? "]" : "",
                   command_forms[i].arguments, command_forms[i].purpose);
    puts("\noptions:");
    for (const struct option_form *f = option_forms; f->code; f++) {
        if (command >= 0 && !(f->commands >> command & 1))
            continue;
        int width = f->code < TARGET ? printf("  -%c, ", f->code) : printf("      ");
        width += printf("--%s %s", f->name, f->value ? f->value : "");
        printf("%*s%s\n", 31 - width, "", f->help);
    }
    if (command < 0 || COMPILES >> command & 1) {
        fputs("\nGPUs for --target:", stdout);
        for (const char *const *name = shipped_machine_names; *name; name++)
            printf(" %s", *name);
        putchar('\n');
    }
    puts("\nExit status: 0, 1 for bad input or a failed run or write, 2 for bad usage.");
}

int usage_error(struct invocation *invocation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_error(&invocation->diagnostics, NULL, "%s",
                 pool_format_list(&invocation->pool, format, arguments));
    va_end(arguments);
    fputs("Try 'gkc --help'.\n", stderr);
    return EXIT_BAD_USAGE;
}
