/* Chains are not tied to threads. A thread claims a chain that can advance, follows it until it
 * must wait, parks it with what it waits for, and looks for another. So a thread that waits, sleeps
 * or is still to get a core holds nothing up, and the caller can finish a run alone.
 *
 * Nothing is missed because each side writes before it reads, with sequential consistency: a thread
 * shows progress or parks a chain and then looks at the others, or says that it is asleep and then
 * looks once more. A worker may still be looking when the next run starts, so without a chain it
 * reads only atomics. */
#include "runtime/host/workers.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

/* Microseconds. Spinning must outlast a wake-up, or two threads would take turns to sleep. */
enum { SPIN_TIME = 100, TURN_TIME = 200 };

/* A chain that is claimed or finished is parked on what never holds. */
static const struct gk_condition always = {0, 0}, never = {0, UINT32_MAX};

struct chain {
    _Alignas(64) _Atomic uint32_t progress; /* its ops before this position have finished */
    _Atomic struct gk_condition parked;
    double work; /* in this run; the claimant's */
};

struct member {
    struct gk_crew *crew;
    atomic_bool asleep; /* whoever clears it counts the member as a seeker */
    atomic_int cpu;     /* where it last looked for a chain, or -1 */
    sem_t bell;
    pthread_t thread;
};

struct gk_crew {
    gkrt_instance *instance;
    const struct gk_route *route;
    struct member *members; /* the first stands for the caller */
    uint32_t chain_count, member_count, started;
    atomic_bool stopping;
    _Alignas(64) atomic_int seekers; /* awake, and without a chain */
    _Alignas(64) atomic_uint unfinished;
    struct chain chains[]; /* and one more, which counts ops for stages */
};

static bool holds(struct gk_crew *crew, struct gk_condition condition)
{
    return condition.level != never.level &&
           crew->chains[condition.chain].progress >= condition.level;
}

static struct gk_condition find_obstacle(struct gk_crew *crew, const struct gk_link *link)
{
    for (uint32_t i = link->conditions.first; i < gk_end(link->conditions); i++)
        if (!holds(crew, crew->route->conditions[i]))
            return crew->route->conditions[i];
    return always;
}

/* The one that is furthest behind, or NULL. */
static struct chain *find_ready_chain(struct gk_crew *crew)
{
    struct chain *found = NULL;
    for (struct chain *chain = crew->chains; chain < crew->chains + crew->chain_count; chain++)
        if (holds(crew, chain->parked) && (!found || chain->progress < found->progress))
            found = chain;
    return found;
}

/* A late claim may get the chain as a later run parked it. Following it checks its waits anyway. */
static bool claim(struct gk_crew *crew, struct chain *chain)
{
    struct gk_condition parked = chain->parked;
    return holds(crew, parked) && atomic_compare_exchange_strong(&chain->parked, &parked, never);
}

static bool rouse(struct member *member)
{
    if (!member->asleep || !atomic_exchange(&member->asleep, false))
        return false;
    member->crew->seekers++;
    return true;
}

static void wake(struct member *member)
{
    if (rouse(member))
        sem_post(&member->bell);
}

/* Wakes a sleeper for each ready chain, unless there is a seeker: that calls this in turn when it
 * has claimed one. Returns the time that waking took. */
static double call_for_help(struct gk_crew *crew)
{
    double spent = 0;
    uint32_t chain = 0;
    if (crew->seekers > 0)
        return 0;
    for (uint32_t i = 0; i < crew->member_count; i++) {
        if (!crew->members[i].asleep)
            continue;
        while (chain < crew->chain_count && !holds(crew, crew->chains[chain].parked))
            chain++;
        if (chain++ == crew->chain_count)
            break;
        double start = gk_now();
        wake(&crew->members[i]);
        spent += gk_now() - start;
    }
    return spent;
}

/* Gives the chain up at the end. Returns whether that was only to let others have a turn, without
 * which the chains that found no thread would all be left for last. */
static bool follow(struct gk_crew *crew, struct chain *chain)
{
    const struct gk_route *route = crew->route;
    bool careful = gk_needs_care(crew->instance, route);
    bool staged = crew->instance->replay == GKRT_REPLAY_STAGES;
    bool crowded = route->used_chains > crew->member_count, turn_is_over = false;
    struct gk_condition obstacle = always;
    uint32_t position = chain->progress;
    double start = gk_now();
    while (position < route->length && !turn_is_over) {
        const struct gk_link *link = &route->links[position];
        obstacle = find_obstacle(crew, link);
        if (obstacle.level > 0)
            break;
        gk_take_step(crew->instance, route, position, careful);
        position = link->next;
        if (link->awaited) {
            if (staged)
                crew->chains[crew->chain_count].progress++;
            else
                chain->progress = position;
            start += call_for_help(crew);
        }
        turn_is_over = crowded && gk_now() - start > TURN_TIME;
    }
    chain->work += gk_now() - start;
    atomic_store_explicit(&chain->progress, position, memory_order_release);
    if (position < route->length)
        chain->parked = obstacle;
    else if (--crew->unfinished == 0)
        wake(&crew->members[0]);
    return turn_is_over;
}

