#include "net/fetcher.h"

#include <algorithm>
#include <thread>

#include <curl/curl.h>

#include "base/text.h"

namespace oomless::net {
namespace {

constexpr long connect_seconds = 10;
constexpr long stalled_seconds = 30;
constexpr long max_redirects = 10;
constexpr int tries = 3;
constexpr auto retry_delay = std::chrono::milliseconds(300);

struct Transfer {
  const Fetcher::Request& request;
  Fetcher::Reply reply;
  std::uint64_t received = 0;
  bool has_enough = false;
};

std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Head& head = static_cast<Transfer*>(context)->reply.head;
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    head = {.status = parse_number<int>(line.substr(line.find(' ') + 1, 3)).value_or(0)};
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    head.headers.push_back(
        {std::string(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))});
  }
  return size;
}

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  // A server that knows no ranges sends the whole file: its start is skipped, and its rest refused.
  const std::uint64_t start =
      transfer.reply.head.status == 200 ? transfer.request.offset.value_or(0) : 0;
  std::string_view piece(data, size);
  piece.remove_prefix(std::min<std::uint64_t>(start - std::min(start, transfer.received), size));
  transfer.received += size;
  const std::uint64_t room = transfer.request.length.value - transfer.reply.body.size();
  transfer.reply.body += piece.substr(0, room);
  transfer.has_enough = piece.size() > room;
  return transfer.has_enough ? 0 : size;
}

std::optional<std::uint64_t> total_size(const Head& head) {
  const std::string_view range = head.header("Content-Range");
  return parse_number<std::uint64_t>(range.empty() ? head.header("Content-Length")
                                                   : range.substr(range.rfind('/') + 1));
}

}  // namespace

Result<Fetcher::Reply> Fetcher::get_once(const Request& request) {
  if (!handle_) handle_.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* const curl = handle_.get();
  Transfer transfer{request};
  const std::uint64_t first = request.offset.value_or(0);
  const std::string range = fmt::format("{}-{}", first, first + request.length.value - 1);
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "oomless");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, max_redirects);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stalled_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  if (request.offset) curl_easy_setopt(curl, CURLOPT_RANGE, range.c_str());
  if (!certificates_.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, certificates_.c_str());
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      request.token.empty()
          ? nullptr
          : curl_slist_append(nullptr, ("Authorization: Bearer " + request.token).c_str()),
      curl_slist_free_all);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());

  const CURLcode code = curl_easy_perform(curl);
  if (code != CURLE_OK && !transfer.has_enough) return fail("{}", lower(curl_easy_strerror(code)));
  transfer.reply.total_size = total_size(transfer.reply.head);
  return std::move(transfer.reply);
}

Result<Fetcher::Reply> Fetcher::get(const Request& request) {
  for (int attempt = 1;; ++attempt) {
    const Instant start = Clock::now();
    Result<Reply> reply = get_once(request);
    const bool may_pass = !reply || reply->head.status == 429 || reply->head.status >= 500;
    const bool took_long = Clock::now() - start >= std::chrono::seconds(connect_seconds);
    if (!may_pass || took_long || attempt == tries) return reply;
    std::this_thread::sleep_for(retry_delay * attempt);
  }
}

}  // namespace oomless::net
