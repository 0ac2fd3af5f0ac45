#include "compiler/base/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "compiler/base/destination.h"
#include "compiler/base/files.h"
#include "compiler/base/interrupts.h"
#include "compiler/base/replacement.h"

struct claim {
    const char *path;
    struct destination destination;
};

static struct pool claims_pool;
static VECTOR(struct claim) claims;
static const char *claimed_folder, *made_folder;
/* Not yet in place, oldest first. It changes only while interrupts are held. */
static struct replacement *waiting;

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard output" : path;
}

static bool refuse_output(struct diagnostics *d, const char *path, int error)
{
    return FAIL(d, NULL, "cannot write %s: %s", name_of(path), strerror(error));
}

static bool refuse_clash(struct diagnostics *d, const char *a, const char *b)
{
    if (strcmp(a, b) == 0)
        return FAIL(d, NULL, "two outputs would both write %s; give each its own file", a);
    return FAIL(d, NULL, "%s and %s are both one file; give each output its own", name_of(a),
                name_of(b));
}

bool claim_output(struct diagnostics *d, const char *path)
{
    struct claim claim = {.path = pool_format(&claims_pool, "%s", path)};
    int error = find_destination(&claims_pool, claim.path, &claim.destination);
    if (error)
        return refuse_output(d, path, error);
    EACH(other, claims)
        if (destinations_clash(&other->destination, &claim.destination))
            return refuse_clash(d, other->path, path);
    PUSH(claims, claim);
    return true;
}

bool claim_folder(struct diagnostics *d, const char *path)
{
    claimed_folder = pool_format(&claims_pool, "%s", path);
    hold_interrupts();
    clean_up_on_interrupt(abandon_outputs);
    int error = mkdir(path, 0777) == 0 ? 0 : errno;
    made_folder = error ? NULL : claimed_folder;
    release_interrupts();
    return !error || error == EEXIST || FAIL(d, NULL, "cannot make %s: %s", path, strerror(error));
}

static bool is_claimed(const char *path)
{
    EACH(claim, claims)
        if (strcmp(claim->path, path) == 0)
            return true;
    return claimed_folder && base_name(path) == path + strlen(claimed_folder) + 1 &&
           strncmp(path, claimed_folder, strlen(claimed_folder)) == 0;
}

void abandon_outputs(void)
{
    for (const struct replacement *r = waiting; r; r = r->next)
        drop_replacement(r);
    if (made_folder)
        rmdir(made_folder);
}

static struct replacement **link_to(const struct replacement *r)
{
    struct replacement **link = &waiting;
    while (*link != r)
        link = &(*link)->next;
    return link;
}

static void end_replacement(struct replacement *r)
{
    hold_interrupts();
    drop_replacement(r);
    *link_to(r) = r->next;
    free_replacement(r);
    release_interrupts();
}

/* Returns a descriptor, or -1 and sets errno. */
static int open_destination(struct output *output, const struct destination *to)
{
    if (to->descriptor >= 0)
        return fcntl(to->descriptor, F_DUPFD_CLOEXEC, 0);
    if (is_stream(to))
        return open(output->path, O_WRONLY | O_CLOEXEC);
    hold_interrupts();
    clean_up_on_interrupt(abandon_outputs);
    int file = begin_replacement(output->path, to, &output->replacement);
    *link_to(NULL) = output->replacement;
    release_interrupts();
    return file;
}

bool open_output(struct output *output, struct diagnostics *d, const char *path)
{
    struct pool pool = {0};
    struct destination to;
    *output = (struct output){.path = path ? path : "-"};
    int error = find_destination(&pool, output->path, &to);
    if (!error && to.descriptor == STDOUT_FILENO) {
        *output = (struct output){.stream = stdout, .path = "-"};
    } else if (!error) {
        int file = open_destination(output, &to);
        if (file < 0 || !(output->stream = fdopen(file, "wb")))
            error = errno;
        if (file >= 0 && error)
            close(file);
    }
    pool_free(&pool);
    if (error && output->replacement)
        end_replacement(output->replacement);
    return !error || refuse_output(d, output->path, error);
}

/* After an earlier write has failed, errno still says why. */
static int flush_stream(FILE *stream)
{
    return fflush(stream) == 0 && !ferror(stream) ? 0 : errno ? errno : EIO;
}

bool finish_output(struct output *output, struct diagnostics *d)
{
    struct replacement *r = output->replacement;
    int error = flush_stream(output->stream);
    if (output->stream != stdout && fclose(output->stream) != 0 && !error)
        error = errno;
    if (r && (error || !is_claimed(output->path))) {
        error = error ? error : put_in_place(r, false);
        end_replacement(r);
    }
    return !error || refuse_output(d, output->path, error);
}

void discard_output(struct output *output)
{
    if (output->stream != stdout)
        fclose(output->stream);
    if (output->replacement)
        end_replacement(output->replacement);
}

bool write_file(struct diagnostics *d, const char *path, const void *bytes, size_t size)
{
    struct output output;
    if (!open_output(&output, d, path))
        return false;
    fwrite(bytes, 1, size, output.stream);
    return finish_output(&output, d);
}

bool flush_standard_output(struct diagnostics *d)
{
    errno = 0;
    int error = flush_stream(stdout), copy = error ? -1 : dup(STDOUT_FILENO);
    /* A network file system may say nothing until a descriptor is closed. */
    if (copy >= 0 && close(copy) != 0)
        error = errno;
    return !error || refuse_output(d, "-", error);
}

/* Checks for a clash again, since the files of a claimed folder have no claims of their own, and a
 * file system may ignore case. */
static bool commit_replacement(struct replacement *r, struct diagnostics *d)
{
    struct stat present;
    bool exists = stat(r->final, &present) == 0;
    for (const struct replacement *placed = waiting; exists && placed != r; placed = placed->next)
        if (placed->device == present.st_dev && placed->inode == present.st_ino)
            return refuse_clash(d, placed->name, r->name);
    int error = put_in_place(r, r->next != NULL);
    return !error || refuse_output(d, r->name, error);
}

bool commit_outputs(struct diagnostics *d)
{
    if (!flush_standard_output(d))
        return false;
    hold_interrupts();
    struct replacement *failed = waiting;
    while (failed && commit_replacement(failed, d))
        failed = failed->next;
    for (struct replacement *r = waiting; failed && r != failed; r = r->next) {
        int error = take_back(r);
        if (error)
            report_error(d, NULL, "cannot put %s back as it was: %s%s%s", r->name, strerror(error),
                         r->old ? "; the old file is " : "", r->old ? r->old : "");
    }
    bool ok = !failed;
    while (waiting)
        end_replacement(waiting);
    if (ok)
        made_folder = NULL;
    else
        release_interrupts();
    return ok;
}
