/* libtilus: compiles scripts, and runs them on a GPU or on the simulator.
 *
 * It contains all of libtilus_rt, whose header gives the rules for errors and structures that hold here too. */
#ifndef TILUS_H
#define TILUS_H

#include "tilus_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Contexts ---- */

/* Settings that kernels share. A context may be used from many threads at once. */
typedef struct tilus_context tilus_context;

typedef struct tilus_binding {
    const char *name;
    const char *value;
} tilus_binding;

typedef enum tilus_log_level {
    TILUS_LOG_OFF = 0,
    TILUS_LOG_WARNING = 1, /* what costs time and can be mended, such as a cache that cannot be written */
    TILUS_LOG_INFO = 2,    /* each compile, run of ptxas and hit of the cache */
    TILUS_LOG_DEBUG = 3    /* also each miss and load */
} tilus_log_level;

/* Each setting is taken from the last of these that has it: its default, its environment variable, `saved_settings`,
 * `settings`, and the members `ptxas` and `cache_dir`. */
typedef struct tilus_context_options {
    size_t struct_size;
    /* NULL, or the setting "ptxas", whose default is found on PATH, under CUDA_HOME or in the usual places. */
    const char *ptxas;
    /* Hears of each warning and of its notes, on the thread that compiles. The diagnostic is valid during the call,
     * which must not use the kernel being compiled. */
    void (*on_warning)(void *user, const tilus_diagnostic *diagnostic);
    void *user;
    /* NULL, or where cubins and tuning records are kept. "" keeps none. */
    const char *cache_dir;
    const char *saved_settings;    /* NULL, or text from tilus_context_save_settings */
    const tilus_binding *settings; /* such as {"cache_mb", "100"}; the value "" is the default */
    size_t num_settings;
    /* Hears what the library does, up to the level of the setting "log", on any thread that does it. The message is one
     * line with no line break. It is valid during the call, which must not use the context's kernels. */
    void (*on_log)(void *user, tilus_log_level level, const char *message);
} tilus_context_options;

/* `options` may be NULL, and is copied. Does not touch CUDA. */
TILUS_API tilus_status tilus_context_create(tilus_context **out, const tilus_context_options *options,
                                            tilus_error **error);
/* Free its kernels first. */
TILUS_API void tilus_context_free(tilus_context *context);
/* Gives the path of the ptxas that the context uses, valid as long as the context. */
TILUS_API tilus_status tilus_context_find_ptxas(const tilus_context *context, const char **path, tilus_error **error);
/* Lists the names of the settings. Returns NULL past the last. */
TILUS_API const char *tilus_setting_name(size_t index);
/* The value that a setting was given, valid as long as the context, or NULL if there is no such setting. */
TILUS_API const char *tilus_context_setting(const tilus_context *context, const char *name);
/* Gives every setting as text that later versions read too. The caller releases *text with free(). */
TILUS_API tilus_status tilus_context_save_settings(const tilus_context *context, char **text, tilus_error **error);
/* While compiling is not allowed, a call that would compile a script or assemble PTX fails with
 * TILUS_ERROR_FORBIDDEN. Kernels that were prepared still launch, and those in the cache still load. */
TILUS_API void tilus_context_allow_compiling(tilus_context *context, int32_t is_allowed);

/* ---- Targets, dtypes and the simulator ---- */

/* Lists the architectures, such as "sm_90a". Returns NULL past the last. */
TILUS_API const char *tilus_target_name(size_t index);
/* The architecture that makes the most of a device: "sm_90a" for the simulator and for NULL, and NULL for a GPU that
 * none runs on. */
TILUS_API const char *tilus_device_target(const tilus_device *device);

/* Stores `count` numbers as elements of `dtype`, converted as a cast in a script converts them. Elements of under 8
 * bits are packed from the low bits up. `out` has room for `count` elements, rounded up to whole bytes. */
TILUS_API tilus_status tilus_dtype_encode(void *out, const char *dtype, const double *values, size_t count,
                                          tilus_error **error);

/* When asynchronous work takes effect, among the times that the hardware allows. */
typedef enum tilus_completion {
    TILUS_COMPLETE_LATE = 0,  /* when something waits for it, which exposes a missing wait */
    TILUS_COMPLETE_EARLY = 1, /* as it is issued, which exposes a buffer refilled too soon */
    TILUS_COMPLETE_SEEDED = 2
} tilus_completion;

