/* Holds work back, and then does it in an unfriendly order. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/standin/insides.h"

struct task {
    struct work work;
    size_t *after, after_count;
    pthread_t issuer;
    bool done;
};

/* The tasks numbered below `first` are done and forgotten. */
static struct task *tasks;
static size_t first = 1, count, capacity, unfinished;

size_t defer(const struct work *work, const size_t *after, size_t after_count)
{
    if (count == capacity)
        tasks = realloc(tasks, (capacity = 2 * capacity + 64) * sizeof *tasks);
    size_t *copy = malloc(after_count * sizeof *copy);
    if (!tasks || !copy)
        abort();
    memcpy(copy, after, after_count * sizeof *copy);
    tasks[count] = (struct task){*work, copy, after_count, pthread_self(), false};
    unfinished++;
    return first + count++;
}

static bool is_done(size_t task)
{
    return task < first || tasks[task - first].done;
}

static bool is_ready(const struct task *task)
{
    bool ready = !task->done;
    for (size_t i = 0; ready && i < task->after_count; i++)
        ready = is_done(task->after[i]);
    return ready;
}

static unsigned draw(unsigned limit)
{
    standin.seed = standin.seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(standin.seed >> 33) % limit;
}

/* Mostly the newest that may run, since order of issue hides most mistakes. */
static struct task *choose(void)
{
    struct task *chosen = NULL;
    bool newest = draw(3) > 0;
    for (unsigned i = 0, seen = 0; i < count; i++)
        if (is_ready(&tasks[i]) && (newest || draw(++seen) == 0))
            chosen = &tasks[i];
    return chosen;
}

/* Ranges are checked now, not at issue, to catch memory freed under work that is pending. */
static void perform(struct work *work)
{
    if (work->what == LAUNCH) {
        void *arguments[MAX_PARAMETERS];
        for (int i = 0; i < MAX_PARAMETERS; i++)
            arguments[i] = work->parameters + work->offsets[i];
        call_twin(work->twin, arguments, work->threads, work->shared_bytes);
    } else if (work->what == COPY) {
        if (require(
                holds_range(work->to_kind, work->to, work->bytes) &&
                    holds_range(work->from_kind, work->from, work->bytes) &&
                    (work->to + work->bytes <= work->from || work->from + work->bytes <= work->to),
                "a copy", "two separate ranges of the right kinds of memory"))
            memcpy(work->to, work->from, work->bytes);
    } else if (work->what == FILL) {
        if (require(holds_range(DEVICE_MEMORY, work->to, work->bytes) &&
                        (uintptr_t)work->to % work->pattern_size == 0,
                    "a fill", "an aligned range of device memory"))
            for (size_t i = 0; i < work->bytes; i++)
                work->to[i] = (char)(work->pattern >> 8 * (i % work->pattern_size));
    }
}

/* Stops as soon as it may, so that work which nobody waits for can stay undone. */
void finish(size_t awaited)
{
    while (!is_done(awaited)) {
        struct task *task = choose();
        perform(&task->work);
        free(task->after);
        task->done = true;
        unfinished--;
    }
    if (unfinished == 0) {
        first += count;
        count = 0;
    }
}

unsigned count_unfinished(void)
{
    unsigned found = 0;
    for (size_t i = 0; i < count; i++)
        found += !tasks[i].done && tasks[i].work.what != NOTHING &&
                 pthread_equal(tasks[i].issuer, pthread_self());
    return found;
}
