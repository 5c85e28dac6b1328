/* Opens the HIP that its first argument names, as Python would, and takes the steps that the others name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

int main(int count, char **words) {
    void *hip = dlopen(words[1], RTLD_NOW);
    int failed = 0;
    for (int i = 2; i < count; i++) {
        const char *step = words[i];
        if (!strcmp(step, "work")) failed |= ((int (*)(void))dlsym(hip, "do_work"))();
        else if (!strcmp(step, "range")) failed |= ((int (*)(const char *))dlsym(RTLD_DEFAULT, "roctxRangePushA"))(step) != 7;
        else if (strchr(step, '/')) ((int (*)(void))dlsym(dlopen(step, RTLD_NOW), "rocprofiler_force_configure"))();
        else ((void (*)(const char *, int))dlsym(hip, "load_kernel"))(step, strcmp(step, "closed"));
    }
    return failed;
}

#ifdef PYTHON
int Py_IsInitialized(void) { return 1; }
#endif