/* Zero is the default of every field. */
typedef struct tilus_simulator_options {
    size_t struct_size;
    uint64_t seed;  /* 0 runs warps and blocks in order; any other value shuffles them */
    uint64_t flags; /* TILUS_SIMULATOR_* */
    int32_t num_sms;
    tilus_completion completion;
    /* Receives what kernels print. NULL drops it. */
    void (*on_print)(void *user, const char *text, size_t length);
    void *user;
    /* A loop is endless after this many warp instructions in which no block finishes and no new global memory is
     * touched. The default is 400 million, and unlike a chosen limit is not waited for if no loop nears its end. */
    uint64_t step_limit;
    /* Runs only the clusters that hold these blocks of each grid, counted with x fastest. A count of 0 runs all.
     */
    uint64_t first_block, num_blocks;
    uint64_t num_threads; /* of the host, for independent blocks; 0 is one a core. Results do not depend on it. */
} tilus_simulator_options;

/* Turns on the checks that cost time. Deadlocks and accesses out of bounds are always reported. */
enum { TILUS_SIMULATOR_CHECK_ALL = 1 };
/* Counts what each launch costs, for tilus_kernel_explain. */
enum { TILUS_SIMULATOR_COUNT_COSTS = 2 };

/* The simulator runs kernels, not cubins, on memory from tilus_device_allocate. Use it from one thread at a time.
 * It checks whole allocations, so give each part of a workspace one of its own. `options` may be NULL. */
TILUS_API tilus_status tilus_device_open_simulator(tilus_device **out, const tilus_simulator_options *options,
                                                   tilus_error **error);

/* ---- Kernels ---- */

/* A compiled script. It may be used from many threads at once. */
typedef struct tilus_kernel tilus_kernel;

/* A module that the host holds in memory, which scripts import by name. It comes before any file of that name. */
typedef struct tilus_host_module {
    size_t struct_size;
    const char *name;
    const char *path; /* labels diagnostics, and imports are looked for beside it */
    const char *text;
    /* Values for names that the text does not bind, such as a Python function's globals. Each is evaluated when it is
     * first used, and reaches another module as `__import__("name")`. */
    const tilus_binding *globals;
    size_t num_globals;
} tilus_host_module;

enum {
    /* Builds each variant when a launch first needs it, and not all of them at once. */
    TILUS_COMPILE_ON_DEMAND = 1,
    /* Where there are schedules to choose from, runs ptxas too, if it is there, and passes over those it refuses. */
    TILUS_COMPILE_FOR_CUBIN = 2,
    /* Makes `attrs.fast_math` True wherever the script does not set it. */
    TILUS_COMPILE_FAST_MATH = 4
};

typedef struct tilus_options {
    size_t struct_size;
    const char *target; /* NULL is "sm_90a" */
    const char *kernel; /* the class; NULL if the script defines only one */
    /* Each binds a parameter of `__init__`, a tuned one included, or a constant parameter of `__call__`, to an
     * expression of the language: "128", "True", "[2, 4]", "float16". */
    const tilus_binding *bindings;
    size_t num_bindings;
    const char *const *import_paths; /* folders searched after the script's own */
    size_t num_import_paths;
    const char *const *assumptions; /* conditions on the parameters, such as "n % 8 == 0", checked at launch */
    size_t num_assumptions;
    uint64_t flags; /* TILUS_COMPILE_* */
    /* For a host that has a call's arguments by name, and cannot know yet which are constants. Those that name a
     * constant parameter of `__call__` bind it, and the rest are ignored. */
    const tilus_binding *call_bindings;
    size_t num_call_bindings;
    /* The name of a GPU, from tilus_device_info, or NULL. If tilus_kernel_tune has left winners for that model, the
     * kernel picks among them by size, and all its variants are built at once. */
    const char *tuned_for;
    const tilus_host_module *const *modules;
    size_t num_modules;
} tilus_options;

/* Compiles `length` bytes of `source`. Needs neither a GPU nor ptxas, and keeps no pointer into its inputs. `path`
 * labels diagnostics, and imports are looked for beside it. `options` may be NULL. */
TILUS_API tilus_status tilus_kernel_compile(tilus_kernel **out, tilus_context *context, const char *path,
                                            const char *source, size_t length, const tilus_options *options,
                                            tilus_error **error);
