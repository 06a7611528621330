default:
  target: dev
  outputs:
    dev:
      type: floeline
      schema: main
