#include "data/parquet/cursors/flat_values.h"

#include <algorithm>
#include <ranges>

#include <arrow/buffer_builder.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/encoding.h>
#include <parquet/exception.h>

#include "base/bytes.h"
#include "data/columns/array_parts.h"
#include "iceberg/types/value.h"

namespace floeline::data {
namespace {

/// Values by their codes. NULL's code gives a zero or an empty text, so that copying needs no branch.
template <typename Stored>
class CodeTable {
 public:
  using Value = Stored::c_type;

  void decode(parquet::Decoder& decoder, int count) {
    // In steps, so that a damaged count fails before much is allocated.
    constexpr int kStep = 1 << 16;
    auto& typed = dynamic_cast<parquet::TypedDecoder<Stored>&>(decoder);
    for (size_ = 0; size_ < count;) {
      const int step = std::min(kStep, count - size_);
      entries_.resize(std::max<std::size_t>(entries_.size(), 1UZ + size_ + step));
      if (typed.Decode(entries_.data() + 1 + size_, step) != step) {
        throw parquet::ParquetException("A page has fewer values than its header says");
      }
      size_ += step;
    }
  }

  [[nodiscard]] std::span<Value> values() { return {entries_.data() + 1, static_cast<std::size_t>(size_)}; }
  [[nodiscard]] auto at(std::span<const std::int32_t> codes) const {
    return codes | std::views::transform([values = entries_.data() + 1](std::int32_t code) { return values[code]; });
  }

 private:
  std::vector<Value> entries_ = std::vector<Value>(1);
  int size_ = 0;
};

template <typename Stored, typename Number = Stored::c_type>
class FlatNumbers final : public FlatValues {
 public:
  void decode(Table table, parquet::Decoder& decoder, int count) override { of(table).decode(decoder, count); }

  void start(std::int64_t rows, std::int64_t /*text_bytes*/) override {
    PARQUET_ASSIGN_OR_THROW(numbers_, arrow::AllocateBuffer(rows * std::int64_t{sizeof(Number)}));
    next_ = numbers_->mutable_data_as<Number>();
  }
  void append(Table table, std::span<const std::int32_t> codes) override {
    next_ = std::ranges::copy(of(table).at(codes), next_).out;
  }
  void append_all_latest() override { next_ = std::ranges::copy(latest_.values(), next_).out; }
  void finish(arrow::BufferVector& buffers) override { buffers.push_back(std::move(numbers_)); }

 private:
  CodeTable<Stored>& of(Table table) { return table == Table::Dictionary ? dictionary_ : latest_; }

  CodeTable<Stored> dictionary_;
  CodeTable<Stored> latest_;
  Buffer numbers_;
  Number* next_ = nullptr;
};

class FlatTexts final : public FlatValues {
 public:
  void decode(Table table, parquet::Decoder& decoder, int count) override {
    if (table == Table::Latest) {
      latest_.decode(decoder, count);
      return;
    }
    dictionary_.decode(decoder, count);
    keep_dictionary();
  }

  void start(std::int64_t rows, std::int64_t text_bytes) override {
    PARQUET_THROW_NOT_OK(ends_.Resize(rows + 1));
    PARQUET_THROW_NOT_OK(bytes_.Resize(text_bytes + kShortBytes));
    ends_.UnsafeAppend(0);
  }

  void append(Table table, std::span<const std::int32_t> codes) override {
    if (table == Table::Latest) {
      append_any(latest_.at(codes));
    } else if (dictionary_is_short_) {
      append_short(codes);
    } else {
      append_any(dictionary_.at(codes));
    }
  }

  void append_all_latest() override { append_any(latest_.values()); }
  [[nodiscard]] std::int64_t text_bytes() const override { return bytes_.length(); }

  void finish(arrow::BufferVector& buffers) override {
    const bool is_wasteful = bytes_.capacity() > 2 * bytes_.length();
    PARQUET_THROW_NOT_OK(ends_.Finish(&buffers.emplace_back(), /*shrink_to_fit=*/false));
    PARQUET_THROW_NOT_OK(bytes_.Finish(&buffers.emplace_back(), /*shrink_to_fit=*/is_wasteful));
  }