static bool may_leave(const struct member *member)
{
    struct gk_crew *crew = member->crew;
    return member == crew->members ? crew->unfinished == 0 : crew->stopping;
}

static void fall_asleep(struct member *member)
{
    member->asleep = true;
    member->crew->seekers--;
    if ((may_leave(member) || find_ready_chain(member->crew)) && rouse(member))
        return;
    while (sem_wait(&member->bell) != 0)
        continue;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Spinning there would only keep that thread from the work that is awaited. */
static bool shares_cpu(const struct member *member)
{
    const struct gk_crew *crew = member->crew;
    for (const struct member *other = crew->members; other < crew->members + crew->member_count;
         other++)
        if (other != member && !other->asleep && other->cpu >= 0 && other->cpu == member->cpu)
            return true;
    return false;
}

static void note_cpu(struct member *member)
{
    int cpu = sched_getcpu();
    if (member->cpu != cpu)
        member->cpu = cpu;
}

/* Claims a chain, for choice the one whose data this core has; NULL when it is time to leave. */
static struct chain *seek(struct member *member, struct chain *favourite)
{
    struct gk_crew *crew = member->crew;
    for (double deadline = 0; !may_leave(member); relax()) {
        note_cpu(member);
        if (favourite && claim(crew, favourite))
            return favourite;
        struct chain *chain = find_ready_chain(crew);
        if (chain && claim(crew, chain))
            return chain;
        if (deadline == 0) {
            deadline = gk_now() + (shares_cpu(member) ? 0 : SPIN_TIME);
        } else if (gk_now() > deadline) {
            fall_asleep(member);
            deadline = 0;
        }
    }
    return NULL;
}

static void *serve(void *argument)
{
    struct member *member = argument;
    struct gk_crew *crew = member->crew;
    for (struct chain *chain = NULL;;) {
        crew->seekers++;
        chain = seek(member, chain);
        crew->seekers--;
        if (!chain)
            return NULL;
        call_for_help(crew);
        if (follow(crew, chain))
            chain = NULL;
    }
}

double gk_share_route(struct gk_crew *crew, const struct gk_route *route, uint32_t from)
{
    uint32_t unfinished = 0;
    crew->route = route;
    for (uint32_t i = 0; i < crew->chain_count; i++) {
        uint32_t position = route->starts[i];
        while (position < from)
            position = route->links[position].next;
        atomic_store_explicit(&crew->chains[i].progress, position, memory_order_relaxed);
        crew->chains[i].work = 0;
        unfinished += position < route->length;
    }
    crew->chains[crew->chain_count].progress = from;
    crew->unfinished = unfinished;
    for (struct chain *chain = crew->chains; chain < crew->chains + crew->chain_count; chain++)
        if (chain->progress < route->length)
            chain->parked = find_obstacle(crew, &route->links[chain->progress]);
    serve(&crew->members[0]);
    double work = 0;
    for (uint32_t i = 0; i < crew->chain_count; i++)
        work += crew->chains[i].work;
    return work;
}

gkrt_status gk_start_crew(gkrt_instance *instance, uint32_t threads, struct gk_crew **made)
{
    uint32_t chains = instance->target->streams.count;
    size_t size = sizeof(struct gk_crew) + (chains + 1) * sizeof(struct chain);
    struct gk_crew *crew = *made = aligned_alloc(_Alignof(struct gk_crew), size);
    if (!crew)
        return GK_OUT_OF_MEMORY();
    memset(crew, 0, size);
    crew->members = calloc(threads, sizeof *crew->members);
    if (!crew->members)
        return GK_OUT_OF_MEMORY();
    crew->instance = instance;
    crew->chain_count = chains;
    crew->member_count = threads;
    for (uint32_t i = 0; i < chains; i++)
        crew->chains[i].parked = never;
    for (uint32_t i = 0; i < threads; i++) {
        crew->members[i].crew = crew;
        crew->members[i].cpu = -1;
        sem_init(&crew->members[i].bell, 0, 0);
    }
    for (; crew->started + 1 < threads; crew->started++) {
        struct member *member = &crew->members[crew->started + 1];
        GK_TRY(gk_start_thread(&member->thread, serve, member));
    }
    return GKRT_OK;
}

void gk_stop_crew(struct gk_crew *crew)
{
    if (!crew)
        return;
    crew->stopping = true;
    for (uint32_t i = 1; i <= crew->started; i++)
        wake(&crew->members[i]);
    for (uint32_t i = 1; i <= crew->started; i++)
        pthread_join(crew->members[i].thread, NULL);
    for (uint32_t i = 0; i < crew->member_count; i++)
        sem_destroy(&crew->members[i].bell);
    free(crew->members);
    free(crew);
}
