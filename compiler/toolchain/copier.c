#include "compiler/toolchain/copier.h"

#include "compiler/ptx/contraction.h"
#include "compiler/ptx/prepare.h"
#include "compiler/toolchain/builder.h"

static struct loading list_loads(struct pool *pool, const struct kernel *kernel)
{
    struct loading l = {.loads_grid = loads_grid(kernel), .is_bounded = kernel->grid_is_bounded};
    for (uint32_t i = 0; i < kernel->parameter_count;
         i = next_passed(kernel, i), l.parameter_count++)
        EACH_PASSING(p, kernel) {
            const struct kernel_parameter *own = &kernel->parameters[p->parameter];
            if (p->kind == GKP_PASS_VALUE && p->parameter >= i &&
                p->parameter < next_passed(kernel, i))
                POOL_PUSH(
                    pool, l.loads,
                    (struct ptx_load){l.parameter_count, own->offset, parameter_size(own), false});
        }
    return l;
}

/* The name says all that the copy depends on, so variants that need the same one share it. */
static const char *name_copy(struct pool *pool, const struct loading *l, const char *original)
{
    const char *name = !l->is_fed ? "gkc_loading_" : l->loads_early ? "gkc_fed_" : "gkc_fed_late_";
    EACH(load, l->loads)
        name = pool_format(pool, "%s%u_%u_%u_", name, load->parameter, load->offset,
                           load->is_added ? 0 : load->size);
    return pool_format(pool, "%s%s_%s", name,
                       !l->loads_grid  ? ""
                       : l->is_bounded ? "b"
                                       : "g",
                       original);
}

struct extended_image {
    const struct ptx_module *module;
    struct string_set symbols;
    string_list copies;
};

struct copier {
    struct code *code;
    struct pool scratch;
    struct extended_image *images;
    size_t image_count;
    struct string_set tried; /* a kernel and a name of a fed copy */
    VECTOR(bool) answers;
    VECTOR(const struct kernel *) feeders; /* that are new */
    ptx_statement_list feeder_texts;
};

struct copier *open_copier(struct code *code)
{
    struct copier *c = NEW_ARRAY(struct copier, 1);
    c->code = code;
    c->image_count = code->images.count;
    c->images = POOL_ARRAY(&c->scratch, struct extended_image, c->image_count);
    return c;
}

static const struct ptx_module *module_of(struct copier *c, uint32_t image)
{
    const char *ptx = c->code->images.items[image].source.ptx;
    if (!c->images[image].module && ptx)
        c->images[image].module = parse_ptx(&c->scratch, ptx);
    return c->images[image].module;
}

/* Returns the copy's symbol, or NULL. It is added to the image only if `keeps`. */
static const char *make_copy(struct copier *c, uint32_t image, const char *original,
                             const struct loading *l, bool keeps, bool *all_loop)
{
    struct extended_image *own = &c->images[image];
    const char *symbol = name_copy(&c->code->pool, l, original);
    bool loops;
    const char *text = module_of(c, image) ? write_loading_copy(&c->scratch, own->module, original,
                                                                symbol, l, &loops)
                                           : NULL;
    if (!text)
        return NULL;
    *all_loop &= loops;
    if (keeps && !find_ptx_function(own->module, ptx_span(symbol)) &&
        add_to_set(&c->scratch, &own->symbols, symbol, strlen(symbol)) == own->copies.count)
        POOL_PUSH(&c->scratch, own->copies, text);
    return symbol;
}

