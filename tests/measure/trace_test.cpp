#include "measure/load/trace.h"

#include "support.h"

namespace oomless::measure {
namespace {

TEST(Trace, EveryFormatAndSpellingGivesTheSameRequests) {
  for (const std::string_view text : {
           "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 23:59:59.5,4808,10\n2023-11-17 "
           "00:00:01.0,30,8\n",
           "My export\r\n\r\ntimestamp;contexttokens;generatedtokens\r\n16.11.2023 "
           "18:00:00,5;4.808;10\r\n;;\r\n16.11.2023 18:00:02;30;8",
           "\"TIMESTAMP\"\t\"ContextTokens\"\t\"GeneratedTokens\"\n2023-11-16T19:00:02+01:"
           "00\t30\t8\n2023-11-16T18:00:00.5Z\t\"4,808\"\t10.0\n",
           "Timestamp,Model,Request tokens,Response "
           "tokens\n5,GPT,4.808E+03,10\n6,GPT,9,0\n6.5,GPT,30,8\n",
           "{\"timestamp\":100,\"input_length\":4808,\"output_length\":10}\n\n{\"timestamp\":1600,"
           "\"input_length\":30,\"output_length\":8}\n",
       }) {
    const Result<std::vector<Request>> requests = read_trace(text, 0);
    ASSERT_TRUE(requests) << requests.error().message;
    ASSERT_EQ(requests->size(), 2U) << text;
    EXPECT_EQ(requests->front().prompt, Tokens{4808}) << text;
    EXPECT_EQ(requests->back().output, Tokens{8}) << text;
    EXPECT_NEAR(to_seconds(requests->back().due), 1.5, 1e-6) << text;
  }
}

TEST(Trace, WhatCannotBeReadIsNamed) {
  const std::string header = "TIMESTAMP,ContextTokens,GeneratedTokens\n";
  EXPECT_TRUE(fails_with(read_trace(header + "1,2,3\n2,many,3\n", 0), "line 3: 'many'"));
  EXPECT_TRUE(fails_with(read_trace(header + "17:03.9,2,3\n", 0), "neither seconds nor a time"));
  EXPECT_TRUE(fails_with(read_trace(header + "1/2/2024 1:00:00,2,3\n2/2/2024 1:00:00,2,3\n", 0),
                         "two ways"));
  EXPECT_TRUE(fails_with(read_trace("a,b,c\n1,2,3\n", 0), "not a trace"));
}

}  // namespace
}  // namespace oomless::measure
