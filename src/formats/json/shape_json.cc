#include "base/json/json_optional.h"
#include "formats/json/shape.h"
#include "iceberg/planning/plan_json.h"

namespace floeline::formats {

Json Shape::to_json() const {
  Json children = Json::array();
  for (std::size_t i = 0; i < children_.size(); ++i) {
    children.push_back({{"name", names_.names()[i]}, {"shape", children_[i].to_json()}});
  }
  return {{"kind", kind_}, {"known", json_or_null(known_)}, {"candidates", candidates_}, {"children", children}};
}

Shape Shape::from_json(const Json& json) {
  Shape shape;
  shape.kind_ = json.at("kind");
  shape.known_ = optional_from<iceberg::Field>(json.at("known"));
  shape.candidates_ = json.at("candidates");
  for (const Json& child : json.at("children")) {
    shape.add_member(child.at("name").get<std::string>(), from_json(child.at("shape")));
  }
  return shape;
}

Json RowShape::to_json() const { return {{"row", row_.to_json()}, {"order", order_}}; }

RowShape RowShape::from_json(const Json& json) {
  RowShape shape;
  shape.row_ = Shape::from_json(json.at("row"));
  json.at("order").get_to(shape.order_);
  shape.mentions_.assign(shape.row_.children_.size(), Mention::InOrder);
  return shape;
}

}  // namespace floeline::formats
