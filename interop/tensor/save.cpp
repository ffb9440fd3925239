#include <array>
#include <cstring>
#include <utility>

#include "mullion/core/detail/math.h"
#include "mullion/interop/tensor/formats.h"
#include "mullion/interop/tensor/pending_tensor.h"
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

namespace detail {

PendingTensor::PendingTensor(std::filesystem::path path, const Type& type, const Shape& shape)
    : path_(std::move(path)) {
  with_path(path_, [&] { open(type, shape); });
}

void PendingTensor::open(const Type& type, const Shape& shape) {
  png_ = saves_as_png(path_, type, shape);
  const std::int64_t size = dense_bytes(type.dtype, shape);
  // Small files are opened late, so that thousands of them need no more than one descriptor.
  if (png_ || size < map_threshold) {
    tensor_ = Tensor(type, shape);
    return;
  }
  const std::string preamble = npy_preamble(type.dtype, shape);
  std::shared_ptr<void> memory;
  if (write_target(path_).kind != WriteTarget::Kind::stream) {
    memory = file_.emplace(path_).map(checked_add(std::ssize(preamble), size));
  }
  mapped_ = memory != nullptr;
  if (mapped_) {
    std::memcpy(memory.get(), preamble.data(), preamble.size());
  } else {
    memory = allocate_or_spill(size);
  }
  char* elements = static_cast<char*>(memory.get()) + (mapped_ ? preamble.size() : 0);
  tensor_ = Tensor(AnyView(elements, type, shape), memory);
}

void PendingTensor::write() {
  const AnyView view = tensor_.view();
  if (!mapped_) file_.emplace(path_);  // Afresh, in case an earlier attempt failed halfway.
  if (png_) {
    file_->append(encode_png(view));
  } else if (!mapped_) {
    file_->append(npy_preamble(view.dtype(), view.shape()));
    const std::size_t size = dense_bytes(view.dtype(), view.shape());
    file_->append({static_cast<const char*>(view.data()), size});
  }
  file_->finish();
}

PendingFile* PendingTensor::finish() {
  if (!finished_) with_path(path_, [&] { write(); });
  finished_ = true;
  return &*file_;
}

}  // namespace detail

struct TensorWriter::State : detail::PendingTensor {
  using PendingTensor::PendingTensor;
};

TensorWriter::TensorWriter(const std::filesystem::path& path, const Type& type, const Shape& shape)
    : state_(std::make_unique<State>(path, type, shape)) {}

TensorWriter::TensorWriter(TensorWriter&&) noexcept = default;
TensorWriter& TensorWriter::operator=(TensorWriter&&) noexcept = default;
TensorWriter::~TensorWriter() = default;

TensorWriter::State& TensorWriter::state() const {
  if (!state_) detail::fail(ErrorCode::invalid_argument, "this TensorWriter was moved from");
  return *state_;
}

AnyView TensorWriter::view() const { return state().view(); }

void TensorWriter::finish() { state().finish(); }

void TensorWriter::commit() { detail::commit_together(std::array{state().finish()}); }

void save_tensor(const std::filesystem::path& path, const AnyView& view) {
  TensorWriter writer(path, view.type(), view.shape());
  copy(writer.view(), view);
  writer.commit();
}

}  // namespace mullion
