#include <gtest/gtest.h>

#include "kafka/owned.h"

namespace floeline::kafka {
namespace {

TEST(ListedOffset, IsUnavailableIfItIsNegativeEvenWithoutAnError) {
  EXPECT_EQ(error_of_listed({.offset = 0}), RD_KAFKA_RESP_ERR_NO_ERROR);
  EXPECT_EQ(error_of_listed({.offset = RD_KAFKA_OFFSET_INVALID}), RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE);
  EXPECT_EQ(error_of_listed({.offset = -1, .err = RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED}),
            RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
}

}  // namespace
}  // namespace floeline::kafka
