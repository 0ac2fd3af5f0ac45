/* Runs a feeder by interpreting its PTX, which has no branches. It knows the few instructions that
 * feeders use, as the PTX manual describes them. */
#include <math.h>
#include <stdio.h>

#include "tests/runtime/standin/insides.h"

enum { MOST_REGISTERS = 4096, NAME = 32 };

union bits {
    int64_t integer;
    double real;
};

static int exponent_of_half(double x)
{
    return fabs(x) < 0x1p-14 ? -14 : ilogb(x);
}

static double round_to_half(double x)
{
    if (!(fabs(x) < 65520))
        return x * INFINITY;
    return ldexp(rint(ldexp(x, 10 - exponent_of_half(x))), exponent_of_half(x) - 10);
}

/* `x` is a half already. Its leading bit, if it is normal, carries into the exponent. */
static int64_t bits_of_half(double x)
{
    int64_t sign = signbit(x) ? 0x8000 : 0;
    if (!isfinite(x))
        return isnan(x) ? 0x7fff : sign | 0x7c00;
    int exponent = exponent_of_half(x);
    return sign | ((exponent + 14) * 1024 + (int64_t)ldexp(fabs(x), 10 - exponent));
}

/* A float of any width is kept as a double, until its bits are asked for. */
static struct {
    char name[NAME];
    union bits value;
} registers[MOST_REGISTERS];
static size_t register_count;

static union bits *find_register(const char *name)
{
    size_t i = 0;
    while (i < register_count && strcmp(registers[i].name, name) != 0)
        i++;
    if (i == MOST_REGISTERS)
        abort();
    if (i == register_count)
        snprintf(registers[register_count++].name, NAME, "%s", name);
    return &registers[i].value;
}

static union bits value_of(const char *operand)
{
    return *operand == '%' ? *find_register(operand)
                           : (union bits){(int64_t)strtoull(operand, NULL, 0)};
}

static int64_t *address_of(const struct launch *launch, char *operand)
{
    char *offset = strchr(operand, '+');
    *offset++ = 0;
    int64_t *address =
        (void *)(uintptr_t)(value_of(operand + 1).integer + strtol(offset, NULL, 10));
    static int64_t nowhere;
    return require(can_reach(launch->function->context, address, sizeof *address), "a feeder",
                   "memory that the device can reach")
               ? address
               : &nowhere;
}

#define HAS(part) (strstr(name, part) != NULL)
#define IS(start) (strncmp(name, start, strlen(start)) == 0)

static bool compare(const char *name, union bits a, union bits b)
{
    bool real = HAS(".f64"), less = real ? a.real < b.real : a.integer < b.integer,
         more = real ? a.real > b.real : a.integer > b.integer,
         equal = real ? a.real == b.real : a.integer == b.integer;
    return HAS(".lt.")    ? less
           : HAS(".le.")  ? less || equal
           : HAS(".gt.")  ? more
           : HAS(".ge.")  ? more || equal
           : HAS(".eq.")  ? equal
           : HAS(".neu.") ? !equal
           : HAS(".nan.") ? !(less || more || equal)
                          : less || more;
}

static union bits convert(const char *name, union bits a)
{
    bool from_integer = strcmp(name + strlen(name) - 3, "s64") == 0;
    union bits made = {0};
    if (IS("cvt.u64.u16"))
        return (union bits){bits_of_half(a.real)};
    if (IS("cvt.u"))
        return (union bits){(uint32_t)a.integer};
    if (IS("cvt.rzi.s64"))
        return (union bits){fabs(a.real) < 0x1p63 ? (int64_t)a.real : 0};
    made.real = IS("cvt.rn.f32")   ? (from_integer ? (float)a.integer : (float)a.real)
                : IS("cvt.rn.f16") ? round_to_half(a.real)
                : from_integer     ? (double)a.integer
                : HAS(".rmi.")     ? floor(a.real)
                : HAS(".rpi.")     ? ceil(a.real)
                : HAS(".rzi.")     ? trunc(a.real)
                : HAS(".rni.")     ? rint(a.real)
                                   : a.real;
    return made;
}

static double on_reals(const char *name, double a, double b)
{
    return IS("add")   ? a + b
           : IS("sub") ? a - b
           : IS("mul") ? a * b
           : IS("div") ? a / b
           : IS("neg") ? -a
                       : sqrt(a);
}

static uint64_t on_integers(const char *name, int64_t a, int64_t b)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    if (IS("div") || IS("rem"))
        return b == 0 || (b == -1 && a == INT64_MIN) ? 0 : (uint64_t)(IS("div") ? a / b : a % b);
    return IS("add")   ? x + y
           : IS("sub") ? x - y
           : IS("mul") ? x * y
           : IS("neg") ? -x
           : IS("min") ? (a < b ? x : y)
           : IS("max") ? (a > b ? x : y)
           : IS("and") ? x & y
           : IS("or")  ? x | y
           : IS("xor") ? x ^ y
           : IS("shl") ? x << y % 64
                       : (uint64_t)(a >> y % 64);
}

static void execute(const struct launch *launch, const char *name, char operands[4][NAME])
{
    if (IS("st.")) {
        *address_of(launch, operands[0]) = value_of(operands[1]).integer;
        return;
    }
    union bits *result = find_register(operands[0]), a = value_of(operands[1]),
               b = value_of(operands[2]), c = value_of(operands[3]);
    if (IS("ld.param")) {
        memcpy(result, launch->parameters + (strstr(operands[1], "cell") ? 8 : 0), 8);
    } else if (IS("ld.")) {
        result->integer = *address_of(launch, operands[1]);
    } else if (IS("mov.b32")) {
        float single = (float)a.real;
        result->integer = 0;
        memcpy(result, &single, sizeof single);
    } else if (IS("mov") || IS("selp")) {
        *result = IS("mov") || c.integer ? a : b;
    } else if (IS("setp")) {
        bool holds = compare(name, a, b);
        result->integer = HAS(".and.") ? holds && c.integer : holds || c.integer;
    } else if (IS("cvt")) {
        *result = convert(name, a);
    } else if (HAS(".f64")) {
        result->real = on_reals(name, a.real, b.real);
    } else {
        result->integer = (int64_t)on_integers(name, a.integer, b.integer);
    }
}

void call_feeder(const struct launch *launch)
{
    register_count = 0;
    for (const char *at = strchr(launch->function->kernel->feeder, '{') + 2; *at != '}';
         at = strchr(at, '\n') + 1) {
        char name[NAME], operands[4][NAME] = {{0}};
        bool is_guarded = *at == '@';
        sscanf(at + (is_guarded ? strlen("@%p ") : 0), /* NOLINT(cert-err34-c) */
               "%31[^ ;] %31[^,;], %31[^,;], %31[^,;], %31[^,;]", name, operands[0], operands[1],
               operands[2], operands[3]);
        if (*name != '.' && !IS("ret") && (!is_guarded || find_register("%p")->integer))
            execute(launch, name, operands);
    }
}
