/* The setting `pass`, which makes a texture, a tensor map or a table of pointers from a tensor.
 * This checks each call against what the hardware allows, and finds the kernel's variant for it. */
#include <inttypes.h>

#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

enum { MAP_ALIGNMENT = 16, LARGEST_BOX = 256, LONGEST_ARRAY = 32768 };

static const char *const option_names[][7] = {
    [AS_POINTERS] = {NULL},
    [AS_TEXTURE] = {"channels", "filter", "address", "normalized", "as_float", "fetch", NULL},
    [AS_TENSOR_MAP] = {"box", "swizzle", "promotion", "fill", NULL}};

static const struct expression *find_option(const struct expression *pass, const char *name)
{
    for (const struct expression *x = pass->items.first->next; x; x = x->next)
        if (x->kind == EXPR_NAMED && is_word(x->word, name))
            return x->first;
    return NULL;
}

static bool check_options(struct elaborator *e, const struct expression *pass, enum passed_as as)
{
    for (const struct expression *x = pass->items.first->next; x; x = x->next) {
        if (x->kind != EXPR_NAMED || as == AS_POINTERS)
            return ERROR(e, &x->location, "%s takes one tensor%s", passed_as_names[as],
                         as == AS_POINTERS ? "" : ", and then options by name");
        if (choose_word(e, &x->word, option_names[as],
                        pool_format(e->pool, "an option of %s", passed_as_names[as])) < 0)
            return false;
        if (find_option(pass, x->word.name->text) != x->first)
            return ERROR(e, &x->word.location, "'%s' is given twice", x->word.name->text);
    }
    return as != AS_TENSOR_MAP || find_option(pass, "box") ||
           ERROR(e, &pass->location, "a tensor map needs its box, as in 'box=[64, 64]'");
}

bool read_pass(struct elaborator *e, struct signature *signature, const struct clause *clause)
{
    const struct expression *x = clause->values.first;
    struct kernel *kernel = signature->kernel;
    if (clause->label.name || clause->values.count != 1 || x->kind != EXPR_CALL || x->qualifier ||
        !x->items.first || x->items.first->kind != EXPR_NAME)
        return ERROR(e, &clause->location,
                     "write 'pass texture(x);', 'pass tensor_map(x, box=[...]);' or 'pass "
                     "pointers(x);', naming a parameter");
    int as = 1 + choose_word(e, &x->word, passed_as_names + 1, "a way to pass a tensor");
    const struct word *word = &x->items.first->word;
    uint32_t i = find_formal(signature, word->name);
    if (as == AS_ADDRESS)
        return false;
    if (i >= kernel->parameter_count || kernel->parameters[i].mode == MODE_VALUE)
        return ERROR(e, &word->location, "'%s' is not a tensor parameter of '%s'", word->name->text,
                     kernel->name);
    if (signature->formals[i].pass)
        return ERROR(e, &clause->location, "how '%s' is passed is given twice", word->name->text);
    return pass_as(e, signature, i, (enum passed_as)as, x);
}

bool pass_as(struct elaborator *e, struct signature *signature, uint32_t i, enum passed_as as,
             const struct expression *x)
{
    struct kernel *kernel = signature->kernel;
    struct formal *formal = &signature->formals[i];
    const struct location *at = &x->items.first->location;
    if (as == AS_TEXTURE && kernel->parameters[i].mode != MODE_IN)
        return ERROR(e, at, "a texture can only be read, so '%.*s' must be 'in'", QUOTE(at));
    if (as == AS_TENSOR_MAP && (formal->syntax->within || kernel->is_function))
        return ERROR(
            e, at,
            "a tensor map must be a parameter of a kernel, and not of a struct or a function");
    if (as == AS_TENSOR_MAP && formal->syntax->optional)
        return ERROR(e, at, "a tensor map cannot be optional");
    formal->pass = x;
    kernel->parameters[i].passed_as = as;
    return (kernel->is_implicit && as == AS_POINTERS) || check_options(e, x, as);
}

