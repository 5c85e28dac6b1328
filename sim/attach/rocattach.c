/* The stand-in for librocprofiler-sdk-rocattach.so. It reaches simulated targets only. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol.h"

typedef struct {
    size_t length;
    char text[ATTACH_REQUEST_LIMIT];
} request_t;

static int append(request_t *request, const char *string) {
    size_t size = strlen(string) + 1;
    if (size > sizeof request->text - request->length) return 0;
    memcpy(request->text + request->length, string, size);
    request->length += size;
    return 1;
}

static int ask(int pid, const request_t *request) {
    struct sockaddr_un address;
    socklen_t length = attach_address(pid, &address);
    unsigned char status = ATTACH_ERROR;
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0) return status;
    if (connect(connection, (struct sockaddr *)&address, length) != 0 || attach_peer(connection).pid != pid) {
        fprintf(stderr, "rocprof-sim: process %d is not a simulated one started with ROCP_TOOL_ATTACH=1\n", pid);
    } else if (send(connection, request->text, request->length, MSG_NOSIGNAL) >= 0) {
        TEMP_FAILURE_RETRY(recv(connection, &status, 1, 0));
    }
    close(connection);
    return status;
}

int rocattach_attach(int pid) {
    const char *tool = getenv("ROCPROF_ATTACH_TOOL_LIBRARY");
    if (!tool || !*tool || (*tool == '/' && access(tool, F_OK) != 0)) return ATTACH_INVALID_ARGUMENT;
    request_t request = {0};
    int fits = append(&request, "attach") && append(&request, tool);
    for (char **entry = environ; fits && *entry; entry++) {
        if (strncmp(*entry, "ROCP", 4) == 0) fits = append(&request, *entry);
    }
    return fits ? ask(pid, &request) : ATTACH_INVALID_ARGUMENT;
}

int rocattach_detach(int pid) {
    request_t request = {0};
    append(&request, "detach");
    return ask(pid, &request);
}
