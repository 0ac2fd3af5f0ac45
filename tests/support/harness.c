#include "tests/support/harness.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct pool pool;
/* The parent removes this with all that is in it, so a test that fails leaves nothing behind. */
static char *root;
/* The environment as `make_suite` left it. */
static char **first_environment;

const char *format(const char *text, ...)
{
    va_list arguments;
    va_start(arguments, text);
    const char *result = pool_format_list(&pool, text, arguments);
    va_end(arguments);
    return result;
}

static const char *setting(const char *variable, const char *usual)
{
    const char *value = getenv(variable);
    return value && *value ? value : usual;
}

const char *source_path(const char *relative)
{
    return format("%s/%s", setting("GK_SOURCE_DIR", GK_SOURCE_DIR), relative);
}

const char *build_path(const char *relative)
{
    return format("%s/%s", setting("GK_BUILD_DIR", GK_BUILD_DIR), relative);
}

const char *gkc_path(void)
{
    return build_path("gkc");
}

void prefer_libraries_in(const char *folder)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    setenv("LD_LIBRARY_PATH", path ? format("%s:%s", folder, path) : folder, 1);
}

void put_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0,
                  "cannot write %s", path);
}

void put_text(const char *path, const char *text)
{
    put_bytes(path, text, strlen(text));
}

char *get_bytes(const char *path, size_t *size)
{
    struct stat facts = {0};
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file && fstat(fileno(file), &facts) == 0, "cannot read %s", path);
    char *bytes = pool_allocate(&pool, (size_t)facts.st_size + 1, 1);
    size_t got = fread(bytes, 1, (size_t)facts.st_size, file);
    fclose(file);
    if (size)
        *size = got;
    return bytes;
}

struct outcome run_program(const char *const *arguments)
{
    const char *out = format("%s/out-%d", root, (int)getpid()),
               *err = format("%s/err-%d", root, (int)getpid());
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err, O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    pid_t child = 0;
    int status = 0,
        error = posix_spawnp(&child, arguments[0], &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    ck_assert_msg(!error && waitpid(child, &status, 0) == child, "cannot run %s", arguments[0]);
    return (struct outcome){WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                            get_bytes(out, NULL), get_bytes(err, NULL)};
}

uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

uint32_t random_below(uint64_t *state, uint32_t limit)
{
    return (uint32_t)(next_random(state) % limit);
}

static void save_environment(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    first_environment = pool_allocate(&pool, count + 1, sizeof *environ);
    memcpy(first_environment, environ, count * sizeof *environ);
}

/* Under CK_FORK=no, a test would otherwise see the variables that earlier ones set. */
static void restore_environment(void)
{
    clearenv();
    for (char **variable = first_environment; *variable; variable++)
        putenv(*variable);
}

static void enter_empty_folder(void)
{
    char *folder = mkdtemp(pool_format(&pool, "%s/XXXXXX", root));
    ck_assert(folder && chdir(folder) == 0);
}

TCase *add_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_set_tags(tests, name);
    tcase_add_checked_fixture(tests, restore_environment, NULL);
    tcase_add_checked_fixture(tests, enter_empty_folder, NULL);
    tcase_set_timeout(tests, 300);
    suite_add_tcase(suite, tests);
    return tests;
}

/* `run_program` works only inside a test. */
static bool succeeds(const char *const *arguments)
{
    pid_t child;
    int status;
    return posix_spawnp(&child, arguments[0], NULL, NULL, (char **)arguments, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

bool python_agrees(const char *condition)
{
    const char *script = format("import importlib.util as u; exit(not (%s))", condition);
    return succeeds((const char *[]){"python3", "-c", script, NULL});
}

bool has_package(const char *name)
{
    return succeeds((const char *[]){setting("PKG_CONFIG", "pkg-config"), "--exists", name, NULL});
}

/* A file records a forbidden skip, since it may happen in a test's own process. */
static const char *forbidden_skip_marker(void)
{
    return format("%s/forbidden-skip", root);
}

void skip_visibly(enum skip_reason reason, const char *what, const char *why)
{
    static const char *const names[] = {"gpu", "size", "toolkit", "build", "tool", "system"};
    const char *allowed = getenv("GK_TEST_ALLOWED_SKIPS");
    printf("SKIP: [%s] %s: %s\n", names[reason], what, why);
    if (allowed && !strstr(format(" %s ", allowed), format(" %s ", names[reason]))) {
        printf("That skip is a failure, since GK_TEST_ALLOWED_SKIPS is '%s'.\n", allowed);
        if (mkdir(forbidden_skip_marker(), 0700) != 0 && errno != EEXIST)
            abort();
    }
    fflush(stdout);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts;
    (void)kind;
    (void)walk;
    return remove(path);
}

int main(void)
{
    root = mkdtemp(pool_format(&pool, "%s/gkc-test-XXXXXX", setting("TMPDIR", "/tmp")));
    if (!root) {
        perror("cannot make a folder for the tests");
        return EXIT_FAILURE;
    }
    setenv("GKC_CACHE_DIR", build_path("cache"), 0);
    setenv("GKC_VERIFY_EACH", "1", 0);
    SRunner *runner = srunner_create(make_suite());
    save_environment();
    srunner_run_all(runner, CK_ENV);
    bool failed = srunner_ntests_failed(runner) > 0 || access(forbidden_skip_marker(), F_OK) == 0;
    srunner_free(runner);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
