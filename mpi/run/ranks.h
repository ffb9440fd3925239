// All that the engine asks of MPI, on a communicator of its own.
//
// A rank that fails does not leave. It stops computing, but goes on sending and receiving, so that
// nobody waits for it. At the next `agree`, every rank learns of the failure and throws.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <vector>

namespace mullion::detail {

class Ranks {
 public:
  explicit Ranks(MPI_Comm communicator);
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  int own() const { return own_; }
  int count() const { return count_; }

  // Does the work unless this rank has failed, and keeps what it throws.
  template <class Work>
  void attempt(const Work& work) {
    try {
      if (!failure_) work();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  // These are collective. The first throws the failure of the lowest rank that has one.
  void agree();
  template <class Work>
  void together(const Work& work) {
    attempt(work);
    agree();
  }
  std::int64_t least(std::int64_t value);
  void broadcast(std::string& bytes, int from);
  int count_on_this_machine();

  // The bytes belong to MPI until `wait` returns. `poll` lets them move on meanwhile.
  void receive(int from, std::span<std::byte> bytes);
  void send(int to, std::span<std::byte> bytes);
  void poll();
  void wait();

 private:
  MPI_Comm communicator_ = MPI_COMM_NULL;
  int own_ = 0;
  int count_ = 1;
  std::vector<MPI_Request> requests_;
  std::exception_ptr failure_;
};

}  // namespace mullion::detail
