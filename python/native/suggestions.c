/* The compiler's suggestions for a misspelt name, for the package's own errors. */
#include "python/native/native.h"

#include "base/spelling.h"

/* NULL unless it is a str that UTF-8 can hold. It lasts as long as the object. */
static const char *text_of(PyObject *object) {
    const char *text = PyUnicode_AsUTF8AndSize(object, NULL);
    if (!text)
        PyErr_Clear();
    return text;
}

PyObject *suggestion_among(PyObject *word, PyObject *candidates) {
    PyObject *list = PySequence_List(candidates);
    if (!list)
        return NULL;
    Suggestion suggestion = {.wanted = text_of(word)};
    for (Py_ssize_t i = 0; suggestion.wanted && i < PyList_Size(list); i++) {
        const char *candidate = text_of(PyList_GetItem(list, i));
        if (candidate)
            suggest(&suggestion, candidate);
    }
    PyObject *result =
        suggestion.best ? PyUnicode_FromFormat("; did you mean '%s'?", suggestion.best) : PyUnicode_FromString("");
    Py_DECREF(list);
    return result;
}

PyObject *did_you_mean(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *word, *candidates;
    return PyArg_ParseTuple(arguments, "OO", &word, &candidates) ? suggestion_among(word, candidates) : NULL;
}
