/* What the test programs share. Each runs the one case that its first argument names. */
#include <rocprof_guard.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition)                                                                                    \
    do {                                                                                                    \
        if (!(condition)) {                                                                                 \
            fprintf(stderr, "%s:%d: not so: %s\nlast error: %s\n", __FILE__, __LINE__, #condition,          \
                    rocprof_guard_last_error());                                                            \
            _exit(1);                                                                                       \
        }                                                                                                   \
    } while (0)

#define GIVES(status, call) CHECK((call) == ROCPROF_GUARD_##status)
#define HAS(text, part) CHECK(strstr(text, part) != NULL)
#define ERROR_HAS(part) HAS(rocprof_guard_last_error(), part)

/* Long enough for any machine. A wait ends as soon as the work has completed. */
#define PATIENT 100000

/* A case that ran to its end says so, since the exit status is the guard's to set. */
#define CASE(name)                                \
    if (argc > 1 && strcmp(argv[1], #name) == 0) { \
        name();                                   \
        puts("done");                             \
        return 0;                                 \
    }
