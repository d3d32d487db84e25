#!/bin/bash
# The reference solution. `lorimer tasks check` proves that it passes and that doing nothing fails.
awk -F, 'NR > 1 && $3 !~ /refunded/ { total += $2 } END { print total }' /app/sales.csv >/app/total.txt
