/* The base class of Kernel. Calling it binds the arguments, finds the kernel for their constants, and launches, with no
 * Python code. Whatever is unusual or wrong it leaves to the subclass, which has the messages. */
#include "python/native/native.h"

/* The analyser takes every call into Python to change the counts, and so sees reads past what was filled.
 * NOLINTBEGIN(clang-analyzer-core.CallAndMessage) */

/* Raises, and gives false. */
#define REFUSE(...) (PyErr_Format(__VA_ARGS__), false)

typedef enum Role { ROLE_CONSTANT = 'c', ROLE_SCALAR = 's', ROLE_POINTER = 'p' } Role;

typedef struct Dispatcher {
    PyObject_HEAD PyObject *positions; /* parameter name to index */
    PyObject *tables;                  /* the key of some constants, to the address of their table of targets */
    PyObject *function;                /* call_from_tvm as a tvm_ffi.Function, or NULL */
    PyObject *tensor_type;             /* the last that was seen to have an exchange */
    const DlpackExchange *exchange;
    TvmGetStream *get_stream;
    int num_parameters, num_constants;
    char roles[MAX_ARGUMENTS];
    AcceptedTypes accepted[MAX_ARGUMENTS]; /* by launch argument, so without the constants */
} Dispatcher;

static PyObject *tuple_of(PyObject *const *items, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++)
        PyTuple_SetItem(tuple, i, Py_NewRef(items[i]));
    return tuple;
}

static bool refuse_keyword(const Dispatcher *self, PyObject *name) {
    PyObject *suggestion = suggestion_among(name, self->positions);
    if (suggestion)
        PyErr_Format(PyExc_TypeError, "%R has no parameter %R%U", self, name, suggestion);
    Py_XDECREF(suggestion);
    return false;
}

/* Gives a borrowed value for each parameter, and `...` for one that is left out. Returns false if it raised. */
static bool bind(const Dispatcher *self, PyObject *positional, PyObject *keywords, PyObject **values) {
    Py_ssize_t given = PyTuple_Size(positional), at = 0;
    if (given > self->num_parameters)
        return REFUSE(PyExc_TypeError, "%R takes %d arguments, but got %zd", self, self->num_parameters, given);
    for (int i = 0; i < self->num_parameters; i++)
        values[i] = i < given ? PyTuple_GetItem(positional, i) : Py_Ellipsis;
    for (PyObject *name, *value; keywords && PyDict_Next(keywords, &at, &name, &value);) {
        PyObject *position = PyDict_GetItem(self->positions, name);
        long index = position ? PyLong_AsLong(position) : -1;
        if (index < 0 || index >= self->num_parameters)
            return refuse_keyword(self, name);
        if (index < given)
            return REFUSE(PyExc_TypeError, "%R got argument %R twice", self, name);
        values[index] = value;
    }
    return true;
}

/* Python holds 1, 1.0 and True to be equal, and also 0.0 and -0.0, but each is another kernel. */
static PyObject *key_item(PyObject *value) {
    if (PyLong_CheckExact(value) || PyUnicode_CheckExact(value) || value == Py_Ellipsis)
        return Py_NewRef(value);
    if (PyBool_Check(value))
        return PyBytes_FromString(value == Py_True ? "1" : "0");
    if (!PyFloat_CheckExact(value))
        return Py_NewRef(Py_None);
    double number = PyFloat_AsDouble(value);
    return PyBytes_FromStringAndSize((const char *)&number, sizeof(number));
}

static PyObject *make_key(const Dispatcher *self, PyObject *const *values) {
    PyObject *key = PyTuple_New(self->num_constants);
    for (int i = 0, filled = 0; key && filled < self->num_constants; i++) {
        if (self->roles[i] != ROLE_CONSTANT)
            continue;
        PyObject *item = key_item(values[i]);
        if (!item || PyTuple_SetItem(key, filled++, item) < 0)
            Py_CLEAR(key);
    }
    return key;
}

static bool take_unsigned(PyObject *value, uint64_t *out) {
    *out = PyLong_AsUnsignedLongLong(value);
    if (*out != UINT64_MAX || !PyErr_Occurred())
        return true;
    PyErr_Clear();
    return false;
}

static bool take_scalar(PyObject *value, tilus_argument *argument) {
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
        int overflow;
        *argument = tilus_int(PyLong_AsLongLongAndOverflow(value, &overflow));
        argument->kind = overflow ? TILUS_ARGUMENT_UINT : TILUS_ARGUMENT_INT;
        return !overflow || take_unsigned(value, &argument->value.u);
    }
    if (!PyFloat_CheckExact(value))
        return false;
    *argument = tilus_float(PyFloat_AsDouble(value));
    return true;
}

