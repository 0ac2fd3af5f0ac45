/* Reads the kernels in cubins and fatbins. NVIDIA documents neither layout; what is not as
 * expected is left unknown, and the runtime still checks parameter sizes with the driver. */
#include <zstd.h>

#include "compiler/toolchain/elf.h"
#include "compiler/toolchain/functions.h"
#include "runtime/plan/fatbin.h"
#include "runtime/plan/validate.h"

enum { ENTRY_POINT = 0x10, RECORD_WITH_PAYLOAD = 4 };
enum {
    MOST_THREADS = 0x05,
    REQUIRED_BLOCK = 0x10,
    PARAMETER = 0x17,
    REQUIRED_CLUSTER = 0x3d,
    NEEDS_CLUSTER = 0x3e,
    MOST_CLUSTER_BLOCKS = 0x3f,
    LARGE_PARAMETER = 0x45
};

static bool is_section_of(const char *name, const char *prefix, const struct function *f)
{
    return name && strncmp(name, prefix, strlen(prefix)) == 0 &&
           strcmp(name + strlen(prefix), f->symbol) == 0;
}

/* Newer cubins count the bytes that the system reserves, which no limit on a block includes. */
static uint32_t own_shared_bytes(uint64_t section_size, uint32_t architecture)
{
    enum { FIRST_TO_COUNT_THEM = 90, RESERVED_BYTES = 1024 };
    uint32_t size = (uint32_t)MIN(section_size, UINT32_MAX);
    return architecture >= FIRST_TO_COUNT_THEM ? size - MIN(size, RESERVED_BYTES) : size;
}

static void read_record(struct pool *pool, unsigned attribute, struct bytes payload,
                        struct function *f)
{
    uint32_t words[3] = {0};
    memcpy(words, payload.at, MIN(payload.size, sizeof words));
    if (attribute == NEEDS_CLUSTER)
        f->bounds.needs_cluster = true;
    if (attribute == MOST_CLUSTER_BLOCKS)
        f->bounds.most_cluster_blocks = words[0];
    if (payload.size < sizeof words)
        return;
    if (attribute == MOST_THREADS)
        f->bounds.most_threads = words[0] * words[1] * words[2];
    if (attribute == REQUIRED_BLOCK)
        memcpy(f->bounds.block, words, sizeof words);
    if (attribute == REQUIRED_CLUSTER)
        memcpy(f->bounds.cluster, words, sizeof words);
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
        if (is_section_of(name, ".nv.shared.", f))
            f->build.static_shared = own_shared_bytes(header.sh_size, f->build.architecture);
        if (!is_section_of(name, ".nv.info.", f))
            continue;
        const Elf_Data *data = elf_rawdata(section, NULL);
        f->has_parameters = data && data->d_buf;
        for (size_t at = 0, length; f->has_parameters && at + 4 <= data->d_size; at += 4 + length) {
            const unsigned char *record = (const unsigned char *)data->d_buf + at;
            length = record[0] == RECORD_WITH_PAYLOAD ? gk_read_little(record + 2, 2) : 0;
            if (length <= data->d_size - at - 4)
                read_record(pool, record[1], (struct bytes){record + 4, length}, f);
        }
    }
}

/* The records of .nv.compat are like those of a kernel. */
static bool needs_its_architecture(Elf *elf)
{
    enum { SPECIFIC_FEATURES = 9 };
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data =
            name && strcmp(name, ".nv.compat") == 0 ? elf_rawdata(section, NULL) : NULL;
        for (size_t at = 0; data && data->d_buf && at + 4 <= data->d_size; at += 4) {
            const unsigned char *record = (const unsigned char *)data->d_buf + at;
            if (record[1] == SPECIFIC_FEATURES)
                return record[2];
            at += record[0] == RECORD_WITH_PAYLOAD ? gk_read_little(record + 2, 2) : 0;
        }
    }
    return false;
}

static void read_entry_points(struct pool *pool, Elf *elf, struct gpu_build build,
                              function_list *found)
{
    elf_symbol_list symbols = list_symbols(pool, elf, SHT_SYMTAB);
    EACH(symbol, symbols) {
        if (GELF_ST_TYPE(symbol->entry.st_info) != STT_FUNC ||
            !(symbol->entry.st_other & ENTRY_POINT))
            continue;
        struct function function = {.symbol = symbol->name, .build = build};
        read_attributes(pool, elf, &function);
        apply_mangling(pool, &function);
        PUSH(*found, function);
    }
    free(symbols.items);
}

bool read_cubin(struct pool *pool, struct bytes cubin, function_list *found,
                struct gpu_build *build)
{
    GElf_Ehdr header;
    Elf *elf = open_elf(pool, cubin, &header);
    bool is_cubin = elf && header.e_machine == EM_CUDA;
    if (is_cubin) {
        *build = (struct gpu_build){header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) &
                                        0xff,
                                    needs_its_architecture(elf) ? 'a' : '\0', .is_cubin = true};
        read_entry_points(pool, elf, *build, found);
    }
    elf_end(elf);
    return is_cubin;
}

static bool read_member(struct pool *pool, const struct gk_fatbin_member *member,
                        function_list *found)
{
    struct bytes payload = {member->bytes, member->size};
    if (member->packing == GK_UNREADABLE)
        return false;
    if (member->packing == GK_ZSTD) {
        unsigned char *plain = pool_allocate(pool, member->plain_size, 1);
        if (ZSTD_isError(ZSTD_decompress(plain, member->plain_size, payload.at, payload.size)))
            return false;
        payload = (struct bytes){plain, member->plain_size};
    }
    if (member->kind == GKP_PTX)
        return read_ptx(pool, pool_copy(pool, payload.at, payload.size), found);
    return read_cubin(pool, payload, found, &(struct gpu_build){0});
}

bool read_fatbin(struct pool *pool, struct bytes fatbin, function_list *found, bool *complete)
{
    struct gk_fatbin_member member;
    size_t cursor = 0;
    int more;
    if (!gk_image_is_whole(GKP_FATBIN, fatbin.at, fatbin.size))
        return false;
    *complete = true;
    while ((more = gk_next_fatbin_member(fatbin.at, &cursor, &member)) > 0)
        *complete &= read_member(pool, &member, found);
    return more == 0;
}
