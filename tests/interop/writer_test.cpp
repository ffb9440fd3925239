// Files appear whole or not at all. The command's tests cover full disks and interrupts.
#include <gtest/gtest.h>

#include "mullion/interop/tensor_file.h"
#include "tests/interop/folder.h"
#include "tests/support/errors.h"

namespace mullion::test {
namespace {

// Held in memory, and mapped.
constexpr std::int64_t written_sizes[] = {10, 3 << 20};

TEST(TensorWriter, TheOldFileStaysUntilTheCommit) {
  for (const std::int64_t size : written_sizes) {
    const Folder folder;
    const std::filesystem::path path = folder.write("a.npy", "old");
    TensorWriter writer(path, DType::u8, {size});
    View<std::uint8_t>(writer.view())(size - 1) = 7;
    writer.finish();
    EXPECT_EQ(content_of(path), "old");
    writer.commit();
    const Tensor loaded = load_tensor(path);
    EXPECT_EQ(loaded.view<std::uint8_t>().at({size - 1}), 7);
    EXPECT_EQ(files_in(folder.path()), Names{"a.npy"});
  }
}

TEST(TensorWriter, LeavesNothingIfItIsAbandoned) {
  const Folder folder;
  for (const std::int64_t size : written_sizes) {
    TensorWriter(folder / "a.npy", DType::u8, {size}).view();
    TensorWriter(folder / "b.npy", DType::u8, {size}).finish();
  }
  EXPECT_EQ(files_in(folder.path()), Names());
}

TEST(TensorWriter, FollowsALinkAndKeepsPermissions) {
  namespace fs = std::filesystem;
  const Folder folder;
  fs::permissions(folder.write("real.npy", "old"), fs::perms::owner_all);
  fs::create_symlink("real.npy", folder / "link.npy");
  TensorWriter(folder / "link.npy", DType::u8, {2}).commit();
  EXPECT_TRUE(fs::is_symlink(folder / "link.npy"));
  EXPECT_EQ(load_tensor(folder / "real.npy").shape(), Shape{2});
  EXPECT_EQ(fs::status(folder / "real.npy").permissions(), fs::perms::owner_all);
}

TEST(TensorWriter, SaysWhyItCannotWrite) {
  const Folder folder;
  const auto write = [&](const char* name, std::int64_t size) {
    return [&folder, name, size] { TensorWriter(folder / name, DType::u8, {size}).commit(); };
  };
  EXPECT_TRUE(throws(ErrorCode::io, {"a.npy", "1.0 EiB"}, write("a.npy", std::int64_t{1} << 60)));
  EXPECT_TRUE(throws(ErrorCode::io, {"missing/a.npy"}, write("missing/a.npy", 1)));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"a.txt", ".npy"}, write("a.txt", 1)));
  EXPECT_EQ(files_in(folder.path()), Names());
}

}  // namespace
}  // namespace mullion::test
