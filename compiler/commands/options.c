/* Reads the command line into an invocation. */
#include <getopt.h>
#include <glob.h>
#include <unistd.h>

#include "compiler/base/utf8.h"
#include "compiler/commands/usage.h"
#include "compiler/driver/passes.h"
#include "compiler/emit/c_source.h"
#include "compiler/schedule/machine.h"
#include "compiler/toolchain/code.h"

enum { MAX_ITERATIONS = 1000000 };

static bool is_target(const char *name)
{
    return word_index(backend_names, name) >= 0 || word_index(shipped_machine_names, name) >= 0 ||
           HAS_ANY_SUFFIX(name, ".yaml", ".yml");
}

/* For the first item of the list that is no target. */
static const char *suggest_target(struct pool *pool, const char *list)
{
    char *rest = pool_format(pool, "%s", list), *item = strsep(&rest, ",");
    while (rest && is_target(item))
        item = strsep(&rest, ",");
    struct suggestion suggestion;
    if (!*item || find_word(shipped_machine_names, item, &suggestion) >= 0)
        return "";
    consider_names(&suggestion, backend_names);
    return pool_format(pool, "%s", suggestion_text(&suggestion));
}

static bool is_pass(const char *name)
{
    return find_pass(name) || strcmp(name, "all") == 0;
}

static const char *list_passes(struct pool *pool)
{
    const char *text = "all, or some of";
    for (const struct pass *pass = passes; pass->name; pass++)
        text = pool_format(pool, "%s%s %s", text, pass == passes ? "" : ",", pass->name);
    return text;
}

static bool is_architecture(const char *name)
{
    return parse_architecture(name, &(struct architecture){0});
}

static bool add_each(struct pool *pool, string_list *list, const char *text,
                     bool (*is_valid)(const char *))
{
    for (const char *end = text; *end || end == text; text = end + 1) {
        end = strchrnul(text, ',');
        const char *item = pool_copy(pool, text, (size_t)(end - text));
        if (!*item || (is_valid && !is_valid(item)))
            return false;
        POOL_PUSH(pool, *list, item);
    }
    return true;
}

static bool add_assignment(struct pool *pool, string_list *list, const char *text)
{
    POOL_PUSH(pool, *list, text);
    return text[0] != '=' && strchr(text, '=');
}

static bool name_gpus(struct invocation *v, const char *text)
{
    string_list items = {0};
    bool ok = add_each(&v->pool, &items, text, NULL) && items.count <= COUNT_OF(v->gpus);
    for (size_t i = 0; ok && i < items.count; i++) {
        uint64_t number = 0;
        ok = parse_count(items.items[i], 0, INT32_MAX, &number);
        v->gpus[i] = (int)number;
    }
    v->runtime.device = v->gpus[0];
    v->runtime.devices = items.count > 1 ? v->gpus : NULL;
    v->runtime.device_count = items.count;
    v->names_gpu = true;
    return ok;
}

static const char *take_size(const char *text, uint64_t *size)
{
    return parse_size(text, size) ? NULL : "a size, such as 4096, 512MiB or 1.5GB";
}

static const char *take_file(const char *text, const char **file)
{
    *file = text;
    return *text ? NULL : "a file's name";
}

/* What the option turns on, if that is all that it does; or else NULL. */
static bool *flag_of(struct invocation *v, int code)
{
    bool *const flags[SHOW_VERSION] = {[NO_RECOMPUTE] = &v->compile.limits.no_recompute,
                                       [NO_SPILL] = &v->compile.limits.no_spill,
                                       [NO_FUSE] = &v->compile.no_fuse,
                                       [NO_MERGE] = &v->compile.no_merge,
                                       [NO_BLAS] = &v->compile.source.no_blas,
                                       [NO_CACHE] = &v->compile.no_cache,
                                       [TIME_PASSES] = &v->compile.time_passes,
                                       [VERIFY_EACH] = &v->compile.verify_each,
                                       [QUIET] = &v->diagnostics.is_quiet,
                                       [FRONTIER] = &v->frontier,
                                       [VERBOSE] = &v->verbose,
                                       [CHECK] = &v->check,
                                       [HASH] = &v->hash};
    return flags[code];
}

