/* Parses the command line from the table in flags.def, which also gives the help. */
#include "cli/options.h"

#include "cli/support.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FOR_COMPILE = 1 << COMMAND_COMPILE,
    FOR_RUN = 1 << COMMAND_RUN,
    FOR_RUNS = FOR_RUN | 1 << COMMAND_CHECK | 1 << COMMAND_EXPLAIN,
    FOR_LAUNCHES = FOR_RUNS | 1 << COMMAND_TUNE,
    FOR_WRITERS = FOR_COMPILE | 1 << COMMAND_EXPLAIN | 1 << COMMAND_TUNE,
    FOR_ALL = FOR_COMPILE | FOR_LAUNCHES,
};

enum { MAX_SM_COUNT = 4096, HELP_COLUMN = 24 };

typedef enum FlagId {
#define FLAG(id, ...) FLAG_##id,
#include "cli/flags.def"
#undef FLAG
    NUM_FLAGS
} FlagId;

typedef struct Flag {
    const char *name, *value_name;
    unsigned commands;
    const char *help;
} Flag;

static const Flag flags[NUM_FLAGS] = {
#define FLAG(id, ...) {__VA_ARGS__},
#include "cli/flags.def"
#undef FLAG
};

typedef struct Parser {
    Options options;
    char **next; /* the rest of argv, which ends with NULL */
    bool seen[NUM_FLAGS];
} Parser;

static const char *const command_names[NUM_COMMANDS] = {
    [COMMAND_RUN] = "run", [COMMAND_CHECK] = "check", [COMMAND_EXPLAIN] = "explain", [COMMAND_TUNE] = "tune"};

static const char usage[] =
    "Usage:\n"
    "  tilusc FILE [-o OUT] [--emit KIND] [OPTIONS]    compile a script; by default to FILE's stem + .cubin\n"
    "  tilusc run FILE [OPTIONS] NAME=VALUE...         launch a script or a cubin\n"
    "  tilusc check FILE [OPTIONS] [NAME=VALUE...]     compile only; with arguments, also simulate with every check "
    "on\n"
    "  tilusc explain FILE [OPTIONS] [NAME=VALUE...]   say what each line became, and with arguments what it costs;\n"
    "                                                  -o REPORT.html also writes a page\n"
    "  tilusc tune FILE [OPTIONS] NAME=VALUE...        time the schedules on the GPU and remember the fastest;\n"
    "                                                  -o OUT.cubin also writes a cubin that picks by size\n"
    "\n"
    "NAME=VALUE binds a parameter of __call__. A pointer takes a .npy file, null, or a generator:\n"
    "  zeros:SHAPE  ones:SHAPE  arange:SHAPE  full:SHAPE:VALUE  randn:SHAPE  rand:SHAPE  randint:SHAPE:LOW:HIGH\n"
    "SHAPE is such as 128x64. A random generator takes a seed as one more field.\n";

static size_t count_targets(void) {
    size_t count = 0;
    while (tilus_target_name(count))
        count++;
    return count;
}

static const char *const *target_names(void) {
    size_t count = count_targets();
    const char **names = allocate(count + 1, sizeof(*names));
    for (size_t i = 0; i < count; i++)
        names[i] = tilus_target_name(i);
    return names;
}

static const char *joined(const char *const *words) {
    const char *text = *words;
    while (*++words)
        text = format_text("%s%s%s", text, words[1] ? ", " : " or ", *words);
    return text;
}

static void print_help(void) {
    static const char *const headings[FOR_ALL + 1] = {[FOR_COMPILE] = "For compiling",
                                                      [FOR_RUN] = "For run",
                                                      [FOR_WRITERS] = "For compiling, explain and tune",
                                                      [FOR_LAUNCHES] = "For run, check, explain and tune",
                                                      [FOR_RUNS] = "For run, check and explain",
                                                      [FOR_ALL] = "For every command"};
    fputs(usage, stdout);
    for (unsigned commands = 0; commands <= FOR_ALL; commands++) {
        if (headings[commands])
            printf("\n%s:\n", headings[commands]);
        for (const Flag *flag = flags; flag < flags + NUM_FLAGS; flag++)
            if (flag->commands == commands)
                printf("  %-*s%s\n", HELP_COLUMN,
                       format_text("%s %s", flag->name, flag->value_name ? flag->value_name : ""), flag->help);
    }
    printf("\nARCH is %s.\n", joined(target_names()));
    puts("Exit status: 0 success; 1 an error in the script, its arguments or its run; 2 wrong usage.");
}

