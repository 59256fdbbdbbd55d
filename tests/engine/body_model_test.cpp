#include "engine/llama_cpp/bodies/body_model.h"

#include <string>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "engine/llama_cpp/bodies/image_size.h"

namespace oomless::engine::llama_cpp {
namespace {

constexpr ServerShape small_server{Tokens{2048}, Tokens{2048}, 4};

/// Of 4000 x 3000 pixels, after a thumbnail of 160 x 120.
constexpr std::string_view jpeg_header = "data:image/jpeg;base64,/9j/4QAL/8AAEQgAeACg/8AAEQgLuA+g";

std::string times(std::string_view text, std::uint64_t count) {
  std::string all;
  for (std::uint64_t i = 0; i < count; ++i) all += text;
  return all;
}

BodyCost cost_of(const std::string& body, std::string_view path = "/v1/chat/completions",
                 const ServerShape& server = small_server) {
  return body_model.cost({body, path}, server);
}

Bytes room_in(const ServerShape& server) {
  return body_model.allowance(server) - small_body_reserve;
}

/// 20 tools of 8 properties in 10,000 tokens, and a call of one in each further 400 tokens. A token
/// is 4 bytes.
std::string agent_request(std::uint64_t tokens) {
  std::string properties;
  for (int i = 0; i < 8; ++i)
    properties +=
        fmt::format(R"("p{}":{{"type":"string","description":"{}"}},)", i, times("a", 90));
  const std::string tool = fmt::format(
      R"({{"type":"function","function":{{"name":"f","description":"{}","parameters":)"
      R"({{"type":"object","properties":{{{}"path":{{"type":"string","maxLength":200}}}}}}}}}})",
      times("a", 900), properties);
  const std::string turn = fmt::format(
      R"(,{{"role":"assistant","tool_calls":[{{"id":"a","type":"function","function":{{"name":"f",)"
      R"("arguments":"{{\"path\":\"a\"}}"}}}}]}},{{"role":"tool","content":"{}"}})",
      times("some text ", 150));
  return fmt::format(R"({{"tools":[{}{}],"messages":[{{"role":"user","content":"a"}}{}]}})",
                     times(tool + ",", 19), tool, times(turn, (tokens - 10'000) / 400));
}

TEST(BodyModel, FourAgentsThatFillThePoolRunSideBySide) {
  for (const std::uint64_t tokens : {30'000U, 200'000U}) {
    const Tokens pool{4 * tokens};
    for (const Tokens window : {Tokens{tokens}, pool}) {
      const ServerShape server{window, pool, 4};
      const BodyCost cost = cost_of(agent_request(tokens), "/v1/chat/completions", server);
      EXPECT_LE(cost.memory * 4, room_in(server)) << tokens;
      EXPECT_LE(cost.kept * 4, room_in(server));
      EXPECT_LT(cost.prompt, Tokens{tokens});
    }
  }
}

TEST(BodyModel, AFullWindowOfEscapedTextIsAllowed) {
  const ServerShape server{Tokens{32'768}, Tokens{32'768}, 4};
  const std::string text = times(R"(\u0441\u043b\u043e\u0432 )", 32'768);
  EXPECT_LE(cost_of(R"({"messages":[{"content":")" + text + R"("}]})").memory, room_in(server));
  EXPECT_GT(cost_of(R"({"prompt":")" + times(R"(\\u0441)", 10'000) + R"("})").memory,
            cost_of(R"({"prompt":")" + times("a", 60'000) + R"("})").memory);
}

TEST(BodyModel, OneLongWordCostsMoreThanText) {
  const auto cost = [](std::string_view piece) {
    return cost_of(R"({"content":")" + times(piece, 25'000) + R"("})", "/tokenize").memory;
  };
  for (const std::string_view piece : {"    ", "aaaa"})
    EXPECT_GT(cost(piece), cost("aaa ") + mebibytes(5));
}

TEST(BodyModel, FourPhotosRunSideBySideWhereThereIsAProjector) {
  ServerShape server = small_server;
  const std::string photo =
      fmt::format(R"({{"messages":[{{"content":[{{"image_url":{{"url":"{}{}"}}}}]}}]}})",
                  jpeg_header, times("A", 4'000'000));
  const BodyCost cost = cost_of(photo);
  EXPECT_EQ(cost.cause, "images or audio");
  EXPECT_GT(cost.memory, room_in(server));
  server.takes_media = true;
  const Bytes decoded = cost_of(photo, "/v1/chat/completions", server).memory;
  EXPECT_GT(decoded, cost.memory + Bytes{8} * 4000 * 3000);
  EXPECT_LE(decoded * 4, room_in(server));
}

TEST(BodyModel, AnImagesSizeIsReadFromItsHeader) {
  EXPECT_EQ(declared_pixels(jpeg_header), 4000U * 3000);
  EXPECT_EQ(declared_pixels("data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAPoAAACMoCAIA"),
            16'000U * 9000);
  EXPECT_EQ(declared_pixels("iVBORw0KGgoAAAANSUhEUgAAAB4AAAAUEAIA"), 2U * 30 * 20);
  EXPECT_EQ(declared_pixels("R0lGODlhgALgAQAA"), 640U * 480);
  EXPECT_EQ(declared_pixels("Qk0AAAAAAAAAAAAAAAAoAAAAgAIAACD+//8A"), 640U * 480);
  for (const std::string_view other : {"", "data:", "file://a.png", "/9j/", "UklGRg=="})
    EXPECT_EQ(declared_pixels(other), 0U) << other;
}

TEST(BodyModel, TextDoesNotPassForAnImageInAToolsArguments) {
  const std::string data = R"({"data":")" + times("A", 100'000) + R"("})";
  for (const std::string_view name : {"input", R"(inpu\u0074)"}) {
    const auto body = fmt::format(R"({{"messages":[{{"content":[{{"{}":{}}}]}}]}})", name, data);
    EXPECT_EQ(cost_of(body, "/v1/messages").cause, "text");
  }
}

TEST(BodyModel, AFullBatchOfEmbeddingsIsAllowed) {
  ServerShape server{Tokens{512}, Tokens{512}, 4, false, EmbeddingShape{1024}};
  const std::string batch =
      R"({"input":[)" + times('"' + times("a", 1000) + "\",", 2047) + R"("a"]})";
  const BodyCost cost = cost_of(batch, "/v1/embeddings", server);
  EXPECT_LE(cost.memory, room_in(server));
  server.embeddings->vectors = 512;
  EXPECT_GT(cost_of(batch, "/v1/embeddings", server).memory, room_in(server));
}

TEST(BodyModel, AFewBytesCanAskForMuch) {
  const std::vector<std::pair<std::string, std::string_view>> cases{
      {R"("repeat_last_n":2e9)", "sampler settings"},
      {R"("dry_penalty_last_\u006e":99999999.5)", "sampler settings"},
      {R"("repeat_last_n":-1,"samplers":")" + times("e", 2000) + '"', "sampler settings"},
      {R"("dry_multiplier":1,"dry_sequence_breakers":[)" + times(R"("e",)", 20) + R"("e"])",
       "sampler settings"},
      {R"("grammar":"root ::= \")" + times("a", 2000) + R"(\"{0, 1990}")",
       "tools, schema or grammar"},
      {R"("grammar":"root ::= )" + times("(", 300) + '"', "tools, schema or grammar"},
      {R"("json_schema":{"pattern":")" + times("a{1990}", 20) + R"("})",
       "tools, schema or grammar"},
  };
  for (const auto& [members, cause] : cases) {
    const BodyCost cost = cost_of(R"({"prompt":"a",)" + members + "}");
    EXPECT_GT(cost.memory, room_in(small_server)) << members.substr(0, 40);
    EXPECT_EQ(cost.cause, cause);
  }
}

TEST(BodyModel, AnOrdinaryChatIsSmall) {
  const BodyCost cost = cost_of(
      R"({"model":"m","stream":true,"repeat_last_n":-1,"dry_multiplier":0,"stop":["a","b"],)"
      R"("dry_sequence_breakers":["\n",":","a"],"messages":[{"role":"user","content":")" +
      times("a", 1000) + R"("}]})");
  EXPECT_LT(cost.memory, kibibytes(400));
}

TEST(BodyModel, WhatIsNotJsonIsChargedByItsSize) {
  for (const std::string_view piece : {" ", "[", "]", ":", "\"", "{\"a\":"}) {
    const std::string body = "{\"messages\":" + times(piece, 100'000);
    EXPECT_GE(cost_of(body).memory, Bytes{10} * body.size()) << piece;
  }
  const std::string form = times("a", 100'000);
  EXPECT_GT(body_model.cost({form, "/tokenize", true}, small_server).memory, mebibytes(12));
}

}  // namespace
}  // namespace oomless::engine::llama_cpp
