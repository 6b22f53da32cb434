// A module of its own, because merely loading an AVX module can kill an older CPU.
#include <Python.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace {

#if defined(__x86_64__)
// For the features that the oldest compilers' __builtin_cpu_supports has no name for.
bool has_ecx_bits(unsigned leaf, unsigned bits) {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) && (ecx & bits) == bits;
}
#endif

// A level needs all that -march may use for it: a virtual machine can hide any one feature.
const char* runnable_sets() {
#if defined(__x86_64__)
  const bool v2 = has_ecx_bits(1, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT |
                                      bit_CMPXCHG16B) &&
                  has_ecx_bits(0x80000001, bit_LAHF_LM);
  const bool v3 = v2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                  has_ecx_bits(1, bit_AVX | bit_MOVBE | bit_F16C) &&
                  has_ecx_bits(0x80000001, bit_LZCNT);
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
