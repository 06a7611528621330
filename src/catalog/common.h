#pragma once

// What the kinds of catalog share.

#include "base/error.h"
#include "catalog/catalog.h"

namespace floeline::catalog {

CommitResult conflicted(const TableName& name, std::string_view reason);
CommitResult unknown_outcome(const TableName& name, std::string_view reason);

Error name_taken(const TableName& name);

/// For messages: "load raw.videos".
std::string action_on(std::string_view verb, const TableName& name);

/// Throws Usage unless the name is safe as folders' names, and reads back as itself.
void check_new_name(const TableName& name);

/// The location of a folder that is named after a namespace or a table.
std::string subfolder(std::string_view folder, std::string_view name);

/// Empty if the property is not set.
std::string property_of(const iceberg::Properties& properties, std::string_view name);
/// The first of these that is set, or empty.
std::string first_property_of(const iceberg::Properties& properties, std::initializer_list<std::string_view> names);

/// Another program's message, made safe to show: it may quote what it was sent.
std::string without_secrets(std::string message, std::span<const std::string> secrets);

}  // namespace floeline::catalog
