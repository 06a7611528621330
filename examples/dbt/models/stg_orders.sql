select id, lower(customer) as customer, amount
from {{ ref('orders') }}
