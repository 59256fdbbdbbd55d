#include "serve/upstream.h"

#include <algorithm>

#include "serve/options.h"

namespace oomless::serve {

using net::Io;
using net::Task;

Upstream::Upstream(net::Url url, std::string key)
    : url_(std::move(url)),
      key_(std::move(key)),
      host_(url_.address.is_unix_socket() ? "localhost" : url_.address.to_string()) {}

Task<Io<net::Socket>> Upstream::connect(net::Waiter& waiter, Instant deadline) {
  deadline = std::min(deadline, Clock::now() + connect_timeout);
  std::vector<std::string> hosts{url_.address.is_unix_socket() ? url_.address.host
                                                               : reachable_host_};
  if (hosts.front().empty()) hosts = co_await net::resolve(waiter, url_.address.host, deadline);
  net::Fault fault = net::Fault::closed;
  for (const std::string& host : hosts) {
    const net::Address address{host, url_.address.port};
    Io<net::Socket> socket = co_await net::Socket::connect(waiter, address, deadline);
    if (socket) reachable_host_ = host;
    if (socket || socket.error() == net::Fault::interrupted) co_return std::move(socket);
    fault = socket.error();
  }
  reachable_host_.clear();
  co_return net::fault(fault);
}

std::optional<net::Socket> Upstream::take_idle() {
  if (idle_.empty()) return std::nullopt;
  std::optional<net::Socket> socket(std::move(idle_.back().socket));
  idle_.pop_back();
  return socket;
}

void Upstream::keep_idle(net::Socket socket) {
  constexpr std::size_t max_idle = 256;
  if (idle_.size() == max_idle) idle_.pop_front();
  idle_.push_back({std::move(socket), Clock::now()});
}

void Upstream::drop_idle(Instant older_than) {
  while (!idle_.empty() && idle_.front().since < older_than) idle_.pop_front();
}

std::string Upstream::format_head(std::string_view method, std::string_view target,
                                  const net::Headers& headers, std::optional<std::size_t> body_size,
                                  bool keep_alive) const {
  std::string head = net::format_request(method, url_.path + std::string(target), headers);
  head.resize(head.size() - 2);
  const auto names_host = [](const net::Header& header) { return header.name == "Host"; };
  if (std::ranges::none_of(headers, names_host)) head.append("Host: ").append(host_).append("\r\n");
  if (!keep_alive) head += "Connection: close\r\n";
  if (!body_size) {
    head += "Transfer-Encoding: chunked\r\n";
  } else if (*body_size > 0 || method == "POST") {
    head.append("Content-Length: ").append(std::to_string(*body_size)).append("\r\n");
  }
  head += "\r\n";
  return head;
}

Task<Io<Upstream::Reply>> Upstream::call(net::Waiter& waiter, std::string_view target,
                                         std::string_view body, Instant deadline) {
  Io<net::Socket> socket = co_await connect(waiter, deadline);
  if (!socket) co_return net::fault(socket.error());
  net::Connection engine(std::move(*socket), waiter);

  net::Headers headers;
  if (!key_.empty()) headers.push_back({"Authorization", "Bearer " + key_});
  if (!body.empty()) headers.push_back({"Content-Type", "application/json"});
  const std::string head = format_head(body.empty() ? "GET" : "POST", target, headers, body.size(),
                                       /*keep_alive=*/false);
  const Io<> sent = co_await engine.write(head, body, deadline - Clock::now());
  if (!sent) co_return net::fault(sent.error());

  const Io<net::Head> reply = co_await engine.read_head(net::MessageKind::response, deadline);
  if (!reply) co_return net::fault(reply.error());
  Io<std::string> content = co_await engine.read_body(max_reply, deadline);
  if (!content) co_return net::fault(content.error());
  co_return Reply{reply->status, std::move(*content)};
}

}  // namespace oomless::serve
