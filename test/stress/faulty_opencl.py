"""Stands between the driver and the real OpenCL library, and makes chosen calls fail or lie.

It also ends a process that breaks a rule of the specification which PoCL forgives.
"""

import ctypes
import os
import re
import subprocess
from pathlib import Path

_DECLARATIONS = Path(__file__).parents[2] / "third_party" / "opencl" / "cl_api.h"

_SOURCE = """
#include <assert.h>
#include <dlfcn.h>
#include <string.h>
long calls_until_failure, changed_property, hides_extensions;
const char *failed_call, *only_call, *replacement;
static long unset_user_events, argument_bytes, claims_gpu;
static int fails(const char* name) {
  if (only_call && strcmp(name, only_call)) return 0;
  return calls_until_failure > 0 && --calls_until_failure == 0 && (failed_call = name);
}
static void* real(const char* name) { return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name); }
enum { OUT_OF_RESOURCES = -5 };
"""
_LIE = "if ((int)a1 == changed_property && a3) memcpy((char*)a3, replacement, strlen(replacement));"
_NOTHING_WAITS = "assert(!unset_user_events);"
# What follows each real call.
_EPILOGUES = {
    "clGetDeviceInfo": _LIE
    + "if ((int)a1 == 0x1000 && a3) claims_gpu = *(long*)a3 & 4;"
    + "if ((int)a1 == 0x1030 && a3 && hides_extensions) memset((char*)a3, 0, a2);",
    "clBuildProgram": 'assert(!hides_extensions || strstr((char*)a3, "-cl-single-precision"));',
    "clCreateUserEvent": "++unset_user_events;",
    "clSetUserEventStatus": "--unset_user_events;",
    "clReleaseCommandQueue": _NOTHING_WAITS,
    "clReleaseKernel": _NOTHING_WAITS,
    "clReleaseMemObject": _NOTHING_WAITS,
    "clReleaseProgram": _NOTHING_WAITS,
    "clSetKernelArg": "argument_bytes = ((int)a1 ? argument_bytes : 0) + a2;",
    "clEnqueueNDRangeKernel": "assert(!claims_gpu || argument_bytes <= 1024);",
}


def functions():
    """The name, result type and number of parameters of each function that the driver calls."""
    text = re.sub(r"\(\*\)\([^)]*\)", "", _DECLARATIONS.read_text())
    rows = re.findall(r"_\(([\w*]+), (\w+),([^)]*)\)", text)
    return [(f"cl{name}", result, parameters.count(",") + 1) for result, name, parameters in rows]


def build(folder):
    # Every parameter and result of the API fits an integer register.
    source = _SOURCE
    for name, result, count in functions():
        names = [f"a{i}" for i in range(count)]
        parameters = ", ".join(f"long {each}" for each in names)
        through_pointer = f"*(int*){names[-1]} = OUT_OF_RESOURCES, 0"
        failure = "OUT_OF_RESOURCES" if result == "Int" else through_pointer
        source += f"""
            long {name}({parameters}) {{
              if (fails("{name}")) return {failure};
              long result = ((long (*)({parameters}))real("{name}"))({", ".join(names)});
              {_EPILOGUES.get(name, "")}
              return result;
            }}"""
    (folder / "faulty.c").write_text(source)
    library = folder / "libfaulty.so"
    compiler = [os.environ.get("CXX", "c++"), "-x", "c", "-shared", "-fPIC"]
    subprocess.run([*compiler, folder / "faulty.c", "-o", library, "-ldl"], check=True)
    return library


class Faults:
    """Make one before the device opens: the driver prefers symbols that the process already has."""

    def __init__(self):
        self._library = ctypes.CDLL(os.environ["FAULTY_OPENCL"], ctypes.RTLD_GLOBAL)

    def _set_text(self, variable, text):
        setattr(self, f"_{variable}", text and ctypes.create_string_buffer(text.encode()))
        pointer = ctypes.c_void_p.in_dll(self._library, variable)
        pointer.value = text and ctypes.addressof(getattr(self, f"_{variable}"))

    def fail_call(self, number, name=None):
        """Counts from 1, among all calls or among those of one name. 0 fails none."""
        self._set_text("failed_call", None)
        self._set_text("only_call", name)
        ctypes.c_long.in_dll(self._library, "calls_until_failure").value = number

    def failed_call(self):
        name = ctypes.c_char_p.in_dll(self._library, "failed_call").value
        return name and name.decode()

    def hide_extensions(self):
        ctypes.c_long.in_dll(self._library, "hides_extensions").value = 1

    def overwrite_property(self, code, start):
        """Replaces the first bytes of what each device reports."""
        self._set_text("replacement", start)
        ctypes.c_long.in_dll(self._library, "changed_property").value = code
