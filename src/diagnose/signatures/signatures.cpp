#include "diagnose/signatures/signatures.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "diagnose/input/secrets.h"
#include "diagnose/signatures/pattern.h"
#include "diagnose/signatures/programs.h"

namespace oomless::diagnose {
namespace {

/// How far a match may reach on each side of its keyword.
constexpr std::size_t reach_before = 400;
constexpr std::size_t reach_after = 1200;

struct Match {
  Fact fact;
  const LogSignature* signature;

  [[nodiscard]] bool suppresses_nothing() const {
    return fact.kind != FactKind::harmless &&
           (contains(signature->pattern, "{*}") || contains(signature->pattern, "{~}"));
  }
};

std::vector<Match> find_all(const LogText& text) {
  struct Search {
    explicit Search(std::string_view spelling) : pattern(spelling) {}
    Pattern pattern;
    std::size_t from = 0;
    std::size_t tried = 0;  ///< Keywords that end before this have been checked.
  };
  std::map<std::size_t, Search> searches;  // Only those that are needed are compiled.
  std::vector<Match> matches;
  const std::string_view body = text.body();
  keyword_matcher().scan(body, 0, [&](std::size_t index, std::size_t end) {
    const auto& [program, signature] = all_signatures()[index];
    Search& search = searches.try_emplace(index, signature.pattern).first->second;
    if (end <= search.tried) return;
    const std::size_t to = std::min(end + 2 * reach_after, body.size());
    std::optional<Fact> fact =
        search.pattern.find(body, std::max(search.from, end - std::min(end, reach_before)), to);
    // A later match is left to its own keyword, since this window could cut it short.
    if (!fact || fact->begin >= end) {
      search.tried = fact ? fact->begin : end + reach_after;
      return;
    }
    if (signature.pattern.ends_with("{rest}")) fact->end = body.find('\n', fact->end - 1);
    search.from = search.tried = fact->end;
    while (fact->begin + 1 < fact->end && trim(body.substr(fact->begin, 1)).empty()) ++fact->begin;
    fact->kind = signature.kind;
    fact->stage = signature.stage;
    fact->program = program;
    const LogText::Line& line = text.lines()[text.index_at(fact->begin)];
    fact->line = line.number;
    fact->row = line.row;
    matches.push_back({std::move(*fact), &signature});
  });
  return matches;
}

void drop_quoted(const LogText& text, std::vector<Match>& matches) {
  std::map<std::size_t, std::vector<std::pair<std::size_t, std::size_t>>> prompts;
  std::erase_if(matches, [&](const Match& match) {
    if (!is_error_or_warning(match.fact.kind)) return false;
    const std::size_t index = text.index_at(match.fact.end - 1);
    if (!prompts.contains(index)) prompts[index] = prompts_in(text.line(index));
    const std::size_t end = match.fact.end - text.lines()[index].start;
    const auto span = std::ranges::lower_bound(prompts[index], end, {},
                                               [](const auto& one) { return one.second; });
    return span != prompts[index].end() && span->first < end;
  });
}

/// Whether `outer` contains `inner` and means something else.
bool overrules(const Fact& outer, const Fact& inner) {
  const bool differs =
      inner.kind != outer.kind || (outer.kind == FactKind::progress && inner.stage != outer.stage);
  return differs && inner.end <= outer.end && inner.end - inner.begin < outer.end - outer.begin;
}

}  // namespace

std::span<const KnownSignature> all_signatures() {
  static const auto all = [] {
    std::vector<KnownSignature> rows;
    for (const engine::Diagnostics* program : all_programs()) {
      for (const LogSignature& row : program->signatures) rows.push_back({program, row});
    }
    for (const LogSignature& row : system_signatures()) rows.push_back({nullptr, row});
    return rows;
  }();
  return all;
}

const KeywordMatcher& keyword_matcher() {
  static const KeywordMatcher keywords = [] {
    std::vector<std::vector<std::string>> letters;
    for (const auto& row : all_signatures())
      letters.push_back(Pattern::keywords_of(row.signature.pattern));
    return KeywordMatcher(letters);
  }();
  return keywords;
}

std::vector<Fact> match_signatures(const LogText& text) {
  std::vector<Match> matches = find_all(text);
  drop_quoted(text, matches);
  std::ranges::stable_sort(matches, [](const Match& a, const Match& b) {
    return std::pair(a.fact.begin, b.fact.end) < std::pair(b.fact.begin, a.fact.end);
  });
  const auto last_line = [&](const Match& match) { return text.index_at(match.fact.end - 1); };
  std::set<std::size_t> explained;
  for (const Match& match : matches) {
    // A figure or a stage does not say what a line's error is.
    const FactKind kind = match.fact.kind;
    if (!match.signature->is_ambiguous &&
        ((is_error_or_warning(kind) && kind != FactKind::exception) || is_suppressor(kind)))
      explained.insert({text.index_at(match.fact.begin), last_line(match)});
  }

  std::vector<Fact> facts;
  const Match* outer = nullptr;
  for (const Match& match : matches) {
    const Fact& fact = match.fact;
    if (match.signature->is_ambiguous && explained.contains(last_line(match))) continue;
    if (outer != nullptr && overrules(outer->fact, fact)) continue;
    if (!match.suppresses_nothing() && (outer == nullptr || fact.end > outer->fact.end))
      outer = &match;
    if (!is_suppressor(fact.kind)) facts.push_back(fact);
  }
  return facts;
}

}  // namespace oomless::diagnose
