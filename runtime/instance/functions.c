/* Calls of `function`s on either back end, and the state that their `open` and `setup` make at
 * load.
 *
 * State is shared within a track, which is a set of ops that never run at once: one stream across
 * all entries, or one stream of a body. A body's first stream continues its owner's track. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/gkrt_call.h"
#include "runtime/instance/arguments.h"
#include "runtime/instance/control.h"

typedef int function_caller(gk_host_function *function, void **arguments, gkrt_call *call);

/* What one `open` or `setup` made. */
struct gk_function_state {
    struct gk_function_state *next;
    uint64_t track;
    gk_host_function *opener; /* for an `open` */
    const struct gkp_op *op;  /* for a `setup`: the first that needed it */
    uint32_t place;
    void *made;
    void (*release)(void *made);
    uint64_t sizes; /* of a setup for one size: a hash of its kernel and its integers */
    bool is_kept;   /* and then whether a graph of the caller's may use it */
};

struct gk_bound_function {
    function_caller *caller;
    gk_host_function *function;
    void *library, *state, *user;
    size_t workspace_bytes;
    struct gk_workspace *asked; /* NULL unless it is asked for its workspace */
    uint64_t question;          /* a hash of the arguments that it last answered for, or 0 */
    const char *(*take_stray_call)(void); /* NULL unless gkc linked it with the CUDA runtime */
    gk_host_function *setup;              /* if it has one for each size */
    uint64_t track;
};

static int call_opener(gk_host_function *function, void **arguments, gkrt_call *call)
{
    (void)arguments;
    return ((int (*)(gkrt_call *))function)(call);
}

/* Completes `call`, and leaves in it what the function set. */
static gkrt_status invoke(const struct gk_bound_function *bound, void **arguments, gkrt_call *call)
{
    char message[GK_MESSAGE_SIZE / 2];
    message[0] = '\0';
    call->size = sizeof *call;
    call->workspace_bytes = bound->workspace_bytes;
    call->library = bound->library;
    call->state = bound->state;
    call->user = bound->user;
    call->message = message;
    call->message_bytes = sizeof message;
    int result = bound->caller(bound->function, arguments, call);
    call->message = NULL;
    if (result == 0)
        return GKRT_OK;
    return message[0] ? GK_FAIL(GKRT_RUN_FAILED, "%.*s", (int)sizeof message, message)
                      : GK_FAIL(GKRT_RUN_FAILED, "it returned %d", result);
}

/* A size may depend on the values, and on which tensors there are, but not on their addresses. */
static uint64_t hash_question(const gkrt_plan *plan, const struct gkp_op *op, void **arguments)
{
    const struct gkp_parameter *p =
        plan->parameters.at + plan->kernels.at[op->kernel].parameters.first;
    uint64_t hash = 0;
    for (uint32_t i = 1; i < op->arguments.count; i++) {
        uint64_t words[3] = {hash, p[i].is_tensor && *(void **)arguments[i]};
        if (!p[i].is_tensor)
            memcpy(words + 1, arguments[i], gk_types[p[i].type].size);
        hash = gk_hash(words, sizeof words);
    }
    return hash | 1;
}

static gkrt_status ask(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                       void *stream)
{
    struct gk_bound_function *bound = &instance->functions[op - instance->plan->ops.at];
    uint64_t question = hash_question(instance->plan, op, arguments);
    gkrt_call call = {.stream = stream};
    if (question != bound->question) {
        bound->workspace_bytes = bound->question = 0;
        GK_TRY(GK_EXPLAIN(invoke(bound, arguments, &call), "asking for its workspace"));
        bound->workspace_bytes =
            call.needed_bytes > call.workspace_bytes ? call.needed_bytes : call.workspace_bytes;
        if (bound->workspace_bytes > GKP_MAX_BYTES)
            return GK_FAIL(GKRT_NO_MEMORY, "it asks for %zu bytes of workspace",
                           bound->workspace_bytes);
        bound->question = question;
    }
    if (bound->asked->wanted < bound->workspace_bytes)
        bound->asked->wanted = bound->workspace_bytes;
    return GKRT_OK;
}

