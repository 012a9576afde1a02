/* libtilus_rt: launches the cubins that tilusc writes, with no compiler present.
 *
 * The library has no global state, never prints and never exits. It needs only libc, and opens the CUDA driver when a
 * CUDA device is first asked for. A function that can fail returns a status and takes `tilus_error **error` last. On
 * failure it stores a new error there, which the caller frees; pass NULL to get the status alone. A handle that could
 * not be made is set to NULL. Every `_free` and `_close` function accepts NULL.
 *
 * Structures grow at their end only. One that the caller fills starts with `struct_size`: zero the structure, then set
 * that to its sizeof. One that the library fills is handed out by pointer. */
#ifndef TILUS_RT_H
#define TILUS_RT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TILUS_API __attribute__((visibility("default")))

/* Such as "0.1.0". */
TILUS_API const char *tilus_version(void);

/* ---- Errors ---- */

typedef enum tilus_status {
    TILUS_OK = 0,
    TILUS_ERROR_USAGE = 1,      /* the call itself is wrong: a NULL handle, an unknown option */
    TILUS_ERROR_MEMORY = 2,     /* the host or the device has no more memory */
    TILUS_ERROR_FILE = 3,       /* a file cannot be read */
    TILUS_ERROR_SCRIPT = 4,     /* the script, or a constant bound to it, is wrong */
    TILUS_ERROR_TOOL = 5,       /* ptxas is missing, too old, or failed */
    TILUS_ERROR_FORMAT = 6,     /* not a cubin from tilusc, a damaged one, or one from a newer version */
    TILUS_ERROR_DEVICE = 7,     /* no driver, no GPU, the wrong GPU, or the driver refused */
    TILUS_ERROR_ARGUMENT = 8,   /* the kernel cannot run on these arguments; nothing was launched */
    TILUS_ERROR_FAULT = 9,      /* a kernel, or the GPU, went wrong while it ran */
    TILUS_ERROR_INTERNAL = 10,  /* a bug in this library */
    TILUS_ERROR_FORBIDDEN = 11, /* it would take a compile, and the context allows none */
    TILUS_ERROR_STOPPED = 12    /* the host asked to stop */
} tilus_status;

typedef enum tilus_severity { TILUS_NOTE = 0, TILUS_WARNING = 1, TILUS_ERROR = 2 } tilus_severity;

typedef struct tilus_diagnostic {
    tilus_severity severity;
    const char *message;
    const char *text; /* ready to print: place, severity, message, the source line with a caret, and a line break */
    const char *path; /* NULL when no place in a script is to blame */
    int32_t line, column, end_line, end_column; /* from 1, columns in characters, the end exclusive */
} tilus_diagnostic;

typedef struct tilus_error tilus_error;

TILUS_API tilus_status tilus_error_status(const tilus_error *error);
/* The texts of all its diagnostics. Like them, it is valid until the error is freed. */
TILUS_API const char *tilus_error_text(const tilus_error *error);
/* An error has one diagnostic or more. Returns NULL past the last. */
TILUS_API const tilus_diagnostic *tilus_error_diagnostic(const tilus_error *error, size_t index);
TILUS_API void tilus_error_free(tilus_error *error);

/* ---- Devices ---- */

/* A CUDA context, or the simulator of libtilus. A CUDA device may be used from many threads at once, whichever context
 * is current in them, and leaves that context current. */
typedef struct tilus_device tilus_device;

typedef struct tilus_device_info {
    const char *name;   /* such as "NVIDIA H100 80GB HBM3" */
    int32_t capability; /* 90 for compute capability 9.0; 0 for the simulator, which runs code for any */
    int32_t num_sms;
} tilus_device_info;

enum { TILUS_CURRENT_CONTEXT = -1 };

/* Opens the primary context of GPU number `ordinal`, which is the one that PyTorch and the CUDA runtime use.
 * TILUS_CURRENT_CONTEXT takes the calling thread's context instead, or GPU 0 if it has none; that context must outlive
 * the device. */
TILUS_API tilus_status tilus_device_open_cuda(tilus_device **out, int32_t ordinal, tilus_error **error);
/* Free the device's memory, its modules and the kernels that ran on it first. */
TILUS_API void tilus_device_close(tilus_device *device);
TILUS_API const tilus_device_info *tilus_device_get_info(const tilus_device *device);

/* Memory for programs that have no allocator of their own. It is aligned to 256 bytes, and its contents are undefined.
 * No bytes give the address 0. The copies and tilus_device_zero have finished when they return. They do not wait for a
 * non-blocking stream. */
