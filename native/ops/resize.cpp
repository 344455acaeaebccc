#include "ops/resize.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <numbers>
#include <numeric>

namespace dochop::ops {
namespace {

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double radius(Filter filter) { return filter == Filter::kLanczos ? 3 : 2; }

double response(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= radius(filter)) return 0;
  if (filter == Filter::kLanczos) return sinc(x) * sinc(x / 3);
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;  // Keys' cubic, a = -1/2
}

// The inputs that make one output.
struct Window {
  int64_t first;
  std::vector<double> weights;
};

std::vector<Window> find_windows(int64_t inputs, int64_t outputs, Filter filter) {
  const double scale = double(inputs) / outputs, stretch = std::max(scale, 1.), reach = radius(filter) * stretch;
  std::vector<Window> windows;
  for (int64_t i = 0; i < outputs; ++i) {
    const double centre = (i + 0.5) * scale;
    Window window{std::max<int64_t>(centre - reach + 0.5, 0), {}};
    for (int64_t j = window.first; j < std::min<int64_t>(centre + reach + 0.5, inputs); ++j) {
      window.weights.push_back(response(filter, (j + 0.5 - centre) / stretch));
    }
    const double total = std::accumulate(window.weights.begin(), window.weights.end(), 0.);
    for (double& weight : window.weights) weight /= total;
    windows.push_back(std::move(window));
  }
  return windows;
}

// The most fraction bits with which every weight still fits an int16.
int fraction_bits(const std::vector<Window>& windows) {
  double largest = 0;
  for (const Window& window : windows) largest = std::max(largest, std::ranges::max(window.weights));
  int bits = 0;
  while (bits < 22 && std::lround(std::ldexp(largest, bits + 1)) <= INT16_MAX) ++bits;
  return bits;
}

// Resizes the first dimension. Each output row is then a weighted sum of whole rows, which vectorises.
Tensor resize_rows(const Tensor& pixels, int64_t height, Filter filter) {
  if (pixels.size(0) == height) return pixels;
  const std::vector<Window> windows = find_windows(pixels.size(0), height, filter);
  const int bits = fraction_bits(windows);
  const int64_t length = pixels.size(1) * 3;
  const Tensor out = at::empty({height, pixels.size(1), 3}, at::kByte);
  at::parallel_for(0, height, 16, [&, length, bits](int64_t begin, int64_t end) {
    std::vector<int32_t> sums;
    for (int64_t y = begin; y < end; ++y) {
      sums.assign(length, 1 << (bits - 1));
      const uint8_t* row = pixels.const_data_ptr<uint8_t>() + windows[y].first * length;
      for (const double exact : windows[y].weights) {
        const int16_t weight = std::lround(std::ldexp(exact, bits));
        std::transform(row, row + length, sums.begin(), sums.begin(),
                       [=](uint8_t x, int32_t sum) { return sum + weight * x; });
        row += length;
      }
      std::ranges::transform(sums, out.data_ptr<uint8_t>() + y * length,
                             [=](int32_t sum) { return std::clamp(sum >> bits, 0, 255); });
    }
  });
  return out;
}

Tensor turn(const Tensor& pixels) {
  struct Pixel {
    uint8_t channels[3];
  };
  constexpr int64_t kStrip = 32;
  const int64_t height = pixels.size(0), width = pixels.size(1);
  const Tensor out = at::empty({width, height, 3}, at::kByte);
  const auto* source = static_cast<const Pixel*>(pixels.const_data_ptr());
  auto* target = static_cast<Pixel*>(out.data_ptr());
  at::parallel_for(0, width, kStrip, [=](int64_t begin, int64_t end) {
    for (int64_t strip = 0; strip < height; strip += kStrip) {
      for (int64_t x = begin; x < end; ++x) {
        for (int64_t y = strip; y < std::min(strip + kStrip, height); ++y)
          target[x * height + y] = source[y * width + x];
      }
    }
  });
  return out;
}

}  // namespace

Tensor resize(const Tensor& pixels, int64_t height, int64_t width, Filter filter) {
  // Width first: each pass rounds to bytes, so the order shows in the result.
  return resize_rows(pixels.size(1) == width ? pixels : turn(resize_rows(turn(pixels), width, filter)), height, filter);
}

}  // namespace dochop::ops
