# The whole native build. `npm install` drives it through cmake-js; by hand, without Node:
#   cmake -S . -B build/native -DLIBTORCH=/path/to/torch && cmake --build build/native && ctest --test-dir build/native
cmake_minimum_required(VERSION 3.20)
project(dochop LANGUAGES CXX)

set(LIBTORCH "$ENV{LIBTORCH}" CACHE PATH "The folder that holds libtorch's include/ and lib/")
set(DOCHOP_NVCC OFF CACHE STRING "The nvcc for the CUDA kernels, of the same major version as libtorch's CUDA; OFF for none")
option(DOCHOP_WERROR "Treat warnings as errors" $ENV{DOCHOP_WERROR})
option(DOCHOP_SANITIZE "Build with AddressSanitizer and UBSan" $ENV{DOCHOP_SANITIZE})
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
if(DOCHOP_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

# libtorch, without its own CMake files: for a CUDA build, those insist on a CUDA toolkit.
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE "${LIBTORCH}/include" "${LIBTORCH}/include/torch/csrc/api/include")
target_link_libraries(libtorch INTERFACE "${LIBTORCH}/lib/libtorch_cpu.so" "${LIBTORCH}/lib/libc10.so")
target_compile_options(libtorch INTERFACE -fopenmp)
target_link_options(libtorch INTERFACE -fopenmp "LINKER:--allow-shlib-undefined")

