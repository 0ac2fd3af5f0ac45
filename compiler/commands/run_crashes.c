/* Names the op whose host kernel crashes or exits, and then ends the process with status 1. Kernels
 * on a GPU are left to the driver. */

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "compiler/base/outputs.h"
#include "compiler/commands/run.h"

/* For the handler of a crash, which runs on the thread that crashed. */
static _Thread_local const struct gkp_op *current_op;
static const char *crash_hint;
static const gkrt_plan *running_plan;

/* A kernel that runs out of stack leaves none for the handler. */
static void give_thread_a_spare_stack(void)
{
    static _Thread_local char spare[64 << 10];
    static _Thread_local bool given;
    stack_t present;
    if (!given && sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    given = true;
}

static void note_current_op(void *context, const struct gkp_op *op, bool finished)
{
    (void)context;
    give_thread_a_spare_stack();
    current_op = finished ? NULL : op;
}

/* Not all of this is safe in a handler, but the process is lost either way. */
static void report_crash(int signal_number)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    static _Thread_local bool is_mine;
    /* A second thread's crash must not end the process before the first has been reported. */
    while (!is_mine && atomic_flag_test_and_set(&is_taken))
        pause();
    bool is_nested = is_mine;
    is_mine = true;
    if (!is_nested)
        abandon_outputs();
    if (!current_op || is_nested) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
        return;
    }
    char message[256];
    snprintf(message, sizeof message, "crashes (%s)%s", strsignal(signal_number), crash_hint);
    report_at_op(stderr, running_plan, current_op, message);
    _exit(EXIT_FAILURE);
}

static void report_exit(void)
{
    if (!current_op)
        return;
    report_at_op(stderr, running_plan, current_op, "calls exit");
    abandon_outputs();
    _exit(EXIT_FAILURE);
}

void watch_for_crashes(gkrt_instance *instance, const char *hint)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    if (instance->backend != &gk_host_backend && !instance->places[GKP_ON_HOST].module)
        return;
    if (!crash_hint)
        atexit(report_exit);
    crash_hint = hint;
    running_plan = instance->plan;
    for (uint32_t i = 0; i < instance->target->in_flight; i++)
        instance->lanes[i]->observer = note_current_op;
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigaction(faults[i],
                  &(struct sigaction){.sa_handler = report_crash, .sa_flags = SA_ONSTACK}, NULL);
}

void stop_watching(gkrt_instance *instance)
{
    for (uint32_t i = 0; i < instance->target->in_flight; i++)
        instance->lanes[i]->observer = NULL;
}
