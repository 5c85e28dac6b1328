/* Kernels' parameters, and the ELF code objects whose metadata note describes them. They hold no code. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

#define MACHINE_AMDGPU 224
#define ABI_AMDGPU_HSA 64
#define ABI_VERSION_5 3
#define NOTE_AMDGPU_METADATA 32

static uint32_t round_up(size_t size, size_t unit) { return (uint32_t)((size + unit - 1) / unit * unit); }

static sim_parameter_t parameter(const char *word, uint32_t earliest) {
    static const char *const pointers[] = {[SIM_POINTER] = "ptr", [SIM_READ_ONLY] = "in", [SIM_WRITE_ONLY] = "out"};
    for (int kind = SIM_POINTER; kind <= SIM_WRITE_ONLY; kind++) {
        if (strcmp(word, pointers[kind]) == 0) return (sim_parameter_t){kind, round_up(earliest, 8), 8};
    }
    uint32_t size = (uint32_t)sim_number(word, "a kernel's parameter is ptr, in, out or a size");
    return (sim_parameter_t){SIM_VALUE, round_up(earliest, size % 8 ? size & -size : 8), size};
}

static uint32_t end_of_parameters(const sim_kernel_t *kernel) {
    const sim_parameter_t *end = kernel->parameters + kernel->parameter_count;
    return kernel->parameter_count ? end[-1].offset + end[-1].size : 0;
}

sim_kernel_t *sim_new_kernel(const char *name, const char *parameters) {
    sim_kernel_t *kernel = sim_allocate(sizeof *kernel);
    kernel->address = kernel;
    kernel->name = strdup(name);
    kernel->signature = strdup(parameters);
    kernel->symbol = strcat(strcpy(sim_allocate(strlen(name) + sizeof ".kd"), name), ".kd");
    kernel->parameters = sim_allocate((strlen(parameters) + 1) / 2 * sizeof *kernel->parameters);
    for (char *rest = strdupa(parameters), *word; (word = strtok_r(rest, " ,", &rest));) {
        kernel->parameters[kernel->parameter_count] = parameter(word, end_of_parameters(kernel));
        kernel->parameter_count++;
    }
    const sim_parameter_t *given = kernel->parameters;
    kernel->is_store_at = strstr(name, "store_at") && kernel->parameter_count == 3 && given[0].size == 8 &&
                          given[1].size == 8 && given[2].size >= 4;
    kernel->is_recursive = strstr(name, "recursive");
    return kernel;
}

/* MessagePack: a small count shares a byte with its tag, and a larger one follows `long_tag`. */
static void pack_head(FILE *out, size_t count, int short_tag, size_t short_limit, int long_tag) {
    fputc(count < short_limit ? short_tag | (int)count : long_tag, out);
    for (int shift = 24; count >= short_limit && shift >= 0; shift -= 8) fputc((int)(count >> shift & 0xff), out);
}

static void pack_map(FILE *out, size_t pairs) { pack_head(out, pairs, 0x80, 16, 0xdf); }
static void pack_array(FILE *out, size_t length) { pack_head(out, length, 0x90, 16, 0xdd); }
static void pack_number(FILE *out, size_t number) { pack_head(out, number, 0, 128, 0xce); }

static void pack_text(FILE *out, const char *text) {
    pack_head(out, strlen(text), 0xa0, 32, 0xdb);
    fputs(text, out);
}

#define PACK_PAIR(out, key, type, value) (pack_text(out, key), pack_##type(out, value))

static void pack_parameter(FILE *out, sim_parameter_t parameter, const char *value_kind) {
    bool is_pointer = parameter.kind != SIM_VALUE, has_direction = parameter.kind > SIM_POINTER;
    pack_map(out, 3 + is_pointer + has_direction);
    if (has_direction)
        PACK_PAIR(out, ".actual_access", text, parameter.kind == SIM_READ_ONLY ? "read_only" : "write_only");
    if (is_pointer) PACK_PAIR(out, ".address_space", text, "global");
    PACK_PAIR(out, ".offset", number, parameter.offset);
    PACK_PAIR(out, ".size", number, parameter.size);
    PACK_PAIR(out, ".value_kind", text, value_kind);
}

