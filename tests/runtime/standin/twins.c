/* Host twins of the tests' CUDA kernels, and of the runtime's own. */
#define IN_STANDIN
#include "tests/runtime/kernels/kernels.c"

#include "runtime/move.h"
#include "tests/runtime/standin/insides.h"

#define ARGUMENT(type, i) (*(type *)a[i])
#define P(i) ARGUMENT(void *, i)
#define I(i) ARGUMENT(int32_t, i)
#define U(i) ARGUMENT(uint32_t, i)

#define CALLER(name, ...)             \
    static void call_##name(void **a) \
    {                                 \
        name(__VA_ARGS__);            \
    }

/* Follows the description in runtime/cuda/move_kernel.c. */
static void gkrt_move(char *to, const char *from, const void *value, const struct gk_move *move)
{
    for (uint64_t i = 0; i < move->elements; i++) {
        uint64_t rest = i, to_offset = 0, from_offset = 0;
        for (const struct gk_move_axis *axis = move->axes; axis < move->axes + move->rank; axis++) {
            to_offset += rest % axis->extent * axis->to_step;
            from_offset += rest % axis->extent * axis->from_step;
            rest /= axis->extent;
        }
        bool sound = holds_range(DEVICE_MEMORY, to + to_offset, move->width) &&
                     (!from || holds_range(DEVICE_MEMORY, from + from_offset, move->width)) &&
                     ((uintptr_t)to + to_offset) % move->width == 0 &&
                     ((uintptr_t)from + from_offset) % move->width == 0;
        if (require(sound, "gkrt_move", "aligned elements in device memory"))
            memcpy(to + to_offset, from ? from + from_offset : value, move->width);
    }
}

CALLER(gkrt_move, P(0), P(1), a[2], a[3])
CALLER(mix, P(0), P(1), P(2), U(3), I(4), I(5), I(6), I(7), I(8))
CALLER(advance, P(0), P(1), U(2), I(3), I(4), I(5), I(6))
CALLER(accumulate, P(0), P(1), I(2), I(3), I(4), I(5))
CALLER(flip, P(0), P(1), P(2), I(3), I(4), I(5), I(6))
CALLER(shift, P(0), P(1), I(2), I(3), I(4), I(5))
CALLER(total, P(0), P(1), I(2), I(3), I(4))
CALLER(bump, P(0), I(1), I(2), ARGUMENT(uint8_t, 3))
CALLER(reverse, P(0), P(1), I(2))
CALLER(ticket, P(0), I(1))
CALLER(locate, P(0), P(1))
CALLER(record, P(0), ARGUMENT(int8_t, 1), ARGUMENT(int16_t, 2), I(3), ARGUMENT(int64_t, 4),
       ARGUMENT(uint8_t, 5), ARGUMENT(uint16_t, 6), U(7), ARGUMENT(uint64_t, 8),
       ARGUMENT(uint16_t, 9), ARGUMENT(uint16_t, 10), ARGUMENT(float, 11), ARGUMENT(double, 12),
       ARGUMENT(complex64, 13), ARGUMENT(complex128, 14), ARGUMENT(bool, 15))

static const struct twin twins[] = {
    {"gkrt_move", call_gkrt_move, {POINTER, POINTER, 16, sizeof(struct gk_move)}},
    {"mix", call_mix, {POINTER, POINTER, POINTER, 4, 4, 4, 4, 4, 4}},
    {"advance", call_advance, {POINTER, POINTER, 4, 4, 4, 4, 4}},
    {"accumulate", call_accumulate, {POINTER, POINTER, 4, 4, 4, 4}},
    {"flip", call_flip, {POINTER, POINTER, POINTER, 4, 4, 4, 4}},
    {"shift", call_shift, {POINTER, POINTER, 4, 4, 4, 4}},
    {"total", call_total, {POINTER, POINTER, 4, 4, 4}},
    {"bump", call_bump, {POINTER, 4, 4, 1}},
    {"reverse", call_reverse, {POINTER, POINTER, 4}},
    {"ticket", call_ticket, {POINTER, 4}},
    {"locate", call_locate, {POINTER, POINTER}},
    {"record", call_record, {POINTER, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 1}},
};

const struct twin *find_twin(const char *name)
{
    for (size_t i = 0; i < sizeof twins / sizeof *twins; i++)
        if (strcmp(twins[i].name, name) == 0)
            return &twins[i];
    return NULL;
}

void call_twin(const struct twin *twin, void **a, int64_t threads, int64_t shared_bytes)
{
    for (int i = 0; twin->sizes[i]; i++)
        if (twin->sizes[i] == POINTER &&
            !require(!P(i) || holds_range(DEVICE_MEMORY, P(i), 1), twin->name, "device pointers"))
            return;
    launched_threads = threads;
    launched_shared_bytes = shared_bytes;
    twin->call(a);
}
