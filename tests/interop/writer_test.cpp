// Files appear whole or not at all. The command's tests cover full disks and interrupts.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "mullion/interop/io/pending_file.h"
#include "mullion/interop/tensor_file.h"
#include "tests/interop/failing_call.h"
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

TEST(TensorWriter, FollowsLinksThatDangle) {
  namespace fs = std::filesystem;
  const Folder folder;
  fs::create_directory(folder / "sub");
  fs::create_symlink("sub/next", folder / "link.npy");
  fs::create_symlink("../real.npy", folder / "sub/next");
  TensorWriter(folder / "link.npy", DType::u8, {2}).commit();
  EXPECT_TRUE(fs::is_symlink(folder / "link.npy") && fs::is_symlink(folder / "sub/next"));
  EXPECT_EQ(load_tensor(folder / "real.npy").shape(), Shape{2});
  fs::create_symlink("loop.npy", folder / "loop.npy");
  EXPECT_TRUE(throws(ErrorCode::io, {"loop.npy"},
                     [&] { TensorWriter(folder / "loop.npy", DType::u8, {2}).commit(); }));
  EXPECT_TRUE(fs::is_symlink(folder / "loop.npy"));
}

TEST(TensorWriter, RefusesAReadOnlyFile) {
  const Folder folder;
  const std::filesystem::path path = folder.write("a.npy", "old");
  std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  for (const std::int64_t size : written_sizes) {
    EXPECT_TRUE(throws(ErrorCode::io, {"a.npy", "read-only"},
                       [&] { TensorWriter(path, DType::u8, {size}).commit(); }));
  }
  EXPECT_EQ(content_of(path), "old");
}

TEST(TensorWriter, NeedsNoMappingOfItsFile) {
  const Folder folder;
  constexpr std::int64_t size = written_sizes[1];
  const auto round_trip = [&] {
    TensorWriter writer(folder / "a.npy", DType::u8, {size});
    View<std::uint8_t>(writer.view())(size - 1) = 7;
    writer.commit();
    const Tensor loaded = load_tensor(folder / "a.npy");
    EXPECT_EQ(loaded.view<std::uint8_t>().at({size - 1}), 7);
    EXPECT_EQ(std::filesystem::file_size(folder / "a.npy"), size + 128);
  };
  // A file system that refuses shared mappings, and one that refuses all.
  for (const std::uint32_t spared : {MAP_PRIVATE, MAP_ANONYMOUS}) {
    if (!with_failing_call({SYS_mmap, ENODEV, 3, spared}, round_trip)) GTEST_SKIP();
  }
}

TEST(TensorWriter, AFileThatCannotBeSyncedReplacesNothing) {
  const Folder folder;
  const std::filesystem::path path = folder.write("a.npy", "old");
  const auto write = [&] { TensorWriter(path, DType::u8, {2}).commit(); };
  const auto expect_failure = [&] { EXPECT_TRUE(throws(ErrorCode::io, {"a.npy"}, write)); };
  if (!with_failing_call({SYS_fsync, EIO}, expect_failure)) GTEST_SKIP();
  EXPECT_EQ(content_of(path), "old");
  with_failing_call({SYS_fsync, EINVAL}, write);  // The file system has no such thing.
  EXPECT_EQ(load_tensor(path).shape(), Shape{2});
}

TEST(PendingFiles, AFailedRenameTakesBackThoseBeforeIt) {
  const Folder folder;
  {
    detail::PendingFile replacing(folder.write("a", "old"));
    detail::PendingFile fresh(folder / "b");
    detail::PendingFile blocked(folder / "c");
    replacing.append("new");
    std::filesystem::create_directory(folder / "c");
    EXPECT_TRUE(throws(ErrorCode::io, {"/c"}, [&] {
      detail::commit_together(std::array{&replacing, &fresh, &blocked});
    }));
  }
  EXPECT_EQ(content_of(folder / "a"), "old");
  EXPECT_EQ(files_in(folder.path()), (Names{"a", "c"}));
}

}  // namespace
}  // namespace mullion::test
