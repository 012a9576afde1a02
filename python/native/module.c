/* tilusc._native: the part of a launch that is repeated. _native.pyi describes it. */
#include "python/native/native.h"

static int add_members(PyObject *module) {
    PyObject *type = PyType_FromSpec(&dispatcher_spec);
    PyObject *entry = PyLong_FromVoidPtr((void *)call_from_tvm);
    bool failed = PyModule_AddObjectRef(module, "Dispatcher", type) < 0 ||
                  PyModule_AddObjectRef(module, "TVM_ENTRY", entry) < 0 ||
                  PyModule_AddIntConstant(module, "SIMULATOR_SLOT", SIMULATOR_SLOT) < 0;
    Py_XDECREF(type);
    Py_XDECREF(entry);
    return failed ? -1 : 0;
}

static PyMethodDef functions[] = {{"describe_tensor", describe_tensor, METH_O, NULL},
                                  {"compare_arguments", (PyCFunction)(void *)compare_arguments, METH_FASTCALL, NULL},
                                  {"launch_again", (PyCFunction)(void *)launch_again, METH_FASTCALL, NULL},
                                  {"did_you_mean", did_you_mean, METH_VARARGS, NULL},
                                  {0}};
static PyModuleDef_Slot slots[] = {{Py_mod_exec, (void *)add_members}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tilusc._native", .m_methods = functions,
                                 .m_slots = slots};

PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&definition);
}
