#include "cluster/stages/topics.h"

#include <cstring>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "base/text.h"
#include "data/columns/arrow_types.h"
#include "iceberg/planning/plan_json.h"
#include "kafka/consumer.h"

namespace floeline::cluster {
namespace {

using formats::RecordOptions;

constexpr std::int64_t kNotRead = -1;

/// Equal shares of the offsets, partition after partition, so that the tasks in turn keep each one's order.
std::vector<Json> fetches_for(Cluster& cluster, const engine::TopicRange& range, const RecordOptions& options) {
  std::int64_t total = 0;
  for (std::size_t partition = 0; partition < range.to.size(); ++partition) {
    total += range.to[partition] - range.from[partition];
  }
  const std::int64_t share = (total / static_cast<std::int64_t>(cluster.task_count(total))) + 1;
  const Json terms = {{"secret",
                       {{"brokers", range.connection.brokers},
                        {"properties", range.connection.properties},
                        {"registry", range.registry}}},
                      {"topic", options.topic},
                      {"format", options.format},
                      {"tombstone", options.tombstone},
                      {"columns", options.columns},
                      {"offered", options.offered},
                      {"identifying", options.identifying},
                      {"from", kafka::Offsets(range.to.size(), kNotRead)},
                      {"to", kafka::Offsets(range.to.size(), kNotRead)}};
  std::vector<Json> fetches;
  std::int64_t room = 0;
  for (std::size_t partition = 0; partition < range.to.size(); ++partition) {
    for (std::int64_t next = range.from[partition]; next < range.to[partition];) {
      if (room == 0) {
        fetches.push_back(terms);
        room = share;
      }
      const std::int64_t count = std::min(room, range.to[partition] - next);
      fetches.back()["from"][partition] = next;
      fetches.back()["to"][partition] = next += count;
      room -= count;
    }
  }
  return fetches;
}

RecordOptions record_options_in(const Context& context, const Json& task) {
  const std::string registry = task.at("secret").at("registry");
  return {.topic = task.at("topic"),
          .format = task.at("format"),
          .registry = registry.empty() ? nullptr : std::make_shared<formats::SchemaRegistry>(context, registry),
          .tombstone = task.at("tombstone"),
          .columns = task.at("columns"),
          .offered = task.at("offered"),
          .identifying = task.at("identifying")};
}

/// Gives the task's records a chunk at a time.
void fetch(const Context& context, const Json& task, const std::function<void(const formats::RecordChunk&)>& visit) {
  constexpr std::int64_t kLongestSilenceMs = 120'000;
  const std::string topic = task.at("topic");
  const kafka::Offsets to = task.at("to");
  kafka::Offsets next = task.at("from");
  const auto consumer = kafka::open_consumer(
      context, {.brokers = task.at("secret").at("brokers"), .properties = task.at("secret").at("properties")}, topic,
      "floeline-task");
  consumer->seek(next);

  formats::RecordChunk chunk;
  std::int64_t heard_at_ms = context.clock.now_ms();
  const auto pass = [&](int partition, std::int64_t offset) {
    next.at(partition) = std::clamp(offset, next[partition], to[partition]);
  };
  const auto add = [&](const kafka::Record& record) {
    if (record.offset >= next.at(record.partition) && record.offset < to[record.partition]) {
      chunk.add(record);
    }
    pass(record.partition, record.offset + 1);
  };
  for (kafka::Offsets before = next; next != to; before = next) {
    context.throw_if_stopped();
    consumer->poll(add, pass);
    if (chunk.is_full() || next == to) {
      visit(std::exchange(chunk, {}));
    }
    heard_at_ms = next == before ? heard_at_ms : context.clock.now_ms();
    if (context.clock.now_ms() - heard_at_ms > kLongestSilenceMs) {
      throw Error(ErrorKind::Transient, "No record has come from the topic {} for two minutes, though it holds more",
                  printable(topic))
          .with_hint("Check that the executors can reach the brokers, then run it again.");
    }
  }
}

Json edits_for(const Json& task, const formats::RecordEdits& edits) {
  const kafka::Offsets from = task.at("from");
  const kafka::Offsets to = task.at("to");
  Json own = Json::array();
  for (const formats::RecordEdit& edit : edits) {
    if (edit.begin < to.at(edit.partition) && edit.end > from[edit.partition]) {
      own.push_back(Json::array({edit.partition, edit.begin, edit.end, edit.kind, edit.text}));
    }
  }
  return own;
}

formats::RecordEdits edits_in(const Json& task) {
  formats::RecordEdits edits;
  for (const Json& edit : task.at("edits")) {
    edits.push_back(
        {.partition = edit.at(0), .begin = edit.at(1), .end = edit.at(2), .kind = edit.at(3), .text = edit.at(4)});
  }
  return edits;
}

/// Each value holds the marks of one chunk.
const iceberg::Field& marks_column() {
  static const iceberg::Field field{.name = "marks", .type = {.id = iceberg::TypeId::Binary}};
  return field;
}

exec::SchemaPtr marks_schema() { return data::to_arrow(std::span(&marks_column(), 1)); }

exec::Batch packed(std::span<const formats::EventMark> marks) {
  const std::string bytes(reinterpret_cast<const char*>(marks.data()), marks.size_bytes());
  return arrow::RecordBatch::Make(marks_schema(), 1, {data::repeat(marks_column().type, bytes, 1)});
}

void unpack(const exec::Batch& batch, std::vector<formats::EventMark>& marks) {
  for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
    const std::string_view bytes = static_cast<const arrow::BinaryArray&>(*batch->column(0)).GetView(row);
    for (std::size_t at = 0; at + sizeof(formats::EventMark) <= bytes.size(); at += sizeof(formats::EventMark)) {
      std::memcpy(&marks.emplace_back(), bytes.data() + at, sizeof(formats::EventMark));
    }
  }
}

}  // namespace