 private:
  static constexpr std::int64_t kShortBytes = 32;

  /// The decoded values point into their page, which the next page replaces.
  void keep_dictionary() {
    const std::span values = dictionary_.values();
    dictionary_bytes_.assign(total_bytes(values) + kShortBytes, '\0');
    char* next = dictionary_bytes_.data();
    for (parquet::ByteArray& value : values) {
      const std::string_view text(value);
      value.ptr = reinterpret_cast<const std::uint8_t*>(next);
      next = copy_bytes(text, next);
    }
    dictionary_is_short_ = std::ranges::all_of(values, [](const auto& value) { return value.len <= kShortBytes; });
  }

  static std::int64_t total_bytes(const auto& values) {
    return std::ranges::fold_left(values, std::int64_t{0}, [](auto sum, const auto& value) { return sum + value.len; });
  }

  [[gnu::flatten]] void append_with(const auto& values, const auto& copy) {
    const std::int64_t added = total_bytes(values);
    checked_offset(bytes_.length() + added);
    PARQUET_THROW_NOT_OK(bytes_.Reserve(added + kShortBytes));
    char* const start = bytes_.mutable_data_as<char>();
    std::int32_t* next_end = ends_.mutable_data() + ends_.length();
    auto end = static_cast<std::int32_t>(bytes_.length());
    for (const parquet::ByteArray value : values) {
      copy(value, start + end);
      *next_end++ = end += static_cast<std::int32_t>(value.len);
    }
    bytes_.UnsafeAdvance(added);
    ends_.UnsafeAdvance(std::ssize(values));
  }

  void append_any(const auto& values) {
    append_with(values, [](parquet::ByteArray value, char* to) { copy_bytes(std::string_view(value), to); });
  }

  /// A copy of a fixed size has no branch on the length to mispredict. The next value overwrites the excess.
  void append_short(std::span<const std::int32_t> codes) {
    const void* const padding = dictionary_bytes_.data();
    append_with(dictionary_.at(codes), [padding](parquet::ByteArray value, char* to) {
      std::memcpy(to, value.ptr != nullptr ? value.ptr : padding, kShortBytes);
    });
  }

  CodeTable<parquet::ByteArrayType> dictionary_;
  CodeTable<parquet::ByteArrayType> latest_;
  std::string dictionary_bytes_;
  bool dictionary_is_short_ = false;
  arrow::TypedBufferBuilder<std::int32_t> ends_;
  arrow::BufferBuilder bytes_;
};

template <typename Stored>
std::unique_ptr<FlatValues> flat_integers(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DECIMAL128) {
    return std::make_unique<FlatNumbers<Stored, iceberg::Int128>>();
  }
  const bool is_integer = arrow::is_integer(type.id()) || arrow::is_temporal(type.id());
  return is_integer && type.id() != arrow::Type::DATE64 && type.byte_width() == sizeof(typename Stored::c_type)
             ? std::make_unique<FlatNumbers<Stored>>()
             : nullptr;
}

}  // namespace

std::unique_ptr<FlatValues> FlatValues::make(parquet::Type::type stored, const arrow::DataType& type) {
  switch (stored) {
    case parquet::Type::INT32:
      return flat_integers<parquet::Int32Type>(type);
    case parquet::Type::INT64:
      return flat_integers<parquet::Int64Type>(type);
    case parquet::Type::FLOAT:
      return type.id() == arrow::Type::FLOAT ? std::make_unique<FlatNumbers<parquet::FloatType>>() : nullptr;
    case parquet::Type::DOUBLE:
      return type.id() == arrow::Type::DOUBLE ? std::make_unique<FlatNumbers<parquet::DoubleType>>() : nullptr;
    case parquet::Type::BYTE_ARRAY:
      return arrow::is_binary_like(type.id()) ? std::make_unique<FlatTexts>() : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace floeline::data
