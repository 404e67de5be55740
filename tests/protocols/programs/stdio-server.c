/* usage: stdio-server fdopen|dup2|exec REQUESTS
 *
 * Asks a child, which reads each request with fgets and answers it with fprintf. The child has the
 * socket from fdopen, or as its standard input and output, with or without an exec. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const char GET[] = "GET / HTTP/1.1\r\nHost: here\r\n\r\n";
static const char OK[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

static int serve(FILE *requests, FILE *replies)
{
    for (char line[100]; fgets(line, sizeof line, requests);) {
        if (strcmp(line, "\r\n") == 0) {
            assert(fprintf(replies, "%s", OK) == sizeof OK - 1 && fflush(replies) == 0);
            FILE *file = tmpfile();
            assert(fputs("no socket", file) >= 0 && fclose(file) == 0);
        }
    }
    return fclose(replies) != 0;
}

static int be_child(char *program, const char *way, int socket)
{
    if (strcmp(way, "fdopen") == 0)
        return serve(fdopen(socket, "r"), fdopen(dup(socket), "w"));
    assert(dup2(socket, 0) == 0 && dup2(socket, 1) == 1);
    return strcmp(way, "dup2") == 0 ? serve(stdin, stdout) : execl(program, program, NULL);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return serve(stdin, stdout);
    int ends[2], status = 0;
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (fork() == 0) {
        close(ends[0]);
        return be_child(argv[0], argv[1], ends[1]);
    }
    close(ends[1]);
    for (int left = atoi(argv[2]); left > 0; left--) {
        char reply[sizeof OK] = "";
        assert(write(ends[0], GET, sizeof GET - 1) == sizeof GET - 1);
        assert(recv(ends[0], reply, sizeof OK - 1, MSG_WAITALL) > 0 && strcmp(reply, OK) == 0);
    }
    close(ends[0]);
    return wait(&status) < 0 || status != 0;
}