static bool is_tensor(Dispatcher *self, PyObject *value, bool is_first) {
    PyObject *type = (PyObject *)Py_TYPE(value), *former = self->tensor_type;
    if (type == former)
        return true;
    /* Tensors of two frameworks have two current streams. */
    const DlpackExchange *exchange = exchange_of(type);
    if (!exchange || !is_first)
        return exchange && exchange == self->exchange;
    self->exchange = exchange;
    self->tensor_type = Py_NewRef(type);
    Py_XDECREF(former);
    return true;
}

/* Takes any argument but a tensor. */
static bool take_plain(Call *call, Role role, PyObject *value) {
    tilus_argument *argument = &call->arguments[call->num_arguments];
    call->buffers[call->num_arguments] = (Buffer){UNKNOWN_BYTES, true};
    *argument = value == Py_Ellipsis ? (tilus_argument){.kind = TILUS_ARGUMENT_DEFAULT} : tilus_pointer(0);
    if (value == Py_Ellipsis)
        return true;
    if (role == ROLE_SCALAR)
        return take_scalar(value, argument);
    if (!PyLong_CheckExact(value))
        return value == Py_None;
    if (!take_unsigned(value, &argument->value.u))
        return false;
    call->has_addresses |= argument->value.u != 0;
    return true;
}

/* For a tensor with no exchange, such as CuPy's. The caller keeps it alive, so its capsule may go. */
static bool take_exported(Dispatcher *self, Call *call, PyObject *value) {
    PyObject *exported = PyObject_CallMethod((PyObject *)self, "_export", "(O)", value), *capsule;
    unsigned long long stream = 0;
    bool has_stream = exported && exported != Py_None && PyArg_ParseTuple(exported, "OK", &capsule, &stream);
    const DlpackTensor *tensor = has_stream ? capsule_tensor(capsule) : NULL;
    bool is_taken = tensor && (call->slot == NO_SLOT || stream == (uintptr_t)call->stream) &&
                    call_take_tensor(call, call->num_arguments, tensor);
    call->stream = (void *)(uintptr_t)stream;
    Py_XDECREF(exported);
    return is_taken;
}

static bool take_tensor(Dispatcher *self, Call *call, PyObject *value, PyObject **tensors) {
    if (!is_tensor(self, value, call->num_tensors == 0))
        return call->num_tensors == 0 && take_exported(self, call, value);
    tensors[call->num_tensors] = value;
    call->tensor_arguments[call->num_tensors++] = call->num_arguments;
    return call->slot == NO_SLOT;
}

static bool take_values(Dispatcher *self, Call *call, PyObject *const *values, PyObject **tensors) {
    for (int i = 0; i < self->num_parameters; i++) {
        Role role = (Role)self->roles[i];
        if (role == ROLE_CONSTANT)
            continue;
        if (!take_plain(call, role, values[i]) &&
            (role != ROLE_POINTER || !take_tensor(self, call, values[i], tensors)))
            return false;
        call->num_arguments++;
    }
    return true;
}

static void start_call(const Dispatcher *self, Call *call, const void *table) {
    memset(call, 0, offsetof(Call, tensor_arguments));
    call->targets = table;
    call->accepted = self->accepted;
    call->get_stream = self->get_stream;
    call->slot = NO_SLOT;
}

static bool read_place(Call *call, PyObject *place) {
    unsigned long long stream;
    if (!PyArg_ParseTuple(place, "iK", &call->slot, &stream))
        return false;
    call->stream = (void *)(uintptr_t)stream;
    if (call->slot < 0 || call->slot > SIMULATOR_SLOT)
        return REFUSE(PyExc_ValueError, "only GPUs 0 to %d can be used", MAX_GPUS - 1);
    return true;
}

/* `tensors` has room before its first item. */
static bool run_through_tvm(const Dispatcher *self, Call *call, PyObject **tensors) {
    if (!(tensors[-1] = PyLong_FromVoidPtr(call)))
        return false;
    PyObject *function = Py_NewRef(self->function), *arguments = tuple_of(tensors - 1, call->num_tensors + 1);
    PyObject *result = arguments ? PyObject_Call(function, arguments, NULL) : NULL;
    Py_DECREF(tensors[-1]);
    Py_DECREF(function);
    Py_XDECREF(arguments);
    Py_XDECREF(result);
    return result != NULL;
}