gkrt_status gk_run_function(const gkrt_instance *instance, const struct gkp_op *op,
                            void **arguments, void *stream)
{
    const struct gk_bound_function *bound = &instance->functions[op - instance->plan->ops.at];
    gkrt_call call = {.stream = stream, .workspace = *(void **)arguments[0]};
    GK_TRY(gk_prepare_function(instance, op, false));
    if (bound->asked) {
        GK_TRY(ask(instance, op, arguments, stream));
        GK_TRY(gk_fit_workspace(instance, bound->asked));
        call.workspace = bound->asked->memory.start;
    }
    return invoke(bound, arguments, &call);
}

const char *gk_take_stray_call(const gkrt_instance *instance, const struct gkp_op *op)
{
    const struct gk_bound_function *bound = &instance->functions[op - instance->plan->ops.at];
    return bound->take_stray_call ? bound->take_stray_call() : NULL;
}

/* What a `setup` is given: an argument that may change from call to call is zeros, but for the
 * integers of a call that has a setup for each size. */
static void *fixed_argument(const gkrt_instance *instance, const struct gkp_op *op, uint32_t i)
{
    static const union gk_slot zeros;
    const struct gkp_argument *a = &instance->plan->arguments.at[op->arguments.first + i];
    bool is_size = (op->flags & GKP_OP_SIZED) && gk_is_integral(a->type);
    return a->is_tensor ||
                   (instance->plan->expressions.at[a->index].operation > GKP_REAL && !is_size)
               ? (void *)&zeros
               : gk_op_arguments(instance, op)[i];
}

static bool have_same_setup(const gkrt_instance *instance, const struct gkp_op *a,
                            const struct gkp_op *b)
{
    const struct gkp_op *ops = instance->plan->ops.at;
    bool same = a->kernel == b->kernel && instance->functions[a - ops].workspace_bytes ==
                                              instance->functions[b - ops].workspace_bytes;
    for (uint32_t i = 0; same && i < a->arguments.count; i++)
        same = memcmp(fixed_argument(instance, a, i), fixed_argument(instance, b, i),
                      GK_MAX_ELEMENT_SIZE) == 0;
    return same;
}

static void *stream_at(const gkrt_instance *instance, uint32_t place)
{
    return place ? instance->places[place].stream : instance->stream->native;
}

static gkrt_status make_state(const gkrt_instance *instance, const struct gk_bound_function *maker,
                              struct gk_function_state *state)
{
    GK_LOCAL_HEAP(heap);
    uint32_t place = state->place, count = state->op ? state->op->arguments.count : 0;
    void **arguments;
    GK_TRY_NEW(&heap, arguments, count);
    for (uint32_t i = 0; i < count; i++)
        arguments[i] = fixed_argument(instance, state->op, i);
    gkrt_call call = {.stream = stream_at(instance, place)};
    gkrt_status status = GK_IN(&instance->places[place].context, invoke(maker, arguments, &call));
    state->made = state->op ? call.state : call.library;
    state->release = call.release;
    if (status != GKRT_OK) {
        gk_add_context("its %s fails", state->op ? "setup" : "library's open");
        return GKRT_LOAD_FAILED;
    }
    if (state->op && !maker->asked && call.needed_bytes > maker->workspace_bytes)
        return GK_FAIL(GKRT_LOAD_FAILED, "it needs %zu bytes of workspace on %s, but declares %zu",
                       call.needed_bytes, instance->places[place].module->device_name,
                       maker->workspace_bytes);
    return GKRT_OK;
}

/* Finds the state for the key, calling `maker` if there is none yet. */
static gkrt_status share_state(gkrt_instance *instance, const struct gk_bound_function *maker,
                               struct gk_function_state key, void **made)
{
    struct gk_function_state *state = instance->states;
    while (state && !(state->track == key.track && state->opener == key.opener &&
                      (!key.op || have_same_setup(instance, state->op, key.op))))
        state = state->next;
    if (!state) {
        GK_TRY_NEW(&instance->heap, state, 1);
        *state = key;
        state->next = instance->states;
        instance->states = state;
        GK_TRY(make_state(instance, maker, state));
    }
    *made = state->made;
    return GKRT_OK;
}

static void release_state(const gkrt_instance *instance, const struct gk_function_state *state)
{
    if (state->release)
        GK_CLEAN_UP_IN(&instance->places[state->place].context, state->release(state->made));
}

