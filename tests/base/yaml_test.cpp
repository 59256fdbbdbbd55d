#include "base/yaml.h"

#include "support.h"

namespace oomless::yaml {
namespace {

TEST(Documents, SkipsEmptyOnesAndKeepsLines) {
  const auto documents = read_documents("---\n# nothing\n---\na: 1\n---\n---\n{\"b\": [2]}\n");
  ASSERT_EQ(documents.value().size(), 2);
  EXPECT_EQ(documents->at(0)["a"].line(), 4);
  EXPECT_EQ(documents->at(1)["b"].words(), std::vector<std::string>{"2"});
  EXPECT_TRUE(fails_with(documents->at(0)["a"].items(), "line 4: a list is needed"));
}

TEST(Documents, OwnKeysWinOverMergedOnesAndEarlierMergesOverLater) {
  const Node map = read_documents("x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {a: 3, <<: [*x, *y]}")
                       .value()[0]["z"];
  EXPECT_EQ(map["a"].text() + map["b"].text() + map["c"].text(), "312");
}

TEST(Documents, RefusesAnAliasBomb) {
  for (const char* pattern :
       {"a{0}: &a{0} [*a{1}, *a{1}]\n", "a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n"}) {
    std::string text = "a0: &a0 {k: v}\n";
    for (int i = 1; i < 40; ++i) text += fmt::format(fmt::runtime(pattern), i, i - 1);
    EXPECT_TRUE(fails_with(read_documents(text), "aliases expanded"));
  }
  EXPECT_TRUE(fails_with(read_documents("&a [*a]"), "inside its anchor"));
}

TEST(Documents, HasLimitsOnNestingAndSize) {
  EXPECT_TRUE(read_documents(std::string(100, '[') + std::string(100, ']')));
  EXPECT_TRUE(fails_with(read_documents(std::string(101, '[') + std::string(101, ']')), "nesting"));
  EXPECT_TRUE(fails_with(read_documents(std::string(1'000'000, '[')), "nesting"));
  EXPECT_TRUE(fails_with(read_documents(std::string(max_input.value + 1, ' ')), "limit of 8"));
  EXPECT_TRUE(fails_with(read_documents(","), "line 1"));
}

TEST(Documents, ReadsJsonEscapesAndNamesATab) {
  EXPECT_EQ(read_documents(R"({"a": "\ud83d\ude00\\ud83d"})").value().at(0)["a"].text(),
            "\U0001F600\\ud83d");
  EXPECT_TRUE(fails_with(read_documents("a:\n  b: 1\n\tc: 2\n"), "has a tab"));
}

TEST(Documents, NamesATemplateButNotBracesInText) {
  for (const char* text :
       {"a: 1\nname: {{ .Release.Name }}\n", "a: 1\n{{- if .Values.b }}\nb: 2\n"}) {
    EXPECT_TRUE(fails_with(read_documents(text), "line 2: this is a template")) << text;
  }
  EXPECT_TRUE(read_documents("summary: \"{{ $labels.pod }} is down\"\n"));
}

}  // namespace
}  // namespace oomless::yaml
