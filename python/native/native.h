/* What the files of the extension module share. They keep to CPython's stable ABI. */
#pragma once

#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include "python/native/call.h"

/* tensors.c */

/* The exchange functions of a type, or NULL with no exception set. */
const DlpackExchange *exchange_of(PyObject *type);
/* What a DLPack capsule holds, or NULL with no exception set. The capsule still releases it when it goes. */
const DlpackTensor *capsule_tensor(PyObject *capsule);
PyObject *describe_tensor(PyObject *module, PyObject *object);

/* repeats.c */

PyObject *compare_arguments(PyObject *module, PyObject *const *arguments, Py_ssize_t count);
PyObject *launch_again(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

/* suggestions.c */

/* A str to end a message with, which is empty if no candidate is near the word. */
PyObject *suggestion_among(PyObject *word, PyObject *candidates);
PyObject *did_you_mean(PyObject *module, PyObject *arguments);

/* dispatcher.c */

extern PyType_Spec dispatcher_spec;
