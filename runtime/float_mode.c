/* <fenv.h> would need libm. A register is written only if it must change, which it seldom does. */
#include "runtime/float_mode.h"

#if defined __x86_64__

enum { DEFAULT_CONTROL = 0x1f80, STATUS_BITS = 0x3f, DEFAULT_X87 = 0x37f };

static struct gk_float_mode read_mode(void)
{
    uint32_t control;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(control), "=m"(x87) : : "memory");
    return (struct gk_float_mode){control, x87};
}

static void change_mode(struct gk_float_mode from, struct gk_float_mode to)
{
    uint32_t control = (uint32_t)to.control;
    if (from.control != to.control)
        __asm__ volatile("ldmxcsr %0" : : "m"(control) : "memory");
    /* The x87 would trap on an earlier exception as soon as that is unmasked. */
    if (from.x87 != to.x87)
        __asm__ volatile("fnclex; fldcw %0" : : "m"(to.x87) : "memory");
}

#elif defined __aarch64__

enum { DEFAULT_CONTROL = 0, STATUS_BITS = 0, DEFAULT_X87 = 0 };

static struct gk_float_mode read_mode(void)
{
    struct gk_float_mode mode = {0};
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode.control) : : "memory");
    return mode;
}

static void change_mode(struct gk_float_mode from, struct gk_float_mode to)
{
    if (from.control != to.control)
        __asm__ volatile("msr fpcr, %0" : : "r"(to.control) : "memory");
}

#else

enum { DEFAULT_CONTROL = 0, STATUS_BITS = 0, DEFAULT_X87 = 0 };

static struct gk_float_mode read_mode(void)
{
    return (struct gk_float_mode){0};
}

static void change_mode(struct gk_float_mode from, struct gk_float_mode to)
{
    (void)from;
    (void)to;
}

#endif

struct gk_float_mode gk_enter_default_float_mode(void)
{
    struct gk_float_mode mode = read_mode();
    change_mode(
        mode, (struct gk_float_mode){DEFAULT_CONTROL | (mode.control & STATUS_BITS), DEFAULT_X87});
    return mode;
}

void gk_restore_float_mode(const struct gk_float_mode *mode)
{
    change_mode(read_mode(), *mode);
}