/* The list is shared by the host's threads. A track is used by one at a time. */
static gkrt_status find_sized_state(gkrt_instance *instance, const struct gkp_op *op,
                                    struct gk_function_state **found)
{
    struct gk_bound_function maker = instance->functions[op - instance->plan->ops.at];
    struct gk_function_state key = {
        .track = maker.track, .op = op, gk_place_of(instance, op), .sizes = op->kernel};
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        uint64_t words[3] = {key.sizes};
        memcpy(words + 1, fixed_argument(instance, op, i), GK_MAX_ELEMENT_SIZE);
        key.sizes = gk_hash(words, sizeof words);
    }
    for (*found = instance->sized_states; *found; *found = (*found)->next)
        if ((*found)->track == key.track && (*found)->sizes == key.sizes)
            return GKRT_OK;
    maker.function = maker.setup;
    maker.state = NULL;
    gkrt_status status = make_state(instance, &maker, &key);
    if (status == GKRT_OK && key.place != GKP_ON_HOST)
        status = gk_finish(instance->backend, stream_at(instance, key.place));
    if (status != GKRT_OK || !(*found = malloc(sizeof key))) {
        release_state(instance, &key);
        return status == GKRT_OK ? GK_OUT_OF_MEMORY() : GKRT_RUN_FAILED;
    }
    **found = key;
    (*found)->next = instance->sized_states;
    while (!atomic_compare_exchange_weak(&instance->sized_states, &(*found)->next, *found))
        continue;
    instance->sized_count++;
    return GKRT_OK;
}

gkrt_status gk_prepare_function(const gkrt_instance *instance, const struct gkp_op *op, bool keeps)
{
    struct gk_bound_function *bound = &instance->functions[op - instance->plan->ops.at];
    uint32_t workspace = gk_argument_access(instance->plan, op, 0)->buffer;
    struct gk_function_state *state;
    if (gk_varies(instance->plan, workspace))
        bound->workspace_bytes =
            gk_shape_of(instance->plan, workspace, instance->values, false).bytes;
    if (!bound->setup)
        return GKRT_OK;
    GK_TRY(find_sized_state((gkrt_instance *)instance, op, &state));
    bound->state = state->made;
    state->is_kept |= keeps;
    return GKRT_OK;
}

/* About half stay, so sizes that come in a long cycle still find some of theirs. */
void gk_release_sized_states(gkrt_instance *instance, bool all)
{
    struct gk_function_state *state = instance->sized_states, *next;
    instance->sized_states = NULL;
    instance->sized_count = 0;
    for (; state; state = next) {
        next = state->next;
        bool stays = !all && (state->sizes >> instance->value_epoch % 64 & 1);
        if ((state->is_kept && !all) || stays) {
            instance->sized_count += !state->is_kept;
            state->next = instance->sized_states;
            instance->sized_states = state;
        } else {
            release_state(instance, state);
            free(state);
        }
    }
}

static gkrt_status find_supplied(const gkrt_options *options, const char *name, bool on_host,
                                 struct gk_bound_function *bound)
{
    for (size_t i = 0; i < options->function_count; i++) {
        const gkrt_function *f = &options->functions[i];
        bound->function = on_host ? f->host : f->cuda;
        bound->user = f->user;
        if (bound->function && f->name && strcmp(f->name, name) == 0)
            return GKRT_OK;
    }
    return GK_FAIL(GKRT_NOT_FOUND,
                   "the application must supply the function '%s' for %s, among the `functions` of "
                   "gkrt_options",
                   name, on_host ? "the host" : "CUDA");
}

static gkrt_status find_code(gkrt_instance *instance, struct gk_loaded_module *module,
                             const struct gkp_function *code, struct gk_bound_function *bound)
{
    GK_TRY(gk_resolve(module, code->caller, &bound->caller));
    if (code->call.image == GKP_NONE)
        return find_supplied(&instance->options, gk_string(instance->plan, code->call.symbol),
                             code->backend == GKP_HOST, bound);
    GK_TRY(gk_resolve(module, code->call, &bound->function));
    void *watcher = dlsym(module->objects[code->call.image].handle, "gk_take_stray_call");
    memcpy(&bound->take_stray_call, &watcher, sizeof watcher);
    instance->uses_mpi |= dlsym(module->objects[code->call.image].handle, "std_comm_job") != NULL;
    return GKRT_OK;
}

