/* What the idle tool and the lister share. */
#pragma once

#include <rocprofiler-sdk/fwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_AGENTS 64
#define MAX_SERVICES 64
#define MAX_OPERATIONS 1024

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _exit(70)))
#define MUST(call) REQUIRE((call) == ROCPROFILER_STATUS_SUCCESS)

/* One subscription. With no operations, it is to all. */
typedef struct {
    rocprofiler_context_id_t context;
    rocprofiler_callback_tracing_kind_t kind;
    size_t count;
    rocprofiler_tracing_operation_t operations[MAX_OPERATIONS];
} service_t;

static inline FILE *open_named(const char *variable, const char *mode) {
    REQUIRE(getenv(variable));
    FILE *file = fopen(getenv(variable), mode);
    REQUIRE(file);
    return file;
}
