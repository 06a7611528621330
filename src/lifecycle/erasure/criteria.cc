#include "lifecycle/erasure/criteria.h"

#include <algorithm>

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "data/columns/row_text.h"

namespace floeline::lifecycle {
namespace {

bool is_in_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter < 0; }

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (const auto word :
       text | std::views::chunk_by([](char left, char right) { return is_in_word(left) == is_in_word(right); })) {
    if (is_in_word(word.front())) {
      words.emplace_back(word);
    }
  }
  return words;
}

/// Whether these letters, which lead away from a value, make it a part of a longer one, as "mary." does "ann@x.org".
bool goes_on(std::ranges::random_access_range auto&& letters) {
  return (!letters.empty() && is_in_word(letters[0])) ||
         (letters.size() > 1 && std::string_view(".@_-+").contains(letters[0]) && is_in_word(letters[1]));
}

bool has_whole(std::string_view text, std::string_view value) {
  for (std::size_t at = text.find(value); at != std::string_view::npos; at = text.find(value, at + 1)) {
    if (!goes_on(std::views::reverse(text.substr(0, at))) && !goes_on(text.substr(at + value.size()))) {
      return true;
    }
  }
  return false;
}

/// A short number may as well be an amount, so it counts only after its name, or in its own place among a record's
/// fields.
bool is_in_place(std::string_view text, const std::string& value, const std::string& column, std::size_t place) {
  constexpr std::size_t kRareNumberLength = 6;
  if (value.size() >= kRareNumberLength || !parse_integer(value)) {
    return true;
  }
  if (std::ranges::contains_subrange(
          words_of(text),
          std::array<std::string_view, 2>{words_of(column).empty() ? "" : words_of(column).back(), value})) {
    return true;
  }
  return std::ranges::any_of(std::string_view(",;\t|"), [&](char separator) {
    const std::vector<std::string> fields = split(text, separator);
    return place < fields.size() && (trim(fields[place]) == value || trim(fields[place]) == '"' + value + '"');
  });
}

}  // namespace

Mentions::Mentions(std::span<const Match> matches, const iceberg::Schema& schema) {
  for (const Match& match : matches) {
    if (!match.takes_live_rows) {
      continue;
    }
    Values& values = values_.emplace_back(match.columns);
    exec::for_each_batch(*match.values, [&](const exec::Batch& batch) {
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        std::vector<std::string> texts;
        std::ranges::for_each(batch->columns(), [&](const exec::Array& column) {
          data::append_text(texts.emplace_back(), *column, row);
        });
        values.rows.insert(std::move(texts));
      }
    });
    const iceberg::Field* first = schema.find_ignoring_case(match.columns.front());
    values.place = first == nullptr ? 0 : first - schema.fields.data();
    const auto is_text = [](const auto& field) { return field->type()->id() == arrow::Type::STRING; };
    if (match.is_key || std::ranges::any_of(match.values->schema()->fields(), is_text)) {
      for (const std::vector<std::string>& texts : values.rows) {
        if (const std::vector<std::string_view> words = words_of(texts.front()); !words.empty()) {
          values.by_first_word.emplace(words.front(), &texts);
        }
      }
    }
  }
}

/// Nothing if no object in it has the columns.
std::optional<bool> Mentions::are_in_fields(const Values& values, const Json& json) {
  std::optional<bool> verdict;
  std::vector<std::string> texts;
  for (const std::string& column : json.is_object() ? values.columns : std::vector<std::string>{}) {
    for (const auto& entry : json.items()) {
      if (equals_ignoring_case(entry.key(), column)) {
        texts.push_back(entry.value().is_string() ? entry.value().get<std::string>()
                        : entry.value().is_null() ? ""
                                                  : dump_json(entry.value()));
        break;
      }
    }
  }
  if (texts.size() == values.columns.size()) {
    verdict = values.rows.contains(texts);
  }
  for (auto member = json.begin(); json.is_structured() && member != json.end() && verdict != true; ++member) {
    verdict = std::max(verdict, are_in_fields(values, *member));
  }
  return verdict;
}

bool Mentions::are_in_words(const Values& values, std::string_view text) {
  const auto holds_all = [&](const auto& entry) {
    return is_in_place(text, entry.second->front(), values.columns.front(), values.place) &&
           std::ranges::all_of(*entry.second, [&](const std::string& value) { return has_whole(text, value); });
  };
  // A binary record has no separators, and the byte before a text may look like a letter.
  if (text.contains('\0')) {
    return std::ranges::any_of(values.by_first_word, [&](const auto& entry) {
      return std::ranges::all_of(*entry.second,
                                 [&](const std::string& value) { return value.size() > 3 && text.contains(value); });
    });
  }
  return std::ranges::any_of(words_of(text), [&](std::string_view word) {
    const auto [first, last] = values.by_first_word.equal_range(std::string(word));
    return std::any_of(first, last, holds_all);
  });
}

bool Mentions::are_in(std::string_view text) const {
  Json json;
  try {
    json = text.starts_with('{') ? parse_json(text) : Json();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is then searched as any other text
  }
  return std::ranges::any_of(values_, [&](const Values& values) {
    const std::optional<bool> verdict = are_in_fields(values, json);
    return verdict ? *verdict : are_in_words(values, text);
  });
}

}  // namespace floeline::lifecycle
