#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "protocol/request.h"

namespace oomless::protocol::openai {

/// Whether `request` is for a whole reply that an `Assembler` can build from a stream.
[[nodiscard]] bool can_assemble(const Request& request);

/// Whether a stream that reaches its limit may lack what a whole reply ends with: the start of a
/// stop string, or half a character.
[[nodiscard]] bool may_hold_back_tail(const Request& request);

/// Builds from a stream of chat or completion chunks the reply that would have been sent whole.
class Assembler {
 public:
  explicit Assembler(const Endpoint& endpoint);
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;
  ~Assembler();

  /// Takes the data of one content event.
  [[nodiscard]] Result<> add(std::string_view data);

  [[nodiscard]] std::string reply() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oomless::protocol::openai
