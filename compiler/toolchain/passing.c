/* The code behind tensors that are not passed by their address: checks of the real parameters. */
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
