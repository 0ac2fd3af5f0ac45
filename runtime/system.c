#include "runtime/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

gkrt_status gk_system_failure(int error, const char *what)
{
    char text[128];
    return GK_FAIL(GKRT_SYSTEM_ERROR, "cannot %s: %s", what, strerror_r(error, text, sizeof text));
}

struct gk_allocation {
    struct gk_allocation *older;
    _Alignas(16) unsigned char bytes[];
};

void *gk_heap_allocate(struct gk_heap *heap, size_t count, size_t size)
{
    bool fits = !__builtin_mul_overflow(count, size, &size) && size <= PTRDIFF_MAX;
    struct gk_allocation *made = fits ? calloc(1, sizeof *made + size) : NULL;
    if (!made) {
        (void)GK_OUT_OF_MEMORY();
        return NULL;
    }
    made->older = heap->newest;
    heap->newest = made;
    return made->bytes;
}

void gk_free_heap(struct gk_heap *heap)
{
    for (struct gk_allocation *old; (old = heap->newest); free(old))
        heap->newest = old->older;
}

double gk_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

/* The main thread's limit. A stack reserves all its addresses at once, so "unlimited" is capped. */
static size_t stack_bytes(void)
{
    static const rlim_t usual = 8 << 20, most = (rlim_t)4 << 30;
    struct rlimit stack = {usual, usual}, addresses = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_STACK, &stack);
    getrlimit(RLIMIT_AS, &addresses);
    if (stack.rlim_cur != RLIM_INFINITY)
        return stack.rlim_cur;
    rlim_t share = addresses.rlim_cur / 64;
    return share < usual ? usual : share < most ? share : most;
}

/* Halves the stack for as long as the system refuses a very large one. */
static int create_thread(pthread_t *thread, void *(*function)(void *), void *argument)
{
    enum { SURELY_POSSIBLE = 64 << 20 };
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    size_t bytes = stack_bytes();
    do {
        pthread_attr_setstacksize(&attributes, bytes);
        error = pthread_create(thread, &attributes, function, argument);
    } while (error == EAGAIN && (bytes /= 2) >= SURELY_POSSIBLE);
    pthread_attr_destroy(&attributes);
    return error;
}

gkrt_status gk_start_thread(pthread_t *thread, void *(*function)(void *), void *argument)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int error = create_thread(thread, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? gk_system_failure(error, "start a thread") : GKRT_OK;
}

int gk_count_cores(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static unsigned forks;
static pthread_mutex_t renewal_lock = PTHREAD_MUTEX_INITIALIZER;

static void count_fork(void)
{
    forks++;
    pthread_mutex_init(&renewal_lock, NULL);
}
GK_AT_FORK(NULL, NULL, count_fork)

unsigned gk_generation(void)
{
    return forks;
}

gkrt_status gk_check_generation(unsigned generation, const char *what)
{
    return gk_is_inherited(generation)
               ? GK_FAIL(GKRT_BAD_HANDLE,
                         "this %s was made before a fork, so the child can only "
                         "destroy it; make a new one there",
                         what)
               : GKRT_OK;
}

bool gk_lock_across_forks(pthread_mutex_t *lock, atomic_uint *generation)
{
    bool is_first = false;
    if (gk_is_inherited(*generation)) {
        pthread_mutex_lock(&renewal_lock);
        is_first = gk_is_inherited(*generation);
        if (is_first) {
            pthread_mutex_init(lock, NULL);
            pthread_mutex_lock(lock);
            *generation = forks;
        }
        pthread_mutex_unlock(&renewal_lock);
    }
    if (!is_first)
        pthread_mutex_lock(lock);
    return is_first;
}

static gkrt_status fail_to_read(void)
{
    char text[128];
    return GK_FAIL(GKRT_IO_ERROR, "%s", strerror_r(errno, text, sizeof text));
}

static gkrt_status read_all(int file, bool (*is_wanted)(const unsigned char *, size_t),
                            unsigned char **bytes, size_t *size)
{
    struct stat facts;
    if (fstat(file, &facts) != 0)
        return fail_to_read();
    for (size_t capacity = 0;;) {
        if (*size == capacity) {
            /* The first read is small, so that a huge file of another kind is refused early. */
            capacity = capacity && (size_t)facts.st_size >= capacity ? (size_t)facts.st_size + 1
                                                                     : 2 * capacity + 4096;
            unsigned char *grown = realloc(*bytes, capacity + 1);
            if (!grown)
                return GK_OUT_OF_MEMORY();
            *bytes = grown;
        }
        ssize_t got = read(file, *bytes + *size, capacity - *size);
        if (got < 0 && errno != EINTR)
            return fail_to_read();
        *size += got > 0 ? (size_t)got : 0;
        if (got == 0 || (got > 0 && is_wanted && !is_wanted(*bytes, *size)))
            return GKRT_OK;
    }
}

gkrt_status gk_read_file(const char *path, bool (*is_wanted)(const unsigned char *, size_t),
                         unsigned char **bytes, size_t *size)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_to_read();
    *bytes = NULL;
    *size = 0;
    gkrt_status status = read_all(file, is_wanted, bytes, size);
    close(file);
    if (status != GKRT_OK)
        free(*bytes);
    return status;
}

int gk_map_file(const char *path, struct gk_mapping *mapping)
{
    struct stat facts;
    *mapping = (struct gk_mapping){0};
    if (stat(path, &facts) != 0)
        return errno;
    if (!S_ISREG(facts.st_mode))
        return S_ISDIR(facts.st_mode) ? EISDIR : ESPIPE;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    int error = fstat(file, &facts) != 0 ? errno : 0;
    if (!error && facts.st_size > 0) {
        void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        if (bytes == MAP_FAILED)
            error = errno;
        else
            *mapping = (struct gk_mapping){bytes, (size_t)facts.st_size};
    }
    close(file);
    return error;
}

void gk_unmap(struct gk_mapping *mapping)
{
    if (mapping->bytes)
        munmap(mapping->bytes, mapping->size);
    *mapping = (struct gk_mapping){0};
}

static uintptr_t page_mask(void)
{
    return (uintptr_t)sysconf(_SC_PAGESIZE) - 1;
}

bool gk_detach_start(struct gk_mapping mapping, size_t size)
{
    size = (size + page_mask()) & ~page_mask();
    void *copy = malloc(size);
    if (!copy)
        return false;
    memcpy(copy, mapping.bytes, size);
    bool replaced = mmap(mapping.bytes, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    if (replaced)
        memcpy(mapping.bytes, copy, size);
    free(copy);
    return replaced;
}

void gk_drop_pages(const unsigned char *bytes, size_t size)
{
    size_t before = (uintptr_t)bytes & page_mask();
    madvise((void *)(bytes - before), before + size, MADV_DONTNEED);
}
