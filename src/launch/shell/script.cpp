#include "launch/shell/script.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"

namespace oomless::launch::shell {
namespace {

constexpr std::string_view computed = "$(...)";
constexpr std::size_t max_script_growth = 32 * max_word;

std::string_view leading_name(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_in_identifier)};
}

/// Whether `word` starts with `NAME=` or `NAME+=`.
bool assigns(std::string_view word) {
  const std::string_view rest = word.substr(leading_name(word).size());
  return rest.size() < word.size() && (rest.starts_with('=') || rest.starts_with("+="));
}

class ScriptReader {
 public:
  ScriptReader(std::string_view script, Variables variables,
               std::span<const std::string> parameters)
      : size_(script.size()),
        rest_(script),
        variables_(std::move(variables)),
        parameters_(parameters) {}

  Result<std::vector<SimpleCommand>> read() {
    while (!rest_.empty()) {
      step_start_ = offset();
      TRY(step());
      if (commands_.size() > max_commands || growth_ > max_script_growth) {
        return fail("its script is over the limit of {} commands, or expands beyond {} bytes",
                    max_commands, max_script_growth);
      }
    }
    step_start_ = offset();
    end_command();
    return std::move(commands_);
  }

 private:
  [[nodiscard]] std::size_t offset() const { return size_ - rest_.size(); }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }

  /// Up to the bracket that closes one already taken, which is dropped.
  std::string_view take_enclosed(char open, char close) {
    std::size_t end = 0;
    for (int depth = 1; end < rest_.size(); ++end) {
      if (rest_[end] == close && --depth == 0) break;
      if (rest_[end] == open) ++depth;
    }
    return take(end + 1).substr(0, end);
  }

  void append(std::string_view text) {
    if (!word_) {
      word_.emplace();
      word_start_ = step_start_;
    }
    word_->append(text);
    growth_ += text.size();
  }

  Result<> step() {
    if (skip("\\\n")) return {};
    if (skip("'")) {
      if (!contains(rest_, "'")) return fail("its script has a quote that is never closed");
      append(take_enclosed('\'', '\''));
    } else if (skip("\"$@\"") || skip("\"${@}\"") || skip("$@")) {
      for (std::size_t i = 1; i < parameters_.size(); ++i) {
        append(parameters_[i]);
        split_word();
      }
    } else if (skip("\"")) {
      return read_quoted();
    } else if (rest_.starts_with('$') || rest_.starts_with('`')) {
      split_into_words(substitute());
    } else if (!word_ && rest_.starts_with('#')) {
      take(rest_.find('\n'));
    } else if (word_ && word_->ends_with('=') && skip("(")) {
      take_enclosed('(', ')');  // An array.
      append(computed);
    } else if (skip("\\") || !read_operator()) {
      append(take(1));
    }
    return {};
  }

  Result<> read_quoted() {
    append("");
    while (!skip("\"")) {
      if (rest_.empty()) return fail("its script has a quote that is never closed");
      if (growth_ > max_script_growth) break;
      if (skip("\\\n")) continue;
      if (rest_.starts_with('$') || rest_.starts_with('`')) {
        append(substitute());
        continue;
      }
      if (is_one_of(rest_.substr(0, 2), {"\\\"", "\\\\", "\\$", "\\`"})) take(1);
      append(take(1));
    }
    return {};
  }

  bool read_operator() {
    if (skip(" ") || skip("\t")) {
      end_word();
    } else if (skip("\n")) {
      const bool continues = !word_ && words_.empty();
      end_command();
      follows_test_ = follows_test_ && continues;
      skip_here_document();
    } else if (skip("&&")) {
      end_command();
      follows_test_ = follows_test_ || last_was_test_;
    } else if (skip("||")) {
      end_command();
      follows_test_ = true;
    } else if (rest_.starts_with('<') || rest_.starts_with('>') || rest_.starts_with("&>")) {
      if (word_ && parse_number<int>(*word_)) word_.reset();
      end_word();
      redirection_ = take(rest_.find_first_not_of("<>&-"));
      if (redirection_.ends_with("&-")) redirection_ = {};
    } else if (skip(";") || skip("&") || skip("|") || skip("(") || skip(")")) {
      end_command();
      follows_test_ = false;
    } else {
      return false;
    }
    return true;
  }

  void skip_here_document() {
    while (!here_ends_.empty() && !rest_.empty()) {
      if (trim(take_enclosed('\n', '\n')) == here_ends_) break;
    }
    here_ends_.clear();
  }

  [[nodiscard]] std::optional<std::string> value_of(std::string_view name) const {
    const auto index = parse_number<std::size_t>(name);
    if (!index) return variables_.find(name);
    return *index < parameters_.size() ? parameters_[*index] : std::string();
  }

  /// What the `$` or the backquote in front stands for.
  std::string substitute() {
    if (skip("`")) {
      take_enclosed('`', '`');
      return std::string(computed);
    }
    take(1);
    if (skip("(")) {
      // The kubelet leaves `$(NAME)` for the shell where it does not know the name.
      const std::string_view inside = take_enclosed('(', ')');
      const bool is_name = leading_name(inside) == inside && lower(inside) != inside;
      return is_name ? fmt::format("$({})", inside) : std::string(computed);
    }
    if (skip("{")) return substitute_braces(take_enclosed('{', '}'));
    const std::string_view name = take(leading_name(rest_).size());
    if (!name.empty()) return value_of(name).value_or(fmt::format("$({})", name));
    return skip("$") || skip("!") || skip("?") || skip("#") || skip("*") || skip("@")
               ? std::string(computed)
               : "$";
  }

  std::string substitute_braces(std::string_view inside) {
    const std::string name(leading_name(inside));
    std::string_view rule = inside.substr(name.size());
    std::optional<std::string> value = value_of(name);
    const bool is_known = value ? !variables_.unknown_in(*value) : variables_.unread().empty();
    const bool empty_is_unset = rule.starts_with(':');
    rule.remove_prefix(empty_is_unset ? 1 : 0);
    if (rule.empty() || rule.starts_with('?') || !is_known) {
      return value.value_or(fmt::format("$({})", name));
    }
    if (empty_is_unset && value == "") value.reset();
    if (name.empty() || !contains("-=+", rule.substr(0, 1))) return std::string(computed);
    if (value.has_value() != rule.starts_with('+')) return value.value_or("");
    std::string other(rule.substr(1));
    if (other.find_first_of("$`") != std::string::npos) return std::string(computed);
    std::erase_if(other, [](char c) { return c == '"' || c == '\''; });
    if (rule.starts_with('=')) assign(name + "=" + other);
    return other;
  }

  void split_into_words(std::string_view value) {
    const bool is_assignment = word_ && assigns(*word_) &&
                               (words_.empty() || assigns(words_.back()) || words_[0] == "export");
    for (const char& c : value) {
      if (!is_assignment && (c == ' ' || c == '\t' || c == '\n')) {
        split_word();
      } else {
        append({&c, 1});
      }
    }
  }

  /// Ends a word in the middle of an expansion.
  void split_word() {
    last_split_ = step_start_;
    end_word();
  }

  void end_word() {
    if (!word_) return;
    std::string word = *std::exchange(word_, std::nullopt);
    if (!redirection_.empty()) {
      if (is_one_of(std::exchange(redirection_, {}), {"<<", "<<-"})) here_ends_ = word;
      return;
    }
    if (words_.empty()) {
      if (is_one_of(word, {"if", "while", "until", "for", "case"})) ++branches_;
      if (is_one_of(word, {"fi", "done", "esac"}) && branches_ > 0) --branches_;
      if (lists_word("if then elif else fi while until do done esac ! { } exec", word)) return;
    }
    words_.push_back(std::move(word));
    const bool is_alone = !last_split_ || *last_split_ < word_start_;
    spans_.push_back({word_start_, last_split_ == step_start_ ? offset() : step_start_, is_alone});
  }

  void assign(const std::string& word) {
    const std::string name(leading_name(word));
    if (!exports_all_ && !variables_.find(name)) unexported_.insert(name);
    if (branches_ > 0 || follows_test_) {
      variables_.set_unknown(name, "set in a branch of the script");
      return;
    }
    std::string& value = variables_.values[name];
    if (word[name.size()] != '+') value.clear();
    value += word.substr(word.find('=') + 1);
  }

  void end_command() {
    end_word();
    redirection_ = {};
    const std::vector<std::string> words = std::exchange(words_, {});
    const std::vector<WordSpan> spans = std::exchange(spans_, {});
    if (words.empty()) return;
    auto program = std::ranges::find_if_not(words, assigns);
    last_was_test_ = program != words.end() && is_one_of(*program, {"[", "[[", "test"});
    if (program == words.end() || is_one_of(*program, {"export", "readonly", "local"})) {
      for (const std::string& word : words) {
        if (assigns(word)) assign(word);
        if (words.front() == "export") unexported_.erase(std::string(leading_name(word)));
      }
    } else if (*program == "unset") {
      for (const std::string& name : words) variables_.values.erase(name);
    } else if (*program == "set") {
      exports_all_ = exports_all_ || std::ranges::count(words, "-a") > 0;
    } else if (is_one_of(*program, {".", "source"}) && program + 1 != words.end()) {
      variables_.unread_others.push_back("the script " + in_quotes(program[1]));
    } else {
      Variables seen = variables_;
      for (const std::string& name : unexported_) seen.values.erase(name);
      for (const std::string& word : std::span(words.begin(), program)) {
        seen.values[std::string(leading_name(word))] = word.substr(word.find('=') + 1);
      }
      for (const auto& [name, value] : seen.values) growth_ += name.size() + value.size();
      if (*program == "exec" && program + 1 != words.end()) ++program;
      commands_.push_back({{program, words.end()},
                           std::move(seen),
                           {spans.begin() + (program - words.begin()), spans.end()}});
    }
  }

  std::size_t size_;
  std::string_view rest_;
  Variables variables_;
  std::span<const std::string> parameters_;
  std::set<std::string> unexported_;
  bool exports_all_ = false;

  std::optional<std::string> word_;
  std::vector<std::string> words_;
  std::vector<WordSpan> spans_;
  std::size_t step_start_ = 0;
  std::size_t word_start_ = 0;
  std::optional<std::size_t> last_split_;  ///< The start of the last step that split a word.
  std::string_view redirection_;           ///< The operator whose target is the next word.
  std::string here_ends_;
  int branches_ = 0;
  bool last_was_test_ = false;
  bool follows_test_ = false;

  std::vector<SimpleCommand> commands_;
  std::size_t growth_ = 0;
};

}  // namespace

Result<std::vector<SimpleCommand>> read_script(std::string_view script, Variables variables,
                                               std::span<const std::string> parameters) {
  return ScriptReader(script, std::move(variables), parameters).read();
}

}  // namespace oomless::launch::shell