/* The index of `value` in a list that ends with NULL. */
static int choose(FlagId flag, const char *value, const char *const *choices) {
    Suggestion suggestion = {.wanted = value, .takes_prefix = true};
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0)
            return i;
        /* A name such as sm_70 is another GPU, and not a slip. */
        if (strncmp(value, "sm_", strlen("sm_")) != 0)
            suggest(&suggestion, choices[i]);
    }
    fail_usage("%s takes %s, not '%s'%s", flags[flag].name, joined(choices), value, suggestion_text(&suggestion));
}

static uint64_t parse_number(FlagId flag, const char *value, uint64_t lowest, uint64_t highest) {
    char *end;
    errno = 0;
    uint64_t number = strtoull(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end || errno || number < lowest || number > highest)
        fail_usage("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", flags[flag].name, lowest,
                   highest, value);
    return number;
}

static void parse_blocks(tilus_simulator_options *simulator, const char *value) {
    size_t length = strcspn(value, ":");
    uint64_t first = parse_number(FLAG_BLOCKS, format_text("%.*s", (int)length, value), 0, INT64_MAX);
    simulator->first_block = first;
    simulator->num_blocks =
        value[length] ? parse_number(FLAG_BLOCKS, value + length + 1, first + 1, UINT64_MAX) - first : 1;
}

const char *bindings_find(const Bindings *bindings, const char *name) {
    for (size_t i = 0; i < bindings->count; i++)
        if (strcmp(bindings->items[i].name, name) == 0)
            return bindings->items[i].value;
    return NULL;
}

static bool is_binding(const char *word) {
    const char *end = word;
    while (isalnum((unsigned char)*end) || *end == '_' || (unsigned char)*end >= 0x80)
        end++;
    return end > word && *end == '=';
}

static void add_binding(Bindings *bindings, const char *word, const char *expected) {
    const char *equals = strchr(word, '=');
    if (!is_binding(word) || equals[1] == '\0')
        fail_usage("expected %s, but got '%s'", expected, word);
    const char *name = format_text("%.*s", (int)(equals - word), word);
    if (bindings_find(bindings, name))
        fail_usage("'%s' is given twice", name);
    bindings->items[bindings->count++] = (tilus_binding){name, equals + 1};
}

static void add_target(Words *targets, const char *name) {
    for (size_t i = 0; i < targets->count; i++)
        if (strcmp(targets->items[i], name) == 0)
            return;
    targets->items[targets->count++] = name;
}

static void parse_targets(Options *options, const char *value) {
    const char *const *names = target_names();
    do {
        size_t length = strcspn(value, ",");
        add_target(&options->targets, names[choose(FLAG_ARCH, format_text("%.*s", (int)length, value), names)]);
        value += length;
    } while (*value++);
    options->arch = options->targets.items[0];
}

static void parse_emit(Options *options, const char *value) {
    /* In the order of tilus_output, but for the header. */
    static const char *const kinds[] = {"cubin", "ptx", "manifest", "tile-ir", "thread-ir", "header", NULL};
    options->emits_header = strcmp(value, "header") == 0;
    options->emit = options->emits_header ? TILUS_OUTPUT_CUBIN : choose(FLAG_EMIT, value, kinds);
}