/* These leave `*result` as it is if the option is not given. `choices` end with NULL or -1. */
static bool read_word(struct elaborator *e, const struct expression *pass, const char *name,
                      const char *const *choices, uint8_t *result)
{
    const struct expression *x = find_option(pass, name);
    const char *text, *list = "";
    if (!x || !evaluate_string(e, x, &text))
        return !x;
    for (uint8_t i = 0; choices[i]; i++) {
        if (strcmp(text, choices[i]) == 0)
            return *result = i, true;
        list = pool_format(e->pool, "%s%s\"%s\"", list,
                           !i               ? ""
                           : choices[i + 1] ? ", "
                                            : " or ",
                           choices[i]);
    }
    return ERROR(e, &x->location, "'%s' is %s", name, list);
}

static bool read_size(struct elaborator *e, const struct expression *pass, const char *name,
                      const int *choices, uint8_t *result)
{
    const struct expression *x = find_option(pass, name);
    const char *list = "";
    int64_t size;
    if (!x || !evaluate_integer(e, x, &size))
        return !x;
    for (uint8_t i = 0; choices[i] >= 0; i++) {
        if (size == choices[i])
            return *result = i, true;
        list = pool_format(e->pool, "%s%s%d", list,
                           !i                    ? ""
                           : choices[i + 1] >= 0 ? ", "
                                                 : " or ",
                           choices[i]);
    }
    return ERROR(e, &x->location, "'%s' is %s", name, list);
}

static bool read_flag(struct elaborator *e, const struct expression *pass, const char *name,
                      uint8_t flag, struct gkp_passing *passing)
{
    const struct expression *x = find_option(pass, name);
    bool holds = false;
    bool ok = !x || evaluate_condition(e, x, &holds);
    passing->flags |= holds ? flag : 0;
    return ok;
}

static bool read_channels(struct elaborator *e, const struct expression *pass, uint8_t *channels)
{
    uint8_t power = 0;
    bool ok = read_size(e, pass, "channels", (const int[]){1, 2, 4, -1}, &power);
    *channels = (uint8_t)(1 << power);
    return ok;
}

/* Whether the view's start, and its strides along the axes before `last`, are multiples of so many
 * bytes, and the axis `last` is dense. */
static bool is_aligned(const struct elaborator *e, const struct actual *actual, uint32_t last,
                       int64_t bytes)
{
    const struct view *view = &actual->view;
    int64_t size = gk_types[view_type(e->ir, view)].size;
    bool is = view_is_aligned(e->ir, view, (uint64_t)bytes);
    for (uint32_t axis = 0; axis < view->rank; axis++)
        is &= actual->shape.extents[axis] == 1 ||
              (axis == last ? view_stride(e->ir, view, axis) == 1
                            : view_stride(e->ir, view, axis) * size % bytes == 0);
    return is;
}

bool must_be_copied(struct elaborator *e, uint32_t i)
{
    const struct actual *actual = &e->call->actuals[i];
    const struct kernel_parameter *p = &e->call->signature->kernel->parameters[i];
    uint32_t rank = actual->shape.rank;
    uint8_t channels;
    if (p->passed_as == AS_TENSOR_MAP)
        return !is_aligned(e, actual, rank - 1, MAP_ALIGNMENT);
    struct diagnostics *d = e->diagnostics;
    e->diagnostics = e->ir->diagnostics = SILENTLY; /* choose_variant reports it */
    bool ok = read_channels(e, e->call->signature->formals[i].pass, &channels);
    e->diagnostics = e->ir->diagnostics = d;
    int64_t size = gk_types[p->type].size;
    return ok && channels > 1 && !is_aligned(e, actual, rank - 1, channels * size);
}

static bool report_unfit(struct elaborator *e, uint32_t i, const char *rule)
{
    const struct actual *actual = &e->call->actuals[i];
    return ERROR(e, actual->location, "'%.*s' is %s, but %s", QUOTE(actual->location),
                 shape_text(type_of(e->call, i), &actual->shape).text, rule);
}