static bool run_directly(const Dispatcher *self, Call *call, PyObject *const *tensors) {
    const DlpackExchange *exchange = self->exchange;
    for (int i = 0; i < call->num_tensors; i++) {
        DlpackTensor tensor;
        if (exchange->borrow(tensors[i], &tensor) != 0)
            return false;
        if (!call_take_tensor(call, call->tensor_arguments[i], &tensor))
            return true;
    }
    if (call->num_tensors > 0 && exchange->current_stream(DLPACK_CUDA, call->slot, &call->stream) != 0)
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    call_launch(call);
    PyEval_RestoreThread(thread);
    return true;
}

/* Returns false if it raised. */
static bool run(const Dispatcher *self, Call *call, PyObject **tensors) {
    return self->function ? run_through_tvm(self, call, tensors) : run_directly(self, call, tensors);
}

static void try_launch(Dispatcher *self, Call *call, PyObject *const *values) {
    PyObject *room[1 + MAX_ARGUMENTS], **tensors = room + 1;
    if (!call->targets || !take_values(self, call, values, tensors))
        return;
    if (call->num_tensors == 0 && call->slot == NO_SLOT) {
        PyObject *place = PyObject_CallMethod((PyObject *)self, "_find_place", NULL);
        bool is_on_gpu = place && read_place(call, place) && call->slot != SIMULATOR_SLOT;
        Py_XDECREF(place);
        if (!is_on_gpu)
            return;
    }
    run(self, call, tensors);
}

static PyObject *dispatcher_call(PyObject *object, PyObject *positional, PyObject *keywords) {
    Dispatcher *self = (Dispatcher *)object;
    PyObject *values[MAX_ARGUMENTS];
    if (!self->tables)
        return PyErr_Format(PyExc_TypeError, "the kernel was never initialised");
    PyObject *key = bind(self, positional, keywords, values) ? make_key(self, values) : NULL;
    if (!key)
        return NULL;
    PyObject *table = PyDict_GetItem(self->tables, key);
    Py_DECREF(key);
    Call call;
    start_call(self, &call, table ? PyLong_AsVoidPtr(table) : NULL);
    try_launch(self, &call, values);
    if (call.outcome == OUTCOME_LAUNCHED && !PyErr_Occurred())
        Py_RETURN_NONE;
    if (call.outcome == OUTCOME_FAILED && call.error && tilus_error_status(call.error) != TILUS_ERROR_ARGUMENT) {
        PyErr_Clear();
        return PyObject_CallMethod(object, "_raise", "N", PyLong_FromVoidPtr(call.error));
    }
    tilus_error_free(call.error);
    /* A tensor that cannot be read fails again there, under its parameter's name. */
    if (PyErr_Occurred() && (call.outcome == OUTCOME_LAUNCHED || !PyErr_ExceptionMatches(PyExc_Exception)))
        return NULL;
    PyErr_Clear();
    return PyObject_CallMethod(object, "_call_slowly", "(N)", tuple_of(values, self->num_parameters));
}

static bool read_values(const Dispatcher *self, PyObject *tuple, PyObject **values) {
    if (PyTuple_Size(tuple) != self->num_parameters)
        return REFUSE(PyExc_ValueError, "expected a tuple of %d values", self->num_parameters);
    return bind(self, tuple, NULL, values);
}

/* A pointer may also be (address, bytes, is contiguous), and a scalar (bits,). */
static bool take_prepared(const Dispatcher *self, Call *call, PyObject *tuple) {
    PyObject *values[MAX_ARGUMENTS];
    if (!read_values(self, tuple, values))
        return false;
    for (int i = 0; i < self->num_parameters; i++) {
        if (self->roles[i] == ROLE_CONSTANT)
            continue;
        unsigned long long bits, bytes = UNKNOWN_BYTES;
        int is_contiguous = true;
        if (!take_plain(call, self->roles[i], values[i])) {
            if (!PyArg_ParseTuple(values[i], "K|Kp", &bits, &bytes, &is_contiguous))
                return false;
            call->arguments[call->num_arguments] = (self->roles[i] == ROLE_POINTER ? tilus_pointer : tilus_bits)(bits);
            call->buffers[call->num_arguments] = (Buffer){bytes, is_contiguous};
        }
        call->num_arguments++;
    }
    return true;
}

static PyObject *dispatcher_launch(PyObject *object, PyObject *arguments) {
    const Dispatcher *self = (Dispatcher *)object;
    PyObject *values, *place, *room[1];
    unsigned long long table;
    int takes_untuned;
    if (!PyArg_ParseTuple(arguments, "KOOp", &table, &values, &place, &takes_untuned))
        return NULL;
    Call call;
    start_call(self, &call, (void *)(uintptr_t)table);
    call.takes_untuned = takes_untuned;
    if (!read_place(&call, place) || !take_prepared(self, &call, values) || !run(self, &call, room + 1))
        return NULL;
    if (call.outcome == OUTCOME_FAILED)
        return PyObject_CallMethod(object, "_raise", "N", PyLong_FromVoidPtr(call.error));
    return PyBool_FromLong(call.outcome == OUTCOME_LAUNCHED);
}

