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
option(ITLKIT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(ITLKIT_PYTHON "Build the extension modules; otherwise the core and its own check" ON)

find_package(OpenMP COMPONENTS CXX)
find_package(Threads REQUIRED)
find_path(EIGEN_INCLUDE_DIR Eigen/Core PATH_SUFFIXES eigency/eigen eigen3 REQUIRED)

add_compile_options(-Wall -Wextra -fno-math-errno $<$<BOOL:${ITLKIT_WERROR}>:-Werror>)
if(ITLKIT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(cpp)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpp/bindings/[^/]*$")

foreach(set IN LISTS ITLKIT_INSTRUCTION_SETS)
  add_library(core_${set} STATIC ${core_sources})
  target_include_directories(core_${set} SYSTEM PRIVATE ${EIGEN_INCLUDE_DIR})
  # Threads come from infra/parallel alone, so that results never depend on their number.
  target_compile_definitions(core_${set} PRIVATE EIGEN_DONT_PARALLELIZE ITLKIT_INSTRUCTION_SET="${set}")
  target_compile_options(core_${set} PRIVATE -ffp-contract=fast)
  if(NOT set STREQUAL "baseline")
    target_compile_options(core_${set} PRIVATE -march=${set})
  endif()
  target_link_libraries(core_${set} PRIVATE Threads::Threads $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
endforeach()

if(NOT ITLKIT_PYTHON)
  foreach(set IN LISTS ITLKIT_INSTRUCTION_SETS)
    add_executable(check_${set} tests/core_check.cpp)
    target_link_libraries(check_${set} PRIVATE core_${set})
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
target_precompile_headers(bindings PRIVATE <pybind11/pybind11.h> <pybind11/numpy.h> <pybind11/stl.h>)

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
