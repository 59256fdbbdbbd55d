#include <algorithm>

#include "base/file_decoder.h"
#include "diagnose/fixes/fixes.h"
#include "diagnose/input/secrets.h"
#include "diagnose/rules/rules.h"
#include "diagnose/signatures/pattern.h"
#include "diagnose/signatures/signatures.h"
#include "support.h"

namespace oomless::diagnose {
namespace {

/// A line that `spelling` should match.
std::string example_of(std::string_view spelling) {
  std::string line;
  for (const std::string_view piece : split(spelling, '{')) {
    const std::size_t end = piece.find('}');
    const std::string_view inside = piece.substr(0, end);
    if (end == std::string_view::npos || contains(inside, "|")) {
      line += inside.substr(0, inside.find('|'));
    } else if (is_one_of(inside, {"size", "free", "total"})) {
      line += "1.25 GiB";
    } else if (inside == "+") {
      line += "1";
    } else {
      line += is_one_of(inside, {"name", "_", "~", "*", "rest"}) ? "word" : "12";
    }
    if (end != std::string_view::npos) line += piece.substr(end + 1);
  }
  std::erase_if(line, [](char c) { return c == '^' || c == '$'; });
  return line;
}

TEST(Signatures, EachMatchesItsOwnExampleAndHasLongKeywords) {
  for (const auto& [program, signature] : all_signatures()) {
    const std::string line = example_of(signature.pattern);
    EXPECT_TRUE(Pattern(signature.pattern).find(line, 0, line.size())) << line;
    for (const std::string& keyword : Pattern::keywords_of(signature.pattern))
      EXPECT_GE(keyword.size(), 4U) << signature.pattern;
  }
}

TEST(Signatures, FiguresSurviveABreakAtAnyPlace) {
  const std::string line =
      "GPU 0 has a total capacity of 44.42 GiB of which 920.81 MiB is free. And so on";
  for (std::size_t place = 1; place < line.size(); ++place) {
    Incident incident;
    ASSERT_TRUE(incident.read("log", line.substr(0, place) + "\n" + line.substr(place)));
    ASSERT_EQ(incident.facts.size(), 1U) << place;
    EXPECT_EQ(incident.facts[0].total.value().value >> 20U, 45486U) << place;
    EXPECT_EQ(incident.facts[0].free.value().value >> 20U, 920U) << place;
  }
}

TEST(KeywordMatcher, FindWhatASearchFinds) {
  Random rng(1);
  const auto letters = [&](std::uint64_t count) {
    std::string text;
    while (count-- > 0) text += static_cast<char>(rng.between('a', 'c'));
    return text;
  };
  std::vector<std::vector<std::string>> keywords(30);
  std::ranges::generate(keywords, [&] { return std::vector{letters(rng.between(1, 6))}; });
  const std::string text = letters(2000);
  std::vector<std::pair<std::size_t, std::size_t>> found;
  std::vector<std::pair<std::size_t, std::size_t>> wanted;
  KeywordMatcher(keywords).scan(
      text, 0, [&](std::size_t keyword, std::size_t end) { found.emplace_back(keyword, end); });
  for (std::size_t keyword = 0; keyword < keywords.size(); ++keyword) {
    for (auto at = text.find(keywords[keyword][0]); at < text.size();
         at = text.find(keywords[keyword][0], at + 1))
      wanted.emplace_back(keyword, at + keywords[keyword][0].size());
  }
  std::ranges::sort(found);
  EXPECT_EQ(found, wanted);
}

TEST(LogFilter, KeepsAFailureAnywhereInALongLogWithItsLine) {
  const std::string filler = "INFO 01-01 10:00:00 nothing of note has happened here today\n";
  constexpr std::uint64_t lines = 90'000;
  for (const std::uint64_t place : {0UL, 17'475UL, 17'476UL, 34'952UL, 50'000UL, lines - 1}) {
    LogFilter filter;
    for (std::uint64_t line = 0; line < lines; ++line)
      filter.feed(line == place ? "terminate called after throwing 'std::bad_alloc'\n" : filler);
    std::size_t kept = 0;
    std::vector<std::uint64_t> found;
    for (const Excerpt& excerpt : std::move(filter).finish()) {
      kept += excerpt.text.size();
      if (const auto at = excerpt.text.find("std::bad_alloc"); at != std::string::npos)
        found.push_back(excerpt.line + split(excerpt.text.substr(0, at), '\n').size() - 1);
    }
    EXPECT_EQ(found, std::vector{place + 1});
    EXPECT_LT(kept, 3U << 20U);
  }
}

TEST(Decoder, Utf16GivesTheSameInPiecesOfAnySize) {
  const std::u16string wide = u"\uFEFFmémoire \U0001F4A5 pleine, et encore un peu\n";
  const std::string_view bytes(reinterpret_cast<const char*>(wide.data()), wide.size() * 2);
  for (std::size_t size = 1; size < 20; ++size) {
    std::string text;
    FileDecoder decoder([&](std::string_view piece) { text += piece; });
    for (std::size_t at = 0; at < bytes.size(); at += size)
      ASSERT_TRUE(decoder.feed(bytes.substr(at, size)));
    ASSERT_TRUE(decoder.finish());
    EXPECT_EQ(text, "\xEF\xBB\xBFmémoire \U0001F4A5 pleine, et encore un peu\n");
  }
}

TEST(Secrets, GoAndFiguresStay) {
  for (const std::string_view line :
       {"HF_TOKEN=s3cr3t x", "--api-key s3cr3t s3cr3t", "DB_PASS=s3cr3t",
        R"({"name":"VLLM_API_KEY","value":"s3cr3t"})", "'api_key': ['s3cr3t', 's3cr3t']",
        "Authorization: Bearer s3cr3t", "https://me:s3cr3t@host/x", "url?token=s3cr3t&a=1",
        "got hf_s3cr3tAAAAAAAAAAAAAA.", R"({\"password\": \"s3cr3t\"})",
        "prompt: 'a s3cr3t \\' s3cr3t'", R"("messages": [{"role": "user", "content": "s3cr3t"}])",
        "hf_token: Some(\"s3cr3t\")"}) {
    std::size_t place = 0;
    EXPECT_FALSE(contains(redact(std::string(line), place), "s3cr3t")) << line;
  }
  const std::string plain =
      "max_tokens=512 n_tokens = 936, token usage: 0.99, #new_token_ratio: 0.1";
  std::size_t place = 0;
  EXPECT_EQ(redact(plain, place), plain);
}

TEST(Diagnosis, EachMemoryErrorGetsAFixFromItsLineAlone) {
  for (const auto& [program, signature] : all_signatures()) {
    Incident incident;
    ASSERT_TRUE(incident.read("log", example_of(signature.pattern)));
    for (const Verdict& verdict : judge(incident))
      EXPECT_EQ(!advise(incident, verdict).fixes.empty(), verdict.is_memory()) << signature.pattern;
  }
}

TEST(Diagnosis, SurvivesDamagedText) {
  std::string text;
  for (const auto& [program, signature] : all_signatures())
    text += example_of(signature.pattern) + "\n";
  Random rng(7);
  for (int round = 0; round < 40; ++round) {
    Incident incident;
    ASSERT_TRUE(
        incident.read("log", rng.damage(text.substr(rng.between(0, text.size() - 9), 500))));
    for (const Verdict& verdict : judge(incident)) {
      EXPECT_FALSE(verdict.why.empty());
      EXPECT_EQ(!advise(incident, verdict).fixes.empty(), verdict.is_memory()) << verdict.why;
    }
  }
}

}  // namespace
}  // namespace oomless::diagnose
