models:
  - name: customers
    columns:
      - name: customer
        data_tests:
          - not_null:
              config: {meta: {audit: true}}
