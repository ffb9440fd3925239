// Memory that faults, for the mistakes that leave no trace in a kernel's results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "mullion/core/detail/alignment.h"
#include "mullion/core/view.h"

namespace mullion::detail {

// A read-only copy of a view, which lies right against a page that cannot be read:
//
//   Side::end     fence | ....row0row1row2 | fence
//   and by rows   fence | ....row0 | fence | ....row1 | fence | ....row2 | fence
//
// With Side::start the gaps come after the rows. An alignment may leave less than itself between a
// row's end and the fence.
class Fenced {
 public:
  enum class Side : std::uint8_t { end, start };
  // A view with more rows than this is fenced only as a whole.
  static constexpr std::int64_t max_rows = 32;

  Fenced(const AnyView& values, Alignment rows, Side side, bool by_rows);
  Fenced(Fenced&&) noexcept = default;
  ~Fenced();

  const AnyView& view() const { return view_; }
  bool has_fence_at(std::intptr_t address) const;

 private:
  // Pens that can be written, with a fence of one page between them and a wide one at each end.
  struct Pens {
    std::int64_t count = 0;
    std::int64_t bytes = 0;  // Of each.
    struct Unmap {
      std::size_t length;
      void operator()(std::byte* start) const;
    };
    std::unique_ptr<std::byte, Unmap> memory;

    std::int64_t pitch() const;
    std::byte* start(std::int64_t pen) const;
  };

  static std::span<Pens> spare_pens();
  static Pens take_pens(std::int64_t count, std::int64_t bytes);

  Pens pens_;
  AnyView view_;
};

// Makes `View::operator()` fault on these views whenever it is given the wrong number of indices.
void trap_miscounts(std::span<AnyView> views);
// Which of `count` such views a fault at this address comes from, if any.
std::optional<std::size_t> miscounted_view(std::intptr_t address, std::size_t count);

}  // namespace mullion::detail
