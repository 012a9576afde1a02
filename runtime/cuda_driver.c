/* Finds the CUDA driver at run time, and puts its failures into words. */
#include "runtime/cuda_driver.h"

#include "runtime/error.h"

#include <dlfcn.h>
#include <stdbool.h>

#define DRIVER_LIBRARY "libcuda.so.1"

static tilus_status find_functions(CudaDriver *driver, void *library, tilus_error **error) {
    const char *missing = NULL;
#define CUDA_FUNCTION(name, symbol, parameters)                       \
    driver->name = (__typeof__(driver->name))dlsym(library, #symbol); \
    if (!driver->name)                                                \
        missing = #symbol;
#include "runtime/cuda_functions.def"
#undef CUDA_FUNCTION
    if (missing)
        return error_set(error, TILUS_ERROR_DEVICE,
                         "the NVIDIA driver is too old: it lacks %s; install one for CUDA 12.0 or later", missing);
    return TILUS_OK;
}

tilus_status cuda_driver_open(CudaDriver *driver, tilus_error **error) {
    void *library = dlopen(DRIVER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, TILUS_ERROR_DEVICE,
                         "running on a GPU needs the NVIDIA driver, and none was found (%s); install it, or use the "
                         "simulator",
                         dlerror());
    TRY(find_functions(driver, library, error));
    CuResult result = driver->init(0);
    if (result == CU_NO_DEVICE)
        return error_set(
            error, TILUS_ERROR_DEVICE,
            "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the simulator");
    TRY(cuda_check(driver, result, "start the NVIDIA driver", error));
    return cuda_check(driver, driver->get_version(&driver->version), "read the driver's version", error);
}

static bool is_fault(CuResult result) {
    return result == CU_ILLEGAL_ADDRESS || result == CU_TIMED_OUT || result == CU_ASSERTION ||
           (result >= CU_STACK_ERROR && result <= CU_LAUNCH_FAILED) || result == CU_TENSOR_MEMORY_LEFT;
}

tilus_status cuda_check(const CudaDriver *driver, CuResult result, const char *action, tilus_error **error) {
    if (result == CU_SUCCESS)
        return TILUS_OK;
    const char *name, *description;
    if (driver->get_error_name(result, &name) != CU_SUCCESS)
        name = "CUDA error";
    if (driver->get_error_string(result, &description) != CU_SUCCESS)
        description = "the driver gives no reason";
    if (is_fault(result))
        return error_set(error, TILUS_ERROR_FAULT,
                         "a kernel failed on the GPU: %s (%s %d); the simulator can name the line", description, name,
                         result);
    if (result == CU_MEMORY_DAMAGED || result == CU_CONTAINED || result == CU_EXTERNAL_DEVICE)
        return error_set(error, TILUS_ERROR_FAULT, "the GPU failed, and this process cannot use it again: %s (%s %d)",
                         description, name, result);
    return error_set(error, result == CU_OUT_OF_MEMORY ? TILUS_ERROR_MEMORY : TILUS_ERROR_DEVICE,
                     "cannot %s: %s (%s %d)", action, description, name, result);
}
