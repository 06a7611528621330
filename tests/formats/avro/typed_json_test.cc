#include "formats/avro/typed_json.h"

#include "avro/encoder.h"
#include "support/world.h"

namespace floeline::formats {
namespace {

constexpr std::int64_t kAmpleJsonBytes = 1 << 20;

bool is_refused(std::string_view schema, std::string_view bytes, std::string_view reason) {
  return test::fails_with(ErrorKind::Corrupt, reason,
                          [&] { TypedDecoder().decode_avro(*avro::parse_schema(schema), bytes, kAmpleJsonBytes); });
}

TEST(TypedDecoderTest, AvroContainersGiveTheirJsonOnDemand) {
  const avro::TypePtr type = avro::parse_schema(R"({"type": "record", "name": "r", "fields": [
      {"name": "day", "type": {"type": "int", "logicalType": "date"}},
      {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
      {"name": "ratios", "type": {"type": "map", "values": ["null", "double"]}},
      {"name": "tags", "type": {"type": "array", "items": "string"}}]})");
  avro::Encoder record;
  record.write_long(-1);
  record.write_bytes("\xFB");
  record.write_items(std::vector{0.5, std::numeric_limits<double>::infinity()}, [&](double ratio) {
    record.write_bytes(ratio < 1 ? "a\"" : "b");
    record.write_presence(true);
    record.write_double(ratio);
  });
  record.write_long(0);

  TypedDecoder decoder;
  const JsonValue* row = decoder.decode_avro(*type, record.bytes(), kAmpleJsonBytes);
  EXPECT_EQ(row->to_json(), R"({"day":"1969-12-31","price":"-0.05","ratios":{"a\"":0.5,"b":"inf"},"tags":[]})");
  EXPECT_EQ(member_text(row, "ratios"), R"({"a\"":0.5,"b":"inf"})");
  EXPECT_EQ(member_text(row, "price"), "-0.05");
}

TEST(TypedDecoderTest, RefusesAvroThatJsonCouldNotHold) {
  using namespace std::string_view_literals;
  constexpr std::string_view kMap = R"({"type": "map", "values": "null"})";
  EXPECT_TRUE(is_refused(R"("string")", "\2\xFF", "not valid UTF-8"));
  EXPECT_TRUE(is_refused(kMap, "\2\2\xFF\0"sv, "not valid UTF-8"));
  EXPECT_TRUE(is_refused(kMap, "\4\2k\2k\0"sv, "the key 'k' appears twice"));
  EXPECT_TRUE(is_refused(R"("string")", "\2\xFF!", "1 byte follow"));
  EXPECT_TRUE(is_refused(R"({"type": "array", "items": "null"})", "\x80\x80\x80\1\0"sv, "unfolds to more than"));

  std::string deep = R"("null")";
  for (int depth = 0; depth <= JsonParser::kMaxDepth; ++depth) {
    deep = fmt::format(R"({{"type": "record", "name": "r{}", "fields": [{{"name": "f", "type": {}}}]}})", depth, deep);
  }
  EXPECT_TRUE(is_refused(deep, "", "nested more than 64 deep"));
}

}  // namespace
}  // namespace floeline::formats
