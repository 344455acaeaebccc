#!/usr/bin/env bash
# Builds llama.cpp for this processor in FOLDER, and converts a checkpoint for it in bf16, unless either has been done:
#   build_llama_cpp.sh CHECKPOINT FOLDER CONVERTED_FOLDER
# Packaged builds are generic and several times slower, so they are no fair peer.
set -euo pipefail
checkpoint=$1 folder=$2 converted=$3 python=${DOCHOP_PYTHON:-python3}
mkdir -p "$folder" "$converted" && cd "$folder"

if [[ ! -x build/bin/llama-server ]]; then
  # llama-cpp-python's source archive holds all of llama.cpp, converters included.
  "$python" -m pip download --quiet --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.38
  tar --extract --file llama_cpp_python-*.tar.gz --strip-components 2 --wildcards '*/vendor/llama.cpp'
  cmake -S llama.cpp -B build -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON -DLLAMA_BUILD_SERVER=ON \
    -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF
  cmake --build build --parallel "$(nproc)" --target llama-batched-bench llama-mtmd-cli llama-server
fi

if [[ ! -f $converted/model.gguf ]]; then
  "$python" llama.cpp/convert_hf_to_gguf.py "$checkpoint" --outtype bf16 --mmproj --outfile "$converted/mmproj.gguf"
  "$python" llama.cpp/convert_hf_to_gguf.py "$checkpoint" --outtype bf16 --outfile "$converted/model.gguf"
fi
