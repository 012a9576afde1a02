/* The part of the CUDA Driver API that we use, declared here so that building needs no cuda.h.
 * The tests' stand-in for the driver is compiled against the real header, which holds these declarations to it. */
#pragma once

#include "runtime/include/tilus_rt.h"

typedef int CuResult, CuDevice;
typedef void *CuContext, *CuStream, *CuEvent, *CuModule, *CuFunction, *CuGraph, *CuUserObject;

enum {
    CU_SUCCESS = 0,
    CU_OUT_OF_MEMORY = 2,
    CU_NO_DEVICE = 100,
    /* With these the context is lost, although no kernel need be wrong. */
    CU_MEMORY_DAMAGED = 214,
    CU_CONTAINED = 226,
    CU_EXTERNAL_DEVICE = 911,
    /* With these, and all from CU_STACK_ERROR to CU_LAUNCH_FAILED, a kernel went wrong and the context is lost. */
    CU_ILLEGAL_ADDRESS = 700,
    CU_TIMED_OUT = 702,
    CU_ASSERTION = 710,
    CU_STACK_ERROR = 714,
    CU_LAUNCH_FAILED = 719,
    CU_TENSOR_MEMORY_LEFT = 721,
};

enum { CU_DEVICE_SM_COUNT = 16, CU_DEVICE_CAPABILITY_MAJOR = 75, CU_DEVICE_CAPABILITY_MINOR = 76 };
enum { CU_FUNCTION_MAX_DYNAMIC_SHARED = 8, CU_FUNCTION_NON_PORTABLE_CLUSTER = 14 };
enum { CU_LAUNCH_CLUSTER = 4, CU_LAUNCH_PROGRAMMATIC_SERIALIZATION = 6 };
enum { CU_STREAM_IS_NON_BLOCKING = 1, CU_STREAM_OF_THREAD = 2 };
enum { CU_CAPTURE_NONE = 0, CU_CAPTURE_ACTIVE = 1, CU_CAPTURE_MODE_RELAXED = 2 };
enum { CU_USER_OBJECT_NO_SYNC = 1, CU_USER_OBJECT_MOVE = 1 };
enum { CU_JIT_ERROR_LOG = 5, CU_JIT_ERROR_LOG_BYTES = 6 };
enum { CU_POINTER_DEVICE_ADDRESS = 3 };
enum { CU_MAP_INTERLEAVE_NONE = 0, CU_MAP_L2_PROMOTION_128 = 2, CU_MAP_FILL_ZERO = 0 };
enum { CU_MAP_SWIZZLE_NONE, CU_MAP_SWIZZLE_32, CU_MAP_SWIZZLE_64, CU_MAP_SWIZZLE_128 };

typedef struct CuLaunchAttribute {
    int id;
    _Alignas(8) union {
        char room[64];
        unsigned cluster[3];
        int is_allowed;
    };
} CuLaunchAttribute;

typedef struct CuLaunchConfig {
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    CuStream stream;
    CuLaunchAttribute *attributes;
    unsigned num_attributes;
} CuLaunchConfig;

typedef struct CudaDriver {
    int version; /* 13000 for CUDA 13.0 */
    // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CUDA_FUNCTION(name, symbol, parameters) CuResult(*name) parameters;
#include "runtime/cuda_functions.def"
#undef CUDA_FUNCTION
} CudaDriver;

/* Loads and initialises the driver. It stays loaded, since it has threads of its own. */
tilus_status cuda_driver_open(CudaDriver *driver, tilus_error **error);
/* Turns a result into a status. `action` completes "cannot ...". */
tilus_status cuda_check(const CudaDriver *driver, CuResult result, const char *action, tilus_error **error);