TILUS_API tilus_status tilus_kernel_compile_file(tilus_kernel **out, tilus_context *context, const char *path,
                                                 const tilus_options *options, tilus_error **error);
/* Its launches must have finished. Free it before the devices that it ran on. */
TILUS_API void tilus_kernel_free(tilus_kernel *kernel);
/* The same for a kernel whose launches may still run, or be in a graph. It does not call the driver: the code stays
 * loaded until its device closes, and serves the next kernel that compiles to the same bytes. */
TILUS_API void tilus_kernel_retire(tilus_kernel *kernel);

TILUS_API const tilus_module_info *tilus_kernel_get_info(const tilus_kernel *kernel);
/* The schedule that was chosen, such as "Matmul(block_m=128, block_n=256)". Of a tuned kernel, the fallback. */
TILUS_API const char *tilus_kernel_schedule(const tilus_kernel *kernel);
/* Returns NULL past the last. */
TILUS_API const tilus_parameter *tilus_kernel_parameter(const tilus_kernel *kernel, size_t index);
/* Lists the names of the constant parameters of `__call__`. Returns NULL past the last. */
TILUS_API const char *tilus_kernel_constant(const tilus_kernel *kernel, size_t index);
/* Lists the paths of the module files that the script has imported, directly or not. Returns NULL past the last. */
TILUS_API const char *tilus_kernel_import(tilus_kernel *kernel, size_t index);

typedef enum tilus_output {
    TILUS_OUTPUT_CUBIN = 0, /* runs ptxas */
    TILUS_OUTPUT_PTX = 1,
    TILUS_OUTPUT_MANIFEST = 2, /* this and the next two are text for people, and may change between versions */
    TILUS_OUTPUT_TILE_IR = 3,
    TILUS_OUTPUT_THREAD_IR = 4
} tilus_output;

/* Gives an output with every variant in it. A NUL follows its bytes, which are valid until the kernel is freed. */
TILUS_API tilus_status tilus_kernel_output(tilus_kernel *kernel, tilus_output which, const char **bytes, size_t *size,
                                           tilus_error **error);

/* Writes a C header that needs only libtilus_rt, with the code of one script's kernels for different targets, and the
 * functions NAME_load, NAME_plan and NAME_launch. A NULL `name` is the class's. The caller releases *text with free().
 */
TILUS_API tilus_status tilus_kernel_header(tilus_kernel *const *kernels, size_t count, const char *name, char **text,
                                           tilus_error **error);
/* Refuses a name that is not an ASCII name for C, or whose functions would start with "tilus_". */
TILUS_API tilus_status tilus_header_check_name(const char *name, tilus_error **error);

/* What ptxas said of one entry point. */
typedef struct tilus_entry_info {
    const char *name;
    int32_t registers;                           /* of each thread, on entry */
    int32_t spill_store_bytes, spill_load_bytes; /* of each thread */
    int32_t shared_bytes;
    int32_t wgmma_serialized;
} tilus_entry_info;

/* Lists the entry points assembled so far, for a cubin or for a launch. Returns NULL past the last. */
TILUS_API const tilus_entry_info *tilus_kernel_entry(tilus_kernel *kernel, size_t index);

typedef enum tilus_stage { TILUS_STAGE_TO_PTX = 0, TILUS_STAGE_PTXAS = 1 } tilus_stage;

/* The wall-clock time that the kernel has spent in a stage so far. */
TILUS_API double tilus_kernel_seconds(tilus_kernel *kernel, tilus_stage stage);

/* Builds and loads what a launch on these arguments needs, unless that was done before, and fills *plan. *module then
 * launches these and like arguments at the least cost, and belongs to the kernel. Either may be NULL. */
TILUS_API tilus_status tilus_kernel_prepare(tilus_kernel *kernel, tilus_device *device, const tilus_argument *arguments,
                                            size_t count, const tilus_module **module, tilus_plan *plan,
                                            tilus_error **error);
/* tilus_kernel_prepare and then tilus_module_launch. An error about an argument points at its parameter. */
TILUS_API tilus_status tilus_kernel_launch(tilus_kernel *kernel, tilus_device *device, const tilus_argument *arguments,
                                           size_t count, const tilus_launch_options *options, tilus_error **error);
/* Makes an error that points at parameter number `index`, for a host that checks arguments itself. */
TILUS_API tilus_status tilus_kernel_blame(tilus_kernel *kernel, size_t index, const char *message, tilus_error **error);

