/* How an attacher reaches a simulated target, where the real one uses ptrace.
 *
 * A request is one packet of strings that each end in NUL: the verb, then for "attach" the tool's path and any
 * number of NAME=VALUE. The answer is one byte, the status. Each end checks who the other is.
 */
#ifndef SIM_ATTACH_PROTOCOL_H
#define SIM_ATTACH_PROTOCOL_H

#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#define ATTACH_REQUEST_LIMIT 65536

/* The values are the real library's. */
typedef enum {
    ATTACH_SUCCESS = 0,
    ATTACH_ERROR = 1,
    ATTACH_INVALID_ARGUMENT = 2,
    ATTACH_NOT_PERMITTED = 5,
} attach_status_t;

/* The name is abstract, so a target that is killed leaves no file behind. Returns the address's length. */
static inline socklen_t attach_address(int pid, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "rocprof-sim-attach-%d", pid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static inline struct ucred attach_peer(int connection) {
    struct ucred peer = {-1, (uid_t)-1, (gid_t)-1};
    socklen_t size = sizeof peer;
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

#endif