TILUS_API tilus_status tilus_device_allocate(tilus_device *device, uint64_t *address, size_t bytes,
                                             tilus_error **error);
TILUS_API void tilus_device_free(tilus_device *device, uint64_t address);
TILUS_API tilus_status tilus_device_upload(tilus_device *device, uint64_t to, const void *from, size_t bytes,
                                           tilus_error **error);
TILUS_API tilus_status tilus_device_download(tilus_device *device, void *to, uint64_t from, size_t bytes,
                                             tilus_error **error);
TILUS_API tilus_status tilus_device_zero(tilus_device *device, uint64_t address, size_t bytes, tilus_error **error);
/* Waits for a stream (a CUstream or cudaStream_t; NULL is the default stream), and reports a fault of its kernels. */
TILUS_API tilus_status tilus_device_synchronize(tilus_device *device, void *stream, tilus_error **error);
/* Sets *is_capturing to whether work on the stream goes into a CUDA graph. It leaves a capture valid. */
TILUS_API tilus_status tilus_device_is_capturing(tilus_device *device, void *stream, int32_t *is_capturing,
                                                 tilus_error **error);

/* ---- Parameters and arguments ---- */

/* A run-time parameter of the script's `__call__`. Constant parameters were bound when it was compiled. */
typedef struct tilus_parameter {
    const char *name;
    const char *dtype;   /* "int32", "float16", "void": of the scalar, or of what the pointer finally leads to */
    int32_t dtype_bits;  /* in memory */
    int32_t indirection; /* 0 for a scalar, 1 for ~T and void_p, 2 for ~~T */
    int32_t has_default;
} tilus_parameter;

typedef enum tilus_argument_kind {
    TILUS_ARGUMENT_DEFAULT = 0, /* the parameter's default value */
    TILUS_ARGUMENT_INT = 1,     /* value.i, for a scalar whose range holds it */
    TILUS_ARGUMENT_UINT = 2,    /* value.u, likewise */
    TILUS_ARGUMENT_FLOAT = 3,   /* value.f, rounded to nearest, for a float of 16 bits or more */
    TILUS_ARGUMENT_POINTER = 4, /* value.u is a device address */
    TILUS_ARGUMENT_BITS = 5     /* value.u holds a scalar as it is stored in memory */
} tilus_argument_kind;

typedef struct tilus_argument {
    tilus_argument_kind kind;
    union {
        int64_t i;
        uint64_t u;
        double f;
    } value;
} tilus_argument;

static inline tilus_argument tilus_int(int64_t value) {
    tilus_argument argument = {TILUS_ARGUMENT_INT, {value}};
    return argument;
}

static inline tilus_argument tilus_uint(uint64_t value) {
    tilus_argument argument = {TILUS_ARGUMENT_UINT, {0}};
    argument.value.u = value;
    return argument;
}

static inline tilus_argument tilus_bits(uint64_t bits) {
    tilus_argument argument = {TILUS_ARGUMENT_BITS, {0}};
    argument.value.u = bits;
    return argument;
}

static inline tilus_argument tilus_float(double value) {
    tilus_argument argument = {TILUS_ARGUMENT_FLOAT, {0}};
    argument.value.f = value;
    return argument;
}

static inline tilus_argument tilus_pointer(uint64_t address) {
    tilus_argument argument = {TILUS_ARGUMENT_POINTER, {0}};
    argument.value.u = address;
    return argument;
}

/* ---- Workspaces ---- */

/* Gives each stream of one device a workspace, and each captured CUDA graph another, for launches that name this in
 * their options. Workspaces grow as needed, and no launch waits for the GPU. Many threads may launch with it at once.
 */
typedef struct tilus_workspaces tilus_workspaces;

/* The host's own allocator of device memory, such as PyTorch's or RMM's. Both functions are called on the thread that
 * launches, with a lock held that another launch on the device may wait for. */
typedef struct tilus_allocator {
    size_t struct_size;
    /* Returns memory that is aligned to 128 bytes, for work on `stream`, or 0. If the stream is being captured, the
     * memory must serve every replay of the graph. */
    uint64_t (*allocate)(void *user, size_t bytes, void *stream);
    /* Work that is queued on `stream` may still use the memory. Memory that no work uses comes with NULL. */
    void (*release)(void *user, uint64_t address, size_t bytes, void *stream);
    void *user;
} tilus_allocator;

/* `allocator` is copied. With NULL, memory comes from tilus_device_allocate. */
TILUS_API tilus_status tilus_workspaces_create(tilus_workspaces **out, tilus_device *device,
                                               const tilus_allocator *allocator, tilus_error **error);