/* Returns NULL, or what the option's value should have been. */
static const char *apply_option(struct invocation *v, int code, const char *text)
{
    uint64_t number = 0;
    int index = 0;
    bool ok = true;
    switch (code) {
    case 'o':
        return take_file(text, &v->output);
    case 'D':
        return add_assignment(&v->pool, &v->compile.source.defines, text) ? NULL : "NAME=VALUE";
    case 'I':
        POOL_PUSH(&v->pool, v->compile.source.include_dirs, text);
        return *text ? NULL : "a folder";
    case TARGET:
        return add_each(&v->pool, &v->compile.targets, text,
                        v->command == INSPECT || v->command == EXPLAIN ? NULL : is_target)
                   ? NULL
                   : "host, cuda, abstract, a GPU that --help lists or a .yaml file, "
                     "or several with commas";
    case ARCH:
        return add_each(&v->pool, &v->compile.architectures, text, is_architecture)
                   ? NULL
                   : "architectures such as sm_90 or compute_80, with commas";
    case DEPENDENT_LAUNCH:
        ok = (index = word_index(dependent_policy_names, text)) >= 0;
        v->compile.dependent = (enum dependent_policy)index;
        return ok ? NULL : "auto, off, exit, started, waited or early";
    case MATH:
        v->compile.source.sets_math = (index = word_index(math_names, text)) >= 0;
        v->compile.source.math = (enum math)MAX(index, 0);
        return index >= 0 ? NULL : "exact, fast or tf32";
    case COSTS:
        return take_file(text, &v->compile.costs);
    case WEIGHTS:
        v->compile.source.weights = v->runtime.weights = text;
        return *text ? NULL : "a folder";
    case OBJECTIVE:
        ok = strcmp(text, "cost") == 0 || (index = word_index(objective_names, text)) >= 0;
        v->compile.goal.objective = (enum objective)index;
        return ok ? NULL : "latency, memory, balanced, throughput or pipeline";
    case IN_FLIGHT:
        ok = parse_count(text, 1, GKP_MAX_IN_FLIGHT, &number);
        v->compile.goal.in_flight = (uint32_t)number;
        return ok ? NULL : "a number from 1 to 64";
    case MEMORY_LIMIT:
        return take_size(text, &v->compile.goal.memory_limit);
    case DEVICE_MEMORY:
        return take_size(text, &v->compile.limits.device_memory);
    case HOST_MEMORY:
        return take_size(text, &v->compile.limits.host_memory);
    case EFFORT:
        ok = parse_count(text, 0, MAX_EFFORT, &number);
        v->compile.effort = (unsigned)number;
        return ok ? NULL : "0, 1, 2 or 3";
    case STREAMS:
        ok = parse_count(text, 1, GKP_MAX_STREAMS, &number);
        v->compile.goal.streams = (uint32_t)number;
        return ok ? NULL : "a number from 1 to 1024";
    case ALIGN:
        ok = parse_size(text, &number) && number > 0 && number <= GKP_MAX_ALIGNMENT &&
             !(number & (number - 1));
        v->compile.alignment = (uint32_t)number;
        return ok ? NULL : "a power of two, up to 1GiB";
    case BACKEND:
        ok = (index = word_index(backend_words, text)) >= 0;
        v->runtime.backend = (gkrt_backend)index;
        return ok ? NULL : "host or cuda";
    case REPLAY:
        ok = (index = word_index(replay_words, text)) >= 0;
        v->runtime.replay = (gkrt_replay)index;
        return ok ? NULL : "graph, streams or stages";
    case DEVICE:
        return name_gpus(v, text) ? NULL : "a GPU's number, or several with commas";
    case FRAMES:
        return parse_count(text, 1, INT32_MAX, &v->io.batch.count) ? NULL
                                                                   : "a number from 1 to 2^31 - 1";
    case DUMP_AFTER:
        return add_each(&v->pool, &v->compile.dump_after, text, is_pass) ? NULL
                                                                         : list_passes(&v->pool);
    case KEEP:
        v->compile.keep = text;
        return *text ? NULL : "a folder";
    case REPEAT:
        return parse_count(text, 1, INT64_MAX, &v->repeat) ? NULL : "a positive number";
    case ITERATIONS:
        return parse_count(text, 1, MAX_ITERATIONS, &v->iterations) ? NULL
                                                                    : "a number from 1 to 1000000";
    case NVTX:
        v->runtime.flags |= GKRT_INSTANCE_NVTX;
        return NULL;
    case IN:
        return add_assignment(&v->pool, &v->io.inputs, text) && *value_of(text) ? NULL
                                                                                : "NAME=FILE";
    case OUT:
        return add_assignment(&v->pool, &v->io.outputs, text) && *value_of(text) ? NULL
                                                                                 : "NAME=FILE";
    case SET:
        v->compile.source.checks_settings =
            v->command != RUN && v->command != PROFILE && v->command != TUNE;
        return add_assignment(&v->pool, &v->io.scalars, text) &&
                       add_assignment(&v->pool, &v->compile.source.settings, text)
                   ? NULL
                   : "NAME=VALUE";
    case ENTRY:
        v->entry = text;
        return NULL;
    case EMIT:
        v->emits_c = strcmp(text, "c") == 0;
        return v->emits_c || strcmp(text, "plan") == 0 ? NULL : "plan or c";
    case PREFIX:
        v->prefix = text;
        return is_identifier(text) ? NULL : "letters, digits and underscores, from a letter on";
    case PROFILE_FILE:
        return take_file(text, &v->profile);
    case DEPFILE:
        return take_file(text, &v->compile.depfile);
    case DEPFILE_TARGET:
        return take_file(text, &v->compile.depfile_target);
    case 'W':
        v->diagnostics.warnings_are_errors = true;
        return strcmp(text, "error") == 0 ? NULL : "error";
    default:
        if (flag_of(v, code))
            *flag_of(v, code) = true;
        else
            v->format = (enum format)(FORMAT_JSON + code - JSON);
        return NULL;
    }
}

