/* Questions about the libraries in the process, those opened with RTLD_LOCAL included. */
#include "shim.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *prefix;
    int to_skip;
    char *path;
} search_t;

static int visit(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    search_t *search = data;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (!slash || strncmp(slash + 1, search->prefix, strlen(search->prefix)) != 0 || search->to_skip-- > 0) return 0;
    snprintf(search->path, PATH_MAX, "%s", library->dlpi_name);
    return 1;
}

bool loaded_path(const char *prefix, int nth, char *path) {
    return dl_iterate_phdr(visit, &(search_t){prefix, nth, path});
}

const char *own_path(void) {
    Dl_info own;
    return dladdr((void *)own_path, &own) ? own.dli_fname : "";
}

void *loaded_with(const char *prefix, const char *symbol) {
    char path[PATH_MAX];
    /* `dlopen` inside `dl_iterate_phdr` would take the loader's two locks in the wrong order. */
    for (int nth = 0; loaded_path(prefix, nth, path); nth++) {
        void *library = strcmp(path, own_path()) != 0 ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (!library) continue;
        if (dlsym(library, symbol)) return library;
        dlclose(library);
    }
    return NULL;
}
