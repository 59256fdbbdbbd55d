#include "platform/net/upstream.h"

#include <algorithm>

namespace oomless::net {
namespace {

Task<> finish(Task<Io<Upstream::Reply>> call, Io<Upstream::Reply>& reply, Loop& loop) {
  reply = co_await call;
  loop.stop();
}

std::string host_header(const Url& url) {
  if (url.address.is_unix_socket()) return "localhost";
  const std::string whole = url.address.to_string();
  return url.tls && url.address.port == https_port ? whole.substr(0, whole.rfind(':')) : whole;
}

}  // namespace

Upstream::Upstream(Url url, std::string key)
    : url_(std::move(url)), key_(std::move(key)), host_(host_header(url_)) {}

Task<Io<Socket>> Upstream::connect(Waiter& waiter, Instant deadline) {
  deadline = std::min(deadline, Clock::now() + connect_timeout);
  std::vector<std::string> hosts{url_.address.is_unix_socket() ? url_.address.host
                                                               : reachable_host_};
  if (hosts.front().empty()) hosts = co_await resolve(waiter, url_.address.host, deadline);
  Fault last = Fault::closed;
  std::string failure;
  for (const std::string& host : hosts) {
    const Address address{host, url_.address.port};
    Io<Socket> socket = co_await Socket::connect(waiter, address, deadline);
    Io<> opened = socket ? Io<>() : fault(socket.error());
    if (opened && url_.tls)
      opened = co_await socket->start_tls(waiter, url_.tls, url_.address.host, deadline, failure);
    if (opened) {
      reachable_host_ = host;
      tls_failure_.clear();
      co_return std::move(socket);
    }
    last = opened.error();
    if (last == Fault::interrupted) co_return fault(last);
  }
  tls_failure_ = std::move(failure);
  reachable_host_.clear();
  co_return fault(last);
}

std::optional<Socket> Upstream::take_idle() {
  if (idle_.empty()) return std::nullopt;
  std::optional<Socket> socket(std::move(idle_.back().socket));
  idle_.pop_back();
  return socket;
}

void Upstream::keep_idle(Socket socket) {
  constexpr std::size_t max_idle = 256;
  if (idle_.size() == max_idle) idle_.pop_front();
  idle_.push_back({std::move(socket), Clock::now()});
}

void Upstream::drop_idle(Instant older_than) {
  while (!idle_.empty() && idle_.front().since < older_than) idle_.pop_front();
}

std::string Upstream::begin_head(std::string_view method, std::string_view target) const {
  if (url_.path.empty()) return request_line(method, target);
  return request_line(method, url_.path + std::string(target));
}

void Upstream::end_head(std::string& head, std::optional<std::size_t> body_size, bool keep_alive,
                        std::optional<std::string_view> host) const {
  append_header(head, "Host", host.value_or(host_));
  if (!keep_alive) append_header(head, "Connection", "close");
  if (!body_size) {
    append_header(head, "Transfer-Encoding", "chunked");
  } else if (*body_size > 0 || head.starts_with("POST ")) {
    append_header(head, "Content-Length", *body_size);
  }
  head += "\r\n";
}

Task<Io<Upstream::Reply>> Upstream::call(Waiter& waiter, std::string_view target,
                                         std::string_view body, Instant deadline) {
  Io<Socket> socket = co_await connect(waiter, deadline);
  if (!socket) co_return fault(socket.error());
  co_return co_await call_on(std::move(*socket), waiter, target, body, deadline,
                             /*keep_alive=*/false);
}

Task<Io<Upstream::Reply>> Upstream::call_kept_alive(Waiter& waiter, std::string_view target,
                                                    std::string_view body, Instant deadline) {
  if (std::optional<Socket> idle = take_idle()) {
    Io<Reply> reply =
        co_await call_on(std::move(*idle), waiter, target, body, deadline, /*keep_alive=*/true);
    if (reply || reply.error() != Fault::closed) co_return reply;
  }
  Io<Socket> socket = co_await connect(waiter, deadline);
  if (!socket) co_return fault(socket.error());
  co_return co_await call_on(std::move(*socket), waiter, target, body, deadline,
                             /*keep_alive=*/true);
}

Task<Io<Upstream::Reply>> Upstream::call_on(Socket socket, Waiter& waiter, std::string_view target,
                                            std::string_view body, Instant deadline,
                                            bool keep_alive) {
  Connection engine(std::move(socket), waiter);
  const std::string head = own_head(target, body, keep_alive);
  const Io<> sent = co_await engine.write(head, body, deadline - Clock::now());
  if (!sent) co_return fault(sent.error());

  const Io<Head> reply = co_await engine.read_head(MessageKind::response, deadline);
  if (!reply) co_return fault(reply.error());
  Io<std::string> content = co_await engine.read_body(max_reply, deadline);
  if (!content) co_return fault(content.error());
  if (keep_alive && reply->keep_alive && !engine.has_input())
    keep_idle(std::move(engine).release());
  co_return Reply{reply->status, std::move(*content)};
}

Io<Upstream::Reply> Upstream::call(std::string_view target, std::string_view body,
                                   Duration timeout) {
  Loop loop;
  Waiter waiter(loop);
  Io<Reply> reply = fault(Fault::timeout);
  loop.spawn(finish(call(waiter, target, body, Clock::now() + timeout), reply, loop));
  loop.run();
  return reply;
}

std::string Upstream::own_head(std::string_view target, std::string_view body,
                               bool keep_alive) const {
  std::string head = begin_head(body.empty() ? "GET" : "POST", target);
  if (!key_.empty()) append_header(head, "Authorization", "Bearer " + key_);
  if (!body.empty()) append_header(head, "Content-Type", "application/json");
  end_head(head, body.size(), keep_alive);
  return head;
}

}  // namespace oomless::net
