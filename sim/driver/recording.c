/* The recorder escapes nothing and nests only lists, so fields are found by their quoted names. */
#include "recording.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *field(const line_t *line, const char *name) {
    char key[32];
    int length = snprintf(key, sizeof key, "\"%s\":", name);
    const char *found = strstr(line->json, key);
    return found ? found + length : NULL;
}

uint64_t number_field(const line_t *line, const char *name) {
    const char *value = field(line, name);
    return value ? strtoull(value, NULL, 10) : 0;
}

char *text_field(const line_t *line, const char *name) {
    const char *value = field(line, name);
    return value && *value == '"' ? strndup(value + 1, strcspn(value + 1, "\"")) : strdup("");
}

size_t list_field(const line_t *line, const char *name, uint64_t *numbers, size_t capacity) {
    size_t count = 0;
    for (const char *next = field(line, name); next && count < capacity;) {
        next += strspn(next, "[],");
        char *end;
        uint64_t number = strtoull(next, &end, 10);
        if (end == next) break;
        numbers[count++] = number;
        next = end;
    }
    return count;
}

bool is_event(const line_t *line, const char *name) {
    const char *value = field(line, "event");
    return strncmp(value + 1, name, strlen(name)) == 0 && value[1 + strlen(name)] == '"';
}

recording_t read_recording(const char *path) {
    char *text = read_file(path);
    size_t capacity = 1;
    for (const char *byte = text; *byte; byte++) capacity += *byte == '\n';
    recording_t recording = {sim_allocate(capacity * sizeof(line_t)), 0};
    for (const char *json; (json = strsep(&text, "\n")) && *json;) {
        line_t *line = &recording.lines[recording.count++];
        line->json = json;
        line->kind = (sdk_kind_t)number_field(line, "kind_id");
        line->operation = (sdk_operation_t)number_field(line, "operation_id");
        line->phase = (sdk_phase_t)number_field(line, "phase");
        line->pid = number_field(line, "pid");
        line->on_thread = number_field(line, "on_thread");
        bool sound = line->kind < SIM_KINDS && (unsigned)line->operation < SIM_OPERATIONS && line->on_thread;
        if (!sound || strncmp(json, "{\"event\":\"", 10) != 0)
            sim_die("%s:%zu: not a recorded callback", path, recording.count);
    }
    if (!recording.count) sim_die("%s has no callbacks", path);
    return recording;
}
