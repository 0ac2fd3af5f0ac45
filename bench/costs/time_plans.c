/* Prints the median time of each plan's runs on a GPU, in microseconds. Inputs are zeros. */
#include <stdio.h>
#include <stdlib.h>

#include "bench/replay/timing.h"

enum { LEAST_RUNS = 3, MOST_RUNS = 101, MICROSECONDS_FOR_EACH = 30000 };

static double time_runs(gkrt_instance *instance, double microseconds)
{
    double times[MOST_RUNS], end = microseconds_now() + microseconds;
    size_t count = 0;
    for (; count < LEAST_RUNS || microseconds_now() < end; count++) {
        double start = microseconds_now();
        require(gkrt_run(instance, NULL));
        times[count % MOST_RUNS] = microseconds_now() - start;
    }
    return median(times, count < MOST_RUNS ? count : MOST_RUNS);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        gkrt_plan *plan;
        gkrt_instance *instance;
        gkrt_options options = {.size = sizeof options, .backend = GKRT_BACKEND_CUDA};
        require(gkrt_plan_open(argv[i], &plan));
        require(gkrt_instance_create(plan, &options, &instance));
        time_runs(instance, i == 1 ? WARM_UP_MICROSECONDS : 0);
        printf("%.1f\n", time_runs(instance, MICROSECONDS_FOR_EACH));
        gkrt_instance_destroy(instance);
        gkrt_plan_close(plan);
    }
    return EXIT_SUCCESS;
}
