/* The names in a script: its own, and those of five buffers that it need not allocate. */
#include <string.h>

#include "script.h"

typedef struct name {
    const char *text;
    void *value;
    struct name *next;
} name_t;

static const char *const buffer_names[] = {
    [SIM_PAGEABLE] = "pageable", [SIM_REGISTERED] = "registered", [SIM_PINNED] = "pinned",
    [SIM_MANAGED] = "managed",   [SIM_DEVICE] = "device",
};

static void *buffers[SIM_LENGTH(buffer_names)];
static name_t *names;

/* Where `address` goes on after its name. */
static const char *offset_in(const char *address) { return address + strcspn(address, "+-"); }

/* -1 if it is none of them. */
static int buffer_in(const char *address) {
    const char *name = strndupa(address, (size_t)(offset_in(address) - address));
    int kind = SIM_DEVICE;
    while (kind >= 0 && strcmp(buffer_names[kind], name) != 0) kind--;
    return kind;
}

void declare(const char *text) {
    if (buffer_in(text) >= 0 || *offset_in(text)) sim_die("script: \"%s\" cannot be a name", text);
    name_t *name = sim_allocate(sizeof *name);
    *name = (name_t){.text = text, .next = names};
    names = name;
}

void **variable(const char *text) {
    for (name_t *name = names; name; name = name->next) {
        if (strcmp(name->text, text) == 0) return &name->value;
    }
    sim_die("script: nothing is named \"%s\"", text);
}

void prepare_buffer(const char *address) {
    int kind = buffer_in(address);
    if (kind < 0 || buffers[kind]) return;
    if (kind == SIM_DEVICE) MUST(hipMalloc(&buffers[kind], BUFFER_BYTES));
    if (kind == SIM_MANAGED) MUST(hipMallocManaged(&buffers[kind], BUFFER_BYTES, hipMemAttachGlobal));
    if (kind == SIM_PINNED) MUST(hipHostMalloc(&buffers[kind], BUFFER_BYTES, 0));
    if (kind <= SIM_REGISTERED) buffers[kind] = sim_allocate(BUFFER_BYTES);
    if (kind == SIM_REGISTERED) MUST(hipHostRegister(buffers[kind], BUFFER_BYTES, 0));
}

char *address_of(const char *address, size_t inset) {
    const char *sign = offset_in(address);
    int kind = buffer_in(address);
    prepare_buffer(address);
    uint64_t start = WORD(kind >= 0 ? buffers[kind] : *variable(strndupa(address, (size_t)(sign - address))));
    uint64_t offset = *sign ? sim_number(sign + 1, address) : kind >= 0 ? inset : 0;
    return (char *)(*sign == '-' ? start - offset : start + offset);
}
