/* Runs scale.gk against an installed gkc, and prints "10 20 30 40":
 *
 *     gkc scale.gk -o scale.gkp && cc main.c $(pkg-config --cflags --libs gkrt) && ./a.out
 */
#include <gkrt.h>
#include <stdio.h>

int main(void)
{
    float x[4] = {1, 2, 3, 4}, y[4];
    gkrt_plan *plan = NULL;
    gkrt_instance *instance = NULL;
    int failed = gkrt_plan_open("scale.gkp", &plan) ||
                 gkrt_instance_create(plan, NULL, &instance) ||
                 gkrt_write(instance, "x", x, sizeof x) || gkrt_run(instance, NULL) ||
                 gkrt_read(instance, "y", y, sizeof y);
    if (failed)
        fprintf(stderr, "%s\n", gkrt_last_error());
    else
        printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    return failed;
}
