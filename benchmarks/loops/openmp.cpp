#include "benchmarks/loops/openmp.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "mullion/core/tensor.h"

namespace mullion::bench {
namespace {

// A copy of a tensor with zeros around it, in the same kind of memory that Mullion gets.
class GhostedGrid {
 public:
  GhostedGrid(const AnyView& from, std::int64_t ghosts) {
    const Padding padding = Padding::filled(from.rank(), {ghosts, ghosts});
    memory_ = std::make_shared<Tensor>(from.type(), shape_of(grow(from.box(), padding)));
    view_ = memory_->view().tile(Index::filled(from.rank(), ghosts), from.shape());
    copy(view_, from);
  }

  const AnyView& view() const { return view_; }
  template <class T>
  T* data() const {
    return static_cast<T*>(view_.mutable_data());
  }

 private:
  std::shared_ptr<Tensor> memory_;
  AnyView view_;
};

struct Grids {
  GhostedGrid now;
  GhostedGrid other;
  GhostedGrid fixed;
};

// Fills the ghosts that repeat row y.
template <bool Wraps, class T>
void fill_ghosts(T* grid, std::int64_t y, std::int64_t rows, std::int64_t columns) {
  const std::int64_t pitch = columns + 2;
  T* row = grid + y * pitch;
  row[-1] = row[Wraps ? columns - 1 : 0];
  row[columns] = row[Wraps ? 0 : columns - 1];
  if (y == 0) std::copy_n(row, columns, grid + (Wraps ? rows : -1) * pitch);
  if (y == rows - 1) std::copy_n(row, columns, grid + (Wraps ? -1 : rows) * pitch);
}

// `update(centre, neighbours, fixed)` gives an element.
template <bool Wraps, class T, class Update>
void five_points(Grids& grids, std::int64_t steps, int threads, Update update) {
  const std::int64_t rows = grids.now.view().shape()[0];
  const std::int64_t columns = grids.now.view().shape()[1];
  const std::int64_t pitch = columns + 2;
  T* now = grids.now.data<T>();
  T* next = grids.other.data<T>();
  const T* fixed = grids.fixed.data<T>();
  for (std::int64_t y = 0; y < rows; ++y) fill_ghosts<Wraps>(now, y, rows, columns);
#pragma omp parallel num_threads(threads) firstprivate(now, next)
  for (std::int64_t step = 0; step < steps; ++step) {
#pragma omp for schedule(static)
    for (std::int64_t y = 0; y < rows; ++y) {
      const T* u = now + y * pitch;
      const T* f = fixed + y * columns;
      T* out = next + y * pitch;
#pragma omp simd
      for (std::int64_t x = 0; x < columns; ++x) {
        out[x] = update(u[x], u[x - pitch] + u[x - 1] + u[x + 1] + u[x + pitch], f[x]);
      }
      fill_ghosts<Wraps>(next, y, rows, columns);
    }
    std::swap(now, next);
  }
  if (steps % 2 != 0) std::swap(grids.now, grids.other);
}

// The next field is written over the one before the present.
void wave(Grids& grids, std::int64_t steps, int threads) {
  const Shape shape = grids.now.view().shape();
  const std::int64_t columns = shape[2];
  const std::int64_t plane = grids.now.view().strides()[0];
  const std::int64_t pitch = grids.now.view().strides()[1];
  auto* now = grids.now.data<float>();
  auto* before = grids.other.data<float>();
#pragma omp parallel num_threads(threads) firstprivate(now, before)
  for (std::int64_t step = 0; step < steps; ++step) {
#pragma omp for schedule(static)
    for (std::int64_t z = 0; z < shape[0]; ++z) {
      for (std::int64_t y = 0; y < shape[1]; ++y) {
        const float* u = now + z * plane + y * pitch;
        float* out = before + z * plane + y * pitch;
#pragma omp simd
        for (std::int64_t x = 0; x < columns; ++x) {
          const auto ring = [&](std::int64_t r) {
            return u[x - r * plane] + u[x + r * plane] + u[x - r * pitch] + u[x + r * pitch] +
                   u[x - r] + u[x + r];
          };
          out[x] =
              2 * u[x] - out[x] + 0.1F * (4.0F / 3 * ring(1) - 1.0F / 12 * ring(2) - 7.5F * u[x]);
        }
      }
    }
    std::swap(now, before);
  }
  if (steps % 2 != 0) std::swap(grids.now, grids.other);
}

void heat(Grids& grids, std::int64_t steps, int threads) {
  five_points<false, float>(grids, steps, threads, [](float u, float around, float /*f*/) {
    return u + 0.2F * (around - 4 * u);
  });
}

void jacobi(Grids& grids, std::int64_t steps, int threads) {
  five_points<true, double>(grids, steps, threads, [](double /*u*/, double around, double f) {
    return 0.25 * around + f;
  });
}

}  // namespace

PlainSolver plain_solver(std::string_view name, std::span<const AnyView> inputs, std::int64_t steps,
                         int threads) {
  const bool is_wave = name.starts_with("loop_wave3d");
  const auto solve = is_wave ? wave : name.starts_with("loop_heat2d") ? heat : jacobi;
  const std::int64_t ghosts = is_wave ? 2 : 1;
  const auto grids = std::make_shared<Grids>(
      Grids{{inputs.front(), ghosts}, {inputs.back(), ghosts}, {inputs.back(), 0}});
  return {[=] { solve(*grids, steps, threads); },
          [=](std::span<const AnyView> outputs) {
            copy(outputs[0], grids->now.view());
            if (is_wave) copy(outputs[1], grids->other.view());
          }};
}

}  // namespace mullion::bench
