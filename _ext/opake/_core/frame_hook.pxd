cdef extern from "Python.h":
    """
    static inline int frames_are_hooked(void) {
        PyInterpreterState *interpreter = PyInterpreterState_Get();
        return _PyInterpreterState_GetEvalFrameFunc(interpreter) != _PyEval_EvalFrameDefault;
    }
    """
    # Whether torch.compile, or a debugger, catches Python's frames through PEP 523.
    bint frames_are_hooked()
