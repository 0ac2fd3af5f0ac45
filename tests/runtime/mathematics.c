/* The mathematical functions of scalars, against C's and against those of constants. */
#include <math.h>

#include "tests/runtime/support/mutant.h"
#include "tests/runtime/support/platforms.h"

#define ONE(X, name) X(#name "(a)", name(a), name##f((float)a))
#define NAMED(X, ours, name) X(#ours "(a)", name(a), name##f((float)a))
#define TWO(X, text, name) X(text, name(a, b), name##f((float)a, (float)b))
#define EXACT(X, text, value) X(text, value, (float)(value))
/* clang-format off */
#define FUNCTIONS(X) \
    ONE(X, sqrt) ONE(X, cbrt) ONE(X, exp) ONE(X, exp2) ONE(X, expm1) ONE(X, log) ONE(X, log2) \
    ONE(X, log10) ONE(X, log1p) ONE(X, sin) ONE(X, cos) ONE(X, tan) ONE(X, sinh) ONE(X, cosh) \
    ONE(X, tanh) ONE(X, erf) ONE(X, floor) ONE(X, ceil) ONE(X, trunc) ONE(X, rint) \
    NAMED(X, arcsin, asin) NAMED(X, arccos, acos) NAMED(X, arctan, atan) NAMED(X, arcsinh, asinh) \
    NAMED(X, arccosh, acosh) NAMED(X, arctanh, atanh) TWO(X, "a ** b", pow) \
    TWO(X, "arctan2(a, b)", atan2) TWO(X, "hypot(a, b)", hypot) TWO(X, "copysign(a, b)", copysign) \
    EXACT(X, "floor_divide(a, b)", floor(a / b)) EXACT(X, "a % b", a - b * floor(a / b)) \
    EXACT(X, "sign(a)", a > 0 ? 1 : -1) EXACT(X, "isnan(log(a))", a < 0) \
    EXACT(X, "isinf(a / 0.0)", 1)
/* clang-format on */

#define TEXT(text, wide, narrow) text,
static const char *const texts[] = {FUNCTIONS(TEXT)};
static const double pairs[][2] = {{0.375, 2.5}, {7.25, -1.5}, {-0.625, 3}};

/* A fill takes a number, so no kernel computes these. */
static const char *fill_all(const char *name)
{
    const char *graph = format("output f64 %s[%zu];", name, COUNT_OF(texts));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        graph = format("%s let %s%zu = f64(%s); %s[%zu] = %s%zu;", graph, name, i, texts[i], name,
                       i, name, i);
    return graph;
}

static void assert_results(gkrt_instance *instance, bool in_f32, double a, double b)
{
#define VALUE(text, wide, narrow) in_f32 ? (double)(narrow) : (wide),
    double expected[] = {FUNCTIONS(VALUE)}, y[COUNT_OF(texts)];
    run(instance, NULL);
    READ(instance, "y", y);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(y[i] == expected[i] || (isnan(y[i]) && isnan(expected[i])),
                      "%s is %a, not %a, for %g and %g", texts[i], y[i], expected[i], a, b);
}

START_TEST(scalars_and_constants_give_what_c_gives)
{
    const char *type = _i ? "f32" : "f64";
    gkrt_plan *plan =
        compile(format("scalar %s a = 1; scalar %s b = 1; %s", type, type, fill_all("y")));
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    ck_assert_uint_eq(plan->kernels.count, 0);
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        /* The C compiler's own folding may round differently from its library. */
        volatile double a = pairs[i][0], b = pairs[i][1];
        for (int k = 0; k < 2; k++)
            ASSERT_OK(gkrt_write(instance, k ? "b" : "a",
                                 _i ? (const void *)&(float){(float)pairs[i][k]} : &pairs[i][k],
                                 _i ? 4 : 8));
        assert_results(instance, _i, a, b);
        gkrt_plan *folded =
            compile(format("let a = %s(%g); let b = %s(%g); %s", type, a, type, b, fill_all("y")));
        gkrt_instance *constant = instantiate(folded, GKRT_REPLAY_AUTO);
        ck_assert_uint_eq(folded->features.count, 1);
        assert_results(constant, _i, a, b);
        gkrt_instance_destroy(constant);
        gkrt_plan_close(folded);
    }
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
}
END_TEST

START_TEST(an_integer_power_is_exact_or_refused)
{
    gkrt_plan *plan = compile("scalar i32 t = 1; output i64 y[]; let p = 3 ** t; y[] = p;");
    gkrt_instance *instance = instantiate(plan, GKRT_REPLAY_AUTO);
    WRITE(instance, "t", (int32_t){39});
    run(instance, NULL);
    ASSERT_TENSOR(instance, "y", (int64_t){INT64_C(4052555153018976267)});
    WRITE(instance, "t", (int32_t){40});
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "overflows");
    WRITE(instance, "t", (int32_t){-1});
    ASSERT_FAILS(gkrt_run(instance, NULL), GKRT_BAD_ARGUMENT, "no negative powers");
    gkrt_instance_destroy(instance);

    const struct gkp_expression *e = plan->expressions.at;
    while (e->operation != GKP_APPLY)
        e++;
    struct mutant mutant = mutate(plan);
    EDIT(mutant, gkp_expression, e)->bits = GKP_FUNCTION_COUNT;
    ASSERT_FAILS(judge(mutant), GKRT_BAD_PLAN, "is malformed");
    gkrt_plan_close(plan);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("mathematics");
    TCase *tests = add_platform_case(suite, HOST);
    tcase_add_loop_test(tests, scalars_and_constants_give_what_c_gives, 0, 2);
    tcase_add_test(tests, an_integer_power_is_exact_or_refused);
    return suite;
}
