#include "compiler/base/interrupts.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

#include "compiler/base/outputs.h"

static atomic_int pending, holds, write_error;

/* One that is ignored, as under nohup, stays so. The tools that gkc runs get the default back. */
static void catch_signal(int number, void (*handler)(int), int flags)
{
    struct sigaction earlier;
    if (sigaction(number, NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void on_interrupt(int number)
{
    if (holds > 0) {
        pending = number;
        return;
    }
    abandon_outputs();
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

void hold_interrupts(void)
{
    static const int signals[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                  SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2};
    static bool are_caught;
    holds++;
    for (size_t i = 0; !are_caught && i < COUNT_OF(signals); i++)
        catch_signal(signals[i], on_interrupt, 0);
    are_caught = true;
}

void release_interrupts(void)
{
    if (--holds == 0 && pending)
        on_interrupt(pending);
}

int pending_interrupt(void)
{
    return pending;
}

static void on_failed_write(int number)
{
    write_error = number == SIGPIPE ? EPIPE : EFBIG;
}

void catch_write_signals(void)
{
    catch_signal(SIGPIPE, on_failed_write, SA_RESTART);
    catch_signal(SIGXFSZ, on_failed_write, SA_RESTART);
}

int take_write_error(void)
{
    return atomic_exchange(&write_error, 0);
}
