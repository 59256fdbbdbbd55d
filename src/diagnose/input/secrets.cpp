#include "diagnose/input/secrets.h"

#include <array>

#include <re2/re2.h>

#include "base/text.h"
#include "diagnose/signatures/pattern.h"

namespace oomless::diagnose {
namespace {

/// Each alternative has one capture group, which is the text to redact.
const RE2& secrets() {
  static const std::string is = R"(\\*["']?\s*[:=]\s*)";
  static const std::string value =
      R"re((?:Some\()?\[([^\]]*)|(?:Some\()?\\*"([^"\\]*)|\\*'([^'\\]*)|([^\s,;&"'\\)}]+))re";
  static const std::string label =
      R"((?:(?:api|access|secret|private|account|master)[_-]?keys?|_key|(?:hf|hub|api|auth|access)"
      R"(|refresh|session|bearer|id)[_-]?token|(?-i:[A-Z]_TOKEN)|\btoken|secret|pass(?:w(?:or)?d|phrase)?|pwd)"
      R"(|credentials?|signature|\bsig|cookie))";
  static const std::string issued =
      R"((?-i)\b((?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[bpa]-|nvapi-|gsk_|AIza)[\w-]{12,})"
      R"(|A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,}\.[\w.-]{16,}))";
  static const std::vector<std::string> kinds{
      // What users sent.
      R"(\b(?:prompts?|inputs?|content|text|query|messages|prompt_token_ids))" + is +
          R"re((?:"((?:[^"\\]|\\.)*)|'((?:[^'\\]|\\.)*)|([\[\\].*)))re",
      R"((?:bearer|authorization)" + is + R"(["']?(?:basic|token)) +([^\s"'\\]+))",
      "authorization" + is + R"(\\*["']?([^\s"'\\]{16,}))",
      label + is + "(?:" + value + ")",
      label + R"re(\\*", ?\\*"value\\*": ?\\*"([^"\\]*))re",
      R"(-api[_-]key((?: +[^\s-]\S*)+))",
      R"(-(?:api[_-]key|hf[_-]token|token|hft|password)\\*["']?[ ,]+\\*["']?([^\s"'\\]+))",
      R"(://([^/\s@]+)@)",
      issued,
  };
  static const RE2 pattern("(?i)(?:" + join(kinds, ")|(?:") + ")", byte_options());
  return pattern;
}

}  // namespace

std::vector<std::pair<std::size_t, std::size_t>> prompts_in(std::string_view line) {
  static const RE2 prompt(
      R"re((?:\b(?:prompt|content|inputs)\\*["']?\s*[:=]|\btext=)\s*(?:"(?:[^"\\]|\\.)*|'(?:[^'\\]|\\.)*|\\+".*))re",
      byte_options());
  std::vector<std::pair<std::size_t, std::size_t>> spans;
  for (re2::StringPiece found; prompt.Match(line, spans.empty() ? 0 : spans.back().second,
                                            line.size(), RE2::UNANCHORED, &found, 1);) {
    const auto start = static_cast<std::size_t>(found.data() - line.data());
    spans.emplace_back(start, start + found.size());
  }
  return spans;
}

std::string redact(std::string line, std::size_t& place) {
  std::array<re2::StringPiece, 20> groups;
  std::string shown;
  std::size_t done = 0;
  const std::size_t original = place;
  while (secrets().Match(line, done, line.size(), RE2::UNANCHORED, groups.data(), groups.size())) {
    const re2::StringPiece secret = *std::find_if(
        groups.begin() + 1, groups.end(), [](const auto& one) { return one.data() != nullptr; });
    const auto start = static_cast<std::size_t>(secret.data() - line.data());
    shown.append(line, done, start - done).append("***");
    done = start + secret.size();
    if (start < original) place = shown.size() + original - std::min(original, done);
  }
  return shown.append(line, done);
}

}  // namespace oomless::diagnose