# The CPU kernels, once for each instruction set.
function(add_kernels isa)
  add_library(kernels_${isa} OBJECT native/ops/cpu/isa.cpp)
  target_compile_definitions(kernels_${isa} PRIVATE DOCHOP_ISA=${isa} DOCHOP_ISA_NAME="${isa}")
  target_compile_options(kernels_${isa} PRIVATE -O3 -ffp-contract=fast -fno-math-errno ${ARGN})
  # GCC 13 takes the copy of a short vector for one of a negative length.
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    target_compile_options(kernels_${isa} PRIVATE -Wno-stringop-overflow -Wno-array-bounds)
  endif()
  target_sources(engine PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
  set_property(GLOBAL APPEND PROPERTY DOCHOP_ISAS ${isa})
endfunction()

file(GLOB engine_sources CONFIGURE_DEPENDS native/check/*.cpp native/engine/*.cpp native/models/*.cpp native/ops/*.cpp)
add_library(engine STATIC ${engine_sources} native/ops/cpu/arena.cpp native/ops/cpu/runtime.cpp)
target_link_libraries(engine PUBLIC libtorch)
target_precompile_headers(engine PRIVATE <ATen/ATen.h> <map>)
# Each file would instantiate the same libtorch templates, so they are compiled by the dozen.
set_target_properties(engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
set_source_files_properties(native/ops/resize.cpp PROPERTIES COMPILE_OPTIONS -O3)

# c10d's headers are slow to compile, and need libtorch's own macros, so one file includes them.
add_library(team STATIC native/team/team.cpp)
target_link_libraries(team PUBLIC libtorch)
target_compile_definitions(team PRIVATE USE_DISTRIBUTED USE_C10D_GLOO)
configure_file(native/team/gloo_types.h gloo-names/gloo_types.h COPYONLY)
foreach(header algorithm common/error context rendezvous/store transport/device)
  file(CONFIGURE OUTPUT gloo-names/gloo/${header}.h CONTENT "#include <gloo_types.h>\n")
endforeach()
target_include_directories(team SYSTEM PRIVATE "${CMAKE_BINARY_DIR}/gloo-names")

add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_kernels(avx2 -mfma -mavx2)
  add_kernels(avx512 ${avx512})
  add_kernels(avx512_bf16 ${avx512} -mavx512bf16)
endif()

# The CUDA kernels need no libtorch, so nvcc is called directly: CMake's own CUDA support insists on a toolkit's layout,
# which NVIDIA's wheels do not have.
if(DOCHOP_NVCC)
  # Ask nvcc where its headers are, and take the very CUDA runtime that libtorch loads.
  execute_process(COMMAND "${DOCHOP_NVCC}" --dryrun -E -x cu /dev/null ERROR_VARIABLE steps COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "INCLUDES=\"-I([^\"]*)\"" _ "${steps}")
  set(cuda_headers "${CMAKE_MATCH_1}")
  file(GLOB cudart "${LIBTORCH}/../nvidia/*/lib/libcudart.so.*" "${LIBTORCH}/lib/libcudart*.so.*")
  file(GLOB toolkit_cudart "${cuda_headers}/../lib*/libcudart.so.*")
  list(APPEND cudart ${toolkit_cudart})
  list(GET cudart 0 cudart)

  set(flags -std=c++20 -O3 -lineinfo --threads 0 -ccbin "${CMAKE_CXX_COMPILER}" -Xcompiler -fPIC,-fvisibility=hidden)
  foreach(card 80 86 89 90)
    list(APPEND flags -gencode arch=compute_${card},code=sm_${card})
  endforeach()
  list(APPEND flags -gencode arch=compute_90,code=compute_90)
  if(DOCHOP_WERROR)
    list(APPEND flags -Werror all-warnings -Xptxas --warn-on-spills,--warn-on-local-memory-usage)
  endif()
  set(kernels_cu "${CMAKE_SOURCE_DIR}/native/ops/cuda/kernels.cu")
  add_custom_command(
    OUTPUT kernels_cuda.o DEPENDS "${kernels_cu}" DEPFILE kernels_cuda.d VERBATIM
    COMMAND "${DOCHOP_NVCC}" ${flags} "-I${CMAKE_SOURCE_DIR}/native" -MD -MF kernels_cuda.d -c "${kernels_cu}" -o kernels_cuda.o)

  target_sources(engine PRIVATE native/ops/cuda/card.cpp "${CMAKE_BINARY_DIR}/kernels_cuda.o")
  target_include_directories(engine SYSTEM PRIVATE "${cuda_headers}")
  target_link_libraries(engine PUBLIC "${LIBTORCH}/lib/libtorch_cuda.so" "${LIBTORCH}/lib/libc10_cuda.so" "${cudart}")

  # libtorch's wheel brings NCCL, and the CUDA libraries whose headers its NCCL group includes.
  file(GLOB nvidia_headers "${LIBTORCH}/../nvidia/*/include")
  if(EXISTS "${LIBTORCH}/../nvidia/nccl/include/nccl.h")
    target_compile_definitions(team PRIVATE USE_C10D_NCCL)
    target_include_directories(team SYSTEM PRIVATE "${cuda_headers}" "${cuda_headers}/cccl" ${nvidia_headers})
  endif()
else()
  target_sources(engine PRIVATE native/ops/cuda/absent.cpp)
endif()

if(CMAKE_JS_INC)
  file(GLOB addon_sources CONFIGURE_DEPENDS native/addon/*.cpp)
  add_library(dochop MODULE ${addon_sources})
  set_target_properties(dochop PROPERTIES PREFIX "" SUFFIX ".node" DEFINE_SYMBOL "" UNITY_BUILD ON)
  target_include_directories(dochop SYSTEM PRIVATE ${CMAKE_JS_INC})
  target_link_libraries(dochop PRIVATE team engine)
  # A worker thread may be ended in mid-callback, and node-addon-api would then abort the process.
  target_compile_definitions(dochop PRIVATE NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  target_precompile_headers(dochop REUSE_FROM engine)
endif()

if(EXISTS "${CMAKE_SOURCE_DIR}/native/test")
  file(GLOB test_sources CONFIGURE_DEPENDS native/test/*.cpp)
  add_executable(native_test ${test_sources})
  # Under cmake-js it is built only on request, so that installing stays quick. It takes a library's flags, so that it
  # can reuse the engine's precompiled header.
  set_target_properties(native_test PROPERTIES POSITION_INDEPENDENT_CODE OFF EXCLUDE_FROM_ALL "$<BOOL:${CMAKE_JS_INC}>")
  target_compile_options(native_test PRIVATE -fPIC)
  target_precompile_headers(native_test REUSE_FROM engine)
  target_link_libraries(native_test PRIVATE engine)
  # A misaligned vector crashes a card, so it crashes the stand-in too.
  set(as_device -Wno-unknown-pragmas -Wno-missing-field-initializers -fno-strict-aliasing -fsanitize=alignment,bounds
                -fsanitize-undefined-trap-on-error)
  set_source_files_properties(native/test/host_kernels.cpp native/test/host_thread.cpp PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS "${as_device}")

  enable_testing()
  get_property(isas GLOBAL PROPERTY DOCHOP_ISAS)
  foreach(isa ${isas})
    add_test(NAME ${isa} COMMAND native_test cpu)
    # Side by side, tests whose threads spin while they wait take twenty times as long.
    set_tests_properties(${isa} PROPERTIES ENVIRONMENT "DOCHOP_ISA=${isa};OMP_WAIT_POLICY=passive")
  endforeach()
  # Fibers are slow under the sanitizers, so those get the test that takes two trials of each kernel.
  add_test(NAME stand-in COMMAND native_test stand-in $<$<BOOL:${DOCHOP_SANITIZE}>:sanitizer>)
  set_tests_properties(stand-in PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
  add_test(NAME cuda COMMAND native_test cuda)
  set_tests_properties(${isas} cuda PROPERTIES SKIP_RETURN_CODE 77)
endif()
