#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

namespace oomless::net {

/// A running SHA-256, for keys that a client must not be able to make collide.
class Sha256 {
 public:
  using Digest = std::array<std::uint8_t, 32>;

  Sha256();
  Sha256(const Sha256&) = delete;
  Sha256& operator=(const Sha256&) = delete;
  ~Sha256();

  void add(std::string_view bytes);

  /// Of the bytes so far. More may be added afterwards.
  [[nodiscard]] Digest digest() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oomless::net