std::shared_ptr<const formats::RecordLayout> survey_records(Cluster& cluster, const engine::TopicRange& range,
                                                            RecordOptions options) {
  return formats::RecordLayout::survey(std::move(options), [&](const RecordOptions& terms) {
    const std::vector<Json> fetches = fetches_for(cluster, range, terms);
    formats::RecordSurvey all(terms);
    formats::RecordSurvey part(terms);
    for (const Json& result : cluster.run({.name = "Inferring types",
                                           .kind = "survey",
                                           .task_count = fetches.size(),
                                           .describe = [&](std::size_t task) { return fetches[task]; }})) {
      part.shape = formats::RowShape::from_json(result.at("shape"));
      result.at("typed").get_to(part.typed);
      all.merge(part);
    }
    return all;
  });
}

Json survey_task(TaskContext& task_context, const Json& task) {
  const RecordOptions options = record_options_in(task_context.context(), task);
  formats::RecordSurvey survey(options);
  fetch(task_context.context(), task, [&](const formats::RecordChunk& chunk) { survey.see(options, chunk, {}); });
  return {{"shape", survey.shape.to_json()}, {"typed", survey.typed}};
}

formats::DecodedBatch decode_records(Cluster& cluster, const engine::TopicRange& range,
                                     const formats::RecordLayout& layout, const formats::RecordEdits& edits) {
  engine::BadRows under_an_earlier_layout(cluster.context());
  cluster.collect_bad_rows(under_an_earlier_layout);

  std::vector<Json> fetches = fetches_for(cluster, range, layout.options());
  const auto describe = [&](std::size_t task) {
    fetches[task].update({{"fields", layout.fields()},
                          {"untyped-places", layout.untyped_places()},
                          {"edits", edits_for(fetches[task], edits)},
                          {"sets-aside", range.quarantines_bad_rows},
                          {"segment-rows", cluster.least_rows_per_task()}});
    return fetches[task];
  };
  const std::vector<Json> results =
      cluster.run({.name = "Decoding records", .kind = "decode", .task_count = fetches.size(), .describe = describe});
  formats::DecodedBatch decoded{.rows = exec::rows_of(data::to_arrow(layout.fields()), {})};
  if (!results.empty()) {
    ShuffleFiles rows = cluster.shuffle_files(decoded.rows->schema());
    rows.add(results, "rows");
    decoded.rows = rows.all();
    ShuffleFiles marks = cluster.shuffle_files(marks_schema());
    marks.add(results, "marks");
    exec::for_each_batch(*marks.all(), [&](const exec::Batch& batch) { unpack(batch, decoded.marks); });
  }
  for (const Json& result : results) {
    decoded.wants_other_columns |= result.at("wants-other-columns").get<bool>();
    decoded.deletes += result.at("deletes").get<std::int64_t>();
    decoded.has_before_images |= result.at("has-before-images").get<bool>();
    decoded.warning = decoded.warning.empty() ? result.at("warning").get<std::string>() : decoded.warning;
    decoded.unavailable.add({.by_placeholder = result.at("unavailable"), .by_null = result.at("doubtful")});
    for (const Json& row : result.at("bad")) {
      decoded.bad.push_back({.file = row.at(0), .line = row.at(1), .reason = row.at(2), .bytes = row.at(3)});
    }
  }
  return decoded;
}

Json decode_task(TaskContext& task_context, const Json& task) {
  constexpr std::size_t kShownBytes = 1024;
  const Context& context = task_context.context();
  const auto layout =
      formats::RecordLayout::of(record_options_in(context, task), task.at("fields"), task.at("untyped-places"));
  ShuffleWriter rows(context, data::to_arrow(layout->fields()));
  ShuffleWriter marks(context, marks_schema());
  const formats::RecordEdits edits = edits_in(task);
  formats::DecodedBatch all;
  Json first_bad = Json::array();
  std::int64_t count = 0;
  fetch(context, task, [&](const formats::RecordChunk& chunk) {
    formats::DecodedRecords decoded = layout->decode(chunk, {}, edits);
    if (!decoded.marks.empty()) {
      marks.add(0, packed(std::exchange(decoded.marks, {})));
    }
    all.note(decoded);
    rows.add(std::exchange(count, count + decoded.rows->num_rows()) / task.at("segment-rows").get<std::int64_t>(),
             decoded.rows);
    for (formats::BadRow& row : decoded.bad) {
      if (task.at("sets-aside").get<bool>()) {
        task_context.bad_rows().add(std::move(row));
      } else if (first_bad.empty()) {
        first_bad.push_back(Json::array({row.file, row.line, row.reason, row.bytes.substr(0, kShownBytes)}));
      }
    }
  });
  return {{"rows", task_context.save(rows)},
          {"wants-other-columns", all.wants_other_columns},
          {"deletes", all.deletes},
          {"has-before-images", all.has_before_images},
          {"warning", all.warning},
          {"unavailable", all.unavailable.by_placeholder},
          {"doubtful", all.unavailable.by_null},
          {"marks", task_context.save(marks)},
          {"bad", std::move(first_bad)}};
}

}  // namespace floeline::cluster
