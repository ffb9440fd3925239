// The files of --input. Each is opened once, when it is first needed, so it may be a pipe. Errors
// name the input.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "mullion/interop/tensor/opened_tensor.h"
#include "mullion/windows/graph.h"

namespace mullion::cli {

using Files = std::map<std::string, std::filesystem::path>;  // By tensor name.

class Inputs {
 public:
  Inputs(Files files, const TensorFileOptions& options, detail::InputFile::Pipes pipes)
      : files_(std::move(files)), options_(options), pipes_(pipes) {}

  const Files& files() const { return files_; }
  // For an input that an import has turned into a constant.
  void forget(const std::string& name);

  // These two are for building the graph. The first reads only the file's header.
  Shape shape(const std::string& name, const detail::Wanted& wanted);
  AnyView values(const std::string& name, const detail::Wanted& wanted);

  // One of these, once, for each input of the graph. A source must not outlive this.
  Tensor load(const Value& input);
  std::unique_ptr<Source> source(const Value& input);

 private:
  template <class Work>
  auto with_file(const std::string& name, const Work& work);
  // What `values` has loaded, if it fits. Refuses an input that has no file.
  Tensor* loaded(const Value& input);

  Files files_;
  TensorFileOptions options_;
  detail::InputFile::Pipes pipes_;
  std::map<std::string, detail::OpenedTensor> opened_;
  std::map<std::string, Tensor> loaded_;
};

}  // namespace mullion::cli
