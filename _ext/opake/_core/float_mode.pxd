cdef extern from "engine/float_mode.h" nogil:
    ctypedef struct float_mode:
        pass

    float_mode enter_ieee_mode()
    void leave_ieee_mode(float_mode saved)
