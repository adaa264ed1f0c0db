/* Holds a pod's namespaces open, in place of the pause image, which an offline lab cannot pull. */
#include <signal.h>
#include <unistd.h>

static void leave(int signal_number) { _exit(0); }

int main(void) {
    signal(SIGTERM, leave);
    signal(SIGINT, leave);
    signal(SIGCHLD, SIG_IGN);
    for (;;) pause();
}