static int report_unknown_option(struct invocation *v, const char *argument)
{
    if (optopt > 0 && optopt < TARGET && strncmp(argument, "--", 2) != 0)
        return usage_error(v, "unknown option '-%c'", optopt);
    if (optopt > 0)
        return usage_error(v, "'%.*s' takes no value", (int)strcspn(argument, "="), argument);
    struct suggestion suggestion = {.typed = pool_copy(&v->pool, argument, strcspn(argument, "="))};
    for (size_t i = 0; option_forms[i].code; i++)
        consider_name(&suggestion, pool_format(&v->pool, "--%s", option_forms[i].name));
    return usage_error(v, "unknown option '%s'%s", suggestion.typed, suggestion_text(&suggestion));
}

/* getopt_long takes any unique prefix, which a later option could make ambiguous. */
static bool is_spelt_out(const char *argument, const struct option_form *form)
{
    return strncmp(argument, "--", 2) != 0 || strcspn(argument + 2, "=") == strlen(form->name);
}

static int read_option(struct invocation *v, int code, char **arguments, bool named)
{
    const char *argument = arguments[optind - (optarg && optarg == arguments[optind - 1] ? 2 : 1)];
    if (code == '?')
        return report_unknown_option(v, argument);
    if (code == ':')
        return usage_error(v, "'%s' needs a value", argument);
    const struct option_form *form = option_forms;
    while (form->code != code)
        form++;
    optopt = 0;
    if (!is_spelt_out(argument, form))
        return report_unknown_option(v, argument);
    if (code == 'h' || code == SHOW_VERSION) {
        if (code == 'h')
            print_help(named ? (int)v->command : -1);
        else
            puts("gkc " PACKAGE_VERSION);
        return EXIT_SUCCESS;
    }
    if (!(form->commands >> v->command & 1))
        return usage_error(v, "'gkc %s' does not take --%s%s", command_names[v->command],
                           form->name,
                           v->command == RUN && code == 'o' ? "; use --out NAME=FILE"
                           : named                          ? ""
                                                            : "; another command must come first");
    if ((form->commands & 1 << COMPILE) && (form->commands & 1 << RUN) && code != WEIGHTS &&
        code != QUIET && (code != SET || v->command == EXPLAIN))
        v->compiler_option = form->name;
    v->compiler_option = code == DEPFILE ? form->name : v->compiler_option;
    if (code >= JSON && code <= AS_HEADER && v->format &&
        (int)v->format != FORMAT_JSON + code - JSON)
        return usage_error(v, "a report has one form, so --%s is one too many", form->name);
    const char *wanted = apply_option(v, code, optarg ? optarg : "");
    if (!wanted)
        return -1;
    const char *odd = find_odd_character(optarg, strlen(optarg));
    return usage_error(v, "--%s takes %s, not '%s'%s", form->name, wanted, optarg,
                       code == TARGET ? suggest_target(&v->pool, optarg)
                       : odd          ? pool_format(&v->pool, "; it has the character %s",
                                                    character_text(odd, strlen(odd)).text)
                                      : "");
}

static int check_devices_usage(struct invocation *v, const char *input)
{
    if (input)
        return usage_error(v, "'gkc devices' takes no input file, but '%s' is given", input);
    if (v->format != FORMAT_YAML && (v->names_gpu || v->runtime.backend != GKRT_BACKEND_AUTO))
        return usage_error(v, "--backend and --device choose what --yaml measures");
    if (v->names_gpu && v->runtime.backend == GKRT_BACKEND_HOST)
        return usage_error(v, "--device names a GPU, but --backend is host");
    return -1;
}

static bool is_graph_or_plan(const char *word)
{
    return has_suffix(word, ".gk") || is_plan_file(word);
}

