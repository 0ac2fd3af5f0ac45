#include "tests/compiler/case_file.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct pool pool;
static VECTOR(struct language_case) cases;

static void add_directive(struct language_case *c, const char *line)
{
    enum { MOST_DIRECTIVES = 32 };
    if (c->directive_count == MOST_DIRECTIVES) {
        fprintf(stderr, "%s: too many directives\n", c->title);
        exit(EXIT_FAILURE);
    }
    if (!c->directives)
        c->directives = POOL_ARRAY(&pool, struct directive, MOST_DIRECTIVES);
    int length = (int)strcspn(line, " ");
    c->directives[c->directive_count++] = (struct directive){
        format("%.*s", length, line), format("%s", line + length + (line[length] == ' ')), ""};
}

static void read_case_file(const char *name)
{
    FILE *file = fopen(source_path(format("tests/compiler/cases/%s", name)), "r");
    if (!file) {
        perror(name);
        exit(EXIT_FAILURE);
    }
    struct language_case *c = NULL;
    char line[1024];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, "== ", 3) == 0) {
            PUSH(cases, (struct language_case){format("%s:%d (%s)", name, number, line + 3),
                                               .source = ""});
            c = &cases.items[cases.count - 1];
        } else if (c && strncmp(line, "-- ", 3) == 0) {
            add_directive(c, line + 3);
        } else if (c) {
            const char **text =
                c->directive_count ? &c->directives[c->directive_count - 1].body : &c->source;
            *text = format("%s%s\n", *text, line);
        }
    }
    fclose(file);
}

static int is_case_file(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && strcmp(suffix, ".cases") == 0;
}

struct case_list read_cases(void)
{
    struct dirent **entries = NULL;
    int count = scandir(source_path("tests/compiler/cases"), &entries, is_case_file, alphasort);
    for (int i = 0; i < count; i++) {
        read_case_file(entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    if (cases.count == 0) {
        fputs("there are no cases in tests/compiler/cases\n", stderr);
        exit(EXIT_FAILURE);
    }
    return (struct case_list){cases.items, cases.count};
}

static const char *put_unmarked(const char *path, const char *text, string_list *marks)
{
    char *plain = pool_allocate(&pool, strlen(text) + 1, 1), *out = plain;
    for (int line = 1, column = 1; *text; text++) {
        if (*text == '@') {
            PUSH(*marks, format("%s:%d:%d", path, line, column));
            continue;
        }
        *out++ = *text;
        line += *text == '\n';
        column = *text == '\n' ? 1 : column + ((*text & 0xc0) != 0x80);
    }
    if (strchr(path, '/'))
        mkdir(format("%.*s", (int)strcspn(path, "/"), path), 0700);
    put_text(path, plain);
    return plain;
}

const char *lay_out_case(const struct language_case *c, string_list *marks)
{
    const char *prelude = "import \"kernels.gk\";\n";
    EACH_DIRECTIVE(d, c)
    if (strcmp(d->word, "bare") == 0)
        prelude = "";
    const char *graph = put_unmarked("g.gk", format("%s%s", prelude, c->source), marks);
    EACH_DIRECTIVE(d, c)
    if (strcmp(d->word, "file") == 0)
        put_unmarked(d->text, d->body, marks);
    if (access("kernels.gk", F_OK) != 0) {
        ck_assert_int_eq(symlink(source_path("tests/compiler/cases/kernels.gk"), "kernels.gk"), 0);
        ck_assert_int_eq(symlink(build_path("tests/compiler/kernels.so"), "kernels.so"), 0);
    }
    return graph;
}
