#pragma once

// How code that runs an engine learns why it died, without depending on the rules that find out.
// diagnose/post_mortem.h has the implementation.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace oomless::engine {

/// Its text is our own words and numbers. It never quotes the engine, whose output may hold
/// prompts.
struct Diagnosis {
  std::string code;           ///< RESOURCE/PHASE/CAUSE, such as `host_ram/serving/container_limit`.
  std::string reason;         ///< One clause.
  std::string report;         ///< One line for a log: the code, the verdict and the first fixes.
  bool has_evidence = false;  ///< False if no line of the input tells of a failure.
  bool out_of_memory = false;  ///< GPU, host or shared memory ran out. A full KV pool is not that.
};

/// Follows one run of an engine, in bounded memory.
class PostMortem {
 public:
  PostMortem() = default;
  PostMortem(const PostMortem&) = delete;
  PostMortem& operator=(const PostMortem&) = delete;
  virtual ~PostMortem() = default;

  /// Takes the engine's stdout and stderr as they arrive, in pieces of any size.
  virtual void feed(std::string_view output) = 0;

  /// Call it once, after the last output. `flight_record` is the text of the run's flight record,
  /// or empty. A record of a later format gives a diagnosis without evidence.
  [[nodiscard]] virtual Diagnosis diagnose(std::string_view flight_record) = 0;
};

/// Called for each run of an engine.
using PostMortemFactory = std::function<std::unique_ptr<PostMortem>()>;

}  // namespace oomless::engine
