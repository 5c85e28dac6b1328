#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

sim_settings_t sim_settings = {.gpus = 1, .stall_ms = 1000, .sdk_version = 10000, .arch = "gfx90a"};

#define FAULT_NAME(name) #name,
static const char *const fault_names[] = {SIM_FAULTS(FAULT_NAME)};

static const struct {
    const char *name;
    uint64_t *value;
} numbers[] = {
    {"SIM_GPUS", &sim_settings.gpus},           {"SIM_SEED", &sim_settings.seed},
    {"SIM_KERNEL_US", &sim_settings.kernel_us}, {"SIM_TRAIL_MS", &sim_settings.trail_ms},
    {"SIM_STALL_MS", &sim_settings.stall_ms},   {"SIM_INLINE", &sim_settings.complete_inline},
};

static void read_fault(char *text) {
    const char *name = strsep(&text, "@");
    char *identifier = strdupa(name);
    for (char *dash; (dash = strchr(identifier, '-'));) *dash = '_';
    for (size_t fault = 0; fault < FAULT_COUNT; fault++) {
        if (strcmp(identifier, fault_names[fault]) != 0) continue;
        sim_settings.fault_at[fault] = text ? sim_number(text, name) : SIM_EVERY_TIME;
        if (!sim_settings.fault_at[fault]) sim_die("SIM_FAULT: %s counts from 1", name);
        return;
    }
    sim_die("SIM_FAULT: there is no fault \"%s\"", name);
}

static uint32_t read_version(const char *text) {
    unsigned major, minor, patch;
    if (sscanf(text, "%u.%u.%u", &major, &minor, &patch) != 3) sim_die("SIM_SDK_VERSION: expected one like 1.0.0");
    return 10000 * major + 100 * minor + patch;
}

/* A misspelt variable is an error, or a test would pass without the fault that it meant to inject. */
static void read_variable(const char *entry) {
    char *value = strdupa(entry);
    const char *name = strsep(&value, "=");
    if (!value || !*value) return;
    for (size_t i = 0; i < SIM_LENGTH(numbers); i++) {
        if (strcmp(name, numbers[i].name) != 0) continue;
        *numbers[i].value = sim_number(value, name);
        return;
    }
    if (strcmp(name, "SIM_FAULT") == 0) {
        while (value) read_fault(strsep(&value, ","));
    } else if (strcmp(name, "SIM_ARCH") == 0) {
        sim_settings.arch = strdup(value);
    } else if (strcmp(name, "SIM_SDK_VERSION") == 0) {
        sim_settings.sdk_version = read_version(value);
    } else {
        sim_die("there is no variable %s", name);
    }
}

void sim_read_settings(void) {
    const char *attach = getenv("ROCP_TOOL_ATTACH");
    sim_settings.attachable = attach && strcmp(attach, "1") == 0;
    if (sim_settings.attachable) sim_settings.sdk_version = 10100;
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "SIM_", 4) == 0) read_variable(*entry);
    }
    if (sim_settings.gpus < 1 || sim_settings.gpus > SIM_MAX_GPUS) sim_die("SIM_GPUS: expected 1 to %d", SIM_MAX_GPUS);
}

bool sim_fault_next(sim_fault_t fault) {
    static _Atomic uint64_t chances[FAULT_COUNT];
    return sim_settings.fault_at[fault] && sim_fault(fault, ++chances[fault]);
}
