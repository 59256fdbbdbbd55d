#pragma once

#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace oomless::engine {

/// A request of our own to an engine: a GET, or with a body a POST of JSON.
struct HttpCall {
  std::string_view route;  ///< A constant.
  std::string body;
};

/// What a server has answered so far. It lets a pure function ask a server questions.
///
/// A reply that has not been fetched reads as empty, and the first such call is noted. The caller
/// then discards the function's result, fetches that reply in its own way, and runs it again.
class ServerReplies {
 public:
  /// The body of the reply. It is empty unless the status was 200.
  [[nodiscard]] std::string_view get(std::string_view route, std::string_view body = {});

  /// The status of a GET, or zero.
  [[nodiscard]] int status(std::string_view route);

  /// The call that the last run of a function lacked. Without one, its result holds.
  [[nodiscard]] std::optional<HttpCall> take_missing() { return std::exchange(missing_, {}); }

  void add(HttpCall call, int status, std::string body);

  /// Runs `question(*this)` until it lacks nothing. `fetch(call)` blocks, and returns the body of a
  /// reply of 200, or else an empty string.
  template <class Question, class Fetch>
  [[nodiscard]] auto resolve(Question question, Fetch fetch) {
    while (true) {
      auto answer = question(*this);
      const std::optional<HttpCall> call = take_missing();
      if (!call) return answer;
      std::string body = fetch(*call);
      const int assumed_status = body.empty() ? 404 : 200;
      add(*call, assumed_status, std::move(body));
    }
  }

 private:
  struct Reply {
    HttpCall call;
    int status = 0;
    std::string body;
  };

  [[nodiscard]] const Reply* find(std::string_view route, std::string_view body);

  std::list<Reply> replies_;
  std::optional<HttpCall> missing_;
};

}  // namespace oomless::engine
