// A map that any thread may use, and that forgets what was used longest ago once it is too large.
// What it forgets lives on for as long as a plan holds it.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace mullion::detail {

// A value has `bytes()`.
template <class T>
class BoundedCache {
 public:
  explicit BoundedCache(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  // Threads that miss at the same time each call `make`, without the lock.
  template <class Make>
  std::shared_ptr<const T> find(std::string key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (const auto found = index_.find(key); found != index_.end()) {
      recent_.splice(recent_.begin(), recent_, found->second);
      return found->second->value;
    }
    lock.unlock();
    std::shared_ptr<const T> value = make();
    const std::size_t bytes = value->bytes() + key.size();
    lock.lock();
    if (index_.contains(key)) return value;
    recent_.push_front({std::move(key), value, bytes});
    index_.emplace(recent_.front().key, recent_.begin());
    for (bytes_ += bytes; bytes_ > most_bytes_; recent_.pop_back()) {
      bytes_ -= recent_.back().bytes;
      index_.erase(recent_.back().key);
    }
    return value;
  }

  // To be held across a fork, so that the child does not inherit it from another thread.
  std::mutex& mutex() { return mutex_; }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const T> value;
    std::size_t bytes;
  };

  std::mutex mutex_;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> recent_;
  std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace mullion::detail
