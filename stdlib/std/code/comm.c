/* The functions of comm.gk. They use their own communicator, apart from the application's. */
#include <gkrt_call.h>
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Making the communicator is collective, so it must happen once however often a rank loads plans.
 * A unique symbol is shared by all copies of this library in a process, if GNU ld links them.
 * The runtime knows this library by that symbol, and runs one instance of it at a time. */
struct job {
    pthread_mutex_t lock;
    MPI_Comm world;
    bool has_world;
};
_Static_assert(sizeof(struct job) <= 128, "it fits its room");
extern struct job std_comm_job; /* zeros are an unlocked mutex */
__asm__(".pushsection .bss\n.balign 16\n.type std_comm_job, %gnu_unique_object\n"
        ".size std_comm_job, 128\nstd_comm_job: .zero 128\n.popsection");
static struct job *const job = &std_comm_job;

/* A process that fails must not wait for the others, which may be waiting for it. */
static void finalise(int status, void *unused)
{
    int is_over;
    (void)unused;
    if (status == 0 && MPI_Finalized(&is_over) == MPI_SUCCESS && !is_over)
        MPI_Finalize();
}

static int report(gkrt_call *call, int status)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    if (status == MPI_SUCCESS)
        return 0;
    MPI_Error_string(status, text, &length);
    return gkrt_fail(call, "%s", text);
}

static int join_world(gkrt_call *call)
{
    int is_started, threads, rank, ranks;
    MPI_Initialized(&is_started);
    if (!is_started) {
        if (report(call, MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threads)))
            return 1;
        on_exit(finalise, NULL);
    }
    MPI_Query_thread(&threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (threads < MPI_THREAD_SERIALIZED)
        return gkrt_fail(call, "MPI must be started with MPI_THREAD_SERIALIZED or more");
    if (rank != RANK || ranks != RANKS)
        return gkrt_fail(call, "the plan is for -D RANK=%d -D RANKS=%d, but this is rank %d of %d",
                         RANK, RANKS, rank, ranks);
    if (!job->has_world)
        job->has_world = !report(call, MPI_Comm_dup(MPI_COMM_WORLD, &job->world)) &&
                         !report(call, MPI_Comm_set_errhandler(job->world, MPI_ERRORS_RETURN));
    return !job->has_world;
}

int open_world(gkrt_call *call)
{
    pthread_mutex_lock(&job->lock);
    int failed = join_world(call);
    pthread_mutex_unlock(&job->lock);
    return failed;
}

static int peer(int rank)
{
    return rank == -1 ? MPI_PROC_NULL : rank;
}

/* MPI would take other negative numbers as "any", whose outcome varies. */
static int check_address(gkrt_call *call, int rank, int tag)
{
    if (rank < -1 || rank >= RANKS)
        return gkrt_fail(call, "there is no rank %d among %d", rank, RANKS);
    return tag < 0 && gkrt_fail(call, "a tag is not negative");
}

static int check_arrival(gkrt_call *call, const MPI_Status *status, void *y, int from, int bytes)
{
    int count = bytes;
    if (from != -1)
        MPI_Get_count(status, MPI_BYTE, &count);
    else if (bytes > 0)
        memset(y, 0, (size_t)bytes);
    return count != bytes && gkrt_fail(call, "rank %d sent %d bytes, not %d", from, count, bytes);
}

int send_bytes(gkrt_call *call, const void *x, int to, int tag, int bytes)
{
    return check_address(call, to, tag) ||
           report(call, MPI_Send(x, bytes, MPI_BYTE, peer(to), tag, job->world));
}

int receive_bytes(gkrt_call *call, void *y, int from, int tag, int bytes)
{
    MPI_Status status;
    return check_address(call, from, tag) ||
           report(call, MPI_Recv(y, bytes, MPI_BYTE, peer(from), tag, job->world, &status)) ||
           check_arrival(call, &status, y, from, bytes);
}

int exchange_bytes(gkrt_call *call, void *y, const void *x, int to, int from, int tag, int bytes)
{
    MPI_Status status;
    return check_address(call, to, tag) || check_address(call, from, tag) ||
           report(call, MPI_Sendrecv(x, bytes, MPI_BYTE, peer(to), tag, y, bytes, MPI_BYTE,
                                     peer(from), tag, job->world, &status)) ||
           check_arrival(call, &status, y, from, bytes);
}

enum collective { BROADCAST, GATHER, ADD, MAXIMUM, MINIMUM };

/* MPI does not compare what the ranks pass to a collective, and may then cut a message short or
 * hang. So they first learn the least and the greatest of each argument, and all fail if those
 * differ. */
