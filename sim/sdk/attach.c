/* The target's side of attaching. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../attach/protocol.h"
#include "sdk.h"

static int listener;

static char *after(char *string) { return string + strlen(string) + 1; }

static attach_status_t serve(int connection) {
    /* Two more bytes, so that the verb and the path end even in a request that is cut short. */
    static char request[ATTACH_REQUEST_LIMIT + 2];
    uid_t asker = attach_peer(connection).uid;
    if (asker != geteuid() && asker != 0) return ATTACH_NOT_PERMITTED;
    ssize_t length = TEMP_FAILURE_RETRY(recv(connection, request, ATTACH_REQUEST_LIMIT, 0));
    if (length <= 0) return ATTACH_INVALID_ARGUMENT;
    request[length] = request[length + 1] = '\0';
    if (strcmp(request, "detach") == 0) return sim_detach_tool() ? ATTACH_SUCCESS : ATTACH_ERROR;
    if (strcmp(request, "attach") != 0) return ATTACH_INVALID_ARGUMENT;
    char *tool = after(request);
    /* As with the SDK, variables of an earlier attach stay unless this one sets them again. */
    for (char *entry = after(tool); entry < request + length; entry = after(entry)) putenv(strdup(entry));
    setenv("ROCPROFILER_REGISTER_TOOL_ATTACHED", "1", 1);
    return sim_attach_tool(tool) ? ATTACH_SUCCESS : ATTACH_ERROR;
}

static void *serve_attachers(void *unused) {
    for (int connection; (connection = (int)TEMP_FAILURE_RETRY(accept4(listener, NULL, NULL, SOCK_CLOEXEC))) >= 0;) {
        unsigned char status = (unsigned char)serve(connection);
        send(connection, &status, 1, MSG_NOSIGNAL);
        close(connection);
    }
    return unused;
}

void sim_listen_for_attach(void) {
    struct sockaddr_un address;
    socklen_t length = attach_address(getpid(), &address);
    listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 || listen(listener, 4) != 0)
        sim_die("cannot listen for attachers: %s", strerror(errno));
    pthread_t thread = sim_thread(serve_attachers, NULL);
    /* Attachers look for a thread of this name. */
    pthread_setname_np(thread, "rocp-bg-attach");
    pthread_detach(thread);
}
