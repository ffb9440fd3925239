// The first rank makes each output under a hidden name, at its full size. All ranks write their
// blocks into it. Only when every one has succeeded does the first put the files in place.
#include "cli/mpi/run_on_ranks.h"

#include <fcntl.h>
#include <unistd.h>

#include <deque>

#include "cli/job.h"
#include "cli/memory_budget.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "mullion/core/detail/owned_box.h"
#include "mullion/interop/io/array_file.h"
#include "mullion/interop/tensor/pending_tensor.h"
#include "mullion/mpi/distributed.h"
#include "mullion/mpi/run/ranks.h"
#include "mullion/scheduler/ranks/division.h"

namespace mullion::cli {
namespace {

using detail::fail;
using detail::quote;

class LoopProgress final : public Observer {
 public:
  void loop_progress(int /*step*/, std::int64_t done, std::int64_t count) override {
    progress_.show(static_cast<double>(done) / static_cast<double>(count));
  }

 private:
  Progress progress_{"Running"};
};

class RankJob {
 public:
  explicit RankJob(const Arguments& args) : args_(args), ranks_(MPI_COMM_WORLD) {}

  void run() {
    ranks_.together([&] { open(); });
    DistributedOptions options = {.plan = job_->options, .boxes = outputs_->boxes};
    options.plan.threads = args_.threads;  // With 0, the ranks on a machine share out its cores.
    DistributedExecutor executor(MPI_COMM_WORLD, job_->graph, options);
    ranks_.together([&] { read_blocks(executor); });
    ranks_.together([&] { create_files(); });
    std::vector<std::string> hidden(outputs_->files.size());
    for (std::size_t k = 0; k < hidden.size(); ++k) {
      if (ranks_.own() == 0) hidden[k] = files_[k].hidden_name();
      ranks_.broadcast(hidden[k], 0);
    }
    LoopProgress progress;
    executor.run(inputs_, results_, {.observer = &progress});
    ranks_.together([&] {
      for (std::size_t k = 0; k < hidden.size(); ++k) write_block(k, hidden[k]);
    });
    ranks_.together([&] {
      std::vector<detail::PendingFile*> all;
      for (detail::PendingFile& file : files_) all.push_back(&file);
      detail::commit_together(all);
    });
  }

 private:
  void open() {
    if (args_.trace) fail(ErrorCode::unsupported, "--trace follows one process; use `mullion run`");
    if (args_.memory) budget_.emplace(*args_.memory);
    job_.emplace(load_job(args_));
    outputs_.emplace(args_, job_->graph);
    if (ranks_.own() == 0) print_warnings(plan(job_->graph, job_->options));
    for (const OutputFile& file : outputs_->files) {
      if (detail::names_npy(file.path)) continue;
      fail(ErrorCode::unsupported, quote(file.path.native()),
           ": ranks can share only a .npy file; use `mullion run` for others");
    }
  }

  // A rank holds its blocks whole, so --memory can only refuse.
  void check_budget(const DistributedExecutor& executor) const {
    std::int64_t bytes = budget_->overhead(0);
    for (const std::vector<Value>& values : {job_->graph.inputs(), job_->graph.outputs()}) {
      for (const Value& value : values) {
        bytes += volume(executor.block(value.name())) * size_of(value.type().dtype);
      }
    }
    bytes += executor.workspace_bytes();
    if (bytes <= budget_->bytes()) return;
    fail(ErrorCode::limit, "its share takes ", detail::byte_size(bytes), ", but --memory is ",
         detail::byte_size(budget_->bytes()), "; use more ranks");
  }

  Box stored_box(const OutputFile& file) const {
    const auto box = outputs_->boxes.find(file.name);
    return box != outputs_->boxes.end() ? box->second : box_of(file.shape);
  }

  void read_blocks(const DistributedExecutor& executor) {
    if (budget_) check_budget(executor);
    for (const Value& input : job_->graph.inputs()) {
      const std::unique_ptr<Source> source = job_->inputs.source(input);
      if (source->format().forwards) {
        fail(ErrorCode::unsupported, "input ", quote(input.name()),
             ": its file can only be read from the start; ranks need a .npy file");
      }
      const AnyView block =
          inputs_.emplace_back(memory_.emplace_back(input.type(), executor.block(input)).view());
      if (!is_empty(block.box())) source->read(block);
    }
    for (const OutputFile& file : outputs_->files) {
      const Box block = detail::clamped(executor.block(file.name), stored_box(file));
      results_.push_back(memory_.emplace_back(file.type, block).view());
    }
  }

  void create_files() {
    if (ranks_.own() != 0) return;
    outputs_->create_folders();
    for (const OutputFile& output : outputs_->files) {
      detail::with_path(output.path, [&] {
        detail::PendingFile& file = files_.emplace_back(output.path);
        if (file.is_stream()) fail(ErrorCode::unsupported, "ranks cannot share a pipe or a device");
        const std::string preamble = detail::npy_preamble(output.type.dtype, output.shape);
        file.reserve(std::ssize(preamble) + detail::dense_bytes(output.type.dtype, output.shape));
        file.append(preamble);
        file.finish();
      });
    }
  }

  void write_block(std::size_t index, const std::string& hidden) {
    const OutputFile& output = outputs_->files[index];
    const AnyView block = results_[index];
    if (is_empty(block.box())) return;
    detail::with_path(output.path, [&] {
      detail::Descriptor file(::open(hidden.c_str(), O_WRONLY | O_CLOEXEC));
      if (!file) detail::fail_system(ErrorCode::io, "find it in a folder that all ranks share");
      detail::write_array(file.get(),
                          std::ssize(detail::npy_preamble(output.type.dtype, output.shape)),
                          stored_box(output), block);
      detail::sync_file(file.get());
      if (!file.reset()) detail::fail_system(ErrorCode::io, "write it");
    });
  }

  const Arguments& args_;
  detail::Ranks ranks_;
  std::optional<MemoryBudget> budget_;
  std::optional<Job> job_;
  std::optional<Outputs> outputs_;
  std::vector<detail::OwnedBox> memory_;
  std::vector<AnyView> inputs_;
  std::vector<AnyView> results_;
  std::deque<detail::PendingFile> files_;  // On the first rank.
};

}  // namespace

void run_on_ranks(const Arguments& args) { RankJob(args).run(); }

}  // namespace mullion::cli
