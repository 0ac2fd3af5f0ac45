/* Looks up a declared kernel among real functions, by name and then by signature as C++ resolves
 * overloads, and reports where two signatures differ. */
#include <ctype.h>

#include "compiler/toolchain/functions.h"

/* Drops what people leave out of a name: spaces, unnamed namespaces, and the suffix of 256u. */
static const char *plain_name(struct pool *pool, const char *name)
{
    static const char unnamed[] = "(anonymous namespace)::";
    char *plain = pool_allocate(pool, strlen(name) + 1, 1), *out = plain;
    bool in_word = false;
    while (*name) {
        if (strncmp(name, unnamed, sizeof unnamed - 1) == 0) {
            name += sizeof unnamed - 1;
        } else if (!in_word && isdigit((unsigned char)*name)) {
            while (isdigit((unsigned char)*name))
                *out++ = *name++;
            name += strspn(name, "uUlL");
        } else {
            in_word = isalnum((unsigned char)*name) || *name == '_';
            *out = *name++;
            out += *out != ' ';
        }
    }
    *out = '\0';
    return plain;
}

enum closeness {
    UNRELATED,
    IN_SOME_SCOPE, /* a name in some namespace, or of some instance */
    PRIVATE_NAME,  /* its whole name, but for an unnamed namespace */
    WHOLE_NAME,
    SAME_SYMBOL
};

static enum closeness closeness(struct pool *pool, const struct function *function,
                                const char *symbol)
{
    if (strcmp(function->symbol, symbol) == 0)
        return SAME_SYMBOL;
    bool is_from_top = strncmp(symbol, "::", 2) == 0;
    const char *name = plain_name(pool, function->name),
               *wanted = plain_name(pool, symbol + (is_from_top ? 2 : 0));
    size_t length = strlen(wanted);
    if (strcmp(name, wanted) == 0)
        return strstr(function->name, "(anonymous") ? PRIVATE_NAME : WHOLE_NAME;
    for (const char *at = name; *at && *at != '<'; at++)
        if ((at == name || (at[-1] == ':' && !is_from_top)) && strncmp(at, wanted, length) == 0 &&
            (at[length] == '\0' || at[length] == '<'))
            return IN_SOME_SCOPE;
    return UNRELATED;
}

bool may_name(struct pool *pool, const struct function *function, const char *symbol)
{
    return closeness(pool, function, symbol) != UNRELATED;
}

int closeness_of(const struct function *function, const char *symbol)
{
    struct pool pool = {0};
    enum closeness close = closeness(&pool, function, symbol);
    pool_free(&pool);
    return (int)MIN(close, WHOLE_NAME);
}

const char *symbol_of_instance(const instance_list *instances, const char *name)
{
    EACH(instance, *instances)
        if (strcmp(instance->name, name) == 0)
            return instance->symbol;
    return name;
}

bool takes_a_call(const struct function *real)
{
    const struct real_parameter *first = real->parameters;
    return real->parameter_count > 0 && first->passing == PASSED_BY_POINTER &&
           first->element_class == REAL_UNKNOWN && !first->points_to_const && first->text &&
           strstr(first->text, "gkrt_call");
}

/* A number may stand for a struct that wraps it, such as a half or a pair of floats. */
static bool wraps(gkrt_type type, const struct real_parameter *real)
{
    const struct gk_type *declared = &gk_types[type];
    for (const struct real_parameter *f = real->fields; f < real->fields + real->field_count; f++) {
        bool is_float = f->passing == PASSED_BY_VALUE && f->element_class >= REAL_FLOAT;
        bool is_part = declared->type_class == GK_COMPLEX && 2 * f->size == declared->size;
        if (is_part                  ? !is_float
            : real->field_count == 1 ? !element_fits(type, f)
                                     : is_float || !gk_is_integral(type))
            return false;
    }
    return true;
}

static bool parameter_fits(const struct kernel_parameter *p, const struct real_parameter *real)
{
    if (p->mode == MODE_VALUE)
        return real->passing != PASSED_BY_POINTER && element_fits(p->type, real) &&
               (!real->fields || wraps(p->type, real));
    if (p->passed_as && fits_as_passed(p, real))
        return true;
    if (real->passing == PASSED_SOMEHOW)
        return real->size == sizeof(void *);
    return real->passing == PASSED_BY_POINTER && element_fits(p->type, real) &&
           (p->mode == MODE_IN || !real->points_to_const);
}

static const struct real_parameter *field_at(const struct real_parameter *real, uint32_t offset)
{
    for (uint32_t i = 0; i < real->field_count; i++)
        if (real->fields[i].offset == offset)
            return &real->fields[i];
    return NULL;
}

