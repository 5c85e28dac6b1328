/* Dispatch counting: the question at enqueue, and the record after completion. */
#include <math.h>

#include "sdk.h"

#define RING_SIZE 128

/* The counter thread's backlog. */
static struct backlog {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_thread;
    uint64_t posted, delivered;
} backlog = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
static sim_work_t ring[RING_SIZE];

typedef struct {
    size_t count;
    sdk_counter_record_t all[SIM_MAX_COUNTERS * SIM_MAX_INSTANCES];
} records_t;

static sdk_counting_data_t counting_data(const sim_work_t *work) {
    return (sdk_counting_data_t){
        sizeof(sdk_counting_data_t), {work->trace.correlation, 0}, work->start, work->end, sim_dispatch_info(work),
    };
}

void sim_offer_for_counting(sim_work_t *work) {
    static const sim_counter_config_t only_waves = {.count = 1, .counters = {SIM_SQ_WAVES}};
    sim_dispatch_t *dispatch = &work->dispatch;
    const sim_counting_service_t *service = dispatch->counting = sim_counting;
    if (!service) return;
    sdk_counter_config_id_t chosen = 0;
    service->on_dispatch(counting_data(work), &chosen, &dispatch->counting_user_data, service->dispatch_data);
    if (chosen) {
        dispatch->config = sim_counter_config(chosen);
        if (dispatch->config->agent != sim_agent(work->gpu)->id) sim_die("a tool gave another GPU's configuration");
    } else if (sim_fault(FAULT_leak_record, dispatch->id)) {
        dispatch->config = &only_waves;
    }
}

static uint64_t divide_up(uint64_t whole, uint64_t part) { return (whole + part - 1) / part; }

static uint64_t waves(const sim_work_t *work) {
    sdk_dim3_t grid = work->dispatch.grid, group = work->dispatch.workgroup;
    uint64_t groups = divide_up(grid.x, group.x) * divide_up(grid.y, group.y) * divide_up(grid.z, group.z);
    return groups * divide_up((uint64_t)group.x * group.y * group.z, sim_agent(work->gpu)->wave_front_size);
}

static void append(records_t *records, const sim_work_t *work, sdk_counter_id_t counter, size_t instance,
                   double value) {
    records->all[records->count++] = (sdk_counter_record_t){
        sim_record_id(counter, instance), value, work->dispatch.id, 0, sim_agent(work->gpu)->id,
    };
}

static void append_counter(records_t *records, const sim_work_t *work, sdk_counter_id_t counter,
                           const sim_sample_t *samples, size_t sample_count) {
    size_t instances = sim_counter_instances(counter), sampled = 0;
    for (size_t i = 0; i < sample_count && sampled < instances; i++) {
        if (samples[i].counter == counter) append(records, work, counter, sampled++, samples[i].value);
    }
    if (sampled) return;
    uint64_t total = waves(work) * (counter == SIM_SQ_WAVES ? 1 : 100);
    for (size_t i = 0; i < instances; i++) {
        append(records, work, counter, i, (double)(total / instances + (i < total % instances)));
    }
}

static void spoil(records_t *records, const sim_dispatch_t *dispatch) {
    sdk_counter_record_t *first = &records->all[0];
    for (size_t i = 0; sim_fault(FAULT_zero_counters, dispatch->id) && i < records->count; i++) {
        records->all[i].counter_value = 0;
    }
    for (size_t i = 0; sim_fault(FAULT_wrong_waves, dispatch->id) && i < records->count; i++) {
        records->all[i].counter_value *= 3;
    }
    if (sim_fault(FAULT_nan_counter, dispatch->id)) first->counter_value = NAN;
    if (sim_fault(FAULT_negative_counter, dispatch->id)) first->counter_value = -1;
}

void sim_deliver_record(const sim_work_t *work, const sim_sample_t *samples, size_t sample_count) {
    const sim_dispatch_t *dispatch = &work->dispatch;
    if (!dispatch->config || sim_fault(FAULT_lose_record, dispatch->id)) return;
    records_t records;
    records.count = 0;
    for (size_t i = sim_fault(FAULT_missing_counter, dispatch->id); i < dispatch->config->count; i++) {
        bool wrong = i == 0 && sim_fault(FAULT_wrong_counter, dispatch->id);
        sdk_counter_id_t counter = wrong ? sim_other_counter(dispatch->config) : dispatch->config->counters[i];
        append_counter(&records, work, counter, samples, sample_count);
    }
    if (!records.count) return;
    spoil(&records, dispatch);
    for (int times = 1 + sim_fault(FAULT_double_record, dispatch->id); times; times--) {
        dispatch->counting->on_record(counting_data(work), records.all, records.count, dispatch->counting_user_data,
                                      dispatch->counting->record_data);
    }
}

static void *deliver_backlog(void *unused) {
    pthread_setname_np(pthread_self(), "sim-counters");
    pthread_mutex_lock(&backlog.lock);
    for (;;) {
        while (backlog.delivered == backlog.posted) pthread_cond_wait(&backlog.changed, &backlog.lock);
        uint64_t next = backlog.delivered, end = backlog.posted;
        pthread_mutex_unlock(&backlog.lock);
        for (; next < end; next++) sim_deliver_record(&ring[next % RING_SIZE], NULL, 0);
        pthread_mutex_lock(&backlog.lock);
        backlog.delivered = end;
        pthread_cond_broadcast(&backlog.changed);
    }
    return unused;
}

void sim_post_record(const sim_work_t *work) {
    if (!work->dispatch.config) return;
    pthread_mutex_lock(&backlog.lock);
    bool fits = sim_counting && !sim_settings.complete_inline && backlog.posted - backlog.delivered < RING_SIZE;
    if (fits) {
        if (!backlog.has_thread) pthread_detach(sim_thread(deliver_backlog, NULL));
        backlog.has_thread = true;
        ring[backlog.posted++ % RING_SIZE] = *work;
        pthread_cond_broadcast(&backlog.changed);
    }
    pthread_mutex_unlock(&backlog.lock);
    if (!fits) sim_deliver_record(work, NULL, 0);
}

void sim_drain_records(void) {
    pthread_mutex_lock(&backlog.lock);
    for (uint64_t end = backlog.posted; backlog.delivered < end;) pthread_cond_wait(&backlog.changed, &backlog.lock);
    pthread_mutex_unlock(&backlog.lock);
}

void sim_reset_records_after_fork(void) {
    backlog = (struct backlog){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}
