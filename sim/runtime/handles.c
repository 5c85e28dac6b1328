/* Streams, events and graphs live in one array, so that any address can be told from a live handle. */
#include <string.h>

#include "runtime.h"

#define MAX_HANDLES (1 << 18)

typedef struct cell {
    char contents[SIM_HANDLE_BYTES];
    _Atomic sim_handle_t kind;
    struct cell *next_spare;
} cell_t;

static cell_t *_Atomic cells;
static size_t used;
/* By the kind that they had. */
static cell_t *spares[SIM_EXEC_HANDLE + 1];

void *sim_create_handle(sim_handle_t kind) {
    pthread_mutex_lock(&sim_lock);
    if (!cells) cells = sim_allocate(MAX_HANDLES * sizeof(cell_t));
    if (!spares[kind] && used == MAX_HANDLES) sim_die("more than %d streams, events and graphs", MAX_HANDLES);
    cell_t *cell = spares[kind] ? spares[kind] : &cells[used++];
    spares[kind] = cell->next_spare;
    pthread_mutex_unlock(&sim_lock);
    memset(cell->contents, 0, sizeof cell->contents);
    cell->kind = kind;
    return cell;
}

bool sim_is_handle(const void *handle, sim_handle_t kind) {
    uint64_t offset = WORD(handle) - WORD(cells);
    bool is_cell = cells && offset < MAX_HANDLES * sizeof(cell_t) && offset % sizeof(cell_t) == 0;
    return is_cell && ((const cell_t *)handle)->kind == kind;
}

void sim_destroy_handle(void *handle) {
    cell_t *cell = handle;
    pthread_mutex_lock(&sim_lock);
    cell->next_spare = spares[cell->kind];
    spares[cell->kind] = cell;
    cell->kind = SIM_NO_HANDLE;
    pthread_mutex_unlock(&sim_lock);
}
