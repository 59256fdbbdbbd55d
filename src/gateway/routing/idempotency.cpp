#include "gateway/routing/idempotency.h"

#include "gateway/http/auth.h"

namespace oomless::gateway {
namespace {

constexpr std::size_t max_key_bytes = 255;
constexpr Duration cache_ttl = std::chrono::minutes(10);
constexpr Bytes max_cached_response = mebibytes(4);
constexpr Bytes max_cache_bytes = mebibytes(64);

Bytes size_of(const CachedResponse& cached) {
  constexpr Bytes key_and_headers = kibibytes(2);
  return Bytes{cached.body.size()} + key_and_headers;
}

std::size_t hash_of(const Exchange& exchange) {
  const std::hash<std::string_view> hash;
  return hash(exchange.head().target) * 31 + hash(exchange.body());
}

}  // namespace

IdempotencyCache::Claim::Claim(IdempotencyCache& cache, Exchange& exchange, std::string key)
    : cache_(cache), exchange_(exchange), key_(std::move(key)) {
  Entry& entry = *(cache_.entries_[key_] = std::make_shared<Entry>(Entry{hash_of(exchange)}));
  exchange_.cache_into(&entry.cached, max_cached_response);
}

IdempotencyCache::Claim::~Claim() {
  exchange_.cache_into(nullptr);
  Entry& entry = *cache_.entries_.at(key_);
  if (!has_succeeded_ || entry.cached.status != 200) {
    cache_.entries_.erase(key_);
    return;
  }
  if (!entry.cached.is_whole) std::string().swap(entry.cached.body);
  entry.done = Clock::now();
  cache_.held_ += size_of(entry.cached);
  cache_.by_age_.push_back(std::move(key_));
  cache_.expire(*entry.done);
}

void IdempotencyCache::expire(Instant now) {
  while (!by_age_.empty()) {
    const auto oldest = entries_.find(by_age_.front());
    if (held_ <= max_cache_bytes && now - *oldest->second->done < cache_ttl) return;
    held_ -= size_of(oldest->second->cached);
    entries_.erase(oldest);
    by_age_.pop_front();
  }
}

net::Task<HttpResult<std::unique_ptr<IdempotencyCache::Claim>>> IdempotencyCache::look_up(
    Exchange& exchange, Duration timeout) {
  const std::string_view given = exchange.head().header("Idempotency-Key");
  if (given.size() > max_key_bytes)
    co_return invalid_request(
        fmt::format("Idempotency-Key is longer than {} bytes.", max_key_bytes));
  // One client must not be able to ask for another's response.
  const std::string key =
      fmt::format("{:x}\n{}", std::hash<std::string_view>()(api_key_of(exchange.head())), given);
  const std::size_t request = hash_of(exchange);
  while (entries_.contains(key)) {
    const std::shared_ptr<const Entry> entry = entries_.at(key);
    if (entry->request != request)
      co_return reject(422, "idempotency_key_reused",
                       "This Idempotency-Key was used for another request.");
    if (entry->done && !entry->cached.is_whole)
      co_return reject(422, "idempotency_key_reused",
                       "This request has been answered, at too great a length to keep.");
    if (entry->done) {
      net::Headers headers = entry->cached.headers;
      headers.push_back({"Idempotent-Replayed", "true"});
      exchange.reply(entry->cached.status, std::move(headers), entry->cached.body);
      exchange.record().outcome = "replayed";
      co_return nullptr;
    }
    if (Clock::now() - exchange.arrival() > timeout)
      co_return reject(409, "idempotency_key_in_use",
                       "The first request with this Idempotency-Key is still running.");
    const net::Io<> slept = co_await exchange.waiter().sleep(Clock::now() + poll_interval);
    if (!slept && slept.error() == net::Fault::interrupted) co_return exchange.interruption();
  }
  co_return std::make_unique<Claim>(*this, exchange, key);
}

}  // namespace oomless::gateway