static int agree(gkrt_call *call, enum collective kind, int root, int type, int64_t bytes)
{
    enum { COUNT = 4 };
    static const char *const what[] = {"collective", "root", "type"};
    int64_t ends[2][COUNT] = {{kind, root, type, bytes},
                              {-(int64_t)kind, -(int64_t)root, -type, -bytes}};
    if (report(call,
               MPI_Allreduce(MPI_IN_PLACE, ends, 2 * COUNT, MPI_INT64_T, MPI_MAX, job->world)))
        return 1;
    for (int i = 0; i < COUNT - 1; i++)
        if (ends[0][i] != -ends[1][i])
            return gkrt_fail(call, "the ranks do not agree on the %s", what[i]);
    return ends[0][COUNT - 1] != -ends[1][COUNT - 1] &&
           gkrt_fail(call, "the ranks do not agree on the size: they pass from %lld to %lld bytes",
                     (long long)-ends[1][COUNT - 1], (long long)ends[0][COUNT - 1]);
}

int broadcast_bytes(gkrt_call *call, void *x, int root, int bytes)
{
    return agree(call, BROADCAST, root, 0, bytes) ||
           report(call, MPI_Bcast(x, bytes, MPI_BYTE, root, job->world));
}

int gather_bytes(gkrt_call *call, void *y, const void *x, int bytes)
{
    return agree(call, GATHER, 0, 0, bytes) ||
           report(call, MPI_Allgather(x, bytes, MPI_BYTE, y, bytes, MPI_BYTE, job->world));
}

static int reduce(gkrt_call *call, void *y, const void *x, int count, MPI_Datatype type,
                  MPI_User_function *combine)
{
    MPI_Op operation;
    if (report(call, MPI_Op_create(combine, true, &operation)))
        return 1;
    int failed = report(call, MPI_Allreduce(x, y, count, type, operation, job->world));
    MPI_Op_free(&operation);
    return failed;
}

enum {
    TYPE_i8,
    TYPE_i16,
    TYPE_i32,
    TYPE_i64,
    TYPE_u8,
    TYPE_u16,
    TYPE_u32,
    TYPE_u64,
    TYPE_f32,
    TYPE_f64,
    TYPE_c64,
    TYPE_c128
};

#define COMBINE(name, T, result)                                             \
    static void name(void *from, void *into, int *count, MPI_Datatype *type) \
    {                                                                        \
        (void)type;                                                          \
        for (int i = 0; i < *count; i++) {                                   \
            T a = ((const T *)from)[i], b = ((const T *)into)[i];            \
            ((T *)into)[i] = (T)(result);                                    \
        }                                                                    \
    }

/* MPI's own operations may saturate narrow sums and drop NaNs. These wrap and keep NaNs. */
#define ALL_REDUCE(name, T, Sum, type)                                                         \
    COMBINE(add_##name, Sum, a + b)                                                            \
    COMBINE(maximum_##name, T, a > b || a != a ? a : b)                                        \
    COMBINE(minimum_##name, T, a < b || a != a ? a : b)                                        \
    int all_reduce_##name(gkrt_call *call, void *y, const void *x, bool maximum, bool minimum, \
                          int count)                                                           \
    {                                                                                          \
        return agree(call,                                                                     \
                     maximum   ? MAXIMUM                                                       \
                     : minimum ? MINIMUM                                                       \
                               : ADD,                                                          \
                     0, TYPE_##name, count * (int64_t)sizeof(T)) ||                            \
               reduce(call, y, x, count, type,                                                 \
                      maximum   ? maximum_##name                                               \
                      : minimum ? minimum_##name                                               \
                                : add_##name);                                                 \
    }
/* NOLINTBEGIN(misc-redundant-expression, readability-non-const-parameter) */
ALL_REDUCE(i8, int8_t, uint8_t, MPI_INT8_T)
ALL_REDUCE(i16, int16_t, uint16_t, MPI_INT16_T)
ALL_REDUCE(i32, int32_t, uint32_t, MPI_INT32_T)
ALL_REDUCE(i64, int64_t, uint64_t, MPI_INT64_T)
ALL_REDUCE(u8, uint8_t, uint8_t, MPI_UINT8_T)
ALL_REDUCE(u16, uint16_t, uint16_t, MPI_UINT16_T)
ALL_REDUCE(u32, uint32_t, uint32_t, MPI_UINT32_T)
ALL_REDUCE(u64, uint64_t, uint64_t, MPI_UINT64_T)
ALL_REDUCE(f32, float, float, MPI_FLOAT)
ALL_REDUCE(f64, double, double, MPI_DOUBLE)
/* NOLINTEND(misc-redundant-expression, readability-non-const-parameter) */

#define ALL_ADD(name, T, type)                                                                 \
    int all_reduce_##name(gkrt_call *call, void *y, const void *x, bool maximum, bool minimum, \
                          int count)                                                           \
    {                                                                                          \
        (void)maximum, (void)minimum;                                                          \
        return agree(call, ADD, 0, TYPE_##name, count * (int64_t)sizeof(T)) ||                 \
               report(call, MPI_Allreduce(x, y, count, type, MPI_SUM, job->world));            \
    }
ALL_ADD(c64, float _Complex, MPI_C_FLOAT_COMPLEX)
ALL_ADD(c128, double _Complex, MPI_C_DOUBLE_COMPLEX)