typedef enum tilus_report { TILUS_REPORT_TEXT = 0, TILUS_REPORT_HTML = 1 } tilus_report;

/* Says what the compiler made of the script, as a summary or as a self-contained page. Both are for people, and may
 * change between versions. It runs ptxas if there is one. With a NULL `simulator` it describes the first variant.
 * Otherwise the simulator counts costs and its last launch was a successful one of this kernel, and the report is of
 * that launch. The caller releases *text with free(). */
TILUS_API tilus_status tilus_kernel_explain(tilus_kernel *kernel, tilus_device *simulator, tilus_report format,
                                            char **text, tilus_error **error);

/* Launches `repeats` times on a GPU, each with a cold L2 cache, and gives the median time. It allocates and waits, and
 * the buffers end as after that many launches and a few more. */
TILUS_API tilus_status tilus_module_time(const tilus_module *module, const tilus_argument *arguments, size_t count,
                                         const tilus_launch_options *options, int32_t repeats, double *seconds,
                                         tilus_error **error);

/* ---- Scripts ---- */

/* A script that is parsed but not compiled, for a host that must know its signature before it has the constants. Use
 * it from one thread at a time. */
typedef struct tilus_script tilus_script;

typedef struct tilus_script_info {
    const char *name; /* of the class */
    size_t num_schedules;
    size_t num_parameters; /* of `__call__`, the constant ones included */
} tilus_script_info;

/* Takes what tilus_kernel_compile takes, and evaluates nothing. */
TILUS_API tilus_status tilus_script_parse(tilus_script **out, const char *path, const char *source, size_t length,
                                          const tilus_options *options, tilus_error **error);
TILUS_API void tilus_script_free(tilus_script *script);
/* Describes the class that the options select. *info is valid until the script is freed. */
TILUS_API tilus_status tilus_script_inspect(tilus_script *script, const tilus_script_info **info, tilus_error **error);
/* After tilus_script_inspect, lists the parameters of `__call__`. The dtype of a constant one is "int", "float",
 * "bool" or "str". Returns NULL past the last. */
TILUS_API const tilus_parameter *tilus_script_parameter(const tilus_script *script, size_t index);
/* Gives the `repr` of an expression such as a binding may have, valid until the script is freed. */
TILUS_API tilus_status tilus_script_evaluate(tilus_script *script, const char *expression, const char **text,
                                             tilus_error **error);

/* ---- Tuning ---- */

/* What became of one schedule. */
typedef struct tilus_trial {
    const char *schedule;
    double seconds;             /* the median time of a launch with a cold L2 cache, or 0 if it did not run */
    const tilus_error *problem; /* NULL, or why it cannot win: it did not compile, did not run, or disagrees */
} tilus_trial;

typedef struct tilus_tune_options {
    size_t struct_size;
    /* For each argument, the bytes from its address to the last one that the kernel may touch. Ignored for a scalar and
     * for a null pointer. */
    const size_t *buffer_bytes;
    void *stream; /* is waited for, so it must not be capturing */
    /* Each may be NULL, and is called on the thread that tunes. The trial is valid during the call. */
    void (*on_trial)(void *user, const tilus_trial *trial);
    void (*on_progress)(void *user, size_t done, size_t total);
    void *user;
    /* NULL, or for each argument NULL or the dtype of what a `void_p` points to, such as "float16". Floats are compared
     * within a tolerance, and memory of no known dtype byte for byte. */
    const char *const *buffer_dtypes;
    /* May be NULL. It is asked between schedules, on the thread that tunes. Once it returns other than 0, the tuning
     * ends with TILUS_ERROR_STOPPED and remembers nothing. */
    int32_t (*should_stop)(void *user);
} tilus_tune_options;

/* Times every schedule of the kernel's script on a GPU, and remembers the fastest of those that agree with the first,
 * for sizes like these. It works on copies, and leaves the buffers as they were; memory that the kernel reaches in
 * another way than through a pointer argument is not copied. *out is a new kernel, which picks among this winner and
 * those remembered before. */
TILUS_API tilus_status tilus_kernel_tune(tilus_kernel **out, const tilus_kernel *kernel, tilus_device *device,
                                         const tilus_argument *arguments, size_t count,
                                         const tilus_tune_options *options, tilus_error **error);

#ifdef __cplusplus
}
#endif

#endif
