#include "cluster/tasks/shuffle_file.h"

#include <algorithm>
#include <numeric>

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "exec/batch_bytes.h"
#include "exec/batch_ops.h"
#include "io/lookahead.h"
#include "remote/storage_factory.h"

namespace floeline::cluster {
namespace {

/// Before each batch.
struct FrameHeader {
  std::int64_t length;
  std::uint64_t checksum;
};

std::int64_t write_frame(io::OutputFile& file, const exec::Batch& batch) {
  const std::shared_ptr<arrow::Buffer> buffer = exec::serialize_batch(batch, exec::Packing::Lz4);
  const std::string_view bytes(*buffer);
  file.write(bytes_of(FrameHeader{.length = std::ssize(bytes), .checksum = fingerprint(bytes).low}));
  file.write(bytes);
  return std::ssize(bytes) + static_cast<std::int64_t>(sizeof(FrameHeader));
}

Error damaged_shuffle_file(const std::string& location) { return {ErrorKind::Corrupt, "{} is damaged", location}; }

/// The batches of one extent, in few requests.
class FrameReader {
 public:
  FrameReader(const Context& context, io::Storage& storage, const Extent& extent)
      : chunk_bytes_(context.tuning.batch_bytes), unread_(extent), file_(storage.open(extent.location)) {}

  exec::Batch next(const exec::SchemaPtr& schema) {
    if (unread_.length == 0 && used_ == chunk_.size()) {
      return nullptr;
    }
    const auto header = load<FrameHeader>(take(sizeof(FrameHeader)).data());
    const std::string_view bytes = take(header.length);
    if (fingerprint(bytes).low != header.checksum) {
      throw damaged_shuffle_file(unread_.location);
    }
    return exec::parse_batch(schema, arrow::Buffer::FromString(std::string(bytes)));
  }

 private:
  /// Valid until the next call.
  std::string_view take(std::int64_t count) {
    const std::int64_t missing = count - static_cast<std::int64_t>(chunk_.size() - used_);
    if (count < 0 || missing > unread_.length) {
      throw damaged_shuffle_file(unread_.location);
    }
    if (missing > 0) {
      const std::int64_t length = std::min(std::max(missing, chunk_bytes_), unread_.length);
      chunk_.erase(0, std::exchange(used_, 0));
      chunk_.resize(chunk_.size() + length);
      file_->read_at(unread_.offset, std::span(chunk_).last(length));
      unread_.offset += length;
      unread_.length -= length;
    }
    return std::string_view(chunk_).substr(std::exchange(used_, used_ + count), count);
  }

  std::int64_t chunk_bytes_;
  Extent unread_;
  std::shared_ptr<io::InputFile> file_;
  std::string chunk_;
  std::size_t used_ = 0;
};

class ShuffledRows final : public exec::RowSource {
 public:
  ShuffledRows(const Context& context, ShuffleStorage storage, exec::SchemaPtr schema, std::vector<Extent> extents)
      : context_(context), storage_(std::move(storage)), schema_(std::move(schema)), extents_(std::move(extents)) {
    for (const Extent& extent : extents_) {
      rows_ += extent.rows;
    }
  }

  [[nodiscard]] exec::SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::int64_t estimated_rows() const override { return rows_; }
  [[nodiscard]] std::size_t split_count() const override { return extents_.size(); }

  [[nodiscard]] exec::BatchStream open(std::size_t split, std::span<const int> columns) const override {
    io::look_ahead(*storage_.storage, context_.pool.threads(), split, extents_.size(),
                   [&](std::size_t next) { return &extents_[next].location; });
    return [this, reader = noting_loss([&] { return FrameReader(context_, *storage_.storage, extents_[split]); }),
            columns = std::vector(std::from_range, columns)]() mutable -> exec::Batch {
      const exec::Batch batch = noting_loss([&] { return reader.next(schema_); });
      return batch ? exec::select_columns(batch, columns) : nullptr;
    };
  }

 private:
  template <typename Read>
  std::invoke_result_t<Read> noting_loss(const Read& read) const {
    try {
      return read();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::NotFound || error.kind() == ErrorKind::Corrupt) {
        *storage_.is_lost = true;
      }
      throw;
    }
  }

  [[nodiscard]] Json describe(std::size_t first, std::size_t count) const override {
    std::vector<Extent> joined;
    for (const Extent& extent : std::span(extents_).subspan(first, count)) {
      if (!joined.empty() && joined.back().location == extent.location &&
          joined.back().offset + joined.back().length == extent.offset) {
        joined.back().length += extent.length;
        joined.back().rows += extent.rows;
      } else {
        joined.push_back(extent);
      }
    }
    Json extents = Json::array();
    for (const Extent& extent : joined) {
      extents.push_back(Json::array({extent.location, extent.offset, extent.length, extent.rows}));
    }
    return {{"op", "shuffle"},
            {"schema", exec::serialize_schema(*schema_)},
            {"extents", std::move(extents)},
            {"secret", remote::storage_access(*storage_.storage, joined.front().location)}};
  }

  const Context& context_;
  ShuffleStorage storage_;
  exec::SchemaPtr schema_;
  std::vector<Extent> extents_;
  std::int64_t rows_ = 0;
};

}  // namespace

std::int64_t ShuffleFile::rows() const {
  return std::ranges::fold_left(segments, std::int64_t{0},
                                [](auto sum, const Segment& next) { return sum + next.rows; });
}