/* Releases all memory but that of graphs which still exist. Its launches must have finished, and none may start
 * meanwhile. */
TILUS_API void tilus_workspaces_trim(tilus_workspaces *workspaces);
/* Its launches must have finished, and its graphs must not be replayed. Free it before its device. */
TILUS_API void tilus_workspaces_free(tilus_workspaces *workspaces);

/* ---- Modules and launches ---- */

/* A kernel loaded on one device. Many threads may launch it at once. */
typedef struct tilus_module tilus_module;

typedef struct tilus_module_info {
    const char *name;   /* of the script's class */
    const char *target; /* such as "sm_90a" */
    size_t num_parameters;
} tilus_module_info;

/* What the script's global views cover of the memory behind one pointer. This structure does not grow. */
typedef struct tilus_footprint {
    uint64_t bytes;      /* from the address to the end of the longest view whose shape is known at launch */
    int32_t is_complete; /* the kernel reaches nothing else through the pointer */
    int32_t is_dense;    /* it has only row-major views, whose strides are not arguments */
} tilus_footprint;

/* What a launch on given arguments needs and does. */
typedef struct tilus_plan {
    size_t struct_size;
    size_t clean_bytes, scratch_bytes; /* the two parts of its workspace */
    const char *variant;               /* such as "aligned"; valid as long as the module */
    tilus_footprint *footprints;       /* NULL, or the caller's array to fill, with one for each parameter */
    /* Set with the footprints: it may write through an address that it loads or makes from an integer. */
    int32_t writes_elsewhere;
} tilus_plan;

/* Asks the device about each pointer, and names one that it cannot reach. This costs a driver call for each. */
enum { TILUS_LAUNCH_CHECK_POINTERS = 1 };

/* Both parts of the workspace are device memory, aligned to 128 bytes and at least as large as the plan says. They may
 * be shared by any kernels whose launches cannot overlap, such as those of one stream. Zero all of the clean part once:
 * each launch that ends without a fault leaves it zero. The scratch part may hold anything. */
typedef struct tilus_launch_options {
    size_t struct_size;
    void *stream; /* a CUstream or cudaStream_t of the device's context; NULL is the default stream */
    uint64_t clean_workspace;
    size_t clean_bytes;
    uint64_t scratch_workspace;
    size_t scratch_bytes;
    uint64_t flags;
    tilus_workspaces *workspaces; /* NULL, or where the workspace comes from, in place of the members above */
} tilus_launch_options;

/* Loads a cubin, and keeps no pointer into it. With `device` NULL the module can be inspected but not launched, and
 * CUDA is not touched. */
TILUS_API tilus_status tilus_module_load(tilus_module **out, tilus_device *device, const void *cubin, size_t size,
                                         tilus_error **error);

/* A kernel compiled for one target. */
typedef struct tilus_image {
    size_t struct_size;
    const void *cubin;
    size_t cubin_size;
    const char *ptx; /* NULL, or the PTX that the cubin was assembled from */
} tilus_image;

/* Loads the image that suits a GPU best, among those of one kernel, and keeps no pointer into them. That is the cubin
 * of the latest target that the GPU runs. If there is none, the driver assembles the PTX of the latest earlier target
 * with no suffix "a". The module's info names the target that was chosen. */
TILUS_API tilus_status tilus_module_load_best(tilus_module **out, tilus_device *device,
                                              const tilus_image *const *images, size_t count, tilus_error **error);

/* Its launches must have finished. */
TILUS_API void tilus_module_free(tilus_module *module);
TILUS_API const tilus_module_info *tilus_module_get_info(const tilus_module *module);
/* Returns NULL past the last. */
TILUS_API const tilus_parameter *tilus_module_parameter(const tilus_module *module, size_t index);
/* Gives the manifest as text for people. The caller releases *text with free(). */
TILUS_API tilus_status tilus_module_describe(const tilus_module *module, char **text, tilus_error **error);

/* Checks the arguments, which are in the parameters' order, and fills *plan. Those left off take their defaults. */
TILUS_API tilus_status tilus_module_plan(const tilus_module *module, const tilus_argument *arguments, size_t count,
                                         tilus_plan *plan, tilus_error **error);
/* Queues the kernel on a stream. It never waits, allocates only through `workspaces`, and may be captured in a CUDA
 * graph. `options` may be NULL. An empty grid launches nothing and succeeds. On the simulator the kernel has run when
 * this returns. */
TILUS_API tilus_status tilus_module_launch(const tilus_module *module, const tilus_argument *arguments, size_t count,
                                           const tilus_launch_options *options, tilus_error **error);

#ifdef __cplusplus
}
#endif

#endif