static void apply_flag(Options *options, FlagId flag, const char *value) {
    /* Each list is in the order of its enum. */
    static const char *const devices[] = {"auto", "cuda", "sim", NULL};
    static const char *const completions[] = {"late", "early", "seeded", NULL};
    tilus_simulator_options *simulator = &options->simulator;
    switch (flag) {
    // clang-format off
    case FLAG_OUTPUT: options->output = value; break;
    case FLAG_EMIT: parse_emit(options, value); break;
    case FLAG_NAME: options->header_name = value; break;
    case FLAG_DEPFILE: options->depfile = value; break;
    case FLAG_KERNEL: options->kernel = value; break;
    case FLAG_DEFINE: add_binding(&options->definitions, value, "-D NAME=VALUE"); break;
    case FLAG_ARCH: parse_targets(options, value); break;
    case FLAG_INCLUDE: options->import_paths.items[options->import_paths.count++] = value; break;
    case FLAG_ASSUME: options->assumptions.items[options->assumptions.count++] = value; break;
    case FLAG_FAST_MATH: options->fast_math = true; break;
    case FLAG_PTXAS: options->ptxas = value; break;
    case FLAG_TIMINGS: options->timings = true; break;
    case FLAG_DEVICE: options->device = choose(flag, value, devices); break;
    case FLAG_BENCH: options->bench = true; break;
    case FLAG_SAVE: add_binding(&options->saves, value, "--save NAME=OUT.npy"); break;
    case FLAG_SEED: simulator->seed = parse_number(flag, value, 0, UINT64_MAX); break;
    case FLAG_COMPLETION: simulator->completion = choose(flag, value, completions); break;
    case FLAG_SM_COUNT: simulator->num_sms = (int32_t)parse_number(flag, value, 1, MAX_SM_COUNT); break;
    case FLAG_BLOCKS: parse_blocks(simulator, value); break;
    case FLAG_THREADS: simulator->num_threads = parse_number(flag, value, 1, UINT64_MAX); break;
    case FLAG_STEP_LIMIT: simulator->step_limit = parse_number(flag, value, 1, UINT64_MAX); break;
    case FLAG_HELP: print_help(); flush_output(); exit(EXIT_SUCCESS);
    case FLAG_VERSION: printf("tilusc %s\n", tilus_version()); flush_output(); exit(EXIT_SUCCESS);
    case NUM_FLAGS: break;
        // clang-format on
    }
    if (flag == FLAG_DEFINE || flag == FLAG_ASSUME || flag == FLAG_INCLUDE || flag == FLAG_FAST_MATH)
        options->script_flag = flags[flag].name;
}

/* A value may be attached, as in --arch=sm_80 and -Dn=4. If none is, *value is NULL. */
static FlagId find_flag(const char *word, const char **value) {
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : strlen("-o");
    *value = word[length] ? word + length + is_long : NULL;
    const char *name = strcmp(word, "-h") == 0 ? flags[FLAG_HELP].name : format_text("%.*s", (int)length, word);
    Suggestion suggestion = {.wanted = is_long ? name : word, .takes_prefix = true};
    for (FlagId flag = 0; flag < NUM_FLAGS; flag++) {
        if (strcmp(flags[flag].name, name) == 0)
            return flag;
        if (flags[flag].name[1] == '-')
            suggest(&suggestion, flags[flag].name);
    }
    fail_usage("unknown option '%s'%s", suggestion.wanted, suggestion_text(&suggestion));
}

static void parse_flag(Parser *p, const char *word) {
    const char *value;
    FlagId id = find_flag(word, &value);
    const Flag *flag = &flags[id];
    if (!(flag->commands & 1u << p->options.command))
        fail_usage("%s is only for %s", flag->name,
                   flag->commands == FOR_COMPILE    ? "compiling"
                   : flag->commands == FOR_WRITERS  ? "compiling, 'tilusc explain' and 'tilusc tune'"
                   : flag->commands == FOR_LAUNCHES ? "the commands that launch a kernel"
                   : flag->commands == FOR_RUN      ? "'tilusc run'"
                                                    : "'tilusc run', 'tilusc check' and 'tilusc explain'");
    if (value && !flag->value_name)
        fail_usage("%s takes no value", flag->name);
    if (!value && flag->value_name && !(value = *p->next++))
        fail_usage("%s needs a value: %s %s", flag->name, flag->name, flag->value_name);
    p->seen[id] = true;
    apply_flag(&p->options, id, value ? value : "");
}

