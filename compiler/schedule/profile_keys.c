#include "compiler/schedule/profile_keys.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "compiler/base/memory_file.h"
#include "compiler/schedule/estimate.h"
#include "compiler/toolchain/source_scan.h"

static void print_value(FILE *out, struct gk_number value)
{
    if (value.kind == GK_INTEGER)
        fprintf(out, "%lld", (long long)value.integer);
    else if (value.kind == GK_FAULT)
        fputc('?', out);
    else
        fprintf(out, "%g", gk_as_real(value));
}

static void print_tensor(FILE *out, const struct module *module, gkrt_type type,
                         const struct access *access)
{
    struct shape shape = {.rank = access->rank};
    uint64_t dense = 1;
    bool strided = false;
    for (uint32_t axis = access->rank; axis-- > 0;) {
        struct axis a = module->context->axes.items[access->layout + axis];
        shape.extents[axis] = (int64_t)a.extent;
        strided |= a.extent > 1 && a.stride != dense;
        dense *= a.extent;
    }
    fprintf(out, "%s%s", strided ? "strided " : "", shape_text(type, &shape).text);
}

static void print_extents(FILE *out, const char *word, const uint32_t *fields, int count,
                          const struct gk_number *defaults)
{
    while (count > 1 && gk_as_real(defaults[fields[count - 1]]) == 1)
        count--;
    for (int i = 0; i < count; i++) {
        fputs(i ? "x" : word, out);
        print_value(out, defaults[fields[i]]);
    }
}

/* Scalars count with their declared values. */
static void print_call(FILE *out, const struct module *module, const struct op *op,
                       enum code_kind kind, const struct gk_number *defaults)
{
    if (op->kernel && op->kernel->library)
        fprintf(out, "%s.", op->kernel->library->name);
    fprintf(out, "%s(", op->kernel && op->expression ? op->kernel->name : op->name);
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        const struct argument *a = &module->arguments.items[op->arguments.first + i];
        fputs(i ? ", " : "", out);
        if (a->is_tensor && is_absent(op_access(module, op, a->index)))
            fputs("null", out);
        else if (a->is_tensor)
            print_tensor(out, module, a->type, op_access(module, op, a->index));
        else
            print_value(out, defaults[a->index]);
    }
    fputc(')', out);
    if (kind == CUDA_CODE && op->place == GKP_ON_HOST)
        fputs(" on host", out);
    if (kind != CUDA_CODE || !op->kernel || op->launch == NONE)
        return;
    const struct launch *launch = op_launch(module, op);
    if (launch->threads != NONE) {
        print_extents(out, " threads ", &launch->threads, 1, defaults);
    } else {
        print_extents(out, " grid ", launch->fields + GKP_GRID, 3, defaults);
        print_extents(out, " block ", launch->fields + GKP_BLOCK, 3, defaults);
    }
}

uint32_t find_call(struct calls *calls, const char *text)
{
    size_t number = add_to_set(&calls->pool, &calls->texts, text, strlen(text));
    return number < calls->distinct.count ? (uint32_t)number : NONE;
}

