#include "compiler/toolchain/dispatchers.h"

#include "compiler/ptx/members.h"
#include "compiler/ptx/prepare.h"
#include "runtime/plan/move.h"

static const char move_symbol[] = "gkrt_move";

/* Parses each image once. */
struct sources {
    struct code *code;
    struct pool pool;
    const struct ptx_module **modules; /* by image */
};

static struct sources open_sources(struct code *code)
{
    struct sources s = {code, .modules = NULL};
    s.modules = POOL_ARRAY(&s.pool, const struct ptx_module *, code->images.count);
    return s;
}

static struct ptx_member survey_binding(struct sources *s, const struct kernel *kernel,
                                        const struct binding *b, bool prepared)
{
    const char *ptx = s->code->images.items[b->image].source.ptx;
    if (ptx && !s->modules[b->image])
        s->modules[b->image] = parse_ptx(&s->pool, ptx);
    if (!s->modules[b->image])
        return (struct ptx_member){.obstacle = "gkc does not have its PTX"};
    string_list tensors = {0};
    EACH(use, kernel->globals)
        POOL_PUSH(&s->pool, tensors, use->global->symbols[CUDA_CODE]);
    struct ptx_member member =
        survey_member(&s->pool, s->modules[b->image], prepared ? b->prepared : b->symbol, &tensors);
    uint32_t *shared = &s->code->kernels.items[kernel->number].merged_shared;
    *shared = MAX(*shared, member.dynamic_offset);
    member.name = b->symbol;
    member.is_prepared = prepared;
    return member;
}

#define EACH_CUDA_BINDING(b, code)                                                         \
    for (const struct binding *b = (code)->bindings.items + ((code)->host_kernel != NULL); \
         b < (code)->bindings.items + (code)->bindings.count; b++)

/* A dispatcher is assembled with none of its members' flags. For a source, all that matter are in
 * its PTX already, but for those that go to ptxas, as `fmad` does. */
static bool has_assembler_flags(const struct library *library)
{
    bool has_ptx_file = false, found = false;
    EACH(file, library->files[CUDA_CODE])
        has_ptx_file |= has_suffix(file->path, ".ptx");
    EACH(flag, library->flags[CUDA_CODE])
        found |= has_ptx_file || strstr(*flag, "ptxas") || strstr(*flag, "options-file") ||
                 has_prefix(*flag, "-optf");
    return found;
}

static bool may_forbid_contraction(const struct library *library)
{
    static const char *const variables[] = {"NVCC", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"};
    bool found = false;
    EACH(flag, library->flags[CUDA_CODE])
        found |= strstr(*flag, "fmad") != NULL;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *flags = getenv(variables[i]);
        found |= flags && strstr(flags, "fmad");
    }
    return found;
}

void survey_members(const struct ir_context *context, struct code *code)
{
    struct sources s = open_sources(code);
    EACH(kernel, context->used_kernels) {
        if (!cuda_code_of(code, *kernel) || (*kernel)->library->is_generated)
            continue;
        struct kernel_code *own = &code->kernels.items[(*kernel)->number];
        if (has_assembler_flags((*kernel)->library))
            own->merge_obstacle = "its library has flags for the assembler";
        EACH_CUDA_BINDING(b, own) {
            struct ptx_member member = survey_binding(&s, *kernel, b, false);
            if (member.contracts && may_forbid_contraction((*kernel)->library))
                member.obstacle = "it has inline arithmetic that --fmad applies to";
            own->merge_obstacle = own->merge_obstacle ? own->merge_obstacle : member.obstacle;
        }
    }
    pool_free(&s.pool);
}