static void parse_operand(Options *options, const char *word) {
    /* An editor or a web page has made one dash of an option's two hyphens. */
    static const char *const dashes[] = {"\u2013", "\u2014"};
    for (size_t i = 0; i < COUNT_OF(dashes); i++)
        if (strncmp(word, dashes[i], strlen(dashes[i])) == 0 && access(word, F_OK) != 0)
            fail_usage("'%s' starts with a dash, and not with hyphens; did you mean '--%s'?", word,
                       word + strlen(dashes[i]));
    if (is_binding(word) && (options->file || access(word, F_OK) != 0)) {
        if (options->command == COMMAND_COMPILE)
            fail_usage("'%s' is an argument, which only run, check, explain and tune take; bind a constant with -D %s",
                       word, word);
        add_binding(&options->arguments, word, "NAME=VALUE");
    } else if (!options->file) {
        options->file = word;
    } else {
        fail_usage("expected one FILE, but got '%s' and '%s'", options->file, word);
    }
}

/* A first word that is no file was meant as a command, if it resembles one or a file follows it. */
static void refuse_unknown_command(char **words) {
    if (words[0][0] == '-' || (unsigned char)words[0][0] >= 0x80 || strpbrk(words[0], "./=") ||
        access(words[0], F_OK) == 0)
        return;
    Suggestion suggestion = {.wanted = words[0], .takes_prefix = true};
    for (Command command = COMMAND_RUN; command < NUM_COMMANDS; command++)
        suggest(&suggestion, command_names[command]);
    suggest(&suggestion, flags[FLAG_HELP].name);
    suggest(&suggestion, flags[FLAG_VERSION].name);
    if (suggestion.best || (words[1] && words[1][0] != '-'))
        fail_usage("unknown command '%s'%s", words[0],
                   suggestion.best ? suggestion_text(&suggestion) : "; to compile, give the file with no command");
}

static void parse_command(Parser *p) {
    for (Command command = COMMAND_RUN; command < NUM_COMMANDS; command++) {
        if (strcmp(*p->next, command_names[command]) == 0) {
            p->options.command = command;
            p->next++;
            return;
        }
    }
    refuse_unknown_command(p->next);
}

static void check_combination(Parser *p) {
    Options *options = &p->options;
    if (!options->file)
        fail_usage("no FILE is given");
    for (size_t i = 0; i < options->arguments.count; i++)
        if (bindings_find(&options->definitions, options->arguments.items[i].name))
            fail_usage("'%s' is given twice, with and without -D", options->arguments.items[i].name);
    if (options->targets.count > 1 && !options->emits_header)
        fail_usage("only --emit header takes several architectures");
    if (options->header_name && !options->emits_header)
        fail_usage("--name is only for --emit header");
    if (options->header_name && tilus_header_check_name(options->header_name, NULL) != TILUS_OK)
        fail_usage("--name takes an ASCII name for C that does not start with 'tilus_', not '%s'",
                   options->header_name);
    if (options->bench && options->device == DEVICE_SIM)
        fail_usage("--bench needs a GPU, not --device sim");
    if (p->seen[FLAG_BLOCKS] && options->command == COMMAND_RUN && options->device != DEVICE_SIM)
        fail_usage("--blocks needs --device sim, since a GPU runs the whole grid");
    if (options->simulator.seed != 0 && !p->seen[FLAG_COMPLETION])
        options->simulator.completion = TILUS_COMPLETE_SEEDED;
}

Options options_parse(int argc, char **argv) {
    if (argc < 2) {
        fputs(usage, stderr);
        fail_usage("no FILE is given");
    }
    size_t most = (size_t)argc;
    Parser p = {.next = argv + 1,
                .options = {.definitions.items = allocate(most, sizeof(tilus_binding)),
                            .arguments.items = allocate(most, sizeof(tilus_binding)),
                            .saves.items = allocate(most, sizeof(tilus_binding)),
                            .import_paths.items = allocate(most, sizeof(char *)),
                            .assumptions.items = allocate(most, sizeof(char *)),
                            .targets.items = allocate(count_targets(), sizeof(char *)),
                            .simulator.struct_size = sizeof(tilus_simulator_options)}};
    parse_command(&p);
    bool takes_flags = true;
    while (*p.next) {
        const char *word = *p.next++;
        if (takes_flags && strcmp(word, "--") == 0)
            takes_flags = false;
        else if (takes_flags && word[0] == '-' && word[1] != '\0')
            parse_flag(&p, word);
        else
            parse_operand(&p.options, word);
    }
    check_combination(&p);
    return p.options;
}