static bool field_fits(const struct kernel_parameter *p, const struct real_parameter *real)
{
    const struct real_parameter *field = field_at(real, p->offset);
    bool in_two_parts = field && p->mode == MODE_VALUE &&
                        gk_types[p->type].type_class == GK_COMPLEX &&
                        field->passing == PASSED_BY_VALUE && field->element_class == REAL_FLOAT &&
                        2 * field->size == parameter_size(p);
    return in_two_parts || (p->is_filler && !field) || (field && parameter_fits(p, field));
}

/* The first declared field that the real struct does not have there, or NULL. */
static const struct kernel_parameter *misplaced_field(const struct kernel_parameter *first,
                                                      const struct real_parameter *real)
{
    for (uint32_t i = 0; real->field_count && i < passed_struct(first)->fields.count; i++)
        if (!field_fits(&first[i], real))
            return &first[i];
    return NULL;
}

/* The first real field that no declared one covers, or NULL. */
static const struct real_parameter *forgotten_field(const struct kernel_parameter *first,
                                                    const struct real_parameter *real)
{
    for (uint32_t k = 0; k < real->field_count; k++) {
        bool covered = false;
        for (uint32_t i = 0; !covered && i < passed_struct(first)->fields.count; i++)
            covered = real->fields[k].offset - first[i].offset < parameter_size(&first[i]);
        if (!covered)
            return &real->fields[k];
    }
    return NULL;
}

static bool may_be_struct(const struct real_parameter *real)
{
    return real->passing != PASSED_BY_POINTER && real->element_class == REAL_UNKNOWN;
}

static bool passed_fits(const struct kernel_parameter *p, const struct real_parameter *real)
{
    if (!p->within)
        return parameter_fits(p, real);
    return may_be_struct(real) && (real->size == 0 || real->size == passed_struct(p)->size) &&
           !misplaced_field(p, real) && !forgotten_field(p, real);
}

/* A struct is one real parameter, but several declared ones. */
struct position {
    uint32_t declared, real;
};

/* Where they do not agree, `at` is the first parameter that differs or that only one side has. */
static bool signatures_agree(const struct kernel *kernel, const struct function *function,
                             struct position *at)
{
    *at = (struct position){0, 0};
    /* A kernel without a declaration was made from its code. */
    if (!function->has_parameters || kernel->is_implicit)
        return true;
    for (; at->declared < kernel->parameter_count && at->real < function->parameter_count;
         at->declared = next_passed(kernel, at->declared), at->real++)
        if (!passed_fits(&kernel->parameters[at->declared], &function->parameters[at->real]))
            return false;
    return at->declared == kernel->parameter_count && at->real == function->parameter_count;
}

struct overload_choice choose_function(const function_list *functions, const struct kernel *kernel,
                                       const char *symbol)
{
    struct pool pool = {0};
    struct overload_choice best = {0};
    int best_score = 0;
    EACH(function, *functions) {
        /* Among overloads, the signature decides. */
        int close = (int)closeness(&pool, function, symbol);
        bool fits = close && signatures_agree(kernel, function, &(struct position){0});
        int score = 2 * close + fits;
        if (score > best_score) {
            /* Between files, extern "C" is no reason to prefer one. */
            best =
                (struct overload_choice){function, NULL, 2 * MIN(close, WHOLE_NAME) + fits, fits};
            best_score = score;
        } else if (best.function && score == best_score && fits &&
                   strcmp(function->symbol, best.function->symbol) != 0) {
            best.tied_with = function;
        }
    }
    pool_free(&pool);
    return best;
}

const char *describe_real(struct pool *pool, const struct real_parameter *real)
{
    const char *type = real->text
                           ? pool_format(pool, "'%s'", real->text)
                           : pool_format(pool, "%u byte%s wide", real->size, plural(real->size));
    return real->name ? pool_format(pool, "%s ('%s')", type, real->name) : type;
}

static const char *describe_declared(struct pool *pool, const struct kernel_parameter *p)
{
    if (p->passed_as)
        return pool_format(pool, "%s(%s)", passed_as_names[p->passed_as], p->name);
    return p->mode == MODE_VALUE ? gk_types[p->type].name
                                 : pool_format(pool, "'%s %s[]', a pointer", mode_names[p->mode],
                                               gk_types[p->type].name);
}

const struct real_parameter *real_parameter_of(const struct kernel *kernel,
                                               const struct function *function, uint32_t i)
{
    uint32_t real = 0;
    for (uint32_t k = 0; (k = next_passed(kernel, k)) <= i;)
        real++;
    if (!function->has_parameters || real >= function->parameter_count)
        return NULL;
    const struct kernel_parameter *p = &kernel->parameters[i];
    return p->within ? field_at(&function->parameters[real], p->offset)
                     : &function->parameters[real];
}

