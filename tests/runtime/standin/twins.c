/* Host twins of the tests' CUDA kernels, and of the runtime's own. */
#include "runtime/cuda/control_kernels.h"
#include "runtime/cuda/passing.h"
#include "runtime/instance/control.h"
#include "runtime/plan/move.h"
#include "tests/runtime/standin/insides.h"

static const struct launch *launched;

#define IN_STANDIN
#include "tests/runtime/kernels/kernels.c"
#include "tests/runtime/kernels/passed.c"

#define ARGUMENT(type, i) (*(type *)a[i])
#define P(i) ARGUMENT(void *, i)
#define I(i) ARGUMENT(int32_t, i)
#define U(i) ARGUMENT(uint32_t, i)

#define CALLER(name, ...)             \
    static void call_##name(void **a) \
    {                                 \
        name(__VA_ARGS__);            \
    }

/* Follows the description in runtime/plan/move_kernel.c. */
static void gkrt_move(char *to, const char *from, const void *value, const struct gk_move *move)
{
    CUcontext context = launched->function->context;
    if (move->words) {
        const int64_t *words = (void *)(uintptr_t)move->words;
        to += words[0];
        from = from ? from + words[1] : NULL;
        value = &words[1];
    }
    for (uint64_t i = 0; i < move->elements; i++) {
        uint64_t rest = i, to_offset = 0, from_offset = 0;
        for (const struct gk_move_axis *axis = move->axes; axis < move->axes + move->rank; axis++) {
            to_offset += rest % axis->extent * axis->to_step;
            from_offset += rest % axis->extent * axis->from_step;
            rest /= axis->extent;
        }
        bool sound = can_reach(context, to + to_offset, move->width) &&
                     (!from || can_reach(context, from + from_offset, move->width)) &&
                     ((uintptr_t)to + to_offset) % move->width == 0 &&
                     ((uintptr_t)from + from_offset) % move->width == 0;
        if (require(sound, "gkrt_move", "aligned elements that the device can reach"))
            memcpy(to + to_offset, from ? from + from_offset : value, move->width);
    }
}

/* These follow the description in runtime/cuda/control_kernels.c. */
static void *reached(uint64_t address, size_t bytes)
{
    static _Alignas(16) char nowhere[64];
    void *memory = (void *)(uintptr_t)address;
    return require(can_reach(launched->function->context, memory, bytes) &&
                       address % (bytes < 16 ? bytes : 16) == 0,
                   "a test", "aligned memory that the device can reach")
               ? memory
               : nowhere;
}

static bool is_open(uint64_t gate)
{
    return !gate || *(uint32_t *)reached(gate, sizeof(uint32_t));
}

static bool holds(const struct gk_cuda_test *test, struct gk_cuda_cell cell, uint64_t bits[2])
{
    if (cell.element)
        memcpy(bits, reached(cell.element, test->width), test->width);
    bool is_zero = !((bits[0] | bits[1]) & test->mask), negated = test->flags & GK_TEST_NEGATED;
    return cell.count > 0 && (!cell.element || is_zero == negated);
}

static struct gk_cuda_cell read_test(const struct gk_cuda_test *test)
{
    const int64_t *count = test->words ? reached(test->words, sizeof *count) : &test->count;
    uint64_t shift = test->words ? *(uint64_t *)reached(test->words + 8, sizeof shift) : 0;
    return (struct gk_cuda_cell){test->element + shift, *count, .passes = *count};
}

static struct gk_cuda_cell *gkrt_gate(const struct gk_cuda_test *test)
{
    struct gk_cuda_cell *cell = reached(test->memory, sizeof *cell);
    if (!(test->flags & GK_TEST_AGAIN))
        *cell = read_test(test);
    bool goes_on = holds(test, *cell, (uint64_t[2]){0});
    bool alive = !*(uint32_t *)reached(test->failed, sizeof(uint32_t)) && is_open(test->gate);
    cell->count = (int64_t)((uint64_t)cell->count - 1);
    cell->gates[0] = goes_on && alive;
    cell->gates[1] = !goes_on && alive;
    return cell;
}

static void gkrt_decide(const struct gk_cuda_test *test)
{
    const struct gk_cuda_cell *cell = gkrt_gate(test);
    if (test->flags & GK_TEST_SETS_BODY)
        set_condition(test->handles[0], cell->gates[0]);
    if (test->flags & GK_TEST_SETS_OTHERWISE)
        set_condition(test->handles[1], cell->gates[1]);
}

static void gkrt_check(const struct gk_cuda_test *test)
{
    uint64_t bits[2] = {0};
    uint32_t *failed = reached(test->failed, sizeof *failed);
    if (holds(test, read_test(test), bits) || *failed)
        return;
    struct gk_failed_check *record = reached(test->memory, sizeof *record);
    *failed = 1;
    memcpy(&record->value, bits, sizeof bits);
    record->op = test->op;
}