void to_json(Json& json, const ShuffleFile& file) {
  json = {{"location", file.location}, {"segments", Json::array()}};
  for (const Segment& segment : file.segments) {
    json["segments"].push_back({segment.bucket, segment.length, segment.rows});
  }
}

void from_json(const Json& json, ShuffleFile& file) {
  file = {.location = json.at("location")};
  for (const Json& segment : json.at("segments")) {
    file.segments.push_back(
        {.bucket = segment.at(0), .offset = file.size_bytes(), .length = segment.at(1), .rows = segment.at(2)});
  }
}

void ShuffleWriter::add(std::uint64_t bucket, const exec::Batch& rows) {
  if (rows->num_rows() > 0) {
    buckets_[bucket].push_back(
        store_.put(arrow::RecordBatch::Make(store_.schema(), rows->num_rows(), rows->columns())));
  }
}

void ShuffleWriter::add(std::uint64_t bucket, const exec::RowSource& rows) {
  exec::for_each_batch(rows, [&](const exec::Batch& batch) { add(bucket, batch); });
}

void ShuffleWriter::scatter(const exec::Batch& rows, std::span<const std::size_t> buckets, std::size_t bucket_count) {
  if (bucket_count == 1) {
    add(0, rows);
    return;
  }
  std::vector<std::int32_t> next(bucket_count + 1);
  std::ranges::for_each(buckets, [&](std::size_t bucket) { ++next[bucket + 1]; });
  std::vector<std::size_t> used;
  std::vector<std::int64_t> lengths;
  for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
    if (next[bucket + 1] > 0) {
      used.push_back(bucket);
      lengths.push_back(next[bucket + 1]);
    }
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::int32_t> order(buckets.size());
  for (std::int32_t row = 0; const std::size_t bucket : buckets) {
    order[next[bucket]++] = row++;
  }
  const exec::Batch sorted =
      exec::take(arrow::RecordBatch::Make(store_.schema(), rows->num_rows(), rows->columns()), order);
  for (std::size_t i = 0; exec::StoredBatch& slice : store_.put_slices(sorted, lengths)) {
    buckets_[used[i++]].push_back(std::move(slice));
  }
}

ShuffleFile ShuffleWriter::write(io::Storage& storage, const std::string& folder) {
  if (buckets_.empty()) {
    return {};
  }
  ShuffleFile file{.location = fmt::format("{}/{}.rows", folder, context_.random.uuid())};
  const std::unique_ptr<io::OutputFile> output = storage.create(file.location);
  for (const auto& [bucket, slices] : buckets_) {
    Segment segment{.bucket = bucket, .offset = file.size_bytes()};
    for (auto next = slices.begin(); next != slices.end();) {
      context_.throw_if_stopped();
      // Scattering leaves slices that are too small to be worth a frame each.
      std::vector<exec::Batch> run;
      for (std::int64_t rows = 0, bytes = 0; next != slices.end() && rows < context_.tuning.batch_rows / 4 + 1 &&
                                             bytes < context_.tuning.batch_bytes / 4 + 1;
           ++next) {
        run.push_back(store_.get(*next));
        rows += next->rows;
        bytes += next->bytes;
        segment.rows += next->rows;
      }
      segment.length += write_frame(*output, run.size() == 1 ? run.front() : exec::concatenate(run));
    }
    file.segments.push_back(segment);
  }
  output->finish();
  return file;
}

bool is_shuffled(const exec::RowSource& rows) { return dynamic_cast<const ShuffledRows*>(&rows) != nullptr; }

exec::RowSourcePtr open_shuffle_spec(const Context& context, ShuffleStorage storage, const Json& spec) {
  std::vector<Extent> extents;
  for (const Json& extent : spec.at("extents")) {
    extents.push_back({.location = extent.at(0), .offset = extent.at(1), .length = extent.at(2), .rows = extent.at(3)});
  }
  return std::make_shared<ShuffledRows>(context, std::move(storage),
                                        exec::parse_schema(spec.at("schema").get<std::string>()), std::move(extents));
}

void ShuffleFiles::add(ShuffleFile file) {
  row_count_ += file.rows();
  files_.push_back(std::move(file));
}

void ShuffleFiles::add(std::span<const Json> results, const char* key) {
  for (const Json& result : results) {
    add(result.at(key).get<ShuffleFile>());
  }
}

exec::RowSourcePtr ShuffleFiles::buckets(std::uint64_t first, std::uint64_t end) const {
  std::vector<Extent> extents;
  for (const ShuffleFile& file : files_) {
    auto segment = std::ranges::lower_bound(file.segments, first, {}, &Segment::bucket);
    if (segment != file.segments.end() && segment->bucket < end) {
      extents.push_back({.location = file.location, .offset = segment->offset});
    }
    for (; segment != file.segments.end() && segment->bucket < end; ++segment) {
      extents.back().length += segment->length;
      extents.back().rows += segment->rows;
    }
  }
  return rows_in(std::move(extents));
}

exec::RowSourcePtr ShuffleFiles::all() const {
  std::vector<Extent> extents;
  for (const ShuffleFile& file : files_) {
    for (const Segment& segment : file.segments) {
      extents.push_back({file.location, segment.offset, segment.length, segment.rows});
    }
  }
  return rows_in(std::move(extents));
}

exec::RowSourcePtr ShuffleFiles::rows_in(std::vector<Extent> extents) const {
  return std::make_shared<ShuffledRows>(*context_, storage_, schema_, std::move(extents));
}

}  // namespace floeline::cluster
