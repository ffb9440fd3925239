#include "mullion/mpi/run/ranks.h"

#include <algorithm>
#include <new>
#include <utility>

#include "mullion/core/detail/text.h"

namespace mullion::detail {
namespace {

// MPI counts in `int`, so a longer message goes in several.
constexpr std::size_t most_message_bytes = std::size_t{1} << 30;

template <class Start>
void start_pieces(std::span<std::byte> bytes, std::vector<MPI_Request>& requests,
                  const Start& start) {
  for (std::size_t at = 0; at < bytes.size(); at += most_message_bytes) {
    start(bytes.data() + at, static_cast<int>(std::min(bytes.size() - at, most_message_bytes)),
          &requests.emplace_back());
  }
}

bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

// Its code as one byte, and then its message.
std::string encoded(const std::exception_ptr& failure) {
  const auto encode = [](ErrorCode code, const char* message) {
    return static_cast<char>(code) + std::string(message);
  };
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return encode(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return encode(ErrorCode::out_of_memory, "out of memory");
  } catch (const std::exception& error) {
    return encode(ErrorCode::kernel_fault, error.what());
  } catch (...) {
    return encode(ErrorCode::kernel_fault, "an exception of an unknown type was thrown");
  }
}

}  // namespace

Ranks::Ranks(MPI_Comm communicator) {
  if (!mpi_is_running())
    fail(ErrorCode::invalid_argument, "MPI is not running; call MPI_Init_thread");
  int between_groups = 0;
  if (communicator != MPI_COMM_NULL) MPI_Comm_test_inter(communicator, &between_groups);
  if (communicator == MPI_COMM_NULL || between_groups != 0) {
    fail(ErrorCode::invalid_argument, "the communicator is null, or is one between two groups");
  }
  MPI_Comm_dup(communicator, &communicator_);
  // If MPI itself fails, the ranks can no longer agree on anything.
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(communicator_, &own_);
  MPI_Comm_size(communicator_, &count_);
}

Ranks::~Ranks() {
  if (mpi_is_running()) MPI_Comm_free(&communicator_);
}

void Ranks::agree() {
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  const int first = static_cast<int>(least(failure ? own_ : count_));
  if (first == count_) return;
  std::string message = first == own_ ? encoded(failure) : "";
  broadcast(message, first);
  fail(static_cast<ErrorCode>(message[0]), "rank ", first, ": ", message.substr(1));
}

std::int64_t Ranks::least(std::int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MIN, communicator_);
  return value;
}

void Ranks::broadcast(std::string& bytes, int from) {
  int size = static_cast<int>(std::min(bytes.size(), most_message_bytes));
  MPI_Bcast(&size, 1, MPI_INT, from, communicator_);
  bytes.resize(size);
  MPI_Bcast(bytes.data(), size, MPI_BYTE, from, communicator_);
}

int Ranks::count_on_this_machine() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int count = 1;
  MPI_Comm_size(machine, &count);
  MPI_Comm_free(&machine);
  return count;
}

// Messages between two ranks arrive in order, so they need no tags.
void Ranks::receive(int from, std::span<std::byte> bytes) {
  start_pieces(bytes, requests_, [&](void* data, int size, MPI_Request* request) {
    MPI_Irecv(data, size, MPI_BYTE, from, 0, communicator_, request);
  });
}

void Ranks::send(int to, std::span<std::byte> bytes) {
  start_pieces(bytes, requests_, [&](void* data, int size, MPI_Request* request) {
    MPI_Isend(data, size, MPI_BYTE, to, 0, communicator_, request);
  });
}

void Ranks::poll() {
  int done = 0;
  MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
}

void Ranks::wait() {
  MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
  requests_.clear();
}

}  // namespace mullion::detail
