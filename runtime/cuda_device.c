/* A CUDA context as a device. Each operation makes the context current if it is not, and then restores the caller's. */
#include "runtime/cuda_driver.h"
#include "runtime/device.h"
#include "runtime/error.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PORTABLE_CLUSTER = 8, STAND_IN_BYTES = 256 };

/* Drivers up to CUDA 13.1 set a bit in the map of a tensor under 128 KB that must be clear. */
enum { LAST_DRIVER_WITH_MAP_FAULT = 13010, SMALL_TENSOR_BYTES = 128 * 1024, FAULTY_MAP_BIT = 64 + 21 };

typedef struct CudaDevice {
    tilus_device base;
    CudaDriver driver;
    CuDevice gpu;
    CuContext context;
    bool retains_context;
    /* What the maps of empty tensors point at: zeros for loads, and after them a sink for stores. */
    uint64_t stand_ins;
    char name[128];
    pthread_mutex_t lock; /* guards `kept` */
    struct CudaModule *kept;
} CudaDevice;

typedef struct CudaModule {
    CuModule handle;
    void *cubin; /* an aligned copy */
    size_t cubin_size;
    bool is_kept;
    struct CudaModule *next; /* among the kept ones that have no owner */
    CuFunction functions[];
} CudaModule;

static CuResult enter(const CudaDevice *cuda, bool *pushed) {
    CuContext current = NULL;
    CuResult result = cuda->driver.get_context(&current);
    *pushed = false;
    if (result == CU_SUCCESS && current != cuda->context) {
        result = cuda->driver.push_context(cuda->context);
        *pushed = result == CU_SUCCESS;
    }
    return result;
}

static void leave(const CudaDevice *cuda, bool pushed) {
    CuContext ours;
    if (pushed)
        cuda->driver.pop_context(&ours);
}

/* Calls a function of the driver in the device's context, and gives its result. */
#define CALL(cuda, function, ...)                           \
    ({                                                      \
        bool pushed_;                                       \
        CuResult result_ = enter(cuda, &pushed_);           \
        if (result_ == CU_SUCCESS)                          \
            result_ = (cuda)->driver.function(__VA_ARGS__); \
        leave(cuda, pushed_);                               \
        result_;                                            \
    })

/* The same for a call that no graph needs to repeat. While any stream is being captured, the driver would otherwise
 * refuse it and spoil the capture. */
#define CALL_BESIDE_CAPTURES(cuda, function, ...)                                   \
    ({                                                                              \
        int mode_ = CU_CAPTURE_MODE_RELAXED;                                        \
        bool relaxed_ = (cuda)->driver.exchange_capture_mode(&mode_) == CU_SUCCESS; \
        CuResult outcome_ = CALL(cuda, function, __VA_ARGS__);                      \
        if (relaxed_)                                                               \
            (cuda)->driver.exchange_capture_mode(&mode_);                           \
        outcome_;                                                                   \
    })

static tilus_status check(const CudaDevice *cuda, CuResult result, const char *action, tilus_error **error) {
    return result == CU_SUCCESS ? TILUS_OK : cuda_check(&cuda->driver, result, action, error);
}

static tilus_status cuda_allocate(tilus_device *device, uint64_t *address, size_t bytes, tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    /* An element narrower than a word is updated by an atomic on its word, which may reach past the last element. */
    size_t padding = bytes < SIZE_MAX - sizeof(uint32_t) ? -bytes % sizeof(uint32_t) : 0;
    CuResult result = CALL_BESIDE_CAPTURES(cuda, allocate, address, bytes + padding);
    if (result == CU_OUT_OF_MEMORY)
        return error_set(error, TILUS_ERROR_MEMORY, "%s has no room for %zu more bytes", cuda->name, bytes);
    return check(cuda, result, "allocate memory on the GPU", error);
}

static void cuda_free(tilus_device *device, uint64_t address) {
    CALL_BESIDE_CAPTURES((CudaDevice *)device, free, address);
}

static tilus_status cuda_upload(tilus_device *device, uint64_t to, const void *from, size_t bytes,
                                tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    return check(cuda, CALL(cuda, upload, to, from, bytes), "copy to the GPU", error);
}

static tilus_status cuda_download(tilus_device *device, void *to, uint64_t from, size_t bytes, tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    return check(cuda, CALL(cuda, download, to, from, bytes), "copy from the GPU", error);
}

