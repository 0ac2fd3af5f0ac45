/* Generates a caller for each host kernel and function: a C thunk that takes an array of pointers
 * to the arguments, and calls the real function with its own types. All go in one shared object,
 * but for those of generated kernels, which are built with them. */
#include "compiler/toolchain/builder.h"
#include "runtime/plan/plan.h"

/* A 16-bit float is passed in an integer register, unless the real function takes a floating
 * type. */
static const char *c_type(const struct kernel *kernel, const struct function *function, uint32_t i)
{
    static const char *const types[GK_TYPE_COUNT] = {
        "int8_t",   "int16_t",  "int32_t",        "int64_t",         "uint8_t",
        "uint16_t", "uint32_t", "uint64_t",       "uint16_t",        "uint16_t",
        "float",    "double",   "float _Complex", "double _Complex", "uint8_t"};
    const struct kernel_parameter *p = &kernel->parameters[i];
    const struct real_parameter *counterpart = real_parameter_of(kernel, function, i);
    enum real_class real = counterpart ? counterpart->element_class : REAL_UNKNOWN;
    if (p->mode != MODE_VALUE)
        return "void *";
    if (real == REAL_BFLOAT)
        return "__bf16";
    return p->type == GKRT_F16 && real == REAL_FLOAT ? "_Float16" : types[p->type];
}

/* On x86-64, C++ passes an empty struct in no register, as C does its own of size 0. */
static bool is_left_out(const struct kernel_parameter *p)
{
#ifdef __x86_64__
    return p->is_filler && passed_struct(p)->fields.count == 1;
#else
    return false;
#endif
}

/* The least alignment that rounds `end` up to `offset`. It gives an implicit declaration's structs,
 * which are flat, their real layout. */
static uint32_t alignment_for(uint32_t end, uint32_t offset)
{
    uint32_t alignment = 1;
    while (gk_align_up(end, alignment) < offset)
        alignment *= 2;
    return alignment;
}

static bool is_packed(const struct kernel *kernel, const struct kernel_struct *s)
{
    bool is = false;
    for (uint32_t i = s->fields.first; i < s->fields.first + s->fields.count; i++) {
        const struct kernel_parameter *p = &kernel->parameters[i];
        uint32_t size = parameter_size(p) >>
                        (p->mode == MODE_VALUE && (p->type == GKRT_C64 || p->type == GKRT_C128));
        is |= p->offset % size || s->size % size;
    }
    return is && kernel->is_implicit;
}

/* Inner structs are anonymous, so every field is named by its parameter's number alone. They are
 * not flattened, since explicit padding could change which registers carry the struct. */
static void write_members(FILE *out, const struct kernel *kernel, const struct function *function,
                          const struct kernel_struct *s)
{
    uint32_t end = 0;
    fputs("{ ", out);
    for (uint32_t i = s->fields.first; i < s->fields.first + s->fields.count;) {
        const struct kernel_parameter *p = &kernel->parameters[i];
        const struct kernel_struct *inner = member_struct(p, s);
        /* No alignment leaves this gap, which holds empty members. */
        if (kernel->is_implicit && gk_align_up(end, alignment_for(end, p->offset)) > p->offset) {
            fprintf(out, "char gap%u[%u]; ", i, p->offset - end);
            end = p->offset;
        }
        if (inner) {
            fputs("struct ", out);
            write_members(out, kernel, function, inner);
        } else if (!is_left_out(p)) {
            fprintf(out, "%s f%u", c_type(kernel, function, i), i);
        }
        if (kernel->is_implicit && p->offset > end)
            fprintf(out, " __attribute__((aligned(%u)))", alignment_for(end, p->offset));
        end = p->offset + parameter_size(p);
        fputs("; ", out);
        i += inner ? inner->fields.count : 1;
    }
    fprintf(out, "} __attribute__((%saligned(%u)))", is_packed(kernel, s) ? "packed, " : "",
            kernel->is_implicit ? alignment_for(end, s->size) : s->alignment);
}

