/* The mathematical functions of numbers. Most plans need none, so libm is opened for the first. */
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "runtime/plan/number.h"

#define NAME(name) #name "\0"
static const char names[] = GKP_C_FUNCTIONS(NAME);

static union function {
    void *address;
    double (*of_double)(double);
    double (*of_doubles)(double, double);
    float (*of_float)(float);
    float (*of_floats)(float, float);
} functions[GKP_OF_remainder][2];
static bool is_complete;

static void open_once(void)
{
    void *library = dlopen("libm.so.6", RTLD_NOW | RTLD_LOCAL);
    const char *name = names;
    is_complete = library;
    for (int i = 0; is_complete && i < GKP_OF_remainder; i++, name += strlen(name) + 1)
        for (int in_f32 = 0; in_f32 < 2; in_f32++) {
            char symbol[16];
            snprintf(symbol, sizeof symbol, "%.12s%s", name, in_f32 ? "f" : "");
            functions[i][in_f32].address = dlsym(library, symbol);
            is_complete &= functions[i][in_f32].address != NULL;
        }
}

static double call(unsigned name, bool in_f32, double a, double b)
{
    union function f = functions[name][in_f32];
    if (gk_takes_two(name))
        return in_f32 ? f.of_floats((float)a, (float)b) : f.of_doubles(a, b);
    return in_f32 ? f.of_float((float)a) : f.of_double(a);
}

static double rounded(bool in_f32, double x)
{
    return in_f32 ? (float)x : x;
}

/* NumPy's divmod, which generated kernels follow too. */
static double divide_downwards(bool wants_rest, bool in_f32, double a, double b)
{
    double rest = call(GKP_OF_fmod, in_f32, a, b);
    bool wraps = rest != 0 && (rest < 0) != (b < 0);
    if (wants_rest)
        return rest == 0 ? call(GKP_OF_copysign, in_f32, 0, b) : wraps ? rest + b : rest;
    double quotient = rounded(in_f32, rounded(in_f32, rounded(in_f32, a - rest) / b) - wraps);
    double whole = call(GKP_OF_floor, in_f32, quotient, 0);
    return b == 0          ? a / b
           : quotient == 0 ? call(GKP_OF_copysign, false, 0, a / b)
                           : whole + (quotient - whole > 0.5);
}

static struct gk_number raise_integer(struct gk_number base, int64_t exponent)
{
    struct gk_number result = gk_integer(1);
    if (exponent < 0)
        return gk_fault("an integer has no negative powers; make the base a float");
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2)
            result = gk_apply(GKP_MULTIPLY, (struct gk_number[]){result, base}, 0);
        base = gk_apply(GKP_MULTIPLY, (struct gk_number[]){base, base}, 0);
    }
    return result;
}

struct gk_number gk_apply_function(uint64_t bits, struct gk_number x, struct gk_number y)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    unsigned name = bits % GKP_IN_F32;
    bool in_f32 = bits & GKP_IN_F32;
    if (name == GKP_OF_pow && x.kind == GK_INTEGER && y.kind == GK_INTEGER)
        return raise_integer(x, y.integer);
    pthread_once(&once, open_once);
    if (!is_complete)
        return gk_fault("this function needs the system's libm.so.6, which does not load");
    double a = rounded(in_f32, gk_as_real(x)), b = rounded(in_f32, gk_as_real(y));
    if (name == GKP_OF_sign)
        return gk_real(a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a);
    if (name > GKP_OF_sign)
        return gk_real(name == GKP_OF_isnan ? isnan(a) != 0 : isinf(a) != 0);
    return gk_real(name < GKP_OF_remainder
                       ? call(name, in_f32, a, b)
                       : rounded(in_f32, divide_downwards(name == GKP_OF_remainder, in_f32, a, b)));
}