/* It also sets how the texture is read, unless only the code can tell. */
static const char *settle_texture(gkrt_type type, const struct shape *shape, struct gkp_passing *p)
{
    static const int64_t largest[][3] = {{1 << 27}, {65000, 1 << 17}, {1 << 14, 1 << 14, 1 << 14}};
    uint32_t axes = shape->rank - (p->channels > 1), size = gk_types[type].size;
    bool is_integer = class_of(type) == INTEGERS;
    if (size > 4 || !(is_integer || type == GKRT_F16 || type == GKRT_F32))
        return "a texture holds f16, f32, or integers of up to 32 bits";
    if (p->channels > 1 && (shape->rank == 0 || shape->extents[axes] != p->channels))
        return "the last axis of a texture with several channels must have their number";
    if (axes < 1 || axes > 3 || element_count(shape) == 0)
        return "a texture has 1 to 3 axes besides its channels, and is not empty";
    for (uint32_t axis = 0; axis < axes; axis++)
        if (shape->extents[axis] > largest[axes - 1][axis])
            return "a texture has at most 2^27 texels on one axis, 65000 x 131072 on two, and "
                   "16384 on each of three";
    if ((p->flags & GKP_PASS_AS_FLOAT) && (!is_integer || size > 2))
        return "'as_float' is for integers of 8 or 16 bits";
    if ((p->flags & GKP_PASS_LINEAR) && is_integer && !(p->flags & GKP_PASS_AS_FLOAT))
        return "a linear filter needs floats, or 'as_float=true'";
    bool samples = p->flags & (GKP_PASS_LINEAR | GKP_PASS_NORMALIZED);
    if (p->reading == GKP_FETCHED && (axes > 1 || samples))
        return "only a texture with one axis, no filter and no normalized coordinates is fetched";
    if (axes == 1 && shape->extents[0] > LONGEST_ARRAY && (samples || p->reading == GKP_SAMPLED))
        return "a texture of over 32768 texels on one axis is only for tex1Dfetch, which has no "
               "filter and no normalized coordinates";
    if (!p->reading && (axes > 1 || samples || shape->extents[0] > LONGEST_ARRAY))
        p->reading = axes > 1 || samples ? GKP_SAMPLED : GKP_FETCHED;
    return NULL;
}

static bool describe_texture(struct elaborator *e, uint32_t i, struct gkp_passing *p)
{
    static const char *const filters[] = {"point", "linear", NULL}, *const modes[] = {
                                                                        "wrap", "clamp", "mirror",
                                                                        "border", NULL};
    const struct expression *pass = e->call->signature->formals[i].pass;
    const struct actual *actual = &e->call->actuals[i];
    gkrt_type type = type_of(e->call, i);
    uint8_t is_linear = false;
    p->kind = GKP_PASS_TEXTURE;
    p->address = 1;
    if (!read_channels(e, pass, &p->channels) ||
        !read_word(e, pass, "filter", filters, &is_linear) ||
        !read_word(e, pass, "address", modes, &p->address) ||
        !read_flag(e, pass, "normalized", GKP_PASS_NORMALIZED, p) ||
        !read_flag(e, pass, "as_float", GKP_PASS_AS_FLOAT, p))
        return false;
    p->flags |= is_linear ? GKP_PASS_LINEAR : 0;
    const struct expression *fetch = find_option(pass, "fetch");
    bool is_fetched;
    if (fetch && !evaluate_condition(e, fetch, &is_fetched))
        return false;
    p->reading = !fetch ? 0 : is_fetched ? GKP_FETCHED : GKP_SAMPLED;
    const char *fault = settle_texture(type, &actual->shape, p);
    if (fault)
        return report_unfit(e, i, fault);
    /* The application's memory need not be aligned, since the runtime can copy it. */
    bool is_own = buffer_of(e->ir, &actual->view)->kind == KIND_TEMP;
    raise_alignment(e->ir, &actual->view,
                    is_own ? GKP_TEXTURE_ALIGNMENT : p->channels * gk_types[type].size);
    return true;
}

