cmake_minimum_required(VERSION 3.18...4.0)
project(itlkit LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(default_sets baseline x86-64-v3 x86-64-v4)
else()
  set(default_sets baseline)
endif()
set(ITLKIT_INSTRUCTION_SETS "${default_sets}" CACHE STRING "One extension module is built for each")
option(ITLKIT_WERROR "Treat compiler warnings as errors" OFF)
set(ITLKIT_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
option(ITLKIT_PYTHON "Build the extension modules; otherwise the core and its own check" ON)

find_package(OpenMP COMPONENTS CXX)
find_package(Threads REQUIRED)
find_path(EIGEN_INCLUDE_DIR Eigen/Core PATH_SUFFIXES eigency/eigen eigen3 REQUIRED)

add_compile_options(-Wall -Wextra -fno-math-errno $<$<BOOL:${ITLKIT_WERROR}>:-Werror>)
# In a group of sources, GCC takes each for a header, and warns of its unnamed namespace.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
if(ITLKIT_SANITIZE)
  add_compile_options(-fsanitize=${ITLKIT_SANITIZE} -fno-sanitize-recover=all -g1)
  string(REGEX REPLACE "-O." "-O1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  add_compile_definitions(_GLIBCXX_ASSERTIONS ITLKIT_EXACT_ALLOCATIONS)
  add_link_options(-fsanitize=${ITLKIT_SANITIZE})
endif()
include_directories(cpp)
include_directories(SYSTEM ${EIGEN_INCLUDE_DIR})
# Threads come from infra/parallel alone, so that results never depend on their number.
add_compile_definitions(EIGEN_DONT_PARALLELIZE)

# Vector code is compiled for each instruction set, and the rest of the core once.
set(vector_code "/cpp/(infra/|engine/|streams/(filters|trackers|kalman/(b|gaussian|h|plain))|zedm/|stats/(moments|scale)|bandwidth/likelihood")
string(APPEND vector_code "|measures/dependence/(features|neighbours|residual_moments|tails)")
string(APPEND vector_code "|measures/dependence/selection/(effects|target)")
string(APPEND vector_code "|regression/local/(smoother|switching|width_gradient)")
string(APPEND vector_code "|reflection/(cosine|product)_sums|density/(cumulative|column/(kernels|search|correction)|table/(conditional|gap_filter|mixture|refit))")
string(APPEND vector_code "|regression/noise/noise")
string(APPEND vector_code "|outliers/(anchors|forest|scale|tree)")

string(APPEND vector_code "|regression/linear/(ascent|design|leverage|mixture|standard_errors|tall_matrices))")
file(GLOB_RECURSE vector_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER vector_sources EXCLUDE REGEX "/cpp/bindings/[^/]*$")
set(portable_sources ${vector_sources})
list(FILTER vector_sources INCLUDE REGEX "${vector_code}")
list(FILTER portable_sources EXCLUDE REGEX "${vector_code}")

# Sources are compiled in a few groups, since reading the headers takes longer than most of them do.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile sources in groups")
set_source_files_properties(${portable_sources} ${vector_sources} PROPERTIES UNITY_GROUP rest)
foreach(topic engine streams)
  file(GLOB_RECURSE group cpp/${topic}/*.cpp)
  set_source_files_properties(${group} PROPERTIES UNITY_GROUP ${topic})
endforeach()

add_library(portable OBJECT ${portable_sources})
set_target_properties(portable PROPERTIES UNITY_BUILD_MODE GROUP)
# Eigen's templates differ with the instruction set, so this copy of them needs names of its own.
target_compile_definitions(portable PRIVATE Eigen=PortableEigen)

foreach(set IN LISTS ITLKIT_INSTRUCTION_SETS)
  add_library(core_${set} STATIC ${vector_sources} $<TARGET_OBJECTS:portable>)
  set_target_properties(core_${set} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_compile_definitions(core_${set} PRIVATE ITLKIT_INSTRUCTION_SET="${set}")
  target_compile_options(core_${set} PRIVATE -ffp-contract=fast)
  if(NOT set STREQUAL "baseline")
    target_compile_options(core_${set} PRIVATE -march=${set})
  endif()
  target_link_libraries(core_${set} PRIVATE
    Threads::Threads ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
endforeach()

if(NOT ITLKIT_PYTHON)
  foreach(set IN LISTS ITLKIT_INSTRUCTION_SETS)
    add_executable(check_${set} tests/core/check.cpp)
    target_link_libraries(check_${set} PRIVATE core_${set})
    if(ITLKIT_SANITIZE MATCHES fuzzer-no-link)
      add_executable(fuzz_${set} tests/core/fuzz.cpp)
      target_link_libraries(fuzz_${set} PRIVATE core_${set} -fsanitize=fuzzer)
    endif()
  endforeach()
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# The bindings hold no vector code, so one baseline compilation serves every module.
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "/cpu.cpp$")
add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PUBLIC pybind11::module)
target_compile_options(bindings PRIVATE -O1)
set_target_properties(bindings PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

function(add_extension target name folder)
  Python_add_library(${target} MODULE WITH_SOABI ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder})
  # Exporting only the entry point keeps one module's AVX code out of another's reach.
  target_link_options(${target} PRIVATE
    $<$<PLATFORM_ID:Linux>:LINKER:--version-script=${PROJECT_SOURCE_DIR}/cpp/bindings/exports.map>)
  install(TARGETS ${target} DESTINATION itlkit/${folder})
endfunction()

add_extension(cpu cpu _native cpp/bindings/cpu.cpp)
list(JOIN ITLKIT_INSTRUCTION_SETS " " built_sets)
target_compile_definitions(cpu PRIVATE ITLKIT_BUILT_SETS="${built_sets}")

foreach(set IN LISTS ITLKIT_INSTRUCTION_SETS)
  string(REPLACE "-" "_" folder ${set})
  add_extension(module_${set} core _native/${folder} $<TARGET_OBJECTS:bindings>)
  target_link_libraries(module_${set} PRIVATE core_${set})
endforeach()
