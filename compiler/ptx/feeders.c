/* Each expression has a register: a .s64 for an integer, and a .f64 otherwise. Nothing here looks
 * for faults; a check does that before any op uses a word that could have one. */
#include "compiler/ptx/feeders.h"

#include <inttypes.h>

#include "compiler/base/memory_file.h"
#include "runtime/cuda/control_kernels.h"

static bool is_integer(const struct module *module, uint32_t expression)
{
    return facts_about(module, expression).is_integer;
}

/* Only those that are exact, since no library on a GPU rounds the others as the host's does. */
static const char *instruction_for(uint64_t function)
{
    static const char *const names[GKP_FUNCTION_COUNT] = {[GKP_OF_sqrt] = "sqrt.rn.f64",
                                                          [GKP_OF_floor] = "cvt.rmi.f64.f64",
                                                          [GKP_OF_ceil] = "cvt.rpi.f64.f64",
                                                          [GKP_OF_trunc] = "cvt.rzi.f64.f64",
                                                          [GKP_OF_rint] = "cvt.rni.f64.f64"};
    return names[function % GKP_IN_F32];
}

bool feeder_can_store(const struct module *module, uint32_t expression, gkrt_type type)
{
    return gk_is_integral(type) ? is_integer(module, expression) : type != GKRT_C128;
}

bool feeder_can_apply(const struct module *module, uint32_t expression)
{
    const struct scalar_expression e = module->context->expressions.items[expression];
    bool integers = true;
    for (int k = 0; k < gk_operand_count(e.operation); k++)
        integers &= is_integer(module, e.operands[k]);
    switch (e.operation) {
    case GKP_CAST:
        return part_type((gkrt_type)e.bits) == e.bits;
    case GKP_APPLY:
        return !integers && instruction_for(e.bits);
    case GKP_SELECT:
        return is_integer(module, e.operands[1]) == is_integer(module, e.operands[2]);
    default:
        return integers || e.operation < GKP_REMAINDER || e.operation == GKP_REQUIRE;
    }
}

struct writer {
    const struct feeder_request *request;
    const struct module *module;
    FILE *out;
    bool *is_written; /* by expression */
};

/* Leaves it in a register that is named by `name`, as a real. */
static void write_real(struct writer *w, const char *name, uint32_t expression)
{
    fprintf(w->out, "%s %%%s, %%e%u;\n",
            is_integer(w->module, expression) ? "cvt.rn.f64.s64" : "mov.f64", name, expression);
}

static void write_test(struct writer *w, uint32_t expression)
{
    fprintf(w->out,
            is_integer(w->module, expression) ? "setp.ne.s64 %%p, %%e%u, 0;\n"
                                              : "setp.neu.f64 %%p, %%e%u, 0.0;\n",
            expression);
}

/* Older GPUs have no such conversion. Rounding first to an odd f32 keeps the second rounding right.
 */
static const char to_bf16[] =
    "cvt.rz.f32.f64 %single, %x;\ncvt.f64.f32 %y, %single;\nsetp.ne.f64 %p, %x, %y;\n"
    "mov.b32 %shift, %single;\n@%p or.b32 %shift, %shift, 1;\nbfe.u32 %odd, %shift, 16, 1;\n"
    "add.u32 %shift, %shift, %odd;\nadd.u32 %shift, %shift, 0x7fff;\nsetp.nan.f64 %p, %x, %x;\n"
    "selp.b32 %shift, 0x7fc00000, %shift, %p;\nand.b32 %shift, %shift, 0xffff0000;\n"
    "mov.b32 %single, %shift;\nmov.b32 {_, %half}, %shift;\n";

/* Leaves the bits of a float of that type in %single, %half or %x. */
static void write_float(struct writer *w, uint32_t expression, gkrt_type type)
{
    write_real(w, "x", expression);
    if (type == GKRT_F16)
        fputs("cvt.rn.f16.f64 %half, %x;\n", w->out);
    else if (type == GKRT_BF16)
        fputs(to_bf16, w->out);
    else if (type != GKRT_F64)
        fprintf(w->out, "cvt.rn.f32.%s %%single, %%e%u;\n",
                is_integer(w->module, expression) ? "s64" : "f64", expression);
}

static void write_cast(struct writer *w, uint32_t to, uint32_t from, gkrt_type type)
{
    if (type == GKRT_BOOL) {
        write_test(w, from);
        fprintf(w->out, "selp.s64 %%e%u, 1, 0, %%p;\n", to);
    } else if (gk_is_integral(type)) {
        fprintf(w->out, "%s %%e%u, %%e%u;\n",
                is_integer(w->module, from) ? "mov.s64" : "cvt.rzi.s64.f64", to, from);
    } else {
        write_float(w, from, type);
        fprintf(w->out,
                type == GKRT_F16   ? "cvt.f64.f16 %%e%u, %%half;\n"
                : type != GKRT_F64 ? "cvt.f64.f32 %%e%u, %%single;\n"
                                   : "mov.f64 %%e%u, %%x;\n",
                to);
    }
}

