#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include <unistd.h>

namespace oomless::host {

/// An open file, or none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& from) noexcept : number_(std::exchange(from.number_, -1)) {}
  Descriptor& operator=(Descriptor&& from) noexcept {
    std::swap(number_, from.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};

/// Raises this process's limit on open files towards `wanted`, and returns the limit then in force.
std::optional<std::uint64_t> allow_descriptors(std::uint64_t wanted);

}  // namespace oomless::host
