#!/bin/sh
# Shim for a tool that needs no broker. Records the call in /lorimer/calls, unless a tool made it.
[ -n "$LORIMER_INSIDE" ] || echo "${0##*/}" >>/lorimer/calls
LORIMER_INSIDE=1 exec "/lorimer/real/${0##*/}" "$@"
