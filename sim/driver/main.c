#include <stdio.h>
#include <string.h>

#include "driver.h"

static int usage(void) {
    fputs("usage: rocprof-sim SCENE [COUNT [THREADS]]\n"
          "       rocprof-sim script TEXT\n"
          "       rocprof-sim replay FILE [ENDING [THREAD_NAME]]\n"
          "scenes:", stderr);
    for (const scene_t *scene = scenes; scene->name; scene++) fprintf(stderr, " %s", scene->name);
    fputc('\n', stderr);
    return 64;
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 5) return usage();
    if (strcmp(argv[1], "replay") == 0 && argc > 2) {
        replay(argv[2], argc > 3 ? argv[3] : "exit:0", argc > 4 ? argv[4] : NULL);
    }
    if (strcmp(argv[1], "script") == 0 && argc == 3) {
        run_script(argv[2]);
        return 0;
    }
    for (const scene_t *scene = scenes; scene->name && argc < 5; scene++) {
        if (strcmp(argv[1], scene->name) != 0) continue;
        scene_size_t size = scene->default_size;
        if (argc > 2) size.count = sim_number(argv[2], "COUNT");
        if (argc > 3) size.threads = sim_number(argv[3], "THREADS");
        register_scene_kernels();
        sim_start_runtime(SDK_OP_RUNTIME_HIP);
        scene->play(size);
        return 0;
    }
    return usage();
}
