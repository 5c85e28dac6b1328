/* The shim: the one library that `rocprof-guard run` preloads.
 *
 * It links to the C library alone and has no constructor, so a process that never uses ROCm pays only for mapping it.
 * It must not define `rocprofiler_configure`: when that is a global symbol, the SDK parses every loaded library. */
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* The API tables of one runtime, as rocprofiler-register passes them. Each table is its size, then its functions. */
typedef struct {
    const char *name;
    uint64_t version, instance;
    void **tables;
    uint64_t count;
} offer_t;

/* loaded.c */

/* Copies the path of the `nth` loaded library whose file name starts with `prefix`, into PATH_MAX bytes. */
bool loaded_path(const char *prefix, int nth, char *path);
/* A handle on the first such library, other than the shim, in which `symbol` can be looked up. */
void *loaded_with(const char *prefix, const char *symbol);
/* The path of the shim itself. */
const char *own_path(void);

/* find.c */

/* The SDK that is in the process already, or null. */
void *loaded_sdk(void);
/* Loads the SDK that belongs to the program's ROCm. If there is none, returns null and writes why. */
void *load_sdk(char *reason, size_t size);
/* The guard's library, which this loads if it is only listed in ROCP_TOOL_LIBRARIES. Null if there is none. */
void *load_guard(void);

/* tables.c */

/* Loads the SDK and gives it the tables that were held back. Only the first call does anything. */
void start_sdk(void);
/* Gives the SDK the tables of a ROCTx that does not register by itself. */
void offer_old_roctx(void **tables, uint64_t count);

/* hold.c */

/* Says whether the offer was kept for later. */
bool hold(const offer_t *offer);
/* Passes on what `hold` kept. */
void release(int (*hand_over)(const offer_t *));
