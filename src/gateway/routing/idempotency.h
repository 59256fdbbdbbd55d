#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "gateway/http/exchange.h"

namespace oomless::gateway {

/// The responses to requests with an `Idempotency-Key`, so that a retry does not run again.
class IdempotencyCache {
  struct Entry {
    std::size_t request = 0;  ///< A hash of its target and its body.
    std::optional<Instant> done;
    CachedResponse cached;
  };

 public:
  /// The right to run a request. Its response is kept if that went well, and else the key is free.
  class Claim {
   public:
    Claim(IdempotencyCache& cache, Exchange& exchange, std::string key);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    void succeed() { has_succeeded_ = true; }

   private:
    IdempotencyCache& cache_;
    Exchange& exchange_;
    std::string key_;
    bool has_succeeded_ = false;
  };

  /// Answers a repeated request, after waiting up to `timeout` for the first to end, and returns
  /// null. For any other request with a key, returns its claim.
  net::Task<HttpResult<std::unique_ptr<Claim>>> look_up(Exchange& exchange, Duration timeout);

  void expire(Instant now);

 private:
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::deque<std::string> by_age_;  ///< The keys of those that are done.
  Bytes held_;
};

}  // namespace oomless::gateway