/* Two parameters of one type can change places unnoticed, unless the code has their names. */
static void warn_of_swaps(struct diagnostics *d, const struct kernel *kernel,
                          const struct function *function, const char *file)
{
    const char **names = NEW_ARRAY(const char *, kernel->parameter_count);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct real_parameter *real = real_parameter_of(kernel, function, i);
        names[i] = real ? real->name : NULL;
        for (uint32_t k = 0; names[i] && k < i; k++)
            if (names[k] && strcmp(names[i], kernel->parameters[k].name) == 0 &&
                strcmp(names[k], kernel->parameters[i].name) == 0)
                report_warning(d, kernel->parameters[k].location,
                               "'%s' and '%s' of '%s' are in the other order in %s",
                               kernel->parameters[k].name, kernel->parameters[i].name, kernel->name,
                               file);
    }
    free(names);
}

static void suggest_type(struct diagnostics *d, const struct kernel_parameter *p,
                         const struct real_parameter *real)
{
    if (real->excluded_types >> p->type & 1 && p->mode != MODE_VALUE)
        report_note(
            d, NULL,
            "its members are not all %s; to move bytes of any type, take a 'void *' and cast "
            "it, and for records whose members differ, declare a tensor of u8",
            gk_types[p->type].name);
    else if (real->element_class == REAL_SIGNED_CHAR && p->type == GKRT_U8)
        report_note(d, NULL, "'char' is signed here; write 'unsigned char', or declare i8");
}

static void report_struct(struct diagnostics *d, struct pool *pool, const struct kernel *kernel,
                          const struct kernel_parameter *first, const struct real_parameter *real,
                          const char *file)
{
    const struct kernel_struct *s = passed_struct(first);
    const struct kernel_parameter *p = misplaced_field(first, real);
    const struct real_parameter *field =
        p ? field_at(real, p->offset) : forgotten_field(first, real);
    if (!may_be_struct(real))
        report_error(d, s->location, "'%s' of '%s' is declared as a struct, but in %s it is %s",
                     s->name, kernel->name, file, describe_real(pool, real));
    else if (p)
        report_error(d, p->location,
                     "field '%s' of '%s' is declared as %s at byte %u, but in %s %s starts there",
                     p->name, kernel->name, describe_declared(pool, p), p->offset, file,
                     field ? describe_real(pool, field) : "no field");
    else if (field)
        report_error(d, s->location, "struct '%s' of '%s' lacks %s, which in %s is at byte %u",
                     s->name, kernel->name, describe_real(pool, field), file, field->offset);
    else
        report_error(d, s->location,
                     "struct '%s' of '%s' is declared with %u bytes, but in %s it has %u", s->name,
                     kernel->name, s->size, file, real->size);
    if (p && field)
        suggest_type(d, p, field);
}

static void report_difference(struct diagnostics *d, struct pool *pool, const struct kernel *kernel,
                              const struct function *function, struct position at, const char *file)
{
    const struct kernel_parameter *p = kernel->parameters + at.declared;
    uint32_t i = at.real, count = 0;
    for (uint32_t k = 0; k < kernel->parameter_count; k = next_passed(kernel, k))
        count++;
    if (i == count) {
        report_error(
            d, kernel->location,
            "'%s' is declared with %u parameter%s, but in %s it has %u; parameter %u is %s",
            kernel->name, i, plural(i), file, function->parameter_count, i + 1,
            describe_real(pool, &function->parameters[i]));
    } else if (i == function->parameter_count) {
        report_error(d, p->location,
                     "parameter '%s' of '%s' is not in %s, where it has only %u parameter%s",
                     p->name, kernel->name, file, i, plural(i));
    } else if (p->within) {
        report_struct(d, pool, kernel, p, &function->parameters[i], file);
    } else {
        report_error(d, p->location,
                     "parameter '%s' of '%s' is declared as %s, but in %s parameter %u is %s",
                     p->name, kernel->name, describe_declared(pool, p), file, i + 1,
                     describe_real(pool, &function->parameters[i]));
        if (count == function->parameter_count)
            suggest_type(d, p, &function->parameters[i]);
        else
            report_note(d, NULL, "it has %u parameters there, and %u here%s",
                        function->parameter_count, count,
                        !kernel->is_function && count + 1 == function->parameter_count
                            ? "; one that first takes a 'gkrt_call *' is declared as a 'function'"
                            : "");
    }
}

bool check_signature(struct diagnostics *d, const struct kernel *kernel,
                     const struct function *function, const char *file)
{
    struct position at;
    if (function->why_uncallable)
        return FAIL(d, kernel->location, "'%s' in %s %s", function->name, file,
                    function->why_uncallable);
    if (signatures_agree(kernel, function, &at)) {
        /* A returned status would be lost, and a returned struct would shift every argument. */
        if (!kernel->is_function && function->result > RETURNS_VOID)
            return FAIL(d, kernel->location,
                        "'%s' returns a value in %s, but a kernel returns void; give it an 'out' "
                        "parameter for a result, or declare a 'function' for a status",
                        kernel->name, file);
        warn_of_swaps(d, kernel, function, file);
        return true;
    }
    struct pool pool = {0};
    report_difference(d, &pool, kernel, function, at, file);
    pool_free(&pool);
    return false;
}
