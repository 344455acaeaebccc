# The whole native build. `npm install` drives it through cmake-js; by hand, without Node:
#   cmake -S . -B build/native -DLIBTORCH=/path/to/torch && cmake --build build/native && ctest --test-dir build/native
cmake_minimum_required(VERSION 3.18)
project(dochop LANGUAGES CXX)

set(LIBTORCH "$ENV{LIBTORCH}" CACHE PATH "The folder that holds libtorch's include/ and lib/")
option(DOCHOP_WERROR "Treat warnings as errors" OFF)
if(NOT EXISTS "${LIBTORCH}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "LIBTORCH must name a folder with lib/libtorch_cpu.so, not \"${LIBTORCH}\"")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
include_directories(native)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${DOCHOP_WERROR}>:-Werror>)

# libtorch, without its own CMake files: for a CUDA build, those insist on a CUDA toolkit.
find_package(OpenMP REQUIRED)
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE "${LIBTORCH}/include" "${LIBTORCH}/include/torch/csrc/api/include")
target_link_libraries(libtorch INTERFACE "${LIBTORCH}/lib/libtorch_cpu.so" "${LIBTORCH}/lib/libc10.so" OpenMP::OpenMP_CXX)
target_link_options(libtorch INTERFACE "LINKER:--allow-shlib-undefined")
if(EXISTS "${LIBTORCH}/lib/libtorch_cuda.so")
  # Nothing calls into it by name: loading it registers the device.
  target_link_libraries(libtorch INTERFACE -Wl,--no-as-needed "${LIBTORCH}/lib/libtorch_cuda.so")
endif()

# The CPU kernels, once for each instruction set.
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT native/ops/cpu/isa.cpp)
  target_compile_definitions(kernels_${isa} PRIVATE DOCHOP_ISA=${isa} DOCHOP_ISA_NAME="${isa}")
  target_compile_options(kernels_${isa} PRIVATE -O3 -ffp-contract=fast -fno-math-errno ${ARGN})
  target_sources(engine PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
  set_property(GLOBAL APPEND PROPERTY DOCHOP_ISAS ${isa})
endfunction()

file(GLOB engine_sources CONFIGURE_DEPENDS native/engine/*.cpp native/models/*.cpp native/ops/*.cpp)
add_library(engine STATIC ${engine_sources} native/ops/cpu/arena.cpp native/ops/cpu/runtime.cpp)
target_link_libraries(engine PUBLIC libtorch)
target_precompile_headers(engine PRIVATE <ATen/ATen.h> <map>)
set_source_files_properties(native/ops/resize.cpp native/ops/softmax.cpp PROPERTIES COMPILE_OPTIONS -O3)

add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_kernels(avx2 -mfma -mavx2)
  add_kernels(avx512 ${avx512})
  add_kernels(avx512_bf16 ${avx512} -mavx512bf16)
endif()

if(CMAKE_JS_INC)
  file(GLOB addon_sources CONFIGURE_DEPENDS native/addon/*.cpp)
  add_library(dochop MODULE ${addon_sources})
  set_target_properties(dochop PROPERTIES PREFIX "" SUFFIX ".node" DEFINE_SYMBOL "")
  target_include_directories(dochop SYSTEM PRIVATE ${CMAKE_JS_INC})
  target_link_libraries(dochop PRIVATE engine)
  target_precompile_headers(dochop REUSE_FROM engine)
endif()
