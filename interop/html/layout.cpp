#include "mullion/interop/html/layout.h"

#include <algorithm>
#include <map>

namespace mullion::detail {
namespace {

// Each item goes under the lowest that it reads; one that reads none, just over its first reader.
std::map<int, std::vector<int>> assign_rows(const std::vector<LayoutItem>& items) {
  const int count = static_cast<int>(items.size());
  std::vector<int> row(count);
  std::vector<int> first_reader(count, count);
  for (int item = 0; item < count; ++item) {
    for (const int source : items[item].above) row[item] = std::max(row[item], row[source] + 1);
    for (const int source : items[item].above) {
      first_reader[source] = std::min(first_reader[source], row[item]);
    }
  }
  std::map<int, std::vector<int>> rows;
  for (int item = 0; item < count; ++item) {
    const bool lowered = items[item].above.empty() && first_reader[item] < count;
    rows[lowered ? first_reader[item] - 1 : row[item]].push_back(item);
  }
  return rows;
}

double centre_of_sources(const LayoutItem& item, const std::vector<LayoutItem>& items) {
  double sum = 0;
  for (const int source : item.above) sum += items[source].rect.x + items[source].rect.width / 2;
  return item.above.empty() ? 0 : sum / static_cast<double>(item.above.size());
}

}  // namespace

Rect place_in_rows(std::vector<LayoutItem>& items, double gap) {
  for (int item = 0; item < std::ssize(items); ++item) {
    std::erase_if(items[item].above, [&](int source) { return source >= item; });
  }
  Rect whole;
  for (auto& [number, row] : assign_rows(items)) {
    std::stable_sort(row.begin(), row.end(), [&](int a, int b) {
      return centre_of_sources(items[a], items) < centre_of_sources(items[b], items);
    });
    double width = -gap;
    for (const int item : row) width += items[item].rect.width + gap;
    const double top = whole.height > 0 ? whole.height + gap : 0;
    double left = -width / 2;
    for (const int item : row) {
      Rect& rect = items[item].rect;
      rect.x = left;
      rect.y = top;
      left += rect.width + gap;
      whole.height = std::max(whole.height, top + rect.height);
    }
    whole.width = std::max(whole.width, width);
  }
  for (LayoutItem& item : items) item.rect.x += whole.width / 2;
  return whole;
}

}  // namespace mullion::detail
