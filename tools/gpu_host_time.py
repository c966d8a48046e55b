"""Times the host in a GPU draw, on a driver that does nothing: python -m tools.gpu_host_time"""

import timeit
from functools import partial

from tests.cuda.ptx_machine import shared_library

DRIVER = """
    #include <string.h>
    static int nothing(void) { return 0; }
    static int zero(void *stream, int *to) { return *to = 0; }
    static int one(int *to) { return *to = 1, 0; }
    static int version(int *to) { return *to = 13000, 0; }
    static int attribute(int *to, int which) { return *to = which == 76 ? 0 : 9, 0; }
    static int address(long *to) { return *to = 1 << 20, 0; }
    int cuGetProcAddress_v2(const char *name, void **to) {
        *to = !strcmp(name, "cuStreamIsCapturing")    ? zero
              : !strcmp(name, "cuDeviceGetCount")     ? one
              : !strcmp(name, "cuDriverGetVersion")   ? version
              : !strcmp(name, "cuDeviceGetAttribute") ? attribute
              : !strncmp(name, "cuMemAlloc", 10)      ? address
                                                      : (void *)nothing;
        return 0;
    }
"""


def main() -> None:
    shared_library(DRIVER, "-O2", "-Wl,-soname,libcuda.so.1")
    import opake
    from opake.random import gamma, key, normal

    own = key(0)
    out, means = (normal(own, 1024, device="cuda:0") for _ in range(2))
    for name, call in {
        "normal, into out": partial(normal, own, out=out, offset=7),
        "normal with std, into out": partial(normal, own, out=out, std=0.02),
        "gamma, into out": partial(gamma, own, out=out, a=2.5),
        "normal, a new array": partial(normal, own, 1024, device="cuda:0"),
        "normal, with means on the GPU": partial(normal, own, out=out, mean=means),
        "a Generator's normal": partial(opake.default_rng(0).normal, out=out),
    }.items():
        call()
        print(f"{name:32}{min(timeit.repeat(call, number=200, repeat=30)) / 200 * 1e6:6.1f} us")


if __name__ == "__main__":
    main()