static void gkrt_guard(const struct gk_cuda_test *test)
{
    gkrt_check(test);
    set_condition(test->handles[0], !*(uint32_t *)reached(test->failed, sizeof(uint32_t)));
}

static void gkrt_admit(const struct gk_cuda_test *test)
{
    struct gk_admission *admission = reached(test->memory, sizeof(uint32_t));
    admission->state = GK_ARRIVED;
    uint32_t is_cancelled = admission->is_cancelled;
    *(uint32_t *)reached(test->failed, sizeof(uint32_t)) = is_cancelled;
    admission->state = is_cancelled ? GK_REJECTED : GK_ADMITTED;
}

/* These follow the description in runtime/cuda/passing_kernels.c. */
static void gkrt_table(uintptr_t to, const struct gk_table *table)
{
    EACH_ITEM(i, (int64_t)table->count)
        *(uint64_t *)reached(to + 8 * (size_t)i, 8) =
            table->words[i & table->mask] + i * table->step;
}

static void gkrt_texels(const struct gk_cuda_texels *t)
{
    for (size_t z = 0; z < launched->grid[2]; z++)
        for (size_t y = 0; y < launched->grid[1]; y++)
            for (size_t x = 0;
                 x < t->extents[0] && x < (size_t)launched->grid[0] * launched->block[0]; x++)
                memcpy(t->axes ? find_texel(SURFACE, t->to, x, y, z)
                               : reached(t->to + x * t->texel_bytes, t->texel_bytes),
                       reached(t->from + x * t->steps[0] + y * t->steps[1] + z * t->steps[2],
                               t->texel_bytes),
                       t->texel_bytes);
}

/* The probes of compiler/commands/measure_probes.c. Only their time matters, so they only check
 * bounds. */
static void probe(const void *memory, size_t bytes)
{
    require(can_reach(launched->function->context, memory, bytes), "a probe", "room for its work");
}

static void call_gkc_probe_cell(void **a)
{
    probe(P(0), sizeof(float));
}

static void call_gkc_probe_copy(void **a)
{
    for (int i = 0; i < 2; i++)
        probe(P(i), (size_t)16 * launched->grid[0] * launched->block[0]);
}

CALLER(gkrt_move, P(0), P(1), a[2], a[3])
CALLER(gkrt_decide, a[0])
CALLER(gkrt_gate, a[0])
CALLER(gkrt_check, a[0])
CALLER(gkrt_guard, a[0])
CALLER(gkrt_admit, a[0])
CALLER(gkrt_table, ARGUMENT(uintptr_t, 0), a[1])
CALLER(gkrt_texels, a[0])
CALLER(gather, P(0), P(1), I(2), I(3))
CALLER(spread, P(0), I(1), I(2), U(3))
CALLER(sample, P(0), ARGUMENT(uint64_t, 1), I(2), I(3), I(4), I(5))
CALLER(unpack, P(0), a[1], I(2), I(3))
CALLER(unpack_at, P(0), P(1), I(2), I(3))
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
CALLER(gate, P(0), P(1))
CALLER(report, P(0))
CALLER(reverse_in_grid, P(0), P(1), P(2), I(3))
CALLER(pass_in_cluster, P(0))
CALLER(read_dials, P(0))
CALLER(turn_dial, I(0), U(1))
CALLER(blend_u32, ARGUMENT(uint8_t, 0), ARGUMENT(struct blend_job, 1), P(2),
       ARGUMENT(struct blend_extra, 3))
CALLER(_ZN4demo6tripleEPji, P(0), I(1))

#define TWIN(kernel, ...) .name = #kernel, .call = call_##kernel, .sizes = {__VA_ARGS__}

