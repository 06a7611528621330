name: dbt_floeline
config-version: 2
macro-paths: [macros]
