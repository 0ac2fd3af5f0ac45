/* Reads the kernels in cubins and fatbins. NVIDIA documents neither layout; what is not as
 * expected is left unknown, and the runtime still checks parameter sizes with the driver. */
#include <zstd.h>

#include "compiler/kernels/elf.h"
#include "compiler/kernels/functions.h"
#include "runtime/plan/validate.h"

enum { ENTRY_POINT = 0x10, RECORD_WITH_PAYLOAD = 4 };
enum { MOST_THREADS = 0x05, REQUIRED_BLOCK = 0x10, PARAMETER = 0x17, LARGE_PARAMETER = 0x45 };

static uint64_t read_little(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static void read_record(struct pool *pool, unsigned attribute, const unsigned char *payload,
                        struct function *f)
{
    uint32_t words[3];
    memcpy(words, payload, sizeof words);
    if (attribute == MOST_THREADS)
        f->most_threads = words[0] * words[1] * words[2];
    if (attribute == REQUIRED_BLOCK)
        memcpy(f->required_block, words, sizeof words);
    if (attribute != PARAMETER && attribute != LARGE_PARAMETER)
        return;
    uint32_t ordinal = words[1] & 0xffff;
    if (ordinal >= f->parameter_count) {
        struct real_parameter *all = POOL_ARRAY(pool, struct real_parameter, ordinal + 1);
        for (uint32_t i = 0; i < f->parameter_count; i++)
            all[i] = f->parameters[i];
        f->parameters = all;
        f->parameter_count = ordinal + 1;
    }
    f->parameters[ordinal].size = attribute == PARAMETER ? words[2] >> 18 : words[2] & 0xffff;
}

/* .nv.info.KERNEL holds records of format, attribute and a value that may be a payload's length. */
static void read_attributes(struct pool *pool, Elf *elf, struct function *f)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name || strncmp(name, ".nv.info.", 9) != 0 || strcmp(name + 9, f->symbol) != 0)
            continue;
        const Elf_Data *data = elf_rawdata(section, NULL);
        f->has_parameters = data && data->d_buf;
        for (size_t at = 0, length; f->has_parameters && at + 4 <= data->d_size; at += 4 + length) {
            const unsigned char *record = (const unsigned char *)data->d_buf + at;
            length = record[0] == RECORD_WITH_PAYLOAD ? read_little(record + 2, 2) : 0;
            if (length >= 12 && length <= data->d_size - at - 4)
                read_record(pool, record[1], record + 4, f);
        }
    }
}

static void read_kernels(struct pool *pool, Elf *elf, function_list *found)
{
    elf_symbol_list symbols = list_symbols(pool, elf, SHT_SYMTAB);
    EACH(symbol, symbols) {
        if (GELF_ST_TYPE(symbol->entry.st_info) != STT_FUNC ||
            !(symbol->entry.st_other & ENTRY_POINT))
            continue;
        struct function function = {.symbol = symbol->name};
        read_attributes(pool, elf, &function);
        apply_mangling(pool, &function);
        PUSH(*found, function);
    }
    free(symbols.items);
}

bool read_cubin(struct pool *pool, struct bytes cubin, function_list *found, uint32_t *architecture)
{
    GElf_Ehdr header;
    Elf *elf = open_elf(pool, cubin, &header);
    bool is_cubin = elf && header.e_machine == EM_CUDA;
    if (is_cubin) {
        *architecture = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
        read_kernels(pool, elf, found);
    }
    elf_end(elf);
    return is_cubin;
}

enum { MEMBER_HEADER = 64, MEMBER_PTX = 1, MEMBER_CUBIN = 2, ZSTD = 0x8000, OTHER_CODEC = 0x2000 };

static bool read_member(struct pool *pool, const unsigned char *header, struct bytes payload,
                        function_list *found)
{
    uint64_t kind = read_little(header, 2), flags = read_little(header + 40, 8);
    if (flags & OTHER_CODEC)
        return false;
    if (flags & ZSTD) {
        size_t packed = MIN(read_little(header + 16, 4), payload.size),
               size = read_little(header + 56, 8);
        if (size > INT32_MAX)
            return false;
        unsigned char *plain = pool_allocate(pool, size, 1);
        if (ZSTD_isError(ZSTD_decompress(plain, size, payload.at, packed)))
            return false;
        payload = (struct bytes){plain, size};
    }
    uint32_t architecture;
    if (kind == MEMBER_PTX)
        return read_ptx(pool, pool_copy(pool, payload.at, payload.size), found);
    return kind == MEMBER_CUBIN && read_cubin(pool, payload, found, &architecture);
}

bool read_fatbin(struct pool *pool, struct bytes fatbin, function_list *found, bool *complete)
{
    if (!gk_image_is_whole(GKP_FATBIN, fatbin.at, fatbin.size))
        return false;
    uint64_t at = read_little(fatbin.at + 6, 2), end = at + read_little(fatbin.at + 8, 8);
    *complete = true;
    while (at < end) {
        if (end - at < MEMBER_HEADER)
            return false;
        const unsigned char *header = fatbin.at + at;
        uint64_t header_size = read_little(header + 4, 4), size = read_little(header + 8, 8);
        if (header_size < MEMBER_HEADER || !gk_fits(header_size, size, end - at))
            return false;
        *complete &= read_member(pool, header, (struct bytes){header + header_size, size}, found);
        at += header_size + size;
    }
    return true;
}
