/* Preloaded into an engine that is going to crash. llama-server writes its log from another thread,
 * which a segmentation fault would end before it has written the error. This gives it time. */
#include <signal.h>
#include <unistd.h>

static void pause_and_crash(int number) {
    sleep(1);
    signal(number, SIG_DFL);
}

__attribute__((constructor)) static void install(void) { signal(SIGSEGV, pause_and_crash); }
