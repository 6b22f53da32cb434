// A module of its own, because merely loading an AVX module can kill an older CPU.
#include <Python.h>

namespace {

const char* runnable_sets() {
#if defined(__x86_64__)
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd");
  if (v3) return v4 ? "baseline x86-64-v3 x86-64-v4" : "baseline x86-64-v3";
#endif
  return "baseline";
}

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "cpu", nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_cpu() {
  PyObject* module = PyModule_Create(&definition);
  if (module && (PyModule_AddStringConstant(module, "runnable", runnable_sets()) < 0 ||
                 PyModule_AddStringConstant(module, "built", ITLKIT_BUILT_SETS) < 0)) {
    Py_CLEAR(module);
  }
  return module;
}