/* The name and the file may come in either order. Alone, the name goes with the only plan here. */
static int take_subject(struct invocation *v, char **words, int count)
{
    glob_t found = {0};
    if (count == 1 && !is_graph_or_plan(words[0]) && glob("*.gkp", 0, NULL, &found) == 0 &&
        found.gl_pathc == 1) {
        v->subject = words[0];
        v->input = pool_format(&v->pool, "%s", found.gl_pathv[0]);
    } else if (count == 2) {
        bool is_swapped = is_graph_or_plan(words[1]) && !is_graph_or_plan(words[0]);
        v->input = words[is_swapped];
        v->subject = words[!is_swapped];
    }
    globfree(&found);
    return v->subject ? -1
                      : usage_error(v, "give a file and a name; usage: gkc explain %s",
                                    command_forms[EXPLAIN].arguments);
}

static const char *usual_output(struct invocation *v)
{
    const char *name = base_name(v->input);
    size_t suffix = has_suffix(name, ".gk") ? 3 : has_suffix(name, ".gkp") ? 4 : 0;
    return pool_format(&v->pool, "%.*s%s", (int)(strlen(name) - suffix), name,
                       v->emits_c ? "_plan.c" : ".gkp");
}

int read_command_line(int count, char **arguments, struct invocation *v)
{
    *v = (struct invocation){.compile = usual_compile_options(),
                             .runtime.size = sizeof v->runtime,
                             .repeat = 1,
                             .io.pool = &v->pool,
                             .diagnostics.stream = stderr};
    struct suggestion suggestion = {0};
    int command = count > 1 ? find_word(command_names, arguments[1], &suggestion) : -1;
    bool named = command >= 0;
    v->command = named ? (enum command)command : COMPILE;
    struct option options[SHOW_VERSION + 2] = {0}; /* each has its own code, and that is the last */
    for (size_t i = 0; option_forms[i].code; i++)
        options[i] = (struct option){option_forms[i].name,
                                     option_forms[i].value ? required_argument : no_argument, NULL,
                                     option_forms[i].code};
    count -= named;
    arguments += named;
    for (int code; (optarg = NULL,
                   code = getopt_long(count, arguments, ":o:D:I:W:h", options, NULL)) != -1;) {
        int status = read_option(v, code, arguments, named);
        if (status >= 0)
            return status;
    }
    if (v->compile.goal.in_flight > 1 && !overlaps_runs(v->compile.goal.objective))
        return usage_error(v, "--in-flight needs --objective throughput or pipeline");
    if (v->check + v->hash + (v->io.batch.count > 0) > 1)
        return usage_error(v, "give only one of --check, --hash and --frames");
    if (v->profile && v->format != FORMAT_HTML)
        return usage_error(v, "--profile goes with --html");
    if (v->compile.depfile && v->command != COMPILE && !v->output && !v->compile.depfile_target)
        return usage_error(
            v, "--depfile needs -o or --depfile-target, to name what depends on the files");
    if (v->compile.depfile && v->output && strcmp(v->compile.depfile, v->output) == 0)
        return usage_error(v, "--depfile and -o name the same file");
    if (v->compile.depfile_target && !v->compile.depfile)
        return usage_error(v, "--depfile-target goes with --depfile");
    if (v->prefix && v->command != HEADER && !v->emits_c && v->format != FORMAT_HEADER)
        return usage_error(v, "--prefix is for the names in C that gkc writes");
    if (v->command == DEVICES)
        return check_devices_usage(v, arguments[optind]);
    if (optind == count)
        return usage_error(v, "no input file; usage: gkc %s %s", command_names[v->command],
                           command_forms[v->command].arguments);
    v->input = arguments[optind];
    v->prefix = v->prefix ? v->prefix : prefix_for(&v->pool, v->input);
    if (!v->output && v->command == COMPILE)
        v->output = usual_output(v);
    if (v->command == EXPLAIN)
        return take_subject(v, arguments + optind, count - optind);
    bool is_alone = optind + 1 == count;
    if (!named && !is_alone && word_index(command_names, v->input) >= 0)
        return usage_error(v, "the command comes first, as in 'gkc %s ...'", v->input);
    /* Alone, a bare word is a file, unless there is none and it is nearly a command. */
    if (!named && !strpbrk(v->input, "./") &&
        (!is_alone || (suggestion.best && access(v->input, F_OK) != 0)))
        return usage_error(v, "there is no command '%s'%s", v->input, suggestion_text(&suggestion));
    if (is_alone)
        return -1;
    return usage_error(v, "there is one input file, but both '%s' and '%s' are given", v->input,
                       arguments[optind + 1]);
}
