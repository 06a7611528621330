#pragma once

#include "sources/topic/debezium/change_log.h"

namespace floeline::sources {

/// Where the batch must end, so that it holds both halves of a key change or neither, and no event overtakes an earlier
/// one of its row in another partition. Given a reading of the whole batch, it notes the key changes there, and what
/// the rest awaits.
kafka::Offsets find_cut(const ChangeLogBatch& batch, ChangeLogReading& reading);

}  // namespace floeline::sources
