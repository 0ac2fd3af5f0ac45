/* Writes declarations that fit the real functions, with the modes that their code shows. It cannot
 * know shapes, launches, or whether all of a tensor is written. */
#include "compiler/emit/drafts.h"

#include <ctype.h>

struct drafter {
    const struct listing *listing;
    FILE *out;
    struct pool pool;
    struct string_set kernels; /* the names that were given */

    /* The current function. */
    const struct function *function;
    struct string_set names;
    string_list settings, only_written;
};

const char *as_graph_string(struct pool *pool, const char *text)
{
    text = replace_all(pool, text, "\n", "?");
    text = replace_all(pool, replace_all(pool, text, "\\", "\\\\"), "\"", "\\\"");
    return replace_all(pool, replace_all(pool, text, "{", "\\{"), "}", "\\}");
}

/* A name that the language allows, and that is not in the set yet. */
static const char *new_name(struct drafter *d, struct string_set *taken, const char *wanted)
{
    static const char *const reserved[] = {"for", "if", "else", "repeat", "while", "null", NULL};
    char *plain = pool_format(&d->pool, "%s", wanted), *end = plain;
    for (const char *c = wanted; *c; c++)
        if (isalnum((unsigned char)*c) || *c == '_')
            *end++ = *c;
        else if (end > plain && end[-1] != '_' && c[1])
            *end++ = '_';
    *end = '\0';
    const char *name = word_index(reserved, plain) >= 0 || !*plain || isdigit((unsigned char)*plain)
                           ? pool_format(&d->pool, "_%s", plain)
                           : plain;
    for (unsigned i = 2; !add_if_new(&d->pool, taken, name); i++)
        name = pool_format(&d->pool, "%s_%u", plain, i);
    return name;
}

static gkrt_type type_for(const struct real_parameter *real)
{
    static const gkrt_type guesses[] = {GKRT_U8,  GKRT_F32, GKRT_F64, GKRT_I32,  GKRT_U32, GKRT_I64,
                                        GKRT_U64, GKRT_I16, GKRT_F16, GKRT_BF16, GKRT_U16, GKRT_I8};
    gkrt_type type;
    if (real->passing != PASSED_SOMEHOW && natural_type(real, &type))
        return type;
    /* Bytes fit any struct, so they are the last choice where its members say more. */
    for (size_t i = real->excluded_types != 0; i < COUNT_OF(guesses); i++)
        if (element_fits(guesses[i], real))
            return guesses[i];
    return GKRT_U8;
}

static void print_value_or_tensor(struct drafter *d, const struct real_parameter *real,
                                  uint32_t parameter, const char *fallback)
{
    const char *name = new_name(d, &d->names, real->name ? real->name : fallback);
    struct pointer_effect effect =
        effect_on_pointer(d->listing, d->function->symbol, parameter, real->offset);
    bool is_used = effect.use.certain_ways != 0;
    if (real->passing != PASSED_BY_POINTER &&
        !(real->passing == PASSED_SOMEHOW && real->size == 8 && is_used)) {
        fprintf(d->out, "%s %s", gk_types[type_for(real)].name, name);
        return;
    }
    bool is_in = real->points_to_const || !may_write(effect.use);
    fprintf(d->out, "%s %s %s[...]", is_in ? "in" : "inout",
            gk_types[real->passing == PASSED_SOMEHOW ? GKRT_U8 : type_for(real)].name, name);
    if (!is_in && !may_read(effect.use))
        POOL_PUSH(&d->pool, d->only_written, name);
}

static uint32_t alignment_of(const struct real_parameter *real)
{
    uint32_t end = 0, alignment = 1, natural = 1;
    for (const struct real_parameter *f = real->fields; f < real->fields + real->field_count; f++) {
        end = f->offset + f->size;
        natural = MAX(natural, f->size);
    }
    while (end > 0 && (end + alignment - 1) / alignment * alignment < real->size)
        alignment *= 2;
    return alignment > natural ? alignment : 0;
}

/* Whether each member lies where a declaration's fields would put it. */
static bool has_plain_layout(const struct real_parameter *real)
{
    uint32_t end = 0;
    for (const struct real_parameter *f = real->fields; f < real->fields + real->field_count; f++) {
        uint32_t size = MAX(f->size, 1);
        if (f->offset != (end + size - 1) / size * size)
            return false;
        end = f->offset + f->size;
    }
    return true;
}

static void print_struct(struct drafter *d, const struct real_parameter *real, uint32_t parameter,
                         const char *fallback)
{
    const char *name = new_name(d, &d->names, real->name ? real->name : fallback);
    fprintf(d->out, "struct %s { ", name);
    if (!has_plain_layout(real))
        POOL_PUSH(&d->pool, d->settings,
                  pool_format(&d->pool,
                              "# '%s' is packed or has gaps; call this without a declaration",
                              name));
    for (uint32_t i = 0; i < real->field_count; i++) {
        fputs(i ? ", " : "", d->out);
        print_value_or_tensor(d, &real->fields[i], parameter, "member");
    }
    if (!real->fields && real->size > 1)
        fprintf(d->out, "u8 %s[%u]", new_name(d, &d->names, "bytes"), real->size);
    fputs(real->size > 1 || real->fields ? " }" : "}", d->out);
    if (alignment_of(real))
        POOL_PUSH(&d->pool, d->settings,
                  pool_format(&d->pool, "align %s %u;", name, alignment_of(real)));
}