/* A launch is the same for every image, so either all get a copy or none does. */
static void bind_copies(struct copier *c, const struct kernel *kernel)
{
    struct kernel_code *code = &c->code->kernels.items[kernel->number];
    struct binding *first = code->bindings.items + (code->host_kernel != NULL),
                   *end = code->bindings.items + code->bindings.count;
    struct loading l = list_loads(&c->scratch, kernel), prepared = l;
    bool loops = true;
    prepared.must_wait = true;
    for (const struct binding *b = first; b < end; b++)
        code->host_loads |= !make_copy(c, b->image, b->symbol, &l, false, &loops);
    for (struct binding *b = first; b < end; b++) {
        b->symbol =
            code->host_loads ? b->symbol : make_copy(c, b->image, b->symbol, &l, true, &loops);
        b->prepared = b->prepared && !code->host_loads
                          ? make_copy(c, b->image, b->prepared, &prepared, true, &loops)
                          : NULL;
    }
    code->loops = loops && !code->host_loads;
}

/* A float that is in a register may be rounded differently from one that is a parameter. */
static bool may_round_otherwise(struct copier *c, const struct kernel *kernel,
                                const struct binding *b, const struct loading *l)
{
    const struct ptx_module *m = module_of(c, b->image);
    bool has_float = false;
    for (uint32_t i = 0, real = 0; i < kernel->parameter_count; i = next_passed(kernel, i), real++)
        EACH(load, l->loads)
            for (uint32_t k = i; load->parameter == real && k < next_passed(kernel, i); k++)
                has_float |= kernel->parameters[k].mode == MODE_VALUE &&
                             !gk_is_integral(kernel->parameters[k].type);
    return has_float && !kernel->library->is_generated &&
           find_contraction(m, find_ptx_function(m, ptx_span(b->symbol))) == CONTRACTION_VARIES;
}

static const char *key_of(struct copier *c, const struct kernel *kernel, const struct loading *l)
{
    return name_copy(&c->scratch, l, pool_format(&c->scratch, "%u", kernel->number));
}

bool can_have_fed_copy(struct copier *c, const struct kernel *kernel, const struct loading *l)
{
    const struct kernel_code *code = cuda_code_of(c->code, kernel);
    const char *key = key_of(c, kernel, l);
    size_t known = add_to_set(&c->scratch, &c->tried, key, strlen(key));
    if (known < c->answers.count)
        return c->answers.items[known];
    bool can = true, loops = true;
    for (size_t i = code->host_kernel != NULL; can && i < code->bindings.count; i++) {
        const struct binding *b = &code->bindings.items[i];
        can = make_copy(c, b->image, b->symbol, l, false, &loops) &&
              !may_round_otherwise(c, kernel, b, l);
    }
    POOL_PUSH(&c->scratch, c->answers, can);
    return can;
}

/* Gives the kernel a number, and room for its code. */
static struct kernel_code *add_kernel(struct ir_context *context, struct code *code,
                                      struct kernel *kernel, struct kernel_code own)
{
    kernel->number = (uint32_t)context->used_kernels.count;
    POOL_PUSH(&context->pool, context->used_kernels, kernel);
    POOL_PUSH(&code->pool, code->kernels, own);
    return &code->kernels.items[kernel->number];
}

/* Tuning schedules a graph many times, and keeps its code. */
static struct kernel **find_added(struct code *code, const char *key)
{
    size_t known = add_to_set(&code->pool, &code->added_keys, key, strlen(key));
    if (known == code->added_kernels.count)
        POOL_PUSH(&code->pool, code->added_kernels, NULL);
    return &code->added_kernels.items[known];
}

const struct kernel *add_fed_copy(struct copier *c, struct ir_context *context,
                                  const struct kernel *kernel, const struct loading *l)
{
    struct kernel **copy = find_added(c->code, key_of(c, kernel, l));
    if (*copy)
        return *copy;
    struct kernel_code original = c->code->kernels.items[kernel->number], made = original;
    struct loading prepared = *l;
    prepared.must_wait = made.loops = true;
    made.host_kernel = NULL;
    memset(&made.bindings, 0, sizeof made.bindings);
    for (size_t i = original.host_kernel != NULL; i < original.bindings.count; i++) {
        struct binding b = original.bindings.items[i];
        b.symbol = make_copy(c, b.image, b.symbol, l, true, &made.loops);
        b.prepared =
            b.prepared ? make_copy(c, b.image, b.prepared, &prepared, true, &made.loops) : NULL;
        POOL_PUSH(&c->code->pool, made.bindings, b);
    }
    *copy = POOL_INIT(&context->pool, struct kernel, *kernel);
    (*copy)->runs_as[HOST_CODE] = false;
    add_kernel(context, c->code, *copy, made);
    return *copy;
}