/* Declares a type and a value, t3 and v3, for the argument that starts at parameter 3. */
static void write_argument(FILE *out, const struct kernel *kernel, const struct function *function,
                           uint32_t i)
{
    const struct kernel_struct *s = passed_struct(&kernel->parameters[i]);
    if (!s) {
        fprintf(out, "    typedef %s t%u; t%u v%u = *(t%u *)a[%u];\n", c_type(kernel, function, i),
                i, i, i, i, i);
        return;
    }
    fputs("    typedef struct ", out);
    write_members(out, kernel, function, s);
    fprintf(out, " t%u;\n    t%u v%u = {};\n", i, i, i);
    for (uint32_t k = i; k < i + s->fields.count; k++)
        if (!is_left_out(&kernel->parameters[k]))
            fprintf(out, "    v%u.f%u = *(%s *)a[%u];\n", i, k, c_type(kernel, function, k), k);
}

static void write_passed(FILE *out, const struct kernel *kernel, char letter)
{
    for (uint32_t i = 0; i < kernel->parameter_count; i = next_passed(kernel, i))
        fprintf(out, "%s%c%u", i ? ", " : "", letter, i);
}

void write_caller(FILE *out, const struct kernel *kernel, const struct function *function,
                  const char *name)
{
    /* A function's gkrt_call takes the place of its workspace. */
    fprintf(out,
            kernel->is_function
                ? "\nint %s(void (*f)(void), void **a, void *v0)\n{\n    typedef void *t0;\n"
                : "\nvoid %s(void (*f)(void), void **a)\n{\n",
            name);
    for (uint32_t i = kernel->is_function; i < kernel->parameter_count; i = next_passed(kernel, i))
        write_argument(out, kernel, function, i);
    fprintf(out, "    %s (*)(%s", kernel->is_function ? "return ((int" : "((void",
            kernel->parameter_count ? "" : "void");
    write_passed(out, kernel, 't');
    fputs("))f)(", out);
    write_passed(out, kernel, 'v');
    fputs(");\n}\n", out);
}

static void write_function_callers(struct builder *b, FILE *out, const struct kernel *kernel,
                                   uint32_t image)
{
    for (int kind = 0; kind < CODE_KINDS; kind++) {
        struct function_code *code = &b->code->kernels.items[kernel->number].functions[kind];
        if (!code->real)
            continue;
        code->caller = (struct entry_point){
            image, pool_format(b->pool, "gk_call_%s_%u", code_kind_names[kind], kernel->number)};
        write_caller(out, kernel, code->real, code->caller.symbol);
    }
}

void bind_supplied_functions(const struct ir_context *context, const struct code_options *options,
                             struct code *code)
{
    static const struct function unseen;
    EACH(each, context->used_kernels)
        for (enum code_kind kind = 0; kind < CODE_KINDS; kind++) {
            const struct kernel *k = *each;
            bool is_wanted = (kind == HOST_CODE && options->wanted[HOST_CODE]) ||
                             (options->wanted[CUDA_CODE] && k->runs_as[kind]);
            if (!k->is_supplied || !is_wanted)
                continue;
            const char *name = k->symbols[kind] ? k->symbols[kind]
                               : k->c_name      ? k->c_name
                                                : k->name;
            code->kernels.items[k->number].functions[kind] =
                (struct function_code){&unseen, .call = {NONE, name}};
            code->lacks_callers = true;
        }
}

struct job *callers_job(struct builder *b, uint32_t image)
{
    struct output source;
    if (!open_output(&source, b->diagnostics, workspace_path(&b->workspace, "callers.c")))
        return NULL;
    fputs("#include <stdint.h>\n", source.stream);
    EACH(kernel, b->context->used_kernels) {
        write_function_callers(b, source.stream, *kernel, image);
        struct kernel_code *code = &b->code->kernels.items[(*kernel)->number];
        if (!code->host_kernel || (*kernel)->text)
            continue;
        /* Host bindings are made first. */
        struct binding *binding = &code->bindings.items[0];
        binding->caller_image = image;
        binding->caller = pool_format(b->pool, "gk_call_%u", (*kernel)->number);
        write_caller(source.stream, *kernel, code->host_kernel, binding->caller);
    }
    if (!finish_output(&source, b->diagnostics))
        return NULL;
    struct job *job = own_c_job(b, "callers.c", "callers.so");
    add_arguments(job, "-shared", "-s", "-Wno-psabi", "-Wl,--build-id=none", NULL);
    return job;
}