static bool read_box(struct elaborator *e, uint32_t i, struct gkp_passing *p)
{
    const struct expression *box = find_option(e->call->signature->formals[i].pass, "box");
    uint32_t rank = e->call->actuals[i].shape.rank, axis = 0;
    if (box->kind != EXPR_LIST || box->items.count != rank)
        return ERROR(e, &box->location, "the box must be a list of %u extent%s, one for each axis",
                     rank, plural(rank));
    for (const struct expression *x = box->items.first; x; x = x->next) {
        int64_t extent;
        if (!evaluate_integer(e, x, &extent))
            return false;
        if (extent < 1 || extent > LARGEST_BOX)
            return ERROR(e, &x->location, "an extent of a box is from 1 to %d", LARGEST_BOX);
        p->box[axis++] = (uint16_t)extent;
    }
    uint32_t row = p->box[rank - 1] * gk_types[type_of(e->call, i)].size,
             swizzle = 16U << p->swizzle;
    if (row % MAP_ALIGNMENT)
        return ERROR(e, &box->location,
                     "a row of this box has %u bytes, but must have a multiple of %d", row,
                     MAP_ALIGNMENT);
    return !p->swizzle || row <= swizzle ||
           ERROR(e, &box->location, "a row of this box has %u bytes, but its swizzle spans only %u",
                 row, swizzle);
}

static bool describe_map(struct elaborator *e, uint32_t i, struct gkp_passing *p)
{
    static const char *const fills[] = {"zero", "nan", NULL};
    const struct expression *pass = e->call->signature->formals[i].pass;
    const struct actual *actual = &e->call->actuals[i];
    gkrt_type type = type_of(e->call, i);
    uint8_t fills_nan = false;
    bool is_too_long = false;
    p->kind = GKP_PASS_TENSOR_MAP;
    for (uint32_t axis = 0; axis < actual->shape.rank; axis++)
        is_too_long |= actual->shape.extents[axis] > UINT32_MAX;
    if (actual->shape.rank - 1 >= GKP_TENSOR_MAP_RANK || element_count(&actual->shape) == 0 ||
        is_too_long || type == GKRT_C128)
        return report_unfit(e, i,
                            "a tensor map has 1 to 5 axes, each from 1 to 2^32 - 1 long, and "
                            "elements of at most 8 bytes");
    if (must_be_copied(e, i))
        return report_unfit(
            e, i,
            "the rows of a tensor map must be a multiple of 16 bytes apart; declare "
            "it with longer rows, and pass a slice of that");
    if (!read_size(e, pass, "swizzle", (const int[]){0, 32, 64, 128, -1}, &p->swizzle) ||
        !read_size(e, pass, "promotion", (const int[]){0, 64, 128, 256, -1}, &p->promotion) ||
        !read_word(e, pass, "fill", fills, &fills_nan) || !read_box(e, i, p))
        return false;
    p->flags |= fills_nan ? GKP_PASS_FILLS_NAN : 0;
    raise_alignment(e->ir, &actual->view, MAP_ALIGNMENT);
    return !fills_nan || gk_types[type].type_class == GK_FLOAT ||
           report_unfit(e, i, "only floats can be filled with NaN");
}

static bool describe(struct elaborator *e, uint32_t i, struct gkp_passing *p)
{
    const struct actual *actual = &e->call->actuals[i];
    enum passed_as as = e->call->signature->kernel->parameters[i].passed_as;
    if (as != AS_ADDRESS && varying_axes(&actual->shape))
        return report_unfit(e, i, "its shape varies");
    if (as != AS_ADDRESS && !actual->is_list &&
        (actual->view.redrawn || buffer_of(e->ir, &actual->view)->padded))
        return report_unfit(e, i, "it is part of a tensor whose shape varies; copy it first");
    if (as != AS_POINTERS)
        return as == AS_ADDRESS || (as == AS_TEXTURE ? describe_texture : describe_map)(e, i, p);
    p->kind = GKP_PASS_POINTERS;
    p->flags = actual->is_list ? GKP_PASS_LIST : 0;
    p->further = (uint16_t)actual->further.count;
    return (actual->shape.rank > 0 && actual->shape.extents[0] <= INT32_MAX) ||
           report_unfit(e, i, "a table of pointers needs a first axis, of fewer than 2^31 entries");
}

