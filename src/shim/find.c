/* Chooses the SDK once the program has loaded its ROCm, since only then is it known which ROCm that is. */
#include "shim.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SDK "librocprofiler-sdk.so"
#define GUARD "librocprof_guard.so"
#define ENTRY_POINT "rocprofiler_set_api_table"

/* A library that exists and would not load says more than those that were absent. */
static char load_error[512];

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

/* Copies the first entry of ROCP_TOOL_LIBRARIES that is the guard, or that is not. */
static bool listed_tool(bool is_guard, char *path) {
    for (const char *list = variable("ROCP_TOOL_LIBRARIES"); list && *list; list += *list == ':') {
        int length = (int)strcspn(list, ":");
        snprintf(path, PATH_MAX, "%.*s", length, list);
        if (length > 0 && (strncmp(basename(path), GUARD, strlen(GUARD)) == 0) == is_guard) return true;
        list += length;
    }
    return false;
}

void *load_guard(void) {
    char path[PATH_MAX];
    if (dlsym(RTLD_DEFAULT, "rocprof_guard_version")) return dlopen(NULL, RTLD_LAZY);
    return listed_tool(true, path) ? dlopen(path, RTLD_LAZY) : NULL;
}

void *loaded_sdk(void) { return loaded_with("librocprofiler-sdk", ENTRY_POINT); }

static void *open_sdk(const char *path) {
    /* In the global scope, the LLVM that the SDK brings would replace a program's own, such as Triton's. The guard
     * does not need it there. Another tool may. */
    char other_tool[PATH_MAX];
    void *sdk = dlopen(path, RTLD_LAZY | (listed_tool(false, other_tool) ? RTLD_GLOBAL : RTLD_LOCAL));
    if (!sdk && !*load_error && access(path, F_OK) == 0) snprintf(load_error, sizeof load_error, "%s", dlerror());
    return sdk && dlsym(sdk, ENTRY_POINT) ? sdk : NULL;
}

/* AMD's wheels and runtime packages have only the versioned name, and PyTorch's wheels only the plain one. */
static void *open_in(const char *folder, const char *below) {
    static const char *const names[] = {SDK ".1", SDK};
    void *sdk = NULL;
    for (size_t i = 0; folder && !sdk && i < sizeof names / sizeof *names; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s%s%s", folder, below, names[i]) < PATH_MAX) sdk = open_sdk(path);
    }
    return sdk;
}

static void *open_beside(const char *library) {
    return open_in(strndupa(library, (size_t)(basename(library) - library)), "");
}

static int by_version(const void *a, const void *b) { return strverscmp(*(char *const *)a, *(char *const *)b); }

static void *open_newest_in_opt(void) {
    glob_t found;
    if (glob("/opt/rocm-*", GLOB_NOSORT, NULL, &found) != 0) return NULL;
    qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, by_version);
    void *sdk = NULL;
    for (size_t i = found.gl_pathc; i > 0 && !sdk; i--) sdk = open_in(found.gl_pathv[i - 1], "/lib/");
    globfree(&found);
    return sdk;
}

static void *open_of_machine(void) {
    void *sdk = open_in(variable("ROCM_PATH"), "/lib/");
    if (!sdk) sdk = open_in(variable("OUTPUT_ARTIFACTS_DIR"), "/lib/");
    if (!sdk) sdk = open_in("", ""); /* A bare name follows the loader's search path. */
    if (!sdk) sdk = open_beside(own_path());
    if (!sdk) sdk = open_in("/opt/rocm", "/lib/");
    return sdk ? sdk : open_newest_in_opt();
}

void *load_sdk(char *reason, size_t size) {
    char runtime[PATH_MAX] = "";
    bool has_runtime = loaded_path("libamdhip64", 0, runtime) || loaded_path("libhsa-runtime64", 0, runtime) ||
                       loaded_path("librocprofiler-register", 0, runtime) || loaded_path("libroctx64", 0, runtime);
    /* The machine's SDK would bring a second HSA and LLVM beside a wheel's, which ends in aborts and hangs. */
    bool is_wheel = strstr(runtime, "/site-packages/") || strstr(runtime, "/dist-packages/");
    const char *named = variable("ROCPROFILER_REGISTER_LIBRARY");

    void *sdk = loaded_sdk();
    if (!sdk && named) sdk = open_sdk(named);
    if (!sdk && has_runtime) sdk = open_beside(runtime);
    if (!sdk && !is_wheel) sdk = open_of_machine();
    if (sdk) return sdk;

    if (*load_error) {
        snprintf(reason, size, "rocprofiler-sdk does not load: %s", load_error);
    } else if (is_wheel) {
        snprintf(reason, size, "the program's ROCm comes from a wheel, and there is no " SDK " beside %s", runtime);
    } else {
        snprintf(reason, size, "there is no " SDK " beside %s, under ROCM_PATH or /opt/rocm, or on the loader's path",
                 has_runtime ? runtime : "the program's HIP");
    }
    return NULL;
}
