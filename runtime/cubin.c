/* Reads a symbol out of a cubin's ELF file. Nothing in the file is trusted, and it need not be aligned. */
#include "runtime/error.h"
#include "runtime/manifest.h"

#include <elf.h>
#include <string.h>

/* NVIDIA's section types for memory with no contents, which like SHT_NOBITS take no room in the file. */
enum { SHT_CUDA_GLOBAL = SHT_LOPROC + 7, SHT_CUDA_LOCAL = SHT_LOPROC + 9, SHT_CUDA_SHARED = SHT_LOPROC + 10 };
enum { SHT_CUDA_RESERVED_SHARED = SHT_LOPROC + 0x15 };

#define FATBIN_MAGIC "\x50\xED\x55\xBA"

typedef struct Elf {
    const char *bytes;
    size_t size;
    Elf64_Ehdr header;
} Elf;

static bool lies_within(uint64_t offset, uint64_t length, uint64_t size) {
    return offset <= size && length <= size - offset;
}

static Elf64_Shdr section_at(const Elf *elf, unsigned index) {
    Elf64_Shdr section = {.sh_type = SHT_NOBITS};
    if (index < elf->header.e_shnum)
        memcpy(&section, elf->bytes + elf->header.e_shoff + index * sizeof(section), sizeof(section));
    return section;
}

static bool has_contents(Elf64_Shdr section) {
    return section.sh_type != SHT_NOBITS && section.sh_type != SHT_CUDA_GLOBAL && section.sh_type != SHT_CUDA_LOCAL &&
           section.sh_type != SHT_CUDA_SHARED && section.sh_type != SHT_CUDA_RESERVED_SHARED;
}

/* The driver is given no size, so it would read past the end of a file that was cut short. */
static bool is_whole(const Elf *elf) {
    const Elf64_Ehdr *header = &elf->header;
    if (header->e_shentsize != sizeof(Elf64_Shdr) ||
        !lies_within(header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize, elf->size) ||
        !lies_within(header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize, elf->size))
        return false;
    for (unsigned i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section = section_at(elf, i);
        if (has_contents(section) && !lies_within(section.sh_offset, section.sh_size, elf->size))
            return false;
    }
    return true;
}

static bool find_symbol(const Elf *elf, Elf64_Shdr table, const char *name, Elf64_Sym *symbol) {
    Elf64_Shdr strings = section_at(elf, table.sh_link);
    size_t name_size = strlen(name) + 1;
    for (uint64_t i = 0; strings.sh_type == SHT_STRTAB && i < table.sh_size / sizeof(*symbol); i++) {
        memcpy(symbol, elf->bytes + table.sh_offset + i * sizeof(*symbol), sizeof(*symbol));
        if (lies_within(symbol->st_name, name_size, strings.sh_size) &&
            memcmp(elf->bytes + strings.sh_offset + symbol->st_name, name, name_size) == 0)
            return true;
    }
    return false;
}

tilus_status cubin_find_manifest(const void *cubin, size_t size, const void **bytes, size_t *length,
                                 tilus_error **error) {
    Elf elf = {.bytes = cubin, .size = size};
    if (size >= strlen(FATBIN_MAGIC) && memcmp(cubin, FATBIN_MAGIC, strlen(FATBIN_MAGIC)) == 0)
        return error_set(error, TILUS_ERROR_FORMAT, "this is not a cubin but a fatbin, which tilusc does not write");
    if (size < sizeof(elf.header) && memcmp(cubin, ELFMAG, size < SELFMAG ? size : SELFMAG) == 0)
        return error_set(error, TILUS_ERROR_FORMAT, "the cubin is cut short: it has %zu bytes", size);
    if (size >= sizeof(elf.header))
        memcpy(&elf.header, cubin, sizeof(elf.header));
    if (memcmp(elf.header.e_ident, ELFMAG, SELFMAG) != 0 || elf.header.e_ident[EI_CLASS] != ELFCLASS64 ||
        elf.header.e_machine != EM_CUDA)
        return error_set(error, TILUS_ERROR_FORMAT, "this is not a cubin");
    if (!is_whole(&elf))
        return error_set(error, TILUS_ERROR_FORMAT, "the cubin is damaged or cut short");

    for (unsigned i = 0; i < elf.header.e_shnum; i++) {
        Elf64_Shdr table = section_at(&elf, i);
        Elf64_Sym symbol;
        if (table.sh_type != SHT_SYMTAB || !find_symbol(&elf, table, MANIFEST_SYMBOL, &symbol))
            continue;
        Elf64_Shdr data = section_at(&elf, symbol.st_shndx);
        if (!has_contents(data) || !lies_within(symbol.st_value, symbol.st_size, data.sh_size))
            return error_set(error, TILUS_ERROR_FORMAT, "the cubin is damaged: its manifest lies outside it");
        *bytes = elf.bytes + data.sh_offset + symbol.st_value;
        *length = symbol.st_size;
        return TILUS_OK;
    }
    return error_set(error, TILUS_ERROR_FORMAT, "the cubin has no manifest, so tilusc did not write it");
}
