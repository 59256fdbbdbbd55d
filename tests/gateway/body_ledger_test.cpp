#include "gateway/upstream/body_ledger.h"

#include <gtest/gtest.h>

namespace oomless::gateway {
namespace {

/// An allowance of 16 MiB, of which 4 are kept for bodies of up to 1.
class BodyLedgerTest : public testing::Test {
 protected:
  struct Client {
    Client(BodyLedgerTest& test, std::uint64_t cost_mib)
        : waiter(test.loop), charge(test.ledger, {mebibytes(cost_mib), mebibytes(16)}) {}
    bool take(bool is_admitted = false) { return charge.try_take(waiter, {}, is_admitted); }

    net::Waiter waiter;
    BodyLedger::Charge charge;
  };

  net::Loop loop;
  BodyLedger ledger;
};

TEST_F(BodyLedgerTest, LargeBodiesWaitInOrderAndSmallOnesPassThem) {
  Client running(*this, 8);
  Client first(*this, 12);
  Client second(*this, 2);
  ASSERT_TRUE(running.take());
  EXPECT_FALSE(first.take());
  EXPECT_FALSE(second.take());
  std::list<Client> small;
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(small.emplace_back(*this, 1).take());
  EXPECT_FALSE(small.emplace_back(*this, 1).take());
  EXPECT_EQ(ledger.waiting(), 3U);

  running.charge.release();
  EXPECT_FALSE(second.take());
  EXPECT_TRUE(first.take());
  EXPECT_EQ(ledger.used(), mebibytes(16));
  first.charge.release();
  EXPECT_TRUE(second.take());
  EXPECT_TRUE(small.back().take());
}

TEST_F(BodyLedgerTest, SmallBodiesMayFillAllOfItAndNoMore) {
  std::list<Client> small;
  for (int i = 0; i < 16; ++i) EXPECT_TRUE(small.emplace_back(*this, 1).take());
  EXPECT_FALSE(small.emplace_back(*this, 1).take());
  EXPECT_FALSE(small.emplace_back(*this, 2).take());
  small.clear();
  EXPECT_EQ(ledger.used(), Bytes{});
  EXPECT_EQ(ledger.waiting(), 0U);
}

TEST_F(BodyLedgerTest, AnAdmittedRequestGoesFirst) {
  Client running(*this, 8);
  Client waiting(*this, 8);
  Client admitted(*this, 3);
  ASSERT_TRUE(running.take());
  ASSERT_FALSE(waiting.take());
  EXPECT_TRUE(admitted.take(/*is_admitted=*/true));
}

TEST_F(BodyLedgerTest, AChargeThatCannotGrowHoldsNothingMeanwhile) {
  Client one(*this, 6);
  Client other(*this, 6);
  ASSERT_TRUE(one.take() && other.take());
  EXPECT_FALSE(one.charge.try_take(one.waiter, mebibytes(1), /*is_admitted=*/true));
  EXPECT_TRUE(other.charge.try_take(other.waiter, mebibytes(1), /*is_admitted=*/true));
  {
    const BodyLedger::Charge moved(std::move(other.charge));
    EXPECT_EQ(ledger.used(), mebibytes(7));
  }
  EXPECT_EQ(ledger.used(), Bytes{});
}

}  // namespace
}  // namespace oomless::gateway