static tilus_status cuda_zero(tilus_device *device, uint64_t address, size_t bytes, void *stream, tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    return check(cuda, CALL(cuda, fill, address, 0, bytes, stream), "clear memory on the GPU", error);
}

static tilus_status cuda_copy(tilus_device *device, uint64_t to, uint64_t from, size_t bytes, void *stream,
                              tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    return check(cuda, CALL(cuda, copy, to, from, bytes, stream), "copy memory on the GPU", error);
}

static tilus_status cuda_synchronize(tilus_device *device, void *stream, tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    return check(cuda, CALL(cuda, synchronize, stream), "wait for the GPU", error);
}

static bool cuda_can_reach(tilus_device *device, uint64_t address) {
    uint64_t seen_as;
    return CALL((CudaDevice *)device, get_pointer_attribute, &seen_as, CU_POINTER_DEVICE_ADDRESS, address) ==
           CU_SUCCESS;
}

static tilus_status cuda_identify_stream(tilus_device *device, void *stream, StreamIdentity *identity,
                                         tilus_error **error) {
    static const char action[] = "use the stream";
    CudaDevice *cuda = (CudaDevice *)device;
    int status = CU_CAPTURE_NONE;
    uint64_t capture = 0;
    CuGraph graph = NULL;
    TRY(check(cuda, CALL(cuda, get_capture, stream, &status, &capture, &graph, NULL, NULL), action, error));
    if (status == CU_CAPTURE_NONE)
        return check(cuda, CALL(cuda, get_stream_id, stream, &identity->stream), action, error);
    if (status != CU_CAPTURE_ACTIVE)
        return error_set(error, TILUS_ERROR_DEVICE, "cannot %s: an earlier error has spoilt its capture", action);
    /* Within one capture a handle is not reused, and some drivers refuse to give the id. */
    uint64_t handle = (uintptr_t)stream == CU_STREAM_OF_THREAD ? (uintptr_t)pthread_self() : (uintptr_t)stream;
    *identity = (StreamIdentity){handle, capture, graph};
    return TILUS_OK;
}

static tilus_status cuda_follow_graph(tilus_device *device, void *graph, void (*on_end)(void *data), void *data,
                                      tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    CuUserObject object;
    CuResult result = CALL(cuda, create_user_object, &object, data, on_end, 1, CU_USER_OBJECT_NO_SYNC);
    if (result != CU_SUCCESS)
        on_end(data);
    else if ((result = CALL(cuda, give_to_graph, graph, object, 1, CU_USER_OBJECT_MOVE)) != CU_SUCCESS)
        CALL(cuda, release_user_object, object, 1);
    return check(cuda, result, "tie a workspace to the graph", error);
}

static uint32_t cluster_size(const EntryShape *entry) {
    return entry->cluster[0] * entry->cluster[1] * entry->cluster[2];
}

static tilus_status load_entry(const CudaDevice *cuda, CuFunction *function, CuModule module, const EntryShape *entry,
                               tilus_error **error) {
    TRY(check(cuda, CALL_BESIDE_CAPTURES(cuda, get_function, function, module, entry->name),
              "find the kernel in the cubin", error));
    if (entry->shared_bytes > 0)
        TRY(check(
            cuda,
            CALL(cuda, set_function_attribute, *function, CU_FUNCTION_MAX_DYNAMIC_SHARED, (int)entry->shared_bytes),
            "give the kernel the shared memory that it needs", error));
    if (cluster_size(entry) > MAX_PORTABLE_CLUSTER)
        TRY(check(cuda, CALL(cuda, set_function_attribute, *function, CU_FUNCTION_NON_PORTABLE_CLUSTER, 1),
                  "allow clusters of more than 8 blocks", error));
    return TILUS_OK;
}

/* Drivers differ in the result that they give for code that is too new, so every refusal names the version. */
static tilus_status explain_refusal(const CudaDevice *cuda, CuResult result, bool is_ptx, const char *log,
                                    tilus_error **error) {
    tilus_status status = check(cuda, result, is_ptx ? "load the PTX" : "load the cubin", error);
    if (error && *log)
        error_add_note(error, "%s", log);
    if (error && status == TILUS_ERROR_DEVICE)
        error_add_note(error, "the driver is for CUDA %d.%d, and takes no %s", cuda->driver.version / 1000,
                       cuda->driver.version % 1000 / 10,
                       is_ptx ? "PTX of a later version"
                              : "cubin from the ptxas of a later major release; if this is one, update the driver, or "
                                "launch the script with TILUS_PTXAS=driver");
    return status;
}

