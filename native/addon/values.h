// Reads and writes JavaScript values. lib/engine/native.ts declares the shapes; a wrong one throws, never crashes.
#pragma once

#include <napi.h>

#include <cmath>
#include <limits>
#include <typeinfo>

#include "ops/tensor.h"

namespace dochop::addon {

class Reader {
 public:
  Reader(Napi::Value value, std::string name) : value_(value), name_(std::move(name)) {}

  Reader operator[](const char* key) const { return {as<Napi::Object>(value_.IsObject(), "an object").Get(key), key}; }
  bool absent() const { return value_.IsUndefined(); }

  bool flag() const { return as<Napi::Boolean>(value_.IsBoolean(), "a boolean"); }
  double number() const { return as<Napi::Number>(value_.IsNumber(), "a number"); }
  Napi::Function function() const { return as<Napi::Function>(value_.IsFunction(), "a function"); }
  std::string text() const { return as<Napi::String>(value_.IsString(), "a string"); }

  template <class T = int64_t>
  T integer(T least = std::numeric_limits<T>::min(), T most = std::numeric_limits<T>::max()) const {
    const double value = number();
    require(value == std::trunc(value) && std::abs(value) <= 0x1p53 && value >= least && value <= most, name_,
            " cannot be ", value);
    return T(value);
  }

  template <class T>
  T choice(std::initializer_list<std::pair<const char*, T>> choices) const {
    for (const auto& [label, meaning] : choices) {
      if (text() == label) return meaning;
    }
    fail<InputError>(name_, " cannot be \"", text(), '"');
  }

  template <class Read>
  auto list(const Read& read) const {
    const auto array = as<Napi::Array>(value_.IsArray(), "an array");
    std::vector<std::invoke_result_t<Read, Reader>> items;
    for (uint32_t i = 0; i < array.Length(); ++i) items.push_back(std::invoke(read, Reader(array.Get(i), name_)));
    return items;
  }

  template <class T>
  std::vector<T> numbers() const {
    if constexpr (std::is_integral_v<T>) return list([](const Reader& item) { return item.integer<T>(); });
    else return list([](const Reader& item) { return T(item.number()); });
  }

  // A copy of a Uint8Array or a Float32Array.
  template <class T>
  Tensor tensor() const {
    constexpr auto kind = std::is_same_v<T, float> ? napi_float32_array : napi_uint8_array;
    auto array = as<Napi::TypedArrayOf<T>>(
        value_.IsTypedArray() && value_.As<Napi::TypedArray>().TypedArrayType() == kind, "a typed array");
    // Not by libtorch, which would start a second team of threads. With more threads than cores, OpenMP lets them sleep
    // between operations, and decoding is a third slower.
    const Tensor copy = at::empty({int64_t(array.ElementLength())}, c10::CppTypeToScalarType<T>::value);
    std::copy_n(array.Data(), array.ElementLength(), copy.data_ptr<T>());
    return copy;
  }

  // The pointer inside a handle. Emptying it disposes of the handle; work in flight has its own copy.
  template <class T>
  std::shared_ptr<T>& handle() const {
    const napi_type_tag tag = tag_of<T>();
    const auto external = as<Napi::External<std::shared_ptr<T>>>(value_.IsExternal(), "a handle");
    require(external.CheckTypeTag(&tag), name_, " is a handle of another kind");
    require<Error>(*external.Data() != nullptr, "the ", name_, " has been disposed");
    return *external.Data();
  }

  template <class T>
  static napi_type_tag tag_of() {
    return {0x646f63686f70, typeid(T).hash_code()};
  }

 private:
  template <class T>
  T as(bool is_one, const char* kind) const {
    require(is_one, name_, " must be ", kind);
    return value_.As<T>();
  }

  Napi::Value value_;
  std::string name_;
};

// `bytes` tells the garbage collector what the handle holds.
template <class T>
Napi::Value make_handle(Napi::Env env, std::shared_ptr<T> pointer, int64_t bytes = 0) {
  Napi::MemoryManagement::AdjustExternalMemory(env, bytes);
  auto external = Napi::External<std::shared_ptr<T>>::New(env, new std::shared_ptr<T>(std::move(pointer)),
                                                          [bytes](Napi::Env owner, std::shared_ptr<T>* held) {
                                                            delete held;
                                                            Napi::MemoryManagement::AdjustExternalMemory(owner, -bytes);
                                                          });
  const napi_type_tag tag = Reader::tag_of<T>();
  external.TypeTag(&tag);
  return external;
}

inline Napi::Value make_object(Napi::Env env, std::initializer_list<std::pair<const char*, Napi::Value>> fields) {
  Napi::Object object = Napi::Object::New(env);
  for (const auto& [key, value] : fields) object.Set(key, value);
  return object;
}

template <class Items, class Make>
Napi::Value make_list(Napi::Env env, const Items& items, const Make& make) {
  Napi::Array array = Napi::Array::New(env);
  uint32_t index = 0;
  for (const auto& item : items) array.Set(index++, make(item));
  return array;
}

template <class T>
Napi::Value make_numbers(Napi::Env env, const std::vector<T>& values) {
  return make_list(env, values, [](T value) { return double(value); });
}

// A typed array with a copy of a contiguous CPU tensor's bytes.
template <class T>
Napi::Value make_array(Napi::Env env, const Tensor& tensor) {
  auto array = Napi::TypedArrayOf<T>::New(env, tensor.nbytes() / sizeof(T));
  std::copy_n(static_cast<const T*>(tensor.const_data_ptr()), array.ElementLength(), array.Data());
  return array;
}

}  // namespace dochop::addon
