/* Names a function from its file's symbol table. `dladdr` alone knows only exported ones. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

/* The loader has accepted this file, so its tables are trusted. */
static char *search(const char *file, uintptr_t offset) {
    const ElfW(Ehdr) *header = (const void *)file;
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) continue;
        const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_value == offset)
                return strdup(file + sections[table->sh_link].sh_offset + symbols[i].st_name);
        }
    }
    return NULL;
}

char *sim_symbol_at(const void *address) {
    Dl_info unused;
    struct link_map *library;
    if (!dladdr1(address, &unused, (void **)&library, RTLD_DL_LINKMAP)) return NULL;
    int descriptor = open(*library->l_name ? library->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
    char *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED) return NULL;
    char *symbol = search(file, (uintptr_t)address - library->l_addr);
    munmap(file, size);
    return symbol;
}
