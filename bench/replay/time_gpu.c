/* Times plans and peers on one graph, by turns in one process, and prints the medians as JSON.
 * It times either their runs or their setting up. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/replay/peers.h"
#include "bench/replay/timing.h"

static const char usage[] =
    "the arguments are: run|mixed|setup TURNS GRAPH CUBIN CONTESTANT...\n"
    "A contestant is one of: stream captured hand-built stf=OBJECT "
    "stf-fifo=OBJECT released=CUBIN started=CUBIN graph=PLAN streams=PLAN stages=PLAN";

/* In the order of enum peer_kind. */
static const char *const peer_names[] = {"stream",   "captured", "hand-built", "stf",
                                         "stf-fifo", "released", "started"};

struct contestant {
    const char *name, *file; /* the two sides of its `=` */
    bool is_peer;
    struct peer peer;
    struct subject subject;
    double *times;
    size_t bytes;
    unsigned checked, differing; /* outputs, and those unlike the first */
    uint32_t checksum;
};

struct contest {
    struct launches launches;
    const char *cubin_path;
    struct contestant *first, *end;
    size_t turns;
};

static struct contestant parse_contestant(char *word, size_t turns)
{
    char *file = strchr(word, '=');
    if (file)
        *file++ = '\0';
    struct contestant c = {.name = word, .file = file};
    for (size_t kind = 0; kind < sizeof peer_names / sizeof *peer_names; kind++)
        if (strcmp(word, peer_names[kind]) == 0) {
            c.is_peer = true;
            c.peer.kind = (enum peer_kind)kind;
        }
    if ((file != NULL) != (!c.is_peer || c.peer.kind >= STF))
        errx(EXIT_BAD_USAGE, "%s", usage);
    c.times = allocate(turns, sizeof *c.times);
    return c;
}

/* Returns how long it took, without the writing of the input. */
static double set_up(const struct contest *contest, struct contestant *c)
{
    wait_for_gpu();
    double start = microseconds_now();
    if (c->is_peer)
        c->peer = open_peer(c->peer.kind, contest->launches, contest->cubin_path, c->file);
    else
        c->subject = open_subject(c->file, "cuda", c->name);
    wait_for_gpu();
    double time = microseconds_now() - start;
    if (c->is_peer)
        write_peer_input(&c->peer);
    else
        write_input(&c->subject, 0);
    c->bytes = c->is_peer ? c->peer.temporary_bytes : c->subject.info.arena_bytes;
    return time;
}

static void tear_down(struct contestant *c)
{
    if (c->is_peer)
        close_peer(&c->peer);
    else
        gkrt_instance_destroy(c->subject.instance);
}

static double run(const struct contestant *c)
{
    double start = microseconds_now();
    if (c->is_peer)
        run_peer(&c->peer);
    else
        require(gkrt_run(c->subject.instance, NULL));
    return microseconds_now() - start;
}

static void check_output(struct contestant *c)
{
    uint32_t checksum = c->is_peer ? peer_checksum(&c->peer) : output_checksum(&c->subject);
    if (c->checked++ == 0)
        c->checksum = checksum;
    c->differing += checksum != c->checksum;
}

static void time_runs(const struct contest *contest)
{
    /* A missing edge shows best in a first run: later ones find the right values lying about. */
    for (struct contestant *c = contest->first; c < contest->end; c++) {
        set_up(contest, c);
        run(c);
        check_output(c);
    }
    for (double spent = 0; spent < WARM_UP_MICROSECONDS;)
        for (struct contestant *c = contest->first; c < contest->end; c++)
            spent += run(c);
    for (size_t turn = 0; turn < contest->turns; turn++)
        for (struct contestant *c = contest->first; c < contest->end; c++) {
            run(c); /* so that its time does not depend on who went before */
            c->times[turn] = run(c);
            check_output(c);
        }
    for (struct contestant *c = contest->first; c < contest->end; c++)
        tear_down(c);
}

static double time_one_setup(const struct contest *contest, struct contestant *c)
{
    double time = set_up(contest, c);
    run(c);
    check_output(c);
    tear_down(c);
    return time;
}

static void time_setups(const struct contest *contest)
{
    for (size_t turn = 0; turn < contest->turns; turn++)
        for (struct contestant *c = contest->first; c < contest->end; c++) {
            time_one_setup(contest, c); /* as for runs */
            c->times[turn] = time_one_setup(contest, c);
        }
}

int main(int argc, char **argv)
{
    enum { FIRST_CONTESTANT = 5 };
    const char *what = argc > FIRST_CONTESTANT ? argv[1] : "";
    bool is_mixed = strcmp(what, "mixed") == 0, is_setup = strcmp(what, "setup") == 0;
    if (!is_mixed && !is_setup && strcmp(what, "run") != 0)
        errx(EXIT_BAD_USAGE, "%s", usage);
    struct contest contest = {.turns = parse_runs(argv[2]), .cubin_path = argv[4]};
    contest.launches = read_launches(argv[3]);
    contest.launches.is_mixed = is_mixed;
    contest.first = contest.end = allocate((size_t)argc, sizeof *contest.first);
    for (int i = FIRST_CONTESTANT; i < argc; i++)
        *contest.end++ = parse_contestant(argv[i], contest.turns);
    start_gpu();
    (is_setup ? time_setups : time_runs)(&contest);
    for (struct contestant *c = contest.first; c < contest.end; c++) {
        printf("{\"microseconds\": %.1f, \"bytes\": %zu, \"checksum\": \"%08" PRIx32 "\", "
               "\"differing\": %u}\n",
               median(c->times, contest.turns), c->bytes, c->checksum, c->differing);
        free(c->times);
    }
    free(contest.first);
    free(contest.launches.at);
    return EXIT_SUCCESS;
}