static PyObject *dispatcher_pack(PyObject *object, PyObject *values) {
    Call call;
    start_call((Dispatcher *)object, &call, NULL);
    if (!take_prepared((Dispatcher *)object, &call, values))
        return NULL;
    return PyBytes_FromStringAndSize((const char *)call.arguments,
                                     call.num_arguments * (Py_ssize_t)sizeof(tilus_argument));
}

static PyObject *dispatcher_key(PyObject *object, PyObject *tuple) {
    PyObject *values[MAX_ARGUMENTS];
    return read_values((Dispatcher *)object, tuple, values) ? make_key((Dispatcher *)object, values) : NULL;
}

static PyObject *dispatcher_connect(PyObject *object, PyObject *arguments) {
    Dispatcher *self = (Dispatcher *)object;
    PyObject *function, *former = self->function;
    unsigned long long get_stream;
    if (!PyArg_ParseTuple(arguments, "OK", &function, &get_stream))
        return NULL;
    self->function = function == Py_None ? NULL : Py_NewRef(function);
    self->get_stream = (TvmGetStream *)(uintptr_t)get_stream;
    Py_XDECREF(former);
    Py_RETURN_NONE;
}

static bool read_accepted(AcceptedTypes *accepted, PyObject *types) {
    Py_ssize_t count = PyTuple_Size(types);
    if (count < 0 || count > MAX_ACCEPTED_TYPES)
        return REFUSE(PyExc_ValueError, "expected a tuple of at most %d types", MAX_ACCEPTED_TYPES);
    accepted->count = (int)count;
    for (int i = 0; i < count; i++) {
        DlpackType *type = &accepted->types[i];
        if (!PyArg_ParseTuple(PyTuple_GetItem(types, i), "BBH", &type->code, &type->bits, &type->lanes))
            return false;
    }
    return true;
}

static int dispatcher_init(PyObject *object, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    Dispatcher *self = (Dispatcher *)object;
    PyObject *positions, *accepted, *tables;
    const char *roles;
    if (!PyArg_ParseTuple(arguments, "O!sO!O!", &PyDict_Type, &positions, &roles, &PyTuple_Type, &accepted,
                          &PyDict_Type, &tables))
        return -1;
    if (self->tables || strlen(roles) > MAX_ARGUMENTS) {
        PyErr_Format(PyExc_ValueError, "a kernel is initialised once, with at most %d parameters", MAX_ARGUMENTS);
        return -1;
    }
    self->num_constants = 0;
    for (int i = 0; roles[i]; i++) {
        self->roles[i] = roles[i];
        PyObject *types = PyTuple_GetItem(accepted, i);
        if (!types || !read_accepted(&self->accepted[i - self->num_constants], types))
            return -1;
        self->num_constants += roles[i] == ROLE_CONSTANT;
    }
    self->num_parameters = (int)strlen(roles);
    self->positions = Py_NewRef(positions);
    self->tables = Py_NewRef(tables);
    return 0;
}

/* Nothing that it holds refers back to it, so it takes no part in the collection of cycles. */
static void dispatcher_free(PyObject *object) {
    Dispatcher *self = (Dispatcher *)object;
    PyTypeObject *type = Py_TYPE(object);
    Py_XDECREF(self->positions);
    Py_XDECREF(self->tables);
    Py_XDECREF(self->function);
    Py_XDECREF(self->tensor_type);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(type);
}

static PyMethodDef methods[] = {{"_launch", dispatcher_launch, METH_VARARGS, NULL},
                                {"_pack", dispatcher_pack, METH_O, NULL},
                                {"_key", dispatcher_key, METH_O, NULL},
                                {"_connect", dispatcher_connect, METH_VARARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {{Py_tp_new, (void *)PyType_GenericNew},
                              {Py_tp_init, (void *)dispatcher_init},
                              {Py_tp_call, (void *)dispatcher_call},
                              {Py_tp_dealloc, (void *)dispatcher_free},
                              {Py_tp_methods, methods},
                              {0}};

PyType_Spec dispatcher_spec = {"tilusc._native.Dispatcher", sizeof(Dispatcher), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};

/* NOLINTEND(clang-analyzer-core.CallAndMessage) */