static void pack_kernel(FILE *out, const sim_kernel_t *kernel) {
    /* The runtime's own arguments follow the program's, and have no place in a launch's `args`. */
    sim_parameter_t hidden = {SIM_VALUE, round_up(end_of_parameters(kernel), 8), 4};
    pack_map(out, 5);
    PACK_PAIR(out, ".args", array, kernel->parameter_count + 1);
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        sim_parameter_t given = kernel->parameters[i];
        pack_parameter(out, given, given.kind == SIM_VALUE ? "by_value" : "global_buffer");
    }
    pack_parameter(out, hidden, "hidden_block_count_x");
    PACK_PAIR(out, ".kernarg_segment_size", number, hidden.offset + hidden.size);
    PACK_PAIR(out, ".name", text, kernel->name);
    PACK_PAIR(out, ".symbol", text, kernel->symbol);
    pack_text(out, ".uses_dynamic_stack");
    fputc(kernel->is_recursive ? 0xc3 : 0xc2, out);
}

static void pack_metadata(FILE *out, const sim_kernel_t *kernels) {
    size_t count = 0;
    for (const sim_kernel_t *kernel = kernels; kernel; kernel = kernel->next_in_module) count++;
    pack_map(out, 2);
    PACK_PAIR(out, "amdhsa.kernels", array, count);
    for (const sim_kernel_t *kernel = kernels; kernel; kernel = kernel->next_in_module) pack_kernel(out, kernel);
    PACK_PAIR(out, "amdhsa.version", array, 2);
    pack_number(out, 1);
    pack_number(out, 2);
}

/* All that comes before the metadata. */
typedef struct __attribute__((packed)) {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    Elf64_Shdr sections[3];
    char section_names[24];
    Elf64_Nhdr note;
    char owner[8];
} headers_t;

static headers_t headers_for(size_t metadata_size) {
    size_t note_at = offsetof(headers_t, note), note_size = sizeof(headers_t) - note_at + round_up(metadata_size, 4);
    return (headers_t){
        .file = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, ABI_AMDGPU_HSA, ABI_VERSION_5},
                 .e_type = ET_DYN, .e_machine = MACHINE_AMDGPU, .e_version = EV_CURRENT,
                 .e_ehsize = sizeof(Elf64_Ehdr), .e_phoff = offsetof(headers_t, segment),
                 .e_phentsize = sizeof(Elf64_Phdr), .e_phnum = 1, .e_shoff = offsetof(headers_t, sections),
                 .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 3, .e_shstrndx = 2},
        .segment = {PT_NOTE, PF_R, note_at, note_at, note_at, note_size, note_size, 4},
        .sections = {{0},
                     {1, SHT_NOTE, SHF_ALLOC, note_at, note_at, note_size, 0, 0, 4, 0},
                     {7, SHT_STRTAB, 0, 0, offsetof(headers_t, section_names), 24, 0, 0, 1, 0}},
        .section_names = "\0.note\0.shstrtab",
        .note = {sizeof "AMDGPU", (uint32_t)metadata_size, NOTE_AMDGPU_METADATA},
        .owner = "AMDGPU",
    };
}

sim_image_t sim_build_image(const sim_kernel_t *kernels) {
    sim_image_t metadata, image;
    FILE *out = open_memstream(&metadata.bytes, &metadata.size);
    if (!out) sim_die("out of memory");
    pack_metadata(out, kernels);
    fclose(out);
    image.size = sizeof(headers_t) + round_up(metadata.size, 4);
    image.bytes = sim_allocate(image.size);
    *(headers_t *)image.bytes = headers_for(metadata.size);
    memcpy(image.bytes + sizeof(headers_t), metadata.bytes, metadata.size);
    free(metadata.bytes);
    return image;
}