static tilus_status load_code(const CudaDevice *cuda, CudaModule *module, const DeviceImage *image,
                              tilus_error **error) {
    module->cubin = malloc(image->code_size);
    if (!module->cubin)
        return error_out_of_memory(error);
    memcpy(module->cubin, image->code, image->code_size);
    module->cubin_size = image->code_size;
    CuModule handle;
    char log[1024] = "";
    int options[] = {CU_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)(uintptr_t)(sizeof(log) - 1)};
    CuResult result =
        CALL_BESIDE_CAPTURES(cuda, load_module, &handle, module->cubin, image->is_ptx ? 2 : 0, options, values);
    if (result != CU_SUCCESS)
        return explain_refusal(cuda, result, image->is_ptx, log, error);
    module->handle = handle;
    for (int i = 0; i < image->num_entries; i++)
        TRY(load_entry(cuda, &module->functions[i], handle, &image->entries[i], error));
    return TILUS_OK;
}

static void cuda_keep(void *loaded) {
    ((CudaModule *)loaded)->is_kept = true;
}

static void put_aside(CudaDevice *cuda, CudaModule *module) {
    pthread_mutex_lock(&cuda->lock);
    module->next = cuda->kept;
    cuda->kept = module;
    pthread_mutex_unlock(&cuda->lock);
}

/* Equal code holds an equal manifest, and so has the same entries. */
static CudaModule *take_kept(CudaDevice *cuda, const DeviceImage *image) {
    pthread_mutex_lock(&cuda->lock);
    CudaModule **link = &cuda->kept, *module;
    while ((module = *link) &&
           (module->cubin_size != image->code_size || memcmp(module->cubin, image->code, image->code_size) != 0))
        link = &module->next;
    if (module)
        *link = module->next;
    pthread_mutex_unlock(&cuda->lock);
    return module;
}

static void cuda_unload(tilus_device *device, void *loaded) {
    CudaModule *module = loaded;
    if (module->is_kept) {
        put_aside((CudaDevice *)device, module);
        return;
    }
    if (module->handle)
        CALL_BESIDE_CAPTURES((CudaDevice *)device, unload_module, module->handle);
    free(module->cubin);
    free(module);
}

static tilus_status cuda_load(tilus_device *device, void **loaded, const DeviceImage *image, tilus_error **error) {
    int capability = device->info.capability;
    if (!(image->is_ptx ? ptx_runs_on : target_runs_on)(image->target, capability))
        return error_set(error, TILUS_ERROR_DEVICE,
                         "the kernel was compiled for %s, but %s is sm_%d; compile it for this GPU", image->target,
                         device->info.name, capability);
    if ((*loaded = take_kept((CudaDevice *)device, image)))
        return TILUS_OK;
    CudaModule *module = calloc(1, sizeof(CudaModule) + (size_t)image->num_entries * sizeof(CuFunction));
    if (!module)
        return error_out_of_memory(error);
    tilus_status status = load_code((CudaDevice *)device, module, image, error);
    if (status == TILUS_OK)
        *loaded = module;
    else
        cuda_unload(device, module);
    return status;
}

static bool is_small(const TensorMapSpec *spec) {
    unsigned __int128 bytes = (unsigned)spec->element_bytes;
    for (int dim = 0; dim < spec->rank; dim++)
        bytes += (unsigned __int128)(spec->extent[dim] - 1) * spec->stride_bytes[dim];
    return bytes < SMALL_TENSOR_BYTES;
}

