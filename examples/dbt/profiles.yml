shop:
  target: dev
  outputs:
    dev: {type: floeline, schema: shop}
