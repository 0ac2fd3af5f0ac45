/* The code behind tensors that are not passed by their address: checks of the real parameters, and
 * the loading copies of CUDA kernels. */
#include "compiler/ptx/loading.h"
#include "compiler/toolchain/builder.h"

static bool is_word_sized(const struct real_parameter *real)
{
    return real->passing == PASSED_SOMEHOW && real->size == sizeof(uint64_t);
}

static bool may_be_named(const struct real_parameter *real, const char *part)
{
    return !real->text || *real->text == '.' || strstr(real->text, part) ||
           strstr(real->text, "void");
}

bool fits_as_passed(const struct kernel_parameter *p, const struct real_parameter *real)
{
    bool is_pointer = real->passing == PASSED_BY_POINTER;
    if (p->passed_as == AS_TEXTURE)
        return is_word_sized(real) ||
               (real->passing == PASSED_BY_VALUE && element_fits(GKRT_U64, real));
    if (p->passed_as == AS_TENSOR_MAP)
        return is_pointer ? may_be_named(real, "TensorMap")
                          : is_word_sized(real) || real->size == GKP_TENSOR_MAP_BYTES ||
                                (real->size == 0 && may_be_named(real, "TensorMap"));
    /* A pointer's class is that of any integer. */
    return is_word_sized(real) ||
           (is_pointer &&
            (real->element_class == REAL_UNKNOWN ||
             (real->element_class == REAL_INTEGER && real->element_size == sizeof(void *))));
}

/* A bit for each way in which a kernel, or a function beside it, reads textures of one axis. */
static unsigned find_readings(const struct ptx_module *m, const char *symbol)
{
    unsigned readings = 0;
    for (size_t i = 0; m && i < m->functions.count; i++) {
        const struct ptx_function *f = &m->functions.items[i];
        for (size_t k = 0; (!f->is_kernel || gk_ptx_is(f->name, symbol)) && k < f->body.count;
             k++) {
            const struct gk_ptx_statement *s = &f->body.items[k];
            if (!gk_ptx_is(s->opcode, "tex") || !ptx_has(s, ".1d"))
                continue;
            /* The last type is that of the coordinate. */
            char kind = 0;
            EACH_PTX_TOKEN(t, s->text)
                kind = (char)(parse_ptx_type(t).bits ? parse_ptx_type(t).kind : kind);
            readings |= 1U << (kind == 'f' ? GKP_SAMPLED : GKP_FETCHED);
        }
    }
    return readings;
}

/* tex1D needs a CUDA array, and tex1Dfetch needs linear memory. Each reads zeros from the other. */
static bool choose_reading(struct builder *b, const struct kernel *kernel, struct gkp_passing *p,
                           unsigned readings)
{
    const struct kernel_parameter *own = &kernel->parameters[p->parameter];
    if (!p->reading && __builtin_popcount(readings) == 1)
        p->reading = (uint16_t)__builtin_ctz(readings);
    if (p->reading == GKP_FETCHED && readings == 1U << GKP_SAMPLED)
        return FAIL(b->diagnostics, own->location,
                    "'%s' reads with tex1D, so '%s' cannot be fetched, or have over 32768 texels",
                    kernel->name, own->name);
    return p->reading ||
           FAIL(b->diagnostics, own->location,
                "gkc cannot tell how '%s' reads the texture '%s'; give it 'fetch=true' for "
                "tex1Dfetch, or 'fetch=false' for tex1D",
                kernel->name, own->name);
}

bool check_passing(struct builder *b, const struct kernel *kernel, const struct function *function,
                   const struct artifact *artifact)
{
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct kernel_parameter *p = &kernel->parameters[i];
        const struct real_parameter *real =
            p->passed_as ? real_parameter_of(kernel, function, i) : NULL;
        bool wants_address = b->kind == HOST_CODE && p->passed_as != AS_POINTERS;
        if (real && (wants_address ? real->passing != PASSED_BY_POINTER : !fits_as_passed(p, real)))
            return FAIL(b->diagnostics, p->location,
                        "'%s' of '%s' is passed as %s(%s)%s, but in %s it is '%s'", p->name,
                        kernel->name, passed_as_names[p->passed_as], p->name,
                        wants_address ? ", for which host code takes a plain pointer" : "",
                        artifact->file, real->text ? real->text : "something else");
    }
    EACH_PASSING(p, kernel) {
        if (p->kind == GKP_PASS_TEXTURE && b->kind == CUDA_CODE &&
            !choose_reading(b, kernel, p, find_readings(artifact->ptx, function->symbol)))
            return false;
        const struct real_parameter *real = p->kind == GKP_PASS_TENSOR_MAP && b->kind == CUDA_CODE
                                                ? real_parameter_of(kernel, function, p->parameter)
                                                : NULL;
        if (real && (real->passing == PASSED_BY_POINTER || is_word_sized(real)))
            p->flags |= GKP_PASS_BY_POINTER;
    }
    return true;
}

static struct loading list_loads(struct pool *pool, const struct kernel *kernel)
{
    struct loading l = {.loads_grid = loads_grid(kernel), .is_bounded = kernel->grid_is_bounded};
    for (uint32_t i = 0; i < kernel->parameter_count;
         i = next_passed(kernel, i), l.parameter_count++)
        EACH_PASSING(p, kernel) {
            const struct kernel_parameter *own = &kernel->parameters[p->parameter];
            if (p->kind == GKP_PASS_VALUE && p->parameter >= i &&
                p->parameter < next_passed(kernel, i))
                POOL_PUSH(pool, l.loads,
                          (struct ptx_load){l.parameter_count, own->offset, parameter_size(own)});
        }
    return l;
}

/* The name says all that the copy depends on, so variants that need the same one share it. */
static const char *name_copy(struct pool *pool, const struct loading *l, const char *original)
{
    const char *name = "gkc_loading_";
    EACH(load, l->loads)
        name = pool_format(pool, "%s%u_%u_%u_", name, load->parameter, load->offset, load->size);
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
};

/* Returns the copy's symbol, or NULL. It is added to the image only if `keeps`. */
static const char *make_copy(struct copier *c, uint32_t image, const char *original,
                             const struct loading *l, bool keeps, bool *all_loop)
{
    struct extended_image *own = &c->images[image];
    const char *ptx = c->code->images.items[image].source.ptx,
               *symbol = name_copy(&c->code->pool, l, original);
    bool loops;
    if (!own->module && ptx)
        own->module = parse_ptx(&c->scratch, ptx);
    const char *text =
        own->module ? write_loading_copy(&c->scratch, own->module, original, symbol, l, &loops)
                    : NULL;
    if (!text)
        return NULL;
    *all_loop &= loops;
    if (keeps &&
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

void add_loading_copies(const struct ir_context *context, struct code *code)
{
    struct copier c = {code, .images = NULL};
    c.images = POOL_ARRAY(&c.scratch, struct extended_image, code->images.count);
    EACH(kernel, context->used_kernels)
        if (needs_loads(*kernel) && cuda_code_of(code, *kernel))
            bind_copies(&c, *kernel);
    for (size_t i = 0; i < code->images.count; i++) {
        struct image *image = &code->images.items[i];
        ptx_statement_list all = {0};
        if (c.images[i].copies.count == 0)
            continue;
        POOL_APPEND(&c.scratch, all, c.images[i].module->statements.items,
                    c.images[i].module->statements.count);
        EACH(text, c.images[i].copies)
            parse_ptx_statements(&c.scratch, *text, &all);
        image->source.ptx = print_ptx(&code->pool, &all);
        image->bytes = (struct bytes){0};
    }
    pool_free(&c.scratch);
}