static tilus_status cuda_encode_tensor_map(tilus_device *device, EncodedTensorMap *out, const TensorMapSpec *spec,
                                           tilus_error **error) {
    uint32_t steps[TENSOR_MAP_MAX_RANK] = {1, 1, 1, 1, 1};
    for (int i = 0; i < tensor_map_spatial_rank(spec); i++)
        steps[1 + i] = (uint32_t)spec->pixel_stride[i];
    CudaDevice *cuda = (CudaDevice *)device;
    int swizzle = spec->swizzle_bytes == 128  ? CU_MAP_SWIZZLE_128
                  : spec->swizzle_bytes == 64 ? CU_MAP_SWIZZLE_64
                  : spec->swizzle_bytes == 32 ? CU_MAP_SWIZZLE_32
                                              : CU_MAP_SWIZZLE_NONE;
    uint64_t address = spec->is_empty ? cuda->stand_ins + (spec->is_written ? STAND_IN_BYTES : 0) : spec->address;
    CuResult result;
    /* The driver takes the corners in the order of the dimensions, W first, although its manual lists D, H, W. */
    if (spec->is_im2col)
        result =
            CALL(cuda, encode_im2col_map, out, (int)spec->element, (uint32_t)spec->rank, (void *)(uintptr_t)address,
                 spec->extent, spec->stride_bytes + 1, spec->lower, spec->upper, spec->box[0], spec->box[1], steps,
                 CU_MAP_INTERLEAVE_NONE, swizzle, CU_MAP_L2_PROMOTION_128, CU_MAP_FILL_ZERO);
    else
        result = CALL(cuda, encode_tensor_map, out, (int)spec->element, (uint32_t)spec->rank,
                      (void *)(uintptr_t)address, spec->extent, spec->stride_bytes + 1, spec->box, steps,
                      CU_MAP_INTERLEAVE_NONE, swizzle, CU_MAP_L2_PROMOTION_128, CU_MAP_FILL_ZERO);
    TRY(check(cuda, result, "encode a tensor map", error));
    if (cuda->driver.version <= LAST_DRIVER_WITH_MAP_FAULT && is_small(spec))
        out->bytes[FAULTY_MAP_BIT / 8] &= (unsigned char)~(1u << FAULTY_MAP_BIT % 8);
    return TILUS_OK;
}

static tilus_status cuda_launch(tilus_device *device, void *loaded, const EntryLaunch *launch, tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    const EntryShape *shape = launch->shape;
    CuLaunchAttribute attributes[2] = {0};
    CuLaunchConfig config = {.grid = {launch->grid[0], launch->grid[1], launch->grid[2]},
                             .block = {shape->num_threads, 1, 1},
                             .shared_bytes = shape->shared_bytes,
                             .stream = launch->stream,
                             .attributes = attributes};
    if (cluster_size(shape) > 1) {
        CuLaunchAttribute *cluster = &attributes[config.num_attributes++];
        cluster->id = CU_LAUNCH_CLUSTER;
        memcpy(cluster->cluster, shape->cluster, sizeof(cluster->cluster));
    }
    if (launch->overlaps_previous) {
        CuLaunchAttribute *overlap = &attributes[config.num_attributes++];
        overlap->id = CU_LAUNCH_PROGRAMMATIC_SERIALIZATION;
        overlap->is_allowed = 1;
    }
    CuFunction function = ((CudaModule *)loaded)->functions[launch->entry];
    return check(cuda, CALL(cuda, launch, &config, function, launch->arguments, NULL), "launch the kernel", error);
}

static tilus_status time_between(CudaDevice *cuda, CuEvent events[2], void *stream, DeviceWork *work, void *data,
                                 double *seconds, tilus_error **error) {
    static const char action[] = "time the kernel";
    for (int i = 0; i < 2; i++)
        TRY(check(cuda, CALL(cuda, create_event, &events[i], 0), action, error));
    TRY(check(cuda, CALL(cuda, record_event, events[0], stream), action, error));
    TRY(work(data, error));
    TRY(check(cuda, CALL(cuda, record_event, events[1], stream), action, error));
    TRY(cuda_synchronize(&cuda->base, stream, error));
    float milliseconds = 0;
    TRY(check(cuda, CALL(cuda, get_elapsed_time, &milliseconds, events[0], events[1]), action, error));
    *seconds = milliseconds / 1e3;
    return TILUS_OK;
}

static tilus_status cuda_time(tilus_device *device, void *stream, DeviceWork *work, void *data, double *seconds,
                              tilus_error **error) {
    CudaDevice *cuda = (CudaDevice *)device;
    CuEvent events[2] = {NULL, NULL};
    tilus_status status = time_between(cuda, events, stream, work, data, seconds, error);
    for (int i = 0; i < 2; i++)
        if (events[i])
            CALL(cuda, destroy_event, events[i]);
    return status;
}

static void cuda_close(tilus_device *device) {
    CudaDevice *cuda = (CudaDevice *)device;
    for (CudaModule *module; (module = cuda->kept); cuda_unload(device, module)) {
        cuda->kept = module->next;
        module->is_kept = false;
    }
    pthread_mutex_destroy(&cuda->lock);
    tilus_device_free(device, cuda->stand_ins);
    if (cuda->retains_context)
        cuda->driver.release_primary_context(cuda->gpu);
    free(cuda);
}