static struct kernel *new_variant(struct elaborator *e, const struct kernel *wanted)
{
    struct kernel *kernel = e->call->signature->kernel,
                  *made = POOL_INIT(e->pool, struct kernel, *wanted);
    made->number = NONE;
    memset(made->runs_as, 0, sizeof made->runs_as);
    made->passings = POOL_ARRAY(e->pool, struct gkp_passing, made->passing_count);
    memcpy(made->passings, wanted->passings, made->passing_count * sizeof *made->passings);
    made->parameters = POOL_ARRAY(e->pool, struct kernel_parameter, argument_count(made));
    memcpy(made->parameters, kernel->parameters, made->parameter_count * sizeof *made->parameters);
    EACH_PASSING(p, made) {
        struct kernel_parameter *own = &made->parameters[p->parameter];
        if (p->kind == GKP_PASS_GRID)
            *own = (struct kernel_parameter){"(grid)", kernel->location, GKRT_I64, .mode = MODE_IN};
        if (p->table == GKP_NO_INDEX)
            continue;
        made->parameters[p->table] =
            (struct kernel_parameter){pool_format(e->pool, "(table of %s)", own->name),
                                      own->location, GKRT_U64, .mode = MODE_SCRATCH};
        for (uint32_t k = 1; k <= p->further; k++)
            made->parameters[p->table + k] =
                (struct kernel_parameter){pool_format(e->pool, "%s[%u]", own->name, k),
                                          own->location, own->type, .mode = own->mode};
    }
    return kernel->next_variant = made;
}

bool choose_variant(struct elaborator *e, struct kernel **variant)
{
    const struct call *call = e->call;
    struct gkp_passing passings[GKP_MAX_PREPARED_PARAMETERS];
    struct kernel wanted = *(*variant = call->signature->kernel);
    wanted.passings = passings;
    wanted.grid_is_bounded = call->grid_is_bounded;
    for (uint32_t i = 0; i < wanted.parameter_count + call->loads_grid; i++) {
        struct gkp_passing p = {.parameter = (uint16_t)i, .table = GKP_NO_INDEX};
        if (i == wanted.parameter_count) {
            p.kind = GKP_PASS_GRID;
            p.parameter = (uint16_t)(i + wanted.added_count++);
        } else if (!call->actuals[i].is_loaded &&
                   (!wanted.parameters[i].passed_as || call->actuals[i].absent)) {
            continue;
        } else if (!describe(e, i, &p)) {
            return false;
        }
        if (p.kind == GKP_PASS_POINTERS) {
            p.table = (uint16_t)argument_count(&wanted);
            wanted.added_count += 1U + p.further;
        }
        if (argument_count(&wanted) + wanted.passing_count >= GKP_MAX_PREPARED_PARAMETERS)
            return ERROR(e, &call->syntax->location,
                         "this call of '%s' has over %d arguments, counting each entry of a list, "
                         "and twice or three times a tensor that is not passed by its address",
                         wanted.name, GKP_MAX_PREPARED_PARAMETERS);
        passings[wanted.passing_count++] = p;
    }
    if (wanted.passing_count == 0)
        return true;
    do
        *variant = (*variant)->next_variant;
    while (*variant &&
           !((*variant)->passing_count == wanted.passing_count &&
             (*variant)->grid_is_bounded == wanted.grid_is_bounded &&
             !memcmp((*variant)->passings, passings, wanted.passing_count * sizeof *passings)));
    *variant = *variant ? *variant : new_variant(e, &wanted);
    return true;
}

void add_further_arguments(struct elaborator *e, const struct kernel *variant)
{
    const struct call *call = e->call;
    EACH_PASSING(p, variant) {
        if (p->kind == GKP_PASS_GRID)
            add_tensor_argument(e->ir, &call->grid, READS, &call->syntax->location);
        if (p->table == GKP_NO_INDEX)
            continue;
        const struct actual *actual = &call->actuals[p->parameter];
        const struct kernel_parameter *own = &variant->parameters[p->parameter];
        struct shape shape = {1, .extents = {actual->shape.extents[0]}};
        struct view table =
            new_temporary(e->ir, pool_format(e->pool, "%s.%s.table", variant->name, own->name),
                          actual->location, GKRT_U64, &shape);
        add_tensor_argument(e->ir, &table, access_modes[MODE_SCRATCH], actual->location);
        EACH(entry, actual->further)
            add_tensor_argument(e->ir, entry, access_modes[own->mode], actual->location);
    }
}