static uint32_t number_call(struct calls *calls, const char *text, const struct op *op)
{
    size_t number = add_to_set(&calls->pool, &calls->texts, text, strlen(text));
    if (number == calls->distinct.count)
        PUSH(calls->distinct,
             (struct distinct_call){calls->texts.texts.items[number], .first = op});
    return (uint32_t)number;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t mix_number(uint64_t hash, uint64_t number)
{
    return XXH3_64bits_withSeed(&number, sizeof number, hash);
}

/* Carriage returns are skipped, since a checkout with other line ends is the same code. */
static bool mix_file(uint64_t *hash, const char *path)
{
    FILE *in = fopen(path, "rbe");
    if (!in)
        return false;
    uint64_t word = 0, count = 0;
    for (int c; (c = getc_unlocked(in)) != EOF;)
        if (c != '\r' && (word = word << 8 | (unsigned)c, ++count % 8 == 0))
            *hash = mix_number(*hash, word);
    *hash = mix_number(mix_number(*hash, word), count);
    fclose(in);
    return true;
}

static uint64_t hash_own_files(const struct library *library, enum code_kind kind)
{
    uint64_t hash = 1;
    if (library->is_generated)
        return hash; /* each of its kernels has its own hash in its name */
    EACH(define, library->defines)
        hash = mix_text(hash, *define);
    EACH(flag, library->flags[kind])
        hash = mix_text(hash, *flag);
    EACH(file, library->files[kind])
        if (!mix_file(&hash, file->path))
            return 0;
    return hash;
}

/* A CUDA target may run the library's host code too, which its own files leave out. */
static uint64_t hash_other_files(const struct module *module, const struct library *library,
                                 enum code_kind target)
{
    struct pool pool = {0};
    uint64_t hash = 1;
    for (enum code_kind kind = 0; !library->is_generated && kind < CODE_KINDS; kind++) {
        bool is_run = kind == target;
        EACH(kernel, module->context->used_kernels)
            is_run |=
                target == CUDA_CODE && (*kernel)->library == library && (*kernel)->runs_as[kind];
        if (!is_run)
            continue;
        EACH(flag, library->flags[HOST_CODE])
            hash = mix_text(hash, *flag);
        EACH(flag, library->link_flags[kind])
            hash = mix_text(hash, *flag);
        string_list inputs = scan_library_sources(&pool, library, kind);
        EACH(path, inputs)
            mix_file(&hash, *path);
    }
    pool_free(&pool);
    return hash;
}

const char *stamp_name(struct pool *pool, const struct library *library, int part)
{
    return part == OWN_FILES ? library->name : pool_format(pool, "%s (headers)", library->name);
}

/* Hashes a block's calls and the buffers that link them. Buffers are numbered in the order of their
 * first use, so that their names do not matter. */
static uint64_t hash_block(const struct module *module, size_t block, const struct calls *calls,
                           uint32_t *numbers, uint32_t *used)
{
    const uint32_t *call = calls->of[block];
    uint64_t hash = 1;
    EACH(op, module->blocks.items[block].ops) {
        hash = mix_text(hash, calls->distinct.items[*call++].text);
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            const struct access *access = op_access(module, op, i);
            if (!touches(access))
                continue;
            if (!numbers[access->buffer])
                numbers[access->buffer] = ++*used;
            hash = mix_number(hash, (uint64_t)numbers[access->buffer] << 8 | access->mode);
            hash = mix_number(hash, access->offset);
        }
        EACH_BODY(body, module, op)
            hash = mix_number(hash, hash_block(module, *body, calls, numbers, used));
    }
    return hash;
}

/* Unless shapes vary, a call is named by the values that the scalars start with. */
static struct gk_number *evaluate_at_start(const struct module *module)
{
    struct gk_number *values = evaluate_defaults(module);
    struct gk_number *scalars = NEW_ARRAY(struct gk_number, module->tensor_count);
    EACH(buffer, module->buffers)
        if (buffer->kind == GKRT_KIND_SCALAR)
            scalars[buffer->tensor] = gk_load_number(buffer->type, buffer->data);
    for (size_t i = 0; i < module->context->expressions.count; i++) {
        const struct scalar_expression *e = &module->context->expressions.items[i];
        struct gk_number operands[3];
        for (int k = 0; k < gk_operand_count(e->operation); k++)
            operands[k] = values[e->operands[k]];
        if (e->operation != GKP_INDEX)
            values[i] = e->operation == GKP_SCALAR ? scalars[e->bits]
                                                   : gk_apply(e->operation, operands, e->bits);
    }
    free(scalars);
    return values;
}

void find_calls(const struct module *module, enum code_kind kind, struct calls *calls)
{
    *calls = (struct calls){0};
    calls->of = POOL_ARRAY(&calls->pool, uint32_t *, module->blocks.count);
    calls->entry_hashes = POOL_ARRAY(&calls->pool, uint64_t, module->blocks.count);
    calls->library_hashes = pool_allocate(&calls->pool, module->context->libraries.count,
                                          sizeof *calls->library_hashes);
    for (size_t i = 0; i < module->context->libraries.count; i++) {
        const struct library *library = module->context->libraries.items[i];
        calls->library_hashes[i][OWN_FILES] = hash_own_files(library, kind);
        calls->library_hashes[i][OTHER_FILES] = hash_other_files(module, library, kind);
    }
    struct gk_number *defaults =
        module->context->shapes.count ? evaluate_defaults(module) : evaluate_at_start(module);
    struct memory_file call;
    FILE *out = open_memory_file(&call);
    for (size_t b = 0; b < module->blocks.count; b++) {
        const struct block *block = &module->blocks.items[b];
        calls->of[b] = POOL_ARRAY(&calls->pool, uint32_t, block->ops.count);
        for (size_t i = 0; i < block->ops.count; i++) {
            call.text.count = 0;
            print_call(out, module, &block->ops.items[i], kind, defaults);
            calls->of[b][i] = number_call(calls, call.text.items, &block->ops.items[i]);
            calls->distinct.items[calls->of[b][i]].always_runs |=
                block->parent == NONE && block->ops.items[i].control == NONE;
        }
    }
    for (size_t b = 0; b < module->entry_count; b++) {
        uint32_t *numbers = NEW_ARRAY(uint32_t, module->buffers.count), used = 0;
        calls->entry_hashes[b] = hash_block(module, b, calls, numbers, &used);
        free(numbers);
    }
    free(close_memory_file(&call));
    free(defaults);
}

void calls_free(struct calls *calls)
{
    free(calls->distinct.items);
    pool_free(&calls->pool);
}
