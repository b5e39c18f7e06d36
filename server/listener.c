#include "server/listener.h"

#include "server/access.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Returns the socket, or -1 with errno set.
static int listen_at(const struct addrinfo *address) {
    int on = 1;
    int listening = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listening < 0) return -1;
    // Accepted sockets inherit TCP_NODELAY.
    if (setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        setsockopt(listening, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        bind(listening, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(listening, SOMAXCONN) == 0)
        return listening;
    int cause = errno;
    close(listening);
    errno = cause;
    return -1;
}

static void describe(const struct options *options, struct listener *listener) {
    struct sockaddr_storage address;
    socklen_t size_bytes = sizeof address;
    char port[NI_MAXSERV] = "";
    getsockname(listener->socket, (struct sockaddr *)&address, &size_bytes);
    getnameinfo((struct sockaddr *)&address, size_bytes, NULL, 0, port, sizeof port,
                NI_NUMERICSERV);
    snprintf(listener->url, sizeof listener->url,
             strchr(options->host, ':') ? "%s://[%s]:%s" : "%s://%s:%s",
             options->tls_cert ? "https" : "http", options->host, port);
}

enum status listener_open(const struct options *options, struct listener *out,
                          struct error *error) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int failure = getaddrinfo(options->host, options->port, &hints, &found);
    if (failure)
        return error_set(error, STATUS_INVALID_REQUEST, "--listen names the host '%s': %s.",
                         options->host, gai_strerror(failure));

    // Of a name's addresses, such as localhost's, every client can reach the IPv4 one.
    const struct addrinfo *address = found;
    while (address && address->ai_family != AF_INET) address = address->ai_next;
    if (!address) address = found;

    enum status status = STATUS_OK;
    if (!options->token && !access_is_loopback(address->ai_addr))
        status = error_set(error, STATUS_INVALID_REQUEST,
                           "%s is not a loopback address, so a token is required. Give one with "
                           "--token-file or SLUICE_TOKEN, or listen on 127.0.0.1.",
                           options->host);
    else if ((out->socket = listen_at(address)) < 0)
        status = error_set(error, STATUS_INVALID_REQUEST,
                           "Listening on port %s of %s failed: %s. Choose another with --listen.",
                           options->port, options->host, strerror(errno));
    else
        describe(options, out);
    freeaddrinfo(found);
    return status;
}