static const DeviceOps cuda_ops = {
    .close = cuda_close,
    .allocate = cuda_allocate,
    .free = cuda_free,
    .upload = cuda_upload,
    .download = cuda_download,
    .zero = cuda_zero,
    .synchronize = cuda_synchronize,
    .load = cuda_load,
    .unload = cuda_unload,
    .encode_tensor_map = cuda_encode_tensor_map,
    .launch = cuda_launch,
    .keep = cuda_keep,
    .can_reach = cuda_can_reach,
    .copy = cuda_copy,
    .time = cuda_time,
    .identify_stream = cuda_identify_stream,
    .follow_graph = cuda_follow_graph,
};

static tilus_status find_context(CudaDevice *cuda, int ordinal, tilus_error **error) {
    static const char action[] = "open the GPU";
    const CudaDriver *driver = &cuda->driver;
    if (ordinal == TILUS_CURRENT_CONTEXT) {
        TRY(check(cuda, driver->get_context(&cuda->context), action, error));
        if (cuda->context)
            return check(cuda, driver->get_context_device(&cuda->gpu), action, error);
        ordinal = 0;
    }
    int count;
    TRY(check(cuda, driver->count_devices(&count), action, error));
    if (ordinal < 0 || ordinal >= count)
        return error_set(error, TILUS_ERROR_DEVICE, "there is no GPU number %d: the NVIDIA driver finds %d", ordinal,
                         count);
    TRY(check(cuda, driver->get_device(&cuda->gpu, ordinal), action, error));
    TRY(check(cuda, driver->retain_primary_context(&cuda->context, cuda->gpu), action, error));
    cuda->retains_context = true;
    return TILUS_OK;
}

static tilus_status read_properties(const CudaDriver *driver, CuDevice gpu, tilus_device_info *info,
                                    tilus_error **error) {
    static const char action[] = "read the GPU's properties";
    int major, minor;
    TRY(cuda_check(driver, driver->get_device_attribute(&major, CU_DEVICE_CAPABILITY_MAJOR, gpu), action, error));
    TRY(cuda_check(driver, driver->get_device_attribute(&minor, CU_DEVICE_CAPABILITY_MINOR, gpu), action, error));
    info->capability = 10 * major + minor;
    return cuda_check(driver, driver->get_device_attribute(&info->num_sms, CU_DEVICE_SM_COUNT, gpu), action, error);
}

/* On a stream of our own, since the default one would wait for the host's work, or spoil its capture. */
static tilus_status make_stand_ins(CudaDevice *cuda, tilus_error **error) {
    static const char action[] = "clear memory on the GPU";
    TRY(cuda_allocate(&cuda->base, &cuda->stand_ins, 2 * STAND_IN_BYTES, error));
    CuStream stream = NULL;
    TRY(check(cuda, CALL_BESIDE_CAPTURES(cuda, create_stream, &stream, CU_STREAM_IS_NON_BLOCKING), action, error));
    CuResult result = CALL_BESIDE_CAPTURES(cuda, fill, cuda->stand_ins, 0, STAND_IN_BYTES, stream);
    if (result == CU_SUCCESS)
        result = CALL_BESIDE_CAPTURES(cuda, synchronize, stream);
    CALL_BESIDE_CAPTURES(cuda, destroy_stream, stream);
    return check(cuda, result, action, error);
}

static tilus_status open_device(CudaDevice *cuda, int ordinal, tilus_error **error) {
    TRY(cuda_driver_open(&cuda->driver, error));
    TRY(find_context(cuda, ordinal, error));
    TRY(read_properties(&cuda->driver, cuda->gpu, &cuda->base.info, error));
    TRY(check(cuda, cuda->driver.get_device_name(cuda->name, sizeof(cuda->name) - 1, cuda->gpu), "name the GPU",
              error));
    return make_stand_ins(cuda, error);
}

tilus_status tilus_device_open_cuda(tilus_device **out, int32_t ordinal, tilus_error **error) {
    if (!out)
        return error_null(error, __func__);
    *out = NULL;
    CudaDevice *cuda = calloc(1, sizeof(*cuda));
    if (!cuda)
        return error_out_of_memory(error);
    cuda->base = (tilus_device){.ops = &cuda_ops, .info = {.name = cuda->name}};
    pthread_mutex_init(&cuda->lock, NULL);
    tilus_status status = open_device(cuda, ordinal, error);
    if (status == TILUS_OK)
        *out = &cuda->base;
    else
        cuda_close(&cuda->base);
    return status;
}