static void write_on_integers(struct writer *w, uint32_t to, const struct scalar_expression *e)
{
    static const char *const plain[GKP_OPERATOR_COUNT] = {
        [GKP_ADD] = "add.s64",       [GKP_SUBTRACT] = "sub.s64",      [GKP_MULTIPLY] = "mul.lo.s64",
        [GKP_DIVIDE] = "div.s64",    [GKP_MINIMUM] = "min.s64",       [GKP_MAXIMUM] = "max.s64",
        [GKP_REMAINDER] = "rem.s64", [GKP_BIT_AND] = "and.b64",       [GKP_BIT_OR] = "or.b64",
        [GKP_BIT_XOR] = "xor.b64",   [GKP_CEILING_DIVIDE] = "div.s64"};
    uint32_t a = e->operands[0], b = e->operands[1];
    if (plain[e->operation])
        fprintf(w->out, "%s %%e%u, %%e%u, %%e%u;\n", plain[e->operation], to, a, b);
    else
        fprintf(w->out, "cvt.u32.u64 %%shift, %%e%u;\n%s %%e%u, %%e%u, %%shift;\n", b,
                e->operation == GKP_SHIFT_LEFT ? "shl.b64" : "shr.s64", to, a);
    if (e->operation == GKP_CEILING_DIVIDE)
        fprintf(w->out,
                "mul.lo.s64 %%bits, %%e%1$u, %%e%3$u;\nsetp.ne.s64 %%p, %%bits, %%e%2$u;\n"
                "xor.b64 %%bits, %%e%2$u, %%e%3$u;\nsetp.ge.and.s64 %%p, %%bits, 0, %%p;\n"
                "@%%p add.s64 %%e%1$u, %%e%1$u, 1;\n",
                to, a, b);
}

static void write_binary(struct writer *w, uint32_t to, const struct scalar_expression *e)
{
    static const char *const comparisons[] = {"lt", "le", "eq", "ne"}, *const on_reals[] = {
                                                                           "add", "sub", "mul",
                                                                           "div"};
    uint32_t a = e->operands[0], b = e->operands[1];
    bool integers = is_integer(w->module, a) && is_integer(w->module, b),
         compares = e->operation >= GKP_LESS && e->operation <= GKP_NOT_EQUAL;
    if (integers && compares) {
        fprintf(w->out, "setp.%s.s64 %%p, %%e%u, %%e%u;\n", comparisons[e->operation - GKP_LESS], a,
                b);
    } else if (integers) {
        write_on_integers(w, to, e);
    } else {
        write_real(w, "x", a);
        write_real(w, "y", b);
        if (compares)
            fprintf(w->out, "setp.%s%s.f64 %%p, %%x, %%y;\n", comparisons[e->operation - GKP_LESS],
                    e->operation == GKP_NOT_EQUAL ? "u" : "");
        else if (e->operation <= GKP_DIVIDE)
            fprintf(w->out, "%s.rn.f64 %%e%u, %%x, %%y;\n", on_reals[e->operation - GKP_ADD], to);
        else
            fprintf(w->out,
                    "setp.nan.f64 %%p, %%x, %%x;\nsetp.%s.or.f64 %%p, %%x, %%y, %%p;\n"
                    "selp.f64 %%e%u, %%x, %%y, %%p;\n",
                    e->operation == GKP_MINIMUM ? "lt" : "gt", to);
    }
    if (compares)
        fprintf(w->out, "selp.s64 %%e%u, 1, 0, %%p;\n", to);
}

/* Rounding a double's result to an f32 gives what these functions give in f32. */
static void write_function(struct writer *w, uint32_t to, const struct scalar_expression *e)
{
    static const char narrow[] = "cvt.rn.f32.f64 %single, %x;\ncvt.f64.f32 %x, %single;\n";
    const char *rounding = e->bits & GKP_IN_F32 ? narrow : "";
    write_real(w, "x", e->operands[0]);
    fprintf(w->out, "%s%s %%x, %%x;\n%smov.f64 %%e%u, %%x;\n", rounding, instruction_for(e->bits),
            rounding, to);
}

