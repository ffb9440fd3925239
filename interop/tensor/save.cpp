#include <cstring>
#include <optional>

#include "mullion/core/detail/math.h"
#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/tensor/formats.h"
#include "mullion/interop/tensor_file.h"

namespace mullion {

bool detail::saves_as_png(const std::filesystem::path& path, const Type& type, const Shape& shape) {
  const std::string name = lower_case(path.filename().native());
  if (name.ends_with(".npy")) return false;
  if (!name.ends_with(".png")) {
    fail(ErrorCode::invalid_argument, "a tensor is saved to a .npy or a .png file");
  }
  expect_png_can_hold(type.dtype, shape);
  return true;
}

struct TensorWriter::State {
  void open(const Type& type, const Shape& shape) {
    png = detail::saves_as_png(path, type, shape);
    const std::int64_t size = detail::dense_bytes(type.dtype, shape);
    // Small files are opened late, so that thousands of them need no more than one descriptor.
    if (!png && size >= detail::map_threshold) mapped = file.emplace(path).mappable();
    if (!mapped) {
      tensor = Tensor(type, shape);
      return;
    }
    const std::string preamble = detail::npy_preamble(type.dtype, shape);
    const std::shared_ptr<void> mapping =
        file->map(detail::checked_add(std::ssize(preamble), size));
    std::memcpy(mapping.get(), preamble.data(), preamble.size());
    char* elements = static_cast<char*>(mapping.get()) + preamble.size();
    tensor = Tensor(AnyView(elements, type, shape), mapping);
  }

  void finish() {
    if (finished) return;
    const AnyView view = tensor.view();
    if (!mapped) file.emplace(path);  // Afresh, in case an earlier attempt failed halfway.
    if (png) {
      file->append(detail::encode_png(view));
    } else if (!mapped) {
      file->append(detail::npy_preamble(view.dtype(), view.shape()));
      const std::size_t size = detail::dense_bytes(view.dtype(), view.shape());
      file->append({static_cast<const char*>(view.data()), size});
    }
    file->finish();
    finished = true;
  }

  std::filesystem::path path;
  std::optional<detail::PendingFile> file;
  Tensor tensor;
  bool png = false;
  bool mapped = false;
  bool finished = false;
};

TensorWriter::TensorWriter(const std::filesystem::path& path, const Type& type, const Shape& shape)
    : state_(std::make_unique<State>()) {
  state_->path = path;
  detail::with_path(path, [&] { state_->open(type, shape); });
}

TensorWriter::TensorWriter(TensorWriter&&) noexcept = default;
TensorWriter& TensorWriter::operator=(TensorWriter&&) noexcept = default;
TensorWriter::~TensorWriter() = default;

TensorWriter::State& TensorWriter::state() const {
  if (!state_) detail::fail(ErrorCode::invalid_argument, "this TensorWriter was moved from");
  return *state_;
}

AnyView TensorWriter::view() const { return state().tensor.view(); }

void TensorWriter::finish() {
  detail::with_path(state().path, [&] { state_->finish(); });
}

void TensorWriter::commit() {
  finish();
  detail::with_path(state_->path, [&] { state_->file->commit(); });
}

void save_tensor(const std::filesystem::path& path, const AnyView& view) {
  TensorWriter writer(path, view.type(), view.shape());
  copy(writer.view(), view);
  writer.commit();
}

}  // namespace mullion
