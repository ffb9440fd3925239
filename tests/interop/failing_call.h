// Stands in for a file system that refuses something: a system call fails, on one thread only.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <future>
#include <iterator>

namespace mullion::test {

// The call fails with `error`, unless this argument of it has any of the bits in `spared`.
struct FailingCall {
  std::uint32_t number;
  std::uint32_t error;
  std::uint32_t argument = 0;
  std::uint32_t spared = 0;
};

// False, without calling `work`, if the system has no such filters.
template <class Work>
bool with_failing_call(const FailingCall& call, const Work& work) {
  const std::uint32_t argument = offsetof(seccomp_data, args) + std::size_t{8} * call.argument;
  sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call.number, 0, 3),
                        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
                        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, call.spared, 1, 0),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | call.error),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program = {std::size(code), code};
  return std::async(std::launch::async,
                    [&] {
                      if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                          ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
                        return false;
                      }
                      work();
                      return true;
                    })
      .get();
}

}  // namespace mullion::test