const struct twin twins[MAX_TWINS] = {
    {TWIN(gkrt_move, POINTER, POINTER, 16, sizeof(struct gk_move))},
    {TWIN(gkrt_decide, sizeof(struct gk_cuda_test))},
    {TWIN(gkrt_gate, sizeof(struct gk_cuda_test))},
    {TWIN(gkrt_check, sizeof(struct gk_cuda_test))},
    {TWIN(gkrt_guard, sizeof(struct gk_cuda_test))},
    {TWIN(gkrt_admit, sizeof(struct gk_cuda_test))},
    {TWIN(gkrt_table, POINTER, sizeof(struct gk_table))},
    {TWIN(gkrt_texels, sizeof(struct gk_cuda_texels))},
    {TWIN(gather, POINTER, POINTER, 4, 4)},
    {TWIN(spread, POINTER, 4, 4, 4)},
    {TWIN(sample, POINTER, 8, 4, 4, 4, 4)},
    {TWIN(unpack, POINTER, sizeof(CUtensorMap), 4, 4)},
    {TWIN(unpack_at, POINTER, POINTER, 4, 4)},
    {TWIN(mix, POINTER, POINTER, POINTER, 4, 4, 4, 4, 4, 4)},
    {TWIN(advance, POINTER, POINTER, 4, 4, 4, 4, 4)},
    {TWIN(accumulate, POINTER, POINTER, 4, 4, 4, 4)},
    {TWIN(flip, POINTER, POINTER, POINTER, 4, 4, 4, 4)},
    {TWIN(shift, POINTER, POINTER, 4, 4, 4, 4)},
    {TWIN(total, POINTER, POINTER, 4, 4, 4)},
    {TWIN(bump, POINTER, 4, 4, 1)},
    {TWIN(reverse, POINTER, POINTER, 4)},
    {TWIN(ticket, POINTER, 4)},
    {TWIN(locate, POINTER, POINTER)},
    {TWIN(record, POINTER, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 1)},
    {TWIN(gate, POINTER, POINTER)},
    {TWIN(report, POINTER)},
    {TWIN(reverse_in_grid, POINTER, POINTER, POINTER, 4)},
    {TWIN(pass_in_cluster, POINTER), .static_shared_bytes = 4},
    {TWIN(read_dials, POINTER)},
    {TWIN(turn_dial, 4, 4)},
    {TWIN(blend_u32, 1, sizeof(struct blend_job), POINTER, POINTER)},
    {TWIN(_ZN4demo6tripleEPji, POINTER, 4)},
    {.name = "gkc_probe_touch", .call = call_gkc_probe_cell, .sizes = {POINTER}},
    {.name = "gkc_probe_compute", .call = call_gkc_probe_cell, .sizes = {POINTER, 4}},
    {TWIN(gkc_probe_copy, POINTER, POINTER)},
};

const struct global twins_globals[GLOBALS] = {{"dials", dials, sizeof dials},
                                              {"tickets", tickets, sizeof tickets}};

size_t parameter_offset(const struct twin *twin, size_t index)
{
    for (size_t i = 0, offset = 0;; i++) {
        size_t size = (size_t)abs(twin->sizes[i]), alignment = size > 16 ? 8 : size;
        offset = (offset + alignment - 1) / alignment * alignment;
        if (i == index)
            return offset;
        offset += size;
    }
}

/* Completes the arguments and the grid from memory. Returns whether there is any block. */
static bool load(const struct loading *l, struct launch *launch, void **a)
{
    uintptr_t words = (uintptr_t)P(l->own_parameters);
    for (size_t i = 0; i < l->count; i++) {
        char *to = (char *)a[l->loads[i].parameter] + l->loads[i].offset;
        size_t size = l->loads[i].size;
        const void *from = reached(l->is_fed ? words + 8 * i : (uintptr_t)P(l->own_parameters + i),
                                   size ? size : 8);
        if (size)
            memcpy(to, from, size);
        else
            *(uint64_t *)(void *)to += *(const uint64_t *)from;
    }
    int64_t real = VOLUME(launch->grid);
    for (size_t axis = 0; l->grid && axis < 3; axis++)
        launch->grid[axis] = (unsigned)*(int64_t *)reached(
            (l->is_fed ? words + 8 * l->count : (uintptr_t)P(l->own_parameters + l->count)) +
                8 * axis,
            8);
    return require(l->grid != 'b' || l->is_fed || VOLUME(launch->grid) <= real, l->name,
                   "enough blocks") &&
           VOLUME(launch->grid) > 0;
}

void call_twin(struct launch *given)
{
    struct launch copy, *launch = given;
    if (!require(is_function(launch->function), "a launch", "its kernel to be loaded still"))
        return;
    launched = launch;
    if (!is_open(launch->start.gate))
        return;
    if (launch->function->kernel->dispatcher || launch->function->kernel->feeder) {
        (launch->function->kernel->feeder ? call_feeder : call_dispatcher)(launch);
        return;
    }
    const struct twin *twin = launch->function->kernel->twin;
    const struct loading *loading = launch->function->kernel->loading;
    void *a[MAX_PARAMETERS];
    launch = loading ? memcpy(&copy, given, sizeof copy) : given;
    for (size_t i = 0; twin->sizes[i]; i++) {
        a[i] = launch->parameters + parameter_offset(twin, i);
        if (twin->sizes[i] == POINTER &&
            !require(!P(i) || can_reach(launch->function->context, P(i), 1), twin->name,
                     "pointers that the device can reach"))
            return;
    }
    launched = launch;
    if (!loading || load(loading, launch, a))
        twin->call(a);
    launched = NULL;
}

bool is_at_closed_gate(const struct launch *launch, double *since)
{
    CUfunction function = launch->function;
    if (!function->kernel || function->kernel->twin->call != call_gate)
        return false;
    uint32_t *flags;
    memcpy(&flags, launch->parameters + parameter_offset(function->kernel->twin, 1), sizeof flags);
    if (!can_reach(function->context, flags, 2 * sizeof *flags))
        return false;
    if (*since == 0) {
        *since = seconds();
        STORE(flags[GATE_REACHED], 1);
    }
    return !LOAD(flags[GATE_OPEN]) && seconds() - *since < GATE_SECONDS;
}
