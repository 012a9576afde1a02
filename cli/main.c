/* tilusc: the command-line compiler. It reaches the library through the public headers alone. */
#include "cli/commands.h"
#include "cli/support.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* The next file to be opened, such as the GPU's device, would take a closed one's number and get the messages. Each is
 * opened the wrong way round, so using it still fails. */
static void occupy_closed_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv) {
    static void (*const commands[NUM_COMMANDS])(const Options *options) = {[COMMAND_COMPILE] = command_compile,
                                                                           [COMMAND_RUN] = command_run,
                                                                           [COMMAND_CHECK] = command_check,
                                                                           [COMMAND_EXPLAIN] = command_explain,
                                                                           [COMMAND_TUNE] = command_tune};
    occupy_closed_descriptors();
    /* A limit on the size of files then gives an error, as a full disk does. */
    signal(SIGXFSZ, SIG_IGN);
    Options options = options_parse(argc, argv);
    commands[options.command](&options);
    flush_output();
    return 0;
}
