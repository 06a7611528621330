#pragma once

#include <functional>

#include "base/json/json.h"
#include "formats/json/json_parser.h"
#include "formats/json/name_index.h"
#include "formats/text/text_values.h"
#include "iceberg/types/schema.h"

namespace floeline::formats {

constexpr std::size_t kMaxColumns = 10'000;

/// How far values may change a type that is already known.
struct AllowedChanges {
  bool may_add_members = false;
  bool may_promote = false;
  /// A long may become a double, which no table allows.
  bool may_take_fractions = false;
  /// A value that does not fit makes it text, as it does an inferred type.
  bool may_become_text = false;
  int format_version = 2;
};

/// What a column's values show about its type. A row is a struct of them.
///
/// A known type only widens, within its AllowedChanges. Any other is inferred, and is string when nothing else holds
/// every value: JSON that is an object here and a number there is kept as its text.
class Shape {
 public:
  /// For a column whose type is to be inferred.
  Shape() = default;
  Shape(const iceberg::Field& known, AllowedChanges allowed_changes);

  /// False once no value could change it.
  [[nodiscard]] bool needs_values() const;
  /// `allowed` is what the text may be taken for: a JSON string is never a number.
  void see_text(std::string_view text, Candidates allowed = kAnyType);
  void see(const JsonValue& value);
  /// For values that can be kept only as they are written. A known type stays, unless it may become text.
  void see_opaque_text();
  /// Takes in what a copy of the same starting shape has seen.
  void merge(const Shape& other);

  [[nodiscard]] iceberg::Field to_field(const std::string& name) const;
  /// The same, with `unknown` for the parts whose type nothing has shown.
  [[nodiscard]] iceberg::Field to_shown_field(const std::string& name) const;
  /// The same, without the parts whose type nothing has shown.
  [[nodiscard]] std::optional<iceberg::Field> to_typed_field(const std::string& name) const;

  [[nodiscard]] Json to_json() const;
  static Shape from_json(const Json& json);

 private:
  friend class RowShape;

  enum class Kind : std::uint8_t { Unseen, Scalar, Struct, List, Map };

  /// Whether values of this kind belong here. If not, an inferred shape becomes text.
  bool admit(Kind kind);
  [[nodiscard]] bool may_become_text() const { return !known_ || allowed_changes_.may_become_text; }
  [[nodiscard]] bool may_widen() const;
  [[nodiscard]] bool is_untyped() const { return !known_ && kind_ != Kind::Scalar && children_.empty(); }
  void become_text();
  void keep_whole_numbers_exact();
  void promote_for(std::string_view text);
  void see_members(const JsonValue& object);
  void merge_members(const Shape& other);
  std::size_t add_member(std::string_view name, Shape shape);
  [[nodiscard]] iceberg::Type inferred_type() const;

  Kind kind_ = Kind::Unseen;
  /// It stays unseen.
  bool is_ignored_ = false;
  std::optional<iceberg::Field> known_;
  AllowedChanges allowed_changes_{.may_add_members = true};
  Candidates candidates_ = kAnyType;
  /// A struct's members, a list's element, or a map's key and value.
  std::vector<Shape> children_;
  NameIndex names_;
  /// Objects are counted, so that a member can tell when one object gives it twice.
  std::int64_t objects_seen_ = 0;
  std::int64_t seen_in_object_ = 0;
};

/// The columns of some files, in the order in which they first appear.
class RowShape {
 public:
  /// The columns for which `is_decoded` is false will see no value.
  void decode_only(std::function<bool(const std::string&)> is_decoded) { is_decoded_ = std::move(is_decoded); }
  /// Gives a column its type and spelling, should it appear. The first call for a name decides.
  void expect(const iceberg::Field& field, AllowedChanges allowed_changes);

  /// Notes that the column appears, and gives its position. Throws Input past kMaxColumns.
  std::size_t mention(std::string_view name);
  /// The same for a column that comes after all those that mention() is given.
  std::size_t mention_last(std::string_view name);
  Shape& column(std::size_t position) { return row_.children_[position]; }
  void merge(const RowShape& other);

  [[nodiscard]] std::vector<iceberg::Field> fields() const;
  /// See Evidence::shown, Evidence::typed and Evidence::untyped.
  [[nodiscard]] std::vector<iceberg::Field> shown_fields() const;
  [[nodiscard]] std::vector<iceberg::Field> typed_fields() const;
  [[nodiscard]] std::vector<std::string> untyped_names() const;

  /// Enough for merge() to take it in on another machine.
  [[nodiscard]] Json to_json() const;
  static RowShape from_json(const Json& json);

 private:
  enum class Mention : std::uint8_t { None, Last, InOrder };

  std::size_t mention(std::string_view name, Mention how);
  [[nodiscard]] std::vector<std::size_t> positions() const;

  Shape row_;
  std::function<bool(const std::string&)> is_decoded_;
  std::vector<std::size_t> order_;
  std::vector<Mention> mentions_;
  std::size_t next_guess_ = 0;
};

/// Where Evidence::shown has `unknown`, for RowNotes::untyped_places.
std::vector<std::string> untyped_places(std::span<const iceberg::Field> shown);

}  // namespace floeline::formats