static struct ptx_member move_member(struct sources *s, uint32_t architecture, bool waits)
{
    const char *symbol = move_symbol,
               *text = pool_format(
                   &s->pool,
                   ".version 7.0\n.target sm_%d\n.address_size 64\n.visible .entry %s)\n{\n%s",
                   FIRST_RETARGETABLE, gk_move_parameters, gk_move_body);
    const struct ptx_module *m = parse_ptx(&s->pool, text);
    waits &= architecture >= FIRST_WITH_DEPENDENT_LAUNCH;
    if (waits) {
        struct preparation prepared =
            prepare_ptx(&s->pool, m, &(copy_requests){&(struct copy_request){symbol, true}, 1, 1},
                        s->code->has_gates);
        m = parse_ptx(&s->pool, prepared.text);
        symbol = prepared.copies.items->symbol;
    }
    struct ptx_member member = survey_member(&s->pool, m, symbol, &(string_list){0});
    member.name = move_symbol;
    member.is_prepared = waits;
    return member;
}

/* The newest code that such a GPU runs. */
static struct ptx_member kernel_member(struct sources *s, struct member_request request,
                                       uint32_t architecture)
{
    const struct kernel_code *code = &s->code->kernels.items[request.kernel->number];
    const struct image *images = s->code->images.items;
    const struct binding *best = NULL;
    EACH_CUDA_BINDING(b, code)
        if (images[b->image].architecture <= architecture &&
            (!best || images[b->image].architecture > images[best->image].architecture))
            best = b;
    if (!best)
        return (struct ptx_member){.obstacle = "it has no code for this GPU"};
    struct ptx_member member =
        survey_binding(s, request.kernel, best, request.waits && best->prepared);
    member.number = request.kernel->number + 1;
    return member;
}

static void add_image(struct sources *s, struct code *code,
                      const struct dispatcher_request *request, struct image image)
{
    struct dispatcher *dispatcher = &code->dispatchers.items[code->dispatchers.count - 1];
    EACH(b, dispatcher->bindings) {
        const struct image *other = &code->merged_images.items[b->image];
        if (other->kind == image.kind && other->architecture == image.architecture)
            return;
    }
    struct ptx_member *members = POOL_ARRAY(&s->pool, struct ptx_member, request->members.count);
    bool all_wait = true, is_generated = true;
    for (size_t i = 0; i < request->members.count; i++) {
        struct member_request own = request->members.items[i];
        members[i] = own.kernel ? kernel_member(s, own, image.architecture)
                                : move_member(s, image.architecture, own.waits);
        all_wait &= members[i].is_prepared == own.waits;
        is_generated &= !own.kernel || own.kernel->library->is_generated;
        if (members[i].obstacle)
            return;
    }
    struct dispatcher_text text = write_dispatcher(&code->pool, members, request->members.count,
                                                   request->table_size, request->registers);
    POOL_PUSH(&code->pool, dispatcher->bindings,
              (struct binding){(uint32_t)code->merged_images.count, NONE, text.symbol,
                               .prepared = all_wait ? text.symbol : NULL});
    POOL_PUSH(&code->pool, code->merged_images,
              (struct image){"(merged)", image.kind, image.architecture,
                             .source = {.ptx = text.ptx,
                                        .architecture = {.number = image.architecture},
                                        .is_generated = is_generated}});
}

static void add_dispatcher(struct sources *s, struct code *code,
                           const struct dispatcher_request *request)
{
    POOL_PUSH(&code->pool, code->dispatchers,
              (struct dispatcher){.table_size = request->table_size});
    EACH(member, request->members)
        if (member->kernel) {
            EACH_CUDA_BINDING(b, &code->kernels.items[member->kernel->number])
                add_image(s, code, request, code->images.items[b->image]);
        }
    /* Copies and fills alone must not need the toolkit, so the driver assembles them. */
    static const uint32_t generations[] = {FIRST_RETARGETABLE, FIRST_WITH_DEPENDENT_LAUNCH};
    if (request->members.count == 1 && !request->members.items->kernel)
        for (size_t i = 0; i < COUNT_OF(generations); i++)
            add_image(s, code, request,
                      (struct image){.kind = GKP_PTX, .architecture = generations[i]});
}

void write_dispatchers_of(struct code *code, const struct dispatcher_request *requests,
                          size_t count)
{
    struct sources s = open_sources(code);
    for (size_t i = 0; i < count; i++)
        add_dispatcher(&s, code, &requests[i]);
    pool_free(&s.pool);
}
