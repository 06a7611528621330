#include "formats/json/known_columns.h"

#include <algorithm>

#include "iceberg/types/schema_evolution.h"

namespace floeline::formats {
namespace {

using iceberg::Field;
using iceberg::Type;
using iceberg::TypeId;

bool is_whole(const Type& type) { return type.id == TypeId::Int || type.id == TypeId::Long; }

/// One type for two primitives that files store. Integers that a double cannot hold become bad rows.
std::optional<Type> common_type(const Type& left, const Type& right, int format_version) {
  if (left == right || iceberg::is_promotion(right, left, format_version)) {
    return left;
  }
  if (iceberg::is_promotion(left, right, format_version)) {
    return right;
  }
  if ((is_whole(left) && right.is_floating()) || (left.is_floating() && is_whole(right))) {
    return Type{.id = TypeId::Double};
  }
  if (left.id == TypeId::Decimal && right.id == TypeId::Decimal) {
    const int scale = std::max(left.scale, right.scale);
    const int digits = std::max(left.precision - left.scale, right.precision - right.scale);
    return Type{
        .id = TypeId::Decimal, .precision = std::min(digits + scale, iceberg::kMaxDecimalPrecision), .scale = scale};
  }
  return std::nullopt;
}

using Reconcile = std::function<void(Type& known, const Type& stored)>;

/// Matches two types member by member, adding those that `known` lacks, and reconciles the rest.
void combine(Type& known, const Type& stored, const Reconcile& reconcile) {
  if (known.id == TypeId::Unknown || stored.id == TypeId::Unknown) {
    known = known.id == TypeId::Unknown ? stored : known;
    return;
  }
  if (known.id != stored.id || !known.is_nested()) {
    reconcile(known, stored);
    return;
  }
  NameIndex names;
  for (const Field& field : known.fields) {
    names.add(field.name);
  }
  for (std::size_t i = 0; i < stored.fields.size(); ++i) {
    if (const auto position = known.id == TypeId::Struct ? names.find(stored.fields[i].name, i) : i) {
      combine(known.fields[*position].type, stored.fields[i].type, reconcile);
    } else {
      known.fields.push_back(stored.fields[i]);
    }
  }
}

void fill_unknown(Type& known, const Type& other) {
  if (known.id == TypeId::Unknown) {
    known = other;
    return;
  }
  for (Field& member : known.fields) {
    if (const Field* same = known.id == other.id ? find_field(other.fields, member.name) : nullptr) {
      fill_unknown(member.type, same->type);
    }
  }
}

class KnownColumns {
 public:
  explicit KnownColumns(const FileOptions& options) : options_(options) {
    for (const Field& field : options.target) {
      add(field, Origin::Target, "");
    }
    for (const Field& field : options.declared) {
      declare(field);
    }
    for (const Field& field : options.earlier) {
      if (const auto position = names_.find(field.name); !position) {
        add(field, Origin::EarlierRows, "");
      } else if (Column& column = columns_[*position]; column.origin != Origin::Declared) {
        // They may have shown a type where the target has none yet.
        fill_unknown(column.field.type, field.type);
      }
    }
  }

  void add_stored(const Field& field, const std::string& path) {
    const auto position = names_.find(field.name);
    if (!position) {
      add(field, Origin::File, path);
      return;
    }
    Column& column = columns_[*position];
    const auto is_this = [&](const std::string& name) { return equals_ignoring_case(name, field.name); };
    if (field.type.id == TypeId::Unknown) {
      return;
    }
    // A type that nothing has shown yet is as if the column were new.
    if (column.origin != Origin::Declared &&
        (column.field.type.id == TypeId::Unknown || (column.origin == Origin::Target && options_.stored_types_win &&
                                                     std::ranges::none_of(options_.identifier, is_this)))) {
      column = {{.name = column.field.name, .type = field.type, .required = column.field.required}, Origin::File, path};
    } else if (column.origin == Origin::Target) {
      combine(column.field.type, field.type, [&](Type& known, const Type& stored) {
        if (options_.may_promote && iceberg::is_promotion(known, stored, options_.format_version)) {
          known = stored;
        } else if (takes_fractions(column) && is_whole(known) && stored.is_floating()) {
          known = {.id = TypeId::Double};
        }
      });
    } else if (column.origin == Origin::EarlierRows) {
      combine(column.field.type, field.type, [&](Type& known, const Type& stored) {
        known = common_type(known, stored, options_.format_version).value_or(stored);
      });
    } else if (column.origin == Origin::File) {
      combine(column.field.type, field.type, [&](Type& known, const Type& stored) {
        const auto common = common_type(known, stored, options_.format_version);
        if (!common && options_.uses(column.field.name)) {
          throw Error(ErrorKind::Input, "Column {} holds {} in {}, but {} in {}", printable(field.name),
                      iceberg::to_string(known), column.path, iceberg::to_string(stored), path)
              .with_hint("Choose one type with --column {}:TYPE (columns: in a pipeline).", printable(field.name));
        }
        known = common.value_or(known);
      });
    }
  }

  [[nodiscard]] RowShape shape() const {
    RowShape shape;
    if (options_.is_used && !options_.keeps_unused) {
      shape.decode_only(std::cref(options_.is_used));
    }
    for (const Column& column : columns_) {
      shape.expect(column.field,
                   {.may_add_members = column.origin != Origin::Declared,
                    .may_promote = column.origin == Origin::File || column.origin == Origin::EarlierRows ||
                                   (column.origin == Origin::Target && options_.may_promote),
                    .may_take_fractions = takes_fractions(column),
                    .may_become_text = !options_.uses(column.field.name),
                    .format_version = options_.format_version});
    }
    for (const Field& field : options_.earlier) {
      shape.mention(field.name);
    }
    return shape;
  }

 private:
  enum class Origin : std::uint8_t { Declared, Target, EarlierRows, File };

  struct Column {
    Field field;
    Origin origin;
    /// The first file that has it.
    std::string path;
  };

  [[nodiscard]] bool takes_fractions(const Column& column) const {
    const auto is_this = [&](const std::string& name) { return equals_ignoring_case(name, column.field.name); };
    return column.origin == Origin::EarlierRows ||
           (column.origin == Origin::Target && options_.may_promote && std::ranges::any_of(options_.inferred, is_this));
  }

  void add(const Field& field, Origin origin, const std::string& path) {
    names_.add(field.name);
    columns_.push_back({field, origin, path});
  }

  void declare(const Field& field) {
    const auto position = names_.find(field.name);
    if (!position) {
      add(field, Origin::Declared, "");
      return;
    }
    Column& column = columns_[*position];
    if (column.origin == Origin::Declared) {
      throw Error(ErrorKind::Config, "The type of column {} is declared twice", printable(field.name));
    }
    if (column.field.type != field.type) {
      column.field.write_default.reset();
    }
    column.field.type = field.type;
    column.origin = Origin::Declared;
  }

  const FileOptions& options_;
  std::vector<Column> columns_;
  NameIndex names_;
};

}  // namespace

RowShape known_columns(const std::vector<std::shared_ptr<FileAccess>>& places,
                       const std::vector<std::unique_ptr<SourceFile>>& files, const FileOptions& options) {
  KnownColumns known(options);
  for (std::size_t i = 0; i < files.size(); ++i) {
    for (const Field& field : files[i]->typed_columns()) {
      known.add_stored(field, places[i]->location());
    }
  }
  return known.shape();
}

}  // namespace floeline::formats
