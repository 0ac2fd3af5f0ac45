/* On x86-64 and AArch64, integers and floats each fill their own registers in order, and the rest
 * take whole words on the stack. So one prototype, with every register and many words, can call
 * any such function: it ignores what it does not declare. libffi would be a second dependency. */
#include <string.h>

#include "runtime/host/host.h"

#if defined __x86_64__ || defined __aarch64__

#define EIGHT(X, at) \
    X(at), X(at + 1), X(at + 2), X(at + 3), X(at + 4), X(at + 5), X(at + 6), X(at + 7)
#define THIRTY_TWO(X, at) EIGHT(X, at), EIGHT(X, at + 8), EIGHT(X, at + 16), EIGHT(X, at + 24)
#define ALL_WORDS(X) \
    THIRTY_TWO(X, 0), THIRTY_TWO(X, 32), THIRTY_TWO(X, 64), THIRTY_TWO(X, 96), EIGHT(X, 128)

#ifdef __x86_64__
enum { INTEGER_REGISTERS = 6, ON_ARM = false };
#else
enum { INTEGER_REGISTERS = 8, ON_ARM = true };
#endif
enum { FLOAT_REGISTERS = 8, WORDS = 136 };
_Static_assert(INTEGER_REGISTERS + 2 * GK_MAX_HOST_PARAMETERS <= WORDS, "a c128 takes two words");

/* The words after the integer registers go on the stack. */
struct frame {
    double floats[FLOAT_REGISTERS];
    uint64_t words[WORDS];
    size_t float_count, integer_count, stack_end;
};

static void push(struct frame *f, const void *value, size_t size)
{
    memcpy(&f->words[f->stack_end], value, size);
    f->stack_end += (size + 7) / 8;
}

static void add_integer(struct frame *f, const struct gk_parameter *p, const void *value)
{
    uint64_t word = 0;
    memcpy(&word, value, p->size);
    if (p->type <= GKRT_I32 && word >> (8 * p->size - 1))
        word |= UINT64_MAX << 8 * p->size;
    if (f->integer_count < INTEGER_REGISTERS)
        f->words[f->integer_count++] = word;
    else
        push(f, &word, sizeof word);
}

/* A complex number is never split between registers and the stack. */
static void add_float(struct frame *f, const struct gk_parameter *p, const unsigned char *value)
{
    size_t parts = p->type == GKRT_C128 || (ON_ARM && p->type == GKRT_C64) ? 2 : 1;
    if (f->float_count + parts > FLOAT_REGISTERS) {
        f->float_count = ON_ARM ? FLOAT_REGISTERS : f->float_count;
        push(f, value, p->size);
        return;
    }
    for (size_t i = 0; i < parts; i++)
        memcpy(&f->floats[f->float_count++], value + i * p->size / parts, p->size / parts);
}

gkrt_status gk_call_function(void *function, const struct gk_signature *signature,
                             void *const *arguments)
{
    struct frame f = {.stack_end = INTEGER_REGISTERS};
    for (size_t i = 0; i < signature->count; i++) {
        const struct gk_parameter *p = &signature->parameters[i];
        /* Halves travel as their bits, as C code usually declares them. */
        if (p->type >= GKRT_F32 && p->type <= GKRT_C128)
            add_float(&f, p, arguments[i]);
        else
            add_integer(&f, p, arguments[i]);
    }
#define DOUBLE(at) double
#define WORD(at) uint64_t
#define FLOAT_AT(at) f.floats[at]
#define WORD_AT(at) f.words[at]
    void (*call)(EIGHT(DOUBLE, 0), ALL_WORDS(WORD));
    memcpy(&call, &function, sizeof call);
    call(EIGHT(FLOAT_AT, 0), ALL_WORDS(WORD_AT));
    return GKRT_OK;
}

#else

gkrt_status gk_call_function(void *function, const struct gk_signature *signature,
                             void *const *arguments)
{
    (void)function;
    (void)signature;
    (void)arguments;
    return GK_FAIL(GKRT_UNSUPPORTED, "single launches on the host need x86-64 or AArch64");
}

#endif