static gkrt_status bind_function(gkrt_instance *instance, const struct gkp_op *op, uint64_t track)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_loaded_module *module = gk_module_of(instance, op);
    uint32_t backend = module->place == GKP_ON_HOST ? GKP_HOST : instance->target->backend;
    const struct gkp_function *code = plan->functions.at, *end = code + plan->functions.count;
    while (code < end && (code->kernel != op->kernel || code->backend != backend))
        code++;
    if (code == end)
        return GK_FAIL(GKRT_UNSUPPORTED, "the plan has no code for it");
    struct gk_bound_function *bound = &instance->functions[op - plan->ops.at];
    struct gk_bound_function maker = {.caller = call_opener};
    GK_TRY(find_code(instance, module, code, bound));
    if (plan->kernels.at[op->kernel].is_function == GKP_ASKED)
        GK_TRY(gk_find_workspace(instance, track, module->place, &bound->asked));
    bound->workspace_bytes = gk_access_elements(plan, gk_argument_access(plan, op, 0));
    if (code->open.image != GKP_NONE) {
        GK_TRY(gk_resolve(module, code->open, &maker.function));
        GK_TRY(share_state(instance, &maker,
                           (struct gk_function_state){
                               .track = track, .place = module->place, .opener = maker.function},
                           &bound->library));
    }
    if (code->setup.image == GKP_NONE)
        return GKRT_OK;
    bound->track = track;
    if (op->flags & GKP_OP_SIZED) {
        instance->most_sized += GK_MOST_SIZES;
        return gk_resolve(module, code->setup, &bound->setup);
    }
    maker = *bound;
    GK_TRY(gk_resolve(module, code->setup, &maker.function));
    return share_state(instance, &maker,
                       (struct gk_function_state){.track = track, .place = module->place, .op = op},
                       &bound->state);
}

/* Stream 0 is on `first_track`, and each other stream s on the track `others` + s. */
static gkrt_status bind_block(gkrt_instance *instance, uint32_t block, uint64_t first_track,
                              uint64_t others)
{
    const gkrt_plan *plan = instance->plan;
    GK_EACH_OP(op, plan, plan->blocks.at[block].ops) {
        uint64_t track = op->stream ? others + op->stream : first_track;
        if (gk_calls_function(plan, op))
            GK_TRY(
                GK_EXPLAIN(bind_function(instance, op, track), "%s", gk_op_label(plan, op).text));
        for (int side = 0; side < 2; side++) {
            uint32_t body = gk_body_of(plan, op, side);
            if (body != GKP_NONE)
                GK_TRY(bind_block(instance, body, track, (uint64_t)body * GKP_MAX_STREAMS));
        }
    }
    return GKRT_OK;
}

/* A call that cannot be asked with the scalars' first values is asked when it is first made. */
static gkrt_status size_workspaces(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target)) {
        uint32_t place = gk_place_of(instance, op);
        if (instance->functions[op - plan->ops.at].asked && !(op->flags & GKP_OP_SIZED) &&
            gk_passings_of(plan, op->kernel).count == 0 &&
            gk_check_op(instance, gk_applied(instance), op, GKRT_RUN_FAILED, GKRT_RUN_FAILED) ==
                GKRT_OK)
            (void)GK_IN(
                &instance->places[place].context,
                ask(instance, op, gk_op_arguments(instance, op), stream_at(instance, place)));
    }
    for (struct gk_workspace *w = instance->workspaces; w; w = w->next)
        GK_TRY(gk_fit_workspace(instance, w));
    return GKRT_OK;
}

gkrt_status gk_open_functions(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    bool has_functions = false;
    for (size_t i = 0; i < plan->kernels.count; i++)
        has_functions |= plan->kernels.at[i].is_function;
    if (!has_functions)
        return GKRT_OK;
    GK_TRY_NEW(&instance->heap, instance->functions, plan->ops.count);
    for (uint32_t i = 0; i < instance->target->entries.count; i++)
        GK_TRY(bind_block(instance, instance->target->blocks.first + i, 0, 0));
    return size_workspaces(instance);
}

void gk_close_functions(gkrt_instance *instance)
{
    gk_release_sized_states(instance, true);
    for (const struct gk_function_state *state = instance->states; state; state = state->next)
        release_state(instance, state);
}