static void print_parameters(struct drafter *d)
{
    const struct function *f = d->function;
    for (uint32_t first = takes_a_call(f), i = first; i < f->parameter_count; i++) {
        const struct real_parameter *real = &f->parameters[i];
        const char *fallback = pool_format(&d->pool, "p%u", i + 1 - first);
        fputs(i > first ? ", " : "", d->out);
        if (real->element_class == REAL_UNKNOWN &&
            (real->passing == PASSED_BY_VALUE ||
             (real->passing == PASSED_SOMEHOW && real->size > 8)))
            print_struct(d, real, i, fallback);
        else
            print_value_or_tensor(d, real, i, fallback);
    }
}

static void print_globals(const struct drafter *d, const struct listed_image *image,
                          const struct effects *effects)
{
    EACH(global, effects->globals) {
        const struct variable *v = find_variable(&image->variables, global->symbol);
        if (v && global->use.ways)
            fprintf(d->out, "; %s %s",
                    may_write(global->use) && !v->is_constant_space ? "writes" : "reads",
                    visible_text(v->name).text);
    }
}

static void print_facts(const struct drafter *d)
{
    const struct gpu_build *build = NULL;
    const struct listed_image *analysed = NULL;
    const struct effects *effects = NULL;
    EACH(image, d->listing->images)
        EACH(f, image->functions)
            if (strcmp(f->symbol, d->function->symbol) == 0) {
                build = f->build.is_cubin || !build ? &f->build : build;
                analysed = f->effects ? image : analysed;
                effects = f->effects ? f->effects : effects;
            }
    if (!build || !build->architecture)
        return;
    fprintf(d->out, "# On sm_%u: ", build->architecture);
    if (build->registers)
        fprintf(d->out, "%u registers, ", build->registers);
    fprintf(d->out, "%u bytes of shared memory", build->static_shared);
    if (effects) {
        fputs(effects->has_barriers ? ", barriers" : ", no barriers", d->out);
        print_globals(d, analysed, effects);
    }
    fputs(effects ? ".\n" : ". There is no PTX to show what it writes.\n", d->out);
}

static size_t count_namesakes(const struct listing *listing, const struct function *function)
{
    size_t count = 0;
    EACH(image, listing->images)
        EACH(other, image->functions)
            count += strcmp(other->name, function->name) == 0 &&
                     strcmp(other->symbol, function->symbol) != 0;
    return count;
}

static void print_settings(struct drafter *d, const char *name, const char *plain)
{
    const struct function *f = d->function;
    const uint32_t *block = f->bounds.block;
    fputs(") {\n", d->out);
    if (strcmp(name, plain) != 0)
        fprintf(d->out, "    symbol \"%s\";\n",
                as_graph_string(&d->pool, count_namesakes(d->listing, f) > 0 || strchr(plain, '(')
                                              ? f->symbol
                                              : plain));
    EACH(setting, d->settings)
        fprintf(d->out, "    %s\n", *setting);
    if (d->listing->kind == CUDA_KERNELS && block[0])
        fprintf(d->out, "    # grid X, Y, Z;  block %u, %u, %u;\n", block[0], block[1], block[2]);
    else if (d->listing->kind == CUDA_KERNELS)
        fputs("    # grid X, Y, Z;  block X, Y, Z;\n", d->out);
    EACH(written, d->only_written)
        fprintf(d->out, "    # %s is only written; it is an 'out' if all of it is.\n", *written);
    fputs("}\n", d->out);
}

static void print_draft(struct drafter *d, const struct function *f)
{
    d->function = f;
    d->names = (struct string_set){0};
    d->settings.count = d->only_written.count = 0;
    fputc('\n', d->out);
    if (!f->has_parameters || f->why_uncallable || (f->result > RETURNS_VOID && !takes_a_call(f))) {
        fprintf(d->out, "# %s %s.\n", visible_text(f->name).text,
                !f->has_parameters  ? "does not show its parameters"
                : f->why_uncallable ? f->why_uncallable
                                    : "returns a value, so it is no kernel");
        return;
    }
    const char *plain = replace_all(&d->pool, f->name, "(anonymous namespace)::", ""),
               *name = new_name(d, &d->kernels, plain);
    print_facts(d);
    fprintf(d->out, "%s %s.%s(", takes_a_call(f) ? "function" : "kernel", d->listing->library_name,
            name);
    print_parameters(d);
    print_settings(d, name, plain);
}

void print_drafts(const struct listing *listing, FILE *out)
{
    struct drafter d = {listing, out, .pool = {0}};
    struct string_set seen = {0};
    EACH(image, listing->images)
        EACH(v, image->variables)
            if (add_if_new(&d.pool, &seen, v->symbol))
                fprintf(out, "# %s.%s is %s.\n", listing->library_name, visible_text(v->name).text,
                        shape_text(v->type, &v->shape).text);
    /* PTX comes after the cubins, and shows more. */
    for (int is_cubin = 0; is_cubin < 2; is_cubin++)
        EACH(image, listing->images)
            EACH(f, image->functions)
                if (f->build.is_cubin == is_cubin && add_if_new(&d.pool, &seen, f->symbol))
                    print_draft(&d, f);
    pool_free(&d.pool);
}