static void write_operation(struct writer *w, uint32_t to, const struct scalar_expression *e)
{
    const char *type = is_integer(w->module, to) ? "s64" : "f64";
    if (e->operation == GKP_INDEX) {
        fprintf(w->out, "mul.lo.s64 %%e%u, %%pass, %u;\n", to, w->request->step);
    } else if (e->operation == GKP_CAST) {
        write_cast(w, to, e->operands[0], (gkrt_type)e->bits);
    } else if (e->operation == GKP_NEGATE || e->operation == GKP_REQUIRE) {
        fprintf(w->out, "%s.%s %%e%u, %%e%u;\n", e->operation == GKP_NEGATE ? "neg" : "mov", type,
                to, e->operands[0]);
    } else if (e->operation == GKP_SELECT) {
        write_test(w, e->operands[0]);
        fprintf(w->out, "selp.%s %%e%u, %%e%u, %%e%u, %%p;\n", type, to, e->operands[1],
                e->operands[2]);
    } else if (e->operation == GKP_APPLY) {
        write_function(w, to, e);
    } else {
        write_binary(w, to, e);
    }
}

static bool is_own(const struct writer *w, uint32_t expression)
{
    return last_index_in(w->module, expression) == last_index_in(w->module, w->request->variable);
}

static void write_expression(struct writer *w, uint32_t expression)
{
    const struct scalar_expression e = w->module->context->expressions.items[expression];
    bool integer = is_integer(w->module, expression);
    if (w->is_written[expression])
        return;
    w->is_written[expression] = true;
    for (int k = 0; is_own(w, expression) && k < gk_operand_count(e.operation); k++)
        write_expression(w, e.operands[k]);
    fprintf(w->out, ".reg .%s %%e%u;\n", integer ? "s64" : "f64", expression);
    if (e.operation <= GKP_REAL)
        fprintf(w->out, "mov.b64 %%e%u, 0x%" PRIx64 ";\n", expression, e.bits);
    else if (!is_own(w, expression))
        fprintf(w->out, "ld.global.b64 %%e%u, [%%words+%u];\n", expression,
                8 * w->request->find_input(w->request->context, expression,
                                           integer ? GKRT_I64 : GKRT_F64));
    else
        write_operation(w, expression, &e);
}

/* A word that does not depend on this loop is only copied. */
static void write_word(struct writer *w, const struct feeder_word *word)
{
    fprintf(w->out, ".reg .b64 %%w%u;\n", word->number);
    if (!is_own(w, word->expression)) {
        fprintf(w->out, "ld.global.b64 %%bits, [%%words+%u];\n",
                8 * w->request->find_input(w->request->context, word->expression, word->type));
    } else {
        write_expression(w, word->expression);
        if (!gk_is_integral(word->type))
            write_float(w, word->expression, word->type);
        fprintf(w->out,
                gk_is_integral(word->type) ? "mov.b64 %%bits, %%e%u;\n"
                : word->type == GKRT_F64   ? "mov.b64 %%bits, %%x;\n"
                : is_half(word->type)
                    ? "cvt.u64.u16 %%bits, %%half;\n"
                    : "mov.b32 %%shift, %%single;\ncvt.u64.u32 %%bits, %%shift;\n",
                word->expression);
    }
    fprintf(w->out, word->is_grid ? "max.s64 %%w%u, %%bits, 0;\n" : "mov.b64 %%w%u, %%bits;\n",
            word->number);
}

const char *write_feeder(struct pool *pool, const struct feeder_request *request)
{
    struct memory_file text;
    struct writer w = {request, request->module, open_memory_file(&text),
                       NEW_ARRAY(bool, request->module->context->expressions.count)};
    fprintf(w.out,
            "(.param .u64 words, .param .u64 cell)\n{\n"
            ".reg .pred %%p;\n.reg .b16 %%half;\n.reg .b32 %%shift, %%odd;\n.reg .f32 %%single;\n"
            ".reg .f64 %%x, %%y;\n.reg .b64 %%words, %%cell, %%pass, %%bits;\n"
            "ld.param.u64 %%words, [words];\nld.param.u64 %%cell, [cell];\n"
            "ld.global.b64 %%pass, [%%cell+%zu];\nld.global.b64 %%bits, [%%cell+%zu];\n"
            "sub.s64 %%pass, %%pass, %%bits;\nsub.s64 %%pass, %%pass, 1;\n",
            offsetof(struct gk_cuda_cell, passes), offsetof(struct gk_cuda_cell, count));
    EACH(word, request->words)
        write_word(&w, word);
    /* The stores come last, so that all the loads can be in flight together. */
    EACH(word, request->words)
        fprintf(w.out, "st.global.b64 [%%words+%u], %%w%u;\n", 8 * word->number, word->number);
    fputs("ret;\n}\n", w.out);
    char *written = close_memory_file(&text);
    const char *kept = pool_format(pool, "%s", written);
    free(written);
    free(w.is_written);
    return kept;
}