const struct kernel *add_feeder(struct copier *c, struct ir_context *context, const char *text,
                                const struct location *location)
{
    static struct kernel_parameter parameters[] = {{"words", .type = GKRT_U64, .mode = MODE_VALUE},
                                                   {"cell", .type = GKRT_U64, .mode = MODE_VALUE}};
    static struct library library = {"(feeders)", .is_generated = true};
    struct kernel **feeder = find_added(c->code, text);
    if (*feeder)
        return *feeder;
    const char *name = pool_format(&context->pool, "gkc_feeder_%zu", context->used_kernels.count);
    *feeder = POOL_INIT(&context->pool, struct kernel,
                        {name, location, &library, .carveout = GKP_NO_INDEX,
                         .parameters = parameters, .parameter_count = COUNT_OF(parameters)});
    add_kernel(context, c->code, *feeder, (struct kernel_code){0});
    POOL_PUSH(&c->scratch, c->feeders, *feeder);
    parse_ptx_statements(&c->scratch,
                         pool_format(&c->scratch, "\n.visible .entry %s%s", name, text),
                         &c->feeder_texts);
    return *feeder;
}

/* They must not need the toolkit, so the driver assembles them. */
static void add_feeder_images(struct copier *c)
{
    struct code *code = c->code;
    const char *text = pool_format(&code->pool, ".version 7.0\n.target sm_%d\n.address_size 64\n%s",
                                   FIRST_RETARGETABLE, print_ptx(&c->scratch, &c->feeder_texts));
    copy_requests requests = {0};
    EACH(feeder, c->feeders)
        POOL_PUSH(&c->scratch, requests, (struct copy_request){(*feeder)->name, true});
    struct preparation prepared =
        prepare_ptx(&code->pool, parse_ptx(&c->scratch, text), &requests, code->has_gates);
    for (int waits = 0; waits <= code->prepares; waits++) {
        for (size_t i = 0; i < c->feeders.count; i++)
            POOL_PUSH(&code->pool, code->kernels.items[c->feeders.items[i]->number].bindings,
                      (struct binding){(uint32_t)code->images.count, NONE,
                                       c->feeders.items[i]->name,
                                       .prepared = waits ? prepared.copies.items[i].symbol : NULL});
        POOL_PUSH(&code->pool, code->images,
                  (struct image){"(feeders)", GKP_PTX,
                                 waits ? FIRST_WITH_DEPENDENT_LAUNCH : FIRST_RETARGETABLE,
                                 .source.ptx = waits ? prepared.text : text});
    }
}

void close_copier(struct copier *c)
{
    for (size_t i = 0; i < c->image_count; i++) {
        struct image *image = &c->code->images.items[i];
        ptx_statement_list all = {0};
        if (c->images[i].copies.count == 0)
            continue;
        POOL_APPEND(&c->scratch, all, c->images[i].module->statements.items,
                    c->images[i].module->statements.count);
        EACH(text, c->images[i].copies)
            parse_ptx_statements(&c->scratch, *text, &all);
        image->source.ptx = print_ptx(&c->code->pool, &all);
        image->bytes = (struct bytes){0};
    }
    if (c->feeders.count > 0)
        add_feeder_images(c);
    pool_free(&c->scratch);
    free(c);
}

void add_loading_copies(const struct ir_context *context, struct code *code)
{
    struct copier *c = open_copier(code);
    EACH(kernel, context->used_kernels)
        if (needs_loads(*kernel) && cuda_code_of(code, *kernel))
            bind_copies(c, *kernel);
    close_copier(c);
}
