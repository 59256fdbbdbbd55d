#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "protocol/openai/request.h"

namespace oomless::engine::openai {

/// Builds from a stream the reply that llama-server would have sent whole.
class Assembler {
 public:
  explicit Assembler(Api api);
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

}  // namespace oomless::engine::openai
